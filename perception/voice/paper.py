"""The paper's voice pathway and unit: 12 MFCCs, and a GMM-UBM with MAP adaptation."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from perception.common.arrays import Bools, Floats, Ints, subsample_evenly
from perception.contracts import Enrolment, Extraction, Features, Model, Pathway
from perception.observations import Audio
from perception.voice.activity import (
    NO_SPEECH_REASON,
    SpeechSegment,
    VoiceActivityDetector,
    compute_quality,
    count_frames,
)
from perception.voice.calibration import (
    PrecalibratedUnit,
    compute_cohort_statistics,
    select_cohort,
    stack_columns,
)
from perception.voice.frames import (
    FREQUENCIES_HZ,
    HOP_DURATION_S,
    NARROWBAND_MAX_HZ,
    WIDEBAND_MAX_HZ,
    build_dct_matrix,
    build_mel_filterbank,
    compute_power_spectra,
)
from perception.voice.mixture import DiagonalGmm

MFCC_COUNT = 12
BAND_COLUMNS = {"narrow": slice(1, 1 + MFCC_COUNT), "wide": slice(1 + MFCC_COUNT, None)}
"""The feature's MFCC columns by bandwidth. Column 0 is 1 for a wideband frame, and otherwise 0."""

_PRE_EMPHASIS = 0.97
_WINDOW = np.hamming(400).astype(np.float32)  # 25 ms
_FILTERBANKS = np.hstack(
    [build_mel_filterbank(0, max_hz, 26) for max_hz in (NARROWBAND_MAX_HZ, WIDEBAND_MAX_HZ)]
)
_DCT_MATRIX = np.kron(np.eye(2, dtype=np.float32), build_dct_matrix(26)[:, 1 : 1 + MFCC_COUNT])
_PRE_EMPHASIS_GAIN = (
    np.abs(1 - _PRE_EMPHASIS * np.exp(-1j * np.pi * FREQUENCIES_HZ / FREQUENCIES_HZ[-1])) ** 2
)
# The high-pass at 90 Hz removes rumble, which would lower the spectral centroid.
_DE_EMPHASIS_GAIN = ((FREQUENCIES_HZ > 90) / _PRE_EMPHASIS_GAIN).astype(np.float32)
_VOICED_CENTROID_HZ = (120, 2500)  # hum is below this range, and hiss above
_HANGOVER_FRAMES = 10
_MAX_STREAM_FRAMES = 1000
_MAX_ENROLMENT_FRAMES = 1500
_MAX_SCORED_FRAMES = 200
_RELEVANCE_FACTOR = 8.0
_TOP_COMPONENT_COUNT = 3


def compute_mfccs(frames: Floats) -> tuple[Floats, Bools, Floats]:
    """Return power spectra, a voicing mask, and narrowband then wideband MFCCs (equations 3 and 4)."""
    emphasised = frames[:, 1 : len(_WINDOW) + 1] - _PRE_EMPHASIS * frames[:, : len(_WINDOW)]
    emphasised_power = compute_power_spectra(emphasised * _WINDOW)
    power = emphasised_power * _DE_EMPHASIS_GAIN
    centroid_hz = power @ FREQUENCIES_HZ.astype(np.float32) / (power.sum(axis=1) + 1e-20)
    voiced = (centroid_hz > _VOICED_CENTROID_HZ[0]) & (centroid_hz < _VOICED_CENTROID_HZ[1])
    return power, voiced, np.log(emphasised_power @ _FILTERBANKS + 1e-12) @ _DCT_MATRIX


class MfccPathway(Pathway):
    """Extracts the MFCCs of the last 10 s of speech, as (frames, 25) in the layout of `BAND_COLUMNS`.

    Parameters
    ----------
    min_speech_s : float, default=1.0
        The speech duration required before the first output, on which the paper's binder acts.
        A shorter recording produces an output at its final chunk.
    """

    modality = "voice"
    reads = Audio
    produces = ("voice_mfcc",)
    cumulative = True

    def __init__(self, *, min_speech_s: float = 1.0) -> None:
        self._min_speech_s = min_speech_s
        self._detector = self.create_detector()
        self._history: list[SpeechSegment] = []

    def extract(self, observation: Audio, requested_features: Collection[str]) -> Extraction:
        vad_result = self._detector.process_chunk(observation)
        self._history += vad_result.final_segments
        while count_frames(self._history[1:]) >= _MAX_STREAM_FRAMES:
            del self._history[0]
        segments = self._history + vad_result.provisional_segments
        is_updated = vad_result.has_new_speech or observation.final
        if not segments or not is_updated or self.produces[0] not in requested_features:
            return Extraction(why=NO_SPEECH_REASON)
        if not observation.final and sum(segment.duration_s for segment in segments) < self._min_speech_s:
            return Extraction(why="too little speech has been heard")
        return Extraction((self._build_features(segments, _MAX_STREAM_FRAMES),))

    def enrol(self, recording: Sequence[Audio]) -> Sequence[Features]:
        segments = self.create_detector().process_recording(recording)
        return [self._build_features(segments, _MAX_ENROLMENT_FRAMES)] if segments else []

    @staticmethod
    def create_detector() -> VoiceActivityDetector:
        return VoiceActivityDetector(compute_mfccs, hangover_frames=_HANGOVER_FRAMES)

    def _build_features(self, segments: Sequence[SpeechSegment], max_frames: int) -> Features:
        frames = np.concatenate(
            [np.insert(segment.frame_features, 0, segment.is_wideband, axis=1) for segment in segments]
        )
        durations_s = [segment.duration_s for segment in segments]
        snr_db = float(np.average([segment.snr_db for segment in segments], weights=durations_s))
        quality = compute_quality(sum(durations_s), snr_db)
        return Features(self.produces[0], subsample_evenly(frames, max_frames), quality)


