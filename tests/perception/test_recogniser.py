from unittest import mock

import pytest

from perception.recogniser import Recogniser
from tests.fakes import HeightDistanceUnit, create_gallery, create_settings, create_skeleton


@pytest.fixture
def gallery():
    return create_gallery(ada=1.6, ben=1.8, cleo=1.61)


def test_each_track_is_decided_once(gallery):
    recogniser = Recogniser(gallery)
    decisions = [
        recogniser.observe(create_skeleton(height_m, tick, track))
        for tick in (0, 1000)
        for track, height_m in ((4, 1.8), (7, 1.2))
    ]
    assert [decision and (decision.track, decision.person) for decision in decisions] == [
        (4, "ben"),
        None,
        None,
        None,
    ]
    rejection = recogniser.advance(7, 30_000)
    assert (rejection.track, rejection.person) == (7, None)
    recogniser.end(4)
    assert recogniser.observe(create_skeleton(1.8, 2000, 4)).person == "ben"


def test_room_code_resolves_an_ambiguity_and_limits_the_candidates_scored(gallery):
    recogniser = Recogniser(gallery, rooms={"room:a": ["ada"]})
    recogniser.read_code("https://example.org", 0)
    assert recogniser.observe(create_skeleton(1.6, track=1)) is None
    recogniser.read_code("room:a", 10)
    with mock.patch.object(
        HeightDistanceUnit, "score", autospec=True, side_effect=HeightDistanceUnit.score
    ) as score:
        assert recogniser.observe(create_skeleton(1.6, 20, track=2)).person == "ada"
    assert score.call_args.args[3].tolist() == [0]


def test_urgency_lowers_the_threshold(gallery):
    recogniser = Recogniser(gallery)
    assert recogniser.observe(create_skeleton(1.6)) is None  # e times as probable as Cleo: 73 %
    recogniser.urgency = 1
    assert recogniser.observe(create_skeleton(1.6, 100)).person == "ada"


def test_simulated_delays_postpone_the_decision(gallery):
    recogniser = Recogniser(gallery, create_settings(costs={"pathways": {"head": "300 ms"}}), delays=True)
    assert recogniser.observe(create_skeleton(1.8)) is None
    assert recogniser.advance(0, 2999) is None
    assert 3000 < recogniser.advance(0, 6000).tick < 4500
