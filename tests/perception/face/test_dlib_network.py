import os
from pathlib import Path

import numpy as np
import pytest

from perception.common.errors import InputError
from perception.common.model_store import WEIGHTS_VARIABLE
from perception.face.dlib_network import DlibNetwork
from perception.face.learned import DLIB_RESNET

BLOCK_CHANNELS = [32] * 3 + [64] * 4 + [128] * 3 + [256] * 4


def serialise_layer(name, values, sizes=()):
    """Write a layer's name and parameter tensor as dlib does, followed by other fields."""
    integers = b"".join(b"\x03" + size.to_bytes(3, "little") for size in (*sizes, 2, len(values), 1, 1, 1))
    return bytes([1, len(name)]) + name + integers + np.asarray(values, "<f4").tobytes() + b"\x01\x00"


def serialise_network():
    """Return a network with zero kernels, in which every affine layer outputs 2 × 0.5 + 1."""
    shapes = [(32, 3, 7, 7)]
    for channel_count in np.repeat(BLOCK_CHANNELS, 2).tolist():
        shapes.append((channel_count, shapes[-1][0], 3, 3))
    layers = [
        serialise_layer(b"con_4", np.repeat([0, 0.5], [np.prod(shape), shape[0]]))
        + serialise_layer(b"affine_", np.repeat([2, 1], shape[0]))
        for shape in shapes
    ]
    return b"".join([*layers, serialise_layer(b"fc_2", np.eye(256, 128).ravel(), sizes=(128, 256))])


def test_residual_blocks_add_up_with_zero_padded_channels(tmp_path):
    (tmp_path / "net.dat").write_bytes(serialise_network())
    (embedding,) = DlibNetwork(tmp_path / "net.dat")(np.zeros((1, 150, 150, 3), np.uint8))
    # Channels 0 to 31 receive 2 from the stem and from each of three blocks before 32 to 63 exist.
    assert embedding.shape == (128,)
    assert embedding[0] - embedding[32] == pytest.approx(8)
    assert len(set(embedding[:32])) == len(set(embedding[64:])) == 1


@pytest.mark.parametrize("length", [0, 20, 1_000_000, -1000])
def test_truncated_file_is_refused(tmp_path, length):
    (tmp_path / "net.dat").write_bytes(serialise_network()[:length])
    with pytest.raises(InputError, match=r"net\.dat is not a dlib face recognition model"):
        DlibNetwork(tmp_path / "net.dat")


def test_equals_dlib():
    dlib = pytest.importorskip("dlib")
    path = Path(os.environ.get(WEIGHTS_VARIABLE, "")) / DLIB_RESNET.name
    if not path.is_file():
        pytest.skip(f"{WEIGHTS_VARIABLE} does not contain {DLIB_RESNET.name}")
    chips = np.random.default_rng(0).integers(256, size=(2, 150, 150, 3), dtype=np.uint8)
    expected = np.array(dlib.face_recognition_model_v1(str(path)).compute_face_descriptor(list(chips)))
    assert DlibNetwork(path)(chips) == pytest.approx(expected, abs=1e-5)
