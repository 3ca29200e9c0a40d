"""The rows of sweep.csv, and the selection and formatting of rows for display."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from perception.common.arrays import Floats, Ints, subsample_evenly
from perception.metrics.intervals import Estimate
from perception.metrics.outcomes import Outcomes, stack_outcomes
from perception.report.formatting import format_interval, format_percent, format_seconds
from sim.report.effects import LATENCY, OutcomeBlock, find_pareto_front, format_value

type Row = Mapping[str, Any]

COUNT_COLUMNS = ("trials", "total_trials")
"""Both hold the number of trials of a point, unless `trials` is a varied key."""
_MAX_LISTED_POINTS = 16


def build_sweep_rows(points: Sequence[Row], outcomes: Sequence[Outcomes]) -> list[dict[str, Any]]:
    """Build a row per point: its keys, its metrics, and its paired differences from the best point.

    An undefined value is None, so the rows are strict JSON.
    """
    blocks = group_outcomes(outcomes)
    rows = [dict(point) for point in points]
    for indices, block in blocks:
        columns = _compute_metric_columns(block)
        _set_columns(rows, indices, {name: columns[name] for name in columns if name not in points[0]})
    best_outcomes = outcomes[find_best_point(rows)]
    for indices, block in blocks:
        _set_columns(rows, indices, _compute_gain_columns(block, best_outcomes))
    return rows


def group_outcomes(outcomes: Sequence[Outcomes]) -> list[OutcomeBlock]:
    """Stack the outcomes of points that have the same trials. Most sweeps give a single block."""
    groups = defaultdict(list)
    for index, point_outcomes in enumerate(outcomes):
        groups[point_outcomes.subjects, point_outcomes.truth.tobytes()].append(index)
    return [(np.array(group), stack_outcomes([outcomes[i] for i in group])) for group in groups.values()]


def get_column(rows: Sequence[Row], name: str) -> Floats:
    return np.array([row[name] for row in rows], dtype=float)


def find_best_point(rows: Sequence[Row]) -> int:
    """Return the index of the highest `correct`. Ties go to the lowest FPIR, then the lowest latency."""
    return int(_sort_points(rows)[0])


def find_worst_point(rows: Sequence[Row]) -> int:
    """Return the index of the lowest `correct`. Ties go to the highest FPIR, then the highest latency."""
    return int(_sort_points(rows)[-1])


def find_extreme_points(rows: Sequence[Row]) -> dict[str, int]:
    """Return, by title, the best and the worst point, and any other that names more strangers than both."""
    extremes = {"Best": find_best_point(rows), "Worst": find_worst_point(rows)}
    fpir = np.nan_to_num(get_column(rows, "stranger_named"))
    if fpir.max() > fpir[list(extremes.values())].max():
        extremes["Highest FPIR"] = int(fpir.argmax())
    return extremes


def format_point(row: Row, keys: Sequence[str]) -> str:
    return ", ".join(f"{key} = {format_value(row[key])}" for key in keys)


def tabulate_points(rows: Sequence[Row], keys: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """Return the header and the cells of a table of points.

    A large sweep is reduced to its extreme points and an even subsample of its only key or its Pareto front.
    """
    indices: Ints = np.arange(len(rows))
    if len(keys) != 1 and len(rows) > _MAX_LISTED_POINTS:
        indices = find_pareto_front(get_column(rows, LATENCY), get_column(rows, "correct"))
    selected = sorted(
        {*subsample_evenly(indices, _MAX_LISTED_POINTS).tolist(), *find_extreme_points(rows).values()}
    )
    has_strangers = any(row["stranger_named"] is not None for row in rows)
    header = [
        *keys,
        "Correct",
        "Interval",
        "Wrong name",
        "Rejected",
        *["FPIR"] * has_strangers,
        "Mean latency",
    ]
    cells = []
    for row in (rows[index] for index in selected):
        fpir = f"{format_percent(row['stranger_named'])} (≤ {format_percent(row['stranger_named_upper'])})"
        metrics = [
            format_percent(row["correct"]),
            format_interval([row["correct_low"], row["correct_high"]]),
            format_percent(row["misidentified"]),
            format_percent(row["rejected"]),
            *[fpir] * has_strangers,
            format_seconds(row[LATENCY]),
        ]
        cells.append([format_value(row[key]) for key in keys] + metrics)
    return header, cells


def _sort_points(rows: Sequence[Row]) -> Ints:
    """Return the indices from the best point to the worst."""
    sort_keys = get_column(rows, LATENCY), get_column(rows, "stranger_named"), -get_column(rows, "correct")
    return np.lexsort(sort_keys)


def _compute_metric_columns(block: Outcomes) -> dict[str, Floats | Ints]:
    metrics = block.compute_metrics()
    columns: dict[str, Floats | Ints] = dict.fromkeys(
        COUNT_COLUMNS, np.full(len(block.decision), len(block.truth))
    )
    for name, estimate in metrics.rates.items():
        columns |= _expand_estimate(name, estimate)
    return columns | {
        "stranger_named_upper": metrics.stranger_named_upper,
        **_expand_estimate("latency_mean", metrics.latency_mean_s, "_s"),
        "latency_p50_s": metrics.latency_p50_s,
        "latency_p95_s": metrics.latency_p95_s,
    }


def _compute_gain_columns(block: Outcomes, baseline: Outcomes) -> dict[str, Floats]:
    """Compute paired differences from `baseline`; they are NaN unless `block` has the same trials."""
    correct = latency_s = Estimate(*np.full((3, len(block.decision)), np.nan))
    if block.has_same_trials(baseline):
        differences = block.compute_paired_differences(baseline)
        correct, latency_s = differences["correct"], differences[LATENCY]
    return _expand_estimate("correct_gain", correct) | _expand_estimate("latency_gain", latency_s, "_s")


def _expand_estimate(name: str, estimate: Estimate, suffix: str = "") -> dict[str, Floats]:
    return {
        f"{name}{suffix}": estimate.value,
        f"{name}_low{suffix}": estimate.low,
        f"{name}_high{suffix}": estimate.high,
    }


def _set_columns(rows: Sequence[dict[str, Any]], indices: Ints, columns: Mapping[str, Floats | Ints]) -> None:
    for name, column in columns.items():
        for index, value, is_finite in zip(
            indices.tolist(), column.tolist(), np.isfinite(column), strict=True
        ):
            rows[index][name] = value if is_finite else None
