"""Generate assets/samples/lobby.mp4. Run `python -m scripts.bake_sample_clip` from the repository root."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
from ruamel.yaml import YAML
from scipy.linalg import block_diag

from perception.clock import to_ticks
from perception.common.arrays import Floats, Ints, Pixels
from scripts.bake_samples import SEED
from sim.people.human_model import HumanModel, MaterialSet
from sim.people.population import FIRST_STRANGER_INDEX, Person, draw_person
from sim.people.pose import Pose
from sim.people.utterances import generate_utterances
from sim.people.voice_synthesis import RATE_HZ
from sim.randomness import create_rng
from sim.robot.state import RobotState
from sim.scenario.camera import CameraSettings
from sim.scenario.cast import Role
from sim.scenario.microphone import Acoustics, MicrophoneSettings
from sim.scenario.population import PopulationSettings
from sim.sensors import raster
from sim.sensors.camera import create_pinhole
from sim.sensors.exposure import apply_sensor_model
from sim.sensors.microphone import record_speech
from sim.world.actor import Actor
from sim.world.environment import Phase, SimulationEnvironment
from sim.world.scene import Box, Light, Scene

OUTPUT_PATH = Path("assets/samples/lobby.mp4")
DURATION_S, FRAME_RATE_HZ = 11, 15
# The camera is at the origin and faces +x, with +y to its left. A face is 50 px wide at 2.1 m.
CAMERA = CameraSettings(columns=640, rows=360, fov=math.radians(44), height=1.47, blur=0.35, full_well=1e5)
LIGHT = Light(lux=500, azimuth_rad=math.pi - 0.6, elevation_rad=0.6, directional_fraction=0.42)
ACOUSTICS = Acoustics(reverberation=0.35, noise=30)

INDEX_BY_NAME = {"Luis": 0, "Gus": 1, "Omar": 2, "Stranger": FIRST_STRANGER_INDEX}
SPEECH_INTERVALS_S = {"Gus": (1.6, 5.2), "Omar": (6.6, 10.6)}  # Omar has no role, so he is off screen
ROLES = """
Gus:
  start: {at: [2.0, 1.0], heading: -110 deg}
  script:
    - {walk: [1.7, 0.05], speed: 0.9}
    - {turn: 0, over: 0.6}
    - wait: 3.4
    - {look: {smile: 0.5}, over: 0.8}
    - wait: 0.6
    - {look: {yaw: 22 deg}, over: 0.7}
    - wait: 1.0
    - {look: {smile: 0.3}, over: 0.7}
Luis:
  start: {at: [2.1, -1.3], heading: 95 deg}
  script:
    - wait: 0.3
    - {walk: [2.05, -0.45], speed: 0.9}
    - {turn: 0, over: 0.6}
    - wait: 1.0
    - {walk: [2.1, 1.35], speed: 0.9}
    - {turn: -95 deg, relative_to: room, over: 0.8}
    - wait: 0.6
    - {walk: [2.0, 0.54], speed: 0.9}
    - {turn: 0, over: 0.6}
Stranger:
  start: {at: [2.1, -1.35], heading: 105 deg}
  script:
    - wait: 4.3
    - {walk: [1.85, -0.47], speed: 0.8}
    - {turn: 0, over: 0.6}
