"""`tune_scenario` and its result."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perception.common.errors import InputError
from perception.settings import check_replaceable, save_settings
from sim.api.arguments import (
    Overrides,
    PathLike,
    check_integer,
    create_axes,
    list_statements,
    open_study,
    read_document,
    to_path,
    to_plain_data,
)
from sim.scenario.schema import Scenario

if TYPE_CHECKING:
    import pandas as pd

    from sim.study.tune import TuningResult

MAX_BUDGET = 150
_FILE_COMMENT = "Tuned in the twin."
_LIMIT_DTYPES = {"limit": "str", "searched": "float", "confirmed": "float", "verdict": "str", "advice": "str"}


class TuneResult:
    """The result of `tune_scenario`. Its truth value is `succeeded`.

    Attributes
    ----------
    parameters : dict
        The best value of each tuned key, in SI. It can be passed to `run_scenario` in `overrides`.
    scenario : Scenario
        The validated scenario with `parameters` applied.
    feasible : bool
        Whether `parameters` satisfied every limit in the search. If not, they came closest.
    succeeded : bool
        Whether they are feasible and no limit was broken on the held-out population.
    summary : dict
        Equal to what ``python -m sim tune --json`` prints.
    """

    def __init__(self, tuning: TuningResult, summary: dict[str, Any]) -> None:
        self.parameters = dict(tuning.point)
        self.scenario = tuning.scenario
        self.feasible = tuning.feasible
        self.succeeded = tuning.succeeded
        self.summary = summary
        self.tuning = tuning

    def __bool__(self) -> bool:
        return self.succeeded

    def __repr__(self) -> str:
        return f"TuneResult({self.scenario.name!r}, succeeded={self.succeeded}, parameters={self.parameters})"

    @cached_property
    def limits(self) -> pd.DataFrame:
        """One row per limit: ``limit``, ``searched``, ``confirmed``, ``verdict`` and ``advice``.

        ``searched`` and ``confirmed`` are the metric in the search and on the held-out population, and NaN if
        it is undefined. ``verdict`` is "met", "unproven" or "broken".
        """
        import pandas as pd

        return pd.DataFrame(self.summary["limits"], columns=list(_LIMIT_DTYPES)).astype(_LIMIT_DTYPES)

    def save(self, path: PathLike) -> Path:
        """Write the tuned settings, for `settings` here and for `perception.settings.load_settings`.

        Parameters
        ----------
        path : str or Path
            The YAML file to write.

        Returns
        -------
        Path
            The same path.

        Raises
        ------
        InputError
            If tuning did not succeed, or `path` is a file that Percept Twin did not write.
        """
        settings_path = to_path("path", path)
        if not self.succeeded:
            raise InputError(f"cannot write {settings_path}: the tuned settings do not satisfy the limits")
        save_settings(settings_path, self.tuning.dump_settings(), _FILE_COMMENT)
        return settings_path


def tune_scenario(
    scenario: PathLike,
    *,
    limits: Overrides = (),
    vary: Overrides = (),
    budget: int = 24,
    overrides: Overrides | None = None,
    seed: int | None = None,
    trials: int | None = None,
    jobs: int | None = None,
    settings: PathLike | None = None,
    output_path: PathLike | None = None,
    scheduler: str | None = None,
    use_cache: bool = True,
    progress: bool = False,
) -> TuneResult:
    """Maximise the correct rate subject to limits, and confirm the result on a held-out population.

    A setting that may name more strangers, such as a lower threshold, is returned only if the scenario's
    strangers prove the limit on ``stranger_named`` (from `limits`, else from ``expect``, else 1 %), or if
    ``perception.strangers`` is 0. ``summary["stranger_risk"]`` says which keys were withheld.

    Parameters
    ----------
    scenario : str or Path
        The name of a bundled scenario, or the path of a scenario file.
    limits : mapping or list of str, optional
        Bounds on metrics, shaped like a scenario's ``expect`` section, such as
        ``{"stranger_named": {"at_most": 0.05}}``, or statements such as ``["latency_p95 < 1.5 s"]``.
    vary : mapping or list of str, optional
        The keys to tune besides the threshold, as in `sweep_scenario`. They may be ``deadline``,
        ``perception.strangers``, and those under ``perception.binder`` and ``perception.topdown``.
    budget : int, default=24
        The number of settings of `vary` to evaluate, from 1 to 150. Each is evaluated at 60 thresholds.
    output_path : str or Path, optional
        Write the settings to this file if tuning succeeds. By default only the cache is written.
    overrides, seed, trials, jobs, settings, scheduler, use_cache, progress
        See `run_scenario`.

    Returns
    -------
    TuneResult
        Limits that cannot be satisfied give a result whose `succeeded` is False, not an exception.

    Raises
    ------
    InputError
        If an argument or the scenario is invalid.
    """
    document = read_document(scenario, overrides, settings, seed, trials)
    document.validate(Scenario)
    axes, budget = create_axes(vary, document), check_integer("budget", budget, 1, MAX_BUDGET)
    settings_path = None if output_path is None else to_path("output_path", output_path)
    if settings_path:
        check_replaceable(settings_path, _FILE_COMMENT)

    from sim.report.tuning import build_tuning_summary
    from sim.study.limits import create_limits, parse_limits
    from sim.study.tune import tune_settings

    if isinstance(limits, Mapping):
        validated_limits = create_limits(to_plain_data(limits, "limits"))
    else:
        validated_limits = parse_limits(list_statements("limits", limits, "latency_p95 < 1.5 s"))
    with open_study(jobs, scheduler, use_cache, progress) as study:
        tuning = tune_settings(study, document, axes, validated_limits, budget)
        result = TuneResult(tuning, build_tuning_summary(tuning, settings_path))
    if settings_path and result.succeeded:
        result.save(settings_path)
    return result
