"""Silero VAD, a network that estimates the probability of speech in every 32 ms of a stream."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft
from scipy.special import expit

from perception.common.arrays import Floats
from perception.voice.lstm import LstmLayer
from perception.voice.weights import SILERO_PATH, load_parameters

WINDOW_LENGTH, CONTEXT_LENGTH = 512, 64
"""At 16 kHz, the samples of a window and those before it that the network also reads."""

_STFT_WINDOW = np.hanning(257)[:-1].astype(np.float32)
_STFT_HOP_LENGTH = 128
_CONVOLUTION_STRIDES = (1, 2, 2, 1)
_STATE_WINDOWS = 160  # with a longer memory, the network takes a monotonous talker for background


@cache
def _load_network() -> tuple[list[tuple[Floats, Floats]], LstmLayer]:
    """Return the convolutions, each as a dense layer over a window's 4 STFT frames, and the LSTM."""
    parameters, layers, length = load_parameters(SILERO_PATH), [], 4
    for number, stride in enumerate(_CONVOLUTION_STRIDES, 1):
        kernel = parameters[f"conv{number}.weight"].T  # (3 taps, input channels, output channels)
        padded = np.pad(kernel, ((length, length), (0, 0), (0, 0)))
        blocks = [padded[length + 1 - centre :][:length] for centre in range(0, length, stride)]
        matrix = np.concatenate(blocks, axis=2).reshape(length * kernel.shape[1], -1)
        layers.append((matrix, np.tile(parameters[f"conv{number}.bias"], len(blocks))))
        length = len(blocks)
    return layers, LstmLayer.from_parameters(parameters, 0)


class SileroVad:
    """The network and its recurrent state, for one stream."""

    def __init__(self) -> None:
        self._state = _load_network()[1].create_state()
        self._window_count = 0

    def compute_probabilities(self, windows: Floats) -> Floats:
        """Return the probability of speech in consecutive (windows, CONTEXT_LENGTH + WINDOW_LENGTH)."""
        (layers, lstm), parameters = _load_network(), load_parameters(SILERO_PATH)
        padded = np.hstack([windows, windows[:, -2 : -2 - CONTEXT_LENGTH : -1]])
        frames = sliding_window_view(padded, len(_STFT_WINDOW), axis=1)[:, ::_STFT_HOP_LENGTH]
        activations = np.abs(rfft(frames * _STFT_WINDOW)).reshape(len(windows), -1)
        for matrix, bias in layers:
            activations = np.maximum(activations @ matrix + bias, 0)
        outputs = []
        while len(activations):
            sequence, activations = np.split(activations, [_STATE_WINDOWS - self._window_count])
            outputs.append(lstm.process_sequence(sequence, self._state))
            self._window_count = (self._window_count + len(sequence)) % _STATE_WINDOWS
            if not self._window_count:
                self._state = lstm.create_state()
        hidden = np.maximum(np.concatenate(outputs), 0)
        logits = hidden @ parameters["final_conv.weight"].ravel() + parameters["final_conv.bias"]
        return np.asarray(expit(logits))
