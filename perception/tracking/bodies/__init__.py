"""Bodies in colour and depth frames: pose estimation, tracking, and skeletons in metres."""

from perception.tracking.bodies.tracker import BodyObservation, BodyTracker

__all__ = ["BodyObservation", "BodyTracker"]
