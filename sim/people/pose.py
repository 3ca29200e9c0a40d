"""A person's position and posture at one instant."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pose:
    """The floor is the x-y plane and z is up. Angles are anticlockwise from above; heading 0 faces +x."""

    x_m: float
    y_m: float
    heading_rad: float
    walked_m: float = 0.0
    """Cumulative distance walked, which determines the gait phase."""
    speed_m_s: float = 0.0
    sitting: float = 0.0
    """0 is standing; 1 is seated on a 0.45 m high chair centred at (x, y)."""
    arms_out: float = 0.0
    """Arm abduction: 0 is arms down, 1 is horizontal."""
    head_yaw_rad: float = 0.0
    """Relative to `heading_rad`."""
    head_pitch_rad: float = 0.0
    """Positive is upward."""
    head_roll_rad: float = 0.0
    smile: float = 0.0
    mouth_open: float = 0.0
