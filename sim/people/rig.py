"""Forward kinematics: bone rotations and joint positions for a `Pose`."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from perception.common.arrays import Floats
from perception.common.skeleton import JOINTS
from sim.people.pose import Pose

BONES = (
    "pelvis", "belly", "chest", "head",
    "upper_arm_l", "forearm_l", "hand_l", "upper_arm_r", "forearm_r", "hand_r",
    "thigh_l", "shin_l", "foot_l", "thigh_r", "shin_r", "foot_r",
)  # fmt: skip
PIVOTS = np.array([0, 1, 1, 3, 4, 5, 6, 8, 9, 10, 12, 13, 14, 16, 17, 18])
"""The index of the joint about which each bone rotates."""
CHEST, HEAD = BONES.index("chest"), BONES.index("head")

# For each joint: its parent joint, and the bone that rotates the offset from that parent.
_PARENT_JOINTS = np.array([0, 0, 1, 2, 2, 4, 5, 6, 2, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18])
_PARENT_BONES = np.array([0, 0, 2, 2, 2, 4, 5, 6, 2, 7, 8, 9, 0, 10, 11, 12, 0, 13, 14, 15])
_HIP, _KNEE = JOINTS.index("HipLeft"), JOINTS.index("KneeLeft")
_LEFT_ANKLE, _RIGHT_ANKLE = JOINTS.index("AnkleLeft"), JOINTS.index("AnkleRight")
_SEATED_HIP_HEIGHT_M = 0.45 + 0.085  # seat height plus the soft tissue below the joint

type _EulerAngles = list[tuple[float, float, float]]  # each bone's yaw, pitch and roll in the body frame


@dataclass(frozen=True, eq=False)
class PosedSkeleton:
    """World joint positions `joints_m` (20, 3), and each bone's rest-to-world `rotations` (16, 3, 3)."""

    joints_m: Floats
    rotations: Floats


def compute_forward_kinematics(rest_joints_m: Floats, pose: Pose) -> PosedSkeleton:
    """Apply `pose` to `rest_joints_m` (20, 3), keeping the lower foot on the floor."""
    angles = np.array(_compute_trunk_angles(rest_joints_m, pose) + _compute_limb_angles(rest_joints_m, pose))
    x_m, y_m, heading_rad = float(pose.x_m), float(pose.y_m), float(pose.heading_rad)
    return PosedSkeleton(*_apply_angles(rest_joints_m, angles, x_m, y_m, heading_rad))


def _compute_gait(rest_joints_m: Floats, pose: Pose) -> tuple[float, float]:
    """Compute the gait phase, for a stride of 1.55 leg lengths, and the amplitude, which is 1 at 1.2 m/s."""
    amplitude = min(abs(pose.speed_m_s) / 1.2, 1.3) * (1 - pose.sitting)
    return 2 * math.pi * pose.walked_m / (1.55 * float(rest_joints_m[_HIP, 2])), amplitude


def _compute_trunk_angles(rest_joints_m: Floats, pose: Pose) -> _EulerAngles:
    phase, amplitude = _compute_gait(rest_joints_m, pose)
    twist = 0.07 * amplitude * math.sin(phase)
    lean = 0.04 * amplitude + 0.5 * math.sin(math.pi * pose.sitting)  # the trunk flexes during sit-to-stand
    head_angles = (pose.head_yaw_rad, 0.3 * lean - pose.head_pitch_rad, pose.head_roll_rad)
    return [(-twist, 0.7 * lean, 0), (0, lean, 0), (twist, lean, 0), head_angles]


def _compute_limb_angles(rest_joints_m: Floats, pose: Pose) -> _EulerAngles:
    phase, amplitude = _compute_gait(rest_joints_m, pose)
    knee_z = rest_joints_m[_KNEE, 2]
    thigh_length_m = rest_joints_m[_HIP, 2] - knee_z
    hip_flexion = pose.sitting * math.acos(min(max((_SEATED_HIP_HEIGHT_M - knee_z) / thigh_length_m, -1), 1))
    arms_down = 1 - pose.arms_out
    arm_angles: _EulerAngles = []
    leg_angles: _EulerAngles = []
    for side in (1, -1):
        swing = side * math.sin(phase)
        arm_pitch = arms_down * (0.3 * amplitude * swing - 0.15 * pose.sitting)
        forearm_pitch = arm_pitch - arms_down * (0.2 + 0.15 * amplitude * (1 - swing) + 0.75 * pose.sitting)
        arm_roll = side * (0.16 * arms_down + math.pi / 2 * pose.arms_out)
        forearm_angles = (0, forearm_pitch, arm_roll - side * arms_down * (0.06 + 0.25 * pose.sitting))
        arm_angles += [(0, arm_pitch, arm_roll), forearm_angles, forearm_angles]
        thigh_swing = -amplitude * (0.1 + 0.36 * swing)
        shin_swing = thigh_swing + amplitude * (0.12 + 0.9 * max(side * math.cos(phase + 0.55), 0) ** 2)
        shin_pitch = shin_swing + 0.35 * math.sin(math.pi * pose.sitting)
        leg_angles += [
            (0, thigh_swing - hip_flexion, 0),
            (0, shin_pitch, 0),
            (0.1 * side, 0.6 * shin_swing, 0),
        ]
    return arm_angles + leg_angles


# R = Rz(heading + yaw) Ry(pitch) Rx(roll);  joint = parent + R (rest_joint - rest_parent)
@njit(cache=True)
def _apply_angles(
    rest_joints_m: Floats, angles: Floats, x_m: float, y_m: float, heading_rad: float
) -> tuple[Floats, Floats]:
    rotations, joints_m = np.empty((len(angles), 3, 3)), np.zeros((len(rest_joints_m), 3))
    for bone in range(len(angles)):
        yaw, pitch, roll = heading_rad + angles[bone, 0], angles[bone, 1], angles[bone, 2]
        cy, cp, cr = math.cos(yaw), math.cos(pitch), math.cos(roll)
        sy, sp, sr = math.sin(yaw), math.sin(pitch), math.sin(roll)
        matrix = rotations[bone]
        matrix[0, 0], matrix[0, 1], matrix[0, 2] = cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr
        matrix[1, 0], matrix[1, 1], matrix[1, 2] = sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr
        matrix[2, 0], matrix[2, 1], matrix[2, 2] = -sp, cp * sr, cp * cr
    for joint in range(1, len(joints_m)):
        parent, bone = _PARENT_JOINTS[joint], _PARENT_BONES[joint]
        for i in range(3):
            joints_m[joint, i] = joints_m[parent, i]
            for k in range(3):
                rest_offset_m = rest_joints_m[joint, k] - rest_joints_m[parent, k]
                joints_m[joint, i] += rotations[bone, i, k] * rest_offset_m
    z_offset_m = max(
        rest_joints_m[_LEFT_ANKLE, 2] - joints_m[_LEFT_ANKLE, 2],
        rest_joints_m[_RIGHT_ANKLE, 2] - joints_m[_RIGHT_ANKLE, 2],
    )
    for joint in range(len(joints_m)):
        joints_m[joint, 0] += x_m
        joints_m[joint, 1] += y_m
        joints_m[joint, 2] += z_offset_m
    return joints_m, rotations
