"""Speed, latency and memory of tracking four people with sound: `python -m benchmarks.tracking_speed`.

dlib is included if it is installed and PERCEPT_TWIN_WEIGHTS names a directory with its models.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import psutil

from benchmarks.composites import CompositeScene
from benchmarks.face_speed import create_dlib_processor
from benchmarks.tracking import draw_scenes
from perception.clock import to_ticks
from perception.common.model_store import WEIGHTS_VARIABLE
from perception.files.audio import read_audio
from perception.files.sources import open_source
from perception.gallery import Gallery
from perception.locations import SAMPLES
from perception.scene.recogniser import SceneRecogniser
from perception.settings import Settings
from tests.media import write_video

_DURATION_S = 60


def write_scene(path: Path, scene: CompositeScene) -> None:
    """Write `scene` with a sound track in which its people speak in turn."""
    blocks = [
        block
        for walker in scene.walkers
        for block in read_audio(SAMPLES / "probe" / walker.name / "speech.flac")
    ]
    rate_hz = blocks[0].rate_hz
    samples = np.resize(np.concatenate([block.samples for block in blocks]), _DURATION_S * rate_hz)
    frames = (message.pixels for message in scene.iterate_frames())
    write_video(path, frames, samples=samples, rate_hz=rate_hz)


def time_api(gallery: Gallery, path: Path) -> float:
    """Print the speed and latency of the second of two passes, and return its duration in seconds."""
    for _ in range(2):
        scene, latencies_s, start_s = SceneRecogniser(gallery), [], time.perf_counter()
        with open_source(path) as source:
            for message in source:
                message_start_s = time.perf_counter()
                if any(event.kind in ("identified", "revised") for event in scene.process(message)):
                    latencies_s.append(time.perf_counter() - message_start_s)
        scene.finish()
    duration_s = time.perf_counter() - start_s
    print(
        f"API, with decoding: {_DURATION_S / duration_s:.1f} times real time; the slowest of "
        f"{len(latencies_s)} decisions came {max(latencies_s) * 1e3:.0f} ms after its message"
    )
    return duration_s


def time_command(gallery: Gallery, path: Path) -> None:
    gallery.save(gallery_path := path.with_suffix(".gallery"))
    command = [sys.executable, "-m", "perception", "track", path, "--gallery", gallery_path]
    for label, options in (("track", []), ("track --out", ["--out", path.parent / "out"])):
        start_s = time.perf_counter()
        subprocess.run([*command, *options], check=True, capture_output=True)
        print(f"{label}, with start-up: {_DURATION_S / (time.perf_counter() - start_s):.1f} times real time")


def time_dlib(scene: CompositeScene, weights_directory: Path) -> float:
    """Return dlib's time for the whole scene in seconds, from every 90th frame."""
    process_image = create_dlib_processor(weights_directory)
    frames, start_s = list(itertools.islice(scene.iterate_frames(), 0, None, 90)), time.perf_counter()
    for message in frames:
        process_image(message.pixels)
    return (time.perf_counter() - start_s) * 90


def print_memory(gallery: Gallery, path: Path, minutes: int) -> None:
    """Play the video in a loop as one stream."""
    scene, process = SceneRecogniser(gallery), psutil.Process()
    for minute in range(minutes):
        with open_source(path) as source:
            for message in source:
                scene.process(replace(message, tick=message.tick + to_ticks(minute * _DURATION_S)))
        if minute % 10 == 9:
            memory_mb = process.memory_info().rss / 1e6
            print(f"minute {minute + 1}: {memory_mb:.0f} MB, {len(scene.records)} tracks", flush=True)


@click.command(help=__doc__)
@click.option("--minutes", default=0, help="Measure memory over a stream of this length instead.")
def main(minutes: int) -> None:
    gallery, scene = next(draw_scenes(SAMPLES, Settings(), 3, 1, seed=0))
    scene = replace(scene, duration_s=_DURATION_S)
    with tempfile.TemporaryDirectory() as directory:
        write_scene(path := Path(directory) / "scene.mp4", scene)
        if minutes:
            print_memory(gallery, path, minutes)
            return
        duration_s = time_api(gallery, path)
        time_command(gallery, path)
    if weights_directory := os.environ.get(WEIGHTS_VARIABLE):
        dlib_s = time_dlib(scene, Path(weights_directory))
        print(f"{dlib_s / duration_s:.0f} times as fast as dlib on every frame")


if __name__ == "__main__":
    main()
