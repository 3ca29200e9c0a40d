import pytest

from perception.common.errors import InputError
from sim.people.population import FIRST_STRANGER_INDEX, draw_person
from sim.people.recordings import find_recordings
from sim.scenario.population import PopulationSettings


@pytest.fixture
def dataset_directory(tmp_path):
    for split in ("enroll", "probe"):
        for name in ("007", "b", "no", "z", ".hidden", "__MACOSX"):
            (tmp_path / split / name).mkdir(parents=True)
    (tmp_path / "probe" / "only a probe").mkdir()
    return tmp_path


def test_assigns_enrolled_people_from_start_and_strangers_from_end(dataset_directory):
    settings = PopulationSettings(size=2, subjects=2, strangers=2, voices=dataset_directory)
    indices = (0, 1, FIRST_STRANGER_INDEX, FIRST_STRANGER_INDEX + 1)
    people = [draw_person(0, index, settings) for index in indices]
    assert [find_recordings(person, "voices").probe.name for person in people] == ["007", "b", "z", "no"]
    assert find_recordings(people[0], "faces") is None


def test_rejects_dataset_too_small_for_disjoint_strangers(dataset_directory):
    person = draw_person(0, 0, PopulationSettings(size=3, subjects=1, strangers=2, faces=dataset_directory))
    with pytest.raises(InputError, match=r"population\.faces.*has 4 people.*need 5"):
        find_recordings(person, "faces")


def test_error_names_missing_directory(tmp_path):
    with pytest.raises(InputError, match=r"missing_dataset.*is not a directory"):
        find_recordings(draw_person(0, 0, PopulationSettings(bodies=tmp_path / "missing_dataset")), "bodies")
