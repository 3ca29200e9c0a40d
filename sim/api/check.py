"""`check_scenario` and its result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from perception.common.errors import InputError
from perception.common.output_paths import check_writable
from sim.api.arguments import Overrides, PathLike, open_study, read_document, to_path
from sim.scenario.load import find_scenario
from sim.scenario.schema import Scenario

if TYPE_CHECKING:
    import pandas as pd

    from sim.study.regression import GateResults

DEFAULT_BASELINE_DIRECTORY = "reports/baselines"


class CheckResult:
    """The result of `check_scenario`. Its truth value is `passed`, so a test can assert it directly.

    Attributes
    ----------
    name : str
        The name of the scenario's file, without its suffix.
    passed : bool
        Whether every gate passed.
    failures : list of str
        The name and detail of each gate that failed.
    unproven : list of str
        The name and detail of each limit that the point estimate satisfies but its confidence bound does
        not, with the number of strangers or subjects needed. These do not affect `passed`.
    changes : list of str
        A description of each trial that differs from the baseline.
    baseline_path : Path or None
        The baseline that was compared or recorded.
    """

    def __init__(self, results: GateResults, baseline_path: Path | None) -> None:
        self.name = results.scenario_name
        self.failures = [f"{gate.name}: {gate.detail}" for gate in results.gates if not gate.passed]
        self.passed = not self.failures
        self.unproven = [f"{gate.name}: {gate.detail}" for gate in results.gates if gate.unproven]
        self.changes = list(results.changes)
        self.baseline_path = baseline_path
        self._gates = results.gates

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        failures = f", failures={self.failures}" if self.failures else ""
        unproven = f", unproven={self.unproven}" if self.unproven else ""
        return f"CheckResult({self.name!r}, passed={self.passed}{failures}{unproven})"

    @cached_property
    def gates(self) -> pd.DataFrame:
        """One row per gate: ``name``, ``passed``, ``detail``, ``unproven`` and ``required_count``.

        ``required_count`` is the number of strangers or subjects that would prove an unproven limit.
        """
        import pandas as pd

        return pd.DataFrame(self._gates).astype({"required_count": "Int64"})


def check_scenario(
    scenario: PathLike,
    *,
    baseline_directory: PathLike | None = DEFAULT_BASELINE_DIRECTORY,
    update: bool = False,
    overrides: Overrides | None = None,
    seed: int | None = None,
    trials: int | None = None,
    jobs: int | None = None,
    settings: PathLike | None = None,
    junit_path: PathLike | None = None,
    scheduler: str | None = None,
    use_cache: bool = True,
    progress: bool = False,
) -> CheckResult:
    """Check a scenario against its ``expect`` limits and against its baseline.

    Parameters
    ----------
    scenario : str or Path
        The name of a bundled scenario, or the path of a scenario file.
    baseline_directory : str, Path or None, default="reports/baselines"
        The directory of the baseline, ``NAME.json``. With None, only the ``expect`` limits are checked.
    update : bool, default=False
        Record the baseline from this run.
    junit_path : str or Path, optional
        Write the gates to this file as JUnit XML. An unproven limit is a skipped test.
    overrides, seed, trials, jobs, settings, scheduler, use_cache, progress
        See `run_scenario`.

    Returns
    -------
    CheckResult
        A regression gives a result whose `passed` is False, not an exception.

    Raises
    ------
    InputError
        If an argument or the scenario is invalid, if the baseline is missing or is of different encounters,
        if there is neither a baseline nor a limit to check, or if a file of yours would be overwritten.

    Examples
    --------
    >>> assert sim.check_scenario("exp2_body_first", baseline_directory=None)
    """
    (result,) = check_scenarios(
        [scenario],
        baseline_directory=baseline_directory,
        update=update,
        overrides=overrides,
        seed=seed,
        trials=trials,
        jobs=jobs,
        settings=settings,
        junit_path=junit_path,
        scheduler=scheduler,
        use_cache=use_cache,
        progress=progress,
    )
    return result


def check_scenarios(
    sources: Sequence[PathLike],
    *,
    baseline_directory: PathLike | None,
    update: bool,
    overrides: Overrides | None,
    seed: int | None,
    trials: int | None,
    jobs: int | None,
    settings: PathLike | None,
    junit_path: PathLike | None,
    scheduler: str | None,
    use_cache: bool,
    progress: bool,
    on_result: Callable[[CheckResult], None] | None = None,
) -> list[CheckResult]:
    """Check several scenarios as `check_scenario` does, validating all of them before running any."""
    scenarios: dict[str, Scenario] = {}
    for source in sources:
        name = find_scenario(str(to_path("scenario", source))).stem
        if name in scenarios:
            raise InputError(f"two scenarios are named {name}, and would share a baseline")
        scenarios[name] = read_document(source, overrides, settings, seed, trials).validate(Scenario)
    junit_file = None if junit_path is None else to_path("junit_path", junit_path)

    from sim.report.junit import check_junit_path, write_junit
    from sim.study.baselines import Baseline
    from sim.study.regression import check_same_encounters, evaluate_gates

    paths = _locate_baselines(scenarios, baseline_directory, update)
    if junit_file:
        check_junit_path(junit_file)
        if junit_file.resolve() in {path.resolve() for path in paths.values()}:
            raise InputError(f"{junit_file} is the path of a baseline; choose another for the JUnit file")
    # An update also loads an existing file, so that it never overwrites one that is not a baseline.
    baselines = {name: Baseline.load(path) for name, path in paths.items() if path.exists() or not update}
    for name, path in paths.items():
        if update:
            check_writable(path)
        else:
            check_same_encounters(name, scenarios[name], baselines[name])
    gate_results, results = [], []
    with open_study(jobs, scheduler, use_cache, progress) as study:
        for name, scenario in scenarios.items():
            (outcomes,) = study.compute_outcomes([scenario])
            if update:
                baselines[name] = Baseline.from_outcomes(scenario, outcomes)
                baselines[name].save(paths[name])
            gate_results.append(evaluate_gates(name, scenario, outcomes, baselines.get(name)))
            results.append(CheckResult(gate_results[-1], paths.get(name)))
            if on_result:
                on_result(results[-1])
    if junit_file:
        write_junit(gate_results, junit_file)
    return results


def _locate_baselines(
    scenarios: dict[str, Scenario], baseline_directory: PathLike | None, update: bool
) -> dict[str, Path]:
    """Return each scenario's baseline path. Without a directory, require limits instead and return none."""
    from sim.study.limits import list_limits

    if baseline_directory is not None:
        return {
            name: to_path("baseline_directory", baseline_directory) / f"{name}.json" for name in scenarios
        }
    if update:
        raise InputError("update=True requires a baseline_directory, got None")
    for name, scenario in scenarios.items():
        if not list_limits(scenario.expect):
            raise InputError(
                f"{name}: nothing to check, as it has no expect limits and baseline_directory is None"
            )
    return {}
