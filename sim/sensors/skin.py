"""The 8 x 8 pressure skin, and the recording of training gestures."""

import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from perception.clock import to_seconds, to_ticks
from perception.common.arrays import Floats
from perception.files.touches import FULL_SCALE, Capture
from perception.observations import Observation, Pressure
from sim.people.population import Person
from sim.people.touch_contact import HandModel
from sim.people.touches import get_probe_captures, get_training_captures, list_gestures
from sim.scenario.skin import SkinSettings
from sim.world.scene import Reading, Scene

_TRAINING_DURATION_S = 8.0  # as in HAART
_COVER_BLUR_CELLS = {"none": 0.0, "short": 0.15, "long": 0.25, "fur": 0.35}
_CROSSTALK = 0.2  # fraction of the row mean and the column mean that is added to each cell
_BASELINE_COUNTS = 1.2
_LOG_GAIN_SD = 0.2
_CELL_COORDINATES = np.arange(8) - 3.5


class _FrameSource(Protocol):
    rate_hz: float

    def read_frames(self, frame_indices: range) -> Floats:
        """Return the counts (frames, 8, 8). Successive calls must request consecutive ranges."""


class _SyntheticSource:
    """A hand model sensed through a cover, with per-cell gain, crosstalk, baseline and noise."""

    def __init__(
        self, settings: SkinSettings, person: Person, gesture: str, rng: np.random.Generator
    ) -> None:
        hand_rng, pad_rng, self._noise_rng = rng.spawn(3)
        self.rate_hz, self._noise_sd = settings.rate, settings.noise
        self._hand = HandModel(person, gesture, hand_rng, style_spread=settings.style_spread)
        self._blur_cells = _COVER_BLUR_CELLS[settings.covers[int(pad_rng.random() * len(settings.covers))]]
        self._gain = pad_rng.lognormal(0, _LOG_GAIN_SD, (8, 8))
        self._baseline = _BASELINE_COUNTS * pad_rng.lognormal(0, 0.6) * pad_rng.lognormal(0, 0.6, (8, 1))

    def read_frames(self, frame_indices: range) -> Floats:
        contacts = self._hand.compute_contacts(np.asarray(frame_indices) / self.rate_hz)
        # A cover widens each Gaussian contact patch and conserves its total force.
        variance = contacts.patch_cells**2 + self._blur_cells**2
        profile = np.exp(-((_CELL_COORDINATES - contacts.position_cells[..., None]) ** 2) / (2 * variance))
        peak = contacts.force * contacts.patch_cells**2 / variance
        signal = self._gain * ((peak[..., None] * profile[:, :, 1]).transpose(0, 2, 1) @ profile[:, :, 0])
        signal += _CROSSTALK * (signal.mean(axis=1, keepdims=True) + signal.mean(axis=2, keepdims=True))
        counts = signal + self._baseline + self._noise_sd * self._noise_rng.standard_normal(signal.shape)
        return np.asarray(np.clip(np.rint(counts), 0, FULL_SCALE), np.float32)


class _RecordedSource:
    """A real capture, looped at its native frame rate."""

    def __init__(self, capture: Capture) -> None:
        self.rate_hz, self._counts = capture.rate_hz, capture.counts

    def read_frames(self, frame_indices: range) -> Floats:
        return np.take(self._counts, frame_indices, axis=0, mode="wrap").astype(np.float32)


class Skin:
    """The skin for one track in one encounter, in which the person performs one gesture.

    Frames are reported during scheduled touches from within reach. Touch onset detection and association
    with a track are assumed to be perfect. For `notouch`, the hand makes no contact.
    """

    def __init__(
        self, settings: SkinSettings, person: Person, gesture: str, rng: np.random.Generator
    ) -> None:
        self._settings = settings
        self._source: _FrameSource
        if settings.recordings is None:
            self._source = _SyntheticSource(settings, person, gesture, rng)
        else:
            captures = get_probe_captures(settings, person.index, gesture)
            self._source = _RecordedSource(captures[rng.integers(len(captures))])
        self._touch_intervals: list[tuple[int, int]] = []
        self._next_frame_index = self._last_read_tick = 0

    def schedule_touch(self, tick: int, duration_s: float) -> None:
        """Add a touch interval that starts at `tick`, which may be in the future."""
        self._touch_intervals.append((tick, tick + to_ticks(duration_s)))

    def read_chunk(self, scene: Scene) -> Reading:
        """Return the frames between the previous reading and `scene.tick`, limited to the last chunk."""
        first_tick = max(self._last_read_tick, scene.tick - to_ticks(self._settings.chunk) - 1)
        self._last_read_tick = scene.tick
        self._touch_intervals = [(start, end) for start, end in self._touch_intervals if end > first_tick]
        overlap_counts = [
            self._to_frame_index(min(end, scene.tick)) - self._to_frame_index(max(start, first_tick))
            for start, end in self._touch_intervals
        ]
        frame_count = max([0, *overlap_counts])
        range_m = math.hypot(scene.pose.x_m - scene.robot.x_m, scene.pose.y_m - scene.robot.y_m)
        if range_m > self._settings.reach:
            return Reading("skin", scene.tick, scene.track, None, "the person is out of reach")
        if not frame_count:
            return Reading("skin", scene.tick, scene.track, None, "the person holds no hand to the skin")
        frames = self._source.read_frames(range(self._next_frame_index, self._next_frame_index + frame_count))
        self._next_frame_index += frame_count
        pressure = Pressure(frames, self._source.rate_hz, tick=scene.tick, track=scene.track)
        return Reading("skin", scene.tick, scene.track, pressure)

    def _to_frame_index(self, tick: int) -> int:
        return math.floor(to_seconds(tick) * self._source.rate_hz + 1e-6)


def record_enrolment(
    person: Person, settings: SkinSettings, rng: np.random.Generator
) -> Iterator[tuple[str, list[Observation]]]:
    """Yield the (gesture, recording) training pairs of one of the `settings.teachers` training subjects."""
    if settings.recordings is not None:
        for capture in get_training_captures(settings, person.index):
            yield capture.gesture, [capture.to_observation()]
        return
    frame_indices = range(round(_TRAINING_DURATION_S * settings.rate))
    for gesture in list_gestures(settings):
        for recording_rng in rng.spawn(settings.lessons):
            frames = _SyntheticSource(settings, person, gesture, recording_rng).read_frames(frame_indices)
            yield gesture, [Pressure(frames, settings.rate, tick=to_ticks(_TRAINING_DURATION_S))]
