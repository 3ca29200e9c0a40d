"""`python -m sim scenarios`."""

import click


@click.command("scenarios")
def scenarios_command() -> None:
    """List the bundled scenarios."""
    from sim.scenario.load import list_bundled_scenarios, load_scenario

    for name in list_bundled_scenarios():
        click.echo(f"{name}\n    {load_scenario(name).description.strip()}")
