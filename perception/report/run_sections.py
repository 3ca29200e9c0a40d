"""The sections of a run's page that contain charts."""

from functools import partial

from matplotlib.axes import Axes

from perception.metrics.results import Results
from perception.metrics.summary import Summary
from perception.report import charts
from perception.report.confusion import MAX_SUBJECTS, count_misidentifications, plot_confusion
from perception.report.figures import Panel, render_charts
from perception.report.formatting import build_modality_rows
from perception.report.page import Chart, Section, Table

_MAX_LISTED_CONFUSIONS = 8


def build_chart_sections(results: Results, summary: Summary, files: dict[str, bytes]) -> list[Section]:
    """Build the sections that apply, and add the CMC and latency figures to `files`, by file name."""
    sections = []
    if summary["subjects"]:
        sections.append(_build_accuracy_section(summary, files))
        if results.timing:
            sections.append(_build_latency_section(results, summary, files))
    else:
        for name in ("cmc", "latency") if results.timing else ("cmc",):
            placeholder = Panel("No trial has an enrolled subject.", Axes.set_axis_off)
            render_charts(name, [placeholder], height=10, files=files)
    sections += [_build_confusion_section(results, summary), _build_confidence_section(summary)]
    return [section for section in sections if section.cards]


def _build_accuracy_section(summary: Summary, files: dict[str, bytes]) -> Section:
    cmc = Panel(
        "Cumulative match characteristic (CMC)",
        partial(charts.plot_cmc, summary),
        "Trials whose true candidate has this rank or better; the legend gives rank-1. Ties count as losses.",
    )
    outcomes = Panel(
        "Outcomes",
        partial(charts.plot_outcomes, summary),
        "Correct: named, with the right name. Rejected: classified as unknown. "
        "Undecided: no decision by the deadline.",
    )
    cards: list[Chart | Table] = [
        *render_charts("cmc", [cmc], files=files),
        *render_charts("outcomes", [outcomes]),
    ]
    if len(summary["modalities"]) > 1:
        header = ("Modality", "Rank-1", "Interval", "Binding gain (points)", "Paired interval", "Result")
        caption = (
            "A modality is ranked on its own evidence up to the decision. No evidence by then is a miss."
            if summary["latency_s"]
            else "A modality is ranked on its own evidence, over the probes that contain a recording of it."
        )
        rows = build_modality_rows(summary)
        cards.append(Table("Binding against each modality alone", header, rows, caption, wide=True))
    return Section("Accuracy", cards=cards)


def _build_latency_section(results: Results, summary: Summary, files: dict[str, bytes]) -> Section:
    panels = [
        Panel(
            "Decision latency",
            partial(charts.plot_latency, results),
            "Enrolled subjects, timed from the onset. "
            f"Undecided trials are counted at the deadline, {summary['deadline_s']:g} s.",
        ),
        Panel(
            "Correct by time",
            partial(charts.plot_correct_by_time, results, summary),
            "The band is the 95 % interval. Dashed lines show when each modality first gave evidence.",
        ),
    ]
    cards: list[Chart | Table] = [*render_charts("latency", panels, files=files)]
    row_formats = {"reaction_s": ("Reaction time (ms)", 1000, 0), "range_m": ("Range (m)", 1, 2)}
    rows = [
        (label, *(f"{summary[metric][key] * scale:.{decimals}f}" for key in ("mean", "p5", "p50", "p95")))
        for metric, (label, scale, decimals) in row_formats.items()
        if summary[metric]
    ]
    if rows:
        header = ("", "Mean", "5th percentile", "Median", "95th percentile")
        caption = (
            "Reaction time starts at the capture of the deciding observation. Humans take 150 to 200 ms."
        )
        cards.append(Table("At the decision", header, rows, caption, wide=True))
    templates = {
        "processing_s": "Modelled processing time per trial: {:.3f} s (mean).",
        "candidates_searched": "Candidates scored at the decision: {:,.1f} (mean).",
    }
    intro = " ".join(text.format(summary[key]) for key, text in templates.items() if summary[key] is not None)
    return Section("Latency", intro, cards)


def _build_confusion_section(results: Results, summary: Summary) -> Section:
    caption = "Trial counts; red is a wrong name."
    if summary["subjects"] > MAX_SUBJECTS:
        caption += f" The {MAX_SUBJECTS} subjects with most failures are shown."
    matrix = Panel("Confusion matrix", partial(plot_confusion, results), caption)
    counts = count_misidentifications(results)
    table = Table(
        "Most frequent misidentifications",
        ("Truth", "Decision", "Trials"),
        [(*pair, f"{count:,}") for pair, count in counts.most_common(_MAX_LISTED_CONFUSIONS)],
        f"Wrong names in total: {counts.total():,}." if counts else "No wrong name was given.",
    )
    return Section("Confusions", cards=[*render_charts("confusion", [matrix], height=340), table])


def _build_confidence_section(summary: Summary) -> Section:
    panels = []
    if summary["reliability"]:
        caption = "Names given, binned by confidence. Points below the dashed line are overconfident."
        panels.append(Panel("Reliability diagram", partial(charts.plot_reliability, summary), caption))
    if summary["open_set"]:
        caption = (
            "The curve sweeps a threshold over the top score at each decision. The red line extends to the "
            "upper bound of FPIR. The axis is linear left of the dotted line and logarithmic right of it."
        )
        panels.append(Panel("DIR against FPIR", partial(charts.plot_open_set, summary), caption))
    return Section("Confidence", cards=render_charts("confidence", panels))
