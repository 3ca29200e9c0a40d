import pytest

from perception.common.config.document import merge_values
from sim.people.population import draw_person
from sim.scenario.schema import Scenario
from sim.world.encounter import play

# A parked robot at (0, 0) faces east, and a person stands 3 m in front of it.
BASE_SCENARIO = {
    "duration": 2,
    "deadline": 0.1,
    "perception": {"modalities": ["body"]},
    "sensors": {"kinect": {"depth_rate": 0.01}},
    "world": {
        "building": {"rooms": {"hall": {"x": [-2, 12], "y": [-4, 4]}}},
        "robot": {"at": [0, 0]},
        "cast": {"guest": {"room": "hall", "start": {"at": [3, 0], "heading": "180 deg"}}},
    },
}


@pytest.fixture
def play_episode():
    """A function that plays BASE_SCENARIO with overrides, and returns the trace and the readings."""

    def play_with_overrides(*overrides, key=(0,)):
        data = BASE_SCENARIO
        for override in overrides:
            data = merge_values(data, override)
        scenario, readings = Scenario.model_validate(data), []
        people = [draw_person(0, index, scenario.population) for index in range(len(scenario.world.cast))]
        return play(scenario, key, people, readings.append), readings

    return play_with_overrides
