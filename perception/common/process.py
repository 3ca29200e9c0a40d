"""Process-wide state: the standard error descriptor and the garbage collector."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_STDERR_DESCRIPTOR = 2


@contextmanager
def suppress_native_stderr() -> Iterator[None]:
    """Discard the banners that native libraries write to standard error and have no setting for."""
    saved_descriptor = os.dup(_STDERR_DESCRIPTOR)
    try:
        with Path(os.devnull).open("wb") as null_file:
            os.dup2(null_file.fileno(), _STDERR_DESCRIPTOR)
        yield
    finally:
        os.dup2(saved_descriptor, _STDERR_DESCRIPTOR)
        os.close(saved_descriptor)


def raise_gc_threshold() -> None:
    """Collect garbage less often, in a process that we own. It saves 0.5 s during imports and at exit."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
