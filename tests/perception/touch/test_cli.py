import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from perception.evaluation.touch.model import load_model
from perception.observations import Pressure
from perception.touch import units
from tests.commands import run_perception
from tests.perception.touch.factories import GESTURES, create_captures, write_captures


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory):
    """A directory with train.csv, test.csv and a trained default model."""
    directory = tmp_path_factory.mktemp("touch")
    write_captures(directory / "train.csv", create_captures("ABC", repeats=3))
    write_captures(directory / "test.csv", create_captures("DE", seed=1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(units, "_TREE_COUNT", 15)
        result = run_perception("touch", "train", directory / "train.csv", "--model", directory / "model")
    assert result.exit_code == 0, result.stderr
    return directory


@pytest.fixture
def run_touch(working_directory, monkeypatch):
    monkeypatch.chdir(working_directory)
    return lambda command: run_perception("touch", *command.split())


def test_evaluate_reports_accuracy_and_writes_confusion_figure(run_touch):
    summary = run_touch("evaluate test.csv --model model --json --out out").json
    assert (summary["accuracy"], summary["captures"], summary["gestures"]) == (1, 12, list(GESTURES))
    assert summary["confusion"] == [[4, 0, 0], [0, 4, 0], [0, 0, 4]]
    assert summary["accuracy_interval"][0] < 0.75
    with Image.open("out/confusion.png") as image:
        assert image.format == "PNG"
    assert {path.suffix for path in Path("out").glob("confusion.*")} == {".png", ".pdf", ".svg"}


@pytest.mark.parametrize(("duration_s", "rate_hz"), [(0.6, 135), (20, 30)])
def test_classify_accepts_unlabelled_captures_of_other_duration_and_rate(run_touch, duration_s, rate_hz):
    captures = create_captures("F", repeats=1, duration_s=duration_s, rate_hz=rate_hz, seed=2)
    write_captures(Path("new.csv"), captures, labelled=False)
    records = run_touch(f"classify new.csv --model model --rate {rate_hz} --json").json
    assert tuple(record["gesture"] for record in records) == GESTURES


def test_classify_prints_one_line_per_capture(run_touch):
    lines = run_touch("classify test.csv --model model").stdout.splitlines()
    assert len(lines) == 12
    assert lines[0].startswith("test.csv:2: hold (confidence ")


def test_stream_decides_before_end_of_capture(run_touch):
    write_captures(Path("long.csv"), create_captures("F", repeats=1, duration_s=8, seed=2), labelled=False)
    records = run_touch("classify long.csv --model model --stream --json").json
    assert tuple(record["gesture"] for record in records) == GESTURES
    assert all(record["answered_s"] < 3 and record["confidence"] >= 0.95 for record in records)


def test_touch_shorter_than_one_frame_has_zero_probabilities(working_directory):
    model = load_model(working_directory / "model")
    assert not model.predict_probabilities(Pressure(np.ones((1, 8, 8)), 500)).any()


def test_untrained_gesture_counts_as_error_and_is_not_parsed_as_markup(run_touch):
    write_captures(Path("untrained.csv"), [replace(create_captures("F")[0], gesture="[/b]poke")])
    result = run_touch("evaluate untrained.csv --model model")
    assert "Accuracy 0.0 % on 1 capture " in result.stdout
    assert "[/b]poke" in result.stdout


def test_cross_validation_tests_each_capture_once(run_touch):
    summary = run_touch("cross-validate test.csv --method paper --json").json
    assert np.sum(summary["confusion"], axis=1).tolist() == [4, 4, 4]
    assert list(summary["subjects"]) == ["D", "E"]


def test_network_training_logs_epochs_and_removes_temporary_checkpoint(run_touch):
    pytest.importorskip("torch")
    result = run_touch("train test.csv --model net/model --method gm-lstm --epochs 2")
    assert "epoch 2 of 2" in result.stderr
    assert [path.name for path in Path("net").iterdir()] == ["model"]
    assert run_touch("evaluate test.csv --model net/model --json").json["captures"] == 12
    assert "needs the whole capture" in run_touch("classify test.csv --model net/model --stream").stderr


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("cross-validate test.csv --method gm-lstm --checkpoints kept/checkpoints", "gm-lstm-2"),
        ("tables test.csv --hold-out E --out kept", "table1-lrcn"),
    ],
)
def test_foreign_checkpoint_of_a_later_network_is_refused_before_training(run_touch, command, name):
    pytest.importorskip("torch")
    path = Path(f"kept/checkpoints/{name}.checkpoint")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("user data")
    result = run_touch(f"{command} --epochs 1")
    assert (result.exit_code, path.read_text()) == (2, "user data")
    assert result.stderr.startswith(f"error: {path}")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv --model m", "absent.csv: cannot be read"),
        ("train test.csv --model m --method cnn3", "did you mean 'cnn3d'"),
        ("train test.csv --model m --dropout 0.2", "gm-lstm, lrcn, cnn3d, got 'adaptive'"),
        ("train test.csv --model m --method cnn3d --maps 8-16", "four integers"),
        ("train test.csv --model m --rate nan", "not a number"),
        ("train test.csv --model train.csv", "refusing to overwrite"),
        ("train test.csv --model train.csv/m", "not a writable directory"),
        ("train test.csv --model m --checkpoint m", "must be different files"),
        ("evaluate test.csv --model test.csv", "not a touch model file"),
        ("cross-validate test.csv --folds 3", "at least 3 subjects, got 2"),
        ("tables test.csv --out t", "exactly one of TEST and --hold-out"),
        ("tables test.csv --hold-out Z --out t", "no subject 'Z'"),
        ("tables test.csv --hold-out D,E --out t", "at least 1 subject for training"),
    ],
)
def test_invalid_input_prints_error_and_exits_with_2(run_touch, command, message):
    result = run_touch(command)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.slow
def test_tables_writes_all_rows_and_one_checkpoint_per_network(run_touch):
    assert run_touch("tables test.csv --hold-out E --epochs 1 --out tables").exit_code == 0
    rows = list(csv.DictReader(Path("tables/tables.csv").read_text().splitlines()))
    assert np.bincount([int(row["table"]) for row in rows]).tolist() == [0, 2, 3, 4, 3, 10, 1]
    assert sum(bool(row["accuracy"]) for row in rows) == 17
    assert len(list(Path("tables/checkpoints").iterdir())) == 12
