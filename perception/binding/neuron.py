"""An event-driven solver for the leaky integrate-and-fire neuron."""

import math

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from perception.binding.membrane import Membrane
from perception.common.arrays import Floats
from perception.common.errors import InputError
from perception.settings.binder import MembraneSettings

_PAPER_MEMBRANE = Membrane.from_settings(MembraneSettings())
_TOLERANCE_S = 1e-9


def first_spike_times(
    times: ArrayLike,
    weights: ArrayLike,
    *,
    threshold: ArrayLike,
    until: float,
    v_init: float = 0.0,
    membrane: Membrane = _PAPER_MEMBRANE,
) -> Floats:
    """Compute the first spike time of independent, noise-free leaky integrate-and-fire neurons.

    Parameters
    ----------
    times : array-like of shape (neurons, inputs)
        Non-negative input spike times in seconds, in any order. Pad rows with inf.
    weights : array-like, broadcastable to (neurons, inputs)
        Initial current of every input spike, in amperes. Negative weights are inhibitory.
    threshold : array-like, broadcastable to (neurons,)
        Firing threshold in volts.
    until : float
        End of the simulation in seconds; may be inf.
    v_init : float, default=0.0
        Membrane potential at time 0, in volts.
    membrane : Membrane, optional
        Defaults to the paper's constants: 1 MΩ, and time constants of 50 ms (membrane) and 3 ms (synapse).

    Returns
    -------
    ndarray of shape (neurons,)
        Time in seconds at which the potential first reaches `threshold`, or inf if it does not by `until`.

    Raises
    ------
    InputError
        If the shapes are incompatible, a time is negative, a value is NaN, or a weight is infinite.
    """
    input_times = np.ascontiguousarray(times, float)
    if input_times.ndim != 2:
        raise InputError(f"times must have shape (neurons, inputs), got {input_times.shape}")
    if not (input_times >= 0).all():
        raise InputError(f"times must be non-negative and not NaN, got {input_times.min()}")
    try:
        weights_a = np.array(np.broadcast_to(weights, input_times.shape), float, order="C")
        thresholds_v = np.array(np.broadcast_to(threshold, len(input_times)), float)
    except ValueError:
        raise InputError(
            f"weights must be numbers that broadcast to the shape of times, {input_times.shape}, "
            f"and threshold to ({len(input_times)},)"
        ) from None
    is_valid = np.isfinite(weights_a) | np.isinf(input_times)
    if not is_valid.all():
        raise InputError(f"weights must be finite, got {weights_a[~is_valid][0]}")
    if np.isnan(thresholds_v).any():
        raise InputError("threshold must not be NaN")
    if not until >= 0:
        raise InputError(f"until must be non-negative, got {until}")
    if not math.isfinite(v_init):
        raise InputError(f"v_init must be finite, got {v_init}")
    return solve_first_spikes(input_times, weights_a, thresholds_v, float(until), float(v_init), *membrane)


@njit(cache=True, error_model="numpy")
def solve_first_spikes(
    times: Floats,
    weights: Floats,
    thresholds: Floats,
    until: float,
    v_init: float,
    resistance: float,
    tau: float,
    synapse: float,
) -> Floats:
    """Compute `first_spike_times` without input validation.

    Between inputs, V(t) = slow exp(-t / tau) - fast exp(-t / synapse). An input of weight W adds
    R W synapse / (tau - synapse) to both coefficients.
    """
    gain = resistance * synapse / (tau - synapse)
    leak, decay = 1 / tau, 1 / synapse
    unit_peak = (synapse / tau) ** (synapse / (tau - synapse)) * (1 - synapse / tau)  # for slow = fast = 1
    input_count = times.shape[1]
    spike_times = np.full(len(times), np.inf)
    order = np.empty(input_count, np.int64)
    for neuron in range(len(times)):
        event_count = 0
        for input_index in range(input_count):
            if times[neuron, input_index] < until:
                index = event_count
                while index and times[neuron, order[index - 1]] > times[neuron, input_index]:
                    order[index] = order[index - 1]  # insertion sort by time
                    index -= 1
                order[index] = input_index
                event_count += 1
        threshold, start, slow, fast = thresholds[neuron], 0.0, v_init, 0.0
        for event in range(event_count + 1):
            end = times[neuron, order[event]] if event < event_count else until
            upper_bound = max(slow - fast, 0.0) + max(fast, 0.0) * unit_peak
            if upper_bound >= threshold and (end > start or event in (0, event_count)):
                spike_times[neuron] = start + _find_crossing(slow, fast, threshold, end - start, leak, decay)
            if event == event_count or spike_times[neuron] < np.inf:
                break
            increment = gain * weights[neuron, order[event]]
            slow = slow * math.exp((start - end) * leak) + increment
            fast = fast * math.exp((start - end) * decay) + increment if event else increment
            start = end
    return spike_times


@njit(cache=True, error_model="numpy", inline="always")
def _find_crossing(
    slow: float, fast: float, threshold: float, duration: float, leak: float, decay: float
) -> float:
    """Return the first t <= `duration` with V(t) >= `threshold`, or inf, by bracketed Halley iteration."""
    if slow - fast >= threshold:
        return 0.0
    low, high = 0.0, min(duration, 700 / leak)
    if fast * decay > slow * leak > 0:  # V rises to a single maximum
        high = min(high, math.log(fast * decay / (slow * leak)) / (decay - leak))
    if slow * math.exp(-high * leak) - fast * math.exp(-high * decay) < threshold:
        return math.inf
    t, slow_term, fast_term = 0.0, slow, fast
    for _ in range(100):
        residual = slow_term - fast_term - threshold
        slope = fast_term * decay - slow_term * leak
        curvature = slow_term * leak * leak - fast_term * decay * decay
        low, high = (t, high) if residual < 0 else (low, t)
        step = 2 * residual * slope / (residual * curvature - 2 * slope * slope)
        if abs(step) < _TOLERANCE_S and abs(residual) <= 2 * slope * _TOLERANCE_S:
            return t + step
        t = t + step if low < t + step < high else (low + high) / 2
        slow_term, fast_term = slow * math.exp(-t * leak), fast * math.exp(-t * decay)
    return t
