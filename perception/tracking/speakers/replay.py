"""Detection of replayed speech, such as a looped announcement.

A loop that matches a looped face's lips by chance does so every time, so its evidence must not accumulate.
"""

from collections import deque

import numpy as np

from perception.common.arrays import Floats

_MIN_COSINE = 0.95  # different speech of one speaker reaches 0.92, and a replay is above 0.97
_HISTORY_LENGTH = 256


class ReplayDetector:
    """Compares each excerpt's embedding with those of the last few minutes of speech."""

    def __init__(self) -> None:
        self._history: deque[tuple[int, Floats]] = deque(maxlen=_HISTORY_LENGTH)

    def find_original(self, embedding: Floats, start_tick: int) -> int | None:
        """Record an excerpt, and return the start tick of the latest one that it repeats, if any."""
        # The preceding excerpt shares its context with this one.
        earlier = list(self._history)[:-1]
        self._history.append((start_tick, embedding))
        return next(
            (tick for tick, other in reversed(earlier) if np.dot(embedding, other) > _MIN_COSINE), None
        )
