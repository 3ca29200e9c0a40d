"""Settings of the robot's pressure-sensitive skin and the gestures performed on it."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from perception.common.config.fields import Count, Hertz, Metres, Number, Seconds, Section
from sim.scenario.validation import Name, check_reference, raise_validation_error

GESTURES = ("constant", "notouch", "pat", "rub", "scratch", "stroke", "tickle")
"""The gestures of the HAART data set, which the contact model simulates."""
Cover = Literal["none", "short", "long", "fur"]


class SkinSettings(Section):
    """An 8x8 array of pressure cells at a pitch of one inch, with readings from 0 to 1023."""

    rate: Annotated[Hertz, Field(ge=5, le=500)] = 54.0
    """The frame rate."""
    chunk: Annotated[Seconds, Field(ge=0.05, le=2)] = 0.25
    """The duration of each chunk of frames that is passed to perception."""
    reach: Annotated[Metres, Field(ge=0.3, le=3)] = 1.0
    """The maximum distance from the robot's centre at which a person can touch the skin."""
    covers: Annotated[tuple[Cover, ...], Field(min_length=1, max_length=100)] = (
        "none",
        "short",
        "long",
        "fur",
    )
    """The fabric covers, one of which is drawn per touch. Thicker covers blur and attenuate more."""
    noise: Annotated[Number, Field(ge=0, le=200)] = 0.8
    """The SD of a cell's reading, in counts."""
    style_spread: Annotated[Number, Field(ge=0, le=3)] = 1.0
    """The scale of between-person variation in force, frequency and hand shape; 0 disables it."""
    gestures: Annotated[tuple[Name, ...], Field(min_length=2, max_length=100)] | None = None
    """The gestures to train on and to cycle through in trials; by default all 7, or all in `recordings`."""
    teachers: Annotated[Count, Field(ge=1, le=200)] = 10
    """The number of training subjects. They never take part in trials."""
    lessons: Annotated[Count, Field(ge=1, le=50)] = 4
    """The number of 8 s repetitions of each gesture by each synthetic training subject."""
    recordings: Path | None = None
    """A CSV of real captures that replaces the contact model. Up to 2/3 of its subjects are for training."""

    @model_validator(mode="after")
    def _check_gestures(self) -> Self:
        for index, gesture in enumerate(self.gestures or ()):
            if self.recordings is None:
                check_reference(("gestures", index), gesture, GESTURES, "gesture")
            if self.gestures and self.gestures.index(gesture) < index:
                raise_validation_error(("gestures", index), gesture, f"duplicate gesture '{gesture}'")
        return self
