"""Identification in composite videos of four people: `python -m benchmarks.tracking [SET...]`.

Each scene has three enrolled people and a stranger, whose probe photos cross, leave and return.
"""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from benchmarks.composites import CompositeScene
from benchmarks.protocol import get_data_directory
from perception.files.folders import people, read_encounter
from perception.gallery import Gallery
from perception.locations import SAMPLES
from perception.scene.recogniser import SceneRecogniser
from perception.settings import Settings


def list_photos(directory: Path) -> dict[str, list[Path]]:
    return {
        name: [path for path in paths if path.suffix in (".jpg", ".png", ".pgm")]
        for name, paths in people(directory).items()
    }


def draw_scenes(
    directory: Path, settings: Settings, gallery_size: int, scene_count: int, seed: int
) -> Iterator[tuple[Gallery, CompositeScene]]:
    rng = np.random.default_rng(seed)
    enrolment, probes = list_photos(directory / "enroll"), list_photos(directory / "probe")
    enrolled = rng.permutation(list(enrolment))[:gallery_size].tolist()
    gallery = Gallery(settings)
    for name in enrolled:
        for path in enrolment[name]:
            gallery.add(name, read_encounter(path))
    strangers = [name for name in probes if name not in enrolled]
    for _ in range(scene_count):
        names = [
            *rng.choice([name for name in enrolled if name in probes], 3, replace=False),
            rng.choice(strangers),
        ]
        photos = {str(name): probes[name] for name in rng.permutation(names)}
        yield gallery.fit(), CompositeScene.draw(photos, rng, (1280, 720), duration_s=15)


@click.command(help=__doc__)
@click.argument("datasets", nargs=-1, type=click.Choice(["synthetic", "faces_orl", "faces_lfw"]))
@click.option("--method", default="adaptive", help="The face method.")
@click.option("--gallery-size", default=20, help="The number of people enrolled.")
@click.option("--scenes", "scene_count", default=5)
@click.option("--seed", default=0)
def main(datasets: tuple[str, ...], method: str, gallery_size: int, scene_count: int, seed: int) -> None:
    settings = Settings.model_validate({"modalities": ["face"], "methods": {"face": method}})
    for dataset in datasets or ("synthetic", "faces_orl", "faces_lfw"):
        directory = SAMPLES if dataset == "synthetic" else get_data_directory() / dataset
        counts: Counter[str] = Counter()
        track_count, processing_s, duration_s = 0, 0.0, 0.0
        for gallery, scene in draw_scenes(directory, settings, gallery_size, scene_count, seed):
            recogniser = SceneRecogniser(gallery)
            for message in scene.iterate_frames():
                start_s = time.perf_counter()
                recogniser.process(message)
                processing_s += time.perf_counter() - start_s
            recogniser.finish()
            counts.update(scene.score_records(recogniser.records, gallery.names))
            track_count, duration_s = track_count + len(recogniser.records), duration_s + scene.duration_s
        shares = ", ".join(f"{name} {count / counts.total():.1%}" for name, count in counts.items())
        print(
            f"{dataset}, {method}: {shares}; {track_count / scene_count:.1f} tracks per scene; "
            f"{duration_s / processing_s:.1f} times real time, without decoding",
            flush=True,
        )


if __name__ == "__main__":
    main()
