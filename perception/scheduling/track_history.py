"""The recent features and observations of one track, in bounded memory."""

import copy
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

from perception.clock import to_ticks
from perception.contracts import Features
from perception.observations import Observation

MIN_ENROLMENT_ASSOCIATION = 0.99
"""An observation is enrolled only if it belongs to its track with this probability."""

_MAX_FRAMES = 16
_FRAME_INTERVAL_TICKS = to_ticks(0.2)
_MAX_FRAME_BYTES = 12_000_000  # per observation type; the newest frame is kept whatever its size
_MAX_CHUNKS = 4096
_MAX_CHUNK_BYTES = 2_000_000  # 31 s of float32 audio at 16 kHz


def _count_bytes(observation: Observation) -> int:
    return sum(getattr(getattr(observation, field.name), "nbytes", 0) for field in fields(observation))


class TrackHistory:
    """Features, to score again when the gallery changes, and raw observations, to enrol from."""

    def __init__(self) -> None:
        self._features: dict[str, deque[tuple[int, float, Features]]] = {}
        self._observations: dict[type, deque[Observation]] = {}
        self._byte_counts: dict[type, int] = {}

    def record(
        self,
        observation: Observation,
        tick: int,
        association: float,
        extracted: Sequence[Features],
        cumulative: bool,
    ) -> None:
        """Keep a pathway's features, every chunk of a stream, and some of the frames that gave features."""
        for features in extracted:
            queue = self._features.setdefault(features.name, deque(maxlen=1 if cumulative else _MAX_FRAMES))
            queue.append((tick, association, features))
        kind = type(observation)
        observations = self._observations.setdefault(kind, deque())
        is_due = not observations or tick - observations[-1].tick >= _FRAME_INTERVAL_TICKS
        if association >= MIN_ENROLMENT_ASSOCIATION and (cumulative or (extracted and is_due)):
            # A copy, because drivers reuse their buffers.
            observations.append(replace(copy.deepcopy(observation), tick=tick))
            self._byte_counts[kind] = self._byte_counts.get(kind, 0) + _count_bytes(observation)
            max_count, max_bytes = (
                (_MAX_CHUNKS, _MAX_CHUNK_BYTES) if cumulative else (_MAX_FRAMES, _MAX_FRAME_BYTES)
            )
            while len(observations) > max_count or (
                len(observations) > 1 and self._byte_counts[kind] > max_bytes
            ):
                self._byte_counts[kind] -= _count_bytes(observations.popleft())

    def discard_before(self, start_tick: int) -> None:
        for queue in self._features.values():
            while queue and queue[0][0] < start_tick:
                queue.popleft()
        for kind, observations in self._observations.items():
            while observations and observations[0].tick < start_tick:
                self._byte_counts[kind] -= _count_bytes(observations.popleft())

    def iterate_features(self, start_tick: int) -> Iterator[tuple[int, float, Features]]:
        """Yield (tick, association, features) from `start_tick` on."""
        return (entry for queue in self._features.values() for entry in queue if entry[0] >= start_tick)

    def get_observations(self) -> list[Observation]:
        """Return the observations, grouped by type, each group in order."""
        return [observation for observations in self._observations.values() for observation in observations]
