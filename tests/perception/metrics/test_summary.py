import json
from dataclasses import replace

import numpy as np
import pytest

from perception.common.labels import NO_DECISION, UNKNOWN
from perception.metrics.outcomes import RATES, stack_outcomes
from perception.metrics.results import Results, Timing
from perception.metrics.summary import summarise
from tests.perception.report.factories import create_results

NO_EVIDENCE = -np.inf
SCORES = np.array([[5, 0], [4, 1], [0, 3], [2, 1], [NO_EVIDENCE, NO_EVIDENCE], [3.5, 0], [0, 0.5]])
RESULTS = Results(
    candidates=("ann", "bob"),
    subjects=("ann", "ann", "ann", "bob", "bob", "x", "y"),
    truth=np.array([0, 0, 0, 1, 1, UNKNOWN, UNKNOWN]),
    decision=np.array([0, 0, 1, UNKNOWN, NO_DECISION, 0, UNKNOWN]),
    confidence=np.array([0.995, 0.96, 0.96, 0.7, np.nan, 0.96, 0.9]),
    scores=SCORES,
    modalities={"face": SCORES, "voice": np.full((7, 2), NO_EVIDENCE)},
    timing=Timing(latency_s=np.array([1, 2, 3, 0.5, np.nan, 9, 9]), deadline_s=10.0),
    visitor=np.array([0, 1, 1, 0, 0, 0, 0], bool),
)


def test_rates_count_enrolled_subjects_and_strangers_separately():
    summary = summarise(RESULTS)
    assert [summary[metric] for metric in RATES] == [0.4, 0.4, 0.2, 0.2, 0.2, 0.5]
    assert (summary["trials"], summary["cmc"], summary["visitor_misnamed"]) == (7, [0.4, 1], 0.5)
    assert summary["stranger_named_upper"] == pytest.approx(0.95**0.5)


def test_undecided_latency_is_censored_in_mean_and_null_in_percentile():
    latency = summarise(RESULTS)["latency_s"]
    assert (latency["mean"], latency["p50"], latency["p95"]) == (16.5 / 5, 2, None)


def test_percentiles_of_decided_trials_match_numpy():
    results = create_results(threshold=-5)
    latency, expected = summarise(results)["latency_s"], np.percentile(results.timing.latency_s, [50, 95])
    assert [latency["p50"], latency["p95"]] == pytest.approx(expected)


def test_correct_by_time_steps_at_correct_decisions():
    curve = summarise(RESULTS)["correct_by_time"]
    fractions = np.interp([0.8, 1, 1.8, 2, 10], curve["time_s"], curve["share"])
    assert fractions.tolist() == [0, 0.2, 0.2, 0.4, 0.4]


def test_modality_without_evidence_ranks_last():
    voice = summarise(RESULTS)["modalities"]["voice"]
    assert (voice["cmc"], voice["available"], voice["binding_gain"]) == ([0, 1], 0, 0.4)


def test_reliability_counts_named_stranger_as_error():
    bins = [(row["band"], row["trials"], row["accuracy"]) for row in summarise(RESULTS)["reliability"]]
    assert bins == [([0.95, 0.99], 3, 1 / 3), ([0.99, 1], 1, 1)]


def test_dir_counts_rank1_trials_above_stranger_score_thresholds():
    results = replace(RESULTS, scores=np.where(SCORES == 4, 3, SCORES))
    assert summarise(results)["open_set"] == {"fpir": [0, 0.5, 1], "dir": [0.2, 0.4, 0.4]}


@pytest.mark.parametrize(
    "sizes",
    [
        {},
        {"subject_count": 0, "stranger_count": 3},
        {"candidate_count": 1, "subject_count": 1, "trials_per_subject": 1},
    ],
)
def test_summary_is_strict_json_with_null_for_undefined_metrics(sizes):
    summary = json.loads(json.dumps(summarise(create_results(**sizes)), allow_nan=False))
    assert (summary["stranger_named"] is None) == ("stranger_count" not in sizes)
    assert (summary["rank1"] is None) == ("stranger_count" in sizes)


def test_stacked_metrics_match_metrics_of_separate_runs():
    runs = [create_results(threshold=threshold, stranger_count=5) for threshold in (0, 3, 5)]
    metrics = stack_outcomes([run.outcomes for run in runs]).compute_metrics()
    for index, summary in enumerate(map(summarise, runs)):
        for metric, estimate in metrics.rates.items():
            expected = [summary[metric], *summary[f"{metric}_interval"]]
            assert [estimate.value[index], estimate.low[index], estimate.high[index]] == pytest.approx(
                expected
            )
        assert metrics.latency_mean_s.value[index] == pytest.approx(summary["latency_s"]["mean"])


def test_paired_differences_reject_different_trials():
    outcomes, baseline = (create_results(trials_per_subject=count).outcomes for count in (2, 3))
    with pytest.raises(ValueError, match="same subjects"):
        outcomes.compute_paired_differences(baseline)
