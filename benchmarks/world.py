"""CPU time of the world simulation, excluding the sensing of people: `python -m benchmarks.world`."""

import time

import numpy as np

from sim.people.population import draw_person
from sim.scenario.load import load_scenario
from sim.world.encounter import play

DISABLE_SENSORS = [f"sensors.outages.{sensor}={{sensor: {sensor}}}" for sensor in ("kinect", "microphone")]
# label: (scenario name, overrides, episode count)
CASES = {
    "set-up only": ("exp2_body_first", ["duration=0.1", "deadline=0.1"], 50),
    "parked": ("exp2_body_first", [], 50),
    "entering a lab": ("exp1a_far", [], 10),
    "patrol": ("patrol", [], 2),
    "10-minute patrol": ("patrol", ["duration=600", "world.robot.laps=8"], 1),
}


def main() -> None:
    print(f"{'':18}{'ms/episode':>15}{'ms/s':>13}{'ms/s of driving':>20}{'odometry error':>16}")
    for label, (name, overrides, episode_count) in CASES.items():
        scenario = load_scenario(name, [*overrides, *DISABLE_SENSORS, "perception.modalities=[body]"])
        people = [draw_person(0, index, scenario.population) for index in range(len(scenario.world.cast))]
        if episode_count > 1:  # warm-up: the first episode builds the physics world
            play(scenario, (0,), people, lambda reading: None)
        start_s = time.process_time()
        traces = [play(scenario, (key,), people, lambda reading: None) for key in range(episode_count)]
        episode_ms = (time.process_time() - start_s) / episode_count * 1000
        driving_s = np.mean([np.diff(trace.robot, axis=0).any(axis=1).sum() / 10 for trace in traces])
        error_m = max(np.hypot(*(trace.robot - trace.odometry)[:, :2].T).max() for trace in traces)
        driving_columns = f"{episode_ms / driving_s:20.1f}{error_m:14.3f} m" if driving_s else ""
        print(f"{label:18}{episode_ms:15.1f}{episode_ms / scenario.duration:13.1f}{driving_columns}")


if __name__ == "__main__":
    main()
