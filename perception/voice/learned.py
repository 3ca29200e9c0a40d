"""The `resemblyzer` method: Resemblyzer's encoder on its own windows of 1.6 s, fused with the supervector."""

import pickle
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import ClassVar

import numpy as np

from perception.common.arrays import Bools, Floats, Ints
from perception.common.digests import compute_file_digest
from perception.common.errors import InputError, create_missing_extra_error
from perception.contracts import Enrolment, Features, Model, Unit
from perception.units.embeddings import l2_normalise
from perception.voice.activity import SpeechSegment, VoiceActivityDetector
from perception.voice.calibration import compute_cohort_statistics, stack_columns
from perception.voice.encoder import EMBEDDING_LENGTH, EncoderNetwork, load_network
from perception.voice.frames import FRAME_LENGTH, build_slaney_filterbank
from perception.voice.spectrum import DESCRIPTOR_LENGTH, analyse_frames
from perception.voice.statistics import DURATION_INDEX, HANGOVER_FRAMES, STATISTICS_LENGTH, StatisticsPathway
from perception.voice.supervector import SupervectorUnit, pool_statistics
from perception.voice.unit import SpeakerUnit
from perception.voice.weights import RESEMBLYZER_CHECKPOINT_DIGEST, RESEMBLYZER_PATH, load_parameters

WEIGHTS_FILE = "pretrained.pt"

# Resemblyzer's front end: 25 ms Hann windows, 40 bands on Slaney's mel scale, speech at -30 dBFS.
_WINDOW = np.hanning(401)[:-1].astype(np.float32)
_PARTIAL_FRAMES = 160
_TARGET_POWER = 10 ** (-30 / 10)
_FILTERBANK = build_slaney_filterbank(len(_WINDOW))
_MAX_FUSION_NATS = 1.5


