"""Progress of a study's stages, on standard error."""

import sys
from collections.abc import Iterable


def show_progress[Item](items: Iterable[Item], stage: str, total: int) -> Iterable[Item]:
    """Show a progress bar on a terminal, or else print one line for the stage."""
    if not sys.stderr.isatty():
        print(f"{stage}: {total}", file=sys.stderr, flush=True)
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, f"{stage:20}", total, console=Console(stderr=True), transient=True)
