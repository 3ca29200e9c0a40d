"""Bone lengths estimated from the recorded skeletons of real people."""

from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from perception.body.covariates import compute_covariates
from perception.common.arrays import Floats
from perception.common.errors import InputError
from perception.common.skeleton import BONES, FEET, JOINTS, compute_pair_lengths, compute_pair_vectors
from perception.files.folders import list_encounters, read_encounter
from perception.observations import Skeleton
from sim.people.population import Person
from sim.people.recordings import find_recordings

_MAX_FRAMES_PER_RECORDING = 300
_SELECTED_FRAME_FRACTION = 0.3
# A left bone and its right counterpart have the same group index.
_BONE_GROUPS = np.unique([JOINTS[i].replace("Right", "Left") for i in BONES[:, 1]], return_inverse=True)[1]


def apply_recorded_bone_lengths(person: Person, rest_joints_m: Floats) -> Floats:
    """Rescale `rest_joints_m` (20, 3), z up, to the person's recorded bone lengths, if there are any."""
    directories = find_recordings(person, "bodies")
    if directories is None:
        return rest_joints_m
    scales = estimate_bone_lengths(directories.enroll) / compute_pair_lengths(rest_joints_m, BONES)
    bone_vectors_m = compute_pair_vectors(rest_joints_m, BONES) * scales[:, None]
    joints_m = rest_joints_m.copy()
    for (parent, child), vector_m in zip(BONES, bone_vectors_m, strict=True):
        joints_m[child] = joints_m[parent] + vector_m
    joints_m[:, 2] += rest_joints_m[FEET, 2].min() - joints_m[FEET, 2].min()
    return joints_m


@lru_cache(maxsize=4096)
def estimate_bone_lengths(directory: Path) -> Floats:
    """Estimate bone lengths (19,) as medians over the most upright and frontal complete skeletons.

    The left and right sides are averaged.
    """
    frames = [
        observation.joints_m
        for path in list_encounters(directory)
        for observation in islice(read_encounter(path), _MAX_FRAMES_PER_RECORDING)
        if isinstance(observation, Skeleton) and np.isfinite(observation.joints_m).all()
    ]
    if not frames:
        raise InputError(f"population.bodies: {directory} contains no skeleton with all {len(JOINTS)} joints")
    pose_deviations = np.array([compute_covariates(frame)[:3].sum() for frame in frames])
    is_selected = pose_deviations <= np.quantile(pose_deviations, _SELECTED_FRAME_FRACTION)
    medians_m = np.median(compute_pair_lengths(np.array(frames)[is_selected], BONES), axis=0)
    return np.maximum(np.bincount(_BONE_GROUPS, medians_m) / np.bincount(_BONE_GROUPS), 1e-3)[_BONE_GROUPS]
