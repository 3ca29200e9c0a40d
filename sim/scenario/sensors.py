"""Settings of the robot's sensors and their scripted outages."""

from typing import Annotated, Literal

from pydantic import Field

from perception.common.config.fields import Hertz, Section
from sim.scenario.camera import CameraSettings
from sim.scenario.distributions import MAX_DURATION_S, Time
from sim.scenario.kinect import KinectSettings
from sim.scenario.microphone import MicrophoneSettings
from sim.scenario.skin import SkinSettings
from sim.scenario.validation import Named


class SignSettings(Section):
    """Settings of QR code detection."""

    rate: Annotated[Hertz, Field(ge=0.1, le=30)] = 2.0
    """The rate at which frames are searched for QR codes."""


class Outage(Section):
    """An interval in which a sensor produces no observations."""

    sensor: Literal["camera", "kinect", "skeleton", "depth", "microphone", "skin", "signs"]
    """The affected sensor. `camera` includes `signs`; `kinect` includes `skeleton` and `depth`."""
    start: Time = 0.0
    """The start time, measured from the start of the episode."""
    lasts: Time = MAX_DURATION_S
    """The duration. By default, the outage continues until the end of the episode."""
    why: Annotated[str, Field(min_length=1, max_length=200)] = "scripted outage"
    """The failure reason that is shown in the report."""


class Sensors(Section):
    camera: CameraSettings = Field(default_factory=CameraSettings)
    """The colour camera, for faces and signs."""
    kinect: KinectSettings = Field(default_factory=KinectSettings)
    """The depth camera and its skeleton tracker, for bodies."""
    microphone: MicrophoneSettings = Field(default_factory=MicrophoneSettings)
    """The directional microphone, for voices."""
    skin: SkinSettings = Field(default_factory=SkinSettings)
    """The pressure skin, for touch."""
    signs: SignSettings = Field(default_factory=SignSettings)
    """QR code detection."""
    outages: Named[Outage] = {}
    """Scripted sensor outages, by name."""
