"""The report of a sweep: sweep.csv, the HTML page, and a terminal table."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from perception.metrics.outcomes import Outcomes
from perception.report.formatting import format_percent, format_seconds
from perception.report.output_directory import OutputDirectory
from perception.report.page import render_page
from perception.report.tables import format_csv
from sim.report.effects import LATENCY, format_value
from sim.report.sweep_rows import (
    Row,
    build_sweep_rows,
    find_extreme_points,
    format_point,
    group_outcomes,
    tabulate_points,
)

SWEEP_FILES = ("sweep.csv", "report.html")

type Units = Mapping[str, tuple[str, float]]
"""Maps a key to the name and the SI value of its display unit. sweep.csv is always in SI units."""


def write_sweep(
    points: Sequence[Row],
    outcomes: Sequence[Outcomes],
    directory: OutputDirectory,
    *,
    title: str,
    units: Units | None = None,
) -> list[dict[str, Any]]:
    """Write SWEEP_FILES from the keys and the outcomes of each point, and return the rows of sweep.csv."""
    from sim.report.sweep_page import build_sweep_sections  # imports matplotlib

    rows = build_sweep_rows(points, outcomes)
    display_rows = _convert_units(rows, units or {})
    keys = list(display_rows[0])[: len(points[0])]
    sections = build_sweep_sections(display_rows, keys, group_outcomes(outcomes))
    with directory.open_transaction():
        directory.write(
            "sweep.csv", format_csv([rows[0], *(map(_encode_cell, row.values()) for row in rows)])
        )
        directory.write("report.html", render_page(title, f"A sweep of {', '.join(points[0])}.", sections))
    return rows


def build_sweep_table(rows: Sequence[Row], key_count: int, units: Units | None = None) -> Group:
    """Build the terminal output: the extreme points, then all points, or a selection from a large sweep."""
    rows = _convert_units(rows, units or {})
    keys = list(rows[0])[:key_count]
    extremes = find_extreme_points(rows).items() if len(rows) > 1 else ()
    headlines = [Text(f"{label}: {_describe_point(rows[index], keys)}") for label, index in extremes]
    header, cells = tabulate_points(rows, keys)
    title = f"{len(cells)} of {len(rows):,} points" if len(cells) < len(rows) else None
    table = Table(box=box.SIMPLE_HEAD, title=title, header_style="dim", show_edge=False, padding=0)
    for name in header:
        table.add_column(Text(name.replace(".", ".\n").replace(" ", "\n")), justify="right", overflow="fold")
    for row in cells:
        table.add_row(*(Text(cell.replace(" %", "%").replace(" to ", "–")) for cell in row))
    return Group(*headlines, table)


def _describe_point(row: Row, keys: Sequence[str]) -> str:
    fpir = "" if row["stranger_named"] is None else f", FPIR {format_percent(row['stranger_named'])}"
    metrics = f"{format_percent(row['correct'])} correct in {format_seconds(row[LATENCY])}{fpir}"
    return f"{format_point(row, keys)}: {metrics}"


def _convert_units(rows: Sequence[Row], units: Units) -> list[Row]:
    """Convert the keys in `units` to their display units, and append the unit to their names."""

    def convert_item(key: str, value: Any) -> tuple[str, Any]:
        if key not in units:
            return key, value
        unit, scale = units[key]
        return f"{key} ({unit})", float(f"{value / scale:.9g}")

    return [dict(convert_item(*item) for item in row.items()) for row in rows]


def _encode_cell(value: object) -> object:
    return format_value(value) if isinstance(value, bool | list | dict) else value
