import numpy as np
import pytest
from brian2 import NumpyCodeObject
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.binder_speed import simulate_first_spikes
from perception.binding import first_spike_times
from perception.binding.circuit import fit_first_stage_threshold
from perception.binding.membrane import Membrane
from perception.common.errors import InputError
from perception.settings.binder import MembraneSettings

WEIGHT_A = 1.5e-6
MEMBRANE = Membrane.from_settings(MembraneSettings())


def compute_spike_time(times, weights=WEIGHT_A, *, threshold=0.15, v_init=0.0, until=0.2):
    return first_spike_times([times], [weights], threshold=threshold, until=until, v_init=v_init)[0]


def test_matches_superposition_for_unordered_padded_and_inhibitory_inputs():
    rng = np.random.default_rng(0)
    times = np.where(rng.random((150, 6)) < 0.2, np.inf, rng.uniform(0, 0.25, (150, 6)))
    weights = rng.uniform(-1.5e-6, 3e-6, times.shape)
    grid = np.arange(0, 0.2, 2e-5)
    elapsed = np.maximum(grid - times[..., None], 0)
    responses = 1e6 * weights[..., None] * 3 / 47 * (np.exp(-elapsed / 0.05) - np.exp(-elapsed / 0.003))
    for v_init, threshold in ((0.08, 0.15), (0.0, 0.02), (-0.067, -0.01)):
        is_above = responses.sum(axis=1) + v_init * np.exp(-grid / 0.05) >= threshold
        expected = np.where(is_above.any(axis=1), grid[is_above.argmax(axis=1)], np.inf)
        actual = first_spike_times(times, weights, threshold=threshold, until=0.2, v_init=v_init)
        assert 0 < np.isinf(expected).sum() < 120
        np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Brian2 uses deprecated pyparsing API
def test_matches_brian2_within_one_step():
    rng = np.random.default_rng(1)
    times, weights = rng.integers(700, size=(300, 3)) * 1e-4, rng.uniform(0, 2e-6, (300, 3))
    options = {"threshold": 0.15, "until": 0.08, "v_init": 0.08}
    expected, _ = simulate_first_spikes(times, weights, **options, target=NumpyCodeObject)
    assert 50 < np.isfinite(expected).sum() < 250
    np.testing.assert_allclose(first_spike_times(times, weights, **options), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("weight", "v_init", "expected"), [(WEIGHT_A, 0.0, 0.075), (WEIGHT_A, 0.08, 0.144), (3e-6, 0.0, 0.150)]
)
def test_single_spike_peak_matches_closed_form(weight, v_init, expected):
    peak_v = MEMBRANE.compute_peak_v(weight, v_init)
    assert peak_v == pytest.approx(expected, abs=5e-4)
    assert compute_spike_time([0.0], weight, threshold=peak_v - 1e-9, v_init=v_init) < 0.01
    assert compute_spike_time([0.0], weight, threshold=peak_v + 1e-9, v_init=v_init) == np.inf


def test_fitted_threshold_matches_paper_for_two_inputs_and_is_reachable_for_one():
    assert fit_first_stage_threshold(MEMBRANE, 2 * WEIGHT_A, 0.08)[0] == pytest.approx(0.15, abs=0.002)
    assert 0.08 < fit_first_stage_threshold(MEMBRANE, WEIGHT_A, 0.08)[0] < 0.144


def test_coincident_inputs_fire_and_separated_inputs_do_not():
    assert 0.06 < compute_spike_time([0.06, 0.06], v_init=0.08) < 0.07
    assert compute_spike_time([0.0, 0.06], v_init=0.08) == np.inf


@given(st.floats(0, 0.15), st.floats(0, 0.15), st.floats(0.01, 0.14), st.sampled_from([0.0, 0.08]))
def test_spike_time_is_monotonic_in_single_input_time(time_a, time_b, threshold, v_init):
    early, late = (
        compute_spike_time([t], threshold=threshold, v_init=v_init) for t in sorted([time_a, time_b])
    )
    assert early <= late + 1e-9


def test_handles_boundary_times_and_empty_shapes():
    assert compute_spike_time([np.inf], threshold=0.05, v_init=0.08) == 0
    assert compute_spike_time([0.1], 9e-6, until=0.1005) == np.inf
    latency = compute_spike_time([0.0], 9e-6)
    assert compute_spike_time([3600.0], 9e-6, until=np.inf) - 3600 == pytest.approx(latency)
    assert first_spike_times(np.empty((0, 3)), WEIGHT_A, threshold=0.15, until=1).shape == (0,)
    assert first_spike_times(np.empty((2, 0)), WEIGHT_A, threshold=0.15, until=1).tolist() == [np.inf] * 2


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("times", [np.nan]),
        ("times", [-0.1]),
        ("times", 0.0),
        ("weights", np.nan),
        ("weights", [WEIGHT_A] * 3),
        ("threshold", np.nan),
        ("until", -1),
        ("v_init", np.inf),
    ],
)
def test_rejects_invalid_argument_and_names_it(parameter, value):
    with pytest.raises(InputError, match=f"^{parameter} must"):
        compute_spike_time(**{"times": [0.0], parameter: value})
