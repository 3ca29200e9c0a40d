"""Resemblyzer's speaker encoder, a three-layer LSTM over mel spectra, adapted to run on a stream.

Resemblyzer averages the last outputs of overlapping windows, at a level that it measures on the whole file.
Here the level is a running mean and the outputs of all steps are summed, so no frame is encoded twice.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from perception.common.arrays import Floats
from perception.contracts import Model
from perception.observations import Audio
from perception.units.embeddings import l2_normalise
from perception.voice.frames import FRAME_LENGTH, SAMPLE_RATE_HZ, Framer, build_slaney_filterbank
from perception.voice.lstm import LstmLayer
from perception.voice.spectrum import compute_frame_spectra
from perception.voice.weights import RESEMBLYZER_PATH, load_parameters

EMBEDDING_LENGTH, LAYER_COUNT = 256, 3
PARTIAL_FRAMES = 300
"""The recurrent state and the level are reset after this many frames."""

_FILTERBANK = build_slaney_filterbank(FRAME_LENGTH)
_TARGET_BAND_POWER = 0.03  # as in speech at about -24 dBFS
_WARM_UP_FRAMES = 100  # over which the weight of the outputs rises to 1


@dataclass(frozen=True, eq=False)
class EncoderNetwork:
    """The LSTM layers, and the linear layer after them."""

    layers: list[LstmLayer]
    output_weights: Floats
    output_bias: Floats

    @classmethod
    def from_parameters(cls, parameters: Model) -> Self:
        layers = [LstmLayer.from_parameters(parameters, index) for index in range(LAYER_COUNT)]
        return cls(layers, parameters["linear.weight"].T, parameters["linear.bias"])

    def create_states(self) -> list[Floats]:
        return [layer.create_state() for layer in self.layers]

    def process_sequence(self, bands: Floats, states: list[Floats]) -> Floats:
        """Return a unit vector per row of (frames, 40) mel band powers, and advance `states` in place."""
        activations = bands
        for layer, state in zip(self.layers, states, strict=True):
            activations = layer.process_sequence(activations, state)
        return l2_normalise(np.maximum(activations @ self.output_weights + self.output_bias, 0))


@cache
def load_network() -> EncoderNetwork:
    return EncoderNetwork.from_parameters(load_parameters(RESEMBLYZER_PATH))


class SpeakerEncoder:
    """Encodes the speech of one stream. The outputs do not depend on how its frames are split into calls."""

    def __init__(self) -> None:
        self._states: list[Floats] = []
        self._frame_count, self._power_sum = 0, 0.0

    def encode_spectra(self, power: Floats) -> Floats:
        """Return (frames, EMBEDDING_LENGTH) outputs for the next frames from `compute_frame_spectra`.

        The sum of the outputs over an interval is an embedding of it, to be compared by direction.
        """
        bands, outputs = power @ _FILTERBANK, [np.zeros((0, EMBEDDING_LENGTH), np.float32)]
        while len(bands):
            if not self._frame_count:
                self._states, self._power_sum = load_network().create_states(), 0.0
            partial, bands = np.split(bands, [PARTIAL_FRAMES - self._frame_count])
            counts = self._frame_count + np.arange(1, len(partial) + 1, dtype=np.float32)[:, None]
            power_sums = self._power_sum + partial.mean(axis=1, keepdims=True).cumsum(axis=0, dtype=float)
            gains = _TARGET_BAND_POWER / (power_sums / counts + 1e-20)
            embeddings = load_network().process_sequence(partial * gains, self._states)
            outputs.append(embeddings * np.minimum(counts / _WARM_UP_FRAMES, 1))
            self._frame_count = (self._frame_count + len(partial)) % PARTIAL_FRAMES
            self._power_sum = float(power_sums[-1, 0])
        return np.concatenate(outputs)


def embed_speech(samples: Floats) -> Floats:
    """Return the (EMBEDDING_LENGTH,) sum of the encoder's outputs for speech at `SAMPLE_RATE_HZ`."""
    frames = Framer().extract_frames(Audio(samples, SAMPLE_RATE_HZ))
    return np.asarray(SpeakerEncoder().encode_spectra(compute_frame_spectra(frames)).sum(axis=0))
