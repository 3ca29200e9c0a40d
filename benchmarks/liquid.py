"""The reservoir's fading memory with and without recurrence, and all binders on the same synthetic scores.

With a path as its argument, it also saves a plot of the reconstruction error.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.synthetic_scores import create_search_state, generate_trials, run_binder
from perception.binding.reservoir import create_reservoir, reconstruct_segments
from perception.common.arrays import Floats
from perception.common.labels import UNKNOWN
from perception.settings.binder import BinderSettings

SEGMENT_COUNT, TRIAL_COUNT, CANDIDATE_COUNT = 6, 600, 87
CHANCE_ERROR = 12**-0.5
"""SD of the uniform distribution on [0, 1]."""
BINDERS = (
    BinderSettings(),
    BinderSettings(model="lsm"),
    BinderSettings(code="paper", threshold=0.7, noise=50e-9),
    BinderSettings(model="lsm", code="paper", threshold=0.7),
    BinderSettings(model="first"),
    BinderSettings(model="sum", threshold=0.55),
    BinderSettings(model="window", wait=1.2),
)


def measure_reconstruction_errors(segment_count: int, *, recurrent: bool) -> Floats:
    """Return the (segments,) RMS error on held-out sequences, newest segment first."""
    sequences = np.random.default_rng(1000).random((500, segment_count))
    estimates = reconstruct_segments(create_reservoir(recurrent=recurrent), sequences)
    errors: Floats = np.sqrt(((estimates - sequences) ** 2).mean(axis=0))
    return errors


def save_error_plot(errors_by_label: dict[str, Floats], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for label, errors in errors_by_label.items():
        axes.plot(errors, marker="o", label=label)
    axes.axhline(CHANCE_ERROR, color="grey", linestyle=":", label="guessing")
    axes.set(
        xlabel="segments back from the newest (20 ms each)", ylabel="RMS error of recall", ylim=(0, 0.31)
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def compare_binders() -> None:
    trials = generate_trials(TRIAL_COUNT, CANDIDATE_COUNT, stranger_prior=0.5, seed=7)
    labels, encounters = zip(*trials, strict=True)
    truth, search_state = np.array(labels), create_search_state(CANDIDATE_COUNT)
    enrolled = truth != UNKNOWN
    print(
        f"\nsynthetic scores: {enrolled.sum()} enrolled and {(~enrolled).sum()} strangers, "
        f"gallery of {CANDIDATE_COUNT}"
    )
    print("model   code        threshold  correct  misidentified  mean latency  strangers named")
    for settings in BINDERS:
        thresholds = np.array([settings.threshold])
        decisions = [
            run_binder(settings, encounter, search_state, thresholds, seed=seed)
            for seed, encounter in enumerate(encounters)
        ]
        winners, latency_s = np.hstack(decisions)
        correct, named = winners == truth, winners >= 0
        print(
            f"{settings.model:7} {settings.code:11} {settings.threshold:9} {correct[enrolled].mean():8.1%}"
            f" {(named & ~correct)[enrolled].mean():14.1%} {latency_s[enrolled].mean():11.2f} s"
            f" {named[~enrolled].mean():16.1%}"
        )


def main() -> None:
    errors_by_label = {
        "recurrent": measure_reconstruction_errors(SEGMENT_COUNT, recurrent=True),
        "without recurrence": measure_reconstruction_errors(SEGMENT_COUNT, recurrent=False),
    }
    print(f"RMS reconstruction error, newest segment first (chance level {CHANCE_ERROR:.3f})")
    for label, errors in errors_by_label.items():
        print(f"{label:20}", *(f"{error:.3f}" for error in errors))
    for path in sys.argv[1:]:
        save_error_plot(errors_by_label, Path(path))
    compare_binders()


if __name__ == "__main__":
    main()
