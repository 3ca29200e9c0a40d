import functools

import cv2
import numpy as np
import pytest

from benchmarks.speaker_scenes import RATE_HZ, FaceFrame, read_samples
from perception.clock import to_ticks
from perception.face.mesh import FaceMesh
from perception.face.search import search_faces
from perception.locations import SAMPLES

FRAME_RATE_HZ = 15


@pytest.fixture(scope="session")
def voices():
    """8 s of each sample person's speech, at one level."""
    recordings = {path.parent.name: read_samples(path) for path in SAMPLES.glob("enroll/*/speech.flac")}
    return {name: samples[: 8 * RATE_HZ] * (0.05 / samples.std()) for name, samples in recordings.items()}


@pytest.fixture(scope="session")
def animate_face():
    """Return a function that makes the video of a photo whose jaw follows the envelope of `samples`."""
    photo = cv2.imread(str(SAMPLES / "enroll" / "Gus" / "photo1.jpg"), cv2.IMREAD_GRAYSCALE)
    face = search_faces(photo, min_width_px=None, subject_only=True)[0]
    mouth_row = face.mesh_px[[13, 14], 1].mean()

    @functools.cache
    def render_face(drop_px):
        mesh_px, rows = face.mesh_px.copy(), np.arange(len(photo))
        mesh_px[mesh_px[:, 1] > mouth_row, 1] += drop_px
        source_rows = np.where(rows > mouth_row, np.maximum(rows - drop_px, mouth_row), rows)
        maps = np.meshgrid(np.arange(photo.shape[1], dtype=np.float32), np.float32(source_rows))
        return cv2.remap(photo, *maps, cv2.INTER_LINEAR), FaceMesh(mesh_px)

    def animate(samples, azimuth_rad=0.0):
        video = []
        for index in range(len(samples) * FRAME_RATE_HZ // RATE_HZ):
            centre = index * RATE_HZ // FRAME_RATE_HZ
            level = np.diff(samples[max(centre - 600, 0) : centre + 600]).std() / 0.01
            pixels, mesh = render_face(round(0.07 * face.width_px * np.tanh(level), 1))
            video.append(FaceFrame(to_ticks(index / FRAME_RATE_HZ), pixels, mesh, azimuth_rad))
        return video

    return animate
