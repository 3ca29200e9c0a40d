import pytest

from sim.report.explorer import build_explorer_section
from tests.perception.report.assertions import assert_ids_are_consistent
from tests.perception.report.factories import create_results
from tests.sim.report.factories import create_trial_trace


def render_explorer(trial_count=1, **options):
    results = create_results()
    return build_explorer_section(results, [create_trial_trace(results, 0, **options)] * trial_count).markup


def test_page_size_is_independent_of_episode_duration():
    assert len(render_explorer(duration_s=600)) < 1.1 * len(render_explorer(duration_s=4))


def test_ids_are_unique_across_identical_trials():
    assert_ids_are_consistent(render_explorer(trial_count=2))


@pytest.mark.parametrize(
    ("spike_code", "expected"),
    [
        ("calibrated", "a sequential test decides who; the LIF circuit decides when"),
        ("paper", "the LIF circuit decides"),
    ],
)
def test_states_decision_mechanism(spike_code, expected):
    assert f">{expected}</text>" in render_explorer(spike_code=spike_code)
