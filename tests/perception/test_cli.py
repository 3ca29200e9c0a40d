import csv
import shutil

import pytest
from PIL import Image

from perception.gallery import Gallery
from perception.locations import SAMPLES, get_real_people_cache_directory
from sim.scenario.load import read_scenario
from sim.scenario.schema import Scenario
from tests.commands import run_perception, start_process, wait_for_process

NAMES = sorted(path.name for path in (SAMPLES / "enroll").iterdir())
FIRST, SECOND, THIRD = NAMES
PLUGIN_OPTIONS = [
    *("--set", "perception.pathways.head.use=tests.fakes:HeadHeightPathway"),
    *("--set", "perception.units.near={use: 'tests.fakes:HeightDistanceUnit', feature: height}"),
    *("--set", "perception.modalities=[body]"),
]


@pytest.fixture(scope="module")
def shared_gallery(tmp_path_factory):
    path = tmp_path_factory.mktemp("gallery") / "people.gallery"
    assert run_perception("enroll", SAMPLES / "enroll", "--gallery", path).exit_code == 0
    return path


@pytest.fixture
def gallery(shared_gallery, tmp_path):
    return shutil.copy(shared_gallery, tmp_path / "copy.gallery")


def create_directory(root, files):
    """Create `files`, which map a relative path to bytes or to the path of a bundled sample."""
    for name, source in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(source if isinstance(source, bytes) else (SAMPLES / source).read_bytes())
    return root


def create_multimodal_encounter(name, root):
    files = ("photo1.jpg", "speech.flac", "walk1/skeleton.csv")
    return create_directory(root, {file.rpartition("/")[2]: f"probe/{name}/{file}" for file in files})


def test_identify_names_enrolled_people_but_not_a_stranger(shared_gallery, tmp_path):
    paths = [create_multimodal_encounter(name, tmp_path / name) for name in (*NAMES, "Stranger")]
    records = run_perception("identify", *paths, "--gallery", shared_gallery, "--json").json
    assert [record["person"] for record in records] == [*NAMES, None]
    assert records[0]["confidence"] >= 0.95
    assert records[0]["candidates"][0]["person"] == FIRST


def test_evaluate_counts_strangers_separately(shared_gallery, tmp_path):
    summary = run_perception(
        "evaluate", SAMPLES / "probe", "--gallery", shared_gallery, "--json", "--out", tmp_path
    ).json
    assert (summary["trials"], summary["gallery_size"], summary["stranger_named"]) == (12, 3, 0)
    assert summary["cmc"][-1] == 1
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_modality_is_evaluated_on_its_own_probes_and_failure_to_acquire_is_a_miss(shared_gallery, tmp_path):
    probes = shutil.copytree(SAMPLES / "probe", tmp_path / "probe")
    Image.new("L", (200, 200), 128).save(probes / FIRST / "wall.png")
    modalities = run_perception("evaluate", probes, "--gallery", shared_gallery, "--json").json["modalities"]
    assert (modalities["face"]["trials"], modalities["face"]["rank1"], modalities["voice"]["trials"]) == (
        4,
        0.75,
        3,
    )
    assert "binding" not in run_perception("evaluate", probes, "--gallery", shared_gallery).stdout


def test_one_photo_suffices_and_system_files_are_ignored(tmp_path):
    system_files = dict.fromkeys(["007/.DS_Store", "007/._x.jpg", "007/Thumbs.db", ".DS_Store"], b"\0")
    people = create_directory(
        tmp_path / "people", {"007/PHOTO.JPG": f"enroll/{FIRST}/photo1.jpg", **system_files}
    )
    result = run_perception("enroll", people, "--gallery", tmp_path / "gallery")
    assert (result.exit_code, result.stderr) == (0, "")
    probes = (
        people / "007/PHOTO.JPG",
        SAMPLES / "probe/Stranger/photo1.jpg",
        SAMPLES / "probe/Stranger/speech.flac",
    )
    records = run_perception("identify", *probes, "--gallery", tmp_path / "gallery", "--json").json
    assert [record["person"] for record in records] == ["007", None, None]


def test_enroll_rejects_the_directory_of_a_single_person(tmp_path):
    result = run_perception("enroll", SAMPLES / "enroll" / FIRST, "--gallery", tmp_path / "gallery")
    assert (result.exit_code, "one person's directory" in result.stderr) == (2, True)
    assert not (tmp_path / "gallery").exists()


def test_enroll_reports_and_skips_a_photo_outside_any_person_directory(tmp_path):
    people = shutil.copytree(SAMPLES / "enroll", tmp_path / "people")
    shutil.copy(people / FIRST / "photo1.jpg", people / "team.jpg")
    result = run_perception("enroll", people, "--gallery", tmp_path / "gallery")
    assert (result.exit_code, "team.jpg: it is in no person's directory" in result.stderr) == (0, True)
    assert list(Gallery.load(tmp_path / "gallery").names) == NAMES


