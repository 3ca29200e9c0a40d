"""Speaker embeddings from WeSpeaker's ResNet34, or another ONNX model that reads Kaldi's filterbank."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from perception.common.arrays import Floats
from perception.common.model_store import ModelFile
from perception.common.onnx_embedder import load_onnx_embedder
from perception.contracts import Enrolment, Extraction, Features, Pathway
from perception.files.audio import read_audio
from perception.locations import ASSETS
from perception.observations import Audio, Observation
from perception.units.cohort import enrol_cohort
from perception.units.embeddings import l2_normalise
from perception.voice.frames import FREQUENCIES_HZ, HOP_LENGTH, SAMPLE_RATE_HZ, compute_power_spectra
from perception.voice.speech import SpeechDetector

WESPEAKER = ModelFile(
    "voxceleb_resnet34_LM.onnx",
    "Wespeaker/wespeaker-voxceleb-resnet34-LM",
    revision="f0c48c298fd835726c27956a5d617bad7115627e",
    sha256="7bb2f06e9df17cdf1ef14ee8a15ab08ed28e8d0ef5054ee135741560df2ec068",
)

COHORT_PATH = ASSETS / "cohort" / "voices.opus"
"""Consecutive clips of synthetic speakers, ordered by person and then by session."""
COHORT_SESSION_COUNT = 2
COHORT_CLIP_S = 2

_BAND_COUNT = 80
_WINDOW = np.hamming(400)
_MIN_SPEECH_S = 0.2
_UPDATE_INTERVAL_S = 0.5
"""New speech that is worth running the network again for."""
_MAX_SEGMENT_LENGTH = 6 * SAMPLE_RATE_HZ
"""The length on which the model was fine-tuned. Longer speech is embedded in segments, which are averaged."""
_FULL_QUALITY_S = 2.0
_DYNAMIC_RANGE_NATS = 7.0
"""A band whose mean log energy is further below the strongest band's carries no speech: 30 dB."""


def _build_kaldi_filterbank() -> Floats:
    """Return (bins, bands) triangles from 20 Hz to the Nyquist frequency, which are linear in mel."""
    mels = np.log1p(FREQUENCIES_HZ / 700)
    centres, spacing = np.linspace(np.log1p(20 / 700), mels[-1], _BAND_COUNT + 2, retstep=True)
    return np.asarray(np.maximum(1 - abs(mels[:, None] - centres[1:-1]) / spacing, 0))


_FILTERBANK = _build_kaldi_filterbank()


def compute_log_mel_energies(samples: Floats) -> Floats:
    """Return Kaldi's `fbank` features, of shape (frames, 80), with a Hamming window and no dither."""
    frames = sliding_window_view(samples * 2.0**15, len(_WINDOW))[::HOP_LENGTH]
    frames = frames - frames.mean(axis=1, keepdims=True)
    emphasised = frames - 0.97 * np.column_stack([frames[:, 0], frames[:, :-1]])
    energies = compute_power_spectra(emphasised * _WINDOW) @ _FILTERBANK
    return np.asarray(np.log(np.maximum(energies, np.finfo(np.float32).eps)))


