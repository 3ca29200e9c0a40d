"""The exact engine against the stepping loop of Brian2's Cython target, and the cost of a fusion update."""

import time
from collections.abc import Callable
from typing import Any

import brian2 as b2
import numpy as np

from benchmarks.synthetic_scores import (
    BODY_THEN_FACE,
    ScoreSource,
    create_encounter_binder,
    create_search_state,
    generate_encounter,
)
from perception.binding import first_spike_times
from perception.binding.brian_engine import BrianCircuit
from perception.binding.decision_rules import LifDecisionRule
from perception.binding.exact_engine import ExactEngine
from perception.binding.membrane import Membrane
from perception.common.arrays import Floats
from perception.settings.binder import BinderSettings

TRIAL_COUNT, CANDIDATE_COUNT, INPUT_COUNT, DURATION_S = 80, 87, 4, 0.2
PAPER = BinderSettings(code="paper", threshold=0.7, noise=50e-9)


class LoopTimer:
    """Measures CPU time from a network's first step to its last, which excludes code generation."""

    def __init__(self, clock: Any) -> None:
        self._times_s: list[float] = []
        self.operation = b2.NetworkOperation(lambda: self._times_s.append(time.process_time()), clock=clock)

    @property
    def elapsed_s(self) -> float:
        return self._times_s[-1] - self._times_s[0]


def simulate_first_spikes(
    times: Floats, weights: Floats, *, threshold: float, until: float, v_init: float, target: type
) -> tuple[Floats, float]:
    """Return Brian2's equivalent of `first_spike_times` for the paper's constants, and its loop time."""
    clock = b2.Clock(0.1 * b2.ms, name="step")
    options = {"clock": clock, "codeobj_class": target}
    model = "dv/dt = (-v + Mohm * I) / (50 * ms) : volt\ndI/dt = -I / (3 * ms) : amp"
    firing = {"threshold": f"v >= {threshold} * volt", "refractory": 10 * b2.second}
    neurons = b2.NeuronGroup(len(times), model, "exact", name="neurons", **firing, **options)
    neurons.v_[:] = v_init
    spike_indices = np.nonzero(np.isfinite(times))
    sources = np.arange(len(spike_indices[0]))
    inputs = b2.SpikeGeneratorGroup(
        len(sources), sources, times[spike_indices] * b2.second, when="start", name="inputs", **options
    )
    synapses = b2.Synapses(inputs, neurons, "w : amp", "I_post += w", name="synapses", **options)
    synapses.pre.when = "before_groups"
    synapses.connect(i=sources, j=spike_indices[0])
    synapses.w_[:] = weights[spike_indices]
    timer = LoopTimer(clock)
    b2.Network(neurons, inputs, synapses, timer.operation).run(until * b2.second, namespace={})
    step_starts_s = neurons.lastspike_[:]  # the start of the step in which a neuron fired
    return np.where(step_starts_s >= 0, step_starts_s + 0.5e-4, np.inf), timer.elapsed_s


def measure_min_time(function: Callable[[], object], repeat_count: int) -> float:
    durations_s = []
    for _ in range(repeat_count):
        start_s = time.process_time()
        function()
        durations_s.append(time.process_time() - start_s)
    return min(durations_s)


def print_speedup(brian_s: float, exact_s: float, target_speedup: int) -> None:
    print(
        f"  Brian2 {brian_s * 1e3:.0f} ms, exact {exact_s * 1e3:.2f} ms: "
        f"{brian_s / exact_s:.0f}x (target {target_speedup}x)"
    )


