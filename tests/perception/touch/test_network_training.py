from dataclasses import replace

import numpy as np
import pytest

from perception.common.errors import InputError
from perception.evaluation.touch.model import load_model, save_model
from perception.touch.networks.settings import NETWORK_METHODS, NetworkSettings
from tests.perception.touch.factories import create_captures

pytest.importorskip("torch")

from perception.evaluation.touch.network_training import train_network

SMALL_NETWORK = {"maps": (2, 2, 4, 4), "dense_layers": 1, "dense_units": 16, "batch_size": 2}
CAPTURES = create_captures("A", repeats=1)
PROBE = CAPTURES[0].to_observation()


def train_and_list_epochs(settings, **options):
    epochs = []
    model = train_network(CAPTURES, settings, on_epoch=lambda epoch, loss: epochs.append(epoch), **options)
    return model, epochs


@pytest.mark.parametrize(
    ("method", "optimiser"), [*((method, "adam") for method in NETWORK_METHODS), ("cnn3d", "sgd")]
)
def test_resumed_and_reloaded_model_equals_uninterrupted_run(tmp_path, method, optimiser):
    settings = NetworkSettings(method=method, optimiser=optimiser, **SMALL_NETWORK)
    train_network(CAPTURES, settings, epochs=1, checkpoint_path=tmp_path / "checkpoint")
    resumed, epochs = train_and_list_epochs(settings, epochs=2, checkpoint_path=tmp_path / "checkpoint")
    save_model(resumed, tmp_path / "model")
    expected = train_network(CAPTURES, settings, epochs=2).predict_probabilities(PROBE)
    assert epochs == [2]
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict_probabilities(PROBE), expected)


def test_different_seed_gives_different_model():
    models = [
        train_network(CAPTURES, NetworkSettings(method="gm-lstm", seed=seed), epochs=1) for seed in (0, 1)
    ]
    assert not np.allclose(*(model.predict_probabilities(PROBE) for model in models))


def test_checkpoint_of_another_training_is_refused_and_kept(tmp_path):
    path, settings = tmp_path / "checkpoint", NetworkSettings(method="cnn3d", **SMALL_NETWORK)
    train_network(CAPTURES, settings, epochs=2, checkpoint_path=path)
    content = path.read_bytes()
    for captures, other_settings, epochs, message in (
        (CAPTURES, replace(settings, seed=1), 2, "seed 0, not 1"),
        (create_captures("B", repeats=1, seed=1), settings, 2, "other captures"),
        (CAPTURES, settings, 1, "2 epochs, more than 1"),
    ):
        with pytest.raises(InputError, match=f"{message}; refusing to overwrite"):
            train_network(captures, other_settings, epochs=epochs, checkpoint_path=path)
    assert path.read_bytes() == content


@pytest.mark.slow
@pytest.mark.parametrize("method", NETWORK_METHODS)
def test_network_learns_separable_gestures(method):
    settings = NetworkSettings(
        method=method, learning_rate=0.003, maps=(4, 8, 8, 8), dense_units=32, dropout=0, batch_size=9
    )
    model = train_network(create_captures("ABC"), settings, epochs=40)
    hits = [
        model.gestures[model.predict_probabilities(capture.to_observation()).argmax()] == capture.gesture
        for capture in create_captures("DE", seed=1)
    ]
    assert sum(hits) >= 10
