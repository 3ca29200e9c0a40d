"""Changes to a gallery file, made under a lock so that concurrent commands lose nothing."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from perception.common import storage
from perception.common.errors import InputError
from perception.gallery import Gallery
from perception.gallery.file_link import lock_gallery_file
from perception.locations import get_real_people_cache_directory
from perception.settings import Settings


@contextmanager
def edit_gallery(path: Path, plugins: Collection[str], settings: Settings | None = None) -> Iterator[Gallery]:
    """Lock and load the gallery, and save it afterwards. With `settings`, a missing one is created."""
    if not settings and not path.is_file():
        raise InputError(f"there is no gallery {path}")
    with lock_gallery_file(path):
        gallery = Gallery(settings) if settings and not path.exists() else Gallery.load(path, plugins=plugins)
        yield gallery
        gallery.save(path)
        storage.remove_temporary_files(path, older_than_s=0)


def forget_people(names: Sequence[str], path: Path, plugins: Collection[str] = ()) -> int:
    """Remove people from the gallery at `path`, and return the number that remain."""
    with edit_gallery(path, plugins) as gallery:
        gallery.forget(*names)
    # Every cached score and model depends on several people, so none can be kept.
    shutil.rmtree(get_real_people_cache_directory(), ignore_errors=True)
    return len(gallery.names)
