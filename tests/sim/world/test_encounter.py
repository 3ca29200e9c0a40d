import tracemalloc

import numpy as np
import pytest

from sim.people.population import draw_person
from sim.scenario.load import load_scenario
from sim.world.encounter import play

IDENTITY_MODALITIES = {"duration": 0.5, "perception": {"modalities": ["voice", "body", "face"]}}
RANDOMISED_WORLD = {
    "world": {
        "light": {"level": {"uniform": [100, 900]}},
        "robot": {"speed": {"uniform": [0.3, 1]}, "route": [{"to": [1, 0]}]},
        "cast": {"guest": {"script": [{"speak": 1, "meanwhile": True}, {"walk": [2, {"normal": [0, 0.2]}]}]}},
    }
}
GUEST = {"room": "hall", "start": {"at": [3, 0], "heading": "180 deg"}}


def serialise_observation(observation):
    return observation and [np.asarray(value).tobytes() for value in vars(observation).values()]


def serialise_readings(readings, *sensors):
    """Return the readings of `sensors` (by default all) as comparable tuples."""
    return [
        (reading.sensor, reading.tick, reading.track, reading.why, serialise_observation(reading.observation))
        for reading in readings
        if reading.sensor in sensors or not sensors
    ]


def override_cast(**roles):
    return {"world": {"cast": roles}}


def test_same_key_reproduces_the_episode_after_another_episode(play_episode):
    trace, readings = play_episode(IDENTITY_MODALITIES, RANDOMISED_WORLD)
    other_trace, _ = play_episode(IDENTITY_MODALITIES, RANDOMISED_WORLD, key=(1,))
    repeated_trace, repeated_readings = play_episode(IDENTITY_MODALITIES, RANDOMISED_WORLD)
    assert serialise_readings(readings) == serialise_readings(repeated_readings)
    assert np.array_equal(trace.robot, repeated_trace.robot)
    assert not np.array_equal(trace.people, other_trace.people)


def test_disabling_or_reconfiguring_a_sensor_does_not_affect_the_others(play_episode):
    overrides = IDENTITY_MODALITIES, RANDOMISED_WORLD
    trace, readings = play_episode(*overrides)
    _, face_readings = play_episode(*overrides, {"perception": {"modalities": ["face"]}})
    zoom_trace, zoom_readings = play_episode(
        *overrides, {"sensors": {"camera": {"fov": "60 deg", "rate": 7}}}
    )
    assert serialise_readings(face_readings) == serialise_readings(readings, "camera", "signs")
    other_sensors = "skeleton", "depth", "microphone"
    assert serialise_readings(zoom_readings, *other_sensors) == serialise_readings(readings, *other_sensors)
    assert np.array_equal(zoom_trace.people, trace.people)


def test_readings_are_ordered_by_tick_then_track_then_sensor(play_episode):
    _, readings = play_episode(IDENTITY_MODALITIES, override_cast(host=GUEST | {"start": {"at": [3, 1]}}))
    sensor_order = ["signs", "camera", "skeleton", "depth", "microphone"]
    keys = [(reading.tick, reading.track, sensor_order.index(reading.sensor)) for reading in readings]
    assert keys == sorted(set(keys))
    assert sum(tick == 0 for tick, _, _ in keys) == 1 + 2 * 4


def test_simultaneous_events_are_independent_of_their_order_in_the_file(play_episode):
    roles = {
        "ann": GUEST | {"onset": {"after": 0.4}, "script": [{"walk": [2, 1]}]},
        "bob": GUEST | {"onset": {"after": 0.4}, "start": {"at": [3, -1]}, "script": [{"sit": 1}]},
    }
    outages = {name: {"sensor": "kinect", "start": 1, "lasts": 0.2, "why": name} for name in ("one", "two")}
    (trace, readings), (reversed_trace, reversed_readings) = (
        play_episode(
            override_cast(**dict(reorder(roles.items()))),
            {"sensors": {"outages": dict(reorder(outages.items()))}},
        )
        for reorder in (list, reversed)
    )
    assert serialise_readings(readings) == serialise_readings(reversed_readings)
    assert trace.events == reversed_trace.events


