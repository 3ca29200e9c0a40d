"""The residents of each room, and the room that the robot is in."""

from collections.abc import Iterable, Mapping

import numpy as np

from perception.common.arrays import Bools
from perception.gallery import Gallery
from perception.gallery.snapshot import GallerySnapshot


class RoomDirectory:
    """`rooms` maps a QR code's text to names. A resident may be enrolled later, and stays one if renamed."""

    def __init__(self, gallery: Gallery, rooms: Mapping[str, Iterable[str]]) -> None:
        self._gallery = gallery
        self._ids_by_name: dict[str, dict[str, str | None]] = {
            code: {name: gallery.find_id(name) for name in names} for code, names in rooms.items()
        }
        self._current_code: str | None = None

    def enter_room(self, code: str) -> bool:
        """Make the room with this code the current one, and return whether there is such a room."""
        if code in self._ids_by_name:
            self._current_code = code
        return code in self._ids_by_name

    def get_residents(self, snapshot: GallerySnapshot) -> Bools | None:
        """Return the (candidates,) mask of the current room's residents, or None outside any room."""
        if self._current_code is None:
            return None
        ids = self._ids_by_name[self._current_code]
        for name, person_id in ids.items():
            if person_id not in snapshot.index_by_id:
                ids[name] = self._gallery.find_id(name)
        residents = np.zeros(len(snapshot.ids), bool)
        residents[
            [snapshot.index_by_id[key] for key in ids.values() if key and key in snapshot.index_by_id]
        ] = True
        return residents
