"""The trial explorer: a page section that plays selected trials frame by frame.

Each trial is rendered once. The page's script moves its sprites and swaps thumbnails from JSON data.
"""

import base64
from collections.abc import Sequence

import numpy as np

from perception.metrics.results import Results
from perception.report.figures import render_svg
from perception.report.page import Section, render_template
from sim.episode.previews import SensorPreview
from sim.report.trial_figure import create_trial_figure
from sim.report.trial_view import SLOWDOWN, TrialView
from sim.study.trial_trace import TrialTrace

_MAX_EVENT_COUNT = 30


def build_explorer_section(results: Results, trial_traces: Sequence[TrialTrace]) -> Section:
    trials = [
        _build_template_context(TrialView(results, trial_trace), f"trial{index}")
        for index, trial_trace in enumerate(trial_traces)
    ]
    intro = "Drag the slider or press Play. " + "Failures are listed first. " * (len(trials) > 1)
    intro += "A sensor's strip is coloured while it gives evidence. The fields of view shown ignore walls."
    markup = render_template("sim.report", "explorer.html", trials=trials)
    return Section("Trial explorer", intro, markup=markup)


def _build_template_context(view: TrialView, id_prefix: str) -> dict[str, object]:
    figure, sprites_by_axes = create_trial_figure(view)
    sprite_records: list[dict[str, object]] = []
    for ax, sprites in zip(figure.axes, sprites_by_axes, strict=True):
        for sprite in sprites:
            gid = f"sprite{len(sprite_records)}"
            sprite.artist.set(gid=gid, clip_on=False)  # a clip path would move with it; the viewBox clips
            pixels = ax.transData.transform([(0, 0), *sprite.poses[:, :2]])
            origin, *positions = pixels * (1, -1) + (0, figure.bbox.height)  # SVG's y axis points down
            poses = np.column_stack([positions, -np.degrees(sprite.poses[:, 2])]).round(1)
            sprite_records.append({"id": gid, "origin": origin.round(1).tolist(), "poses": poses.tolist()})
    sensor_records = [
        {"samples": [_encode_preview(preview) for preview in previews], "indices": frame_indices}
        for previews, frame_indices in map(view.select_previews, view.previews_by_sensor)
    ]
    return {
        "view": view,
        "charts": figure.extract_charts(render_svg(figure), id_prefix),
        "events": view.events[-_MAX_EVENT_COUNT:],
        "data": {
            "times": view.to_trial_time_s(view.frame_ticks).tolist(),
            "slowdown": SLOWDOWN,
            "ranges": view.format_ranges(),
            "sprites": sprite_records,
            "sensors": sensor_records,
        },
    }


def _encode_preview(preview: SensorPreview) -> dict[str, str]:
    return {"failure": preview.failure_reason, "jpeg": base64.b64encode(preview.thumbnail or b"").decode()}
