"""Write the report of one run or evaluation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from perception.metrics.results import Results
from perception.metrics.summary import Summary, summarise
from perception.report.formatting import build_headlines, describe_binding_gain, describe_scope
from perception.report.output_directory import SUMMARY_FILE, OutputDirectory, list_figure_files
from perception.report.page import Section, render_page
from perception.report.tables import format_json, format_trials_csv, iterate_scores_csv

REPORT_FILES = (
    "report.html",
    SUMMARY_FILE,
    "trials.csv",
    "scores.csv",
    *list_figure_files("cmc"),
    *list_figure_files("latency"),
)


def write_report(results: Results, directory: OutputDirectory, *, title: str) -> Summary:
    """Write REPORT_FILES in one transaction, and return the summary."""
    summary = summarise(results)
    write_report_files(results, summary, render_report(results, summary, title=title), directory)
    return summary


def render_report(
    results: Results, summary: Summary, *, title: str, description: str = "", sections: Sequence[Section] = ()
) -> dict[str, bytes]:
    """Return the page and the figures, by file name. `sections` are appended to the page.

    The latency figure is omitted if `results.timing` is None.
    """
    from perception.report.run_sections import build_chart_sections  # imports matplotlib

    files: dict[str, bytes] = {}
    sections = [_build_overview(summary), *build_chart_sections(results, summary, files), *sections]
    return files | {"report.html": render_page(title, description, sections).encode(errors="replace")}


def write_report_files(
    results: Results,
    summary: Summary,
    rendered_files: Mapping[str, bytes],
    directory: OutputDirectory,
    prefix: str = "",
) -> None:
    """Write the tables and `rendered_files` in one transaction. `prefix` is a subdirectory and a slash."""
    tables: dict[str, str | Iterable[str]] = {
        "trials.csv": format_trials_csv(results),
        "scores.csv": iterate_scores_csv(results),
        SUMMARY_FILE: format_json(summary),
    }
    with directory.open_transaction():
        for name, content in (*tables.items(), *rendered_files.items()):
            directory.write(prefix + name, content)


def build_linked_section(title: str, href: str, summary: Summary) -> Section:
    """Build a section with the headlines of another report and a link to its page."""
    return replace(_build_overview(summary), title=title, link=href)


def _build_overview(summary: Summary) -> Section:
    intro = f"{describe_scope(summary)}."
    if summary["simulated_s"] is not None:
        intro += f" Simulated: {summary['simulated_s']:,.0f} s of world time, from seed {summary['seed']}."
    intro += " Intervals are 95\u00a0%, clustered by subject."
    headlines = build_headlines(summary, ["misidentified"])
    return Section("Summary", intro, headlines=headlines, finding=describe_binding_gain(summary))
