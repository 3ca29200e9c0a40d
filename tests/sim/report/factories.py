"""A synthetic trial trace: a subject walks towards the robot, and one competitor stays below threshold."""

import numpy as np

from perception.clock import to_ticks
from perception.observations import Photo
from sim.episode.previews import SensorPreview, render_thumbnail
from sim.scenario.sensors import Sensors
from sim.study.trial_trace import TrialTrace
from sim.world.floor_plan import FloorArea, FloorPlan
from sim.world.scene import Box
from sim.world.trace import Trace

FIRST_FACE_S = 0.4


def create_trial_trace(results, trial, *, duration_s=2.0, spike_code="calibrated"):
    ticks = np.arange(0, to_ticks(duration_s) + 1, to_ticks(0.1))
    people_poses = np.zeros((1, len(ticks), 5))
    people_poses[0, :, 0], people_poses[0, :, 2] = np.linspace(4, 2, len(ticks)), np.pi
    robot_poses = np.zeros((len(ticks), 3))
    potentials = np.zeros((len(results.candidates) + 1, 1000))
    potentials[results.decision[trial]], potentials[5] = np.linspace(0, 1, 1000), 0.3
    wall, room = Box((2, 1.5, 1), (6, 0.1, 2)), FloorArea("<i>lab</i>", (-1, 5), (-2, 1.5))
    end_tick = to_ticks(results.outcomes.censored_latency_s[trial])
    return TrialTrace(
        trial=trial,
        role=0,
        plan=FloorPlan((wall,), (), (room,), ()),
        sensors=Sensors(),
        trace=Trace(np.array([0]), ticks, robot_poses, robot_poses, people_poses, ((0, "</script> walks"),)),
        previews=[
            SensorPreview("camera", tick, "face too small")
            if tick < to_ticks(FIRST_FACE_S)
            else SensorPreview(
                "camera", tick, "", render_thumbnail(Photo(np.full((8, 8), tick % 251, np.uint8)))
            )
            for tick in ticks[::2].tolist()
        ],
        potential_ticks=np.linspace(0, end_tick, 1000).astype(int),
        potentials=potentials,
        spike_code=spike_code,
    )
