import math

import numpy as np
import pytest

X, Y, HEADING, SITTING, HEAD_YAW = range(5)


@pytest.fixture
def run_script(play_episode):
    """A function that runs a script, and returns the person's poses at 10 Hz."""

    def record_poses(*script, duration=4, **start):
        guest = {"start": {"head": {"sway": 0}} | start, "script": list(script), "sensed_for": 0.1}
        trace, _ = play_episode({"duration": duration, "world": {"cast": {"guest": guest}}})
        return trace.people[0]

    return record_poses


def select_observations(readings, sensor):
    return [reading.observation for reading in readings if reading.sensor == sensor and reading.observation]


def test_walk_duration_is_length_over_speed_plus_half_a_second_of_ramps(run_script):
    poses = run_script({"walk": [6, 0], "speed": 1})
    assert poses[20, X] - poses[10, X] == pytest.approx(1)
    assert poses[34, X] < 6
    assert poses[35:, X] == pytest.approx(6)
    assert math.cos(poses[-1, HEADING]) == pytest.approx(1)


def test_consecutive_walks_maintain_speed(run_script):
    script = {"walk": [4, 0], "speed": 1}, {"speak": 1, "meanwhile": True}, {"walk": [6, 0], "speed": 1}
    assert np.diff(run_script(*script)[5:30, X]) == pytest.approx(0.1, abs=1e-3)


def test_turn_is_relative_to_the_robot_or_to_the_room(run_script):
    script = {"turn": "30 deg", "over": 1}, {"turn": "90 deg", "relative_to": "room", "over": 1}
    poses = run_script(*script, at=[3, 3])
    assert np.degrees(poses[[10, 20], HEADING]) % 360 == pytest.approx([225 + 30, 90])


def test_standing_moves_forward_and_sitting_moves_backward(run_script):
    poses = run_script({"stand": 2}, {"sit": 1}, seated=True)
    assert poses[[0, 10, 20, 30], SITTING] == pytest.approx([1, 0.5, 0, 1])
    assert poses[[0, 20, 30], X] == pytest.approx([3, 2.7, 3])


def test_head_tracks_the_robot_until_a_look_step_overrides_it(run_script):
    poses = run_script({"wait": 1}, {"look": {"at": "ahead", "yaw": -0.2, "sway": 0}}, at=[3, 3])
    assert poses[[0, -1], HEAD_YAW] == pytest.approx([math.pi / 4, -0.2])


def test_head_yaw_is_zero_for_a_robot_directly_behind(run_script):
    assert run_script(heading=0, duration=0.2)[0, HEAD_YAW] == pytest.approx(0)


def test_speak_step_schedules_speech_at_the_microphone(play_episode):
    guest = {"script": [{"wait": 1}, {"speak": 1}]}
    _, readings = play_episode({"perception": {"modalities": ["voice"]}, "world": {"cast": {"guest": guest}}})
    chunks = select_observations(readings, "microphone")
    noise = np.concatenate([chunk.samples for chunk in chunks if chunk.tick <= 10_000])
    speech = np.concatenate([chunk.samples for chunk in chunks if chunk.tick > 10_000])
    assert speech.std() > 3 * noise.std()


def test_touch_step_schedules_contact_at_the_skin(play_episode):
    guest = {"start": {"at": [0.7, 0]}, "script": [{"wait": 0.5}, {"touch": 1}]}
    _, readings = play_episode({"perception": {"modalities": ["touch"]}, "world": {"cast": {"guest": guest}}})
    chunks = select_observations(readings, "skin")
    assert [chunk.tick for chunk in chunks] == [7500, 10_000, 12_500, 15_000]
    assert sum(len(chunk.frames) for chunk in chunks) == 54
