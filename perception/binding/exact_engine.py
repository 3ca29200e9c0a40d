"""The event-driven engine, compiled with Numba."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from perception.binding.circuit import Volley
from perception.binding.membrane import STEP_S, Membrane
from perception.binding.neuron import solve_first_spikes
from perception.common.arrays import Floats, Ints
from perception.common.labels import NO_DECISION

_SETTLING_TIME_CONSTANTS = 6
"""Synaptic time constants after the last input from which only noise changes a last-stage potential."""


class _LastStageInputs(NamedTuple):
    spikes_s: Floats
    """(neurons, modalities) first-stage spike times, ascending."""
    increments_v: Floats
    """(neurons, modalities) asymptotic contribution of every spike."""
    initial_v: Floats
    settled_s: Floats
    diffusion: Floats
    """After `settled_s`, the running maximum of the noise is diffusion * sqrt(t - settled_s) volts."""


class ExactEngine:
    """Exact without noise. Noise is sampled once per neuron and volley, to approximate per-step noise.

    Every potential gets an offset with the SD that per-step noise causes. The last stage has no leak, so its
    noise is a random walk, whose running maximum is distributed as |z| sqrt(accumulated variance).
    """

    def __init__(self, membrane: Membrane, noise_a: float) -> None:
        self._membrane = membrane
        self._noise_v = membrane.compute_noise_v(noise_a)

    def simulate_volley(self, volley: Volley, noise_samples: Floats, levels_v: Floats) -> tuple[Ints, Ints]:
        inputs, level_order = self._run_first_stage(volley, noise_samples), levels_v.argsort(kind="stable")
        return _solve_last_stage(
            *inputs, volley.neurons, levels_v, level_order, volley.duration_s, self._membrane.synapse_s
        )

    def compute_potentials(self, volley: Volley, noise_samples: Floats, after_s: Floats) -> Floats:
        spikes_s, increments_v, initial_v, settled_s, diffusion = (
            array[..., None] for array in self._run_first_stage(volley, noise_samples)
        )
        t = np.minimum(after_s, volley.duration_s)
        responses = -np.expm1(-np.maximum(t - spikes_s, 0.0) / self._membrane.synapse_s)
        transient_v = (increments_v * responses).sum(axis=1)
        settled_v = increments_v.sum(axis=1) + diffusion * np.sqrt(np.maximum(t - settled_s, 0.0))
        potentials_v: Floats = initial_v + np.where(t < settled_s, transient_v, settled_v)
        return potentials_v

    def _run_first_stage(self, volley: Volley, noise_samples: Floats) -> _LastStageInputs:
        arrays = _solve_first_stage(
            volley.arrivals_s,
            volley.weight_a,
            volley.v_init,
            volley.threshold_v,
            volley.earliest_s,
            volley.drive_window_s,
            volley.drive_a,
            volley.rest_v,
            volley.duration_s,
            noise_samples,
            self._noise_v,
            *self._membrane,
        )
        return _LastStageInputs(*arrays)


@njit(cache=True, error_model="numpy")
def _solve_first_stage(
    arrivals: Floats,
    weight: float,
    v_init: float,
    threshold: Floats,
    earliest: Floats,
    drive_window: float,
    drive: Floats,
    rest: Floats,
    duration: float,
    noise_samples: Floats,
    noise_sd: float,
    resistance: float,
    tau: float,
    synapse: float,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Return the fields of `_LastStageInputs`.

    increment = drive synapse / C * clip(1 - (spike - earliest) / drive_window). The variance of the last
    stage's noise is noise_sd^2 (1 + 2 t / tau), evaluated just after its last input.
    """
    modality_count, neuron_count, input_count = arrivals.shape
    spikes, increments = np.empty((neuron_count, modality_count)), np.empty((neuron_count, modality_count))
    weights, thresholds = np.full((neuron_count, input_count), weight), np.empty(neuron_count)
    for modality in range(modality_count):
        for neuron in range(neuron_count):
            thresholds[neuron] = threshold[modality] - noise_sd * noise_samples[modality, neuron]
        spike_times = solve_first_spikes(
            arrivals[modality], weights, thresholds, duration, v_init, resistance, tau, synapse
        )
        for neuron in range(neuron_count):
            earliness = min(1 - (spike_times[neuron] - earliest[modality]) / drive_window, 1.0)
            spike, index = spike_times[neuron] if earliness > 0 else np.inf, modality
            while index and spikes[neuron, index - 1] > spike:  # insertion sort by time
                spikes[neuron, index] = spikes[neuron, index - 1]
                increments[neuron, index] = increments[neuron, index - 1]
                index -= 1
            spikes[neuron, index] = spike
            increments[neuron, index] = drive[modality] * max(earliness, 0.0) * resistance * synapse / tau
    initial, settled, diffusion = np.empty(neuron_count), np.empty(neuron_count), np.empty(neuron_count)
    for neuron in range(neuron_count):
        last_spike = 0.0
        for index in range(modality_count):
            last_spike = spikes[neuron, index] if spikes[neuron, index] < np.inf else last_spike
        noise_growth = math.sqrt(1 + 2 * (last_spike + synapse) / tau)
        initial[neuron] = rest[neuron] + noise_sd * noise_samples[-1, neuron] * noise_growth
        settling_time = last_spike + _SETTLING_TIME_CONSTANTS * synapse
        settled[neuron] = min(settling_time, duration) if noise_sd else duration
        diffusion[neuron] = noise_sd * abs(noise_samples[-2, neuron]) * math.sqrt(2 / tau)
    return spikes, increments, initial, settled, diffusion


