"""Settings of the Kinect depth camera and its skeleton tracker."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from perception.common.config.fields import Hertz, Metres, Number, Radians, Section

FOV_RAD = math.radians(58.5)

_ScaleFactor = Annotated[Number, Field(ge=0, le=20)]


class TrackerSettings(Section):
    """Scale factors on the tracking errors fitted to real skeletons. 0 disables a component."""

    bias: _ScaleFactor = 1.0
    """The scale of systematic error, which is constant in an encounter or depends only on the viewpoint."""
    jitter: _ScaleFactor = 1.0
    """The scale of the error that is independent in every frame."""


class KinectSettings(Section):
    """A Kinect v1 on the robot's stand, with a 58.5° by 45.6° field of view and 320 by 240 depth pixels."""

    skeleton_rate: Annotated[Hertz, Field(ge=0.01, le=30)] = 5.0
    """The sampling rate of skeletons."""
    depth_rate: Annotated[Hertz, Field(ge=0.01, le=30)] = 2.0
    """The sampling rate of depth images."""
    height: Annotated[Metres, Field(ge=0.1, le=3)] = 0.9
    """The mounting height. By default, a standing adult is fully in view from about 2.3 m."""
    tilt: Annotated[Radians, Field(ge=-math.pi / 4, le=math.pi / 4)] = 0.0
    """The pitch angle; positive is upward. Joints are gravity-aligned, as by the Kinect's accelerometer."""
    min_range: Annotated[Metres, Field(ge=0.1, le=10)] = 0.8
    """The minimum measurable depth."""
    max_range: Annotated[Metres, Field(ge=0.5, le=20)] = 4.2
    """The maximum measurable depth."""
    depth_noise: _ScaleFactor = 1.0
    """The scale of the depth SD, 1.2 + 1.9 (z - 0.4)² mm at z metres (Nguyen, Izadi and Lovell 2012)."""
    tracker: TrackerSettings = TrackerSettings()
    """The error model of the joints."""

    @model_validator(mode="after")
    def _check_range_order(self) -> Self:
        if self.min_range >= self.max_range:
            raise ValueError(
                f"min_range ({self.min_range:g} m) must be below max_range ({self.max_range:g} m)"
            )
        return self
