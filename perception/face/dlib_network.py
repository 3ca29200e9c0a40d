"""dlib's face recognition ResNet, evaluated with NumPy from dlib's weights file.

dlib itself must be compiled, and takes over 100 ms per face unless it was linked against a BLAS.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from perception.common import storage
from perception.common.arrays import Floats, Pixels
from perception.common.errors import InputError

EMBEDDING_LENGTH = 128

# The input layer and the residual blocks of `anet_type` in dlib's dnn_face_recognition_ex.cpp.
_MEAN_RGB = np.array([122.782, 117.001, 104.298], np.float32)
_BLOCK_CHANNELS = (32, 32, 32, 64, 64, 64, 64, 128, 128, 128, 256, 256, 256, 256)
_BLOCK_STRIDES = (1, 1, 1, 2, 1, 1, 1, 2, 1, 1, 2, 1, 1, 2)
_LAYER_NAME_PATTERN = re.compile(rb"con_\d|affine_\d?|fc_\d")


@dataclass(frozen=True, eq=False)
class _Convolution:
    """A convolution and the affine layer after it. `kernel` has shape (size, size, inputs, outputs)."""

    kernel: Floats
    bias: Floats
    stride: int

    def __call__(self, maps: Floats) -> Floats:
        size = len(self.kernel)
        padding = size // 2 if self.stride == 1 else 0
        padded = np.pad(maps, ((0, 0), (padding, padding), (padding, padding), (0, 0)))
        windows = sliding_window_view(padded, (size, size), axis=(1, 2))[:, :: self.stride, :: self.stride]
        return np.tensordot(np.moveaxis(windows, 3, 5), self.kernel, 3) + self.bias


class DlibNetwork:
    """Maps RGB chips of shape (batch, 150, 150, 3) to embeddings of shape (batch, 128).

    Raises
    ------
    InputError
        If `path` is not a serialised dlib face recognition model.
    """

    def __init__(self, path: Path) -> None:
        tensors = _iterate_tensors(storage.read_bytes(path))
        try:
            self._stem = _read_convolution(tensors, 7, 3, 32, 2)
            self._blocks = [
                (
                    _read_convolution(tensors, 3, inputs, outputs, stride),
                    _read_convolution(tensors, 3, outputs, outputs, 1),
                )
                for inputs, outputs, stride in zip(
                    (32, *_BLOCK_CHANNELS), _BLOCK_CHANNELS, _BLOCK_STRIDES, strict=False
                )
            ]
            self._projection = next(tensors).reshape(_BLOCK_CHANNELS[-1], EMBEDDING_LENGTH)
        except StopIteration, ValueError, IndexError, OverflowError:
            raise InputError(f"{path} is not a dlib face recognition model") from None

    def __call__(self, chips: Pixels) -> Floats:
        maps = np.maximum(self._stem((chips - _MEAN_RGB) / 256), 0)
        maps = np.maximum.reduce(_slice_pooling_windows(maps, 3))
        for first, second in self._blocks:
            shortcut = maps if first.stride == 1 else np.mean(_slice_pooling_windows(maps, 2), axis=0)
            maps = np.maximum(_add_padded(second(np.maximum(first(maps), 0)), shortcut), 0)
        return np.asarray(maps.mean(axis=(1, 2)) @ self._projection)


def _slice_pooling_windows(maps: Floats, size: int) -> list[Floats]:
    """Return one view per position in a square pooling window that moves with a stride of 2."""
    stop = maps.shape[1] - size + 1
    return [
        maps[:, row : row + stop : 2, column : column + stop : 2] for row, column in np.ndindex(size, size)
    ]


def _add_padded(first: Floats, second: Floats) -> Floats:
    """Add arrays of different shapes as dlib does: missing trailing elements count as 0."""
    total = np.zeros(np.maximum(first.shape, second.shape), np.float32)
    for addend in (first, second):
        total[tuple(map(slice, addend.shape))] += addend
    return total


def _read_convolution(
    tensors: Iterator[Floats], size: int, inputs: int, outputs: int, stride: int
) -> _Convolution:
    parameters, (gain, offset) = next(tensors), next(tensors).reshape(2, outputs)
    kernel = parameters[:-outputs].reshape(outputs, inputs, size, size).transpose(2, 3, 1, 0)
    kernel = np.ascontiguousarray(kernel * gain)
    return _Convolution(kernel, parameters[-outputs:] * gain + offset, stride)


def _iterate_tensors(data: bytes) -> Iterator[Floats]:
    """Yield the flat parameter tensor that follows each layer's name.

    A tensor is a version, 4 dimensions and the floats. A fully connected layer writes 2 sizes before it.
    An integer is a byte count and that many little-endian bytes.
    """
    position = 0
    while match := _LAYER_NAME_PATTERN.search(data, position):
        position, header = match.end(), []
        for _ in range(7 if match[0].startswith(b"fc") else 5):
            end = position + 1 + data[position]
            header.append(int.from_bytes(data[position + 1 : end], "little"))
            position = end
        tensor = np.frombuffer(data, "<f4", prod(header[-4:]), position)
        position += tensor.nbytes
        yield tensor
