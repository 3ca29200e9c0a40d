"""Membrane potentials of the leading candidates, below a timeline of each sensor's evidence."""

import itertools
import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from perception.common.arrays import Floats
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.report.charts import add_bars
from perception.report.figures import add_legend, encode_tooltips
from perception.report.style import (
    BLACK,
    BLUE,
    DARK_GREY,
    GREEN,
    GREY,
    LIGHT_GREY,
    ORANGE,
    PINK,
    RED,
    WHITE,
    measure_text,
    sanitise_text,
    shorten_text,
)
from sim.episode.previews import SensorPreview
from sim.report.trial_view import SENSOR_COLOURS, Sprite, TrialView

DECISION_MECHANISMS = {
    "calibrated": "a sequential test decides who; the LIF circuit decides when",
    "paper": "the LIF circuit decides",
}
_COMPETITOR_COLOURS = (BLUE, ORANGE, PINK)
_DECIMATION_BIN_COUNT = 240
_STRIP_HEIGHT = 0.095  # as a fraction of the range of potentials
_SMALL_FONT_SIZE = 9.5


def draw_potentials(view: TrialView, ax: Axes) -> list[Sprite]:
    """Draw the potentials and the sensor strips, and return the time cursor."""
    trial_trace, colours = view.trial_trace, _select_candidates(view)
    times_s, frame_times_s = map(view.to_trial_time_s, (trial_trace.potential_ticks, view.frame_ticks))
    max_potential = float(np.clip(1.05 * trial_trace.potentials[list(colours)].max(initial=1), 1.15, 2))
    entries = []
    for candidate, colour in colours.items():
        is_emphasised = candidate in (view.truth, view.decision)
        potentials = np.minimum(trial_trace.potentials[candidate], max_potential)
        (line,) = ax.plot(*_decimate(times_s, potentials), color=colour, linewidth=1.2 + is_emphasised)
        line.set_zorder(2 + is_emphasised / 2)
        name = shorten_text(view.get_candidate_name(candidate), 150)
        entries.append((f"{name} (true)" if candidate == view.truth else name, line))
    add_legend(ax, entries, title=DECISION_MECHANISMS[trial_trace.spike_code])

    ax.axhline(1, color=BLACK, linewidth=1, linestyle="--")
    ax.text(0.01, 1.02, "threshold", transform=ax.get_yaxis_transform(), color=DARK_GREY)
    end_s = float(view.to_trial_time_s(view.end_tick))
    if view.decision == NO_DECISION:
        ax.plot([end_s, end_s], [0, max_potential], ":", color=DARK_GREY)
        ax.text(end_s, 1.02, "deadline ", ha="right")
    else:
        tooltips = encode_tooltips([view.decision_text])
        ax.scatter(end_s, 1, 80, color=colours[view.decision], urls=tooltips, zorder=3, clip_on=False)

    strip_edges = max_potential * (1.02 + _STRIP_HEIGHT * np.arange(len(view.previews_by_sensor) + 1))
    ticks = {tick: f"{tick:g}" for tick in np.arange(0, max_potential - 0.05, 0.5).tolist()}
    for sensor, edges in zip(reversed(view.previews_by_sensor), itertools.pairwise(strip_edges), strict=True):
        _draw_sensor_strip(view, sensor, *edges, ax)
        ticks[sum(edges) / 2] = shorten_text(sensor, 80)
    ax.set_yticks(list(ticks), list(ticks.values()))
    ax.grid(False)
    ax.set(xlabel="Time since the onset (s)", xlim=frame_times_s[[0, -1]], ylim=(-0.02, strip_edges[-1]))
    ax.set_ylabel("Membrane potential")

    # A translucent overlay dims everything after the current frame; its left edge is the cursor.
    width_s, height = 1.2 * float(np.ptp(frame_times_s)), strip_edges[-1] + 0.015
    overlay = Rectangle((0, -0.015), width_s, height, color=WHITE, alpha=0.72, linewidth=0, zorder=4)
    cursor = Rectangle((0, -0.015), width_s / 400, height, color=BLACK, linewidth=0, zorder=4)
    poses = frame_times_s[:, None] * np.array([1, 0, 0])
    return [Sprite(ax.add_artist(patch), poses) for patch in (overlay, cursor)]


def _select_candidates(view: TrialView) -> dict[int, str]:
    """Assign colours to the truth, the winner, the strongest competitors and, if active, UNKNOWN."""
    peaks = view.trial_trace.potentials.max(axis=1, initial=0)
    colours = {view.truth: GREEN}
    if view.decision != NO_DECISION:
        colours.setdefault(view.decision, RED)
    ranking = np.argsort(-peaks[:-1], kind="stable").tolist()
    competitors = [candidate for candidate in ranking if peaks[candidate] > 0 and candidate not in colours]
    colours |= zip(
        competitors[: len(_COMPETITOR_COLOURS) + 1 - len(colours)], _COMPETITOR_COLOURS, strict=False
    )
    if peaks[UNKNOWN] > 0:
        colours.setdefault(UNKNOWN, GREY)
    return colours


def _draw_sensor_strip(view: TrialView, sensor: str, bottom: float, top: float, ax: Axes) -> None:
    """Draw a strip that is coloured while `sensor` gives evidence, and otherwise grey with the reason."""
    runs = [next(run) for _, run in itertools.groupby(view.previews_by_sensor[sensor], _get_failure_kind)]
    first_tick, last_tick = view.frame_ticks[[0, -1]]
    edge_ticks = np.clip([*(preview.tick for preview in runs), last_tick], first_tick, last_tick)
    edges_s = view.to_trial_time_s(edge_ticks)
    widths = np.diff(edge_ticks) / (last_tick - first_tick) * (ax.bbox.width - 100)
    visible = np.flatnonzero(widths > 0)
    bounds = np.array([(edges_s[i], bottom + 0.18 * (top - bottom), edges_s[i + 1], top) for i in visible])
    reasons = [sanitise_text(runs[i].failure_reason) for i in visible]
    colours = [LIGHT_GREY if reason else SENSOR_COLOURS.get(sensor, GREEN) for reason in reasons]
    if reasons:
        add_bars(ax, bounds, colours, reasons)
    for (left_s, *_), width, reason in zip(bounds, widths[visible], reasons, strict=True):
        if reason and width > measure_text(reason, _SMALL_FONT_SIZE) + 8:
            baseline = bottom + 0.38 * (top - bottom)
            ax.text(left_s + np.ptp(edges_s) / 100, baseline, reason, size=_SMALL_FONT_SIZE, color=DARK_GREY)


def _get_failure_kind(preview: SensorPreview) -> str:
    """Return the failure reason without its numbers, such as the width of a face."""
    return re.sub(r"\d+", "0", preview.failure_reason)


def _decimate(times_s: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Keep the minimum and the maximum of each time bin, so that no spike is lost."""
    if len(values) <= 2 * _DECIMATION_BIN_COUNT:
        return times_s, values
    bin_size = -(-len(values) // _DECIMATION_BIN_COUNT)
    bins = np.pad(values, (0, -len(values) % bin_size), mode="edge").reshape(-1, bin_size)
    starts = np.arange(len(bins)) * bin_size
    indices = np.unique([0, *starts + bins.argmin(axis=1), *starts + bins.argmax(axis=1), len(values) - 1])
    return times_s[indices], values[indices]
