"""Text formatting of metrics, shared by pages and terminal output."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from perception.metrics.summary import Summary

MISSING = "–"
_LOW_AVAILABILITY = 0.8
_RATE_LABELS = {"rank1": "Rank-1", "correct": "Named correctly", "stranger_named": "Strangers named (FPIR)"}
_GAIN_LABELS = {"higher": "binding is better", "lower": "binding is worse", "unclear": "no clear difference"}
_GAIN_SENTENCES = {
    "higher": "Binding outperformed {}.",
    "lower": "Binding underperformed {}.",
    "unclear": "Binding does not differ significantly from {}.",
}


@dataclass(frozen=True)
class Headline:
    """A formatted metric, with its interval or other detail in `note`."""

    label: str
    value: str
    note: str = ""


def format_percent(fraction: float | None) -> str:
    return _format_number(fraction, "{:.1f} %", 100)


def format_seconds(time_s: float | None) -> str:
    return _format_number(time_s, "{:.2f} s")


def format_points(difference: float | None) -> str:
    """Format a difference of two rates in percentage points."""
    return _format_number(difference, "{:+.1f}", 100)


def format_interval(bounds: Sequence[float | None] | None, *, unit: str = "%") -> str:
    """Format (low, high) as rates ("%"), times ("s") or differences of rates ("points")."""
    formatter = {"%": format_percent, "s": format_seconds, "points": format_points}[unit]
    low, high = map(formatter, bounds or (None, None))
    return MISSING if MISSING in (low, high) else f"{low.removesuffix(f' {unit}')} to {high}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_rate_label(metric: str) -> str:
    return _RATE_LABELS.get(metric) or metric.replace("_", " ").capitalize()


def describe_scope(summary: Summary) -> str:
    """Describe the number of trials, subjects, strangers and gallery candidates."""
    trials, subjects = format_count(summary["trials"], "trial"), summary["subjects"]
    strangers = f" and {format_count(summary['strangers'], 'stranger')}" if summary["strangers"] else ""
    return (
        f"{trials} of {format_count(subjects, 'enrolled subject')}{strangers}, "
        f"against a gallery of {summary['gallery_size']:,}"
    )


def build_fpir_headline(fpir: float | None, upper_bound: float | None) -> Headline:
    note = "no stranger trials" if fpir is None else f"at most {format_percent(upper_bound)}"
    return Headline(format_rate_label("stranger_named"), format_percent(fpir), note)


def build_headlines(summary: Summary, error_rates: Sequence[str]) -> list[Headline]:
    """Build headlines for rank-1, the fraction named, FPIR, `error_rates` and latency.

    Undefined metrics are omitted, except FPIR: rank-1 is never shown without it.
    """

    def build_rate_headlines(*metrics: str) -> list[Headline]:
        return [
            Headline(
                format_rate_label(metric),
                format_percent(summary[metric]),
                format_interval(summary[f"{metric}_interval"]),
            )
            for metric in metrics
            if summary.get(metric) is not None
        ]

    headlines = [
        *build_rate_headlines("rank1", "correct"),
        build_fpir_headline(summary["stranger_named"], summary["stranger_named_upper"]),
        *build_rate_headlines(*error_rates, "visitor_misnamed"),
    ]
    latency_s = summary["latency_s"]
    if latency_s and latency_s["mean"] is not None:
        interval = format_interval(latency_s["mean_interval"], unit="s")
        median = f"median {format_seconds(latency_s['p50'])}"
        note = "falls among the undecided" if latency_s["p95"] is None else median
        headlines.append(Headline("Mean latency", format_seconds(latency_s["mean"]), interval))
        headlines.append(Headline("95th percentile", format_seconds(latency_s["p95"]), note))
    return headlines


def build_modality_rows(summary: Summary) -> list[tuple[str, ...]]:
    """Build a row per modality: name, rank-1, its interval, binding gain, its interval, and direction."""
    return [
        (
            name,
            format_percent(metrics["rank1"]),
            format_interval(metrics["rank1_interval"]),
            format_points(metrics["binding_gain"]),
            format_interval(metrics["binding_gain_interval"], unit="points"),
            _GAIN_LABELS[metrics["binding_is"]],
        )
        if metrics["available"]
        else (name, MISSING, "gave no evidence in time", MISSING, MISSING, MISSING)
        for name, metrics in summary["modalities"].items()
        if metrics["rank1"] is not None
    ]


def describe_binding_gain(summary: Summary) -> str:
    """Compare the bound rank-1 with each modality's. Return "" if trials had a single modality each."""
    modalities = {name: metrics for name, metrics in summary["modalities"].items() if metrics["available"]}
    enrolled_trial_count = summary["trials"] - summary["stranger_trials"]
    if sum(metrics["trials"] for metrics in modalities.values()) <= enrolled_trial_count:
        return ""
    sentences = []
    for direction, template in _GAIN_SENTENCES.items():
        gains = [
            f"{name} alone ({format_points(metrics['binding_gain'])} points)"
            for name, metrics in modalities.items()
            if metrics["binding_is"] == direction
        ]
        if gains:
            sentences.append(template.format((" or " if direction == "unclear" else " and ").join(gains)))
    availabilities = [
        f"{name} in {format_percent(metrics['available'])}"
        for name, metrics in modalities.items()
        if metrics["available"] < _LOW_AVAILABILITY
    ]
    if availabilities:
        sentences.append(f"By the decision, evidence had come from {', '.join(availabilities)} of trials.")
    return " ".join(sentences)


def _format_number(value: float | None, template: str, scale: float = 1) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    return template.format(value * scale).replace("-", "−")