class OnnxSpeakerPathway(Pathway):
    """Extract `voice_onnx_embedding`, the mean speaker embedding of a track's speech so far.

    The model must map mean-normalised log mel energies of shape (1, frames, 80) to one vector.

    Parameters
    ----------
    folder : str, optional
        Directory that contains the weights. Defaults to the environment variable `PERCEPT_TWIN_WEIGHTS`.
        If neither is set, the weights are downloaded from `repository`, which needs the `hub` extra.
    repository : str, optional
        Hugging Face Hub repository. Defaults to `Wespeaker/wespeaker-voxceleb-resnet34-LM`.
    weights : str, optional
        File name of the model. Defaults to `voxceleb_resnet34_LM.onnx`.
    revision : str, optional
        Commit to download. Defaults to a pinned one of the default `repository`, or else the main branch.
    """

    modality: ClassVar[str] = "voice"
    reads: ClassVar[type[Observation]] = Audio
    produces: ClassVar[tuple[str, ...]] = ("voice_onnx_embedding",)
    cumulative: ClassVar[bool] = True
    _cohorts: ClassVar[dict[Path, Enrolment]] = {}

    def __init__(
        self,
        *,
        folder: str | None = None,
        repository: str | None = None,
        weights: str | None = None,
        revision: str | None = None,
    ) -> None:
        self._weights, self._weights_directory = WESPEAKER.override(weights, repository, revision), folder
        self._detector = SpeechDetector()
        self._open_segment: Floats = np.zeros(0, np.float32)
        self._closed_sum: Floats | float = 0.0
        self._speech_s = self._reported_s = 0.0

    def extract(self, observation: Audio, requested_features: Collection[str]) -> Extraction:
        speech = self._detector.process_chunk(observation).samples.ravel()
        self._speech_s += len(speech) / SAMPLE_RATE_HZ
        self._open_segment = np.concatenate([self._open_segment, speech])
        # The open segment stays long enough to embed.
        while len(self._open_segment) >= _MAX_SEGMENT_LENGTH + SAMPLE_RATE_HZ:
            segment, self._open_segment = np.split(self._open_segment, [_MAX_SEGMENT_LENGTH])
            self._closed_sum = self._closed_sum + self._summarise_segment(segment)
        if self._speech_s < _MIN_SPEECH_S:
            return Extraction(why=f"under {_MIN_SPEECH_S:g} s of speech" if self._speech_s else "no speech")
        is_due = self._speech_s - self._reported_s > (0 if observation.final else _UPDATE_INTERVAL_S)
        if not is_due or self.produces[0] not in requested_features:
            return Extraction()
        self._reported_s = self._speech_s
        summary = self._closed_sum + self._summarise_segment(self._open_segment)
        return Extraction((self._build_features(summary, self._speech_s),))

    def enrol(self, recording: Sequence[Audio]) -> list[Features]:
        detector = SpeechDetector()
        speech = np.concatenate([detector.process_chunk(audio).samples.ravel() for audio in recording])
        if len(speech) < _MIN_SPEECH_S * SAMPLE_RATE_HZ:
            return []
        return [
            self._build_features(self._summarise_segment(segment), len(segment) / SAMPLE_RATE_HZ)
            for segment in np.array_split(speech, -(-len(speech) // _MAX_SEGMENT_LENGTH))
        ]

    def extract_cohort(self, feature: str) -> Enrolment:
        path = self._weights.locate(self._weights_directory)
        if path not in self._cohorts:
            self._cohorts[path] = enrol_cohort(self, read_cohort_clips())
        return self._cohorts[path]

    def get_model_files(self) -> Mapping[str, Path]:
        return {"voice_onnx_weights": self._weights.locate(self._weights_directory)}

    def _summarise_segment(self, samples: Floats) -> Floats:
        """Return the unit embedding followed by the fraction of bands with speech, times the duration."""
        energies = compute_log_mel_energies(samples)
        means = energies.mean(axis=0)
        path = self._weights.locate(self._weights_directory)
        embedding = l2_normalise(load_onnx_embedder(path, (200, _BAND_COUNT))(energies - means))
        band_fraction = np.mean(means > means.max() - _DYNAMIC_RANGE_NATS)
        return np.append(embedding, band_fraction) * len(samples) / SAMPLE_RATE_HZ

    def _build_features(self, summary: Floats, duration_s: float) -> Features:
        quality = min(duration_s / _FULL_QUALITY_S, 1) ** 0.5 * (summary[-1] / duration_s) ** 2
        return Features(self.produces[0], l2_normalise(summary[:-1]).astype(np.float32), float(quality))


def read_cohort_clips() -> list[list[Audio]]:
    """Return the bundled clips of each synthetic speaker."""
    blocks = list(read_audio(COHORT_PATH))
    samples, rate_hz = np.concatenate([block.samples for block in blocks]), blocks[0].rate_hz
    clips = samples.reshape(-1, COHORT_SESSION_COUNT, COHORT_CLIP_S * rate_hz)
    return [[Audio(clip, rate_hz, final=True) for clip in person_clips] for person_clips in clips]
