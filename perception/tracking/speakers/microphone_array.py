"""The geometry of a microphone array, and its YAML file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from perception.common.arrays import Floats
from perception.common.config.document import ConfigDocument
from perception.common.config.fields import Count, Metres, Section
from perception.common.errors import InputError, suggest_name

_MICROPHONE_COUNTS = range(2, 17)
_MIN_APERTURE_M, _MAX_APERTURE_M = 0.01, 1.0


@dataclass(frozen=True, eq=False)
class MicrophoneArray:
    """Microphones near the camera that record into one multichannel stream.

    Parameters
    ----------
    positions_m : ndarray of shape (microphones, 3)
        In the camera's body frame: x forward, y left and z up. From 2 to 16 microphones.
    channels : tuple of int
        The stream's channel of each microphone, from 0.
    """

    positions_m: Floats
    channels: tuple[int, ...]

    def __post_init__(self) -> None:
        shape = np.shape(self.positions_m)
        if shape[1:] != (3,) or shape[0] not in _MICROPHONE_COUNTS:
            raise InputError(f"an array needs 2 to 16 positions of x, y and z, got shape {shape}")
        if len(self.channels) != shape[0] or len(set(self.channels)) < shape[0] or min(self.channels) < 0:
            raise InputError(
                f"channels must be {shape[0]} distinct indices from 0, one for each position, "
                f"got {list(self.channels)}"
            )
        aperture_m = np.ptp(self.positions_m, axis=0)[:2].max()
        if not _MIN_APERTURE_M <= aperture_m <= _MAX_APERTURE_M:
            raise InputError(f"the positions must span 0.01 to 1 m horizontally, got {aperture_m:g} m")


class _ArrayFile(Section):
    positions: list[tuple[Metres, Metres, Metres]]
    channels: list[Count] | None = None


_PRESETS = {
    "respeaker": MicrophoneArray(
        0.032 * np.array([[-1, 0, 0], [0, -1, 0], [1, 0, 0], [0, 1, 0]]), channels=(1, 2, 3, 4)
    )
}


def load_microphone_array(name_or_path: str | Path) -> MicrophoneArray:
    """Return the preset "respeaker", or read a YAML file with `positions` and optional `channels`."""
    if isinstance(name_or_path, str) and name_or_path.casefold() in _PRESETS:
        return _PRESETS[name_or_path.casefold()]
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise InputError(
            f"the microphone array '{name_or_path}' is neither a file nor a preset; "
            f"{suggest_name(str(name_or_path), _PRESETS)}"
        )
    fields = ConfigDocument.read(path).validate(_ArrayFile)
    channels = range(len(fields.positions)) if fields.channels is None else fields.channels
    try:
        return MicrophoneArray(np.array(fields.positions), tuple(channels))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
