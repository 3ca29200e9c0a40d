from dataclasses import replace

from perception.evaluation.touch.cross_validation import Prediction, summarise_predictions, train_folds
from perception.evaluation.touch.training import TrainingConfig
from perception.touch.networks.settings import NetworkSettings
from tests.perception.touch.factories import create_captures


def test_confusion_rows_are_true_gestures():
    summary = summarise_predictions(
        [Prediction("A", "pat", "rub"), Prediction("A", "pat", "pat"), Prediction("B", "rub", "rub")]
    )
    assert summary["confusion"] == [[1, 1], [0, 1]]
    assert summary["subjects"] == {"A": 0.5, "B": 1}


def test_folds_exclude_test_subjects_from_training():
    captures = [
        replace(capture, gesture=f"{capture.gesture} of {capture.subject}")
        for capture in create_captures("AB", repeats=1, duration_s=0.2)
    ]
    folds = [
        (model.gestures[0], {capture.subject for capture in test_captures})
        for model, test_captures in train_folds(captures, TrainingConfig(NetworkSettings(method="paper")))
    ]
    assert folds == [("hold of B", {"A"}), ("hold of A", {"B"})]
