from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from perception.clock import to_ticks
from perception.common.errors import InputError
from sim.people.population import draw_person
from sim.people.pose import Pose
from sim.people.touch_contact import HandModel
from sim.people.touches import FIRST_TEACHER_INDEX, list_gestures, select_gesture
from sim.scenario.population import PopulationSettings
from sim.scenario.skin import GESTURES, SkinSettings
from sim.sensors.skin import Skin, record_enrolment
from sim.world.scene import Scene
from tests.perception.touch.factories import create_captures, write_captures


def create_person(index=0):
    return draw_person(0, index, PopulationSettings())


def read_chunks(gesture, *, range_m=0.6, start_s=0.0, duration_s=4.0, **options):
    settings = SkinSettings(**options)
    skin = Skin(settings, create_person(), gesture, np.random.default_rng(0))
    skin.schedule_touch(to_ticks(start_s), duration_s)
    ticks = range(0, to_ticks(4) + 1, to_ticks(settings.chunk))
    return [skin.read_chunk(Scene(tick, 0, None, Pose(range_m, 0, 0))) for tick in ticks]


def record_frames(gesture, **options):
    readings = read_chunks(gesture, **options)
    return np.concatenate([reading.observation.frames for reading in readings if reading.observation])


def test_frames_are_sampled_at_54_hz_independently_of_chunk_length():
    frames = record_frames("stroke", start_s=0.6, duration_s=2)
    assert frames.shape == (108, 8, 8)
    np.testing.assert_array_equal(record_frames("stroke", start_s=0.6, duration_s=2, chunk=0.1), frames)


def test_failed_acquisition_has_a_reason():
    assert {reading.why for reading in read_chunks("pat", range_m=1.1)} == {"the person is out of reach"}
    reasons = [reading.why for reading in read_chunks("pat", start_s=3.8)[-2:]]
    assert reasons == ["the person holds no hand to the skin", ""]


def test_notouch_frames_vary_only_by_sensor_noise():
    assert record_frames("notouch", noise=0).std(axis=0).max() == 0
    assert 1 < record_frames("notouch", noise=2).std(axis=0).mean() <= 2.1  # clipping at 0 reduces the SD


def test_fur_cover_reduces_peak_pressure():
    assert (
        record_frames("scratch", covers=["fur"]).max() < 0.8 * record_frames("scratch", covers=["none"]).max()
    )


def test_pat_is_intermittent_rub_is_continuous_and_stroke_is_unidirectional():
    pat, rub, stroke = (
        HandModel(create_person(), gesture, np.random.default_rng(0), style_spread=0).compute_contacts(
            np.arange(432) / 54
        )
        for gesture in ("pat", "rub", "stroke")
    )
    assert (pat.force < 0.01).mean() == pytest.approx(0.65, abs=0.1)
    assert rub.force.min() > 1
    in_contact = (stroke.force[1:, 0] > 0.01) & (stroke.force[:-1, 0] > 0.01)
    assert (np.diff(stroke.position_cells[:, 0, 0])[in_contact] > 0).all()


def test_between_person_variation_exceeds_within_person_variation():
    def measure_log_force(index, repeat):
        hand = HandModel(create_person(index), "rub", np.random.default_rng([index, repeat]), style_spread=1)
        return np.log(hand.compute_contacts(np.arange(0, 8, 0.1)).force.mean())

    log_forces = np.array([[measure_log_force(index, repeat) for repeat in range(4)] for index in range(20)])
    assert log_forces.mean(axis=1).std() > 1.5 * log_forces.std(axis=1, ddof=1).mean()


@pytest.mark.parametrize("group", [0, 5, 1_000_000])
def test_gestures_are_balanced_within_each_subject(group):
    counts = Counter(select_gesture(SkinSettings(), (group, repeat), 1) for repeat in range(14))
    assert counts == dict.fromkeys(GESTURES, 2)


def test_enrolment_records_each_configured_gesture_for_8_seconds():
    settings = SkinSettings(gestures=["rub", "pat"], lessons=2)
    recordings = record_enrolment(create_person(FIRST_TEACHER_INDEX), settings, np.random.default_rng(0))
    frame_counts = [(gesture, len(recording[0].frames)) for gesture, recording in recordings]
    assert frame_counts == [("rub", 432)] * 2 + [("pat", 432)] * 2


def test_training_and_probe_captures_are_disjoint(tmp_path):
    captures = create_captures("ABC", repeats=1)
    path = write_captures(tmp_path / "captures.csv", captures)
    settings = SkinSettings(recordings=path)
    training_frames = [
        recording[0].frames
        for offset in range(10)
        for _, recording in record_enrolment(create_person(FIRST_TEACHER_INDEX + offset), settings, None)
    ]
    assert list_gestures(settings) == ("hold", "sweep", "tap")
    np.testing.assert_array_equal(training_frames, [capture.counts for capture in captures[:6]])
    np.testing.assert_array_equal(
        record_frames("tap", recordings=path), np.tile(captures[8].counts, (4, 1, 1))
    )


def test_rejects_recordings_of_a_single_subject(tmp_path):
    captures = [replace(capture, subject="A") for capture in create_captures("AB", repeats=1)]
    path = write_captures(tmp_path / "captures.csv", captures)
    with pytest.raises(InputError, match="at least 2 subjects"):
        record_frames("tap", recordings=path)


@pytest.mark.parametrize(
    ("gestures", "expected_message"),
    [(["pat", "tikle"], "did you mean 'tickle'"), (["pat", "pat"], "duplicate gesture 'pat'")],
)
def test_rejects_unknown_and_duplicate_gestures(gestures, expected_message):
    with pytest.raises(ValidationError, match=expected_message):
        SkinSettings(gestures=gestures)
