"""Speech detection on a stream, with Silero VAD. No decision depends on chunk boundaries."""

from dataclasses import dataclass

import numpy as np

from perception.common.arrays import Floats, Ints
from perception.observations import Audio
from perception.voice.frames import SAMPLE_RATE_HZ, Framer
from perception.voice.silero import CONTEXT_LENGTH, WINDOW_LENGTH, SileroVad

WINDOW_DURATION_S = WINDOW_LENGTH / SAMPLE_RATE_HZ

_ONSET_PROBABILITY, _OFFSET_PROBABILITY = 0.5, 0.3
_PRE_ROLL_WINDOWS, _HANGOVER_WINDOWS = 4, 3  # keep the weak consonants at either end of a word
_TARGET_PEAK_RMS, _MIN_PEAK_RMS = 0.2, 1e-6
_PEAK_DECAY = 10 ** (-3 / 20 * WINDOW_DURATION_S)  # 3 dB per second


@dataclass(frozen=True, eq=False)
class SpeechWindows:
    """Windows of speech, with a margin around each word.

    Attributes
    ----------
    samples : ndarray of shape (windows, WINDOW_LENGTH)
        At `SAMPLE_RATE_HZ`.
    indices : ndarray of int, shape (windows,)
        Increasing. A window starts `index * WINDOW_DURATION_S` after the start of the stream.
    probabilities : ndarray of shape (windows,)
        The probability of speech, which is low in the margins.
    """

    samples: Floats
    indices: Ints
    probabilities: Floats


class SpeechDetector:
    """Selects the speech of one stream, at any gain and DC offset. Every window is returned at most once."""

    def __init__(self) -> None:
        self._framer = Framer(CONTEXT_LENGTH + WINDOW_LENGTH, WINDOW_LENGTH)
        self._network = SileroVad()
        self._peak_rms = _MIN_PEAK_RMS
        self._remaining_hangover = 0
        self._pre_roll = SpeechWindows(np.zeros((0, WINDOW_LENGTH), np.float32), np.arange(0), np.zeros(0))
        self._window_count = 0

    def process_chunk(self, audio: Audio) -> SpeechWindows:
        """Return the speech that `audio` completes. At an onset, it includes the 0.13 s before."""
        windows, pre_roll = self._framer.extract_frames(audio), self._pre_roll
        samples = np.concatenate([pre_roll.samples, windows[:, CONTEXT_LENGTH:]])
        probabilities = np.concatenate([pre_roll.probabilities, self._compute_probabilities(windows)])
        self._window_count += len(windows)
        indices = np.arange(self._window_count - len(samples), self._window_count)

        is_selected, end = np.zeros(len(samples), bool), 0
        for index in range(len(pre_roll.samples), len(samples)):
            if probabilities[index] > (
                _OFFSET_PROBABILITY if self._remaining_hangover else _ONSET_PROBABILITY
            ):
                self._remaining_hangover = 1 + _HANGOVER_WINDOWS
            if self._remaining_hangover:
                self._remaining_hangover -= 1
                end = index + 1
                is_selected[max(index - _PRE_ROLL_WINDOWS, 0) : end] = True

        start = max(end, len(samples) - _PRE_ROLL_WINDOWS)
        self._pre_roll = SpeechWindows(samples[start:].copy(), indices[start:], probabilities[start:])
        return SpeechWindows(samples[is_selected], indices[is_selected], probabilities[is_selected])

    def _compute_probabilities(self, windows: Floats) -> Floats:
        """Run the network, which is sensitive to the level, behind an automatic gain control."""
        if not len(windows):
            return np.zeros(0)
        windows = windows - windows.mean(axis=1, keepdims=True)
        peak_rms = windows.std(axis=1)
        for index, rms in enumerate(peak_rms.tolist()):
            self._peak_rms = peak_rms[index] = max(rms, self._peak_rms * _PEAK_DECAY, _MIN_PEAK_RMS)
        return self._network.compute_probabilities(windows * (_TARGET_PEAK_RMS / peak_rms[:, None]))
