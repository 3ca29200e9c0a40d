"""Frame times, labels and sensor samples of one trial, shared by the explorer and the animation."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.artist import Artist

from perception.clock import TICKS_PER_SECOND, to_ticks
from perception.common.arrays import Floats, Ints
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.metrics.results import Results
from perception.report.formatting import format_percent, format_seconds
from perception.report.style import BLUE, ORANGE, PINK
from sim.episode.previews import SensorPreview
from sim.study.trial_trace import TrialTrace

SENSOR_COLOURS = {"camera": BLUE, "depth": ORANGE, "skeleton": ORANGE, "microphone": PINK}
SLOWDOWN = 2  # playback relative to real time; a decision takes about 1 s
_LEAD_IN_TICKS, _LEAD_OUT_TICKS = to_ticks(1.0), to_ticks(0.8)
_EVENT_HISTORY_TICKS = to_ticks(15.0)  # long enough to include a door sign read on the way
_MIN_FRAME_TICKS = to_ticks(0.05)
_MAX_FRAME_COUNT = 80


@dataclass(frozen=True, eq=False)
class Sprite:
    """An artist drawn about the data origin, and its `poses` (frames, 3): x, y and heading in radians."""

    artist: Artist
    poses: Floats


@dataclass(frozen=True, eq=False)
class TrialView:
    """A trial's trace together with its row of `results`. Ticks count from the start of the episode."""

    results: Results
    trial_trace: TrialTrace

    @property
    def number(self) -> int:
        return self.trial_trace.trial if self.trial_trace.label is None else self.trial_trace.label

    @property
    def subject(self) -> str:
        return self.results.subjects[self.trial_trace.trial]

    @property
    def truth(self) -> int:
        return int(self.results.truth[self.trial_trace.trial])

    @property
    def decision(self) -> int:
        return int(self.results.decision[self.trial_trace.trial])

    @cached_property
    def outcome(self) -> str:
        return str(self.results.outcomes.labels[self.trial_trace.trial]).replace("_", " ")

    @property
    def onset_tick(self) -> int:
        return int(self.trial_trace.trace.onset_ticks[self.trial_trace.role])

    @cached_property
    def end_tick(self) -> int:
        """The tick of the decision, or of the deadline if there is none."""
        latency_s = float(self.results.outcomes.censored_latency_s[self.trial_trace.trial])
        return self.onset_tick + to_ticks(latency_s)

    @cached_property
    def frame_ticks(self) -> Ints:
        """Frame times, from shortly before the onset to shortly after `end_tick`, which is included."""
        ticks = self.trial_trace.trace.ticks
        start = min(max(self.onset_tick - _LEAD_IN_TICKS, int(ticks[0])), self.end_tick)
        stop = min(self.end_tick + _LEAD_OUT_TICKS, int(ticks[-1]))
        stop = max(stop, self.end_tick, start + _MIN_FRAME_TICKS)
        step = _MIN_FRAME_TICKS * math.ceil((stop - start) / _MAX_FRAME_COUNT / _MIN_FRAME_TICKS)
        return np.union1d(np.arange(start, stop, step), [self.end_tick, stop])

    @cached_property
    def previews_by_sensor(self) -> dict[str, list[SensorPreview]]:
        """The samples of each sensor that has any, in display order."""
        groups: dict[str, list[SensorPreview]] = {sensor: [] for sensor in SENSOR_COLOURS}
        for preview in self.trial_trace.previews:
            groups.setdefault(preview.sensor, []).append(preview)
        return {sensor: previews for sensor, previews in groups.items() if previews}

    @cached_property
    def events(self) -> list[tuple[int, str]]:
        """Sorted (tick, text) pairs up to the last frame, including the onset and the decision."""
        milestones = [(self.onset_tick, "onset"), (self.end_tick, self.decision_text)]
        events = [*self.trial_trace.trace.events, *milestones, *self.trial_trace.events]
        start, stop = self.frame_ticks[0] - _EVENT_HISTORY_TICKS, self.frame_ticks[-1]
        return sorted((event for event in events if start <= event[0] <= stop), key=lambda event: event[0])

    @property
    def decision_text(self) -> str:
        if self.decision == NO_DECISION:
            return "no decision by the deadline"
        return f"decision: {self.get_candidate_name(self.decision)}"

    @property
    def headline(self) -> str:
        subject = self.subject
        if self.truth < 0:
            subject += ", who is not enrolled,"
        elif (true_name := self.get_candidate_name(self.truth)) != subject:  # the candidates are gestures
            subject += f"'s {true_name}"
        if self.decision == NO_DECISION:
            return f"{subject} was undecided at the deadline"
        if self.decision == UNKNOWN:
            result = "was rejected as unknown"
        elif self.decision == self.truth:
            result = "was named correctly"
        else:
            result = f"was misidentified as {self.get_candidate_name(self.decision)}"
        confidence = self.results.confidence[self.trial_trace.trial]
        suffix = f", with confidence {format_percent(confidence)}" if confidence >= 0 else ""
        return f"{subject} {result} after {self.format_time(self.end_tick)}{suffix}"

    def get_candidate_name(self, candidate: int) -> str:
        return "unknown" if candidate == UNKNOWN else self.results.candidates[candidate]

    def to_trial_time_s(self, ticks: Ints | int) -> Floats:
        """Convert ticks to seconds since the onset."""
        return np.asarray((ticks - self.onset_tick) / TICKS_PER_SECOND)

    def format_time(self, tick: int) -> str:
        return format_seconds(float(self.to_trial_time_s(tick)))

    def find_frame(self, tick: int) -> int:
        """Return the index of the first frame at or after `tick`."""
        return int(np.searchsorted(self.frame_ticks, tick))

    def interpolate_poses(self, poses: Floats) -> Floats:
        """Interpolate trace poses (ticks, columns), whose third column is a heading, at the frames."""
        columns = [*poses.T[:2], np.unwrap(poses[:, 2]), *poses.T[3:]]
        ticks = self.trial_trace.trace.ticks
        return np.column_stack([np.interp(self.frame_ticks, ticks, column) for column in columns])

    def format_ranges(self) -> list[str]:
        """Return a label per frame with the distance from the robot to the subject."""
        trace = self.trial_trace.trace
        robot, subject = map(self.interpolate_poses, (trace.robot, trace.people[self.trial_trace.role]))
        return [f"range {range_m:.1f} m" for range_m in np.hypot(*(robot[:, :2] - subject[:, :2]).T)]

    def select_previews(self, sensor: str) -> tuple[list[SensorPreview], list[int]]:
        """Return the samples of `sensor` that are the latest in some frame, and each frame's index."""
        previews = self.previews_by_sensor[sensor]
        counts = np.searchsorted([preview.tick for preview in previews], self.frame_ticks, side="right")
        used_counts, frame_indices = np.unique(counts, return_inverse=True)
        placeholder = SensorPreview(sensor, 0, "no sample yet")
        return [
            previews[count - 1] if count else placeholder for count in used_counts
        ], frame_indices.tolist()
