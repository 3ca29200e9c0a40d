"""Enrolment resists bystanders, mislabelled files and duplicate names, and says what it changed."""

import shutil

import pytest
from PIL import Image

from perception.files.folders import read_encounter
from perception.gallery import Gallery
from perception.identification import identify
from perception.locations import SAMPLES
from tests.commands import run_perception
from tests.fakes import create_gallery, create_skeleton


@pytest.fixture
def photos(tmp_path):
    """The bundled people, with their photos only."""
    ignore = shutil.ignore_patterns("walk*", "*.flac")
    return shutil.copytree(SAMPLES / "enroll", tmp_path / "people", ignore=ignore)


def write_group_photo(path, small, large):
    """Put two portraits side by side, the second one larger."""
    left, right = (Image.open(SAMPLES / name).convert("RGB") for name in (small, large))
    right = right.resize((round(right.width * 1.25), round(right.height * 1.25)))
    canvas = Image.new("RGB", (left.width + right.width, max(left.height, right.height)), (128, 128, 128))
    canvas.paste(left, (0, (canvas.height - left.height) // 2))
    canvas.paste(right, (left.width, (canvas.height - right.height) // 2))
    path.parent.mkdir(exist_ok=True, parents=True)
    canvas.save(path)
    return path


def identify_probes(gallery, *names):
    paths = [SAMPLES / "probe" / name / "photo1.jpg" for name in names]
    return [
        record["person"] for record in run_perception("identify", *paths, "--gallery", gallery, "--json").json
    ]


def test_group_photo_contributes_the_face_that_matches_the_other_photos(photos, tmp_path):
    write_group_photo(photos / "Gus/a_group.png", "probe/Gus/photo1.jpg", "probe/Stranger/photo1.jpg")
    result = run_perception("enroll", photos, "--gallery", tmp_path / "gallery")
    assert (result.exit_code, result.stderr) == (0, "")
    assert Gallery.load(tmp_path / "gallery").count_recordings()["Gus"] == {"face": 5}
    assert identify_probes(tmp_path / "gallery", "Gus", "Stranger") == ["Gus", None]


def test_ambiguous_only_photo_is_skipped_with_the_reason(photos, tmp_path):
    shutil.rmtree(photos / "Gus")
    path = write_group_photo(photos / "Gus/group.png", "enroll/Gus/photo1.jpg", "probe/Stranger/photo1.jpg")
    result = run_perception("enroll", photos, "--gallery", tmp_path / "gallery")
    assert "group.png: it is ambiguous which of its 2 faces is Gus" in result.stderr
    assert Gallery.load(tmp_path / "gallery").names == ("Luis", "Omar")
    assert Gallery().add("Gus", read_encounter(path)) == 0


def test_bystander_case_names_no_stranger(real_data, tmp_path):
    case = real_data.parent / "cases/face_bystander"
    result = run_perception("enroll", case / "enroll", "--gallery", tmp_path / "gallery")
    assert "with-friend.jpg: it is ambiguous" in result.stderr
    (record,) = run_perception(
        "identify", case / "probe/Stranger/photo1.jpg", "--gallery", tmp_path / "gallery", "--json"
    ).json
    assert record["person"] is None


def test_mislabelled_photo_is_reported_and_left_out(photos, tmp_path):
    shutil.move(photos / "Luis/photo4.jpg", photos / "Gus/wrong.jpg")
    result = run_perception("enroll", photos, "--gallery", tmp_path / "gallery")
    (line,) = result.stderr.splitlines()
    assert "wrong.jpg: it matches Luis far better than the other recordings of Gus" in line
    assert Gallery.load(tmp_path / "gallery").count_recordings()["Gus"] == {"face": 4}


def test_one_person_under_two_names_is_reported(photos, tmp_path):
    (photos / "Gustav").mkdir()
    for index in (3, 4):
        shutil.move(photos / f"Gus/photo{index}.jpg", photos / "Gustav")
    (line,) = run_perception("enroll", photos, "--gallery", tmp_path / "gallery").stderr.splitlines()
    assert line.startswith("warning: Gus and Gustav look like one person")


def test_spellings_of_a_name_are_one_person():
    gallery = create_gallery(José=1.6)
    for index, name in enumerate(["Jose\u0301", "JOSÉ", " josé "]):
        gallery.add(name, [create_skeleton(1.6 + 0.001 * (index + 1))])
    assert gallery.count_recordings() == {"José": {"body": 4}}


def test_enroll_reports_the_settings_that_it_saves(photos, tmp_path):
    command = ("enroll", photos, "--gallery", tmp_path / "gallery")
    assert "Saved" not in run_perception(*command).stdout
    result = run_perception(*command, "--set", "perception.binder.threshold=0.5")
    assert "perception.binder.threshold = 0.5 (was 0.95)" in result.stdout


def test_evaluate_detects_the_enrolled_files(tmp_path):
    gallery_option = ("--gallery", tmp_path / "gallery")
    run_perception("enroll", SAMPLES / "enroll", *gallery_option)
    result = run_perception("evaluate", SAMPLES / "enroll", *gallery_option)
    assert "warning: 24 probes" in result.stderr
    assert "no measure of accuracy" in result.stderr
    probes = shutil.copytree(SAMPLES / "probe", tmp_path / "probe")
    shutil.copy(SAMPLES / "enroll/Gus/speech.flac", probes / "Gus/copy.flac")
    result = run_perception("evaluate", probes, *gallery_option, "--json")
    assert "copy.flac, were used for enrolment, and are left out" in result.stderr
    assert result.json["trials"] == 12


def test_uncertain_result_is_undecided_and_not_unknown():
    gallery = create_gallery(ada=1.6, twin=1.61)
    outcomes = [identify(gallery, [create_skeleton(height_m)]).outcome for height_m in (1.605, 1.8, 2.2)]
    assert outcomes == ["undecided", "undecided", "unknown"]
    assert identify(create_gallery(ada=1.6), [create_skeleton(1.6)]).outcome == "identified"
