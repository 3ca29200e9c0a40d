"""A running Recogniser follows changes to the gallery, revises its decisions, and survives bad clocks."""

import threading
import tracemalloc
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from perception.clock import to_ticks
from perception.common.errors import InputError
from perception.files.folders import people, read_encounter
from perception.gallery import Gallery
from perception.locations import SAMPLES
from perception.observations import Audio, Depth, Photo, Pressure, Skeleton
from perception.recogniser import MAX_TRACKS, Recogniser
from tests.commands import run_perception
from tests.fakes import HeightDistanceUnit, create_gallery, create_settings, create_skeleton

ADA, BEN, CLEO, STRANGER = 1.2, 1.6, 2.0, 2.4


def play(recogniser, height_m, start_s, end_s, track=0):
    """Show a person at 10 Hz, and return the name of every decision."""
    times_s = np.arange(round(start_s * 10), round(end_s * 10)) / 10
    decisions = [recogniser.observe(create_skeleton(height_m, to_ticks(time_s), track)) for time_s in times_s]
    return [decision.person for decision in decisions if decision]


@pytest.fixture
def gallery():
    return create_gallery(ada=ADA, ben=BEN)


def test_open_track_survives_forget_and_add(gallery):
    recogniser = Recogniser(gallery)
    assert recogniser.observe(create_skeleton(1.4, 0)) is None
    gallery.forget("ada")
    gallery.add("cleo", [create_skeleton(CLEO)])
    assert play(recogniser, BEN, 0.1, 2) == ["ben"]


def test_new_person_is_recognised_from_evidence_seen_before_enrolment(gallery):
    recogniser = Recogniser(gallery)
    assert play(recogniser, CLEO, 0, 4) == [None]
    gallery.add("cleo", [create_skeleton(CLEO)])
    assert recogniser.advance(0, to_ticks(4)).person == "cleo"


def test_forgotten_person_loses_the_name_of_an_open_track(gallery):
    recogniser = Recogniser(gallery)
    assert play(recogniser, ADA, 0, 1) == ["ada"]
    gallery.forget("ada")
    assert set(recogniser.get_belief(0)) == {"ben", None}
    assert recogniser.get_decision(0) is None
    assert play(recogniser, ADA, 1, 6) == [None]


def test_rename_keeps_the_id_and_the_decision(gallery):
    recogniser = Recogniser(gallery)
    person_id = recogniser.observe(create_skeleton(ADA)).person_id
    gallery.rename("ADA", "Ada Lovelace")
    assert play(recogniser, ADA, 0.1, 5) == []
    decision = recogniser.get_decision(0)
    assert (decision.person, decision.person_id) == ("Ada Lovelace", person_id)
    assert Gallery.from_bytes(gallery.to_bytes()).get_id("ada lovelace") == person_id
    with pytest.raises(InputError, match="use merge"):
        gallery.rename("ben", "ada lovelace")


def test_merge_resolves_a_duplicate_entry(gallery):
    gallery.add("ada2", [create_skeleton(ADA + 0.001)])
    recogniser = Recogniser(gallery)
    assert play(recogniser, ADA, 0, 1) == []
    gallery.merge("ada2", "ada")
    assert play(recogniser, ADA, 1, 2) == ["ada"]
    assert gallery.count_recordings() == {"ada": {"body": 2}, "ben": {"body": 1}}


def test_empty_gallery_rejects_and_then_learns_a_newcomer():
    gallery = Gallery(create_settings())
    recogniser = Recogniser(gallery)
    assert play(recogniser, ADA, 0, 4) == [None]
    assert recogniser.get_belief(0) == {None: 1.0}
    assert recogniser.enrol_track(0, "ada") > 0
    assert recogniser.get_belief(0) == {"ada": 1.0, None: 0.0}
    assert play(recogniser, ADA, 4, 9) == []
    assert play(recogniser, ADA, 9, 10, track="next") == ["ada"]


