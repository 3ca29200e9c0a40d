"""Confusion matrices, and the annotated heat map that draws them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from perception.common.arrays import Array, Floats, Ints
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.metrics.results import Results
from perception.report.figures import (
    PANEL_HEIGHT,
    PANEL_WIDTH,
    Panel,
    PanelFigure,
    encode_tooltips,
    ensure_axes,
)
from perception.report.style import BLACK, GREEN, GREY, RED, WHITE, measure_text, shorten_text

MAX_SUBJECTS = 10
_MAX_OTHER_CANDIDATES = 4
_MAX_LABEL_WIDTH = 90
_EMPTY_CELL_RGB = np.array([0.957, 0.965, 0.976])


def create_confusion_figure(counts: Ints, labels: Sequence[str], *, title: str) -> Figure:
    """Create a figure of the confusion matrix `counts` (labels, labels), with the true labels as rows."""
    colours = np.where(np.eye(len(labels), dtype=bool), GREEN, RED)
    panel = Panel(title, lambda ax: _plot_counts(np.asarray(counts), colours, labels, labels, ax))
    side = 130 + 28 * len(labels)
    return PanelFigure([panel], panel_size=(max(side, PANEL_WIDTH), max(side, PANEL_HEIGHT)))


def plot_confusion(results: Results, ax: Axes | None = None) -> Axes:
    """Plot the decisions for the subjects with most failures. Rare names share a column, strangers a row."""
    ax = ensure_axes(ax)
    truth, decision, names = results.truth, results.decision, results.candidates
    failure_counts = np.bincount(truth[(truth >= 0) & (decision != truth)], minlength=len(names))
    ranked_subjects = sorted(set(truth[truth >= 0].tolist()), key=lambda subject: -failure_counts[subject])
    subjects = sorted(ranked_subjects[:MAX_SUBJECTS])
    rows = subjects + [UNKNOWN] * bool((truth < 0).any())
    decision_counts = Counter(decision[np.isin(truth, rows)].tolist())
    others = [label for label, _ in decision_counts.most_common() if label >= 0 and label not in subjects]
    columns = [(names[label], [label]) for label in subjects + others[:_MAX_OTHER_CANDIDATES]]
    pooled_columns = [
        ("(others)", others[_MAX_OTHER_CANDIDATES:]),
        ("(unknown)", [UNKNOWN]),
        ("(undecided)", [NO_DECISION]),
    ]
    columns += [(name, labels) for name, labels in pooled_columns if decision_counts.keys() & labels]
    counts = [[np.isin(decision[truth == row], labels).sum() for _, labels in columns] for row in rows]
    colours = [
        [GREEN if labels == [row] else GREY if labels[0] < 0 else RED for _, labels in columns]
        for row in rows
    ]
    row_names = [names[row] if row >= 0 else "(strangers)" for row in rows]
    return _plot_counts(np.array(counts), np.array(colours), row_names, [name for name, _ in columns], ax)


def count_misidentifications(results: Results) -> Counter[tuple[str, str]]:
    """Count the trials of each (true name or stranger, wrong name given) pair."""
    return Counter(
        (results.candidates[truth] if truth >= 0 else subject, results.candidates[decision])
        for subject, truth, decision in zip(results.subjects, results.truth, results.decision, strict=True)
        if decision >= 0 and decision != truth
    )


def draw_heat_map(
    intensities: Floats,
    row_names: Sequence[str],
    column_names: Sequence[str],
    ax: Axes,
    *,
    colours: Sequence[str],
    texts: Sequence[str],
    tooltips: Sequence[str],
) -> Axes:
    """Draw cells (rows, columns) shaded by `intensities` in [0, 1]. Keyword arguments are row-major."""
    full_rgb = to_rgba_array(colours)[:, :3].reshape(*intensities.shape, 3)
    rgb = (_EMPTY_CELL_RGB + (full_rgb - _EMPTY_CELL_RGB) * intensities[..., None]).clip(0, 1)
    ax.pcolor(rgb, edgecolors=WHITE, linewidths=2, urls=encode_tooltips(tooltips))
    row_names, column_names = (
        [shorten_text(name, _MAX_LABEL_WIDTH) for name in names] for names in (row_names, column_names)
    )
    cell_width = (ax.bbox.width - max(map(measure_text, row_names)) - 50) / len(column_names)
    for (row, column), text in zip(np.ndindex(intensities.shape), texts, strict=True):
        if text:
            colour = WHITE if rgb[row, column] @ (0.3, 0.6, 0.1) < 0.53 else BLACK
            size = min(10, (cell_width - 3) * 10 / measure_text(text, 10))
            ax.text(column + 0.5, row + 0.5, text, ha="center", va="center_baseline", color=colour, size=size)
    ax.set_xticks(np.arange(len(column_names)) + 0.5, column_names)
    ax.set_yticks(np.arange(len(row_names)) + 0.5, row_names)
    if max(map(measure_text, column_names)) > cell_width - 4:
        for label in ax.get_xticklabels():
            label.set(rotation=90, rotation_mode="anchor", ha="right", va="center")
    ax.tick_params(bottom=False)
    ax.grid(False)
    ax.set(frame_on=False, ylim=(len(row_names), 0))
    return ax


def _plot_counts(
    counts: Ints, colours: Array, row_names: Sequence[str], column_names: Sequence[str], ax: Axes
) -> Axes:
    # The square root keeps rare errors visible.
    intensities = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    texts = [str(count or "") for count in counts.flat]
    tooltips = [
        f"{row_names[row]} → {column_names[column]}: {count}" if count else ""
        for (row, column), count in np.ndenumerate(counts)
    ]
    ax.set(xlabel="Decision", ylabel="Truth")
    return draw_heat_map(
        intensities, row_names, column_names, ax, colours=list(colours.flat), texts=texts, tooltips=tooltips
    )
