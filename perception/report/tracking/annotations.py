"""The boxes and labels of the annotated video."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL.ImageColor import getrgb

from perception.common.arrays import Pixels
from perception.report.style import BLUE, DARK_GREY, GREEN, RED, WHITE, sanitise_text
from perception.report.tracking.intervals import MAX_BOX_GAP_S
from perception.report.tracking.result import describe_identity
from perception.scene.results import Identity, TrackRecord, TrackView
from perception.tracking.boxes import Box

OUTCOME_COLOURS = {"identified": GREEN, "unknown": RED, "undecided": DARK_GREY}
SPEECH_COLOUR = BLUE
_BOX_ROW_LENGTH = 5
_MAX_PAUSE_S = 0.3  # a track counts as speaking for this long after its speech, so its label does not flicker
_MAX_NAME_LENGTH = 28
_FONT_PATH = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans-Bold.ttf")
_FONT_SIZE_RATIO = 1 / 45  # to the frame's longer side


def refine_views(
    time_s: float, views: Iterable[TrackView], records: Iterable[TrackRecord]
) -> list[TrackView]:
    """Correct the `views` of a past frame with the boxes and the speech that `records` have gained since.

    Faces are located only in some frames, and speech is assigned after it has been heard. A track in
    view keeps its identity, so that the video shows when it was decided. A voice gets the later identity,
    since its decision waits for the assignment of the speech.
    """
    view_by_track = {view.track: replace(view, is_speaking=False) for view in views}
    for record in records:
        if record.start_s <= time_s <= record.end_s + _MAX_PAUSE_S:
            view = view_by_track.get(record.id, TrackView(record.id, Identity(), None, None, False))
            face_box = _interpolate_box(record.box_values, time_s) or view.face_box
            index = bisect_left(record.speech, time_s, key=lambda interval: interval[1] + _MAX_PAUSE_S)
            view_by_track[record.id] = replace(
                view,
                identity=view.identity if face_box or view.body_box else record.identity,
                face_box=face_box,
                is_speaking=index < len(record.speech) and record.speech[index][0] <= time_s,
            )
    return list(view_by_track.values())


def _interpolate_box(box_values: Sequence[float], time_s: float) -> Box | None:
    """Return the box between the two rows around `time_s`, or None if the face was out of view."""
    offsets = range(0, len(box_values), _BOX_ROW_LENGTH)
    index = bisect_left(offsets, time_s, key=box_values.__getitem__)
    if not 0 < index < len(offsets):
        return None
    before, after = np.reshape(box_values[offsets[index - 1] : offsets[index] + _BOX_ROW_LENGTH], (2, -1))
    if after[0] - before[0] > MAX_BOX_GAP_S:
        return None
    _, x, y, width, height = before + (after - before) * (time_s - before[0]) / (after[0] - before[0])
    return x, y, width, height


class FrameAnnotator:
    """Draws tracks on RGB frames of `size`, which is (width, height)."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = size
        self._font, self._font_size_px = cv2.FontFace(str(_FONT_PATH)), round(max(size) * _FONT_SIZE_RATIO)
        self._label_height_px, self._padding_px = round(1.6 * self._font_size_px), self._font_size_px // 2
        self._line_width_px = max(self._font_size_px // 7, 2)

    def draw_views(self, pixels: Pixels, source_size: tuple[int, int], views: Iterable[TrackView]) -> None:
        """Draw in place. The boxes of `views` refer to a frame of `source_size`."""
        scale = np.tile(np.divide(self._size, source_size), 2)
        caption_top = self._size[1] - self._padding_px
        # A nearer face is larger, and is drawn over a farther one.
        for view in sorted(views, key=lambda view: view.face_box[2] if view.face_box else 0):
            colour = OUTCOME_COLOURS[view.identity.outcome]
            boxes = [
                np.rint(scale * box).astype(int).tolist() for box in (view.face_box, view.body_box) if box
            ]
            for box in boxes:
                cv2.rectangle(pixels, box, getrgb(colour), self._line_width_px)
            if boxes:
                left, top, _, height = boxes[0]
                left -= self._line_width_px // 2
                self._draw_label(pixels, _format_label(view), left, top - self._label_height_px, colour)
                if view.is_speaking:
                    self._draw_label(pixels, ["speaking"], left, top + height, SPEECH_COLOUR)
            elif view.is_speaking:
                caption_top -= self._label_height_px + self._line_width_px
                right = self._draw_label(pixels, _format_label(view), self._padding_px, caption_top, colour)
                self._draw_label(pixels, ["speaking off screen"], right, caption_top, SPEECH_COLOUR)

    def _draw_label(self, pixels: Pixels, texts: Sequence[str], left: int, top: int, colour: str) -> int:
        """Draw `texts` side by side on a rectangle that is moved into the frame. Return its right edge.

        They are shaped separately, so that a right-to-left name does not reorder the track's number.
        """
        font, size_px, height = self._font, self._font_size_px, self._label_height_px
        widths = [
            cv2.getTextSize((0, 0), text, (0, 0), font, size_px)[2] + self._padding_px for text in texts
        ]
        width = sum(widths) + self._padding_px
        left, top = max(min(left, self._size[0] - width), 0), max(min(top, self._size[1] - height), 0)
        cv2.rectangle(pixels, (left, top, width, height), getrgb(colour), cv2.FILLED)
        text_left, baseline = left + self._padding_px, top + round(1.17 * size_px)
        for text, text_width in zip(texts, widths, strict=True):
            cv2.putText(pixels, text, (text_left, baseline), getrgb(WHITE), font, size_px)
            text_left += text_width
        return left + width


def _format_label(view: TrackView) -> list[str]:
    name = sanitise_text(describe_identity(view.identity))
    return [str(view.track), name if len(name) <= _MAX_NAME_LENGTH else f"{name[: _MAX_NAME_LENGTH - 1]}…"]
