"""Inference of ONNX models that map one tensor to one embedding."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from perception.common.arrays import Floats
from perception.common.errors import InputError


@cache
def load_onnx_embedder(path: Path, input_shape: tuple[int, ...]) -> Callable[[Floats], Floats]:
    """Return a thread-safe function from one input, without the batch axis, to its flattened first output.

    Raises
    ------
    InputError
        If `path` is not an ONNX model that maps an input of `input_shape` to finite values.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the thread count changes rounding
    options.log_severity_level = 4  # failures raise exceptions, and are not also logged

    def compute_embedding(tensor: Floats) -> Floats:
        inputs = {input_name: np.ascontiguousarray(tensor[None], np.float32)}
        return np.asarray(session.run(None, inputs)[0], np.float32).ravel()

    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        input_name = session.get_inputs()[0].name
        embedding = compute_embedding(np.random.default_rng(0).random(input_shape))
    except Exception:  # onnxruntime's exceptions have no narrower common base class
        raise InputError(f"{path} is not an ONNX model with input shape {(1, *input_shape)}") from None
    if not np.isfinite(embedding).all():
        raise InputError(f"the ONNX model {path} returns values that are not finite")
    return compute_embedding
