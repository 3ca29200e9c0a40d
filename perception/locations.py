"""Paths of the bundled files and of the cache."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds the bundled files inside the package; a checkout holds them beside it.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

ASSETS = _ROOT / "assets"
SCENARIOS = _ROOT / "scenarios"
SAMPLES = ASSETS / "samples"
"""Recordings of three synthetic people and a stranger, in `enroll/<person>/` and `probe/<person>/`."""


def get_cache_directory() -> Path:
    """Return the twin's cache. It is a subdirectory, so clearing it never deletes the user's other files."""
    return Path(os.environ.get("PERCEPT_TWIN_CACHE") or platformdirs.user_cache_dir("percept-twin")) / "twin"


def get_real_people_cache_directory() -> Path:
    """Return the part of the cache that holds data derived from recordings of real people."""
    return get_cache_directory() / "real"
