"""The `touch` command group. Heavy imports are deferred to keep start-up fast."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from perception.cli.common import PATH, json_option, print_json
from perception.cli.touch_options import (
    add_training_options,
    duration_option,
    epochs_option,
    model_option,
    output_option,
    rate_option,
    seed_option,
)
from perception.common.errors import InputError, suggest_name
from perception.touch.networks.settings import NetworkSettings

if TYPE_CHECKING:
    from perception.evaluation.touch.cross_validation import Prediction

_data_argument = click.argument("data_path", metavar="DATA", type=PATH)


@click.group()
def touch() -> None:
    """Recognise touch gestures on an 8x8 pressure sensor array.

    DATA is a CSV file in the HAART or CoST layout, plain or gzipped, or a directory of such files.
    """


@touch.command("train", short_help="Train a model on labelled captures.")
@_data_argument
@model_option
@add_training_options
@click.option(
    "--checkpoint", "checkpoint_path", type=PATH, help="Network checkpoint to resume from and to keep."
)
@rate_option
def train_model(
    data_path: Path,
    model_path: Path,
    epochs: int | None,
    checkpoint_path: Path | None,
    rate_hz: float | None,
    **settings: Any,
) -> None:
    """Train a model on labelled captures. An interrupted network resumes from its checkpoint."""
    from perception.evaluation.touch.model import check_model_path, save_model
    from perception.evaluation.touch.training import Trainer, TrainingConfig
    from perception.files.touches import read_captures
    from perception.report.touch import show_progress

    config = TrainingConfig(NetworkSettings(**settings), epochs)
    check_model_path(model_path)
    if checkpoint_path and checkpoint_path.resolve() == model_path.resolve():
        raise InputError(f"--checkpoint and --model must be different files, got {model_path} for both")
    captures = list(read_captures(data_path, rate_hz=rate_hz, labelled=True))
    temporary_checkpoint = model_path.with_name(f"{model_path.name}.checkpoint")
    trainer = Trainer(captures, config, progress=show_progress)
    model = trainer.fit(checkpoint_path=checkpoint_path or temporary_checkpoint)
    save_model(model, model_path)
    if config.is_network and not checkpoint_path:
        temporary_checkpoint.unlink(missing_ok=True)
    click.echo(f"Trained on {len(captures):,} captures of {', '.join(model.gestures)}: {model_path}")


@touch.command("evaluate", short_help="Evaluate a model on labelled captures.")
@_data_argument
@model_option
@duration_option
@rate_option
@output_option
@json_option
def evaluate_model(
    data_path: Path,
    model_path: Path,
    observed_duration_s: float | None,
    rate_hz: float | None,
    output_path: Path | None,
    as_json: bool,
) -> None:
    """Evaluate a model on labelled captures: accuracy, its 95 % interval, and the confusion matrix."""
    from perception.evaluation.touch.cross_validation import predict_gestures
    from perception.evaluation.touch.model import load_model
    from perception.files.touches import read_captures

    captures = read_captures(data_path, rate_hz=rate_hz, labelled=True)
    predictions = predict_gestures(load_model(model_path), captures, observed_duration_s=observed_duration_s)
    _report_predictions(predictions, output_path, as_json)


@touch.command("cross-validate", short_help="Cross-validate a method by subject.")
@_data_argument
@add_training_options
@click.option(
    "--folds", "fold_count", type=click.IntRange(2), help="Number of folds. Default: one per subject."
)
@click.option("--checkpoints", "checkpoint_directory", type=PATH, help="Directory for network checkpoints.")
@duration_option
@rate_option
@output_option
@json_option
def cross_validate_method(
    data_path: Path,
    epochs: int | None,
    fold_count: int | None,
    checkpoint_directory: Path | None,
    observed_duration_s: float | None,
    rate_hz: float | None,
    output_path: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Evaluate a method on each subject with a model trained on the other subjects."""
    from perception.evaluation.touch.cross_validation import predict_gestures, train_folds
    from perception.evaluation.touch.training import TrainingConfig
    from perception.files.touches import read_captures
    from perception.report.touch import show_progress

    config = TrainingConfig(NetworkSettings(**settings), epochs)
    captures = list(read_captures(data_path, rate_hz=rate_hz, labelled=True))
    folds = train_folds(
        captures,
        config,
        fold_count=fold_count,
        checkpoint_directory=checkpoint_directory,
        progress=show_progress,
    )
    predictions = (
        prediction
        for model, test_captures in folds
        for prediction in predict_gestures(model, test_captures, observed_duration_s=observed_duration_s)
    )
    _report_predictions(predictions, output_path, as_json)


