"""The posterior over the faces that one speaker may have: the forward step of a hidden Markov model.

A state is "no face in view", or a face with a strength and an offset of its synchrony. The state is drawn
afresh when the diarisation has put another voice under the speaker's id.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from perception.common.arrays import Array, Floats
from perception.tracking.speakers.lips import MIN_JAW_CHANGE
from perception.tracking.speakers.synchrony import STATE_PRIOR, compute_duration, compute_log_ratios

_MIN_DURATION_S = 0.25
_STILLNESS_LOG_RATIO_PER_S = -8.0


@dataclass(frozen=True, eq=False)
class FaceEvidence:
    """What one visible face did during one excerpt.

    Attributes
    ----------
    motion : ndarray of LIP_MOTION_DTYPE
    audio : ndarray of shape (4, offsets, len(motion))
        The result of `align_audio`.
    direction_ratio : float
        The likelihood ratio of the direction of arrival; 1 without a microphone array.
    """

    motion: Array
    audio: Floats
    direction_ratio: float

    @property
    def has_lips(self) -> bool:
        """Whether the lips were measured for long enough to be evidence."""
        return compute_duration(self.motion) >= _MIN_DURATION_S

    @property
    def is_still(self) -> bool:
        """Whether the lips were measured, and did not move."""
        return self.has_lips and bool(np.square(self.motion["jaw_change"]).mean() < MIN_JAW_CHANGE**2)


@dataclass(frozen=True, eq=False)
class FaceBelief:
    """The probability of each (strength, offset) of each face. The remainder is that of no face."""

    state_probabilities: Mapping[int, Floats] = field(default_factory=dict)

    def remove_face(self, track: int) -> FaceBelief:
        """Return the belief in which the probability of `track` has gone to no face."""
        return FaceBelief({key: value for key, value in self.state_probabilities.items() if key != track})

    def update(self, evidence: Mapping[int, Sequence[FaceEvidence]], persistence: float) -> FaceBelief:
        """Return the posterior after the lips' `evidence`, by face.

        `persistence` is the probability that the voice is the same as before.
        """
        no_face = max(1 - sum(float(states.sum()) for states in self.state_probabilities.values()), 0.0)
        # A face that this speaker has not been compared with is as probable as no face.
        new_tracks = evidence.keys() - self.state_probabilities.keys()
        no_face *= persistence / (1 + len(new_tracks))
        priors = {track: persistence * states for track, states in self.state_probabilities.items()}
        priors |= dict.fromkeys(new_tracks, no_face * STATE_PRIOR)
        redrawn = (1 - persistence) / (1 + len(evidence))
        for track, items in evidence.items():
            priors[track] = (priors[track] + redrawn * STATE_PRIOR) * _compute_lip_ratios(items)
        total = no_face + redrawn + sum(states.sum() for states in priors.values())
        return FaceBelief({track: states / total for track, states in priors.items()})

    def compute_probabilities(self, evidence: Mapping[int, Sequence[FaceEvidence]]) -> dict[int, float]:
        """Return the probability of each face, given also the direction of arrival in `evidence`.

        The direction does not accumulate: a person who stands behind a face stays there.
        """
        weights = {track: float(states.sum()) for track, states in self.state_probabilities.items()}
        no_face = max(1 - sum(weights.values()), 0)
        for track, items in evidence.items():
            weights[track] *= float(np.mean([item.direction_ratio for item in items]))
        total = no_face + sum(weights.values())
        return {track: weight / total for track, weight in weights.items()}


def _compute_lip_ratios(items: Sequence[FaceEvidence]) -> Floats | float:
    motion = np.concatenate([item.motion for item in items])
    duration_s = compute_duration(motion)
    if duration_s < _MIN_DURATION_S:
        return 1.0
    still_duration_s = sum(compute_duration(item.motion) for item in items if item.is_still)
    if still_duration_s > 2 / 3 * duration_s:
        return float(np.exp(_STILLNESS_LOG_RATIO_PER_S * still_duration_s))
    return np.exp(compute_log_ratios(motion, np.concatenate([item.audio for item in items], axis=2)))
