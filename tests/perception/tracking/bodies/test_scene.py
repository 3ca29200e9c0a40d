import math

import pytest

from benchmarks.pose import record_people
from benchmarks.protocol import Experiment, extract_enrolment_features, extract_probe_features
from benchmarks.rgbd_scenes import COLOUR_CAMERA, RgbdScene, create_model
from perception.clock import to_ticks
from perception.gallery import Gallery
from perception.observations import Depth, Skeleton
from perception.scene.recogniser import SceneRecogniser
from perception.settings import Settings
from sim.people.pose import Pose
from sim.randomness import create_rng
from sim.scenario.camera import CameraSettings
from sim.scenario.kinect import KinectSettings
from sim.sensors import camera, kinect


def test_a_body_joins_the_track_of_its_face_and_keeps_the_name_after_turning_away():
    gallery, rng = Gallery(Settings.model_validate({"modalities": ["face", "body"]})), create_rng("enrolment")
    for index, name in enumerate(("Ada", "Ben")):
        person = create_model(index).person
        for recording in (
            *camera.record_enrolment(person, CameraSettings(), rng),
            *kinect.record_enrolment(person, KinectSettings(), rng),
        ):
            gallery.add(name, recording)
    observations = []
    recogniser = SceneRecogniser(
        gallery, on_observation=lambda observation, _: observations.append(observation)
    )
    settings = COLOUR_CAMERA.model_copy(update={"columns": 800, "rows": 600, "height": 1.4})
    scene = RgbdScene([create_model(0, outfit=1)], settings)
    for index in range(40):
        heading_rad = math.pi * min(max((22 - index) / 10, 0), 1)
        for message in reversed(scene.render_frames([Pose(1.7, 0.1, heading_rad)], to_ticks(index / 10))):
            recogniser.process(message)
    (view,) = recogniser.get_views()
    assert (view.identity.person, view.face_box) == ("Ada", None)
    assert view.body_box is not None
    assert len(recogniser.records) == 1
    assert {Skeleton, Depth} <= {type(observation) for observation in observations}
    assert {observation.track for observation in observations} == {view.track}


@pytest.mark.slow
def test_poses_rank_people_and_misname_nobody_whichever_tracker_enrolled_them():
    settings, rng = Settings.model_validate({"modalities": ["body"]}), create_rng("kinect")
    enrolment, probes = record_people(6, 8, seed=1)
    kinect_enrolment = {
        name: kinect.record_enrolment(create_model(int(name), seed=1).person, KinectSettings(), rng)
        for name in enrolment
    }
    probe_features = extract_probe_features(settings, probes)
    for recordings, min_rank1 in ((enrolment, 0.8), (kinect_enrolment, 0.5)):
        result = Experiment(
            settings, extract_enrolment_features(settings, recordings), probe_features
        ).run_open_set(6)
        assert result.rank1 >= min_rank1
        assert result.fpir == result.misidentification_rate == result.rejection_rate == 0