"""


class CrowdModel:
    """Several people as one mesh, with the members of `HumanModel` that `raster.render_colour` uses."""

    def __init__(self, models: Sequence[HumanModel]) -> None:
        self._models = models
        sets = [model.materials for model in models]
        texture_offsets = np.cumsum([0, *(len(materials.textures) for materials in sets)], dtype=np.uint8)
        self._vertex_offsets = np.cumsum([0, *(len(materials.tint_gloss) for materials in sets)]).tolist()
        self.materials = MaterialSet(
            np.concatenate([part.texture_indices + texture_offsets[i] for i, part in enumerate(sets)]),
            np.concatenate([materials.textures for materials in sets]),
            np.dstack([block_diag(*(materials.uv[..., axis] for materials in sets)) for axis in range(2)]),
            np.concatenate([materials.tint_gloss for materials in sets]),
        )

    def build_mesh(self, poses: Sequence[Pose]) -> tuple[Floats, Ints]:
        meshes = [model.build_mesh(pose) for model, pose in zip(self._models, poses, strict=True)]
        triangles = [triangles + self._vertex_offsets[i] for i, (_, triangles) in enumerate(meshes)]
        return np.concatenate([vertices for vertices, _ in meshes]), np.concatenate(triangles)


def build_lobby() -> tuple[Box, ...]:
    """Build the far wall with a window, a door and a picture, and a reception desk in front of it."""

    def create_panel(x_m: float, y_m: tuple[float, float], z_m: tuple[float, float], colour: int) -> Box:
        rgb = tuple(channel / 255 for channel in colour.to_bytes(3))
        size_m = (0.02, y_m[1] - y_m[0], z_m[1] - z_m[0])
        return Box((x_m, sum(y_m) / 2, sum(z_m) / 2), size_m, colour=rgb)

    window_columns_m = [(y_m, y_m + 0.56) for y_m in (1.25, 1.87, 2.49)]
    building_tops_m = (1.75, 1.5, 1.95)
    return (
        create_panel(7.0, (-5, 5), (0, 2.85), 0xE6E0D4),  # wall
        create_panel(6.98, (-5, 5), (0, 0.1), 0xFAFAF7),  # skirting
        Box((4, 0, 2.9), (8, 10, 0.1), colour=(1, 1, 1)),  # ceiling
        create_panel(6.96, (1.18, 3.12), (0.78, 2.52), 0x4A4F57),  # window frame
        *(create_panel(6.94, y_m, (0.85, 2.45), 0xD3EAFF) for y_m in window_columns_m),
        *(
            create_panel(6.92, (y_m[0], y_m[1] - 0.08), (0.85, top_m), 0xB0C4D8)
            for y_m, top_m in zip(window_columns_m, building_tops_m, strict=True)
        ),
        *(create_panel(6.9, (y_m, y_m + 0.1), (0, 2.85), 0xB98D5F) for y_m in np.arange(-0.95, 0.9, 0.125)),
        create_panel(6.95, (-0.95, 0.9), (0, 2.85), 0x6B4E33),  # behind the slats
        create_panel(6.96, (-2.75, -1.75), (0, 2.15), 0xFAFAF7),  # door frame
        create_panel(6.94, (-2.68, -1.82), (0, 2.08), 0x55788C),
        create_panel(6.92, (-2.5, -2.0), (1.2, 1.9), 0xC5DAE3),
        create_panel(6.92, (-2.02, -1.88), (1.0, 1.03), 0xE0E0E0),
        create_panel(6.96, (-2.42, -2.08), (2.26, 2.4), 0x2FA866),  # exit sign
        create_panel(6.96, (-1.58, -1.12), (1.45, 2.05), 0x33363B),  # picture
        create_panel(6.94, (-1.55, -1.15), (1.48, 2.02), 0xF5EFE2),
        create_panel(6.92, (-1.48, -1.22), (1.56, 1.78), 0xD9803F),
        Box((5.8, 0, 0.5), (0.6, 2.2, 1.0), colour=(0.95, 0.95, 0.93)),  # desk
        Box((5.8, 0, 1.03), (0.75, 2.35, 0.06), colour=(0.35, 0.27, 0.2)),
        Box((5.85, -0.65, 1.25), (0.03, 0.5, 0.3), 0.3, colour=(0.17, 0.18, 0.2)),  # monitor
        Box((5.88, -0.65, 1.1), (0.03, 0.08, 0.1), 0.3, colour=(0.17, 0.18, 0.2)),
    )


def synthesise_speech(person: Person, start_s: float, end_s: float) -> Floats:
    """Return the dry speech of `person` for the whole clip, which is silent outside the interval."""
    utterances = generate_utterances(person, create_rng(SEED, person.index, "clip speech"))
    start, end = round(start_s * RATE_HZ), round(end_s * RATE_HZ)
    speech = np.concatenate([next(utterances) for _ in range(4)])[: end - start]
    fade_out = np.minimum(np.arange(len(speech))[::-1] / (0.05 * RATE_HZ), 1, dtype=np.float32)
    return np.pad(speech * fade_out, (start, DURATION_S * RATE_HZ - start - len(speech)))


def compute_mouth_openings(speech: Floats) -> Floats:
    """Return `Pose.mouth_open` for each frame, from the RMS of the speech around the frame's time."""
    half_width = RATE_HZ // FRAME_RATE_HZ // 2
    centres = np.arange(DURATION_S * FRAME_RATE_HZ) * RATE_HZ // FRAME_RATE_HZ
    levels = np.array([speech[max(centre - half_width, 0) : centre + half_width].std() for centre in centres])
    return 0.7 * np.tanh(levels)