class GmmUbm(PrecalibratedUnit):
    """Models a candidate by the universal background model (UBM) with MAP-adapted means.

    The raw score is the mean over frames of log p(frame | candidate) - log p(frame | UBM), evaluated on
    each frame's most probable UBM components.
    """

    name = "gmm"

    def fit(self, enrolment: Enrolment) -> Model:
        samples_by_label: list[list[Floats]] = [[] for _ in range(enrolment.candidates)]
        for sample, label in zip(enrolment.samples, enrolment.labels, strict=True):
            samples_by_label[label].append(sample.values)
        frames_by_label = [np.concatenate(samples) for samples in samples_by_label]
        model = {
            "wide": np.array(all(_is_wideband(frames) for frames in frames_by_label)),
            "enrolled_s": np.array(np.median([len(frames) for frames in frames_by_label]) * HOP_DURATION_S),
        }
        for band, columns in BAND_COLUMNS.items():
            ubm = DiagonalGmm.from_parameters(self.parameters, band)
            adaptations = (_adapt_means(ubm, frames[:, columns]) for frames in frames_by_label)
            shifts, gains = zip(*adaptations, strict=True)
            model[f"{band}.shifts"] = np.array(shifts, np.float32)
            model[f"{band}.gain"] = np.array(np.median(gains))
        return model

    def build_design_matrix(self, model: Model, features: Features, candidates: Ints) -> Floats:
        band = "wide" if model["wide"] and _is_wideband(features.values) else "narrow"
        ubm, shifts = DiagonalGmm.from_parameters(self.parameters, band), model[f"{band}.shifts"]
        scored_labels = np.union1d(candidates, select_cohort(len(shifts)))
        frames = subsample_evenly(features.values, _MAX_SCORED_FRAMES)[:, BAND_COLUMNS[band]]
        scores = np.zeros(len(shifts))
        scores[scored_labels] = compute_mean_llrs(ubm, shifts[scored_labels], frames)
        cohort = compute_cohort_statistics(scores, candidates)
        # Channel mismatch with the UBM raises all scores. The cohort mean measures it; in a small gallery,
        # the adaptation gain does.
        design_matrix = stack_columns(
            scores[candidates],
            1.0,
            cohort.shrinkage_weight * cohort.mean,
            cohort.shrinkage_weight,
            (1 - cohort.shrinkage_weight) * float(model[f"{band}.gain"]),
            np.log(min(float(model["enrolled_s"]), 6)),
        )
        return design_matrix * math.sqrt(len(frames) * HOP_DURATION_S)


def compute_mean_llrs(ubm: DiagonalGmm, shifts: Floats, frames: Floats) -> Floats:
    """Return the (models,) mean log-likelihood ratios of the models with means `ubm.means + shifts`."""
    posteriors = ubm.compute_posteriors(frames)
    top = np.argpartition(posteriors, -_TOP_COMPONENT_COUNT, axis=1)[:, -_TOP_COMPONENT_COUNT:]
    posteriors = np.take_along_axis(posteriors, top, axis=1)
    # log N(x; m + d) - log N(x; m) = (x - m)·d / v - d·d / 2v
    slopes = np.ascontiguousarray((shifts / ubm.variances).transpose(1, 2, 0))
    offsets = np.einsum("cdp,pcd->cp", slopes, shifts) / 2
    component_llrs = ((frames[:, None] - ubm.means[top])[:, :, None] @ slopes[top])[:, :, 0] - offsets[top]
    weighted_sums = (posteriors[:, None] @ np.exp(np.clip(component_llrs, -60, 60)))[:, 0]
    ratios = weighted_sums / posteriors.sum(axis=1, keepdims=True)
    return np.asarray(np.log(ratios).mean(axis=0, dtype=float))


def _adapt_means(ubm: DiagonalGmm, frames: Floats) -> tuple[Floats, float]:
    """Return the MAP shift of the means, and the approximate log-likelihood gain per frame.

    See Reynolds, Quatieri and Dunn (2000).
    """
    posteriors = ubm.compute_posteriors(frames)
    counts = posteriors.sum(axis=0)[:, None]
    shifts = (posteriors.T @ frames - counts * ubm.means) / (counts + _RELEVANCE_FACTOR)
    return shifts, float((counts * np.square(shifts) / ubm.variances).sum() / (2 * len(frames)))


def _is_wideband(frames: Floats) -> bool:
    return bool(frames[:, 0].mean() > 0.5)
