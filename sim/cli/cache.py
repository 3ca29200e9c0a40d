"""`python -m sim cache`."""

import click


@click.command("cache")
@click.option("--clear", is_flag=True, help="Delete every cache entry.")
def cache_command(clear: bool) -> None:
    """Show the cache's location and size, or clear it."""
    from perception.locations import get_cache_directory
    from sim.study.cache import clear_cache, get_size_limit_bytes, list_entries

    if clear:
        clear_cache()
    entries = list_entries()
    size_mb, limit_mb = sum(entry.size_bytes for entry in entries) / 1e6, get_size_limit_bytes() / 1e6
    click.echo(f"{get_cache_directory()}: {len(entries)} entries, {size_mb:,.0f} of {limit_mb:,.0f} MB")
