"""The bundled parameter files of the voice methods. assets/voice/README.md describes them."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from perception.contracts import Model
from perception.locations import ASSETS

BACKGROUND_PATH = ASSETS / "voice" / "background.safetensors"
SILERO_PATH = ASSETS / "voice" / "silero_vad.safetensors"
RESEMBLYZER_PATH = ASSETS / "voice" / "resemblyzer.safetensors"
SCORING_PATH = ASSETS / "voice" / "scoring.safetensors"

RESEMBLYZER_CHECKPOINT_DIGEST = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"
"""The SHA-256 of the `pretrained.pt` from which `RESEMBLYZER_PATH` was converted."""


@cache
def load_parameters(path: Path) -> Model:
    """Load a safetensors file as float32 arrays, which callers share and must not modify."""
    return {name: array.astype(np.float32) for name, array in load_file(path).items()}
