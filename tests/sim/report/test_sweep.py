import csv
import io
import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console

from perception.metrics.outcomes import RATES
from perception.metrics.summary import summarise
from perception.report.output_directory import OutputDirectory
from sim.report.sweep import SWEEP_FILES, build_sweep_table, write_sweep
from sim.report.sweep_rows import build_sweep_rows, find_extreme_points
from tests.perception.report.assertions import assert_ids_are_consistent
from tests.perception.report.factories import create_results

pytestmark = pytest.mark.filterwarnings("error")


def write_files(path, points, runs):
    outcomes = [results.outcomes for results in runs]
    rows = write_sweep(points, outcomes, OutputDirectory(path, SWEEP_FILES), title="test")
    return rows, (path / "report.html").read_text(encoding="utf-8")


def test_row_matches_summary_of_same_point(tmp_path):
    runs = [
        create_results(threshold=threshold, stranger_count=stranger_count)
        for threshold, stranger_count in ((0, 0), (3, 4), (5, 0))
    ]
    rows, _ = write_files(tmp_path, [{"key": "=a"}, {"key": True}, {"key": ["x"]}], runs)
    for row, summary in zip(json.loads(json.dumps(rows, allow_nan=False)), map(summarise, runs), strict=True):
        assert [row[name] for name in RATES] == [summary[name] for name in RATES]
        assert [row["rank1_low"], row["rank1_high"]] == pytest.approx(summary["rank1_interval"])
        assert row["latency_mean_s"] == pytest.approx(summary["latency_s"]["mean"])
        assert row["latency_p95_s"] == summary["latency_s"]["p95"]
    with (tmp_path / "sweep.csv").open(newline="") as file:
        assert [row["key"] for row in csv.DictReader(file)] == ["'=a", "true", '["x"]']


def test_keys_are_ordered_by_main_effect(tmp_path):
    grid = itertools.product((r"$\bad{$", "_山"), (0.0, 3.0, 6.0))
    points = [{"inert": inert, "threshold": threshold} for inert, threshold in grid]
    _, page = write_files(
        tmp_path, points, [create_results(threshold=point["threshold"]) for point in points]
    )
    assert page.index('"Key">threshold<') < page.index('"Key">inert<') < page.index("<h2>Interactions")
    assert_ids_are_consistent(page)


@pytest.mark.parametrize(
    "point_options",
    [
        [{}],
        [{"trials_per_subject": 2}, {"subject_count": 3}],
        [{"subject_count": 0, "stranger_count": 2}] * 2,
        [{"subject_count": 1}, {"threshold": 99}],
    ],
)
def test_degenerate_sweeps_render_without_nan(tmp_path, point_options):
    points = [{"a": index, "b": -index} for index in range(len(point_options))]
    rows, page = write_files(tmp_path, points, [create_results(**options) for options in point_options])
    assert len(rows) == len(point_options)
    assert "nan" not in page


def test_points_with_different_subjects_have_no_paired_difference(tmp_path):
    first = create_results(threshold=0)
    second = replace(create_results(threshold=5), subjects=tuple(f"other {name}" for name in first.subjects))
    rows, _ = write_files(tmp_path, [{"seed": 0}, {"seed": 1}], [first, second])
    assert [row["correct_gain"] for row in rows] == [0, None]


def test_terminal_and_page_headline_the_extreme_points(tmp_path):
    points = [{"threshold": threshold} for threshold in (3, 99, 0)]
    rows, page = write_files(tmp_path, points, [create_results(**point) for point in points])
    console = Console(file=io.StringIO(), width=80)
    console.print(build_sweep_table(rows, 1))
    best, worst, *table = console.file.getvalue().splitlines()
    assert best.startswith("Best: threshold = 0:") and worst.startswith("Worst: threshold = 99: 0.0 %")
    assert "Rejected" in "".join(table) and table[-2].split()[4] == "100.0%"
    assert (
        page.index("threshold = 0, from") < page.index("<h2>Worst point") < page.index("threshold = 99, from")
    )


def test_point_that_names_most_strangers_is_an_extreme():
    columns = ("correct", "stranger_named", "latency_mean_s")
    rows = [dict(zip(columns, values, strict=True)) for values in ((0.8, 0.3, 1), (0.9, 0.1, 1), (0.2, 0, 1))]
    assert find_extreme_points(rows) == {"Best": 1, "Worst": 2, "Highest FPIR": 0}


def test_table_of_large_sweep_is_subsampled_to_last_point():
    thresholds = np.linspace(0, 6, 50).tolist()
    outcomes = [create_results(threshold=value, trials_per_subject=2).outcomes for value in thresholds]
    console = Console(file=io.StringIO(), width=80)
    console.print(
        build_sweep_table(build_sweep_rows([{"[b]key": value} for value in thresholds], outcomes), 1)
    )
    lines = console.file.getvalue().splitlines()
    assert len(lines) < 26 and "[b]key" in "".join(lines) and lines[-1].split()[0] == "6"