def test_enroll_reports_an_unreadable_file_and_enrols_the_rest(gallery, tmp_path):
    files = {"New/a.jpg": "probe/Stranger/photo1.jpg", "New/b.jpg": b"no photo"}
    result = run_perception("enroll", create_directory(tmp_path / "people", files), "--gallery", gallery)
    assert result.exit_code == 2
    assert "b.jpg" in result.stderr
    assert Gallery.load(gallery).names == (*NAMES, "New")


def test_enroll_does_not_overwrite_a_file_that_is_not_a_gallery(tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert run_perception("enroll", SAMPLES / "enroll", "--gallery", tmp_path / "notes").exit_code == 2
    assert (tmp_path / "notes").read_text() == "mine"


def test_gallery_preset_cannot_change(gallery):
    result = run_perception("enroll", SAMPLES / "enroll", "--gallery", gallery, "--preset", "paper")
    assert (result.exit_code, "new gallery" in result.stderr) == (2, True)


def test_forget_removes_the_person_and_the_cache_of_real_people(gallery, tmp_path):
    create_directory(get_real_people_cache_directory(), {"entry": b"scores"})
    assert run_perception("forget", SECOND, "--gallery", gallery).exit_code == 0
    shutil.copytree(SAMPLES / "enroll", tmp_path / "others", ignore=shutil.ignore_patterns(SECOND))
    run_perception("enroll", tmp_path / "others", "--gallery", tmp_path / "expected")
    assert gallery.read_bytes() == (tmp_path / "expected").read_bytes()
    assert not get_real_people_cache_directory().exists()
    assert [record["person"] for record in run_perception("list", "--gallery", gallery, "--json").json] == [
        FIRST,
        THIRD,
    ]


def test_concurrent_enrolments_lose_nobody(tmp_path):
    directories = [
        create_directory(
            tmp_path / name, {f"{name}/{index}.jpg": f"enroll/{name}/photo{index}.jpg" for index in (1, 2)}
        )
        for name in NAMES
    ]
    processes = [
        start_process("perception", "enroll", path, "--gallery", tmp_path / "gallery") for path in directories
    ]
    assert [wait_for_process(process).exit_code for process in processes] == [0, 0, 0]
    assert sorted(Gallery.load(tmp_path / "gallery").names) == NAMES


def test_names_are_escaped_in_the_page_and_the_tables(tmp_path):
    files = {"<b>x/a.jpg": f"enroll/{FIRST}/photo1.jpg", "=1+1/a.jpg": f"enroll/{SECOND}/photo1.jpg"}
    people = create_directory(tmp_path / "people", files)
    run_perception("enroll", people, "--gallery", tmp_path / "gallery")
    run_perception("evaluate", people, "--gallery", tmp_path / "gallery", "--out", tmp_path / "out")
    assert "<b>x" not in (tmp_path / "out/report.html").read_text()
    rows = csv.DictReader((tmp_path / "out/trials.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row["subject"] for row in rows] == ["<b>x", "'=1+1"]


def test_plugin_is_used_only_when_an_option_names_it(tmp_path):
    gallery_option = ("--gallery", tmp_path / "gallery")
    assert run_perception("enroll", SAMPLES / "enroll", *gallery_option, *PLUGIN_OPTIONS).exit_code == 0
    assert (
        Gallery.load(tmp_path / "gallery", plugins=["tests.fakes"]).get_snapshot().get_coverage("near").all()
    )
    assert run_perception("list", *gallery_option).stdout.startswith(f"{FIRST}: 3 body")
    probe = SAMPLES / "probe" / FIRST / "walk1"
    for command in (("identify", probe), ("enroll", SAMPLES / "enroll"), ("forget", THIRD)):
        result = run_perception(*command, *gallery_option)
        assert (result.exit_code, "pass --plugin tests.fakes" in result.stderr) == (2, True)
        assert run_perception(*command, *gallery_option, "--plugin", "tests.fakes").exit_code == 0
    assert run_perception("identify", probe, *gallery_option, *PLUGIN_OPTIONS).exit_code == 0


def test_verify_checks_a_plugin():
    assert "unit near: ok" in run_perception("verify", *PLUGIN_OPTIONS).stdout


@pytest.mark.parametrize("preset", ["paper", "adaptive"])
def test_built_in_components_satisfy_the_contract(preset):
    result = run_perception("verify", "--preset", preset)
    assert result.exit_code == 0, result.stdout


def test_profile_writes_a_cost_model_that_a_scenario_accepts(tmp_path):
    path = tmp_path / "costs.yaml"
    assert run_perception("profile", "--set", "perception.modalities=[body]", "--out", path).exit_code == 0
    measured_costs = read_scenario("exp2_body_first", settings=path).validate(Scenario).perception.costs
    assert measured_costs != read_scenario("exp2_body_first").validate(Scenario).perception.costs
    path.write_text("mine: 1")
    assert run_perception("profile", "--out", path).exit_code == 2
    assert path.read_text() == "mine: 1"
