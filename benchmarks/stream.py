"""CPU load of all pathways through `Recogniser`, on one core: `python -m benchmarks.stream`.

A person approaches, speaks and touches the robot. The camera, skeleton and depth streams each run at 15 Hz.
The threshold is unreachable, so every observation is processed.
"""

import time

import cv2
from threadpoolctl import threadpool_limits

from perception.gallery import Gallery
from perception.recogniser import Recogniser
from sim.episode.spec import get_person
from sim.scenario.load import load_scenario
from sim.study.study import Study
from sim.study.trial_design import list_episodes
from sim.world.encounter import play

RATE_HZ = 15
RATE_KEYS = ("sensors.camera.rate", "sensors.kinect.skeleton_rate", "sensors.kinect.depth_rate")
ASSIGNMENTS = ["population.size=87", "duration=6", "deadline=6", "perception.binder.threshold=1"]


def create_recognisers() -> list[Recogniser]:
    """Create one recogniser for identity and one for gestures."""
    scenario = load_scenario("greet_and_pat", ASSIGNMENTS)
    with Study() as study:
        galleries = {
            name: Gallery.from_bytes(content) for name, content in study.load_galleries(scenario).items()
        }
    gesture_gallery = galleries.pop("touch")
    identity_gallery = Gallery(scenario.perception.model_copy(update={"modalities": tuple(galleries)}))
    for gallery in galleries.values():
        for name in gallery.names:
            for session, extracted in gallery.get_recordings(name).items():
                identity_gallery.add_features(name, extracted, session)
    return [Recogniser(gallery.fit(), scenario.perception) for gallery in (identity_gallery, gesture_gallery)]


def main() -> None:
    recognisers = create_recognisers()
    for label, whole_frame in (("regions of interest", False), ("whole 1328 × 1048 frames", True)):
        sensor_assignments = [f"{key}={RATE_HZ}" for key in RATE_KEYS]
        sensor_assignments.append(f"sensors.camera.whole_frame={whole_frame}")
        scenario, readings = load_scenario("greet_and_pat", ASSIGNMENTS + sensor_assignments), []
        episode = list_episodes(scenario)[0]
        play(scenario, episode.key, [get_person(scenario, episode.person_indices[0])], readings.append)
        observations = [reading.observation for reading in readings if reading.observation]
        for _ in range(2):  # the first pass is a warm-up
            start_s = time.process_time()
            for recogniser in recognisers:
                decisions = [recogniser.observe(observation) for observation in observations]
                assert not any(decisions)
                recogniser.end(0)
            cpu_load = (time.process_time() - start_s) / scenario.duration
        print(f"{label}: {cpu_load:.0%} of one core at {RATE_HZ} frames a second")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        main()
