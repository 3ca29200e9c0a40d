"""Online clustering of speaker embeddings, by average linkage."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from perception.common.arrays import Floats

MAX_SPEAKER_COUNT = 64
"""Beyond this count, the speaker who has been silent longest is discarded."""

# Embeddings of 1.5 s in one room have a cosine of 0.72 for one speaker and 0.56 for two, with an SD of 0.06.
_MIN_COSINE, _LOG_ODDS_PER_COSINE = 0.65, 40.0
_FULL_DURATION_S, _COSINE_PER_S = 1.5, 0.1  # shorter speech has lower cosines with everyone
_MAX_WEIGHT_S = 60.0


@dataclass(eq=False)
class _Cluster:
    mean: Floats
    weight_s: float = 0.0


class SpeakerClusterer:
    """Assigns each embedding to the most similar speaker, or to a new one."""

    def __init__(self) -> None:
        self._clusters: dict[int, _Cluster] = {}  # in the order of their latest speech
        self._speaker_count = 0

    def assign_speaker(
        self, embedding: Floats, duration_s: float, *, is_overlapped: bool
    ) -> tuple[int, float]:
        """Return the speaker's id, and the probability that the voice is that of their earlier speech.

        Overlapped speech changes no speaker, and starts one only if there is none.
        """
        threshold = _MIN_COSINE - _COSINE_PER_S * max(_FULL_DURATION_S - duration_s, 0)
        # The mean is not normalised, so the product is the mean cosine with the speaker's embeddings.
        cosines = [float(embedding @ cluster.mean) for cluster in self._clusters.values()]
        index = int(np.argmax([*cosines, -math.inf if is_overlapped else threshold]))
        probability = float(softmax(_LOG_ODDS_PER_COSINE * np.array([*cosines, threshold]))[index])
        if index == len(cosines):
            speaker = self._speaker_count = self._speaker_count + 1
        else:
            speaker = list(self._clusters)[index]
        cluster = self._clusters[speaker] = self._clusters.pop(speaker, _Cluster(embedding))
        if not is_overlapped:
            cluster.weight_s = min(cluster.weight_s + duration_s, _MAX_WEIGHT_S)
            cluster.mean = cluster.mean + (embedding - cluster.mean) * (duration_s / cluster.weight_s)
        if len(self._clusters) > MAX_SPEAKER_COUNT:
            del self._clusters[next(iter(self._clusters))]
        return speaker, probability
