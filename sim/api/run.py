"""`run_scenario` and its result."""

from __future__ import annotations

import numbers
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perception.common.errors import InputError
from sim.api.arguments import Overrides, PathLike, check_integer, open_study, read_document, to_path
from sim.scenario.schema import Scenario

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from perception.metrics.results import Results

_MIN_PRECISION, _MAX_PRECISION = 0.001, 0.5


class RunResult:
    """The result of `run_scenario`.

    A scenario that recognises both people and gestures is described by its identity task.

    Attributes
    ----------
    scenario : Scenario
        The validated scenario, with the overrides applied, the sizes that `precision` reached, and the
        measured costs of any component that the cost model lacked.
    summary : dict
        The metrics, equal to what ``python -m sim run --json`` prints.
    achieved_precision : float or None
        Half-width of the rank-1 interval, if `precision` was given.
    """

    def __init__(
        self, scenario: Scenario, results: Results, summary: dict[str, Any], achieved_precision: float | None
    ) -> None:
        self.scenario = scenario
        self.summary = summary
        self.achieved_precision = achieved_precision
        self._results = results

    def __repr__(self) -> str:
        summary = self.summary
        values = {name: summary[name] for name in ("rank1", "correct", "stranger_named")}
        values["latency_mean_s"] = summary["latency_s"]["mean"]
        metrics = "".join(f", {name}={value:.3f}" for name, value in values.items() if value is not None)
        return f"RunResult({self.scenario.name!r}, trials={summary['trials']}{metrics})"

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row per trial, with the columns of ``trials.csv``.

        Empty cells are missing values. ``rank`` is a nullable integer, and ``visitor`` is Boolean.
        """
        import pandas as pd

        from perception.report.tables import build_trial_columns

        table = pd.DataFrame(build_trial_columns(self._results))
        table["decision"] = table["decision"].mask(table["decision"] == "")
        return table.astype({"rank": "Int64"} | ({"visitor": "bool"} if "visitor" in table else {}))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row per trial, with the columns of ``scores.csv``: ``trial``, then one per candidate.

        A score is the evidence at the decision or the deadline, and NaN where there is none. As in the file,
        the winner's score is raised above the others if necessary, so that the scores reproduce the ranks.
        """
        import numpy as np
        import pandas as pd

        from perception.metrics.ranking import promote_winner

        results = self._results
        rows = map(promote_winner, results.scores, results.decision.tolist(), strict=True)
        scores = np.array(list(rows), dtype=float)
        scores[np.isneginf(scores)] = np.nan
        table = pd.DataFrame(scores, columns=list(results.candidates))
        table.insert(0, "trial", np.arange(len(table)), allow_duplicates=True)
        return table

    def plot_cmc(self, ax: Axes | None = None) -> Axes:
        """Plot the cumulative match characteristic of the fused system and of each modality.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new pyplot figure is created.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from perception.report.charts import plot_cmc

        return plot_cmc(self.summary, ax)

    def plot_latency(self, ax: Axes | None = None) -> Axes:
        """Plot the distribution of the enrolled subjects' decision latency.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new pyplot figure is created.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from perception.report.charts import plot_latency

        return plot_latency(self._results, ax)

    def save(self, directory: PathLike) -> Path:
        """Write the files that ``python -m sim run --out DIRECTORY`` writes.

        Parameters
        ----------
        directory : str or Path
            The output directory, which is created if necessary.

        Returns
        -------
        Path
            The path of ``report.html``.

        Raises
        ------
        InputError
            If a file that Percept Twin did not write would be overwritten.
        """
        from sim.report.run import create_run_directory, write_run

        run_directory = create_run_directory(self.scenario, to_path("directory", directory))
        with open_study(jobs=1, scheduler=None, use_cache=True, progress=False) as study:
            write_run(study, self.scenario, self._results, run_directory)
        return run_directory.path / "report.html"


def run_scenario(
    scenario: PathLike,
    *,
    overrides: Overrides | None = None,
    seed: int | None = None,
    trials: int | None = None,
    jobs: int | None = None,
    settings: PathLike | None = None,
    precision: float | None = None,
    max_trials: int = 4000,
    output_directory: PathLike | None = None,
    scheduler: str | None = None,
    use_cache: bool = True,
    progress: bool = False,
) -> RunResult:
    """Run every trial of a scenario.

    Parameters
    ----------
    scenario : str or Path
        The name of a bundled scenario, or the path of a scenario file.
    overrides : mapping or list of str, optional
        Values by dotted key, such as ``{"deadline": "2 s", "perception.binder.threshold": 0.8}``. Numbers
        are in SI, and strings may carry a unit. A dict merges into its section, and None restores a default.
        A list holds ``KEY=VALUE`` strings, as ``--set`` takes them.
    seed : int, optional
        The seed of the encounters. By default the scenario's.
    trials : int, optional
        The number of encounters per subject. By default the scenario's.
    jobs : int, optional
        The number of processes, from 1 to 256. By default one per core. Results do not depend on it.
    settings : str or Path, optional
        A settings file from ``tune`` or ``profile``, applied before `overrides`.
    precision : float, optional
        Add subjects and trials until the rank-1 interval has this half-width, from 0.001 to 0.5.
    max_trials : int, default=4000
        The maximum total number of trials when `precision` is given.
    output_directory : str or Path, optional
        Write the report and the tables here. By default only the cache is written.
    scheduler : str, optional
        The address of a Dask scheduler to use instead of local processes.
    use_cache : bool, default=True
        If False, sense every episode again. Enrolled galleries are still reused.
    progress : bool, default=False
        Show progress on standard error.

    Returns
    -------
    RunResult

    Raises
    ------
    InputError
        If an argument or the scenario is invalid. It is a subclass of ValueError.

    Examples
    --------
    >>> result = sim.run_scenario("exp2_body_first", overrides={"deadline": "2 s"}, trials=2)
    >>> len(result.trials)
    16
    """
    validated = read_document(scenario, overrides, settings, seed, trials).validate(Scenario)
    max_trials = check_integer("max_trials", max_trials, 1)
    if precision is not None and not (
        isinstance(precision, numbers.Real) and _MIN_PRECISION <= float(precision) <= _MAX_PRECISION
    ):
        raise InputError(f"precision must be from {_MIN_PRECISION} to {_MAX_PRECISION}, got {precision!r}")

    from sim.study.trial_design import list_episodes

    list_episodes(validated)  # rejects a run that is over the size limits before a directory is created

    from perception.metrics.summary import summarise
    from sim.report.run import create_run_directory, write_run
    from sim.study.precision import grow_to_precision

    directory, achieved_precision = None, None
    if output_directory is not None:
        directory = create_run_directory(validated, to_path("output_directory", output_directory))
    with open_study(jobs, scheduler, use_cache, progress) as study:
        validated = study.complete_costs(validated)
        if precision is not None:
            validated, achieved_precision = grow_to_precision(study, validated, precision, max_trials)
        results = study.compute_results(validated)
        summary = write_run(study, validated, results, directory) if directory else summarise(results)
    return RunResult(validated, results, summary, achieved_precision)
