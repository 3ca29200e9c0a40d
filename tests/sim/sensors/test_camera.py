import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from perception.common.errors import InputError
from perception.face.paper import PaperPathway
from sim.people.human_model import HumanModel
from sim.people.population import draw_person
from sim.people.pose import Pose
from sim.robot.state import RobotState
from sim.scenario.camera import CameraSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.camera import Camera, record_enrolment
from sim.world.scene import Box, Light, Scene

SYNTHETIC_POPULATION = PopulationSettings()
OCCLUDER = Box((1, 0, 1), (0.05, 2, 2))


def create_scene(range_m=2.0, person_index=0, population=SYNTHETIC_POPULATION, **pose):
    human_model = HumanModel(draw_person(0, person_index, population), np.random.default_rng(person_index))
    return Scene(7, 1, human_model, Pose(range_m, 0, math.pi, **pose), light=Light(azimuth_rad=2.6))


def read_frame(scene, seed=0, **settings):
    return Camera(CameraSettings(**settings), np.random.default_rng(seed)).read_frame(scene)


def find_face(reading):
    face = PaperPathway().find_face(reading.observation.pixels)
    return None if isinstance(face, str) else face


def record_enrolment_photos(person):
    return [photo for [photo] in record_enrolment(person, CameraSettings(), np.random.default_rng(0))]


@pytest.mark.parametrize("person_index", range(10))
def test_face_is_detected_at_2_m_but_not_at_4_m(person_index):
    face = find_face(read_frame(create_scene(2, person_index)))
    assert face.width_px == pytest.approx(0.14 * 725 / 2, rel=0.18)
    assert find_face(read_frame(create_scene(4, person_index))) is None


@pytest.mark.parametrize("stature_m", [1.44, 1.96])
@pytest.mark.parametrize(("range_m", "sitting"), [(1.3, 0), (1.5, 1)])
def test_extreme_statures_are_in_frame_at_close_range(stature_m, range_m, sitting):
    scene = create_scene(range_m, sitting=sitting)
    human_model = HumanModel(replace(scene.human_model.person, stature_m=stature_m), np.random.default_rng(0))
    assert find_face(read_frame(replace(scene, human_model=human_model)))


def test_photo_is_reproducible_and_carries_the_scene_tick_and_track():
    first, second = read_frame(create_scene()).observation, read_frame(create_scene()).observation
    assert np.array_equal(first.pixels, second.pixels)
    assert (first.tick, first.track) == (7, 1)


def test_roi_has_a_margin_and_a_random_offset_from_the_face():
    scene = create_scene()
    readings = [read_frame(scene, seed) for seed in range(10)]
    faces = [find_face(reading) for reading in readings]
    for reading, face in zip(readings, faces, strict=True):
        assert len(reading.observation.pixels) > 2.5 * face.width_px
    centres_px = [face.mesh_px[:, :2].mean(axis=0) for face in faces]
    assert np.ptp(centres_px, axis=0).min() > 0.5 * faces[0].width_px


def test_whole_frame_has_the_full_resolution():
    reading = read_frame(create_scene(), whole_frame=True, columns=320, rows=240)
    assert reading.observation.pixels.shape == (240, 320, 3)


@pytest.mark.parametrize(
    ("heading_rad", "range_m", "expected_reason"),
    [(1, 2, "out of frame"), (math.pi, 2, "out of frame"), (0, 0.28, "too near")],
)
def test_failed_acquisition_has_a_reason(heading_rad, range_m, expected_reason):
    reading = read_frame(replace(create_scene(range_m), robot=RobotState(heading_rad=heading_rad)))
    assert reading.observation is None
    assert expected_reason in reading.why


def test_occlusion_and_rear_view_prevent_face_detection():
    assert find_face(read_frame(replace(create_scene(), boxes=(OCCLUDER,)))) is None
    assert find_face(read_frame(replace(create_scene(), pose=Pose(2, 0, 0)))) is None


def test_robot_rotation_and_lateral_walking_cause_motion_blur():
    def measure_sharpness(scene):
        return (np.diff(read_frame(scene).observation.pixels.astype(float), axis=1) ** 2).mean()

    static = replace(create_scene(), pose=Pose(2, 0, math.pi / 2), light=Light(lux=150))
    max_sharpness = 0.6 * measure_sharpness(static)
    assert measure_sharpness(replace(static, robot=RobotState(turn_rad_s=0.5))) < max_sharpness
    assert measure_sharpness(replace(static, pose=replace(static.pose, speed_m_s=1.2))) < max_sharpness


def test_enrolment_records_six_to_eight_frontal_photos():
    photos = record_enrolment_photos(draw_person(0, 1, SYNTHETIC_POPULATION))
    faces = [PaperPathway().find_face(photo.pixels) for photo in photos]
    assert 6 <= len(faces) <= 8
    assert max(abs(face.yaw_rad) for face in faces) < 0.4


@pytest.fixture
def photo_population(tmp_path):
    """One person, with two colour enrolment photos and one large greyscale probe photo."""
    colour_image = Image.fromarray(read_frame(create_scene(), columns=4000, rows=3000).observation.pixels)
    grey_image = colour_image.convert("L").resize((1500, 1500))
    for split, stems, image in (("enroll", "ab", colour_image), ("probe", "C", grey_image)):
        (tmp_path / split / "x").mkdir(parents=True)
        for stem in stems:
            image.save(tmp_path / split / "x" / f"{stem}.JPG")
    (tmp_path / "probe/x/._C.JPG").write_bytes(b"\0")
    return PopulationSettings(size=1, subjects=1, faces=tmp_path)


def test_real_photo_scales_with_range_and_can_be_occluded(photo_population):
    for range_m in (1.5, 2.5):
        reading = read_frame(create_scene(range_m, population=photo_population))
        assert find_face(reading).width_px == pytest.approx(0.14 * 725 / range_m, rel=0.1)
        assert np.ptp(reading.observation.pixels.mean(axis=(0, 1))) < 2  # only the probe is greyscale
    assert find_face(read_frame(create_scene(4, population=photo_population))) is None
    assert (
        find_face(read_frame(replace(create_scene(population=photo_population), boxes=(OCCLUDER,)))) is None
    )


def test_real_photo_is_unavailable_at_large_yaw(photo_population):
    assert "a photo cannot turn" in read_frame(create_scene(population=photo_population, head_yaw_rad=1)).why


def test_real_person_is_enrolled_from_their_enrolment_photos(photo_population):
    assert len(record_enrolment_photos(draw_person(0, 0, photo_population))) == 2


def test_missing_probe_photos_raise_an_error_naming_the_directory(photo_population):
    (photo_population.faces / "probe/x/C.JPG").unlink()
    with pytest.raises(InputError, match="x contains no photos"):
        read_frame(create_scene(population=photo_population))
