"""Parameters of a synthetic voice, with between-person and between-day variation."""

from dataclasses import dataclass

import numpy as np

from perception.common.arrays import Floats
from sim.people.population import Person
from sim.people.voice_phones import PHONES

PERSON_SD_SCALE = 1.0
"""The scale of the variation between people, calibrated with `benchmarks.fidelity.voice`."""
DAILY_SD_RATIO = 0.2
"""A parameter's between-day SD divided by its between-person SD."""
RIPPLE_COUNT = 16


@dataclass(frozen=True, eq=False)
class Voice:
    """The parameters of a voice on one day. Scale factors are relative to an average adult man."""

    pitch_hz: float
    intonation_scale: float
    """The factor on the excursions of the pitch contour."""
    speaking_rate: float
    level_db: float
    tract_scale: float
    """The factor on all formant frequencies. A shorter vocal tract has a larger factor."""
    formant_scales: Floats
    """(8,): an additional factor on each formant frequency."""
    accent_scales: Floats
    """(phones, 3): an additional factor on the first three formants of each phone."""
    bandwidth_scale: float
    tilt_db_octave: float
    aspiration_db: float
    """The level of aspiration noise relative to voicing, at 3 kHz."""
    frication_scale: float
    """The factor on the peak frequency of frication noise."""
    ripple_db: Floats
    """(RIPPLE_COUNT,): cosine coefficients of the spectrum, for side cavities and unmodelled effects."""


def draw_voice(person: Person, rng: np.random.Generator) -> Voice:
    """Draw the voice of `person`. `rng` supplies the between-day variation."""
    person_rng = person.create_rng("voice")

    def draw_offset(sd: float, *shape: int) -> Floats:
        person_z = PERSON_SD_SCALE * person_rng.standard_normal(shape)
        return sd * (person_z + DAILY_SD_RATIO * rng.standard_normal(shape))

    def draw_factor(log_sd: float) -> float:
        return float(np.exp(draw_offset(log_sd)))

    is_female = person.sex == "female"
    # Within a sex, vocal tract length scales sublinearly with stature.
    tract_scale = (1.16 if is_female else 1.0) * ((1.63 if is_female else 1.76) / person.stature_m) ** 0.4
    return Voice(
        pitch_hz=(200 if is_female else 115) * draw_factor(0.16),
        intonation_scale=draw_factor(0.25),
        speaking_rate=draw_factor(0.1),
        level_db=float(draw_offset(2.0)),
        tract_scale=tract_scale * draw_factor(0.035),
        formant_scales=np.exp(draw_offset(0.03, 8)),
        accent_scales=np.exp(draw_offset(0.035, len(PHONES), 3)),
        bandwidth_scale=(1.25 if is_female else 1.0) * draw_factor(0.2),
        tilt_db_octave=float(draw_offset(1.2)),
        aspiration_db=(-8 if is_female else -12) + float(draw_offset(3.0)),
        frication_scale=tract_scale**0.7 * draw_factor(0.07),
        ripple_db=draw_offset(1.2, RIPPLE_COUNT),
    )
