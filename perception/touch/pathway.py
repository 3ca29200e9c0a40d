"""Touch pathways, which reduce the pressure frames received so far to one feature vector."""

from abc import abstractmethod
from collections.abc import Collection, Sequence

import numpy as np

from perception.common.arrays import Floats
from perception.common.errors import InputError
from perception.contracts import Extraction, Features, Pathway
from perception.observations import Pressure
from perception.touch.augmentation import perturb_speed
from perception.touch.moments import compute_geometric_moments
from perception.touch.resampling import RATE_HZ, Resampler
from perception.touch.temporal_features import compute_distribution_features, compute_temporal_features

WINDOW_FRAMES = 432
TRAINING_DURATIONS_FRAMES = (14, 27, 54, 108, 216, WINDOW_FRAMES)
"""Observed durations, from 0.25 s to 8 s, at which units are fitted and calibrated."""
_MIN_FRAMES = 8
_MIN_AUGMENTATION_FRAMES = 108  # A change of speed can change the class of a shorter gesture, such as a hit.
_AUGMENTATION_SPEEDS = (2.2, 0.45)
_AUGMENTED_QUALITY = 0.5  # Units train on samples with quality below 1, but do not calibrate on them.
_MAX_ENROLMENT_WINDOWS = 16


class _WindowedPathway(Pathway):
    """Element 0 of the feature vector is the observed duration in seconds, up to 8.

    The features of a longer touch are the mean over windows of 8 s, which bounds memory and time per update.
    """

    modality = "touch"
    reads = Pressure
    cumulative = True

    def __init__(self) -> None:
        self._resampler = Resampler()
        self._window: Floats = np.zeros((0, 64), np.float32)
        self._frame_count = 0
        self._full_window_sum: Floats | float = 0.0

    @abstractmethod
    def compute_descriptor(self, counts: Floats) -> Floats:
        """Return a feature vector from `counts` (frames, 64): 8 to 432 frames at 54 Hz."""

    def extract(self, observation: Pressure, requested_features: Collection[str]) -> Extraction:
        counts = self._resample_counts(observation)
        if not len(counts):
            return Extraction(why="the touch is shorter than a frame at 54 Hz")
        for chunk in np.split(counts, range(-self._frame_count % WINDOW_FRAMES, len(counts), WINDOW_FRAMES)):
            if len(chunk):
                self._window = np.concatenate([self._window, chunk])[-WINDOW_FRAMES:]
                self._frame_count += len(chunk)
                if not self._frame_count % WINDOW_FRAMES:
                    self._full_window_sum = self._full_window_sum + self._compute_values(self._window)
        window_count, fraction = divmod(self._frame_count / WINDOW_FRAMES, 1)
        total = self._full_window_sum + (fraction * self._compute_values(self._window) if fraction else 0)
        values = np.asarray(total / (window_count + fraction), np.float32)
        return Extraction((Features(self.produces[0], values),))

    def enrol(self, recording: Sequence[Pressure]) -> Sequence[Features]:
        """Return a sample per training duration, plus speed-perturbed samples for 2 s or more of touch."""
        counts = np.concatenate([self._resample_counts(observation) for observation in recording])
        if not len(counts):
            return []
        window_count = min(round(len(counts) / WINDOW_FRAMES) or 1, _MAX_ENROLMENT_WINDOWS)
        name, samples = self.produces[0], []
        for start in np.linspace(0, max(len(counts) - WINDOW_FRAMES, 0), window_count).astype(int):
            window = counts[start : start + WINDOW_FRAMES]
            lengths = [*(length for length in TRAINING_DURATIONS_FRAMES if length < len(window)), len(window)]
            samples += [Features(name, self._compute_values(window[:length])) for length in lengths]
            for speed in _AUGMENTATION_SPEEDS if len(window) >= _MIN_AUGMENTATION_FRAMES else ():
                augmented = perturb_speed(window, speed)
                samples += [
                    Features(name, self._compute_values(augmented[-length:]), _AUGMENTED_QUALITY)
                    for length in lengths
                ]
        return samples

    def _resample_counts(self, observation: Pressure) -> Floats:
        """Validate `observation`, and return non-negative counts (frames, 64) at 54 Hz."""
        frames = np.asarray(observation.frames, np.float32)
        if frames.shape[1:] != (8, 8):
            raise InputError(f"pressure frames must have shape (n, 8, 8), got {frames.shape}")
        if not np.isfinite(frames).all():
            raise InputError(f"pressure frames must be finite, got {frames[~np.isfinite(frames)][0]}")
        if not 1 <= observation.rate_hz <= 10_000:
            raise InputError(f"pressure rate_hz must be from 1 to 10,000, got {observation.rate_hz}")
        return np.maximum(self._resampler.resample_chunk(frames, observation.rate_hz), 0).reshape(-1, 64)

    def _compute_values(self, counts: Floats) -> Floats:
        observed_duration_s = len(counts) / RATE_HZ
        if len(counts) < _MIN_FRAMES:
            counts = np.pad(counts, ((0, _MIN_FRAMES - len(counts)), (0, 0)), mode="edge")
        return np.concatenate([[observed_duration_s], self.compute_descriptor(counts)], dtype=np.float32)


class SummaryPathway(_WindowedPathway):
    """Temporal and multiscale features: the pathway of the `adaptive` method."""

    produces = ("touch_summary",)

    def compute_descriptor(self, counts: Floats) -> Floats:
        from perception.touch.multiscale_features import compute_multiscale_features

        return np.concatenate([compute_temporal_features(counts), compute_multiscale_features(counts)])


class MomentsPathway(_WindowedPathway):
    """Distributions over time of the ten geometric moments of Zhou and Du (2016)."""

    produces = ("touch_moments",)

    def compute_descriptor(self, counts: Floats) -> Floats:
        moments = compute_geometric_moments(counts.reshape(-1, 8, 8)).T
        moments[0] = np.log1p(moments[0])
        return compute_distribution_features(moments)[0]
