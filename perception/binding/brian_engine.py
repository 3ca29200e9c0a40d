"""The reference engine: the whole circuit in Brian2, with a step of 0.1 ms and noise resampled per step."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import brian2 as b2
import numpy as np

from perception.binding.circuit import Volley
from perception.binding.membrane import STEP_S, Membrane
from perception.common.arrays import Floats, Ints
from perception.common.labels import NO_DECISION

_FIRST_STAGE = """
dv/dt = (-v + resistance * (current + jitter)) / tau : volt
dcurrent/dt = -current / synapse : amp
jitter : amp
level : volt (constant)
"""
_LAST_STAGE = """
dv/dt = resistance * (current + jitter) / tau : volt
dcurrent/dt = -current / synapse : amp
jitter : amp
"""
# A spike takes effect at the end of its step, so the charge that it delivered during `lag` is added too.
_ON_SPIKE = """
current_post += w * exp(-lag / synapse)
v_post += resistance * w * synapse / tau * (1 - exp(-lag / synapse))
"""
_ON_FIRST_STAGE_SPIKE = """
lag = clip((v_pre - level_pre) * tau / (resistance * current_pre - v_pre), 0 * second, dt)
w = drive * clip(1 - (t + dt - lag - earliest) / drive_window, 0, 1)
"""
_NOISE_BOUND_SD = 4
"""Assumed bound on the deviation of a potential due to noise, in SDs."""
_LAST_STAGE_NOISE_RATIO = 3
"""SD of the last stage's noise at the end of a volley, relative to the first stage's."""


class BrianCircuit:
    """A reusable network that simulates `batch_size` volleys of equal `shape` in parallel.

    The default NumPy `target` needs no compiler and has no start-up cost, which dominates for one volley.
    """

    def __init__(
        self,
        membrane: Membrane,
        noise_a: float,
        shape: tuple[int, ...],
        *,
        batch_size: int = 1,
        target: type = b2.NumpyCodeObject,
    ) -> None:
        modality_count, neuron_count, input_count = shape
        self._noise_v = membrane.compute_noise_v(noise_a)
        # Brian2 schedules objects by name, so the names fix the order of the random draws.
        options = {"clock": b2.Clock(STEP_S * b2.second, name="step"), "codeobj_class": target}
        self._constants = {
            "resistance": membrane.resistance_ohm * b2.ohm,
            "tau": membrane.tau_s * b2.second,
            "synapse": membrane.synapse_s * b2.second,
            "noise": noise_a * b2.amp,
        }
        first_size, last_size = batch_size * modality_count * neuron_count, batch_size * neuron_count
        # The long refractory period limits a first-stage neuron to one spike per volley.
        firing = {"threshold": "v >= level", "refractory": 10 * b2.second}
        first_stage = b2.NeuronGroup(first_size, _FIRST_STAGE, "exact", name="first", **firing, **options)
        last_stage = b2.NeuronGroup(last_size, _LAST_STAGE, "rk2", name="last", **options)
        self._first_stage, self.last_stage = first_stage, last_stage
        self._inputs = b2.SpikeGeneratorGroup(
            first_size * input_count, [], [] * b2.second, when="start", name="inputs", **options
        )
        self._input_synapses = b2.Synapses(
            self._inputs, first_stage, "w : amp\nlag : second", _ON_SPIKE, name="dendrites", **options
        )
        self._input_synapses.pre.when = "before_groups"
        self._input_synapses.connect(
            i=np.arange(first_size * input_count), j=np.arange(first_size).repeat(input_count)
        )
        model = "drive : amp\nearliest : second\ndrive_window : second"
        self._stage_synapses = b2.Synapses(
            first_stage, last_stage, model, _ON_FIRST_STAGE_SPIKE + _ON_SPIKE, name="branches", **options
        )
        targets = np.arange(last_size).reshape(batch_size, 1, neuron_count).repeat(modality_count, axis=1)
        self._stage_synapses.connect(i=np.arange(first_size), j=targets.ravel())
        if noise_a:
            for group in (first_stage, last_stage):
                group.run_regularly("jitter = noise * randn()", name=f"{group.name}_noise", **options)
        self.network = b2.Network(
            first_stage, last_stage, self._inputs, self._input_synapses, self._stage_synapses
        )
        self.network.store()

    def run_volleys(self, volleys: Sequence[Volley], *, seed: int, monitors: Sequence[Any] = ()) -> None:
        """Reset the network and simulate `volleys`. The initial potentials include stationary noise."""
        self.network.restore()
        b2.seed(seed)
        rng = np.random.default_rng(seed)
        arrivals_s = np.stack([volley.arrivals_s for volley in volleys]).ravel()
        spiking_inputs = np.flatnonzero(np.isfinite(arrivals_s))
        quantised_s = np.ceil(arrivals_s[spiking_inputs] / STEP_S) * STEP_S
        self._inputs.set_spikes(spiking_inputs, quantised_s * b2.second)
        self._input_synapses.lag_[spiking_inputs] = quantised_s - arrivals_s[spiking_inputs]

        def broadcast_field(field: str, size: int) -> Floats:
            arrays = [np.ravel(getattr(volley, field)) for volley in volleys]
            return np.concatenate([array.repeat(size // len(volleys) // len(array)) for array in arrays])

        first_size, last_size, noise_v = len(self._first_stage), len(self.last_stage), self._noise_v
        self._input_synapses.w_[:] = broadcast_field("weight_a", len(arrivals_s))
        self._first_stage.v_[:] = broadcast_field("v_init", first_size) + rng.normal(0, noise_v, first_size)
        self._first_stage.level_[:] = broadcast_field("threshold_v", first_size)
        self._stage_synapses.drive_[:] = broadcast_field("drive_a", first_size)
        self._stage_synapses.earliest_[:] = broadcast_field("earliest_s", first_size)
        self._stage_synapses.drive_window_[:] = broadcast_field("drive_window_s", first_size)
        self.last_stage.v_[:] = broadcast_field("rest_v", last_size) + rng.normal(0, noise_v, last_size)
        self.network.add(*monitors)
        try:
            self.network.run(volleys[0].duration_s * b2.second, namespace=self._constants)
        finally:
            self.network.remove(*monitors)

    def record_traces(self, volleys: Sequence[Volley], *, seed: int, stop_v: float = np.inf) -> Floats:
        """Return (volleys, neurons, steps + 1) last-stage potentials until all volleys reach `stop_v`."""
        potentials_v = self.last_stage.variables["v"].get_value().reshape(len(volleys), -1)
        samples = []

        def record_step() -> None:
            samples.append(potentials_v.copy())
            if potentials_v.max(axis=1).min() >= stop_v:
                self.network.stop()

        monitor = b2.NetworkOperation(record_step, clock=self.last_stage.clock)
        self.run_volleys(volleys, seed=seed, monitors=[monitor])
        return np.stack([*samples, potentials_v], axis=-1)


_get_cached_circuit = lru_cache(maxsize=16)(BrianCircuit)


def find_first_crossings(traces: Floats, neurons: Ints, levels_v: Floats) -> tuple[Ints, Ints]:
    """Return, per level, the highest of `traces` (neurons, steps) at the first crossing, and that step."""
    steps = np.searchsorted(np.maximum.accumulate(traces.max(axis=0)), levels_v)
    is_unique = (traces == traces.max(axis=0)).sum(axis=0) == 1
    leaders = np.where(is_unique, neurons[traces.argmax(axis=0)], NO_DECISION)
    return np.append(leaders, NO_DECISION)[steps], steps


class BrianEngine:
    """Brian2's set-up dominates a run, so networks are cached and volleys that cannot fire are skipped."""

    def __init__(self, membrane: Membrane, noise_a: float) -> None:
        self._membrane, self._noise_a = membrane, noise_a

    def simulate_volley(self, volley: Volley, noise_samples: Floats, levels_v: Floats) -> tuple[Ints, Ints]:
        reachable_v = levels_v[levels_v <= self._compute_upper_bound_v(volley)]
        if not len(reachable_v):
            return np.full(len(levels_v), NO_DECISION), np.zeros(len(levels_v), np.int64)
        traces = self._record_traces(volley, noise_samples, float(reachable_v.max()))
        return find_first_crossings(traces, volley.neurons, levels_v)

    def compute_potentials(self, volley: Volley, noise_samples: Floats, after_s: Floats) -> Floats:
        traces = self._record_traces(volley, noise_samples, np.inf)
        return traces[:, np.rint(after_s / STEP_S).astype(int).clip(0, traces.shape[1] - 1)]

    def _record_traces(self, volley: Volley, noise_samples: Floats, stop_v: float) -> Floats:
        circuit = _get_cached_circuit(self._membrane, self._noise_a, volley.arrivals_s.shape)
        seed = zlib.crc32(noise_samples.tobytes())
        traces: Floats = circuit.record_traces([volley], seed=seed, stop_v=stop_v)[0]
        return traces

    def _compute_upper_bound_v(self, volley: Volley) -> float:
        """Bound the last-stage potentials: a first-stage neuron cannot fire before enough inputs arrive."""
        membrane = self._membrane
        margin_v = _NOISE_BOUND_SD * membrane.compute_noise_v(self._noise_a)
        input_counts = range(1, volley.arrivals_s.shape[2] + 1)
        peaks_v = [membrane.compute_peak_v(count * volley.weight_a, volley.v_init) for count in input_counts]
        trigger_index = np.searchsorted(peaks_v[:-1], volley.threshold_v - margin_v)
        trigger_s = np.sort(volley.arrivals_s)[np.arange(len(trigger_index)), :, trigger_index] - 2 * STEP_S
        earliness = np.clip(1 - (trigger_s - volley.earliest_s[:, None]) / volley.drive_window_s, 0, 1)
        final_v = volley.rest_v + (volley.drive_a @ earliness) * membrane.spike_gain_ohm
        return float(final_v.max() + _LAST_STAGE_NOISE_RATIO * margin_v)