def _analyse_frames_for_encoder(frames: Floats) -> tuple[Floats, Bools, Floats]:
    """Extend the features of `analyse_frames` with the frame's variance and the encoder's mel bands."""
    power, voiced, features = analyse_frames(frames)
    cropped = frames[:, (FRAME_LENGTH - len(_WINDOW)) // 2 :][:, : len(_WINDOW)]
    bands = np.square(np.abs(np.fft.rfft(cropped * _WINDOW))) @ _FILTERBANK
    return power, voiced, np.column_stack([features, cropped.var(axis=1), bands])


class ResemblyzerPathway(StatisticsPathway):
    """Appends the duration-weighted sum of the speaker embeddings to each row of statistics.

    Parameters
    ----------
    folder : str, optional
        The directory that contains `pretrained.pt`. By default, the bundled copy of Resemblyzer's weights.
    parameters : Model, optional
        A replacement for the bundled background model.
    """

    produces: ClassVar[tuple[str, ...]] = ("voice_resemblyzer",)

    def __init__(self, *, folder: str | None = None, parameters: Model | None = None) -> None:
        self._weights_directory = folder
        super().__init__(parameters=parameters)

    def get_model_files(self) -> Mapping[str, Path]:
        if not self._weights_directory:
            return {**super().get_model_files(), "voice_encoder": RESEMBLYZER_PATH}
        return {
            **super().get_model_files(),
            "voice_resemblyzer_weights": _find_weights(self._weights_directory),
        }

    @staticmethod
    def create_detector() -> VoiceActivityDetector:
        return VoiceActivityDetector(_analyse_frames_for_encoder, hangover_frames=HANGOVER_FRAMES)

    def compute_statistics(self, segments: Sequence[SpeechSegment]) -> Floats:
        embedding_sum = np.zeros(EMBEDDING_LENGTH, np.float32)
        for segment in segments:
            embedding_sum += segment.duration_s * self._compute_embedding(segment)
        return np.concatenate([super().compute_statistics(segments), embedding_sum])

    def _compute_embedding(self, segment: SpeechSegment) -> Floats:
        rows = segment.frame_features[:, DESCRIPTOR_LENGTH:]
        bands = rows[:, 1:] * (_TARGET_POWER / rows[:, 0].mean())
        # The encoder was trained on partial utterances of 1.6 s, so a shorter segment is tiled.
        partial_count = -(-len(bands) // _PARTIAL_FRAMES)
        starts = np.linspace(0, max(len(bands) - _PARTIAL_FRAMES, 0), partial_count).astype(int)
        partials = bands.take(starts[:, None] + np.arange(_PARTIAL_FRAMES), axis=0, mode="wrap")
        network = load_checkpoint(self._weights_directory) if self._weights_directory else load_network()
        embeddings = [network.process_sequence(partial, network.create_states())[-1] for partial in partials]
        return np.asarray(np.mean(embeddings, axis=0))


class FusionUnit(SupervectorUnit):
    """Calibrates the supervector and embedding scores jointly: they are not independent evidence."""

    name = "fusion"

    def fit(self, enrolment: Enrolment) -> Model:
        embeddings = l2_normalise(pool_statistics(enrolment)[:, :, STATISTICS_LENGTH:])
        return {**super().fit(enrolment), "embeddings": embeddings}

    def build_design_matrix(self, model: Model, features: Features, candidates: Ints) -> Floats:
        cosines = (model["embeddings"] @ l2_normalise(features.values[0, STATISTICS_LENGTH:])).max(axis=1)
        cohort = compute_cohort_statistics(cosines, candidates)
        scores, duration_s = cosines[candidates], min(float(features.values[0, DURATION_INDEX]), 1.5)
        embedding_terms = stack_columns(
            scores,
            scores * duration_s,
            duration_s,
            scores * cohort.shrinkage_weight,
            cohort.mean * cohort.shrinkage_weight,
        )
        return np.hstack([super().build_design_matrix(model, features, candidates), embedding_terms])


class BoundedFusionUnit(Unit):
    """Lets `FusionUnit`, which can mistake a channel for a speaker, move a compensated score by 1.5 nats."""

    def __init__(self) -> None:
        self._fusion, self._compensated = FusionUnit(), SpeakerUnit(use_embedding=False)

    def fit(self, enrolment: Enrolment) -> Model:
        return {**self._fusion.fit(enrolment), **self._compensated.fit(enrolment)}

    def score(self, model: Model, features: Features, candidates: Ints) -> Floats:
        llrs = self._compensated.score(model, features, candidates)
        differences = self._fusion.score(model, features, candidates) - llrs
        return llrs + _MAX_FUSION_NATS * np.tanh(differences / (3 * _MAX_FUSION_NATS))

    def get_model_files(self) -> Mapping[str, Path]:
        return self._compensated.get_model_files()


@cache
def load_checkpoint(directory: str) -> EncoderNetwork:
    """Load `pretrained.pt` from `directory`. Only a file other than Resemblyzer's own requires Torch."""
    path = _find_weights(directory)
    if compute_file_digest(path) == RESEMBLYZER_CHECKPOINT_DIGEST:
        return load_network()
    try:
        import torch
    except ImportError:
        raise create_missing_extra_error("torch", f"reading {path}") from None
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)["model_state"]
        parameters = {name: state[name].float().numpy() for name in load_parameters(RESEMBLYZER_PATH)}
    except OSError, EOFError, KeyError, IndexError, TypeError, RuntimeError, pickle.UnpicklingError:
        parameters = {}
    if any(
        np.shape(parameters.get(name, ())) != array.shape
        for name, array in load_parameters(RESEMBLYZER_PATH).items()
    ):
        raise InputError(f"{path} is not a checkpoint of Resemblyzer's speaker encoder")
    return EncoderNetwork.from_parameters(parameters)


def _find_weights(directory: str) -> Path:
    path = Path(directory).expanduser() / WEIGHTS_FILE
    if not path.is_file():
        raise InputError(f"{path} does not exist; the resemblyzer voice method requires these weights")
    return path
