"""Fusion by a liquid state machine (LSM)."""

import numpy as np

from perception.binding.contracts import FusionResult
from perception.binding.decision_rules import ThresholdDecisionRule
from perception.binding.encoder import SpikeEncoder
from perception.binding.reservoir import SEGMENT_STEPS, STEP_S, create_reservoir, reconstruct_segments
from perception.clock import to_ticks

_MAX_CANDIDATES = 5
"""Number of top-ranked candidates for which the reservoir is simulated."""
_MAX_SEGMENTS = 6
"""Maximum length of an input sequence; older segments are dropped."""


def fuse_by_reservoir(tick: int, encoder: SpikeEncoder) -> FusionResult:
    """Present every feature to the reservoir as one segment, in order of arrival, and fuse the readouts.

    The same reservoir runs once per top-ranked candidate, so it is independent of the gallery. Its readouts
    reconstruct the segments, which are combined with weights that decay toward the oldest. The inputs of the
    other candidates bypass the reservoir: they count in the normalisation, but cannot win.
    """
    features = encoder.snapshot.layout.features_newest_first[:_MAX_SEGMENTS]
    values = encoder.encode_reservoir_inputs()
    weights = np.zeros(len(values))
    weights[features] = encoder.settings.recency ** np.arange(len(features))
    evidence, cutoff = encoder.evidence, -np.inf
    if len(evidence) > _MAX_CANDIDATES:
        cutoff = np.partition(evidence, -_MAX_CANDIDATES - 1)[-_MAX_CANDIDATES - 1]
    # All candidates tied at the cutoff are excluded, so that the result is independent of gallery order.
    selected = evidence > cutoff
    block = np.ix_(features, np.flatnonzero(selected))
    values[block] = reconstruct_segments(create_reservoir(), values[block].T).T
    latency_ticks = to_ticks(len(features) * SEGMENT_STEPS * STEP_S)
    support = encoder.combine_readouts(values, weights)
    return ThresholdDecisionRule(encoder, support, latency_ticks, np.append(selected, True))
