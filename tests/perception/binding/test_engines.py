import numpy as np
import pytest

from benchmarks.synthetic_scores import (
    create_encounter_binder,
    create_search_state,
    generate_trials,
    run_binder,
)
from perception.binding.brian_engine import BrianCircuit, find_first_crossings
from perception.binding.exact_engine import ExactEngine
from perception.binding.membrane import Membrane
from perception.common.labels import NO_DECISION
from perception.settings.binder import BinderSettings, MembraneSettings
from tests.perception.binding.factories import create_scores

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Brian2 uses deprecated pyparsing API
MEMBRANE = Membrane.from_settings(MembraneSettings())
NOISE_A = 50e-9


def fuse_scores(settings, match_scores):
    binder = create_encounter_binder(settings, [(0, scores) for scores in match_scores])
    return binder.bind(0, match_scores, create_search_state(len(match_scores[0].scores)))


def simulate_with_brian(volleys, levels, noise_a):
    """Return (volleys, 2, levels) winners and ticks from one batched network."""
    circuit = BrianCircuit(MEMBRANE, noise_a, volleys[0].arrivals_s.shape, batch_size=len(volleys))
    rows = zip(circuit.record_traces(volleys, seed=0, stop_v=np.max(levels)), volleys, levels, strict=True)
    return np.array([find_first_crossings(traces, volley.neurons, level) for traces, volley, level in rows])


def compute_frequencies(winners):
    return np.bincount(np.array(winners) - NO_DECISION, minlength=5) / len(winners)


def test_noise_current_of_50_na_gives_1_6_mv():
    assert MEMBRANE.compute_noise_v(NOISE_A) == pytest.approx(1.6e-3, abs=5e-5)


@pytest.mark.parametrize(("code", "thresholds"), [("paper", [0.3, 0.5, 0.7]), ("calibrated", [0.8, 0.95])])
def test_noise_free_engines_agree_on_winner_and_latency(code, thresholds):
    encoders = [
        fuse_scores(BinderSettings(code=code), [scores for _, scores in encounter[:16]]).encoder
        for _, encounter in generate_trials(40, 12, stranger_prior=0.3, seed=2)
    ]
    volleys = [encoder.encode_volley() for encoder in encoders]
    levels = [encoder.compute_firing_levels(np.array(thresholds)) for encoder in encoders]
    engine, rows = ExactEngine(MEMBRANE, 0.0), zip(volleys, levels, strict=True)
    exact = np.array([engine.simulate_volley(volley, np.zeros((4, 13)), level) for volley, level in rows])
    brian = simulate_with_brian(volleys, levels, 0.0)
    fired = exact[:, 0] != NO_DECISION
    assert 0.5 < fired.mean() < 1
    np.testing.assert_array_equal(brian[:, 0], exact[:, 0])
    assert np.abs(brian[:, 1] - exact[:, 1])[fired].max() <= 1


@pytest.mark.parametrize(
    ("code", "threshold", "face", "body"),
    [
        ("paper", 0.7, [5.0, 4.96, 4.9], [2.0, 2.02, 2.04]),
        ("paper", 0.875, [9.0, 7.0, 0.0], [0.0, 3.0, 0.0]),
        pytest.param("calibrated", 0.9, [3.0, -3.0, -3.0], [0.4, 0.0, 0.0], marks=pytest.mark.slow),
        pytest.param("calibrated", 0.9, [3.0, -3.0, -3.0], [0.1, 0.0, 0.0], marks=pytest.mark.slow),
    ],
)
def test_noisy_engines_agree_on_winner_frequencies_within_five_points(code, threshold, face, body):
    match_scores = [create_scores("face", face), create_scores("body", body)]
    encoder = fuse_scores(BinderSettings(code=code), match_scores).encoder
    volley, levels = encoder.encode_volley(), encoder.compute_firing_levels(np.array([threshold]))
    engine, rng = ExactEngine(MEMBRANE, NOISE_A), np.random.default_rng(0)
    exact = [engine.simulate_volley(volley, rng.standard_normal((4, 4)), levels)[0][0] for _ in range(3000)]
    brian = simulate_with_brian([volley] * 1500, [levels] * 1500, NOISE_A)[:, 0, 0]
    assert compute_frequencies(brian).max() < 0.95
    np.testing.assert_allclose(compute_frequencies(exact), compute_frequencies(brian), atol=0.05)


def test_brian2_engine_runs_whole_encounter_with_reproducible_noise():
    truth, encounter = next(generate_trials(1, 12, stranger_prior=0, seed=3))
    state, thresholds = create_search_state(12), np.array([0.65])
    exact, brian, noisy, repeated = (
        run_binder(BinderSettings(code="paper", **options), encounter, state, thresholds)
        for options in ({}, {"engine": "brian2"}, *[{"engine": "brian2", "noise": NOISE_A}] * 2)
    )
    assert exact[0] == brian[0] == noisy[0] == truth
    assert brian[1] == pytest.approx(exact[1], abs=1.5e-4)
    assert noisy == repeated


def test_engines_agree_on_potentials():
    match_scores = [create_scores("face", [5, 3, 0]), create_scores("body", [0, 1, 0])]
    results = [
        fuse_scores(BinderSettings(code="paper", engine=engine), match_scores)
        for engine in ("exact", "brian2")
    ]
    exact, brian = (result.compute_potentials(0.7, np.linspace(0, 0.3, 61)) for result in results)
    assert exact.max() > 1
    np.testing.assert_allclose(exact, brian, atol=0.02)