def test_belief_is_the_posterior_of_an_undecided_track():
    recogniser = Recogniser(create_gallery(ada=1.6, twin=1.61))
    recogniser.observe(create_skeleton(1.6))
    expected = {"ada": np.e / (1 + np.e), "twin": 1 / (1 + np.e), None: 0}
    assert recogniser.get_belief(0) == pytest.approx(expected, abs=1e-3)
    with pytest.raises(InputError, match="track 5 is not open"):
        recogniser.get_belief(5)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [(ADA, BEN, ["ada", "ben"]), (ADA, STRANGER, ["ada", None]), (STRANGER, ADA, [None, "ada"])],
)
def test_decision_is_revised_when_the_person_changes(gallery, first, second, expected):
    recogniser = Recogniser(gallery)
    assert play(recogniser, first, 0, 30) + play(recogniser, second, 30, 40) == expected


def test_brief_contradiction_does_not_revise_the_decision(gallery):
    recogniser = Recogniser(gallery)
    decisions = play(recogniser, ADA, 0, 3) + play(recogniser, BEN, 3, 3.6) + play(recogniser, ADA, 3.6, 20)
    assert decisions == ["ada"]


def test_decided_track_is_scored_twice_a_second(gallery):
    recogniser = Recogniser(gallery)
    play(recogniser, ADA, 0, 1)
    with mock.patch.object(
        HeightDistanceUnit, "score", autospec=True, side_effect=HeightDistanceUnit.score
    ) as score:
        play(recogniser, ADA, 1, 11)
    assert score.call_count == 20


def test_correction_stands_against_the_same_evidence_but_not_against_a_third_person(gallery):
    gallery.add("cleo", [create_skeleton(CLEO)])
    recogniser = Recogniser(gallery)
    assert play(recogniser, ADA, 0, 1) == ["ada"]
    recogniser.correct_track(0, "ben")
    assert play(recogniser, ADA, 1, 20) == []
    assert recogniser.get_decision(0).person == "ben"
    assert play(recogniser, CLEO, 20, 30) == ["cleo"]


def test_correction_removes_what_was_enrolled_under_the_wrong_name(gallery):
    expected = gallery.to_bytes()
    recogniser = Recogniser(gallery)
    play(recogniser, CLEO, 0, 1)
    recogniser.enrol_track(0, "ben")
    recogniser.correct_track(0, None)
    assert gallery.to_bytes() == expected


@pytest.mark.parametrize("step_s", [-60, -3600, 30, 86400])
@pytest.mark.parametrize("delays", [False, True])
def test_clock_step_neither_blocks_nor_repeats_a_decision(gallery, step_s, delays):
    recogniser = Recogniser(gallery, delays=delays)
    assert play(recogniser, ADA, 5000, 5002, track="other") == ["ada"]
    recogniser.observe(create_skeleton(1.4, to_ticks(5000)))
    start_s = 5000 + min(step_s, 0)
    outlier = play(recogniser, BEN, 5000 + step_s, 5000.1 + step_s)
    assert (outlier + play(recogniser, BEN, start_s + 0.2, start_s + 8))[-1] == "ben"
    assert play(recogniser, ADA, 5002 + step_s, 5002.1 + step_s, track="other") == []
    assert play(recogniser, ADA, start_s + 8, start_s + 12, track="other") == []


def test_idle_tracks_expire_and_their_number_is_bounded(gallery):
    recogniser = Recogniser(gallery, track_timeout_s=10)
    play(recogniser, ADA, 0, 1, track="left")
    play(recogniser, BEN, 1, 12, track="stays")
    assert recogniser.tracks == ("stays",)
    for track in range(MAX_TRACKS + 10):
        recogniser.observe(create_skeleton(ADA, to_ticks(12), track))
    assert len(recogniser.tracks) == MAX_TRACKS


