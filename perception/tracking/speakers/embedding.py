"""Speaker embeddings of short stretches of speech, from Resemblyzer's encoder."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from perception.common.arrays import Floats
from perception.voice.encoder import load_network
from perception.voice.frames import HOP_LENGTH, build_slaney_filterbank

_WINDOW = np.hanning(401)[:-1].astype(np.float32)
_FILTERBANK = build_slaney_filterbank(len(_WINDOW))
_TARGET_RMS = 10 ** (-26 / 20)


def compute_embedding(samples: Floats) -> Floats:
    """Return the unit embedding of up to 2 s of speech at 16 kHz.

    It is the network's last output, as in its training. That separates the voices in one room better than the
    sum of all outputs does.
    """
    samples = (samples - samples.mean()) * (_TARGET_RMS / (samples.std() + 1e-9))
    frames, network = sliding_window_view(samples, len(_WINDOW))[::HOP_LENGTH], load_network()
    bands = np.square(np.abs(rfft(frames * _WINDOW))) @ _FILTERBANK
    return np.array(network.process_sequence(bands, network.create_states())[-1])
