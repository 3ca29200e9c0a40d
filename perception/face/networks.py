"""Inference for the bundled MediaPipe models with LiteRT, which is twice as fast as OpenCV's DNN module."""

import threading
from functools import cache
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from perception.common.arrays import Array, Floats, Pixels
from perception.common.process import suppress_native_stderr
from perception.face.alignment import to_rgb
from perception.locations import ASSETS

SHORT_RANGE_MODEL = "face_detection_short_range"
FULL_RANGE_MODEL = "face_detection_full_range_sparse"
LANDMARK_MODEL = "face_landmark"
MODEL_PATHS = {
    name: ASSETS / "face" / f"{name}.tflite" for name in (SHORT_RANGE_MODEL, FULL_RANGE_MODEL, LANDMARK_MODEL)
}


class LiteRtModel:
    """A thread-safe, single-core model with one square RGB input."""

    def __init__(self, path: Path, side_px: int) -> None:
        with suppress_native_stderr():
            self._interpreter = Interpreter(str(path), num_threads=1)
            self._input_index = self._interpreter.get_input_details()[0]["index"]
            self._interpreter.resize_tensor_input(self._input_index, [1, side_px, side_px, 3])
            self._interpreter.allocate_tensors()
        self.side_px = side_px
        self._output_indices = [details["index"] for details in self._interpreter.get_output_details()]
        self._lock = threading.Lock()

    def run_inference(self, pixels: Pixels, *, black_level: float) -> list[Floats]:
        """Scale a square image of side `side_px` to [`black_level`, 1] and return the output tensors."""
        tensor = np.multiply(to_rgb(pixels), np.float32((1 - black_level) / 255))
        if black_level:
            tensor += black_level
        with self._lock:
            self._interpreter.set_tensor(self._input_index, tensor[None])
            self._interpreter.invoke()
            return [self._interpreter.get_tensor(index)[0] for index in self._output_indices]


@cache
def load_model(name: str, side_px: int) -> LiteRtModel:
    """Load a model of `MODEL_PATHS`, once per input size."""
    return LiteRtModel(MODEL_PATHS[name], side_px)


@cache
def build_anchors(side_px: int, layers: tuple[tuple[int, int], ...]) -> Array:
    """Return a detector's normalised anchor centres, for `layers` of (stride in pixels, anchors per cell)."""
    anchors = []
    for stride_px, anchors_per_cell in layers:
        centres = np.arange(stride_px / 2, side_px, stride_px) / side_px
        anchors.append(np.repeat((centres + 1j * centres[:, None]).ravel(), anchors_per_cell))
    return np.concatenate(anchors)
