"""Accuracy and confusion matrix of a touch model, and subject-wise cross-validation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from perception.common.errors import InputError
from perception.evaluation.touch.model import TouchModel, select_gesture
from perception.evaluation.touch.training import (
    ProgressFactory,
    Trainer,
    TrainingConfig,
    get_source_file,
    ignore_progress,
)
from perception.files.touches import Capture
from perception.metrics.intervals import estimate_rate

FORMAT_VERSION = 1
NO_PREDICTION = "(no answer)"

type TouchSummary = dict[str, Any]
"""The contents of `summary.json`."""


@dataclass(frozen=True)
class Prediction:
    subject: str
    true_gesture: str
    predicted_gesture: str


def predict_gestures(
    model: TouchModel, captures: Iterable[Capture], *, observed_duration_s: float | None = None
) -> Iterator[Prediction]:
    """Predict the gesture of each labelled capture from its first `observed_duration_s` (default: all)."""
    for capture in captures:
        probabilities = model.predict_probabilities(capture.to_observation(observed_duration_s))
        gesture = select_gesture(model, probabilities)
        yield Prediction(capture.subject, capture.gesture, gesture or NO_PREDICTION)


def train_folds(
    captures: Sequence[Capture],
    config: TrainingConfig,
    *,
    fold_count: int | None = None,
    checkpoint_directory: Path | None = None,
    progress: ProgressFactory = ignore_progress,
) -> Iterator[tuple[TouchModel, list[Capture]]]:
    """Yield the model and the held-out captures of each fold. The default is leave-one-subject-out."""
    subjects = sorted({capture.subject for capture in captures})
    if len(subjects) < (min_subjects := fold_count or 2):
        raise InputError(
            f"{get_source_file(captures[0])}: cross-validation requires at least {min_subjects} subjects, "
            f"got {len(subjects)}"
        )
    trainer, fold_count = Trainer(captures, config, progress=progress), fold_count or len(subjects)
    folds = []
    for fold in range(fold_count):
        test_subjects = subjects[fold::fold_count]
        checkpoint = checkpoint_directory and checkpoint_directory / f"{config.method}-{fold + 1}.checkpoint"
        if checkpoint:
            trainer.check_checkpoint(checkpoint, excluded_subjects=test_subjects)
        folds.append((test_subjects, checkpoint))
    for test_subjects, checkpoint in folds:
        model = trainer.fit(excluded_subjects=test_subjects, checkpoint_path=checkpoint)
        yield model, [capture for capture in captures if capture.subject in test_subjects]


def summarise_predictions(predictions: Iterable[Prediction]) -> TouchSummary:
    """Compute the accuracy, its 95 % interval and the confusion matrix.

    Rows of `confusion` are true gestures and columns are predictions, both in the order of `gestures`. The
    interval treats each subject as a cluster; captures without a subject form one cluster.
    """
    rows = [(row.subject, row.true_gesture, row.predicted_gesture) for row in predictions]
    subjects, true_gestures, predicted_gestures = np.array(rows).T
    gestures, indices = np.unique([true_gestures, predicted_gestures], return_inverse=True)
    confusion = np.zeros((len(gestures), len(gestures)), int)
    np.add.at(confusion, tuple(indices.reshape(2, -1)), 1)
    hits = true_gestures == predicted_gestures
    accuracy = estimate_rate(hits, subjects)
    return {
        "format": FORMAT_VERSION,
        "accuracy": float(accuracy.value),
        "accuracy_interval": [float(accuracy.low), float(accuracy.high)],
        "captures": len(hits),
        "gestures": gestures.tolist(),
        "confusion": confusion.tolist(),
        "subjects": {name: float(hits[subjects == name].mean()) for name in np.unique(subjects).tolist()},
    }
