"""The two-stage LIF circuit: its input volley, its first-stage threshold and the engine protocol."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from perception.binding.membrane import Membrane
from perception.common.arrays import Floats, Ints

SETTLING_S = 0.05
"""Time for which a volley is simulated after the end of its spike window."""


@lru_cache(maxsize=256)
def fit_first_stage_threshold(membrane: Membrane, weight_a: float, v_init: float) -> tuple[float, float]:
    """Return the threshold in volts for inputs that total `weight_a`, and the earliest spike time.

    The threshold is halfway between `v_init` and the peak caused by coincident inputs. For two of the
    paper's inputs this gives the paper's 0.15 V.
    """
    from perception.binding.neuron import first_spike_times  # loads Numba

    threshold_v = (v_init + membrane.compute_peak_v(weight_a, v_init)) / 2
    spike_times = first_spike_times(
        [[0.0]], weight_a, threshold=threshold_v, until=1.0, v_init=v_init, membrane=membrane
    )
    return threshold_v, float(spike_times[0])


@dataclass(frozen=True, eq=False)
class Volley:
    """The circuit's input for one fusion update. A last-stage neuron has a first-stage neuron per modality.

    A first-stage spike injects `drive_a` times its earliness into the last stage. Earliness falls linearly
    from 1 at `earliest_s` to 0 at `earliest_s + drive_window_s`. The last stage integrates from `rest_v`
    without a leak: its decay is slow, and is applied between volleys.
    """

    neurons: Ints
    """(neurons,) candidate index, or UNKNOWN."""
    arrivals_s: Floats
    """(modalities, neurons, inputs) input spike times; inf for no spike."""
    weight_a: float
    v_init: float
    threshold_v: Floats
    """(modalities,) first-stage thresholds."""
    earliest_s: Floats
    """(modalities,) earliest possible first-stage spike times."""
    drive_window_s: float
    drive_a: Floats
    """(modalities,) last-stage synaptic weights."""
    rest_v: Floats
    """(neurons,) initial last-stage potentials."""
    duration_s: float


class Engine(Protocol):
    """Simulates volleys. `noise_samples` (modalities + 2, at least neurons) are standard normal."""

    def simulate_volley(self, volley: Volley, noise_samples: Floats, levels_v: Floats) -> tuple[Ints, Ints]:
        """Return, per level, the first candidate to reach it (or NO_DECISION) and the latency in ticks."""

    def compute_potentials(self, volley: Volley, noise_samples: Floats, after_s: Floats) -> Floats:
        """Return (neurons, times) last-stage potentials in volts, with firing disabled."""
