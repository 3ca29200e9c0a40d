"""Streaming reader of audio files."""

import os
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

from perception.common.errors import InputError
from perception.observations import Audio

AUDIO_SUFFIXES = (
    ".wav", ".wave", ".w64", ".rf64", ".aif", ".aiff", ".aifc", ".au", ".caf", ".sph",
    ".flac", ".ape", ".wv",
    ".mp3", ".mp2", ".ogg", ".oga", ".opus", ".spx", ".aac", ".ac3", ".eac3", ".wma", ".amr", ".awb",
    ".m4a", ".m4b", ".mp4", ".3gp", ".3ga", ".webm", ".weba", ".mka",
)  # fmt: skip
BLOCK_DURATION_S = 4

_UNKNOWN_RIFF_SIZE = 0x7FFF0000  # recorders that write to a pipe declare at least this size
_RIFF_SIZE_TOLERANCE = 1024  # some writers miscount the header


def read_audio(path: Path) -> Iterator[Audio]:
    """Yield mono blocks at the file's sample rate. A tick marks a block's end; the last block is `final`."""
    from perception.files.audio_decoding import convert_frames, decode_frames

    try:
        with path.open("rb") as file:
            _check_file_size(path, file)
            frames = decode_frames(file, source=str(path))
            yield from convert_frames(frames, block_duration_s=BLOCK_DURATION_S, source=str(path))
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None


def _check_file_size(path: Path, file: BufferedReader) -> None:
    """Reject an empty file, and a truncated WAV file, which FFmpeg treats as one of unknown length."""
    header, size = file.peek(8), os.fstat(file.fileno()).st_size
    if not header:
        raise InputError(f"{path}: cannot be read as audio; the file is empty")
    declared_size = int.from_bytes(header[4:8], "little") + 8
    if header.startswith(b"RIFF") and size + _RIFF_SIZE_TOLERANCE < declared_size < _UNKNOWN_RIFF_SIZE:
        raise InputError(
            f"{path}: the audio is truncated; the header declares {declared_size:,} bytes, got {size:,}"
        )
