"""Synthetic results with Gaussian scores."""

import numpy as np

from perception.common.labels import NO_DECISION, UNKNOWN
from perception.metrics.results import Results, Timing


def create_results(
    *,
    candidate_count=20,
    subject_count=8,
    trials_per_subject=10,
    stranger_count=0,
    names=(),
    threshold=3.0,
    seed=0,
):
    rng = np.random.default_rng(seed)
    candidates = (*names, *(f"person-{index:03}" for index in range(len(names), candidate_count)))
    enrolled_truth = np.repeat(np.arange(subject_count), trials_per_subject)
    truth = np.concatenate([enrolled_truth, np.full(stranger_count, UNKNOWN)])
    trial_count = len(truth)
    is_genuine = truth[:, None] == np.arange(candidate_count)
    modalities = {
        name: rng.normal(size=is_genuine.shape) + is_genuine * separation - 0.7
        for name, separation in {"face": 3.4, "body": 2.4}.items()
    }
    lacks_face = rng.random(trial_count) < 0.1
    scores = modalities["body"] + np.where(lacks_face[:, None], 0, modalities["face"])
    modalities["face"][lacks_face] = -np.inf
    top_score = scores.max(axis=1)
    decision = np.select(
        [top_score > threshold, top_score < threshold - 1], [scores.argmax(axis=1), UNKNOWN], NO_DECISION
    )
    latency_s = np.minimum(0.4 + threshold * rng.gamma(4, 0.08, trial_count), 3.9)
    latency_s[decision == NO_DECISION] = np.nan
    return Results(
        candidates=candidates,
        subjects=tuple(
            candidates[label] if label >= 0 else f"stranger-{trial}" for trial, label in enumerate(truth)
        ),
        truth=truth,
        decision=decision,
        confidence=1 / (1 + np.exp(1 - top_score)),
        scores=scores,
        modalities=modalities,
        timing=Timing(
            latency_s=latency_s,
            deadline_s=4.0,
            reaction_s=rng.uniform(0.1, 0.25, trial_count),
            range_m=4 - 0.8 * latency_s,
            first_s={
                "body": rng.uniform(0, 0.2, trial_count),
                "face": np.where(lacks_face, np.nan, rng.uniform(0.4, 1, trial_count)),
            },
        ),
        seed=seed,
        simulated_s=6.0 * trial_count,
    )
