from collections import Counter

import numpy as np
import pytest

from benchmarks.composites import CompositeScene, Walker, cut_card
from benchmarks.tracking import draw_scenes
from perception.clock import to_ticks
from perception.common.errors import InputError
from perception.files.folders import read_encounter
from perception.files.sources import open_source
from perception.gallery import Gallery
from perception.identification import identify_faces
from perception.locations import SAMPLES
from perception.messages import AudioMessage, DepthMessage, ImageMessage
from perception.observations import Photo
from perception.pipeline.scores import MatchScores, apply_association
from perception.scene.recogniser import SceneRecogniser
from perception.settings import Settings
from tests.commands import run_perception
from tests.media import write_bag, write_video

SETTINGS = Settings(modalities=["face"])
SIZE = (640, 360)


def create_gallery(*names):
    gallery = Gallery(SETTINGS)
    for name in names:
        for path in sorted((SAMPLES / "enroll" / name).glob("*.jpg")):
            gallery.add(name, read_encounter(path))
    return gallery


def get_card(name, face_px=70):
    return cut_card(SAMPLES / "probe" / name / "photo1.jpg", face_px)


def compose_frame(*cards):
    """Return a frame with `cards` side by side. None leaves a gap."""
    pixels = np.full((SIZE[1], SIZE[0], 3), 120, np.uint8)
    for index, card in enumerate(cards):
        if card is not None:
            pixels[100 : 100 + len(card), 40 + 200 * index :][:, : len(card)] = card
    return pixels


def play_frame(scene, pixels, start_s, end_s):
    times_s = np.arange(start_s, end_s, 0.1)
    return [
        event for time_s in times_s for event in scene.process(ImageMessage(pixels, tick=to_ticks(time_s)))
    ]


def play_messages(gallery, messages):
    scene = SceneRecogniser(gallery)
    for message in messages:
        scene.process(message)
    scene.finish()
    return scene.records


def get_answers(records):
    return [record.identity.person or record.identity.outcome for record in records]


@pytest.fixture(scope="module")
def gallery():
    return create_gallery("Gus", "Luis", "Omar")


@pytest.fixture(scope="module")
def crossing():
    """Gus and a stranger cross twice at the same height, and are out of view in between."""
    walkers = [
        Walker(name, [get_card(name), get_card(name, 55)], phase, period_s=7, row=0.5)
        for name, phase in (("Gus", 0.2), ("Stranger", 1.2))
    ]
    return CompositeScene(walkers, SIZE, duration_s=5.5)


def test_faces_keep_their_answers_through_crossing_and_return(gallery, crossing):
    records = play_messages(gallery, crossing.iterate_frames())
    counts = crossing.score_records(records, gallery.names)
    assert counts["wrong"] == 0
    assert counts["right"] >= 0.9 * sum(counts.values())
    assert sorted(get_answers(records)) == ["Gus", "unknown"]


def test_video_and_bag_of_one_scene_agree(gallery, crossing, tmp_path):
    frames = [message.pixels for message in crossing.iterate_frames()]
    results = []
    for path in (write_video(tmp_path / "scene.mp4", frames), write_bag(tmp_path / "scene", frames)):
        with open_source(path) as source:
            results.append(sorted(play_messages(gallery, source), key=lambda record: record.identity.outcome))
    video, bag = results
    assert get_answers(video) == get_answers(bag) == ["Gus", "unknown"]
    for video_record, bag_record in zip(video, bag, strict=True):
        assert video_record.start_s == pytest.approx(bag_record.start_s, abs=0.2)
        assert video_record.end_s == pytest.approx(bag_record.end_s, abs=0.2)


def test_face_that_replaces_another_does_not_inherit_its_name(gallery):
    scene = SceneRecogniser(gallery)
    play_frame(scene, compose_frame(get_card("Gus")), 0, 2)
    play_frame(scene, compose_frame(get_card("Stranger")), 2, 7)
    assert [view.identity.outcome for view in scene.get_views()] == ["unknown"]


def test_two_faces_in_view_never_hold_one_name(gallery):
    scene, card = SceneRecogniser(gallery), get_card("Gus")
    play_frame(scene, compose_frame(card), 0, 1.5)
    assert [view.identity.person for view in scene.get_views()] == ["Gus"]
    for index in range(15, 40):
        scene.process(ImageMessage(compose_frame(card, card), tick=to_ticks(index / 10)))
        assert [view.identity.person for view in scene.get_views()].count("Gus") <= 1
    assert len(scene.get_views()) == 2


def test_events_follow_a_visit_and_a_clock_jump_ends_it(gallery):
    scene, pixels = SceneRecogniser(gallery), compose_frame(get_card("Luis"))
    events = [
        *play_frame(scene, pixels, 100, 101.5),
        *play_frame(scene, compose_frame(), 101.5, 103),
        *play_frame(scene, compose_frame(None, None, get_card("Luis", 55)), 103, 104.5),
        *play_frame(scene, pixels, 40, 41.5),
    ]
    assert [(event.track, event.kind) for event in events] == [
        *((1, kind) for kind in ("started", "identified", "lost", "resumed", "ended")),
        (2, "started"),
        (2, "identified"),
    ]
    assert events[-1].identity.person == "Luis"


