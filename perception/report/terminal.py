"""The summary of a run as a terminal table."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from perception.metrics.summary import Summary
from perception.report.formatting import (
    build_headlines,
    build_modality_rows,
    describe_binding_gain,
    describe_scope,
)


def build_summary_table(summary: Summary) -> Group:
    table = Table("", "", "95 % interval", box=box.SIMPLE_HEAD, header_style="dim", pad_edge=False)
    table.columns[1].justify = "right"
    for headline in build_headlines(summary, ("misidentified", "rejected", "undecided")):
        table.add_row(headline.label, Text(headline.value, "bold"), headline.note)
    for name, rank1, interval, *_ in build_modality_rows(summary):
        table.add_row(Text(f"Rank-1, {name} alone"), rank1, interval)
    binding_gain = describe_binding_gain(summary)
    return Group(Text(describe_scope(summary)), table, *([Text(binding_gain)] if binding_gain else []))
