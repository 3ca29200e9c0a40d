"""End-to-end tests of the methods in perception/face/methods.yaml."""

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from benchmarks.face_stress import draw_mask, draw_sunglasses, load_recordings
from benchmarks.protocol import Experiment, extract_enrolment_features, extract_probe_features
from benchmarks.real_sets import list_gallery_sizes, load_experiment
from perception.files.photos import read_photo
from perception.gallery import Gallery
from perception.identification import identify
from perception.observations import Photo
from perception.settings import Settings


def build_gallery(render_portrait, person_count, session_count, preset="adaptive"):
    gallery = Gallery(Settings(preset=preset, modalities=["face"]))
    for person_index in range(person_count):
        for session_index in range(session_count):
            assert gallery.add(str(person_index), [Photo(render_portrait(person_index, session_index))])
    return gallery


@pytest.mark.parametrize(("preset", "min_correct_count"), [("paper", 4), ("adaptive", 6)])
def test_identifies_synthetic_people_across_sessions(render_portrait, preset, min_correct_count):
    gallery = build_gallery(render_portrait, 6, 3, preset)
    probes = [Photo(render_portrait(person_index, 9, x_m=2.5)) for person_index in range(6)]
    predictions = [identify(gallery, [probe]).evidence.argmax() for probe in probes]
    assert np.sum(predictions == np.arange(6)) >= min_correct_count


def test_single_sample_gallery_rejects_strangers(render_portrait):
    gallery = build_gallery(render_portrait, 1, 1)
    probes = [Photo(render_portrait(person_index, 0, x_m=1.7)) for person_index in range(6)]
    assert [identify(gallery, [probe]).person for probe in probes] == ["0", None, None, None, None, None]


def test_identifies_greyscale_and_exif_rotated_12_megapixel_copies(render_portrait, tmp_path):
    gallery, pixels = build_gallery(render_portrait, 3, 3), render_portrait(1, 0, x_m=1)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    large = np.pad(cv2.resize(pixels, (1500, 1500)), ((500, 2000), (1200, 300), (0, 0)), constant_values=160)
    Image.fromarray(np.rot90(large)).save(tmp_path / "rotated.jpg", exif=exif)
    Image.fromarray(pixels).convert("L").save(tmp_path / "grey.png")
    assert [identify(gallery, [read_photo(path)]).person for path in tmp_path.iterdir()] == ["1", "1"]


@pytest.mark.parametrize("disguise", [draw_mask, draw_sunglasses])
def test_shared_disguise_neither_names_strangers_nor_rejects_the_enrolled(render_portrait, disguise):
    gallery = Gallery(Settings(modalities=["face"]))
    for session_index in range(3):
        gallery.add("0", [Photo(disguise(render_portrait(0, session_index)))])
        gallery.add("1", [Photo(render_portrait(1, session_index))])
    results = [identify(gallery, [Photo(disguise(render_portrait(index, 9, x_m=1.7)))]) for index in range(6)]
    assert results[0].person == "0"
    assert results[1].person == "1" or results[1].outcome == "undecided"
    assert [result.person for result in results[2:]] == [None] * 4


@pytest.mark.parametrize("case", ["face_mask", "face_rotated"])
def test_reported_cases_give_the_right_result(real_data, case):
    gallery, directory = Gallery(Settings(modalities=["face"])), real_data.parent / "cases" / case
    for path in sorted(directory.glob("enroll/*/*")):
        gallery.add(path.parent.name, [read_photo(path)])
    for path in directory.glob("probe/*/*"):
        expected = path.parent.name if path.parent.name in gallery.names else None
        assert identify(gallery, [read_photo(path)]).person == expected, path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "min_rank1", "min_correct_rate"),
    [("faces_orl", 0.99, 0.9), ("faces_yale", 0.99, 0.72), ("faces_lfw", 0.75, 0.35)],
)
def test_adaptive_meets_accuracy_targets(real_data, dataset, min_rank1, min_correct_rate):
    experiment = load_experiment(dataset, "adaptive")
    results = [experiment.run_open_set(size) for size in list_gallery_sizes(experiment)]
    assert results[0].rank1 >= min_rank1
    assert results[0].correct_rate >= min_correct_rate
    assert np.nanmax([result.fpir for result in results]) <= 0.01
    assert max(result.rejection_rate for result in results) <= 0.02


@pytest.mark.slow
@pytest.mark.parametrize("case", ["orl-20px", "yale-20px"])
def test_adaptive_ranks_small_faces_first(real_data, case):
    settings, (enrolment, probes) = Settings(modalities=["face"]), load_recordings(case)
    experiment = Experiment(
        settings, extract_enrolment_features(settings, enrolment), extract_probe_features(settings, probes)
    )
    assert experiment.run_closed_set().rank1 >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize(("dataset", "reference_rank1"), [("faces_orl", 0.861), ("faces_yale", 0.857)])
def test_paper_method_reaches_reference_rank1(real_data, dataset, reference_rank1):
    assert load_experiment(dataset, "paper").run_closed_set().rank1 >= reference_rank1 - 0.03
