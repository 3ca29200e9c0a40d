"""The Pioneer 3DX differential-drive base: motors, wheel encoders and rigid-body dynamics."""

import math

from perception.locations import ASSETS
from sim.robot.bullet import (
    IDENTITY_QUATERNION,
    ROBOT_GROUP,
    STATIC_GROUP,
    BulletClient,
    convert_yaw_to_quaternion,
)
from sim.robot.state import RobotState

WHEEL_RADIUS_M = 0.0975
WHEEL_SEPARATION_M = 0.33
ENCODER_COUNTS_PER_REVOLUTION = 500
CONTROL_PERIOD_S = 0.05

_PHYSICS_SUBSTEP_COUNT = 2  # per control period
_MAX_TORQUE_N_M = 4.0
_WHEEL_JOINT_INDICES = (0, 1)  # left and right, in the URDF


class Pioneer:
    """The base, loaded into a physics server that already contains all other bodies.

    `state` is the ground truth. `odometry` is the (x, y, heading) integrated from the encoders.
    """

    def __init__(self, client: BulletClient) -> None:
        self._client = client
        client.setPhysicsEngineParameter(
            fixedTimeStep=CONTROL_PERIOD_S,
            numSubSteps=_PHYSICS_SUBSTEP_COUNT,
            numSolverIterations=150,
            solverResidualThreshold=1e-12,
            contactBreakingThreshold=1e-4,  # with the default, stale contacts make a rolling wheel skid
            deterministicOverlappingPairs=1,
        )
        self._body_id = client.loadURDF(
            str(ASSETS / "robot" / "pioneer3dx.urdf"), flags=client.URDF_USE_INERTIA_FROM_FILE
        )
        for link_index in range(-1, client.getNumJoints(self._body_id)):
            client.setCollisionFilterGroupMask(self._body_id, link_index, ROBOT_GROUP, STATIC_GROUP)
            client.changeVisualShape(self._body_id, link_index, rgbaColor=(0, 0, 0, 0))  # not rendered
        client.changeDynamics(self._body_id, -1, linearDamping=0, angularDamping=0)
        self._centre_of_mass_m = client.getDynamicsInfo(self._body_id, -1)[3]
        self._origin_offset_m = [-coordinate for coordinate in self._centre_of_mass_m]
        self._initial_state_id = client.saveState()
        self.reset_pose(0, 0, 0)

    def reset_pose(self, x_m: float, y_m: float, heading_rad: float) -> None:
        """Restore the initial physics state, and put the base at rest at the given pose."""
        client = self._client
        client.restoreState(self._initial_state_id)
        pose = client.multiplyTransforms(
            (x_m, y_m, 0), convert_yaw_to_quaternion(heading_rad), self._centre_of_mass_m, IDENTITY_QUATERNION
        )
        client.resetBasePositionAndOrientation(self._body_id, *pose)
        self.state = RobotState(x_m, y_m, heading_rad)
        self.odometry = (x_m, y_m, heading_rad)
        self._encoder_counts = [0, 0]

    def apply_velocity(self, speed_m_s: float, turn_rad_s: float) -> None:
        """Command the torque-limited motors, and advance the physics by `CONTROL_PERIOD_S`."""
        client, differential_m_s = self._client, turn_rad_s * WHEEL_SEPARATION_M / 2
        client.setJointMotorControlArray(
            self._body_id,
            _WHEEL_JOINT_INDICES,
            client.VELOCITY_CONTROL,
            targetVelocities=[
                (speed_m_s - differential_m_s) / WHEEL_RADIUS_M,
                (speed_m_s + differential_m_s) / WHEEL_RADIUS_M,
            ],
            forces=[_MAX_TORQUE_N_M] * 2,
        )
        client.stepSimulation()
        self._update_state()
        self._update_odometry()

    def _update_state(self) -> None:
        client, previous = self._client, self.state
        pose = client.getBasePositionAndOrientation(self._body_id)
        (x, y, _), orientation = client.multiplyTransforms(*pose, self._origin_offset_m, IDENTITY_QUATERNION)
        yaw_rad = client.getEulerFromQuaternion(orientation)[2]
        turn_rad = math.remainder(yaw_rad - previous.heading_rad, math.tau)
        heading = previous.heading_rad + turn_rad
        forward_m = (x - previous.x_m) * math.cos(heading) + (y - previous.y_m) * math.sin(heading)
        self.state = RobotState(x, y, heading, forward_m / CONTROL_PERIOD_S, turn_rad / CONTROL_PERIOD_S)

    def _update_odometry(self) -> None:
        joint_states = self._client.getJointStates(self._body_id, _WHEEL_JOINT_INDICES)
        counts = [round(state[0] / math.tau * ENCODER_COUNTS_PER_REVOLUTION) for state in joint_states]
        left_m, right_m = (
            (count - previous_count) * math.tau * WHEEL_RADIUS_M / ENCODER_COUNTS_PER_REVOLUTION
            for count, previous_count in zip(counts, self._encoder_counts, strict=True)
        )
        forward_m, turn_rad = (left_m + right_m) / 2, (right_m - left_m) / WHEEL_SEPARATION_M
        x, y, heading = self.odometry
        mean_heading = heading + turn_rad / 2
        self.odometry = (
            x + forward_m * math.cos(mean_heading),
            y + forward_m * math.sin(mean_heading),
            heading + turn_rad,
        )
        self._encoder_counts = counts