@touch.command("classify", short_help="Predict the gesture of each capture.")
@click.argument("data_paths", metavar="DATA...", type=PATH, nargs=-1, required=True)
@model_option
@click.option("--stream", is_flag=True, help="Stream each capture, and stop at the first decision.")
@rate_option
@json_option
def classify_files(
    data_paths: tuple[Path, ...], model_path: Path, stream: bool, rate_hz: float | None, as_json: bool
) -> None:
    """Predict the gesture of each capture. Labels are not required."""
    from perception.evaluation.touch.classification import classify_captures
    from perception.evaluation.touch.model import load_model
    from perception.files.touches import read_captures

    captures = (capture for path in data_paths for capture in read_captures(path, rate_hz=rate_hz))
    results = classify_captures(load_model(model_path), captures, stream=stream)
    if as_json:
        print_json([asdict(result) for result in results])
        return
    from perception.report.touch import format_classification

    for result in results:
        click.echo(format_classification(result))


@touch.command("tables", short_help="Replicate the tables of Zhou and Du (2016).")
@_data_argument
@click.argument("test_path", metavar="[TEST]", type=PATH, required=False)
@click.option("--hold-out", metavar="A,B", help="Test on these subjects of DATA instead of a TEST file.")
@click.option(
    "--out",
    "output_path",
    type=PATH,
    required=True,
    help="Output directory for tables.csv, the table6 figure and checkpoints.",
)
@epochs_option
@seed_option
@rate_option
def run_paper_tables(
    data_path: Path,
    test_path: Path | None,
    hold_out: str | None,
    output_path: Path,
    epochs: int | None,
    seed: int,
    rate_hz: float | None,
) -> None:
    """Replicate Tables 1 to 6 of Zhou and Du (2016): train twelve networks on DATA, and test on TEST."""
    from perception.evaluation.touch.paper_tables import replicate_tables
    from perception.files.touches import read_captures
    from perception.report.touch import report_paper_tables, show_progress

    if (test_path is None) == (hold_out is None):
        raise InputError("specify exactly one of TEST and --hold-out")
    captures = list(read_captures(data_path, rate_hz=rate_hz, labelled=True))
    subjects = {capture.subject for capture in captures}
    test_subjects = {name.strip() for name in hold_out.split(",")} if hold_out is not None else set()
    if unknown := sorted(test_subjects - subjects):
        raise InputError(f"{data_path} has no subject '{unknown[0]}'; {suggest_name(unknown[0], subjects)}")
    if test_subjects == subjects:
        raise InputError(f"--hold-out must leave at least 1 subject for training, got all {len(subjects)}")
    test_captures = list(read_captures(test_path, rate_hz=rate_hz, labelled=True)) if test_path else []
    test_captures += [capture for capture in captures if capture.subject in test_subjects]
    results = replicate_tables(
        [capture for capture in captures if capture.subject not in test_subjects],
        test_captures,
        epochs=epochs,
        seed=seed,
        checkpoint_directory=output_path / "checkpoints",
        progress=show_progress,
    )
    report_paper_tables(results, output_path)


def _report_predictions(predictions: Iterable[Prediction], output_path: Path | None, as_json: bool) -> None:
    """Print the summary. `predictions` is lazy, so a bad output directory is reported before any training."""
    from perception.evaluation.touch.cross_validation import summarise_predictions
    from perception.report.output_directory import OutputDirectory
    from perception.report.touch import SUMMARY_FILES, print_touch_summary, write_touch_summary

    directory = OutputDirectory(output_path, SUMMARY_FILES) if output_path else None
    summary = summarise_predictions(predictions)
    if directory:
        write_touch_summary(summary, directory)
    if as_json:
        print_json(summary)
        return
    print_touch_summary(summary)
    if output_path:
        click.echo(f"Figure: {output_path / 'confusion.png'}")
    else:
        click.echo("Add --out DIRECTORY to save the confusion matrix as a figure.")
