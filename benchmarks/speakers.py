"""Speaker association on real recordings: python -m benchmarks.speakers [PART...]

The parts are lips, diarisation, overlap, direction and speed. Diarisation needs pyannote.metrics, Resemblyzer
and Torch.
"""

import itertools
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.protocol import get_data_directory
from benchmarks.speaker_scenes import (
    RATE_HZ,
    FaceFrame,
    compute_face_fraction,
    concatenate_videos,
    read_grid_clip,
    read_samples,
    run_scene,
    shift_video,
    simulate_room,
    track_face,
)
from perception.clock import to_seconds
from perception.common.arrays import Floats, Ints, Pixels
from perception.tracking.speakers import MicrophoneArray, load_microphone_array
from perception.tracking.speakers.direction import AZIMUTHS_RAD, DirectionEstimator, compute_direction_ratio
from perception.voice.weights import RESEMBLYZER_PATH

type Turn = tuple[float, float, str]

VIDEO_CONDITIONS = ((25, 1.0, 23), (15, 1.0, 23), (25, 0.7, 28), (15, 0.5, 28))  # frame rate, scale, CRF
COSINE_DISTANCES = (0.25, 0.3, 0.35, 0.4, 0.45)
PARTIAL_RATE_HZ = 4


def read_grid() -> list[tuple[list[Pixels], Floats]]:
    return [read_grid_clip(path) for path in sorted((get_data_directory() / "videos_grid").rglob("*.mpg"))]


def read_voices(count: int) -> list[Floats]:
    """Return 12 s of each of `count` speakers on whom nothing was trained."""
    directories = sorted((get_data_directory() / "voices_libri_chapters" / "enroll").iterdir())[:count]
    recordings = [[read_samples(path) for path in sorted(directory.iterdir())] for directory in directories]
    return [np.concatenate(parts)[: 12 * RATE_HZ] for parts in recordings]


def read_meetings() -> list[tuple[Floats, list[Turn]]]:
    def read_turns(path: Path) -> list[Turn]:
        rows = map(str.split, path.read_text().splitlines())
        return [(float(row[3]), float(row[3]) + float(row[4]), row[7]) for row in rows]

    paths = sorted((get_data_directory() / "meetings_ami").glob("*.flac"))
    return [(read_samples(path), read_turns(path.with_suffix(".rttm"))) for path in paths]


def print_assigned(name: str, sounds: Sequence[Floats], videos: Sequence[Sequence[FaceFrame]]) -> None:
    scenes = [run_scene(samples, [video]) for samples, video in zip(sounds, videos, strict=True)]
    print(
        f"{name}: {sum(compute_face_fraction(scene, 0) > 0.9 for scene in scenes)} of {len(scenes)} assigned"
    )


def report_lips() -> None:
    clips = read_grid()
    sounds, pairs = [samples for _, samples in clips], list(itertools.permutations(range(len(clips)), 2))
    for condition in VIDEO_CONDITIONS:
        videos = [track_face(frames, *condition) for frames, _ in clips]
        both = [run_scene(sounds[first], [videos[first], videos[second]]) for first, second in pairs]
        dubbed = [run_scene(sounds[first], [videos[second]]) for first, second in pairs]
        print(
            "{} Hz, scale {}, CRF {}:".format(*condition),
            f"two faces: right {sum(compute_face_fraction(segments, 0) > 0.9 for segments in both)},",
            f"wrong {sum(compute_face_fraction(segments, 1) > 0 for segments in both)};",
            f"dubbed face chosen {sum(compute_face_fraction(segments, 0) > 0 for segments in dubbed)};",
            f"of {len(pairs)} each",
            flush=True,
        )
    videos = [track_face(frames, *VIDEO_CONDITIONS[0]) for frames, _ in clips]
    for delay_s in (-0.12, -0.04, 0.04, 0.12):
        print_assigned(
            f"audio {delay_s:+} s late", sounds, [shift_video(video, -delay_s) for video in videos]
        )
    rng = np.random.default_rng(0)
    for snr_db in (20, 10):
        noisy = [item + rng.normal(0, item.std() * 10 ** (-snr_db / 20), len(item)) for item in sounds]
        print_assigned(f"white noise at {snr_db} dB SNR", noisy, videos)
    segments = [
        segment
        for samples in read_voices(25)
        for segment in run_scene(
            samples, [concatenate_videos(videos[i] for i in rng.permutation(len(videos))[:4])]
        )
    ]
    probabilities = [segment.probability for segment in segments if segment.face_track is not None]
    print(
        f"25 off-screen voices beside a talking face: {len(probabilities)} of {len(segments)} segments",
        f"assigned, with probabilities up to {max(probabilities, default=0):.3f}",
    )


