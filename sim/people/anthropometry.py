"""Body measurements drawn from the ANSUR II distribution, and the skeleton derived from them."""

import json
from dataclasses import dataclass, fields
from functools import cache

import numpy as np

from perception.common.arrays import Floats
from perception.locations import ASSETS
from sim.people.population import Person, Sex

HEAD_JOINT_TO_CROWN_M = 0.115


@dataclass(frozen=True)
class Anthropometry:
    """Measurements between surface landmarks, in metres. The field names are ANSUR II column names."""

    stature: float
    cervicaleheight: float
    acromialheight: float
    trochanterionheight: float
    lateralfemoralepicondyleheight: float
    lateralmalleolusheight: float
    acromionradialelength: float
    radialestylionlength: float
    handlength: float
    footlength: float
    biacromialbreadth: float
    hipbreadth: float
    buttockdepth: float
    waistbreadth: float
    waistdepth: float
    chestdepth: float
    thighcircumference: float
    calfcircumference: float
    bicepscircumferenceflexed: float
    forearmcircumferenceflexed: float
    headlength: float
    bizygomaticbreadth: float
    mentonsellionlength: float


MEASURES = tuple(field.name for field in fields(Anthropometry))


@cache
def _load_survey_statistics(sex: Sex) -> tuple[Floats, Floats]:
    """Load the mean of the measurements and the lower Cholesky factor of their covariance."""
    survey = json.loads((ASSETS / "people" / "ansur.json").read_text(encoding="utf-8"))[sex]
    return np.array(survey["mean"]), np.array(survey["cholesky"])


def get_mean_anthropometry(sex: Sex) -> Anthropometry:
    return Anthropometry(*_load_survey_statistics(sex)[0].tolist())


def draw_anthropometry(person: Person) -> Anthropometry:
    """Draw all measurements conditional on `person.stature_m`. The result is deterministic per person."""
    mean, cholesky = _load_survey_statistics(person.sex)
    z_scores = person.create_rng("physique").normal(size=len(mean)).clip(-3, 3) * person.settings.body_spread
    z_scores[0] = (person.stature_m - mean[0]) / cholesky[0, 0]
    return Anthropometry(*(mean + cholesky @ z_scores).tolist())


def compute_rest_joints(person: Person) -> Floats:
    """Compute the Kinect joints (20, 3), standing with arms down: x forward, y left, z up from the floor.

    The constant offsets convert a surface landmark to the joint centre beneath it.
    """
    measures = draw_anthropometry(person)
    hip_z = measures.trochanterionheight
    trunk = [
        (0, 0, hip_z + 0.07),
        (0, 0, hip_z + 0.14),
        (0, 0, measures.cervicaleheight - 0.02),
        (0.035, 0, measures.stature - HEAD_JOINT_TO_CROWN_M),
    ]
    shoulder_z = measures.acromialheight - 0.036
    elbow_z = measures.acromialheight - measures.acromionradialelength + 0.01
    wrist_z = elbow_z - measures.radialestylionlength
    hand_z = wrist_z - measures.handlength / 2
    shoulder_y, hip_y = measures.biacromialbreadth / 2 - 0.02, 0.27 * measures.hipbreadth
    arm = np.array([(0, shoulder_y, z) for z in (shoulder_z, elbow_z, wrist_z, hand_z)])
    leg_heights = hip_z, measures.lateralfemoralepicondyleheight, measures.lateralmalleolusheight
    leg = np.array([*((0, hip_y, z) for z in leg_heights), (0.4 * measures.footlength, hip_y, 0.02)])
    mirror = (1, -1, 1)
    return np.vstack([trunk, arm, arm * mirror, leg, leg * mirror])
