"""Leave-one-subject-out accuracy on HAART, by observed duration and on a stream. Takes several minutes.

python -m benchmarks.touch_accuracy [METHOD]
"""

import sys

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.protocol import get_data_directory
from perception.common.arrays import Array
from perception.evaluation.touch.classification import classify_captures
from perception.evaluation.touch.cross_validation import train_folds
from perception.evaluation.touch.training import TrainingConfig
from perception.files.touches import read_captures
from perception.metrics.intervals import estimate_rate
from perception.report.formatting import format_interval, format_percent
from perception.report.touch import show_progress
from perception.touch.networks.settings import NetworkSettings

OBSERVED_DURATIONS_S = (0.5, 1, 2, 4, 8)
THRESHOLD = 0.95


def print_duration_table(subjects: Array, hits: Array, confidences: Array) -> None:
    """Print a Markdown table from `hits` and `confidences` of shape (durations, captures)."""
    print("| Duration | Accuracy | 95 % interval | Mean confidence | Accepted | Accuracy of accepted |")
    print("|---" * 6 + "|")
    for duration_s, is_correct, confidence in zip(OBSERVED_DURATIONS_S, hits, confidences, strict=True):
        accuracy, is_accepted = estimate_rate(is_correct, subjects), confidence >= THRESHOLD
        cells = [
            f"{duration_s} s",
            format_percent(is_correct.mean()),
            format_interval((float(accuracy.low), float(accuracy.high))),
            format_percent(confidence.mean()),
            format_percent(is_accepted.mean()),
            format_percent(is_correct[is_accepted].mean() if is_accepted.any() else None),
        ]
        print(f"| {' | '.join(cells)} |")
    accuracies = (
        f"{name} {format_percent(hits[-1, subjects == name].mean())}" for name in np.unique(subjects)
    )
    print(f"At {OBSERVED_DURATIONS_S[-1]} s:", ", ".join(accuracies))


def print_stream_summary(is_correct: Array, is_accepted: Array, decision_times_s: Array) -> None:
    print(
        f"Streams: {format_percent(is_accepted.mean())} accepted, "
        f"after {np.median(decision_times_s[is_accepted]):.2f} s (median), "
        f"with accuracy {format_percent(is_correct[is_accepted].mean())}; "
        f"overall accuracy {format_percent(is_correct.mean())} after {decision_times_s.mean():.2f} s (mean)"
    )


def main(method: str = "adaptive") -> None:
    captures = list(read_captures(get_data_directory() / "touch_haart"))
    config = TrainingConfig(NetworkSettings(method=method))
    subjects, hits, confidences, stream_rows = [], [], [], []
    for model, test_captures in train_folds(captures, config, progress=show_progress):
        results = classify_captures(model, test_captures, stream=True)
        for capture, result in zip(test_captures, results, strict=True):
            observations = map(capture.to_observation, OBSERVED_DURATIONS_S)
            posteriors = np.array([model.predict_probabilities(observation) for observation in observations])
            subjects.append(capture.subject)
            hits.append(posteriors.argmax(axis=1) == model.gestures.index(capture.gesture))
            confidences.append(posteriors.max(axis=1))
            stream_rows.append(
                (result.gesture == capture.gesture, result.confidence >= THRESHOLD, result.answered_s)
            )
    print_duration_table(np.array(subjects), np.transpose(hits), np.transpose(confidences))
    print_stream_summary(*map(np.array, zip(*stream_rows, strict=True)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
