"""Charts of one run. A `plot_*` function draws on `ax`, or on a new pyplot figure, and returns the Axes."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from perception.common.arrays import Floats
from perception.metrics.outcomes import OUTCOMES
from perception.metrics.results import Results
from perception.metrics.summary import Summary
from perception.report.figures import TICK_STEPS, add_legend, encode_tooltips, ensure_axes
from perception.report.formatting import format_interval, format_percent, format_seconds
from perception.report.style import BLACK, BLUE, DARK_GREY, GREEN, GREY, ORANGE, PALETTE, PINK, RED, SKY

type Curves = Mapping[str, Sequence[float] | Floats]

BOUND_LABEL = "bound"
OUTCOME_COLOURS = dict(zip(OUTCOMES, (GREEN, RED, SKY, GREY), strict=True))
_FIXED_COLOURS = {BOUND_LABEL: BLACK, "face": BLUE, "body": ORANGE, "voice": PINK}
_LATENCY_BIN_COUNT = 30


def plot_cmc(summary: Summary, ax: Axes | None = None) -> Axes:
    """Plot the cumulative match characteristic of the binder and of each modality.

    Parameters
    ----------
    summary : dict
        The contents of summary.json.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default a new pyplot figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        Its first line is the bound CMC, followed by one line per modality that gave evidence. The y data
        are fractions, labelled as percentages.

    Raises
    ------
    ValueError
        If no trial has an enrolled subject.
    """
    if not summary["subjects"]:
        raise ValueError("a CMC requires at least 1 enrolled subject, got summary['subjects'] = 0")
    curves = {name: metrics["cmc"] for name, metrics in summary["modalities"].items() if metrics["available"]}
    return plot_cmc_curves({BOUND_LABEL: summary["cmc"]} | curves, ax)


def plot_cmc_curves(curves: Curves, ax: Axes | None = None, *, min_rate: float = 0.9) -> Axes:
    """Plot labelled CMCs. The y axis includes `min_rate`, and the legend gives each rank-1."""
    ax = ensure_axes(ax)
    entries = []
    for (label, curve), colour in zip(curves.items(), _assign_colours(curves), strict=True):
        width, zorder = (2.6, 3) if label == BOUND_LABEL else (1.8, 2)
        (line,) = ax.plot(np.arange(1, len(curve) + 1), curve, "-o", markevery=[0], clip_on=False)
        line.set(color=colour, linewidth=width, zorder=zorder, label=f"{label} {format_percent(curve[0])}")
        entries.append((str(line.get_label()), line))
    max_rank = max(2, *map(len, curves.values()))
    if max_rank > 20:
        set_log_x_axis(ax, 1, max_rank)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(8, steps=TICK_STEPS, integer=True))
    min_rate = min(min_rate, *(curve[0] for curve in curves.values()))
    ax.set(xlabel="Rank", xlim=(1, max_rank), ylim=(max(min_rate - 0.1 * (1 - min_rate), 0), 1))
    set_percent_axis(ax.yaxis, "Identification rate (%)")
    add_legend(ax, entries)
    return ax


def plot_latency(results: Results, ax: Axes | None = None) -> Axes:
    """Plot a histogram of the decision latency of enrolled subjects, stacked by outcome.

    Undecided trials are counted at the deadline. Vertical lines mark the median and the 95th percentile,
    unless they fall among the undecided trials.

    Parameters
    ----------
    results : perception.metrics.results.Results
        Per-trial results, with timing.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default a new pyplot figure is created.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    ValueError
        If `results.timing` is None or no trial has an enrolled subject.
    """
    outcomes = results.outcomes
    if results.timing is None or not outcomes.enrolled.any():
        raise ValueError("a latency histogram requires results.timing and at least 1 enrolled subject")
    ax = ensure_axes(ax)
    latency_s, labels = outcomes.censored_latency_s[outcomes.enrolled], outcomes.labels[outcomes.enrolled]
    edges = np.linspace(latency_s.min(initial=0), latency_s.max(initial=0.01), _LATENCY_BIN_COUNT + 1)
    totals = np.zeros(_LATENCY_BIN_COUNT)
    entries: list[tuple[str, Artist]] = []
    for outcome in (outcome for outcome in OUTCOMES if outcome in labels):
        counts = np.histogram(latency_s[labels == outcome], edges)[0]
        bins = np.flatnonzero(counts)
        tooltips = [f"{counts[i]} {outcome}, {edges[i]:.2f} to {edges[i + 1]:.2f} s" for i in bins]
        bounds = np.column_stack([edges[:-1], totals, edges[1:], totals + counts])[bins]
        entries.append((outcome, add_bars(ax, bounds, [OUTCOME_COLOURS[outcome]], tooltips)))
        totals += counts
    metrics = outcomes.compute_metrics()
    percentiles = (("median", metrics.latency_p50_s, "--"), ("95th percentile", metrics.latency_p95_s, ":"))
    for name, value_s, style in percentiles:
        if np.isfinite(value_s):
            line = ax.axvline(float(value_s), color=BLACK, linestyle=style, linewidth=1.2)
            entries.append((f"{name} {format_seconds(float(value_s))}", line))
    ax.set(xlabel="Latency (s)", xlim=(edges[0], 2 * edges[-1] - edges[-2]))
    ax.set(ylabel="Trials", ylim=(0, 1.1 * totals.max()))
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=TICK_STEPS, integer=True))
    add_legend(ax, entries)
    return ax


def plot_outcomes(summary: Summary, ax: Axes | None = None) -> Axes:
    """Plot the rate of each outcome of enrolled subjects, with its interval."""
    ax = ensure_axes(ax)
    intervals = [summary[f"{outcome}_interval"] for outcome in OUTCOMES]
    bounds = np.array([(i - 0.3, 0, i + 0.3, summary[outcome]) for i, outcome in enumerate(OUTCOMES)])
    add_bars(ax, bounds, list(OUTCOME_COLOURS.values()), map(format_interval, intervals))
    ax.vlines(range(len(OUTCOMES)), *np.transpose(intervals), color=BLACK, linewidth=1.4)
    for index, (outcome, (_, high)) in enumerate(zip(OUTCOMES, intervals, strict=True)):
        ax.text(index, high + 0.025, format_percent(summary[outcome]), ha="center")
    ax.set_xticks(range(len(OUTCOMES)), OUTCOMES)
    ax.set(xlabel="Enrolled subjects", xlim=(-0.5, len(OUTCOMES) - 0.5), ylim=(0, 1.08))
    set_percent_axis(ax.yaxis, "Trials (%)")
    return ax


def plot_correct_by_time(results: Results, summary: Summary, ax: Axes | None = None) -> Axes:
    """Plot the fraction of trials named correctly, and with evidence from each modality, by each time."""
    ax = ensure_axes(ax)
    curve = summary["correct_by_time"]
    times_s = np.array(curve["time_s"])
    ax.fill_between(times_s, curve["low"], curve["high"], color=GREEN, alpha=0.14, linewidth=0)
    (line,) = ax.plot(times_s, curve["share"], color=GREEN, linewidth=2.6, zorder=3, clip_on=False)
    entries = [("named correctly", line)]
    first_evidence_s = results.timing.first_s if results.timing else {}
    modalities = [name for name, values_s in first_evidence_s.items() if np.isfinite(values_s).any()]
    for name, colour in zip(modalities, _assign_colours(modalities), strict=True):
        fraction = (first_evidence_s[name][results.outcomes.enrolled] <= times_s[:, None]).mean(axis=1)
        (line,) = ax.plot(times_s, fraction, "--", color=colour, clip_on=False)
        entries.append((f"{name} evidence", line))
    ax.set(xlabel="Time since the onset (s)", xmargin=0, ylim=(0, 1))
    set_percent_axis(ax.yaxis, "Trials (%)")
    add_legend(ax, entries)
    return ax


def plot_reliability(summary: Summary, ax: Axes | None = None) -> Axes:
    """Plot a reliability diagram. Marker size grows with the number of trials in a confidence band."""
    ax = ensure_axes(ax)
    confidence, accuracy, intervals, counts = (
        np.array([band[key] for band in summary["reliability"]])
        for key in ("confidence", "accuracy", "accuracy_interval", "trials")
    )
    diagonal = [min(0.9, confidence.min()), 1]
    (line,) = ax.plot(diagonal, diagonal, "--", color=GREY)
    ax.vlines(confidence, *intervals.T, color=BLUE, linewidth=1.4)
    tooltips = encode_tooltips(
        f"{count} names: confidence {format_percent(x)}, accuracy {format_percent(y)}"
        for count, x, y in zip(counts, confidence, accuracy, strict=True)
    )
    sizes = (5 + 8 * np.sqrt(counts / counts.max())) ** 2
    points = ax.scatter(confidence, accuracy, sizes, color=BLUE, urls=tooltips, zorder=3)
    set_percent_axis(ax.xaxis, "Confidence (%)")
    set_percent_axis(ax.yaxis, "Accuracy of names given (%)")
    add_legend(ax, [("observed", points), ("perfect calibration", line)])
    return ax


def plot_open_set(summary: Summary, ax: Axes | None = None) -> Axes:
    """Plot DIR against FPIR. The x axis is linear from 0 to its first decade, and logarithmic beyond."""
    ax = ensure_axes(ax)
    fpir, detection_rate = summary["open_set"]["fpir"], summary["open_set"]["dir"]
    (curve,) = ax.step([*fpir, 1], [*detection_rate, detection_rate[-1]], where="post", color=BLUE)
    curve.set(linewidth=2, clip_on=False)
    run_fpir, run_dir = summary["stranger_named"], summary["correct"]
    ax.plot([run_fpir, summary["stranger_named_upper"]], [run_dir] * 2, color=RED, clip_on=False)
    tooltips = encode_tooltips([f"DIR {format_percent(run_dir)} at FPIR {format_percent(run_fpir)}"])
    point = ax.scatter(run_fpir, run_dir, 80, color=RED, urls=tooltips, zorder=3, clip_on=False)
    first_decade = int(np.floor(np.log10(0.9 / summary["stranger_trials"])))
    ax.set_xscale("symlog", linthresh=10.0**first_decade, linscale=0.4)
    ax.set_xticks([0, *10.0 ** np.arange(first_decade, 1)])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.axvline(10.0**first_decade, color=DARK_GREY, linestyle=":", linewidth=0.8)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    set_percent_axis(ax.xaxis, "Strangers named, FPIR (%)")
    set_percent_axis(ax.yaxis, "Named correctly, DIR (%)")
    add_legend(ax, [("threshold sweep", curve), ("this run's decisions", point)])
    return ax


def add_bars(ax: Axes, bounds: Floats, colours: Sequence[str], tooltips: Iterable[str]) -> PolyCollection:
    """Add rectangles (n, 4) of left, bottom, right, top as one artist, which is faster than `Axes.bar`."""
    vertices = bounds[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    bars = PolyCollection(list(vertices), facecolors=colours, linewidths=0, urls=encode_tooltips(tooltips))
    ax.add_collection(bars, autolim=False)
    return bars


def set_percent_axis(axis: Axis, label: str) -> None:
    """Label an axis of fractions in percent."""
    axis.set_major_formatter(_format_percent_tick)
    axis.set_label_text(label)


def set_log_x_axis(ax: Axes, low: float, high: float) -> None:
    """Make the x axis logarithmic, with plain numbers as tick labels."""
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high <= 1000 * low else (1,), numticks=8))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(NullLocator())


def _format_percent_tick(fraction: float, _position: float) -> str:
    return f"{round(100 * fraction, 9) + 0.0:g}".replace("-", "−")


def _assign_colours(labels: Iterable[str]) -> list[str]:
    """Return a colour per label. Modalities and the binder have the same colour in every chart."""
    fixed_colours = [_FIXED_COLOURS.get(label) for label in labels]
    free_colours = cycle(colour for colour in PALETTE if colour not in fixed_colours)
    return [colour or next(free_colours) for colour in fixed_colours]
