"""The LSM's reservoir of recurrent spiking neurons, and linear readouts that reconstruct its input."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit

from perception.common.arrays import Floats, Ints

STEP_S = 0.002
SEGMENT_STEPS = 10
_NEURON_COUNT = 256
_INPUT_COUNT = 128
_FAN_OUT = 12
_MAX_DELAY_STEPS = 14
_MEMBRANE_DECAY = math.exp(-STEP_S / 0.03)
"""Decay factor of a membrane potential per step."""
_TRACE_DECAY = math.exp(-STEP_S / 0.01)
"""Decay factor per step of the spike filter that feeds the readouts."""
_TRAINING_SEQUENCE_COUNT = 2000
_MEAN_DRIVE = 0.15
"""Mean input per step, which is approximately a neuron's firing probability per step."""
_RECURRENT_WEIGHT = 0.25
"""With the fan-out this gives a loop gain of 0.87, so activity decays."""


@dataclass(frozen=True, eq=False)
class Reservoir:
    """Potentials are in units of the threshold. Connectivity rows are the neurons, then the input lines."""

    targets: Ints
    weights: Floats
    delays: Ints
    bias: Floats

    def compute_states(self, sequences: Floats) -> Floats:
        """Return (sequences, neurons) final spike traces for (sequences, segments) inputs, newest first."""
        chronological = np.ascontiguousarray(sequences[:, ::-1], float)
        return _simulate_reservoir(chronological, self.targets, self.weights, self.delays, self.bias)


@cache
def create_reservoir(*, recurrent: bool = True) -> Reservoir:
    """Create random connectivity from a fixed seed. `recurrent=False` zeroes the recurrent weights."""
    rng = np.random.default_rng(2018)
    shape = (_NEURON_COUNT + _INPUT_COUNT, _FAN_OUT)
    targets = rng.integers(_NEURON_COUNT, size=shape)
    signs = np.array([-1.0, 1.0])
    weights: Floats = rng.choice(signs, shape)
    delays = rng.integers(_MAX_DELAY_STEPS // 2, _MAX_DELAY_STEPS + 1, shape)
    weights[:_NEURON_COUNT] *= _RECURRENT_WEIGHT * recurrent
    weights[_NEURON_COUNT:] = rng.choice(signs, _NEURON_COUNT)[targets[_NEURON_COUNT:]]
    delays[_NEURON_COUNT:] = 0
    # The bias cancels a neuron's mean input, so that all neurons fire and none saturates.
    rates = np.repeat([_MEAN_DRIVE, 0.5 / SEGMENT_STEPS], [_NEURON_COUNT, _INPUT_COUNT])
    mean_input = np.bincount(targets.ravel(), (weights * rates[:, None]).ravel(), _NEURON_COUNT)
    bias = _MEAN_DRIVE * rng.uniform(0.9, 1.4, _NEURON_COUNT) - mean_input
    return Reservoir(targets, weights, delays, bias)


@cache
def fit_readouts(reservoir: Reservoir, segment_count: int) -> Floats:
    """Return (neurons + 1, segments) ridge coefficients from states to inputs, fitted on random sequences."""
    rng = np.random.default_rng(segment_count)
    sequences = rng.uniform(-0.1, 1.1, (_TRAINING_SEQUENCE_COUNT, segment_count)).clip(0, 1)
    states = np.column_stack([reservoir.compute_states(sequences), np.ones(_TRAINING_SEQUENCE_COUNT)])
    return np.linalg.solve(states.T @ states + np.eye(_NEURON_COUNT + 1), states.T @ sequences)


def reconstruct_segments(reservoir: Reservoir, sequences: Floats) -> Floats:
    """Return the readouts' estimate of `sequences` (sequences, segments): from 0 to 1, newest first."""
    coefficients, states = fit_readouts(reservoir, sequences.shape[1]), reservoir.compute_states(sequences)
    # Unlike BLAS, einsum rounds all rows identically, so equal sequences remain an exact tie.
    estimates: Floats = np.einsum("sn,nk->sk", states, coefficients[:-1]) + coefficients[-1]
    return estimates.clip(0, 1)


@njit(cache=True)
def _simulate_reservoir(
    sequences: Floats, targets: Ints, weights: Floats, delays: Ints, bias: Floats
) -> Floats:
    """Iterate v <- max(decay v + bias + input, -1). At v >= 1 a neuron fires and 1 is subtracted.

    A segment of value x is one spike on each of the first x * input_count lines, staggered over its steps.
    """
    neuron_count, step_count = len(bias), sequences.shape[1] * SEGMENT_STEPS
    traces = np.zeros((len(sequences), neuron_count))
    for row in range(len(sequences)):
        v, trace = np.zeros(neuron_count), traces[row]
        inputs = np.zeros((step_count + _MAX_DELAY_STEPS, neuron_count))
        for step in range(step_count):
            line_count = round(sequences[row, step // SEGMENT_STEPS] * (len(targets) - neuron_count))
            for line in range(neuron_count + step % SEGMENT_STEPS, neuron_count + line_count, SEGMENT_STEPS):
                _propagate_spike(inputs, step, line, targets, weights, delays)
            for neuron in range(neuron_count):
                v[neuron] = max(_MEMBRANE_DECAY * v[neuron] + bias[neuron] + inputs[step, neuron], -1.0)
                trace[neuron] *= _TRACE_DECAY
            for neuron in range(neuron_count):
                if v[neuron] >= 1:
                    v[neuron] -= 1
                    trace[neuron] += 1
                    _propagate_spike(inputs, step, neuron, targets, weights, delays)
    return traces


@njit(cache=True, inline="always")
def _propagate_spike(
    inputs: Floats, step: int, source: int, targets: Ints, weights: Floats, delays: Ints
) -> None:
    for synapse in range(_FAN_OUT):
        inputs[step + delays[source, synapse], targets[source, synapse]] += weights[source, synapse]
