"""Compare face detection on head ROIs and on full frames: `python -m benchmarks.camera_windows`.

The same scenes are rendered both ways, to check that rendering only an ROI does not bias the detection rate.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from perception.face.mesh import FaceMesh
from perception.face.paper import PaperPathway
from perception.observations import Photo
from sim.people.human_model import HumanModel
from sim.people.population import draw_person
from sim.randomness import create_rng
from sim.scenario.camera import CameraSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.camera import Camera, create_enrolment_scene
from sim.world.scene import Box, Scene

PERSON_COUNT = 20
ROOM_BOXES = (Box((6, 0, 1.5), (0.1, 12, 3)), Box((5.5, 1, 1), (0.5, 1, 2), colour=(0.45, 0.3, 0.2)))


def create_scene(range_m: float, person_index: int) -> Scene:
    rng = create_rng("windows", person_index)
    human_model = HumanModel(draw_person(1, person_index, PopulationSettings()), rng)
    scene = create_enrolment_scene(human_model, CameraSettings(), rng)
    pose = replace(
        scene.pose, x_m=range_m, y_m=rng.uniform(-0.3, 0.3) * range_m, speed_m_s=1.2, walked_m=rng.random()
    )
    return replace(scene, pose=pose, boxes=ROOM_BOXES)


def measure_detection(scenes: Sequence[Scene], *, whole_frame: bool) -> tuple[int, float]:
    """Return the number of usable faces and the median rendering time in milliseconds."""
    camera, pathway = Camera(CameraSettings(whole_frame=whole_frame), create_rng("noise")), PaperPathway()
    usable_count, durations_s = 0, []
    for scene in scenes:
        camera.read_frame(scene)  # warm-up: the first frame of a model also builds its mesh
        start_s = time.thread_time()
        photo = camera.read_frame(scene).observation
        durations_s.append(time.thread_time() - start_s)
        usable_count += isinstance(photo, Photo) and isinstance(pathway.find_face(photo.pixels), FaceMesh)
    return usable_count, 1000 * float(np.median(durations_s))


def main() -> None:
    print("| Range | Usable faces, ROI | full frame | Rendering time, ROI | full frame |")
    print("|---" * 5 + "|")
    for range_m in (1.3, 2, 2.5, 3, 3.3, 4):
        scenes = [create_scene(range_m, index) for index in range(PERSON_COUNT)]
        roi_count, roi_ms = measure_detection(scenes, whole_frame=False)
        frame_count, frame_ms = measure_detection(scenes, whole_frame=True)
        print(
            f"| {range_m} m | {roi_count} of {PERSON_COUNT} | {frame_count} of {PERSON_COUNT} "
            f"| {roi_ms:.1f} ms | {frame_ms:.1f} ms |",
            flush=True,
        )


if __name__ == "__main__":
    main()
