"""Settings of the colour camera, a Flea3 mounted on the robot's stand."""

import math
from typing import Annotated

from pydantic import Field

from perception.common.config.fields import Count, Hertz, Lux, Metres, Number, Radians, Seconds, Section


class CameraSettings(Section):
    """With the default lens, a face is about 50 px wide at 2 m and below the usable size at 4 m."""

    rate: Annotated[Hertz, Field(gt=0, le=120)] = 5.0
    """The frame rate."""
    columns: Annotated[Count, Field(ge=64, le=4096)] = 1328
    """The image width in pixels."""
    rows: Annotated[Count, Field(ge=64, le=4096)] = 1048
    """The image height in pixels."""
    fov: Annotated[Radians, Field(ge=math.radians(10), le=math.radians(140))] = math.radians(85)
    """The horizontal field of view."""
    height: Annotated[Metres, Field(ge=0.1, le=3)] = 1.45
    """The mounting height above the floor."""
    tilt: Annotated[Radians, Field(ge=-1.2, le=1.2)] = 0.0
    """The pitch angle; positive is upward."""
    blur: Annotated[Number, Field(ge=0, le=10)] = 0.6
    """The SD of the Gaussian lens blur, in pixels."""
    longest_exposure: Annotated[Seconds, Field(ge=1e-4, le=0.2)] = 1 / 30
    """The maximum exposure time. In dimmer light the gain increases instead, which amplifies noise."""
    sensitivity: Annotated[Lux, Field(ge=1, le=100_000)] = 150.0
    """The minimum illuminance for full exposure at 1/30 s and unit gain; lower is more sensitive."""
    full_well: Annotated[Number, Field(ge=100, le=1e6)] = 8000.0
    """The full-well capacity at unit gain, in electrons, which determines the shot noise."""
    read_noise: Annotated[Number, Field(ge=0, le=1000)] = 8.0
    """The SD of the read noise, in electrons."""
    whole_frame: bool = False
    """Whether to render the full frame instead of a region of interest around the head. Much slower."""
