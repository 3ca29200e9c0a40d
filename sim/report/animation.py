"""One trial as an animated GIF. Layout coordinates are pixels from the bottom left."""

import io
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, IdentityTransform
from PIL import Image, ImageOps

from perception.metrics.results import Results
from perception.report.figures import MARGIN, TITLE_HEIGHT
from perception.report.style import (
    BLACK,
    DARK_GREY,
    GREEN,
    RED,
    sanitise_text,
    shorten_text,
    use_report_style,
)
from sim.episode.previews import THUMBNAIL_SIZE_PX
from sim.report.trial_figure import create_trial_figure
from sim.report.trial_view import SLOWDOWN, TrialView
from sim.study.trial_trace import TrialTrace

type FrameUpdate = Callable[[int], Sequence[Artist]]
"""Sets artists to a frame's state and returns those to draw."""

_MIN_FRAME_MS = 20  # browsers lengthen shorter frames
_LAST_FRAME_MS = 2000
_LOG_LINE_COUNT, _LOG_LINE_HEIGHT = 9, 19
_ROW_HEIGHT = MARGIN + 34 + THUMBNAIL_SIZE_PX + TITLE_HEIGHT  # of the thumbnails and of the event log
_MAX_TILES_BESIDE_LOG = 4
_TILE_BACKGROUND = "#161e2a"


@use_report_style()
def render_animation(results: Results, trial_trace: TrialTrace) -> bytes:
    """Render a trial's floor plan, potentials, sensor thumbnails and events as a looping GIF."""
    view = TrialView(results, trial_trace)
    frames = _render_frames(view)
    # A shared palette prevents flicker and lets the GIF store only the pixels that change.
    key_frames = np.concatenate([frames[0], frames[view.find_frame(view.end_tick)], frames[-1]])
    palette = Image.fromarray(key_frames[::2, ::2]).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    intervals_ms = np.diff(view.to_trial_time_s(view.frame_ticks)) * 1000 * SLOWDOWN
    durations_ms = [*np.maximum(intervals_ms, _MIN_FRAME_MS).round().tolist(), _LAST_FRAME_MS]
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=durations_ms, loop=0)
    return buffer.getvalue()


def _render_frames(view: TrialView) -> list[Image.Image]:
    """Draw the static artists once, and blit the others over them for each frame."""
    sensors = view.previews_by_sensor
    row_count = 1 if len(sensors) <= _MAX_TILES_BESIDE_LOG else 2
    figure, sprites_by_axes = create_trial_figure(
        view, header_height=34, footer_height=row_count * _ROW_HEIGHT
    )
    headline = shorten_text(view.headline, figure.bbox.width - 2 * MARGIN, 16)
    _add_text(figure, MARGIN, figure.bbox.height - 28, headline, size=16)
    floor_box, ranges = figure.panel_boxes[0], view.format_ranges()
    range_text = _add_text(figure, floor_box.x1, floor_box.y1 + 10, ha="right", animated=True)
    lefts = MARGIN + (THUMBNAIL_SIZE_PX + MARGIN) * np.arange(len(sensors) + 1)
    top = row_count * _ROW_HEIGHT - TITLE_HEIGHT
    updates = [_add_sensor_tile(figure, view, sensor, lefts[i], top) for i, sensor in enumerate(sensors)]
    updates.append(
        _add_event_log(figure, view, lefts[-1 if row_count == 1 else 0], _ROW_HEIGHT - TITLE_HEIGHT)
    )

    # An artist above a sprite must be redrawn with it to keep the stacking order.
    overlay: list[Artist] = [range_text]
    for ax, sprites in zip(figure.axes, sprites_by_axes, strict=True):
        min_zorder = min(sprite.artist.zorder for sprite in sprites)
        artists = [*ax.collections, *ax.patches, *ax.texts, *filter(None, [ax.get_legend()])]
        overlay += sorted(
            (artist for artist in artists if artist.zorder >= min_zorder), key=Artist.get_zorder
        )
    for artist in overlay:
        artist.set_animated(True)
    canvas: Any = FigureCanvasAgg(figure)  # its blitting methods are untyped
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    frames = []
    for frame in range(len(view.frame_ticks)):
        range_text.set_text(ranges[frame])
        for ax, sprites in zip(figure.axes, sprites_by_axes, strict=True):
            for sprite in sprites:
                x, y, heading_rad = sprite.poses[frame]
                sprite.artist.set_transform(Affine2D().rotate(heading_rad).translate(x, y) + ax.transData)
        canvas.restore_region(background)
        for artist in [*overlay, *(artist for update in updates for artist in update(frame))]:
            figure.draw_artist(artist)
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    return frames


def _add_sensor_tile(figure: Figure, view: TrialView, sensor: str, left: int, top: int) -> FrameUpdate:
    """Add the latest thumbnail of `sensor`, with its failure reason if it gave no evidence."""
    size, bottom = (THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX), top - THUMBNAIL_SIZE_PX
    previews, frame_indices = view.select_previews(sensor)
    _add_text(figure, left, top + 9, shorten_text(sensor.capitalize(), size[0], 13), size=13)
    blank = Image.new("RGB", size, _TILE_BACKGROUND)
    image = figure.figimage(np.asarray(blank), left, bottom, animated=True)
    marker = _add_text(figure, left, bottom - 5, "●", size=10, va="top", animated=True)
    status = _add_text(figure, left + 13, bottom - 5, size=10, va="top", animated=True)

    def update(frame: int) -> list[Artist]:
        preview = previews[frame_indices[frame]]
        thumbnail = Image.open(io.BytesIO(preview.thumbnail)).convert("RGB") if preview.thumbnail else blank
        image.set_data(np.asarray(ImageOps.pad(thumbnail, size, color=_TILE_BACKGROUND)))
        marker.set_color(RED if preview.failure_reason else GREEN)
        text = sanitise_text(preview.failure_reason) or "gives evidence"
        status.set_text(textwrap.fill(text, 24, max_lines=2, placeholder="…"))
        return [image, marker, status]

    return update


def _add_event_log(figure: Figure, view: TrialView, left: int, top: int) -> FrameUpdate:
    """Add a list of the most recent events."""
    _add_text(figure, left, top + 9, "Events", size=13)
    max_width = figure.bbox.width - left - 60 - MARGIN
    lines = [
        (
            view.find_frame(tick),
            _add_text(
                figure, left + 50, 0, view.format_time(tick), ha="right", color=DARK_GREY, animated=True
            ),
            _add_text(figure, left + 60, 0, shorten_text(text, max_width), color=BLACK, animated=True),
        )
        for tick, text in view.events
    ]

    def update(frame: int) -> list[Artist]:
        rows = [texts for first_frame, *texts in lines if first_frame <= frame][-_LOG_LINE_COUNT:]
        for row, texts in enumerate(rows):
            for text in texts:
                text.set_y(top - 12 - row * _LOG_LINE_HEIGHT)
        return [text for texts in rows for text in texts]

    return update


def _add_text(figure: Figure, x: float, y: float, text: str = "", **properties: object) -> Text:
    return figure.text(x, y, text, transform=IdentityTransform(), **properties)  # type: ignore[arg-type]
