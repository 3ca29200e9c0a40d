"""Generate assets/samples, the sample recordings of synthetic people. Run from the repository root."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

from perception.clock import to_seconds
from perception.common.skeleton import JOINTS
from perception.observations import Depth, Observation, Skeleton
from sim.people.population import FIRST_STRANGER_INDEX, draw_person
from sim.randomness import create_rng
from sim.scenario.population import PopulationSettings
from sim.scenario.sensors import Sensors
from sim.sensors import camera, kinect, microphone

OUTPUT_DIRECTORY = Path("assets/samples")
SEED = 77
DEPTH_SIZE_PX = (320, 240)  # width, height


def save_walk(directory: Path, observations: Sequence[Observation]) -> None:
    """Save all skeletons of a walk as CSV, and its first depth image as a full-frame PNG."""
    directory.mkdir()
    skeletons = [observation for observation in observations if isinstance(observation, Skeleton)]
    header = ",".join(["time", *(f"{joint}_{axis}" for joint in JOINTS for axis in "xyz"), "floor_y"])
    rows = [
        [to_seconds(skeleton.tick), *skeleton.joints_m.ravel(), skeleton.floor_y_m] for skeleton in skeletons
    ]
    np.savetxt(directory / "skeleton.csv", rows, "%.4f", ",", header=header, comments="")
    depth = next(observation for observation in observations if isinstance(observation, Depth))
    left, top = (
        round((size - 1) / 2 - centre) for size, centre in zip(DEPTH_SIZE_PX, depth.centre_px, strict=True)
    )
    frame = Image.new("I;16", DEPTH_SIZE_PX)
    frame.paste(Image.fromarray(np.rint(depth.depth_m * 1000).astype(np.uint16)), (left, top))
    frame.save(directory / "depth_0000.png", optimize=True)


def record_person(index: int, split: str, *, photo_count: int, walk_count: int, string_count: int) -> None:
    person, sensors = draw_person(SEED, index, PopulationSettings()), Sensors()
    directory = OUTPUT_DIRECTORY / split / person.name.split()[0]
    directory.mkdir(parents=True)
    # The sensors share one generator, so each enrolment is consumed in full before it is truncated.
    rng = create_rng(SEED, index, split)
    photos = list(camera.record_enrolment(person, sensors.camera, rng))[:photo_count]
    for number, (photo,) in enumerate(photos, 1):
        Image.fromarray(photo.pixels).save(directory / f"photo{number}.jpg", quality=92)
    walks = list(kinect.record_enrolment(person, sensors.kinect, rng))[1 : 1 + walk_count]
    for number, walk in enumerate(walks, 1):
        save_walk(directory / f"walk{number}", walk)
    recordings = list(microphone.record_enrolment(person, sensors.microphone, rng))[:string_count]
    chunks = [chunk for recording in recordings for chunk in recording]
    rate_hz = chunks[0].rate_hz
    samples = np.concatenate([chunk.samples for chunk in chunks])[: 3 * string_count * rate_hz]
    soundfile.write(directory / "speech.flac", samples, rate_hz)


if __name__ == "__main__":
    for split in ("enroll", "probe"):
        shutil.rmtree(OUTPUT_DIRECTORY / split, ignore_errors=True)
    for index in range(3):
        record_person(index, "enroll", photo_count=4, walk_count=3, string_count=3)
    for index in (0, 1, 2, FIRST_STRANGER_INDEX):
        record_person(index, "probe", photo_count=1, walk_count=1, string_count=1)
