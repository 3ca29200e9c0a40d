import math

import numpy as np
import pytest

FRONT_OFFSET_M = 0.255
GUEST_OFF_PATH = {"world": {"cast": {"guest": {"start": {"at": [3, 3]}, "sensed_for": 0.1}}}}


def override_route(duration, *route, **robot):
    return {"duration": duration, "world": {"robot": {"route": list(route), **robot}}}


def override_obstacle(**furniture):
    return {"world": {"building": {"furniture": {"block": furniture}}}}


def list_event_messages(trace):
    return [message for _, message in trace.events]


def test_reaches_each_waypoint_and_its_heading(play_episode):
    route = {"to": [2, 0]}, {"to": [2, -1.5], "heading": "180 deg", "name": "corner"}
    trace, _ = play_episode(GUEST_OFF_PATH, override_route(11, *route))
    x, y, heading = trace.robot[-1]
    assert (x, y) == pytest.approx((2, -1.5), abs=0.04)
    assert math.remainder(heading - math.pi, math.tau) == pytest.approx(0, abs=0.03)
    assert np.hypot(*(trace.robot[:, :2] - (2, 0)).T).min() < 0.03
    assert "robot arrives at corner" in list_event_messages(trace)


@pytest.mark.parametrize("speed_m_s", [0.3, 1.6])
def test_cruises_at_the_configured_speed(play_episode, speed_m_s):
    trace, _ = play_episode(GUEST_OFF_PATH, override_route(3, {"to": [10, 0]}, speed=speed_m_s))
    assert trace.robot[-1, 0] - trace.robot[-11, 0] == pytest.approx(speed_m_s, rel=0.02)


@pytest.mark.parametrize("height_m", [1.0, 0.25], ids=["in the laser plane", "below the laser plane"])
def test_stops_at_the_configured_clearance_from_an_obstacle(play_episode, height_m):
    obstacle = override_obstacle(at=[3, 0], size=[0.4, 0.6, height_m])
    route = override_route(5, {"to": [6, 0]}, speed=1.6, keep_clear=0.5)
    trace, _ = play_episode(GUEST_OFF_PATH, obstacle, route)
    assert 2.8 - trace.robot[-1, 0] - FRONT_OFFSET_M == pytest.approx(0.5, abs=0.06)
    assert list_event_messages(trace)[-1] == "robot stops: something is in its way"


def test_ignores_obstacles_beside_the_path_or_beyond_the_waypoint(play_episode):
    obstacle = override_obstacle(at=[1, 0.65], size=[0.4, 0.4, 1])
    trace, _ = play_episode(GUEST_OFF_PATH, obstacle, override_route(12, {"to": [11.5, 0]}, speed=1.5))
    assert trace.robot[-1, 0] == pytest.approx(11.5, abs=0.05)
    assert not [message for message in list_event_messages(trace) if "way" in message]


def test_stops_for_a_person_and_resumes_when_the_path_is_clear(play_episode):
    guest = {"start": {"at": [2, 0]}, "sensed_for": 0.1, "script": [{"wait": 4}, {"walk": [2, 2]}]}
    trace, _ = play_episode({"world": {"cast": {"guest": guest}}}, override_route(10, {"to": [3.5, 0]}))
    assert 2 - 0.12 - trace.robot[39, 0] - FRONT_OFFSET_M == pytest.approx(0.4, abs=0.05)
    assert trace.robot[-1, 0] == pytest.approx(3.5, abs=0.03)
    messages = [message for message in list_event_messages(trace) if message.startswith("robot")]
    assert messages == ["robot stops: something is in its way", "robot moves on"]


def test_laps_repeat_the_route(play_episode):
    route = override_route(16, {"to": [0.5, 0], "name": "out"}, {"to": [0, 0]}, laps=2)
    trace, _ = play_episode(GUEST_OFF_PATH, route)
    assert list_event_messages(trace).count("robot arrives at out") == 2
