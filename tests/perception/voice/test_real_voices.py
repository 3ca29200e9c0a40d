from functools import cache

import pytest

from benchmarks.real_sets import load_experiment
from perception.files.audio import read_audio
from perception.identification import identify

BELOW_TARGET = pytest.mark.xfail(strict=True, reason="channel compensation costs accuracy within one session")


@pytest.mark.parametrize(
    ("dataset", "method", "min_rank1"),
    [
        ("voices_fsdd", "paper", 0.91),
        ("voices_fsdd", "adaptive", 0.96),
        pytest.param("voices_libri", "paper", 0.954, marks=pytest.mark.slow),
        pytest.param("voices_libri", "adaptive", 0.985, marks=[pytest.mark.slow, BELOW_TARGET]),
        pytest.param("voices_fsdd", "resemblyzer", 0.98, marks=pytest.mark.slow),
        pytest.param("voices_libri", "resemblyzer", 0.99, marks=pytest.mark.slow),
    ],
)
def test_rank_1_reaches_target(real_data, dataset, method, min_rank1):
    assert load_experiment(dataset, method).run_closed_set().rank1 >= min_rank1


@cache
def run_open_set(dataset, gallery_size):
    return load_experiment(dataset, "adaptive").run_open_set(gallery_size)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "gallery_size", "min_correct_rate"),
    [
        pytest.param("voices_libri", 43, 0.8, marks=BELOW_TARGET),
        ("voices_libri", 3, 0.6),
        ("voices_libri", 1, 0.6),
        ("voices_fsdd", 3, 0.3),
        ("voices_fsdd", 1, 0.5),
    ],
)
def test_open_set_correct_rate_reaches_target(real_data, dataset, gallery_size, min_correct_rate):
    assert run_open_set(dataset, gallery_size).correct_rate >= min_correct_rate


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "gallery_sizes"),
    [("voices_libri", (43, 3, 1)), ("voices_fsdd", (3, 1)), ("voices_libri_chapters", (15, 3, 1))],
)
def test_fpir_is_at_most_1_percent(real_data, dataset, gallery_sizes):
    assert max(run_open_set(dataset, size).fpir for size in gallery_sizes) <= 0.01


@pytest.mark.slow
def test_sounds_that_are_not_speech_are_not_named(real_data):
    experiment = load_experiment("voices_fsdd", "adaptive")
    galleries = [experiment.build_gallery([name]) for name in experiment.enrolment_features]
    recordings = [list(read_audio(path)) for path in sorted((real_data / "sounds_esc50").glob("*/*"))]
    assert {identify(gallery, recording).person for gallery in galleries for recording in recordings} == {
        None
    }
