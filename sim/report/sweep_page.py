"""The sections of a sweep's page."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np

from perception.metrics.intervals import Estimate
from perception.report.figures import Panel, render_charts
from perception.report.formatting import (
    Headline,
    build_fpir_headline,
    format_count,
    format_interval,
    format_percent,
    format_points,
    format_rate_label,
    format_seconds,
)
from perception.report.page import Section, Table
from sim.report import sweep_charts as charts
from sim.report.effects import (
    LATENCY,
    MAX_EFFECT_LEVELS,
    Factor,
    MainEffect,
    OutcomeBlock,
    SweepMetric,
    build_factors,
    collect_varied_values,
    compute_main_effect,
)
from sim.report.sweep_rows import Row, find_extreme_points, format_point, get_column, tabulate_points

_MAX_CURVE_LEVELS = 60
_MAX_CURVE_KEYS, _MAX_HEAT_MAP_KEYS = 6, 3
_ERROR_RATES = ("misidentified", "rejected", "undecided", "stranger_named")


def build_sweep_sections(
    rows: Sequence[Row], keys: Sequence[str], blocks: Sequence[OutcomeBlock]
) -> list[Section]:
    """Build the page from the `rows` of sweep.csv, whose swept columns are `keys`."""
    values_by_key = collect_varied_values(rows, keys)
    correct, latency = (SweepMetric(name, blocks, values_by_key) for name in ("correct", LATENCY))
    error_rates = (
        SweepMetric(name, blocks, values_by_key) for name in _ERROR_RATES if any(row[name] for row in rows)
    )
    main_metrics = [metric for metric in (correct, latency) if metric.is_defined]
    error_metrics = [metric for metric in error_rates if metric.is_defined]
    coarse_factors = build_factors(values_by_key, MAX_EFFECT_LEVELS)
    coarse_factors.sort(key=lambda factor: -float(compute_main_effect(correct, factor).difference.value))
    factors = build_factors(
        {factor.key: values_by_key[factor.key] for factor in coarse_factors}, _MAX_CURVE_LEVELS
    )
    sections = [
        _build_point_section(rows, keys, label, index) for label, index in find_extreme_points(rows).items()
    ]
    if correct.is_defined:
        sections.append(_build_pareto_section(rows, keys))
        if len(factors) > 1:
            sections.append(_build_main_effects_section(coarse_factors, correct, latency))

    intro = "Adjusted for the other keys. " * (len(factors) > 1)
    intro += "Paired intervals compare the same encounters, and hold for all levels at once."
    for index, factor in enumerate(factors[:_MAX_CURVE_KEYS]):
        panels = [Panel("Outcomes", partial(charts.plot_rates, factor, [*main_metrics[:1], *error_metrics]))]
        if latency.is_defined:
            panels.append(Panel("Mean latency", partial(charts.plot_mean_latency, factor, latency)))
        for metric in main_metrics:
            title = f"{charts.get_metric_label(metric).capitalize()}, paired"
            panels.append(Panel(title, partial(charts.plot_paired_differences, factor, metric)))
        sections.append(Section(factor.key, intro, render_charts(f"key{index}", panels)))

    naming_errors = [metric for metric in error_metrics if metric.name in ("misidentified", "stranger_named")]
    heat_maps = [
        Panel(
            f"{charts.get_metric_label(metric).capitalize()} ({'s' if metric.is_latency else '%'})",
            partial(charts.plot_interaction, x_factor, y_factor, metric),
        )
        for x_factor, y_factor in combinations(coarse_factors[:_MAX_HEAT_MAP_KEYS], 2)
        for metric in (*main_metrics, *naming_errors)
    ]
    if heat_maps:
        intro = (
            "Outlined cells do not differ significantly from the best. Hover over a cell for its interval."
        )
        sections.append(Section("Interactions", intro, render_charts("interactions", heat_maps)))
    return sections


def _build_point_section(rows: Sequence[Row], keys: Sequence[str], label: str, index: int) -> Section:
    row = rows[index]
    headlines = [
        Headline(
            format_rate_label(name),
            format_percent(row[name]),
            format_interval([row[f"{name}_low"], row[f"{name}_high"]]),
        )
        for name in ("correct", "misidentified", "rejected", "undecided")
    ]
    headlines.insert(1, build_fpir_headline(row["stranger_named"], row["stranger_named_upper"]))
    latency_interval = format_interval([row["latency_mean_low_s"], row["latency_mean_high_s"]], unit="s")
    headlines.append(Headline("Mean latency", format_seconds(row[LATENCY]), latency_interval))
    intro = f"{format_point(row, keys)}, from {format_count(row['total_trials'], 'trial')}."
    if label != "Best":
        return Section(f"{label} point", intro, headlines=headlines)
    intro += f" {format_count(len(rows), 'point')}, simulated. Intervals are 95\u00a0%, clustered by subject."
    finding = ""
    if (tie_count := int(np.count_nonzero(get_column(rows, "correct_gain_high") >= 0)) - 1) > 0:
        finding = f"It does not differ significantly from {format_count(tie_count, 'other point')}. "
    finding += (
        "Points are selected on the trials that measure them, which exaggerates the best and the worst."
    )
    return Section(f"{label} point", intro, headlines=headlines, finding=finding)


def _build_pareto_section(rows: Sequence[Row], keys: Sequence[str]) -> Section:
    correct = Estimate(*(get_column(rows, f"correct{suffix}") for suffix in ("", "_low", "_high")))
    tooltips = [
        f"{format_point(row, keys)}: {format_percent(row['correct'])} in {format_seconds(row[LATENCY])}"
        for row in rows
    ]
    error_rate = (
        "stranger_named" if any(row["stranger_named"] is not None for row in rows) else "misidentified"
    )
    error_label = "Strangers named, FPIR (%)" if error_rate == "stranger_named" else "Misidentified (%)"
    panels = [
        Panel(
            "Accuracy against latency",
            partial(
                charts.plot_pareto_front, get_column(rows, LATENCY), "Mean latency (s)", correct, tooltips
            ),
            "No point is both faster and more accurate than a point on the Pareto front.",
        ),
        Panel(
            "Accuracy against wrong names",
            partial(charts.plot_pareto_front, get_column(rows, error_rate), error_label, correct, tooltips),
            "The same for the rate of wrong names. Hover over a point for its keys.",
        ),
    ]
    header, cells = tabulate_points(rows, keys)
    table = Table(f"{len(cells)} of {format_count(len(rows), 'point')}", header, cells, wide=True)
    return Section("Pareto fronts", cards=[*render_charts("pareto", panels), table])


def _build_main_effects_section(
    factors: Sequence[Factor], correct: SweepMetric, latency: SweepMetric
) -> Section:
    cells = []
    for factor in factors:
        gain, delay = (compute_main_effect(metric, factor) for metric in (correct, latency))
        cells.append((factor.key, *_format_effect(gain, "points"), *_format_effect(delay, "s")))
    header = (
        "Key",
        "Worst → best",
        "Correct (points)",
        "Interval",
        "Fastest → slowest",
        "Latency",
        "Interval",
    )
    caption = (
        "The paired difference between a key's extreme levels, adjusted for the other keys. "
        "Its interval allows for the selection of those levels."
    )
    return Section("Main effects", cards=[Table("Keys by effect size", header, cells, caption, wide=True)])


def _format_effect(effect: MainEffect, unit: str) -> tuple[str, str, str]:
    difference = effect.difference
    levels = f"{effect.min_level} → {effect.max_level}"
    return (
        levels if difference.direction == "higher" else f"no clear effect ({levels})",
        (format_seconds if unit == "s" else format_points)(float(difference.value)),
        format_interval([float(difference.low), float(difference.high)], unit=unit),
    )
