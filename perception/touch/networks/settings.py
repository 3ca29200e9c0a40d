"""Hyperparameters of the networks and their training."""

from dataclasses import dataclass

PAPER_EPOCHS = {"gm-lstm": 500, "lrcn": 500, "cnn3d": 600}
NETWORK_METHODS = tuple(PAPER_EPOCHS)
OPTIMISERS = ("adam", "sgd")


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """Hyperparameters. The defaults follow Zhou and Du (2016) where the paper states a value.

    `maps`, `dense_layers`, `dense_units` and `dropout` apply only to `cnn3d` (Tables 2 to 4).

    The names and order of the fields are a file format: a checkpoint resumes only if their JSON matches.
    """

    method: str
    maps: tuple[int, ...] = (16, 32, 64, 128)
    dense_layers: int = 3
    dense_units: int = 1024
    dropout: float = 0.5
    batch_size: int = 20
    optimiser: str = "adam"
    learning_rate: float = 0.001
    seed: int = 0
