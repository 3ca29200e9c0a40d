"""Draw reliability diagrams on real data: `python -m benchmarks.reliability [SET:METHOD...]`.

Enrolled and stranger probes are weighted equally, as the default prior assumes.
"""

from collections.abc import Mapping
from pathlib import Path

import click
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.protocol import Experiment, OpenSetResult
from benchmarks.real_sets import DATASET_MODALITIES, load_experiment
from perception.common.arrays import Bools, Floats
from perception.report.style import GREY, PALETTE, use_report_style

DEFAULT_PANELS = ("faces_lfw:adaptive", "faces_lfw:dlib", "voices_libri_chapters:adaptive")
BIN_EDGES = np.array([0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1])
MIN_BIN_COUNT = 15
SMALL_GALLERY_SIZE = 3


def compute_reliability(confidences: Floats, is_true: Bools, weights: Floats) -> tuple[Floats, Floats]:
    """Return the weighted mean confidence and the weighted fraction true, in each bin with enough trials."""
    bins = np.digitize(confidences, BIN_EDGES[1:-1])
    is_populated = np.bincount(bins) >= MIN_BIN_COUNT
    totals, confidence_sums, true_sums = (
        np.bincount(bins, weights * values)[is_populated] for values in (1, confidences, is_true)
    )
    return confidence_sums / totals, true_sums / totals


def plot_result(name_ax: Axes, stranger_ax: Axes, result: OpenSetResult, label: str, colour: str) -> None:
    """Plot one curve for the leading candidate's posterior, and one for that of a stranger."""
    enrolled_fraction = result.is_enrolled.mean()
    weights = np.where(result.is_enrolled, 1 / enrolled_fraction, 1 / (1 - enrolled_fraction))
    has_evidence = np.isfinite(result.stranger_posteriors)
    for ax, confidences, is_true in (
        (name_ax, result.top_posteriors, result.is_rank1),
        (stranger_ax, result.stranger_posteriors, ~result.is_enrolled),
    ):
        curve = compute_reliability(confidences[has_evidence], is_true[has_evidence], weights[has_evidence])
        ax.plot(*curve, "o-", color=colour, label=label, markersize=4, clip_on=False)


def draw_diagrams(experiments: Mapping[str, Experiment], output_path: Path, draws: int) -> None:
    """Save a figure with one column per experiment, for a small gallery and for all of its people."""
    with use_report_style():
        figure = Figure(figsize=(3.5 * len(experiments), 6.8), layout="constrained")
        axes = figure.subplots(2, len(experiments), sharey=True, squeeze=False)
        for (name_ax, stranger_ax), (title, experiment) in zip(axes.T, experiments.items(), strict=True):
            for ax, xlabel in (
                (name_ax, "confidence in the leading name"),
                (stranger_ax, "confidence in a stranger"),
            ):
                ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
                ax.set(xlim=(0, 1), ylim=(0, 1), xlabel=xlabel)
            person_count = len(experiment.enrolment_features)
            has_strangers = any(
                name not in experiment.enrolment_features for name, _ in experiment.probe_features
            )
            sizes = (person_count if has_strangers else person_count // 2, SMALL_GALLERY_SIZE)
            for size, colour in zip(sizes, PALETTE, strict=False):
                result = experiment.run_open_set(size, draws=draws)
                plot_result(name_ax, stranger_ax, result, f"{size} enrolled", colour)
            name_ax.set_title(title, pad=12)
            name_ax.legend(loc="lower right")
        axes[0, 0].set_ylabel("fraction where that name is right")
        axes[1, 0].set_ylabel("fraction who are strangers")
        figure.savefig(output_path, dpi=100)


@click.command(help=__doc__)
@click.argument("panels", nargs=-1)
@click.option("--out", "output_path", default="docs/images/reliability.png", type=click.Path(path_type=Path))
@click.option("--draws", default=10, type=click.IntRange(1), help="Number of random small galleries.")
def main(panels: tuple[str, ...], output_path: Path, draws: int) -> None:
    experiments = {}
    for panel in panels or DEFAULT_PANELS:
        dataset, _, method = panel.partition(":")
        if dataset not in DATASET_MODALITIES or not method:
            raise click.BadParameter(
                f"expected SET:METHOD with a set of {list(DATASET_MODALITIES)}, got {panel}"
            )
        experiments[f"{dataset}, {method}"] = load_experiment(dataset, method)
    draw_diagrams(experiments, output_path, draws)


if __name__ == "__main__":
    main()