def benchmark_kernel(rng: np.random.Generator) -> None:
    times = rng.integers(1500, size=(TRIAL_COUNT * 4 * CANDIDATE_COUNT, INPUT_COUNT)) * 1e-4
    weights = np.full(times.shape, 1.5e-6)
    options: dict[str, Any] = {"threshold": 0.15, "until": DURATION_S, "v_init": 0.08}
    runs = [simulate_first_spikes(times, weights, **options, target=b2.CythonCodeObject) for _ in range(3)]
    brian_spikes, loop_times_s = zip(*runs, strict=True)
    exact_spikes = first_spike_times(times, weights, **options)
    exact_s = measure_min_time(lambda: first_spike_times(times, weights, **options), 10)
    agreement = np.isclose(exact_spikes, brian_spikes[0], rtol=0, atol=1e-4).mean()
    firing_fraction = np.isfinite(exact_spikes).mean()
    print(f"kernel: {len(times)} neurons of {INPUT_COUNT} inputs, {firing_fraction:.0%} of which fire")
    print(f"  {agreement:.2%} agree with Brian2 to within its step")
    print_speedup(min(loop_times_s), exact_s, 20)


def benchmark_circuit(rng: np.random.Generator) -> None:
    sources = (*BODY_THEN_FACE, ScoreSource("voice", "voice", 3.0, 0.5))
    search_state, volleys = create_search_state(CANDIDATE_COUNT), []
    for truth in rng.integers(CANDIDATE_COUNT, size=TRIAL_COUNT):
        encounter = generate_encounter(truth, CANDIDATE_COUNT, rng, sources)
        binder = create_encounter_binder(PAPER, encounter)
        result = binder.bind(0, [match_scores for _, match_scores in encounter], search_state)
        assert isinstance(result, LifDecisionRule)
        volleys.append(result.encoder.encode_volley())
        levels_v = result.encoder.compute_firing_levels(np.array([PAPER.threshold]))
    membrane = Membrane.from_settings(PAPER.membrane)
    circuit = BrianCircuit(
        membrane, PAPER.noise, volleys[0].arrivals_s.shape, batch_size=TRIAL_COUNT, target=b2.CythonCodeObject
    )
    loop_times_s = []
    for seed in range(3):
        timer = LoopTimer(circuit.last_stage.clock)
        circuit.run_volleys(volleys, seed=seed, monitors=[timer.operation])
        loop_times_s.append(timer.elapsed_s)
    engine = ExactEngine(membrane, PAPER.noise)

    def simulate_volleys() -> None:
        for volley in volleys:
            engine.simulate_volley(volley, rng.standard_normal((5, CANDIDATE_COUNT)), levels_v)

    print(f"whole circuit with noise: {TRIAL_COUNT} volleys through {4 * CANDIDATE_COUNT} neurons")
    print_speedup(min(loop_times_s), measure_min_time(simulate_volleys, 10), 200)


def measure_update_us(
    settings: BinderSettings, candidate_count: int, thresholds: Floats, rng: np.random.Generator
) -> float:
    encounter, search_state = (
        generate_encounter(0, candidate_count, rng),
        create_search_state(candidate_count),
    )

    def run_encounter() -> None:
        binder = create_encounter_binder(settings, encounter)
        for tick, match_scores in encounter:
            binder.bind(tick, [match_scores], search_state).compute_decisions(thresholds)

    return measure_min_time(run_encounter, 10) / len(encounter) * 1e6


def benchmark_updates(rng: np.random.Generator) -> None:
    print("fusion update and decision, in microseconds: 1 threshold / 1,000 thresholds")
    for settings in (BinderSettings(), PAPER, BinderSettings(model="lsm")):
        for count in (CANDIDATE_COUNT, 10 * CANDIDATE_COUNT):
            single_us = measure_update_us(settings, count, np.array([settings.threshold]), rng)
            sweep_us = measure_update_us(settings, count, np.linspace(0, 1, 1000), rng)
            print(
                f"  {settings.model}, {settings.code}, {count} candidates: {single_us:.0f} / {sweep_us:.0f}"
            )


def main() -> None:
    for benchmark in (benchmark_kernel, benchmark_circuit, benchmark_updates):
        benchmark(np.random.default_rng(0))


if __name__ == "__main__":
    main()
