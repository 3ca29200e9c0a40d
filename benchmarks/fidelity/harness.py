"""Comparison of a synthetic and a real data set, at equal gallery size and enrolment."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.protocol import (
    ClosedSetResult,
    Experiment,
    Recordings,
    extract_enrolment_features,
    extract_probe_features,
    get_data_directory,
    read_people,
)
from perception.observations import Observation
from perception.settings import Settings

type Degradation = Callable[[Sequence[Observation], np.random.Generator], Iterable[Observation]]

OUTPUT_DIRECTORY = Path("reports/fidelity")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Recordings by person. The probes are lists, because they are iterated once per degradation level."""

    enrolment: Recordings
    probes: dict[str, list[list[Observation]]]


def read_split(dataset: str, split: str) -> dict[str, list[list[Observation]]]:
    """Read the `enroll` or `probe` split of a real data set into memory."""
    recordings_by_name = read_people(get_data_directory() / dataset / split)
    return {name: list(map(list, recordings)) for name, recordings in recordings_by_name.items()}


def compare_datasets(
    title: str,
    settings: Settings,
    real: Dataset,
    synthetic: Dataset,
    levels: dict[str, Degradation],
    *,
    draws: int = 3,
) -> None:
    """Print rank-1 and FPIR (with half the people enrolled) per level, and plot the score distributions."""
    figure = Figure(figsize=(3.2 * len(levels), 3), layout="constrained")
    axes = figure.subplots(1, len(levels), squeeze=False)[0]
    datasets = {"real": real, "synthetic": synthetic}
    enrolment_features = {
        label: extract_enrolment_features(settings, dataset.enrolment) for label, dataset in datasets.items()
    }
    print(f"\n{title}, {settings.preset}")
    print("| Level | Rank-1, real | synthetic | Gap | FPIR, real | synthetic |")
    print("|---" * 6 + "|")
    for ax, (level, degrade_recording) in zip(axes, levels.items(), strict=True):
        rank1, fpir = [], []
        for (label, dataset), colour in zip(datasets.items(), ("C0", "C1"), strict=True):
            rng = np.random.default_rng(0)
            probes = {
                name: [degrade_recording(recording, rng) for recording in recordings]
                for name, recordings in dataset.probes.items()
            }
            experiment = Experiment(
                settings, enrolment_features[label], extract_probe_features(settings, probes)
            )
            result = experiment.run_closed_set()
            rank1.append(result.rank1)
            gallery_size = len(dataset.enrolment) // 2
            fpir.append(experiment.run_open_set(gallery_size, draws=draws).fpir if draws else np.nan)
            _plot_score_histograms(ax, result, label, colour)
        ax.set(title=level, xlabel="log-likelihood ratio (nats)", yticks=[])
        gap = 100 * (rank1[1] - rank1[0])
        print(
            f"| {level} | {rank1[0]:.1%} | {rank1[1]:.1%} | {gap:+.1f} | {fpir[0]:.1%} | {fpir[1]:.1%} |",
            flush=True,
        )
    axes[0].legend(fontsize=7, frameon=False)
    figure.suptitle(title)
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    figure.savefig(OUTPUT_DIRECTORY / f"{title}_{settings.preset}.png", dpi=110)


def _plot_score_histograms(ax: Axes, result: ClosedSetResult, label: str, colour: str) -> None:
    for scores, trial_type, linestyle in (
        (result.genuine, "genuine", "-"),
        (result.impostor, "impostor", ":"),
    ):
        finite_scores = scores[np.isfinite(scores)]
        if len(finite_scores):
            ax.hist(
                finite_scores,
                24,
                density=True,
                histtype="step",
                color=colour,
                linestyle=linestyle,
                label=f"{label}, {trial_type}",
            )
