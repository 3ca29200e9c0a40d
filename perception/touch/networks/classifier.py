"""Inference with a trained network, and its serialisation."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import torch

from perception.common.arrays import Array, Floats
from perception.common.storage import StoredArrays
from perception.observations import Pressure
from perception.touch.networks.architectures import INPUT_FRAMES, Network, build_network
from perception.touch.networks.settings import NetworkSettings
from perception.touch.resampling import Resampler

_INFERENCE_BATCH_SIZE = 16


def split_windows(observation: Pressure) -> Floats:
    """Return input windows (windows, 432, 8, 8) at 54 Hz.

    A shorter touch is tiled to fill one window. The last window of a longer one overlaps its predecessor.
    """
    frames = Resampler().resample_chunk(observation.frames, observation.rate_hz)
    if len(frames) < INPUT_FRAMES:
        return np.resize(frames if len(frames) else observation.frames, (1, INPUT_FRAMES, 8, 8))
    starts = np.minimum(np.arange(0, len(frames), INPUT_FRAMES), len(frames) - INPUT_FRAMES)
    return np.stack([frames[start : start + INPUT_FRAMES] for start in starts])


def to_numpy(tensors: dict[str, torch.Tensor]) -> dict[str, Array]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


@dataclass(frozen=True, eq=False)
class NetworkClassifier:
    """A trained network with its hyperparameters and class names."""

    settings: NetworkSettings
    gestures: tuple[str, ...]
    network: Network

    @torch.inference_mode()
    def predict_probabilities(self, observation: Pressure) -> Floats:
        """Return the softmax (gestures,) of the mean logits of the observation's windows."""
        batches = torch.split(torch.from_numpy(split_windows(observation)).float(), _INFERENCE_BATCH_SIZE)
        logits = torch.cat([self.network(self.network.preprocess(batch)) for batch in batches])
        return logits.mean(0).double().softmax(0).numpy()

    def serialise(self) -> tuple[dict[str, Any], dict[str, Array]]:
        header = {"network": asdict(self.settings), "gestures": self.gestures}
        return header, to_numpy(self.network.state_dict())

    @classmethod
    def deserialise(cls, stored: StoredArrays) -> Self:
        settings, gestures = NetworkSettings(**stored.header["network"]), tuple(stored.header["gestures"])
        network = build_network(settings, len(gestures))
        network.load_state_dict({name: torch.tensor(array) for name, array in stored.arrays.items()})
        return cls(settings, gestures, network.eval())
