"""Files that a release stored open in every later one. The files in `formats/` are never regenerated."""

import shutil
from pathlib import Path

import pytest

from perception.common.storage import load_arrays
from perception.gallery import Gallery
from perception.gallery.serialisation import FORMAT_VERSION
from perception.pipeline.registry import COMPONENTS
from perception.settings import load_settings
from sim.study.baselines import Baseline
from tests.commands import run_perception, run_sim

FORMATS = Path(__file__).with_name("formats")
GALLERIES = sorted(FORMATS.glob("*.people"))


@pytest.mark.parametrize("gallery", GALLERIES, ids=lambda path: path.stem)
@pytest.mark.parametrize("probe", ["photo.jpg", "speech.flac", "walk"])
def test_gallery_ranks_its_people_by_every_modality(gallery, probe):
    (record,) = run_perception("identify", FORMATS / "Gus" / probe, "--gallery", gallery, "--json").json
    assert [candidate["person"] for candidate in record["candidates"]] == ["Gus", "Omar"]


@pytest.mark.parametrize("gallery", GALLERIES, ids=lambda path: path.stem)
def test_gallery_lists_its_recordings_by_modality(gallery):
    counts = Gallery.load(gallery).count_recordings()
    assert sorted(counts["Gus"]) == sorted(counts["Omar"]) == ["body", "face", "voice"]


def test_gallery_is_refitted_from_its_samples_and_saved_in_the_current_format(tmp_path):
    gallery = Path(shutil.copy(FORMATS / "adaptive-1.people", tmp_path))
    assert run_perception("forget", "Omar", "--gallery", gallery).exit_code == 0
    (record,) = run_perception("identify", FORMATS / "Gus/photo.jpg", "--gallery", gallery, "--json").json
    assert record["person"] == "Gus"
    stored = load_arrays(gallery, kind="gallery", version=FORMAT_VERSION)
    assert stored.version == FORMAT_VERSION
    assert {spec["use"] for group in stored.header["pipeline"].values() for spec in group.values()} <= set(
        COMPONENTS
    )


def test_baseline_keeps_its_trials():
    outcomes = Baseline.load(FORMATS / "baseline-1.json").outcomes
    assert list(outcomes.labels) == ["correct", "misidentified", "undecided", "stranger_rejected"]
    assert outcomes.censored_latency_s.tolist() == [1.25, 0.5, 4.0, 3.1]


def test_settings_file_keeps_its_values():
    settings = load_settings(FORMATS / "settings-1.yaml")
    assert (settings.binder.threshold, settings.costs.pathways["face_adaptive"]) == (0.97, 0.02)


def test_run_directory_can_be_replayed(tmp_path):
    run_directory = shutil.copytree(FORMATS / "run-1", tmp_path / "run")
    result = run_sim("replay", run_directory, 1, "--no-open")
    assert result.exit_code in (0, 1), result.stderr  # a later release may decide differently, and reports it
    assert "Trial 1 " in result.stdout
    assert (run_directory / "trial_1.html").is_file()