def test_stalled_clock_does_not_queue_frames(gallery):
    recogniser = Recogniser(gallery, create_settings(costs={"pathways": {"head": "300 ms"}}), delays=True)
    recogniser.observe(create_skeleton(ADA))
    tracemalloc.start()
    for _ in range(1000):
        recogniser.observe(create_skeleton(ADA))
    retained_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert retained_bytes < 20_000  # one skeleton holds 480 bytes of joints


@pytest.mark.parametrize(
    ("observation", "expected"),
    [
        (Skeleton(np.zeros((32, 3))), r"shape \(20, 3\), got float64 of shape \(32, 3\).*convert_joints"),
        (Skeleton(np.zeros((17, 3))), "convert_joints"),
        (Skeleton(np.full((20, 3), 1700.0)), "must be in metres"),
        (Skeleton(np.zeros((20, 3)), tick=1.5), "tick must be an integer"),
        (Skeleton(np.zeros((20, 3)), tick=1_800_000_000 * 10**9), "tick must be an integer"),
        (Skeleton(np.zeros((20, 3)), track=None), "track must be an integer or a string"),
        (Photo(np.zeros((4, 4, 4), np.uint8)), "Photo.pixels"),
        (Photo(np.zeros((4, 4))), "uint8"),
        (Depth(np.zeros((4, 4), np.uint16), 300, (2, 2), np.zeros((20, 3))), "metres"),
        (Depth(np.zeros((4, 4)), 0, (2, 2), np.zeros((20, 3))), "focal_px"),
        (Audio(np.zeros((10, 2)), 16000), "mono"),
        (Audio(np.zeros(10), 16), "sample rate"),
        (Pressure(np.zeros((8, 8)), 54), "Pressure.frames"),
        (np.zeros((4, 4)), "expected an Observation"),
    ],
)
def test_invalid_observation_is_refused_on_entry(gallery, observation, expected):
    recogniser = Recogniser(gallery)
    with pytest.raises(InputError, match=expected):
        recogniser.observe(observation)
    with pytest.raises(InputError, match=expected):
        gallery.add("new", [observation])
    assert (recogniser.tracks, gallery.names) == ((), ("ada", "ben"))


def test_changes_from_another_thread_never_give_a_wrong_name(gallery):
    recogniser, stop = Recogniser(gallery), threading.Event()

    def change_gallery():
        while not stop.is_set():
            gallery.forget("ada")
            gallery.add("cleo", [create_skeleton(CLEO)])
            gallery.add("ada", [create_skeleton(ADA)])
            gallery.forget("cleo")

    thread = threading.Thread(target=change_gallery)
    thread.start()
    try:
        names = [play(recogniser, BEN, track, track + 0.3, track) for track in range(60)]
    finally:
        stop.set()
        thread.join()
    assert names == [["ben"]] * 60


def test_commands_take_effect_in_a_running_recogniser_and_survive_its_save(gallery, tmp_path):
    path, plugin = tmp_path / "gallery", ("--plugin", "tests.fakes")
    gallery.save(path)
    gallery = Gallery.load(path, plugins=["tests.fakes"])
    recogniser = Recogniser(gallery)
    play(recogniser, CLEO, 0, 1)
    recogniser.enrol_track(0, "cleo")
    assert run_perception("rename", "ben", "Benjamin", "--gallery", path, *plugin).exit_code == 0
    assert play(recogniser, BEN, 1, 2, track=1) == ["Benjamin"]
    assert run_perception("forget", "ada", "--gallery", path, *plugin).exit_code == 0
    gallery.save(path)
    assert Gallery.load(path).names == ("Benjamin", "cleo")
    assert run_perception("merge", "cleo", "benjamin", "--gallery", path, *plugin).exit_code == 0
    assert set(recogniser.get_belief(0)) == {"Benjamin", None}


