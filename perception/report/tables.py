"""Machine-readable output: CSV and JSON."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from pydantic_core import to_json

from perception.common.arrays import Floats
from perception.common.labels import NO_DECISION, UNKNOWN
from perception.metrics.ranking import promote_winner
from perception.metrics.results import Results

NO_EVIDENCE = -1e300
"""Replaces -inf in scores.csv, because spreadsheets parse "-inf" as a formula."""
_FORMULA_PREFIXES = ("=", "+", "-", "@")


def format_json(document: object) -> str:
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    """Format `rows` as CSV. None and NaN become empty cells; formula-like text gets a leading apostrophe."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows([_escape_cell(value) for value in row] for row in rows)
    return buffer.getvalue()


def build_trial_columns(results: Results) -> dict[str, Sequence[object]]:
    """Build the unescaped columns of trials.csv. A missing value is None or NaN; no decision is ""."""
    outcomes, timing, trial_count = results.outcomes, results.timing, len(results.truth)
    decision_names = {UNKNOWN: "unknown", NO_DECISION: ""} | dict(enumerate(results.candidates))
    is_decided = results.decision != NO_DECISION

    def mask_undecided(values: Floats | None) -> list[float]:
        return list(np.where(is_decided, np.nan if values is None else values, np.nan).round(6).tolist())

    first_evidence_s = dict.fromkeys(("face", "body", "voice"), np.full(trial_count, np.nan))
    first_evidence_s.update(timing.first_s if timing else {})
    columns: dict[str, Sequence[object]] = {
        "trial": range(trial_count),
        "subject": results.subjects,
        "decision": [decision_names[decision] for decision in results.decision.tolist()],
        "rank": [rank or None for rank in outcomes.rank.tolist()],
        "latency_s": mask_undecided(outcomes.latency_s),
        **{f"{name}_first_s": times_s.round(6).tolist() for name, times_s in first_evidence_s.items()},
        "outcome": outcomes.labels.tolist(),
        "truth": results.truth.tolist(),
        "confidence": mask_undecided(results.confidence),
    }
    if timing:
        columns["reaction_s"] = mask_undecided(timing.reaction_s)
        columns["range_m"] = mask_undecided(timing.range_m)
    if results.visitor is not None:
        columns["visitor"] = results.visitor.astype(int).tolist()
    if results.sources is not None:
        columns["source"] = results.sources
    return columns


def format_trials_csv(results: Results) -> str:
    columns = build_trial_columns(results)
    return format_csv([columns, *zip(*columns.values(), strict=True)])


def iterate_scores_csv(results: Results) -> Iterator[str]:
    """Yield the lines of scores.csv. Scores have full precision, so rounding creates no ties."""
    yield format_csv([["trial", *results.candidates]])
    for trial, (scores, winner) in enumerate(zip(results.scores, results.decision.tolist(), strict=True)):
        finite_scores = np.maximum(promote_winner(scores, winner).astype(float), NO_EVIDENCE)
        yield f"{trial},{to_json(finite_scores.tolist())[1:-1].decode()}\r\n"  # much faster than repr


def _escape_cell(value: object) -> object:
    if isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_PREFIXES) or value.startswith(("\t", "\r"))
    ):
        return f"'{value}"
    return None if isinstance(value, float) and not math.isfinite(value) else value
