"""`sweep_scenario` and its result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perception.common.errors import InputError
from sim.api.arguments import (
    Overrides,
    PathLike,
    check_integer,
    create_axes,
    open_study,
    read_document,
    to_path,
)
from sim.scenario.schema import Scenario
from sim.study.axes import MAX_POINTS, Point, build_grid, build_scenario, sample_points

if TYPE_CHECKING:
    import pandas as pd

    from perception.metrics.outcomes import Outcomes

_EFFECT_COLUMNS = ("key", "metric", "min_level", "max_level", "difference", "low", "high")


class SweepResult:
    """The result of `sweep_scenario`.

    Attributes
    ----------
    scenario : Scenario
        The validated scenario before any key is varied.
    points : list of dict
        The varied keys' values at each point, in SI. Each can be passed to `run_scenario` in `overrides`.
    rows : list of dict
        Each point's keys and metrics, equal to what ``python -m sim sweep --json`` prints.
    units : dict
        The name and SI size of the unit of each key whose values were all given in one unit.
    """

    def __init__(
        self,
        scenario: Scenario,
        points: Sequence[Point],
        outcomes: Sequence[Outcomes],
        rows: list[dict[str, Any]],
        units: Mapping[str, tuple[str, float]],
    ) -> None:
        self.scenario = scenario
        self.points = list(points)
        self.rows = rows
        self.units = units
        self._outcomes = outcomes

    def __repr__(self) -> str:
        return f"SweepResult({self.scenario.name!r}, points={len(self.points)}, keys={list(self.points[0])})"

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per point, with the columns of ``sweep.csv``. An undefined metric is NaN."""
        import pandas as pd

        from sim.report.sweep_rows import COUNT_COLUMNS

        table = pd.DataFrame(self.rows)
        return table.astype({name: float for name in table if name not in (*COUNT_COLUMNS, *self.points[0])})

    @property
    def best(self) -> dict[str, Any]:
        """The row with the highest ``correct``. Ties go to the lowest FPIR, then the lowest latency."""
        from sim.report.sweep_rows import find_best_point

        return self.rows[find_best_point(self.rows)]

    @property
    def worst(self) -> dict[str, Any]:
        """The row with the lowest ``correct``. Ties go to the highest FPIR, then the highest latency."""
        from sim.report.sweep_rows import find_worst_point

        return self.rows[find_worst_point(self.rows)]

    @cached_property
    def effects(self) -> pd.DataFrame:
        """One row per varied ``key`` and ``metric``: its main effect, adjusted for the other keys.

        ``difference`` is the metric at ``max_level`` minus that at ``min_level``, and ``low`` and ``high``
        bound it at 95 %. Levels are labels in SI; those of a sampled key are the means of its bins.
        """
        import pandas as pd

        from sim.report.effects import list_main_effects
        from sim.report.sweep_rows import group_outcomes

        rows = [
            (key, metric, effect.min_level, effect.max_level, *map(float, astuple(effect.difference)))
            for key, metric, effect in list_main_effects(self.points, group_outcomes(self._outcomes))
        ]
        return pd.DataFrame(rows, columns=_EFFECT_COLUMNS)

    def save(self, directory: PathLike) -> Path:
        """Write the files that ``python -m sim sweep --out DIRECTORY`` writes.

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
        from perception.common.threads import limit_blas_threads
        from perception.report.output_directory import OutputDirectory
        from sim.report.sweep import SWEEP_FILES, write_sweep

        output = OutputDirectory(to_path("directory", directory), SWEEP_FILES)
        with limit_blas_threads():
            write_sweep(self.points, self._outcomes, output, title=self.scenario.name, units=self.units)
        return output.path / "report.html"


def sweep_scenario(
    scenario: PathLike,
    vary: Overrides,
    *,
    samples: int | None = None,
    overrides: Overrides | None = None,
    seed: int | None = None,
    trials: int | None = None,
    jobs: int | None = None,
    settings: PathLike | None = None,
    output_directory: PathLike | None = None,
    scheduler: str | None = None,
    use_cache: bool = True,
    progress: bool = False,
) -> SweepResult:
    """Run a scenario at several values of its keys, on the same encounters.

    Parameters
    ----------
    scenario : str or Path
        The name of a bundled scenario, or the path of a scenario file.
    vary : mapping or list of str
        For each dotted key, a `Range`, a sequence of values (a list, tuple, range or array), or a string
        such as ``"0.1:0.9:9"``. A list holds ``KEY=VALUES`` strings, as ``--vary`` takes them.
    samples : int, optional
        Evaluate this many scrambled Halton points, from 1 to 10,000, instead of the full grid.
    output_directory : str or Path, optional
        Write ``sweep.csv`` and the report here. By default only the cache is written.
    overrides, seed, trials, jobs, settings, scheduler, use_cache, progress
        See `run_scenario`.

    Returns
    -------
    SweepResult

    Raises
    ------
    InputError
        If an argument or a point is invalid, or the grid has more than 10,000 points.

    Examples
    --------
    >>> vary = {"perception.binder.threshold": sim.Range(0.1, 0.9, 9), "deadline": ["2 s", "4 s"]}
    >>> len(sim.sweep_scenario("exp2_body_first", vary).table)
    18
    """
    document = read_document(scenario, overrides, settings, seed, trials)
    base_scenario, axes = document.validate(Scenario), create_axes(vary, document)
    if not axes:
        raise InputError(f"vary must name at least one key, got {vary!r}")
    if samples is None:
        points = build_grid(axes)
    else:
        points = sample_points(axes, check_integer("samples", samples, 1, MAX_POINTS), base_scenario.seed)
    scenarios = [build_scenario(document, point) for point in points]
    units = {axis.key: axis.unit for axis in axes if axis.unit}

    from perception.report.output_directory import OutputDirectory
    from sim.report.sweep import SWEEP_FILES, write_sweep
    from sim.report.sweep_rows import build_sweep_rows

    directory = None
    if output_directory is not None:
        directory = OutputDirectory(to_path("output_directory", output_directory), SWEEP_FILES)
    with open_study(jobs, scheduler, use_cache, progress) as study:
        outcomes = study.compute_outcomes(scenarios)
        if directory:
            rows = write_sweep(points, outcomes, directory, title=base_scenario.name, units=units)
        else:
            rows = build_sweep_rows(points, outcomes)
    return SweepResult(base_scenario, points, outcomes, rows, units)
