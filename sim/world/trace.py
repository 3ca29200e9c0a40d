"""The ground truth of one episode."""

from dataclasses import dataclass

from perception.common.arrays import Floats, Ints

POSE_COLUMNS = ("x_m", "y_m", "heading_rad", "sitting", "head_yaw_rad")


@dataclass(frozen=True, eq=False)
class Trace:
    """Ground-truth poses and the event log of one episode.

    Attributes
    ----------
    onset_ticks : ndarray of shape (role_count,)
        Onset of each role. If an onset never occurs, its entry is the last tick and `events` reports it.
    ticks : ndarray of shape (sample_count,)
        Sample times at 10 Hz, including the episode's first and last tick.
    robot : ndarray of shape (sample_count, 3)
        True x (m), y (m) and heading (rad) of the robot.
    odometry : ndarray of shape (sample_count, 3)
        The same pose as estimated from the wheel encoders.
    people : ndarray of shape (role_count, sample_count, 5)
        Poses, with the columns of `POSE_COLUMNS`. Head yaw is relative to the body's heading.
    events : tuple of (int, str)
        Tick and description of each event, sorted by tick.
    """

    onset_ticks: Ints
    ticks: Ints
    robot: Floats
    odometry: Floats
    people: Floats
    events: tuple[tuple[int, str], ...]
