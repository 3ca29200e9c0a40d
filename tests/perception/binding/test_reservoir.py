import numpy as np
import pytest

from benchmarks.liquid import measure_reconstruction_errors
from benchmarks.synthetic_scores import (
    create_encounter_binder,
    create_search_state,
    generate_trials,
    run_binder,
)
from perception.binding.reservoir import create_reservoir
from perception.common.labels import UNKNOWN
from perception.settings.binder import BinderSettings
from tests.perception.binding.factories import create_scores


def test_kernel_matches_numpy_reference():
    reservoir, sequence = create_reservoir(), np.array([0.3, 0.9, 0.5])
    neuron_count = len(reservoir.bias)
    lines = np.arange(len(reservoir.targets) - neuron_count)
    v, trace, inputs = np.zeros(neuron_count), np.zeros(neuron_count), np.zeros((60, neuron_count))

    def propagate_spikes(step, sources):
        indices = step + reservoir.delays[sources], reservoir.targets[sources]
        np.add.at(inputs, indices, reservoir.weights[sources])

    for step, value in enumerate(sequence[::-1].repeat(10)):
        spiking_lines = lines[(lines < round(value * len(lines))) & (lines % 10 == step % 10)]
        propagate_spikes(step, neuron_count + spiking_lines)
        v = np.maximum(np.exp(-2 / 30) * v + reservoir.bias + inputs[step], -1)
        fired = v >= 1
        v, trace = v - fired, trace * np.exp(-2 / 10) + fired
        propagate_spikes(step, np.flatnonzero(fired))
    assert trace.mean() > 0.5
    np.testing.assert_allclose(reservoir.compute_states(sequence[None])[0], trace)


def test_reconstruction_error_grows_with_age_and_without_recurrence():
    recurrent = measure_reconstruction_errors(4, recurrent=True)
    feedforward = measure_reconstruction_errors(4, recurrent=False)
    chance_error = 12**-0.5
    assert (np.diff(recurrent) > 0).all()
    assert recurrent[0] < 0.1 * chance_error < recurrent[-1] < 0.4 * chance_error
    assert (feedforward[1:] > 1.5 * recurrent[1:]).all()


@pytest.mark.parametrize("code", ["paper", "calibrated"])
def test_newest_segment_has_largest_weight(code):
    settings = BinderSettings(model="lsm", code=code, recency=0.5)
    favours_0, favours_1 = create_scores("face_a", [6, -6]), create_scores("face_b", [-6, 6])
    for match_scores, expected in (([favours_0, favours_1], 1), ([favours_1, favours_0], 0)):
        binder = create_encounter_binder(settings, [(0, favours_0), (0, favours_1)])
        result = binder.bind(0, match_scores, create_search_state(2))
        assert result.compute_decisions(np.array([0.55]))[0] == expected


@pytest.mark.parametrize("candidate_count", [1, 40])
def test_lsm_identifies_and_rejects_at_any_gallery_size(candidate_count):
    labels, encounters = zip(*generate_trials(30, candidate_count, stranger_prior=0.4, seed=6), strict=True)
    truth, state, thresholds = np.array(labels), create_search_state(candidate_count), np.array([0.95])
    settings = BinderSettings(model="lsm")
    winners = np.array([run_binder(settings, encounter, state, thresholds)[0][0] for encounter in encounters])
    assert (winners == truth).mean() >= 0.8
    assert (winners[truth == UNKNOWN] >= 0).mean() <= 0.1