def render_frames(people: dict[str, Person], speech_by_name: dict[str, Floats]) -> Iterator[Pixels]:
    environment, rng = SimulationEnvironment(), create_rng(SEED, "clip")
    actors, models = [], []
    for name, fields in YAML(typ="safe").load(ROLES).items():
        role, stature_m = Role(room="lobby", **fields), people[name].stature_m
        actor = Actor(name, role, environment, rng, stature_m=stature_m, get_robot_state=RobotState)
        environment.start_process(actor.run_script(), Phase.PEOPLE, len(actors))
        actors.append(actor)
        models.append(HumanModel(people[name], create_rng(SEED, people[name].index, "clip")))
    crowd, pinhole, boxes = CrowdModel(models), create_pinhole(CAMERA, RobotState()), build_lobby()
    openings = {name: compute_mouth_openings(speech) for name, speech in speech_by_name.items()}
    for index in range(DURATION_S * FRAME_RATE_HZ):
        environment.run(until=to_ticks(index / FRAME_RATE_HZ) + 1)
        poses = [
            replace(
                actor.compute_pose(), mouth_open=openings[actor.name][index] if actor.name in openings else 0
            )
            for actor in actors
        ]
        scene = Scene(environment.tick, 0, crowd, poses, light=LIGHT, boxes=boxes)
        radiance = raster.render_colour(scene, pinhole, pinhole.full_roi)
        yield apply_sensor_model(radiance, CAMERA, lux=LIGHT.lux, motion_px_s=(0, 0), rng=rng)


def write_clip(frames: Iterator[Pixels], samples: Floats) -> None:
    with av.open(OUTPUT_PATH, "w", options={"movflags": "+faststart", "fflags": "+bitexact"}) as container:
        video = container.add_stream("libx264", FRAME_RATE_HZ, options={"crf": "20", "preset": "slow"})
        video.cctx.width, video.cctx.height, video.cctx.pix_fmt = CAMERA.columns, CAMERA.rows, "yuv420p"
        audio = container.add_stream("aac", RATE_HZ, layout="mono", bit_rate=48_000)
        for pixels in frames:
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        audio_frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        audio_frame.sample_rate, audio_frame.pts = RATE_HZ, 0
        container.mux([*video.encode(), *audio.encode(audio_frame), *audio.encode()])


if __name__ == "__main__":
    people = {name: draw_person(SEED, index, PopulationSettings()) for name, index in INDEX_BY_NAME.items()}
    assert all(person.name.startswith(name) for name, person in people.items())
    speech_by_name = {
        name: synthesise_speech(people[name], *interval_s) for name, interval_s in SPEECH_INTERVALS_S.items()
    }
    chunks = record_speech(
        sum(speech_by_name.values()),
        MicrophoneSettings(),
        ACOUSTICS,
        create_rng(SEED, "clip room"),
        mouth_height_m=1.55,
    )
    samples = np.concatenate([chunk.samples for chunk in chunks])
    write_clip(render_frames(people, speech_by_name), np.float32(0.5 / abs(samples).max()) * samples)
