"""The metrics of one run, in the format of summary.json."""

from typing import Any

import numpy as np

from perception.common.arrays import Floats
from perception.common.labels import NO_DECISION
from perception.metrics.intervals import Estimate, estimate_rate, estimate_rate_difference
from perception.metrics.ranking import compute_cmc_from_ranks, compute_ranks
from perception.metrics.results import Results, Timing

FORMAT_VERSION = 1
CONFIDENCE_BIN_EDGES = (0.0, 0.5, 0.8, 0.9, 0.95, 0.99, 1.0)
CURVE_POINT_COUNT = 51

type Summary = dict[str, Any]


def summarise(results: Results) -> Summary:
    """Return values that `json.dumps(allow_nan=False)` accepts; an undefined metric is None."""
    outcomes = results.outcomes
    metrics = outcomes.compute_metrics()
    summary: Summary = {
        "format": FORMAT_VERSION,
        "seed": results.seed,
        "trials": len(results.truth),
        "subjects": len(np.unique(outcomes.clusters[outcomes.enrolled])),
        "strangers": len(np.unique(outcomes.clusters[~outcomes.enrolled])),
        "stranger_trials": int(np.count_nonzero(~outcomes.enrolled)),
        "gallery_size": len(results.candidates),
        "simulated_s": results.simulated_s,
    }
    for metric, estimate in metrics.rates.items():
        summary |= _serialise_estimate(metric, estimate)
    summary["stranger_named_upper"] = _serialise_number(metrics.stranger_named_upper)
    if results.visitor is not None:
        misidentified, clusters = outcomes.compute_hits("misidentified")
        is_visitor = results.visitor[outcomes.enrolled]
        visitor_rate = estimate_rate(misidentified[is_visitor], clusters[is_visitor])
        summary |= _serialise_estimate("visitor_misnamed", visitor_rate)
    summary["cmc"] = compute_cmc_from_ranks(outcomes.rank, len(results.candidates)).tolist()
    summary["modalities"] = {name: _summarise_modality(results, name) for name in results.modalities}
    summary["latency_s"] = None
    if results.timing:
        summary["latency_s"] = {
            **_serialise_estimate("mean", metrics.latency_mean_s),
            "p50": _serialise_number(metrics.latency_p50_s),
            "p95": _serialise_number(metrics.latency_p95_s),
        }
        summary |= _summarise_timing(results, results.timing)
    return summary | {
        "reliability": _compute_reliability(results),
        "open_set": _compute_open_set_roc(results),
    }


def _summarise_modality(results: Results, modality: str) -> Summary:
    outcomes = results.outcomes
    mask = outcomes.enrolled & results.recorded.get(modality, True)
    scores, clusters = results.modalities[modality][mask], outcomes.clusters[mask]
    ranks = compute_ranks(scores, results.truth[mask])
    binding_gain = estimate_rate_difference(outcomes.rank[mask] == 1, ranks == 1, clusters)
    return {
        "trials": len(ranks),
        **_serialise_estimate("rank1", estimate_rate(ranks == 1, clusters)),
        "cmc": compute_cmc_from_ranks(ranks, len(results.candidates)).tolist(),
        "available": _serialise_number(estimate_rate(np.isfinite(scores.max(axis=1)), clusters).value),
        **_serialise_estimate("binding_gain", binding_gain),
        "binding_is": binding_gain.direction,
    }


def _summarise_timing(results: Results, timing: Timing) -> Summary:
    decided = results.outcomes.enrolled & (results.decision != NO_DECISION)
    return {
        "deadline_s": float(np.max(timing.deadline_s)),
        "reaction_s": None if timing.reaction_s is None else _summarise_values(timing.reaction_s[decided]),
        "range_m": None if timing.range_m is None else _summarise_values(timing.range_m[decided]),
        "processing_s": None if timing.work_s is None else _serialise_number(timing.work_s.mean()),
        "candidates_searched": None if timing.searched is None else _serialise_number(timing.searched.mean()),
        "correct_by_time": _compute_correct_by_time(results, timing),
    }


def _compute_correct_by_time(results: Results, timing: Timing) -> Summary | None:
    """Return the fraction of enrolled trials that are decided correctly by time t."""
    outcomes = results.outcomes
    correct, clusters = outcomes.compute_hits("correct")
    if not len(clusters):
        return None
    censored_s = outcomes.censored_latency_s
    end_s = max(censored_s.max(), np.max(timing.deadline_s))
    times_s = np.linspace(censored_s.min(initial=0), end_s, CURVE_POINT_COUNT)
    rates = estimate_rate(correct & (timing.latency_s[outcomes.enrolled] <= times_s[:, None]), clusters)
    return {
        "time_s": times_s.round(9).tolist(),
        "share": rates.value.tolist(),
        "low": rates.low.tolist(),
        "high": rates.high.tolist(),
    }


def _compute_reliability(results: Results) -> list[Summary]:
    """Return the accuracy of named trials, binned by confidence. A named stranger counts as an error."""
    named = (results.decision >= 0) & np.isfinite(results.confidence)
    bin_indices = np.digitize(results.confidence, CONFIDENCE_BIN_EDGES[1:-1])
    correct = results.decision == results.truth
    bins = []
    for index in np.unique(bin_indices[named]):
        mask = named & (bin_indices == index)
        accuracy = estimate_rate(correct[mask], results.outcomes.clusters[mask])
        bins.append(
            {
                "band": list(CONFIDENCE_BIN_EDGES[index : index + 2]),
                "trials": int(mask.sum()),
                "confidence": float(results.confidence[mask].mean()),
                **_serialise_estimate("accuracy", accuracy),
            }
        )
    return bins


def _compute_open_set_roc(results: Results) -> Summary | None:
    """Return the highest DIR at every FPIR, from a threshold sweep on the best score."""
    enrolled = results.outcomes.enrolled
    if enrolled.all() or not enrolled.any():
        return None
    best_scores = results.scores.max(axis=1)
    stranger_scores = np.sort(best_scores[~enrolled])[::-1]
    rank1_scores = best_scores[(results.outcomes.rank == 1) & np.isfinite(best_scores)]
    # Logarithmic spacing gives the most resolution at low FPIR.
    grid = np.geomspace(1, len(stranger_scores) + 1, CURVE_POINT_COUNT)
    false_positive_counts = np.unique(grid.round().astype(int)) - 1
    thresholds = np.unique(np.append(stranger_scores, -np.inf)[false_positive_counts])[::-1, None]
    return {
        "fpir": (stranger_scores > thresholds).mean(axis=1).tolist(),
        "dir": ((rank1_scores > thresholds).sum(axis=1) / enrolled.sum()).tolist(),
    }


def _summarise_values(values: Floats) -> Summary | None:
    finite = values[np.isfinite(values)]
    if not finite.size:
        return None
    p5, p50, p95 = np.percentile(finite, [5, 50, 95]).tolist()
    return {"mean": float(finite.mean()), "p5": p5, "p50": p50, "p95": p95}


def _serialise_estimate(name: str, estimate: Estimate) -> Summary:
    bounds = [_serialise_number(estimate.low), _serialise_number(estimate.high)]
    return {name: _serialise_number(estimate.value), f"{name}_interval": None if None in bounds else bounds}


def _serialise_number(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None
