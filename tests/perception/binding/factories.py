import numpy as np
import pytest

from perception.pipeline.scores import MatchScores, UnitInfo
from perception.settings.binder import BinderSettings

LIF_BINDERS = [BinderSettings(), BinderSettings(code="paper")]
NOISY_BINDERS = [binder.model_copy(update={"noise": 50e-9}) for binder in LIF_BINDERS]
CONTINUOUS_BINDERS = [
    *LIF_BINDERS,
    BinderSettings(model="lsm"),
    BinderSettings(model="lsm", code="paper"),
    BinderSettings(model="first"),
    BinderSettings(model="sum"),
]
NOISE_FREE_BINDERS = [*CONTINUOUS_BINDERS, BinderSettings(model="window", wait=0.2)]
THRESHOLDS = np.linspace(0, 1, 21)


def parametrize_binders(binders):
    return pytest.mark.parametrize("binder", binders, ids=lambda binder: f"{binder.model}-{binder.code}")


def create_scores(unit, scores, *, quality=1.0, correlation=0.8, cumulative=False):
    """Unit `face_gabor_l2` gets the feature `face_gabor` and the modality `face`. NaN means not scored."""
    parts = unit.split("_")
    unit_info = UnitInfo(unit, "_".join(parts[:2]), parts[0], correlation, cumulative)
    scores = np.array(scores, float)
    return MatchScores(unit_info, 0, scores, ~np.isnan(scores), quality)
