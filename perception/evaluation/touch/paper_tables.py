"""Replication of Tables 1 to 6 of Zhou and Du (2016) on given captures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from perception.evaluation.touch.cross_validation import TouchSummary, predict_gestures, summarise_predictions
from perception.evaluation.touch.training import ProgressFactory, Trainer, TrainingConfig, ignore_progress
from perception.files.touches import Capture
from perception.touch.networks.settings import NETWORK_METHODS, NetworkSettings

CONFUSION_TABLE = 6
_RECURRENT_ACCURACIES = (("gm-lstm", 0.653), ("lrcn", 0.606))
_CNN3D_ACCURACY = 0.761
_CHALLENGE_ACCURACIES = (
    ("random forest", 0.709),
    ("SVM", 0.685),
    ("logistic regression", 0.677),
    ("random forest", 0.665),
    ("multiboost", 0.645),
    ("random forest", 0.61),
)


@dataclass(frozen=True)
class TableRow:
    """One row of a table. `settings` is None for a third-party system, whose accuracy is only quoted."""

    table: int
    label: str
    paper_accuracy: float | None
    settings: NetworkSettings | None


def _iterate_rows() -> Iterator[TableRow]:
    cnn3d = NetworkSettings(method="cnn3d")
    for method, accuracy in _RECURRENT_ACCURACIES:
        yield TableRow(1, method, accuracy, NetworkSettings(method=method))
    for first_layer_maps, accuracy in ((8, 0.729), (16, 0.751), (32, 0.681)):
        maps = tuple(first_layer_maps * 2**layer for layer in range(4))
        yield TableRow(2, f"maps {'-'.join(map(str, maps))}", accuracy, replace(cnn3d, maps=maps))
    for layer_count, accuracy in enumerate((0.669, 0.713, 0.725, 0.709), start=1):
        settings = replace(cnn3d, dense_layers=layer_count, dense_units=256)
        yield TableRow(3, f"dense layers {layer_count}", accuracy, settings)
    for dropout, accuracy in ((0.0, 0.689), (0.2, 0.645), (0.5, 0.713)):
        settings = replace(cnn3d, maps=(8, 16, 32, 64), dense_units=256, dropout=dropout)
        yield TableRow(4, f"dropout {dropout:g}", accuracy, settings)
    for method, accuracy in (("cnn3d", _CNN3D_ACCURACY), *_RECURRENT_ACCURACIES):
        yield TableRow(5, method, accuracy, NetworkSettings(method=method))
    for classifier, accuracy in _CHALLENGE_ACCURACIES:
        yield TableRow(5, f"{classifier} (a challenge entry)", accuracy, None)
    yield TableRow(5, "adaptive (ours)", None, NetworkSettings(method="adaptive"))
    yield TableRow(CONFUSION_TABLE, "cnn3d's confusion", _CNN3D_ACCURACY, cnn3d)


def replicate_tables(
    training_captures: Sequence[Capture],
    test_captures: Sequence[Capture],
    *,
    epochs: int | None,
    seed: int,
    checkpoint_directory: Path,
    progress: ProgressFactory = ignore_progress,
) -> Iterator[tuple[TableRow, TouchSummary | None]]:
    """Yield each row with its test summary. Rows with equal settings share one trained model."""
    trainings: dict[NetworkSettings, tuple[Trainer, Path]] = {}
    for row in _iterate_rows():
        if row.settings and row.settings not in trainings:
            is_network = row.settings.method in NETWORK_METHODS
            config = TrainingConfig(replace(row.settings, seed=seed), epochs if is_network else None)
            checkpoint = checkpoint_directory / f"table{row.table}-{row.label.replace(' ', '-')}.checkpoint"
            trainer = Trainer(training_captures, config, progress=progress)
            trainer.check_checkpoint(checkpoint)
            trainings[row.settings] = trainer, checkpoint
    summaries: dict[NetworkSettings | None, TouchSummary | None] = {None: None}
    for row in _iterate_rows():
        if row.settings and row.settings not in summaries:
            trainer, checkpoint = trainings[row.settings]
            model = trainer.fit(checkpoint_path=checkpoint)
            summaries[row.settings] = summarise_predictions(predict_gestures(model, test_captures))
        yield row, summaries[row.settings]
