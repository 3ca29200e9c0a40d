"""The command group."""

import click

from sim.cli import cache, check, claims, init, replay, run, scenarios, schema, sweep, tune, validate


@click.group(
    commands=[
        cache.cache_command,
        check.check_command,
        claims.claims_command,
        init.init_command,
        replay.replay_command,
        run.run_command,
        scenarios.scenarios_command,
        schema.schema_command,
        sweep.sweep_command,
        tune.tune_command,
        validate.validate_command,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
def main() -> None:
    """A digital twin for social-robot perception. SCENARIO is a YAML file or a bundled scenario's name."""
