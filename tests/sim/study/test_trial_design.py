import numpy as np
import pytest

from perception.common.errors import InputError
from sim.scenario.load import load_scenario
from sim.study.trial_design import assign_room_residents, is_visitor, list_episodes, list_trials


def list_person_indices(scenario):
    return [trial.person_index for trial in list_trials(list_episodes(scenario))]


def test_paper_protocol_has_ten_trials_for_each_of_eight_subjects():
    assert np.bincount(list_person_indices(load_scenario("exp2_body_first"))).tolist() == [10] * 8


def test_padding_roles_are_not_trials():
    scenario = load_scenario("patrol", ["population.subjects=4", "population.strangers=1", "trials=2"])
    assert list_person_indices(scenario) == [0, 1, 2, 3, 1_000_000] * 2


@pytest.mark.parametrize("name", ["wrong_room", "patrol"])
def test_subject_is_resident_in_home_room_unless_a_visitor(name):
    scenario = load_scenario(
        name, ["population.visitors=0.5", "population.subjects=30", "population.strangers=0", "trials=4"]
    )
    trials = list_trials(list_episodes(scenario))
    for trial in trials:
        residents_by_code = assign_room_residents(scenario, trial)
        home_residents = residents_by_code["room:" + list(scenario.world.cast.values())[trial.role].room]
        assert home_residents[trial.person_index] != is_visitor(scenario, trial)
        assert home_residents.sum() == 8
        assert np.sum(list(residents_by_code.values()), axis=0).max() == 1
    assert 0.35 < np.mean([is_visitor(scenario, trial) for trial in trials]) < 0.65


def test_rejects_trial_count_over_the_limit():
    with pytest.raises(InputError, match="over the limit"):
        list_episodes(load_scenario("exp2_body_first", ["trials=100000"]))