def test_track_is_sampled_from_its_onset_for_the_configured_duration(play_episode):
    trace, readings = play_episode(override_cast(guest={"onset": {"after": 0.55}, "sensed_for": 0.6}))
    assert trace.onset_ticks.tolist() == [5500]
    ticks = [reading.tick for reading in readings if (reading.sensor, reading.track) == ("skeleton", 0)]
    assert ticks == [5500, 7500, 9500, 11_500]


def test_room_entry_and_waypoint_arrival_trigger_onsets(play_episode):
    annex = {"x": [-5, -2], "y": [-4, 4], "door": {"wall": "east"}}
    robot = {"at": [-1.5, 0], "heading": "180 deg", "route": [{"to": [-3, 0], "name": "inside"}]}
    trace, _ = play_episode(
        {"duration": 4, "world": {"building": {"rooms": {"annex": annex}}, "robot": robot}},
        override_cast(
            guest={"onset": {"door": "annex"}}, host=GUEST | {"onset": {"stop": "inside", "after": 0.5}}
        ),
    )
    assert np.interp(trace.onset_ticks[0], trace.ticks, trace.robot[:, 0]) == pytest.approx(-2.02, abs=0.02)
    assert (trace.onset_ticks[1] - 5000, "robot arrives at inside") in trace.events


def test_untriggered_onset_is_logged_and_produces_no_readings(play_episode):
    robot = {"speed": 1.6, "route": [{"to": [4, 0], "name": "unreachable"}]}
    trace, readings = play_episode(
        {"duration": 4, "world": {"robot": robot}}, override_cast(guest={"onset": {"stop": "unreachable"}})
    )
    assert trace.onset_ticks.tolist() == [40_000]
    assert trace.events[-1] == (40_000, "the episode ends before the robot meets guest")
    assert {reading.sensor for reading in readings} == {"signs"}


def test_outage_replaces_observations_with_its_failure_reason(play_episode):
    outages = {
        "cable": {"sensor": "kinect", "start": 0.4, "lasts": 0.4, "why": "loose cable"},
        "cap": {"sensor": "camera", "start": 1.5, "why": "lens cap"},
    }
    _, readings = play_episode({"sensors": {"outages": outages}})
    failures = [reading for reading in readings if reading.why not in ("", "no sign in view")]
    assert [(reading.sensor, reading.tick, reading.why) for reading in failures] == [
        ("skeleton", 4000, "loose cable"), ("skeleton", 6000, "loose cable"),
        ("signs", 15_000, "lens cap"), ("signs", 20_000, "lens cap"),
    ]  # fmt: skip


def test_collision_proxy_occludes_other_people_only(play_episode):
    _, readings = play_episode({"duration": 0.1}, override_cast(occluded=GUEST | {"start": {"at": [4, 0]}}))
    near_reading, far_reading = (reading for reading in readings if reading.sensor == "skeleton")
    assert np.isfinite(near_reading.observation.joints_m).all()
    assert far_reading.observation is None
    assert "hidden" in far_reading.why


def measure_peak_memory(duration_s):
    overrides = [
        f"duration={duration_s}",
        f"world.cast.subject.sensed_for={duration_s}",
        "perception.modalities=[body]",
        "sensors.kinect.skeleton_rate=1",
        "sensors.kinect.depth_rate=1",
    ]
    scenario = load_scenario("exp2_body_first", overrides)
    people = [draw_person(0, 0, scenario.population)]
    tracemalloc.start()
    play(scenario, (0,), people, lambda reading: None)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes


def test_readings_are_not_retained_in_memory():
    measure_peak_memory(6)  # warms the caches
    assert (
        measure_peak_memory(36) - measure_peak_memory(6) < 200_000
    )  # retained depth images would exceed this
