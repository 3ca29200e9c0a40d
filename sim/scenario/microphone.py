"""Settings of the microphone, and the acoustic parameters of an episode."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from perception.common.config.fields import Count, Decibels, Fraction, Metres, Seconds, Section


class MicrophoneSettings(Section):
    """A directional microphone aligned with the robot's heading."""

    chunk: Annotated[Seconds, Field(ge=0.05, le=2)] = 0.25
    """The duration of each audio chunk that is passed to perception."""
    height: Annotated[Metres, Field(ge=0.1, le=2.5)] = 1.4
    """The mounting height above the floor."""
    directivity: Fraction = 0.63
    """The pattern: 0 is omnidirectional, 0.5 cardioid, 0.63 supercardioid (the paper's), 1 figure-8."""
    self_noise: Annotated[Decibels, Field(ge=0, le=90)] = 14.0
    """The self-noise, as an equivalent A-weighted sound pressure level."""
    enrolment_strings: Annotated[Count, Field(ge=1, le=500)] = 11
    """The number of digit strings per enrolment. The paper used 77."""


@dataclass(frozen=True, kw_only=True)
class Acoustics:
    """One episode's draw of `world.acoustics`: RT60 in s, noise in dB(A) and speech in dB at 1 m."""

    reverberation: float
    noise: float
    speech: float = 62.0
