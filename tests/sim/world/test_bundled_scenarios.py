"""Each bundled scenario matches its description, for the shortest and the tallest person."""

import math
from collections import defaultdict

import numpy as np
import pytest

from perception.clock import to_seconds, to_ticks
from perception.codes import parse_room_code, read_codes
from perception.face.paper import PaperPathway
from sim.people.population import draw_person
from sim.scenario.load import list_bundled_scenarios, load_scenario
from sim.scenario.population import PopulationSettings
from sim.world.encounter import play

LOW_SENSOR_RATES = ["sensors.camera.rate=2", "sensors.kinect.depth_rate=0.01"]


@pytest.fixture(scope="module", params=[min, max], ids=["shortest", "tallest"])
def person(request):
    people = [draw_person(0, index, PopulationSettings()) for index in range(87)]
    return request.param(people, key=lambda person: person.stature_m)


def record_availability(scenario_name, person):
    """Play a scenario, and return the times of each kind of evidence, the onset times and the trace.

    The times are keyed by ("face", track), ("body", track), ("all joints", track), and by the room name or
    raw text of each decoded sign.
    """
    scenario, pathway = load_scenario(scenario_name, LOW_SENSOR_RATES), PaperPathway()
    times_s = defaultdict(list)

    def record_reading(reading):
        observation, keys = reading.observation, []
        if observation is None:
            return
        if reading.sensor == "camera" and not isinstance(pathway.find_face(observation.pixels), str):
            keys = [("face", reading.track)]
        elif reading.sensor == "skeleton":
            keys = [("body", reading.track)]
            if np.isfinite(observation.joints_m).all():
                keys.append(("all joints", reading.track))
        elif reading.sensor == "signs":
            keys = [parse_room_code(text) or text for text in read_codes(observation.pixels)]
        for key in keys:
            times_s[key].append(to_seconds(reading.tick))

    trace = play(scenario, (person.index,), [person] * len(scenario.world.cast), record_reading)
    assert (trace.onset_ticks + to_ticks(scenario.deadline) <= trace.ticks[-1]).all()
    return times_s, trace.onset_ticks / 10_000, trace


@pytest.mark.parametrize("name", [name for name in list_bundled_scenarios() if name.startswith("exp")])
def test_experiments_follow_the_paper_protocol(name):
    scenario = load_scenario(name)
    assert (scenario.population.size, scenario.population.subjects, scenario.trials) == (87, 8, 10)
    assert scenario.perception.preset == "paper"
    assert not scenario.sensors.outages


def test_body_precedes_face_when_approaching_from_4_m(person):
    times_s, _, trace = record_availability("exp2_body_first", person)
    assert times_s["all joints", 0][0] == 0
    assert 0.5 <= times_s["face", 0][0] <= 2.5
    ranges_m = np.hypot(*(trace.people[0, [0, -1], :2] - trace.robot[0, :2]).T)
    assert ranges_m == pytest.approx([4, 1.25], abs=0.2)


def test_face_precedes_body_when_seated_at_the_desk(person):
    times_s, _, _ = record_availability("exp2_face_first", person)
    assert times_s["face", 0][0] == 0
    assert times_s["body", 0][0] > 1
    assert times_s["all joints", 0][0] < 5


@pytest.mark.parametrize(
    ("name", "has_body"), [("exp1a_far", True), ("exp1b_angled", True), ("exp1c_voice_only", False)]
)
def test_first_experiment_decodes_the_door_sign_and_acquires_no_face(name, has_body, person):
    times_s, (onset_s,), _ = record_availability(name, person)
    assert times_s["robotics"][0] < onset_s
    assert not times_s["face", 0]
    assert times_s["all joints", 0][:1] == times_s["body", 0][:1] == [onset_s] * has_body


def test_angled_person_faces_more_than_60_degrees_from_the_robot(person):
    _, _, trace = record_availability("exp1b_angled", person)
    (x, y, heading, *_), robot = trace.people[0, -1], trace.robot[-1]
    assert math.cos(heading - math.atan2(robot[1] - y, robot[0] - x)) < math.cos(math.radians(60))


def test_occluded_skeleton_is_delayed_and_has_a_gap(person):
    times_s, _, _ = record_availability("skeleton_occlusion", person)
    assert times_s["body", 0][0] > 1
    assert np.diff(times_s["body", 0]).max() > 0.5


def test_patrol_decodes_each_door_sign_before_the_onset_in_that_room():
    times_s, onsets_s, trace = record_availability("patrol", draw_person(0, 0, PopulationSettings()))
    for track, role in enumerate(load_scenario("patrol").world.cast.values()):
        assert 0 < onsets_s[track] - times_s[role.room][-1] < 5
        assert times_s["face", track]
    assert times_s["https://example.org/seminar"]
    assert abs(trace.robot - trace.odometry).max() < 0.1
