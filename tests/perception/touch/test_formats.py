"""Backward compatibility with the touch files of release 0.1.0. Never regenerate those files."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.commands import run_perception
from tests.perception.touch.factories import GESTURES, create_captures, write_captures

FORMATS = Path(__file__).parents[2] / "formats"
# The data and the options with which touch-checkpoint-1.checkpoint was trained for 2 epochs.
CHECKPOINT_ARGUMENTS = (
    *(FORMATS / "touch-checkpoint-1.csv.gz", "--method", "cnn3d", "--maps", "2-2-2-2"),
    *("--dense-layers", 1, "--dense-units", 8, "--batch-size", 2),
)


@pytest.fixture(params=["touch-units-1.model", "touch-network-1.model"])
def model_path(request):
    if "network" in request.param:
        pytest.importorskip("torch")
    return FORMATS / request.param


def test_format_1_model_keeps_its_accuracy(model_path, tmp_path):
    data_path = write_captures(tmp_path / "test.csv", create_captures("DE", seed=1))
    summary = run_perception("touch", "evaluate", data_path, "--model", model_path, "--json").json
    assert summary["accuracy"] > 0.8


def test_format_1_model_classifies_unlabelled_captures(model_path, tmp_path):
    captures = create_captures("D", repeats=1, duration_s=9, seed=1)
    data_path = write_captures(tmp_path / "test.csv", captures, labelled=False)
    records = run_perception("touch", "classify", data_path, "--model", model_path, "--json").json
    assert tuple(record["gesture"] for record in records) == GESTURES
    assert all(record["confidence"] > 0.95 for record in records)


def test_format_1_checkpoint_resumes_with_its_weights_and_optimiser_state(tmp_path):
    pytest.importorskip("torch")
    checkpoint_path = shutil.copy(FORMATS / "touch-checkpoint-1.checkpoint", tmp_path)
    command = ("touch", "train", *CHECKPOINT_ARGUMENTS, "--model", tmp_path / "model")
    result = run_perception(*command, "--checkpoint", checkpoint_path, "--epochs", 3)
    assert result.exit_code == 0, result.stderr
    assert "epoch 3 of 3" in result.stderr
    assert "epoch 1 of 3" not in result.stderr
    # Adam moves a weight by about the learning rate, 0.001, in each of the two steps of an epoch.
    stored, resumed = load_file(FORMATS / "touch-checkpoint-1.checkpoint"), load_file(checkpoint_path)
    np.testing.assert_allclose(resumed["layers.1.weight"], stored["layers.1.weight"], atol=0.003)
    assert (stored["layers.1.weight/step"], resumed["layers.1.weight/step"]) == (4, 6)
