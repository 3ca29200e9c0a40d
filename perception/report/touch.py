"""Terminal output and report files of the touch commands."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import rich
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from perception.evaluation.touch.cross_validation import NO_PREDICTION, TouchSummary
from perception.evaluation.touch.paper_tables import CONFUSION_TABLE, TableRow
from perception.evaluation.touch.training import ProgressCallback
from perception.report.formatting import format_count, format_interval, format_percent, format_seconds
from perception.report.output_directory import SUMMARY_FILE, OutputDirectory, list_figure_files
from perception.report.tables import format_csv, format_json

if TYPE_CHECKING:
    from perception.evaluation.touch.classification import Classification

SUMMARY_FILES = (SUMMARY_FILE, *list_figure_files("confusion"))
_TABLE_FILES = ("tables.csv", *list_figure_files("table6"))
_TABLE_COLUMNS = ("table", "row", "paper", "accuracy", "accuracy_low", "accuracy_high")


@contextmanager
def show_progress(description: str, total: int | None) -> Iterator[ProgressCallback]:
    """Show a training stage on standard error: a bar on a terminal, otherwise one line per epoch."""
    console = Console(stderr=True)
    label = TextColumn("{task.description}", markup=False)  # Subject names come from the user's files.
    columns = label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(description, total=total)

        def update_progress(completed: int, loss: float | None) -> None:
            suffix = "" if loss is None else f", loss {loss:.3f}"
            progress.update(task, completed=completed, description=description + suffix)
            if progress.disable and loss is not None:
                console.out(f"{description}: epoch {completed} of {total}{suffix}")

        yield update_progress


def format_classification(result: Classification) -> str:
    return (
        f"{result.capture}: {result.gesture or NO_PREDICTION} "
        f"(confidence {format_percent(result.confidence)} after {format_seconds(result.answered_s)})"
    )


def print_touch_summary(summary: TouchSummary) -> None:
    """Print the accuracy, the confusion matrix and, for several subjects, the accuracy of each."""
    table = Table("true \\ predicted", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for gesture in summary["gestures"]:
        table.add_column(Text(gesture), justify="right")
    for gesture, counts in zip(summary["gestures"], summary["confusion"], strict=True):
        table.add_row(Text(gesture), *(str(count or "·") for count in counts))
    interval = format_interval(summary["accuracy_interval"])
    rich.print(Text(f"{_format_accuracy(summary)} (95 % interval {interval})"), table)
    if len(summary["subjects"]) > 1:
        accuracies = (f"{name} {format_percent(accuracy)}" for name, accuracy in summary["subjects"].items())
        rich.print(Text(f"By subject: {', '.join(accuracies)}"))


def write_touch_summary(summary: TouchSummary, directory: OutputDirectory) -> None:
    """Write `SUMMARY_FILES`."""
    with directory.open_transaction():
        directory.write(SUMMARY_FILE, format_json(summary))
        _write_confusion_figure(summary, directory, "confusion")


def report_paper_tables(results: Iterable[tuple[TableRow, TouchSummary | None]], output_path: Path) -> None:
    """Print each row when its result is ready, then write all rows beside the paper's accuracies."""
    directory = OutputDirectory(output_path, _TABLE_FILES)
    csv_rows: list[Iterable[object]] = [_TABLE_COLUMNS]
    confusion_summary = None
    for row, summary in results:
        accuracy, low, high = (summary["accuracy"], *summary["accuracy_interval"]) if summary else (None,) * 3
        csv_rows.append((row.table, row.label, row.paper_accuracy, accuracy, low, high))
        comparison = f"paper {format_percent(row.paper_accuracy):>6}  measured {format_percent(accuracy):>7}"
        rich.print(Text(f"Table {row.table}  {row.label:<40} {comparison}"))
        if summary and row.table == CONFUSION_TABLE:
            print_touch_summary(summary)
            confusion_summary = summary
    with directory.open_transaction():
        directory.write("tables.csv", format_csv(csv_rows))
        if confusion_summary:
            _write_confusion_figure(confusion_summary, directory, "table6")


def _format_accuracy(summary: TouchSummary) -> str:
    return f"Accuracy {format_percent(summary['accuracy'])} on {format_count(summary['captures'], 'capture')}"


def _write_confusion_figure(summary: TouchSummary, directory: OutputDirectory, stem: str) -> None:
    from perception.report.confusion import create_confusion_figure
    from perception.report.figures import write_figure

    counts, title = np.array(summary["confusion"]), _format_accuracy(summary)
    write_figure(directory, stem, create_confusion_figure(counts, summary["gestures"], title=title))