@cache
def load_resemblyzer() -> Any:
    """Load the peer with the bundled copy of its weights, since Torch refuses its own legacy checkpoint."""
    import resemblyzer
    import torch
    from safetensors.torch import load_file

    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as directory:
        torch.save({"model_state": load_file(RESEMBLYZER_PATH)}, path := Path(directory) / "pretrained.pt")
        return resemblyzer.VoiceEncoder("cpu", verbose=False, weights_fpath=path)


def embed_with_resemblyzer(samples: Floats) -> tuple[Floats, Floats, Ints]:
    """Follow Resemblyzer's diarisation demo: `preprocess_wav`, then continuous partial embeddings.

    Return the embeddings, and the start and the nearest embedding of every 30 ms that its VAD keeps.
    """
    import resemblyzer

    normalised = resemblyzer.normalize_volume(samples, -30, increase_only=True).clip(-1, 1)
    # `trim_long_silences` drops whole windows, so each kept window is looked up to recover its time.
    windows = normalised[: len(normalised) // 480 * 480].reshape(-1, 480)
    index_by_window = {window.tobytes(): index for index, window in enumerate(windows)}
    speech = resemblyzer.trim_long_silences(normalised)
    starts_s = np.array([0.03 * index_by_window[window.tobytes()] for window in speech.reshape(-1, 480)])
    encoder = load_resemblyzer()
    _, embeddings, slices = encoder.embed_utterance(speech, return_partials=True, rate=PARTIAL_RATE_HZ)
    centres = np.array([(part.start + part.stop) / 2 for part in slices])
    return embeddings, starts_s, np.abs(480 * np.arange(len(starts_s))[:, None] - centres).argmin(axis=1)


def print_error_rate(name: str, references: Sequence[list[Turn]], hypotheses: Sequence[list[Turn]]) -> None:
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.metrics.diarization import DiarizationErrorRate

    def build_annotation(turns: Iterable[Turn]) -> Annotation:
        annotation = Annotation()
        for index, (start_s, end_s, speaker) in enumerate(turns):
            annotation[Segment(start_s, end_s), index] = speaker
        return annotation.support(0.001)

    strict, lenient = DiarizationErrorRate(), DiarizationErrorRate(collar=0.5, skip_overlap=True)
    for metric, turns in itertools.product((strict, lenient), zip(references, hypotheses, strict=True)):
        metric(*map(build_annotation, turns), uem=Timeline([Segment(0, 30)]))
    parts = ", ".join(
        f"{key} {strict[key] / strict['total']:.1%}"
        for key in ("missed detection", "false alarm", "confusion")
    )
    print(
        f"{name}: DER {abs(strict):.1%} ({parts}); with a collar of ±0.25 s and no overlap {abs(lenient):.1%}"
    )


def report_diarisation() -> None:
    from sklearn.cluster import AgglomerativeClustering, SpectralClustering

    recordings, references = zip(*read_meetings(), strict=True)
    hypotheses = [
        [
            (to_seconds(item.start_tick), to_seconds(item.end_tick), str(item.speaker))
            for item in run_scene(samples)
        ]
        for samples in recordings
    ]
    print_error_rate("SpeakerAssociator", references, hypotheses)

    def cluster_embeddings(embeddings: Floats, speaker_count: int, distance: float | None) -> Ints:
        if len(embeddings) <= speaker_count or (distance is None and speaker_count == 1):
            return np.zeros(len(embeddings), int)
        if distance is None:
            model = SpectralClustering(speaker_count, affinity="precomputed", random_state=0)
            return model.fit_predict(embeddings @ embeddings.T)
        model = AgglomerativeClustering(None, metric="cosine", linkage="average", distance_threshold=distance)
        return model.fit_predict(embeddings)

    embedded = [embed_with_resemblyzer(samples) for samples in recordings]
    for distance in (*COSINE_DISTANCES, None):
        hypotheses = []
        for (embeddings, starts_s, indices), reference in zip(embedded, references, strict=True):
            labels = cluster_embeddings(embeddings, len({turn[2] for turn in reference}), distance)[indices]
            hypotheses.append(list(zip(starts_s, starts_s + 0.03, map(str, labels), strict=True)))
        method = f"average linkage at {distance}" if distance else "spectral, given the speaker count"
        print_error_rate(f"Resemblyzer, {method}", references, hypotheses)


def report_overlap() -> None:
    def print_flagged(name: str, flags: Sequence[bool]) -> None:
        print(f"{name}: {sum(flags)} of {len(flags)} segments flagged")

    voices = [samples[: 6 * RATE_HZ] / samples.std() * 0.05 for samples in read_voices(20)]
    mixtures = [first + second for first, second in zip(voices[::2], voices[1::2], strict=True)]
    for name, recordings in (("one LibriSpeech voice", voices), ("two at equal level", mixtures)):
        print_flagged(
            name, [segment.is_overlapped for samples in recordings for segment in run_scene(samples)]
        )
    rows = []
    for samples, turns in read_meetings():
        for segment in run_scene(samples):
            times_s = np.linspace(to_seconds(segment.start_tick), to_seconds(segment.end_tick))
            speaker_counts = sum((times_s >= start_s) & (times_s < end_s) for start_s, end_s, _ in turns)
            rows.append((np.mean(speaker_counts > 1), segment.is_overlapped))
    print_flagged("AMI, no overlap", [is_flagged for fraction, is_flagged in rows if fraction == 0])
    print_flagged("AMI, mostly overlap", [is_flagged for fraction, is_flagged in rows if fraction > 0.5])


def report_direction() -> None:
    rng, voices = np.random.default_rng(0), read_voices(20)
    pair = MicrophoneArray(np.array([[0, 0.05, 0], [0, -0.05, 0]]), (0, 1))
    for (name, array), rt60_s in itertools.product(
        (("ReSpeaker", load_microphone_array("respeaker")), ("pair 10 cm apart", pair)), (0.3, 0.7)
    ):
        estimator, rows = DirectionEstimator(array), []
        for samples in voices:
            azimuth_rad = np.radians(rng.uniform(-35, 35))
            recording = simulate_room(samples[RATE_HZ : 2 * RATE_HZ], array, azimuth_rad, rt60_s, rng)
            response = estimator.compute_response(recording)
            estimate_rad = AZIMUTHS_RAD[np.where(np.abs(AZIMUTHS_RAD) < np.pi / 2, response, -1).argmax()]
            ratios = [compute_direction_ratio(response, azimuth_rad + np.radians(angle)) for angle in (0, 25)]
            rows.append((np.degrees(abs(estimate_rad - azimuth_rad)), *ratios))
        errors_deg, right_ratios, wrong_ratios = np.transpose(rows)
        print(
            f"synthetic, {name}, RT60 {rt60_s} s: error {np.median(errors_deg):.1f}° (median),",
            f"{errors_deg.max():.1f}° (max); median likelihood ratio {np.median(right_ratios):.1f},",
            f"and {np.median(wrong_ratios):.2f} for a face 25° away",
        )


def report_speed() -> None:
    samples, videos = read_voices(1)[0], []
    for frames, _ in read_grid()[:4]:
        video = track_face(frames, *VIDEO_CONDITIONS[1])
        padding = ((0, 720 - frames[0].shape[0]), (0, 1280 - frames[0].shape[1]), (0, 0))
        videos.append(
            concatenate_videos([[replace(item, pixels=np.pad(item.pixels, padding)) for item in video]] * 4)
        )
    array = load_microphone_array("respeaker")
    recording = simulate_room(samples, array, 0, 0.3, np.random.default_rng(0))
    for name, arguments in (
        ("audio only", (samples,)),
        ("four faces in 720p at 15 Hz", (samples, videos)),
        ("and a ReSpeaker", (recording, videos, array)),
    ):
        times_s = []
        for _ in range(3):
            start_s = time.process_time()
            run_scene(*arguments)
            times_s.append(time.process_time() - start_s)
        print(f"{name}: {1e3 * min(times_s) * RATE_HZ / len(samples):.0f} ms per second of speech")


REPORTS = {
    "lips": report_lips,
    "diarisation": report_diarisation,
    "overlap": report_overlap,
    "direction": report_direction,
    "speed": report_speed,
}

if __name__ == "__main__":
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        for part in sys.argv[1:] or REPORTS:
            REPORTS[part]()
