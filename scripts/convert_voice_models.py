"""Convert Resemblyzer's encoder and Silero VAD for assets/voice: python -m scripts.convert_voice_models

Requires Torch and `pip install --no-deps resemblyzer==0.1.4 silero-vad==6.3`. Neither package is imported.
"""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from perception.common.digests import compute_file_digest
from perception.contracts import Model
from perception.voice.weights import RESEMBLYZER_CHECKPOINT_DIGEST, RESEMBLYZER_PATH, SILERO_PATH


def locate_file(package: str, name: str) -> Path:
    return next(Path(file.locate()) for file in distribution(package).files or () if file.name == name)


def read_resemblyzer_weights() -> Model:
    path = locate_file("resemblyzer", "pretrained.pt")
    # Torch reads this checkpoint's format only by unpickling it, so accept no other file.
    if compute_file_digest(path) != RESEMBLYZER_CHECKPOINT_DIGEST:
        raise SystemExit(f"{path} is not the checkpoint of Resemblyzer 0.1.4")
    state = torch.load(path, map_location="cpu", weights_only=False)["model_state"]
    return {name: tensor.numpy() for name, tensor in state.items() if name.startswith(("lstm.", "linear."))}


def read_silero_weights() -> Model:
    """Name the LSTM's weights as `torch.nn.LSTM` does, and drop the STFT kernel, which an FFT replaces."""
    weights = load_file(locate_file("silero-vad", "silero_vad_16k.safetensors"))
    return {
        f"lstm.{name.removeprefix('lstm_cell.')}_l0" if name.startswith("lstm_cell.") else name: array
        for name, array in weights.items()
        if not name.startswith("stft_conv.")
    }


def main() -> None:
    for package, weights, path in (
        ("resemblyzer", read_resemblyzer_weights(), RESEMBLYZER_PATH),
        ("silero-vad", read_silero_weights(), SILERO_PATH),
    ):
        save_file({name: array.astype(np.float16) for name, array in weights.items()}, path)
        path.with_suffix(".LICENSE").write_bytes(locate_file(package, "LICENSE").read_bytes())


if __name__ == "__main__":
    main()
