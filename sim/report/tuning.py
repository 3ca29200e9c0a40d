"""The result of `tune`, as text and as JSON."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from perception.report.formatting import format_count
from sim.study.limits import TAIL_PROBABILITY
from sim.study.tune import TuningResult


def format_tuning_lines(tuning: TuningResult, output_path: Path) -> Iterator[str]:
    count = tuning.evaluated_count
    if tuning.feasible:
        yield f"The best of {count:,} settings:"
    else:
        safely = " safely" * bool(tuning.risk.withheld_keys)
        yield f"The limits cannot be met{safely} by any of the {count:,} settings tried. The nearest:"
    yield from (f"  {key} = {value}" for key, value in tuning.point.items())
    search = tuning.search_outcomes.compute_metrics().rates["correct"]
    confirmation = tuning.confirmation_outcomes.compute_metrics().rates["correct"]
    yield (
        f"Correct: {search.value:.1%} in the search; {confirmation.value:.1%} "
        f"({confirmation.low:.1%} to {confirmation.high:.1%}) on fresh people and trials."
    )
    for result in tuning.limit_results:
        limit, advice = result.limit, f" ({result.advice})" if result.advice else ""
        yield (
            f"{limit}: {limit.format_value(result.search_value)} in the search, "
            f"{limit.format_value(result.confirmation_value)} fresh: {result.verdict}{advice}"
        )
    yield _describe_risk(tuning)
    if tuning.risk.withheld_keys:
        yield _describe_withheld_settings(tuning)
    if tuning.succeeded:
        yield f"Wrote {output_path}; pass it to either command as --settings."
    else:
        yield "No file was written."


def build_tuning_summary(tuning: TuningResult, output_path: Path | None) -> dict[str, Any]:
    """Build the document that `tune --json` prints."""
    metrics, risk = tuning.confirmation_outcomes.compute_metrics(), tuning.risk
    correct = metrics.rates["correct"]
    return {
        "format": 1,
        "feasible": tuning.feasible,
        "file": str(output_path) if output_path and tuning.succeeded else None,
        "tried": tuning.evaluated_count,
        "settings": dict(tuning.point),
        "correct": float(correct.value),
        "correct_interval": [float(correct.low), float(correct.high)],
        "stranger_named": _replace_nan(float(metrics.rates["stranger_named"].value)),
        "stranger_named_upper": _replace_nan(float(metrics.stranger_named_upper)),
        "stranger_risk": {
            "basis": risk.basis,
            "limit": risk.limit.bound,
            "withheld": list(risk.withheld_keys),
            "advice": _describe_withheld_settings(tuning) if risk.withheld_keys else "",
        },
        "limits": [
            {
                "limit": str(result.limit),
                "searched": _replace_nan(result.search_value),
                "confirmed": _replace_nan(result.confirmation_value),
                "verdict": result.verdict,
                "advice": result.advice,
            }
            for result in tuning.limit_results
        ],
    }


def _describe_risk(tuning: TuningResult) -> str:
    metrics, limit = tuning.confirmation_outcomes.compute_metrics(), tuning.risk.limit
    fpir, upper_bound = float(metrics.rates["stranger_named"].value), float(metrics.stranger_named_upper)
    measurement = "not measured" if math.isnan(fpir) else f"{fpir:.1%} (at most {upper_bound:.1%}) fresh"
    reasons = {
        "closed set": "perception.strangers is 0, so use these settings only where everyone is enrolled",
        "not loosened": "no setting that governs it was loosened",
        "measured": f"that proves the limit of {limit.format_value(limit.bound)}",
    }
    return f"Strangers named: {measurement}; {reasons[tuning.risk.basis]}."


def _describe_withheld_settings(tuning: TuningResult) -> str:
    limit, stranger_count = tuning.risk.limit, tuning.scenario.population.strangers
    advice = "Raise population.strangers or the limit on stranger_named"
    if 0 < limit.bound < 1:
        min_count = math.ceil(math.log(TAIL_PROBABILITY) / math.log1p(-limit.bound))
        advice = f"That takes at least {min_count:,} with one trial each and none named. {advice}"
    keys, strangers = ", ".join(tuning.risk.withheld_keys), format_count(stranger_count, "stranger")
    return (
        f"Withheld: other values of {keys} did better on enrolled people, but {strangers} did not prove "
        f"{limit} for them. {advice}, or declare a closed set with --set perception.strangers=0."
    )


def _replace_nan(value: float) -> float | None:
    return None if math.isnan(value) else value
