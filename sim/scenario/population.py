"""Settings of the enrolled population and the probe subjects."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from perception.common.config.fields import Count, Fraction, Number, Section

MAX_PERSON_COUNT = 5000


class PopulationSettings(Section):
    """People are synthetic, except in a modality for which a directory of recordings is given."""

    seed: Annotated[Count, Field(lt=2**63)] = 0
    """The random seed of the population. A person depends on the seed and their index, not on `size`."""
    size: Annotated[Count, Field(ge=1, le=MAX_PERSON_COUNT)] = 87
    """The number of enrolled people (the gallery size)."""
    subjects: Annotated[Count, Field(ge=1, le=MAX_PERSON_COUNT)] = 8
    """The number of enrolled people who take part in trials."""
    strangers: Annotated[Count, Field(le=MAX_PERSON_COUNT)] = 0
    """The number of people who take part in trials without being enrolled."""
    visitors: Fraction = 0.0
    """The fraction of trials in which the subject is not a resident of the room."""
    faces: Path | None = None
    """A directory of real photos, containing `enroll/<person>/` and `probe/<person>/`."""
    voices: Path | None = None
    """A directory of real speech recordings, with the same layout as `faces`."""
    bodies: Path | None = None
    """A directory of real skeleton recordings, with the same layout as `faces`."""
    face_spread: Annotated[Number, Field(ge=0, le=2)] = 1.0
    """The scale of between-person variation in facial features and marks; 1 is calibrated to real photos."""
    body_spread: Annotated[Number, Field(ge=0, le=2)] = 1.0
    """The scale of within-sex variation in stature and proportions; 1 matches ANSUR II."""
    daily_change: Annotated[Number, Field(ge=0, le=2)] = 1.0
    """The scale of between-day variation in a synthetic face (hair, stubble, tan); 0 disables it."""