def test_stranger_is_enrolled_from_a_track_while_the_scene_runs():
    scene, pixels = SceneRecogniser(Gallery(SETTINGS)), compose_frame(get_card("Stranger"))
    play_frame(scene, pixels, 0, 2)
    scene.recogniser.enrol_track(1, "Dana")
    events = play_frame(scene, compose_frame(get_card("Stranger"), get_card("Gus")), 2, 4)
    assert {event.track: event.identity.person for event in events} == {1: "Dana", 2: None}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (ImageMessage(np.zeros((9, 9, 3)), tick=0), "pixels must be uint8"),
        (ImageMessage(np.zeros((9, 9, 4), np.uint8), tick=0), r"got uint8 of shape \(9, 9, 4\)"),
        (ImageMessage(np.zeros((9, 9), np.uint8), tick=0.5), "tick must be an integer"),
        (ImageMessage(np.zeros((9, 9), np.uint8), tick=0, sensor="rear"), "one sensor of each kind"),
        (DepthMessage(np.zeros((9, 9), np.uint16), tick=0), "depth_m must be floating point"),
        (AudioMessage(np.full((9, 1), np.nan), 16_000, tick=0), "samples must be finite"),
        (Photo(np.zeros((9, 9), np.uint8)), "got Photo"),
    ],
)
def test_invalid_message_is_refused(gallery, message, expected):
    scene = SceneRecogniser(gallery)
    scene.process(ImageMessage(np.zeros((1, 1), np.uint8), tick=0))
    with pytest.raises(InputError, match=expected):
        scene.process(message)


def test_uncertain_association_bounds_the_evidence():
    match = MatchScores("unit", 0, np.array([30.0, -30, 0]), np.array([True, True, False]), 1.0)
    assert apply_association(match, 1) is match
    evidence = [apply_association(match, probability).scores for probability in (0.99, 0.9, 1e-9)]
    assert 7 > evidence[0][0] > evidence[1][0] > 1
    assert evidence[2] == pytest.approx(0, abs=1e-6)


def test_every_face_of_a_photo_is_identified(gallery):
    photo = Photo(compose_frame(get_card("Omar"), get_card("Stranger"), get_card("Gus")))
    results = sorted(identify_faces(gallery, photo), key=lambda result: result[0].box)
    assert [identification.person for _, identification in results] == ["Omar", None, "Gus"]


def test_equal_matches_in_one_photo_are_undecided(gallery):
    results = identify_faces(gallery, Photo(compose_frame(get_card("Gus"), None, get_card("Gus"))))
    assert [identification.why for _, identification in results] == ["another face also matches Gus"] * 2


def test_enroll_takes_a_video_of_one_person_or_a_chosen_track(tmp_path):
    (tmp_path / "people/Luis").mkdir(parents=True)
    write_video(tmp_path / "people/Luis/clip.mp4", [compose_frame(get_card("Luis"))] * 20)
    frames = [compose_frame(get_card("Gus"))] * 15 + [compose_frame(get_card("Gus"), get_card("Omar"))] * 30
    pair, options = write_video(tmp_path / "pair.mp4", frames), ("--gallery", tmp_path / "people.gallery")
    assert run_perception("enroll", tmp_path / "people", *options).exit_code == 0
    ambiguous = run_perception("enroll", pair, "--name", "Omar", *options)
    assert (ambiguous.exit_code, "--track ID" in ambiguous.stderr) == (2, True)
    assert run_perception("enroll", pair, "--name", "Omar", "--track", 2, *options).exit_code == 0
    photos = [SAMPLES / "enroll" / name / "photo2.jpg" for name in ("Luis", "Omar", "Gus")]
    results = run_perception("identify", *photos, *options, "--json").json
    assert [result["person"] for result in results] == ["Luis", "Omar", None]


def score_real_scenes(directory, gallery_size, scene_count, seed):
    counts = Counter()
    for gallery, scene in draw_scenes(directory, SETTINGS, gallery_size, scene_count, seed):
        counts.update(scene.score_records(play_messages(gallery, scene.iterate_frames()), gallery.names))
    return {outcome: count / counts.total() for outcome, count in counts.items()}


def test_real_faces_are_tracked_and_never_misnamed(real_data):
    shares = score_real_scenes(real_data / "faces_orl", 10, 1, seed=1)
    assert shares["untracked"] <= 0.05
    assert shares["wrong"] == 0 < shares["right"]


@pytest.mark.slow
def test_real_faces_are_right_for_nine_tenths_of_their_time(real_data):
    shares = score_real_scenes(real_data / "faces_orl", 20, 5, seed=0)
    assert shares["right"] >= 0.9
    assert shares["wrong"] <= 0.01
