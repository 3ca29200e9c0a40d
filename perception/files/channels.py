"""Reduction of multichannel audio to mono, by selecting the channel with the clearest speech.

A sum of channels cancels opposite phases, comb-filters delayed copies and takes in a faulty channel's noise.
A single channel has none of these faults, whatever the microphones' positions.
"""

import numpy as np

from perception.common.arrays import Floats

_WINDOW_DURATION_S = 4
_FRAME_DURATION_S = 0.04  # three periods of the lowest pitch
_BAND_WIDTH_HZ = 250
_BAND_COUNT = 16  # up to 4 kHz, which every supported sample rate has
_LOWEST_FREQUENCY_HZ = 100
_PITCH_RANGE_HZ = (70, 400)
_NOISE_QUANTILE = 0.1
_MAX_SNR_DB = 40
_LEAKAGE_FLOOR = 1e-5  # the lowest noise power in a band, relative to the channel's strongest band
_QUANTISATION_POWER = 2.0**-30  # one step of 16-bit audio, squared
_UNVOICED_PEAK = 0.2  # the highest normalised autocorrelation that noise typically has at a pitch lag
_CLIPPING_LEVEL, _CLIPPED_FRACTION = 0.9, 0.02  # a clipped frame has this many samples near the peak
_CLIPPED_FRAME_WEIGHT = 0.4
_SWITCH_MARGIN = 0.25  # relative to the selected channel's recent peak score
_MARGIN_HALF_LIFE_S = 30
_CROSSFADE_DURATION_S = 0.01


class ChannelSelector:
    """Converts the consecutive blocks of one stream to mono.

    Channels are scored on the latest 4 s. The selection changes only if another channel is clearly better,
    so it does not alternate between equivalent microphones or during a pause.
    """

    def __init__(self, rate_hz: int) -> None:
        self.rate_hz = rate_hz
        self.channel_index: int | None = None
        self._window: Floats | None = None
        self._peak_score = 0.0

    def convert_to_mono(self, block: Floats) -> Floats:
        """Return the selected channel of a (samples, channels) block, with a crossfade if it has changed."""
        if block.shape[1] == 1:
            return block[:, 0]
        window = block if self._window is None else np.concatenate([self._window, block])
        self._window = window[-max(len(block), _WINDOW_DURATION_S * self.rate_hz) :]
        scores = np.array([compute_speech_score(channel, self.rate_hz) for channel in self._window.T])
        best_index = int(scores.argmax())
        previous_index = best_index if self.channel_index is None else self.channel_index
        is_better = scores[best_index] > scores[previous_index] + _SWITCH_MARGIN * self._peak_score
        self.channel_index = best_index if is_better else previous_index
        decay = 0.5 ** (len(block) / self.rate_hz / _MARGIN_HALF_LIFE_S)
        self._peak_score = max(decay * self._peak_score, float(scores[self.channel_index]))
        mono = block[:, self.channel_index].copy()
        if is_better:
            count = min(len(block), round(_CROSSFADE_DURATION_S * self.rate_hz))
            mono[:count] += np.linspace(1, 0, count) * (block[:count, previous_index] - mono[:count])
        return mono


def compute_speech_score(samples: Floats, rate_hz: int) -> float:
    """Return the mean signal-to-noise ratio in dB over frames and bands, weighted by each frame's voicing.

    Silence, hum and stationary noise score near 0. Noise, clipping and a narrow band lower speech's score.
    """
    frame_length = round(_FRAME_DURATION_S * rate_hz)
    frames = samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length)
    if not len(frames):
        return 0.0
    frames = frames - frames.mean()
    magnitudes = np.abs(frames)
    is_clipped = (magnitudes > _CLIPPING_LEVEL * magnitudes.max()).mean(axis=1) > _CLIPPED_FRACTION
    taper = np.hanning(frame_length).astype(np.float32)
    bin_count = _BAND_COUNT * round(_BAND_WIDTH_HZ * _FRAME_DURATION_S)
    power = np.abs(np.fft.rfft(frames * (taper / np.linalg.norm(taper)))[:, :bin_count]) ** 2
    power[:, : round(_LOWEST_FREQUENCY_HZ * _FRAME_DURATION_S)] = 0
    band_power = power.reshape(len(frames), _BAND_COUNT, -1).mean(axis=2)
    min_noise_power = max(_QUANTISATION_POWER, _LEAKAGE_FLOOR * band_power.mean(axis=0).max())
    noise_power = np.quantile(band_power, _NOISE_QUANTILE, axis=0).clip(min=min_noise_power)
    snr_db = 10 * np.log10((band_power / noise_power).clip(1, 10 ** (_MAX_SNR_DB / 10)))
    weights = _compute_voicing(power) * np.where(is_clipped, _CLIPPED_FRAME_WEIGHT, 1)
    return float(np.mean(weights * snr_db.mean(axis=1)))


def _compute_voicing(power: Floats) -> Floats:
    """Return each frame's periodicity at a speaker's pitch, 0 for noise, given (frames, bins) spectra."""
    # Subtracting the stationary spectrum removes hum, which is periodic too.
    excess_power = (power - 2 * np.quantile(power, _NOISE_QUANTILE, axis=0)).clip(min=0)
    autocorrelation = np.fft.irfft(np.sqrt(excess_power))
    lag_rate_hz = autocorrelation.shape[1] / _FRAME_DURATION_S
    max_lag, min_lag = (round(lag_rate_hz / pitch_hz) for pitch_hz in _PITCH_RANGE_HZ)
    peak = autocorrelation[:, min_lag:max_lag].max(axis=1) / (
        autocorrelation[:, 0] + np.finfo(np.float32).tiny
    )
    return np.asarray((peak - _UNVOICED_PEAK).clip(min=0))
