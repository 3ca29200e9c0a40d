"""Charts of a sweep. A `plot_*` function draws on `ax`, or on a new pyplot figure, and returns the Axes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from perception.common.arrays import Floats
from perception.metrics.intervals import Estimate
from perception.report.charts import OUTCOME_COLOURS, set_log_x_axis, set_percent_axis
from perception.report.confusion import draw_heat_map
from perception.report.figures import TICK_STEPS, add_legend, encode_tooltips, ensure_axes
from perception.report.formatting import format_interval, format_percent, format_points, format_seconds
from perception.report.style import BLACK, BLUE, GREEN, GREY, PINK, shorten_text
from sim.report.effects import LATENCY, Factor, SweepMetric, find_pareto_front

_METRIC_COLOURS = OUTCOME_COLOURS | {"stranger_named": PINK, LATENCY: BLUE}
_METRIC_LABELS = {"stranger_named": "strangers named", LATENCY: "mean latency"}
_MAX_SCATTER_POINTS = 1000
_MAX_CATEGORY_TICKS = 8


def get_metric_label(metric: SweepMetric) -> str:
    return _METRIC_LABELS.get(metric.name, metric.name)


def plot_pareto_front(
    costs: Floats, cost_label: str, correct: Estimate, tooltips: Sequence[str], ax: Axes | None = None
) -> Axes:
    """Plot accuracy against cost, and the Pareto front with its interval. Many points are subsampled."""
    ax = ensure_axes(ax)
    front = find_pareto_front(costs, correct.value)
    front_costs, front_correct = costs[front], correct[front]
    if len(front) == 1:
        ax.vlines(front_costs, front_correct.low, front_correct.high, color=GREEN)
    ax.fill_between(front_costs, front_correct.low, front_correct.high, color=GREEN, alpha=0.14, linewidth=0)
    ax.plot(front_costs, front_correct.value, color=GREEN, linewidth=2)
    # Coincident points are drawn once.
    positions = np.column_stack([costs / (np.nan_to_num(costs).max() or 1), correct.value]).round(3)
    dominated = np.setdiff1d(np.unique(positions, axis=0, return_index=True)[1], front)
    dominated = dominated[:: len(dominated) // _MAX_SCATTER_POINTS + 1]
    entries = []
    for label, indices, colour, size in (
        ("dominated", dominated, GREY, 22),
        ("Pareto front", front, GREEN, 40),
    ):
        points = _scatter(
            costs[indices], correct.value[indices], [tooltips[i] for i in indices], colour, size, ax
        )
        entries.append((label, points))
    if cost_label.endswith("(%)"):
        set_percent_axis(ax.xaxis, cost_label)
        if not np.nan_to_num(costs).any():
            ax.set_xlim(-0.0025, 0.05)
    ax.set_xlabel(cost_label)
    set_percent_axis(ax.yaxis, "Named correctly (%)")
    add_legend(ax, reversed(entries))
    return ax


def plot_rates(factor: Factor, metrics: Sequence[SweepMetric], ax: Axes | None = None) -> Axes:
    ax = ensure_axes(ax)
    curves = {
        get_metric_label(metric): (metric, metric.estimate_levels(factor).estimate_means())
        for metric in metrics
    }
    _plot_curves(factor, curves, ax).set_ylim(-0.02, 1.02)
    set_percent_axis(ax.yaxis, "Trials (%)")
    return ax


def plot_mean_latency(factor: Factor, latency: SweepMetric, ax: Axes | None = None) -> Axes:
    ax = ensure_axes(ax)
    means = latency.estimate_levels(factor).estimate_means()
    _plot_curves(factor, {"undecided trials count at the deadline": (latency, means)}, ax)
    ax.set(ylabel="Latency (s)", ylim=(0, None))
    return ax


def plot_paired_differences(factor: Factor, metric: SweepMetric, ax: Axes | None = None) -> Axes:
    """Plot paired differences from the level with the highest rate or the lowest latency."""
    ax = ensure_axes(ax)
    levels = metric.estimate_levels(factor)
    values = levels.estimate_means().value
    best = int(np.nan_to_num(-values if metric.is_latency else values, nan=-np.inf).argmax())
    best_value = (format_seconds if metric.is_latency else format_percent)(values[best])
    label = f"relative to {factor.labels[best]}, which gives {best_value}"
    if metric.is_latency:
        ax.set_ylabel("Difference (s)")
    else:
        set_percent_axis(ax.yaxis, "Difference (points)")
    return _plot_curves(factor, {label: (metric, levels.estimate_differences(best))}, ax)


def plot_interaction(x_factor: Factor, y_factor: Factor, metric: SweepMetric, ax: Axes | None = None) -> Axes:
    """Plot a heat map over two keys. Cells not significantly different from the best are outlined."""
    ax = ensure_axes(ax)
    shape = len(y_factor.labels), len(x_factor.labels)
    cells = metric.estimate_levels(y_factor, x_factor)
    order = np.arange(math.prod(shape)).reshape(shape)[::-1].ravel()  # the first level is the bottom row
    values = cells.estimate_means().value[order]
    best = order[np.nanargmax(values if metric.name == "correct" else -values)]
    differences = cells.estimate_differences(best)[order]
    intensities = 0.1 + 0.9 * (values - np.nanmin(values)) / (np.nanmax(values) - np.nanmin(values) or 1)
    unit, format_difference = ("s", format_seconds) if metric.is_latency else ("points", format_points)
    texts, tooltips = [""] * len(order), [""] * len(order)
    for i in np.flatnonzero(np.isfinite(values)):
        interval = format_interval([differences.low[i], differences.high[i]], unit=unit)
        texts[i] = f"{values[i]:.2f}" if metric.is_latency else f"{100 * values[i]:.0f}"
        tooltips[i] = f"{format_difference(differences.value[i])} relative to the best cell ({interval})"
    draw_heat_map(
        np.nan_to_num(intensities).reshape(shape),
        y_factor.labels[::-1],
        x_factor.labels,
        ax,
        colours=[_METRIC_COLOURS[metric.name]] * len(order),
        texts=texts,
        tooltips=tooltips,
    )
    corners = np.argwhere(((differences.low <= 0) & (differences.high >= 0)).reshape(shape))[:, None, ::-1]
    outlines = corners + np.array([(0.03, 0.03), (0.97, 0.03), (0.97, 0.97), (0.03, 0.97)])
    ax.add_collection(PolyCollection(list(outlines), facecolors="none", edgecolors=BLACK), autolim=False)
    ax.set(xlabel=x_factor.key, ylabel=y_factor.key)
    return ax


def _plot_curves(factor: Factor, curves: Mapping[str, tuple[SweepMetric, Estimate]], ax: Axes) -> Axes:
    """Plot lines with bands over a numeric key, or points with error bars over a categorical one."""
    _configure_x_axis(factor, ax)
    ax.axhline(0, color=BLACK, linewidth=0.8)
    entries = []
    for index, (label, (metric, estimate)) in enumerate(curves.items()):
        colour, x = _METRIC_COLOURS[metric.name], factor.positions
        low, high = (np.where(np.isfinite(bound), bound, np.nan) for bound in (estimate.low, estimate.high))
        if x is None:
            x = np.arange(len(factor.labels)) + 0.1 * (index - (len(curves) - 1) / 2)
            ax.vlines(x, low, high, color=colour, linewidth=1.4)
        else:
            ax.fill_between(x, low, high, color=colour, alpha=0.14, linewidth=0)
            ax.plot(x, estimate.value, color=colour, linewidth=2)
        values = estimate.value * (1 if metric.is_latency else 100)
        tooltips = [
            f"{level}: {label}, {value:.3g}" for level, value in zip(factor.labels, values, strict=True)
        ]
        entries.append((label, _scatter(x, estimate.value, tooltips, colour, 36 if len(x) < 25 else 8, ax)))
    if entries:
        add_legend(ax, entries)
    return ax


def _scatter(x: Floats, y: Floats, tooltips: Sequence[str], colour: str, size: float, ax: Axes) -> Artist:
    """Scatter the finite points, each with its tooltip."""
    indices = np.flatnonzero(np.isfinite(x + y))
    urls = encode_tooltips(tooltips[i] for i in indices.tolist()) or None
    return ax.scatter(x[indices], y[indices], size, color=colour, linewidths=0, urls=urls, zorder=3)


def _configure_x_axis(factor: Factor, ax: Axes) -> None:
    """Use categories, a linear scale, or a logarithmic one for skewed values such as 8, 87 and 1,000."""
    ax.set_xlabel(factor.key)
    positions, level_count = factor.positions, len(factor.labels)
    if positions is None:
        ticks = range(0, level_count, (level_count - 1) // _MAX_CATEGORY_TICKS + 1)
        max_width = (ax.bbox.width - 90) * ticks.step / max(level_count, ticks.step) - 4
        ax.set_xticks(ticks, [shorten_text(factor.labels[tick], max_width) for tick in ticks])
        ax.set_xlim(-0.5, level_count - 0.5)
    elif 0 < 20 * positions[0] < positions[-1] and np.median(positions) < positions[-1] / 4:
        set_log_x_axis(ax, positions[0], positions[-1])
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=TICK_STEPS, integer=not (positions % 1).any()))
