"""GM-LSTM, LRCN and the 3D CNN, which map counts (batch, 432, 8, 8) to logits (batch, gestures).

Names of submodules and buffers, and indices within a `Sequential`, are keys in stored files.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from perception.touch.moments import compute_geometric_moments
from perception.touch.networks.settings import NetworkSettings

INPUT_FRAMES = 432
_POOL_SIZES = ((5, 1, 1), (3, 2, 2), (3, 2, 2), (3, 2, 2))
_POOLED_FRAMES = INPUT_FRAMES // 5 // 3 // 3 // 3


class Network(nn.Module):
    """Trainable `layers` behind an input standardisation. `forward` takes the output of `preprocess`."""

    centre: Tensor
    spread: Tensor

    def __init__(self, layers: nn.Module, *, uses_moments: bool = False) -> None:
        super().__init__()
        self.layers, self.uses_moments = layers, uses_moments
        self.register_buffer("centre", torch.zeros(10 if uses_moments else 1))
        self.register_buffer("spread", torch.ones(10 if uses_moments else 1))

    def preprocess(self, counts: Tensor) -> Tensor:
        return torch.from_numpy(compute_geometric_moments(counts.numpy())) if self.uses_moments else counts

    def fit_standardisation(self, inputs: Tensor) -> None:
        values = inputs.reshape(-1, len(self.centre)).float()
        self.centre, self.spread = values.mean(0), values.std(0).clamp_min(1e-6)

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.layers((inputs - self.centre) / self.spread)
        return logits


class _LstmClassifier(nn.Module):
    """Two LSTM layers and a linear readout, averaged over frames as in the original LRCN."""

    def __init__(self, input_size: int, hidden_size: int, gesture_count: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_size, hidden_size, num_layers=2, batch_first=True)
        self.output = nn.Linear(hidden_size, gesture_count)

    def forward(self, sequences: Tensor) -> Tensor:
        logits: Tensor = self.output(self.lstm(sequences)[0].mean(1))
        return logits


class _FrameEncoder(nn.Module):
    """LRCN's three unpadded convolutions and one pooling, which reduce the width from 8 to 6, 4, 2 and 1."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 4, 3), nn.Tanh()),
            *(nn.Conv2d(4, 8, 3), nn.Tanh(), nn.AvgPool2d(2)),
            *(nn.Conv2d(8, 16, 2), nn.Tanh()),
        )

    def forward(self, frames: Tensor) -> Tensor:
        feature_maps: Tensor = self.layers(frames.reshape(-1, 8, 8, 1).permute(0, 3, 1, 2))
        return feature_maps.reshape(len(frames), -1, 16)


class _AddChannelAxis(nn.Module):
    """Inserts a channel axis in the channels-last memory format, for which convolution is fastest."""

    def forward(self, frames: Tensor) -> Tensor:
        return frames[..., None].permute(0, 4, 1, 2, 3)


def _build_cnn3d(settings: NetworkSettings, gesture_count: int) -> nn.Module:
    layers: list[nn.Module] = [_AddChannelAxis()]
    for (in_channels, out_channels), pool in zip(pairwise((1, *settings.maps)), _POOL_SIZES, strict=True):
        # tanh is monotonic, so max pooling before it gives the same result at lower cost.
        layers += [nn.Conv3d(in_channels, out_channels, 3, padding=1), nn.MaxPool3d(pool), nn.Tanh()]
    layers.append(nn.Flatten())
    widths = (settings.maps[-1] * _POOLED_FRAMES, *[settings.dense_units] * settings.dense_layers)
    for in_features, out_features in pairwise(widths):
        layers += [nn.Linear(in_features, out_features), nn.Tanh(), nn.Dropout(settings.dropout)]
    return nn.Sequential(*layers, nn.Linear(widths[-1], gesture_count))


def build_network(settings: NetworkSettings, gesture_count: int) -> Network:
    """Build an untrained network, with He initialisation from PyTorch's global random state."""
    if settings.method == "gm-lstm":
        network = Network(_LstmClassifier(10, 50, gesture_count), uses_moments=True)
    elif settings.method == "lrcn":
        network = Network(nn.Sequential(_FrameEncoder(), _LstmClassifier(16, 128, gesture_count)))
    else:
        network = Network(_build_cnn3d(settings, gesture_count))
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.Linear) and layer.bias is not None:
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)
            if layer.weight.dim() == 5:
                layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last_3d)
    return network