@njit(cache=True, error_model="numpy")
def _solve_last_stage(
    spikes: Floats,
    increments: Floats,
    initial: Floats,
    settled: Floats,
    diffusion: Floats,
    neurons: Ints,
    levels: Floats,
    level_order: Ints,
    duration: float,
    synapse: float,
) -> tuple[Ints, Ints]:
    """Return, per level, the first neuron to reach it and the tick. `level_order` sorts `levels`.

    Between spikes, V = asymptote - gap exp(-(t - start) / synapse) is non-decreasing, and reaches a level at
    t = start + synapse ln(gap / (asymptote - level)). A tie in time goes to the higher final potential; if
    that is tied too, there is no winner.
    """
    level_count, modality_count = len(levels), spikes.shape[1]
    winners, ticks = np.full(level_count, NO_DECISION), np.full(level_count, 0)
    best_time, best_final = np.full(level_count, duration), np.full(level_count, np.inf)
    for neuron in range(len(neurons)):
        final = initial[neuron] + diffusion[neuron] * math.sqrt(duration - settled[neuron])
        for index in range(modality_count):
            final += increments[neuron, index]
        asymptote, gap, start, index = initial[neuron], 0.0, 0.0, 0
        end, end_gap = min(spikes[neuron, 0], settled[neuron]), 0.0
        for k in level_order:
            if levels[k] >= final:
                break
            while levels[k] >= asymptote - end_gap and end < settled[neuron]:
                increment = increments[neuron, index]
                asymptote, gap, start = asymptote + increment, end_gap + increment, end
                index += 1
                end = min(spikes[neuron, index] if index < modality_count else duration, settled[neuron])
                end_gap = gap * math.exp((start - end) / synapse)
            if start > best_time[k]:
                continue
            if levels[k] < asymptote - end_gap:
                crossing = start + synapse * math.log(max(gap / (asymptote - levels[k]), 1.0))
            else:
                crossing = end + (max(levels[k] - asymptote, 0.0) / diffusion[neuron]) ** 2
            if crossing < best_time[k] or (crossing == best_time[k] and final > best_final[k]):
                winners[k], ticks[k] = neurons[neuron], math.ceil(crossing / STEP_S)
                best_time[k], best_final[k] = crossing, final
            elif crossing == best_time[k] and final == best_final[k]:
                winners[k] = NO_DECISION
    return winners, ticks
