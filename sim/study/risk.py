"""Which changes of settings can raise the false positive identification rate (FPIR, strangers named)."""

from collections.abc import Iterable, Sequence
from typing import Any

from perception.settings import Settings
from sim.scenario.schema import Scenario
from sim.study.axes import Point, get_value
from sim.study.limits import Limit, list_limits

THRESHOLD_KEY = "perception.binder.threshold"
DEFAULT_FPIR_LIMIT = Limit("stranger_named", 0.01, is_upper_bound=True)

_STRICTER_IF_HIGHER = (
    THRESHOLD_KEY,
    "perception.strangers",
    "perception.binder.floor",
    "perception.binder.stream_stranger_weight",
)
_STRICTER_IF_LOWER = ("perception.topdown.relax", "perception.topdown.urgency", "perception.topdown.patience")


def select_fpir_limit(scenario: Scenario, limits: Sequence[Limit]) -> Limit:
    """Return the FPIR that the user accepts: that of `limits`, else of `expect`, else the default."""
    for limit in (*limits, *list_limits(scenario.expect)):
        if limit.metric == "stranger_named" and limit.is_upper_bound:
            return limit
    return DEFAULT_FPIR_LIMIT


class RiskReference:
    """For each tuned key, the value that needs no measurement of the FPIR.

    It is the scenario's value, or the preset's if that is known to be stricter.
    """

    def __init__(self, scenario: Scenario, keys: Iterable[str]) -> None:
        topdown = scenario.perception.topdown
        # A relaxing threshold falls sooner under a shorter deadline.
        self._stricter_if_lower = _STRICTER_IF_LOWER + ("deadline",) * (topdown.relax == 0)
        preset = scenario.model_copy(update={"perception": Settings(preset=scenario.perception.preset)})
        self.point: dict[str, Any] = {}
        for key in keys:
            value, preset_value = get_value(scenario, key), get_value(preset, key)
            self.point[key] = preset_value if self._is_stricter(key, preset_value, value) else value

    def list_loosened_keys(self, point: Point) -> list[str]:
        """Return the keys of `point` that differ from the reference and are not known to be stricter."""
        return [
            key
            for key, value in point.items()
            if value != self.point[key] and not self._is_stricter(key, value, self.point[key])
        ]

    def _is_stricter(self, key: str, value: Any, reference_value: Any) -> bool:
        if key in _STRICTER_IF_HIGHER:
            return bool(value > reference_value)
        return key in self._stricter_if_lower and bool(value < reference_value)