def test_default_methods_learn_a_track_and_revise_a_wrong_one():
    gallery = Gallery()
    for name in ("Gus", "Omar"):
        for path in people(SAMPLES / "enroll")[name]:
            gallery.add(name, read_encounter(path))
    recogniser = Recogniser(gallery)

    def show_photo(path, start_s, end_s, track):
        (photo,) = read_encounter(SAMPLES / path)
        ticks = range(to_ticks(start_s), to_ticks(end_s), to_ticks(0.25))
        decisions = [recogniser.observe(replace(photo, tick=tick, track=track)) for tick in ticks]
        return [decision.person for decision in decisions if decision]

    assert show_photo("probe/Gus/photo1.jpg", 0, 2, 1) + show_photo("probe/Omar/photo1.jpg", 2, 12, 1) == [
        "Gus",
        "Omar",
    ]
    for index in (1, 2):
        assert not any(show_photo(f"enroll/Luis/photo{index}.jpg", 11 + index, 12 + index, 2))
    for audio in read_encounter(SAMPLES / "enroll/Luis/speech.flac"):
        recogniser.observe(replace(audio, tick=to_ticks(14) + audio.tick, track=2))
    recogniser.enrol_track(2, "Luis")
    assert gallery.count_recordings()["Luis"] == {"face": 1, "voice": 1}
    assert show_photo("probe/Luis/photo1.jpg", 30, 32, 3) == ["Luis"]


class LiveGalleryMachine(RuleBasedStateMachine):
    """Interleaves observations, clock steps and gallery changes. A track always shows the same person."""

    people = st.integers(0, 4)

    def __init__(self):
        super().__init__()
        self.gallery = Gallery(create_settings())
        self.recogniser = Recogniser(self.gallery)
        self.names = {}
        self.tick = self.name_count = 0

    def create_observation(self, person, track=0):
        return create_skeleton(1.0 + 0.5 * person, self.tick, track)

    def create_name(self):
        self.name_count += 1
        return f"person {self.name_count}"

    def check_track(self, person, track, decision):
        for answer in (decision, self.recogniser.get_decision(track)):
            assert answer is None or answer.person in (None, self.names.get(person))
        belief = self.recogniser.get_belief(track)
        assert set(belief) == {*self.names.values(), None}
        assert sum(belief.values()) == pytest.approx(1)

    @rule(person=people, visit=st.integers(0, 1), frame_count=st.integers(1, 8))
    def observe_person(self, person, visit, frame_count):
        track = f"{person}/{visit}"
        for _ in range(frame_count):
            self.tick += to_ticks(0.5)
            self.check_track(person, track, self.recogniser.observe(self.create_observation(person, track)))
        if person in self.names:
            assert self.recogniser.get_decision(track).person == self.names[person]

    @rule(step_s=st.sampled_from([-3600, -60, -1, 5, 59, 61, 86400]))
    def step_clock(self, step_s):
        self.tick += to_ticks(step_s)

    @rule(person=people)
    def add_person(self, person):
        self.gallery.add(self.names.setdefault(person, self.create_name()), [self.create_observation(person)])

    @rule(person=people)
    def forget_person(self, person):
        if person in self.names:
            self.gallery.forget(self.names.pop(person))

    @rule(person=people)
    def rename_person(self, person):
        if person in self.names:
            self.gallery.rename(self.names[person], new_name := self.create_name())
            self.names[person] = new_name

    @rule(person=people)
    def merge_person_into_a_duplicate(self, person):
        if person in self.names:
            self.gallery.add(new_name := self.create_name(), [self.create_observation(person)])
            self.gallery.merge(self.names[person], new_name)
            self.names[person] = new_name

    @precondition(lambda self: self.recogniser.tracks)
    @rule(data=st.data(), action=st.sampled_from(["end", "advance", "enrol"]))
    def act_on_track(self, data, action):
        track = data.draw(st.sampled_from(self.recogniser.tracks))
        person = int(track[0])
        if action == "end":
            self.recogniser.end(track)
        elif action == "advance":
            self.check_track(person, track, self.recogniser.advance(track, self.tick))
        else:
            self.recogniser.enrol_track(track, self.names.setdefault(person, self.create_name()))


TestLiveGallery = LiveGalleryMachine.TestCase
TestLiveGallery.settings = settings(stateful_step_count=30)
