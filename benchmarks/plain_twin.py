"""The twin against a straightforward implementation: whole frames from PyBullet, and the Brian2 engine.

All three configurations enrol the same people with their own renderer and play the same encounters, in one
process. Enrolment, compilation and Brian2's code generation are not timed. It takes about six minutes.
"""

import contextlib
import math
import os
import tempfile
import time
from functools import lru_cache
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from perception.common.arrays import Floats
from perception.metrics.outcomes import Outcomes
from sim.people.human_model import MaterialSet
from sim.people.mesh import compute_normals
from sim.robot.bullet import BulletClient
from sim.scenario.load import load_scenario
from sim.study.study import Study
from sim.study.trial_design import list_episodes
from sim.world.pinhole import PinholeCamera, Roi
from sim.world.scene import Box, Scene

SIZE_ASSIGNMENTS = ["population.size=24", "population.subjects=24", "trials=1", "duration=3", "deadline=3"]
WHOLE_FRAME = "sensors.camera.whole_frame=true"
FLOOR = Box((0, 0, -0.5), (60, 60, 1), colour=(0.55, 0.53, 0.5))


@lru_cache(maxsize=1)
def build_texture_atlas(materials: MaterialSet) -> Image.Image:
    """Stack the textures vertically, with vertex tints baked in: PyBullet has no vertex colours."""
    size_px, tinted_textures = materials.textures.shape[1], []
    for texture, uv in zip(materials.textures, materials.uv, strict=True):
        vertices = np.flatnonzero(uv.any(axis=1))
        tint = 1
        if len(vertices) > 1:
            texel_uv = np.indices((size_px, size_px))[::-1].reshape(2, -1).T / (size_px - 1)
            nearest_vertices = vertices[KDTree(uv[vertices]).query(texel_uv, 5)[1]]
            tint = materials.tint_gloss[nearest_vertices, :3].max(axis=1).reshape(texture.shape)
        tinted_textures.append(texture * np.sqrt(tint))
    return Image.fromarray(np.vstack(tinted_textures).clip(0, 255).astype(np.uint8))


class BulletRenderer:
    """Replaces `raster.render_colour`, and passes the posed person to PyBullet as a textured OBJ file."""

    def __init__(self, directory: Path) -> None:
        self._client, self._directory = BulletClient(), directory
        (directory / "person.mtl").write_text("newmtl skin\nKd 1 1 1\nmap_Kd person.bmp\n")

    def _write_mesh(self, scene: Scene) -> Path:
        vertices, triangles = scene.human_model.build_mesh(scene.pose)
        materials = scene.human_model.materials
        build_texture_atlas(materials).save(self._directory / "person.bmp")
        texture_indices = materials.texture_indices[:, None]
        uv = materials.uv[texture_indices, triangles].clip(0.003, 0.997)
        uv[..., 1] = 1 - (uv[..., 1] + texture_indices) / len(materials.textures)
        faces = np.stack([triangles + 1, np.arange(triangles.size).reshape(-1, 3) + 1, triangles + 1], axis=2)
        sections = (
            ("v %.5f %.5f %.5f\n", vertices),
            ("vn %.3f %.3f %.3f\n", compute_normals(vertices, triangles)),
            ("vt %.4f %.4f\n", uv.reshape(-1, 2)),
            ("f %d/%d/%d %d/%d/%d %d/%d/%d\n", faces),
        )
        text = "".join(template * len(rows) % tuple(rows.ravel().tolist()) for template, rows in sections)
        mesh_path = self._directory / "person.obj"
        mesh_path.write_text("mtllib person.mtl\nusemtl skin\n" + text)
        return mesh_path

    def __call__(self, scene: Scene, pinhole: PinholeCamera, roi: Roi, *, samples: object) -> Floats:
        client, light = self._client, scene.light
        client.resetSimulation()
        client.setPhysicsEngineParameter(enableFileCaching=0)
        for box in (FLOOR, *scene.boxes):
            half_extents_m = [side_m / 2 for side_m in box.size_m]
            shape = client.createVisualShape(
                client.GEOM_BOX, halfExtents=half_extents_m, rgbaColor=[*box.colour, 1]
            )
            orientation = client.getQuaternionFromEuler([0, 0, box.heading_rad])
            client.createMultiBody(
                baseVisualShapeIndex=shape, basePosition=box.centre_m, baseOrientation=orientation
            )
        person_shape = client.createVisualShape(client.GEOM_MESH, fileName=str(self._write_mesh(scene)))
        client.createMultiBody(baseVisualShapeIndex=person_shape)
        fov_deg = math.degrees(2 * math.atan(pinhole.rows / 2 / pinhole.focal_px))
        light_direction = [
            math.cos(light.elevation_rad) * math.cos(light.azimuth_rad),
            math.cos(light.elevation_rad) * math.sin(light.azimuth_rad),
            math.sin(light.elevation_rad),
        ]
        rgba = client.getCameraImage(
            pinhole.columns,
            pinhole.rows,
            client.computeViewMatrix(pinhole.origin_m, pinhole.origin_m + pinhole.axes[2], -pinhole.axes[1]),
            client.computeProjectionMatrixFOV(fov_deg, pinhole.columns / pinhole.rows, 0.1, 30),
            lightDirection=light_direction,
            lightAmbientCoeff=1 - light.directional_fraction * 0.6,
            lightDiffuseCoeff=light.directional_fraction * 0.6,
            lightSpecularCoeff=0.02,
            flags=client.ER_NO_SEGMENTATION_MASK,
        )[2]
        return (np.asarray(rgba, np.float32).reshape(pinhole.rows, pinhole.columns, 4)[..., :3] / 255) ** 2


def measure_configuration(assignments: list[str], use_bullet_renderer: bool) -> tuple[float, Outcomes]:
    """Return the CPU seconds and the outcomes of one configuration."""
    scenario = load_scenario("exp2_body_first", SIZE_ASSIGNMENTS + assignments)
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        os.environ["PERCEPT_TWIN_CACHE"] = directory
        if use_bullet_renderer:
            stack.enter_context(
                mock.patch("sim.sensors.raster.render_colour", BulletRenderer(Path(directory)))
            )
        study = stack.enter_context(Study(jobs=1))
        warm_up = scenario.model_copy(update={"seed": 99})
        study.compute_results(warm_up, episodes=list_episodes(warm_up)[:1])
        start_s = time.process_time()
        outcomes = study.compute_results(scenario).outcomes
        return time.process_time() - start_s, outcomes


def main() -> None:
    print(
        "| Configuration | CPU seconds | Time ratio | Rank-1 | Difference (paired interval) | Latency (s) |"
    )
    print("|---" * 6 + "|")
    reference_s, reference_outcomes = None, None
    for label, assignments, use_bullet_renderer in (
        ("the twin", [], False),
        ("the twin, rendering whole frames", [WHOLE_FRAME], False),
        ("whole PyBullet frames and Brian2", [WHOLE_FRAME, "perception.binder.engine=brian2"], True),
    ):
        cpu_s, outcomes = measure_configuration(assignments, use_bullet_renderer)
        reference_s, reference_outcomes = reference_s or cpu_s, reference_outcomes or outcomes
        metrics = outcomes.compute_metrics()
        difference = outcomes.compute_paired_differences(reference_outcomes)["rank1"]
        print(
            f"| {label} | {cpu_s:.1f} | {cpu_s / reference_s:.0f} | {metrics.rates['rank1'].value:.1%} | "
            f"{100 * difference.value:+.0f} ({100 * difference.low:+.0f} to {100 * difference.high:+.0f}) | "
            f"{metrics.latency_mean_s.value:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
