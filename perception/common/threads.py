"""Limit BLAS to one thread, because the thread count changes rounding and therefore the results.

On a busy computer, its spinning threads also make small matrix products several times slower.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _get_controller(module_count: int) -> ThreadpoolController:
    """Scanning for thread pools takes milliseconds, so it is repeated only when `module_count` changes."""
    return ThreadpoolController()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """A context or decorator with one BLAS thread. Only libraries that are already imported are limited."""
    with _get_controller(len(sys.modules)).limit(limits=1):
        yield
