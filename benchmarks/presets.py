"""`adaptive` against `paper` and against baseline fusion rules: `python -m benchmarks.presets [SCENARIO...]`.

Each is tuned on one population and measured on another. An error is any outcome other than correct.
"""

from collections.abc import Sequence

import click
import numpy as np

from perception.binding.baselines import fit_fusion
from perception.common.config.document import ConfigDocument
from perception.metrics.outcomes import Outcomes
from sim.scenario.load import read_scenario
from sim.study.axes import Point, build_scenario
from sim.study.study import Study

SCENARIOS = (
    "exp2_body_first", "exp2_face_first", "exp1a_far", "exp1b_angled", "exp1c_voice_only",
    "skeleton_occlusion", "wrong_room", "patrol",
)  # fmt: skip
TUNING_SEEDS, HELD_OUT_SEEDS = ({"seed": seed, "population.seed": seed} for seed in (101, 202))
BINDER_PREFIX = "perception.binder."
PAPER_THRESHOLDS = np.linspace(0.05, 0.99, 48).round(3).tolist()
CALIBRATED_THRESHOLDS = (1 - np.geomspace(0.95, 1e-4, 48)).round(5).tolist()


def compute_error_rate(outcomes: Outcomes) -> float:
    return 1 - float(outcomes.compute_metrics().rates["correct"].value)


def compute_mean_latency_s(outcomes: Outcomes) -> float:
    return float(outcomes.compute_metrics().latency_mean_s.value)


def build_points(
    thresholds: Sequence[float], key: str = "memory", values: Sequence[object] = (20,), **constants: object
) -> list[Point]:
    """Build the grid of `thresholds` and of one binder key's `values`, with other binder keys constant."""
    constant_settings = {BINDER_PREFIX + name: value for name, value in constants.items()}
    return [
        constant_settings | {BINDER_PREFIX + key: value, BINDER_PREFIX + "threshold": threshold}
        for value in values
        for threshold in thresholds
    ]


def evaluate_points(
    study: Study, document: ConfigDocument, points: Sequence[Point]
) -> list[tuple[Point, Outcomes]]:
    outcomes = study.compute_outcomes(
        [build_scenario(document, {**TUNING_SEEDS, **point}) for point in points]
    )
    return list(zip(points, outcomes, strict=True))


def find_most_accurate(
    study: Study, document: ConfigDocument, points: Sequence[Point], max_latency_s: float = np.inf
) -> tuple[Point, Outcomes]:
    """Find the point with the lowest error rate within `max_latency_s`. Ties go to the fastest."""

    def compute_cost(evaluation: tuple[Point, Outcomes]) -> tuple[float, float, float]:
        latency_s = compute_mean_latency_s(evaluation[1])
        return max(latency_s, max_latency_s), compute_error_rate(evaluation[1]), latency_s

    return min(evaluate_points(study, document, points), key=compute_cost)


def find_fastest(
    study: Study, document: ConfigDocument, points: Sequence[Point], max_error_rate: float
) -> Point:
    """Find the point with the lowest mean latency within `max_error_rate`."""

    def compute_cost(evaluation: tuple[Point, Outcomes]) -> tuple[float, float]:
        return max(compute_error_rate(evaluation[1]), max_error_rate), compute_mean_latency_s(evaluation[1])

    return min(evaluate_points(study, document, points), key=compute_cost)[0]


def evaluate_held_out(study: Study, document: ConfigDocument, point: Point) -> Outcomes:
    return study.compute_outcomes([build_scenario(document, {**HELD_OUT_SEEDS, **point})])[0]


def compare_presets(study: Study, paper: ConfigDocument, adaptive: ConfigDocument) -> list[str]:
    paper_point, paper_outcomes = find_most_accurate(
        study, paper, build_points(PAPER_THRESHOLDS, "span", (10, 20, 40))
    )
    # `paper` assumes a closed set, so the tuned `adaptive` may assume one too.
    adaptive_points = [
        {**point, "perception.strangers": stranger_prior}
        for point in build_points(CALIBRATED_THRESHOLDS)
        for stranger_prior in (0, 0.1, 0.5)
    ]
    adaptive_point, _ = find_most_accurate(
        study, adaptive, adaptive_points, compute_mean_latency_s(paper_outcomes)
    )
    cells = []
    for document, point in ((paper, {}), (paper, paper_point), (adaptive, {}), (adaptive, adaptive_point)):
        outcomes = evaluate_held_out(study, document, point)
        cells.append(f"{compute_error_rate(outcomes):.1%} at {compute_mean_latency_s(outcomes):.2f} s")
    return cells


def compare_fusion_rules(study: Study, document: ConfigDocument) -> list[str]:
    """Compare each baseline at its most accurate with the fastest `lif` that is as accurate as `window`."""
    at_deadline = study.compute_results(
        build_scenario(document, {**TUNING_SEEDS, BINDER_PREFIX + "threshold": 1})
    )
    evidence = [
        dict(zip(at_deadline.modalities, rows, strict=True))
        for rows in zip(*at_deadline.modalities.values(), strict=True)
    ]
    weights = fit_fusion(evidence, at_deadline.truth)
    waits_s = np.arange(0.2, at_deadline.timing.deadline_s, 0.2).round(1).tolist()
    window_point, window_outcomes = find_most_accurate(
        study, document, build_points([0.01], "wait", waits_s, model="window", fusion=weights)
    )
    lif_point = find_fastest(
        study, document, build_points(CALIBRATED_THRESHOLDS), compute_error_rate(window_outcomes)
    )
    baseline_points = [
        find_most_accurate(study, document, build_points(CALIBRATED_THRESHOLDS, model=model))[0]
        for model in ("first", "sum")
    ]
    first_evidence_s = study.compute_results(build_scenario(document, HELD_OUT_SEEDS)).timing.first_s
    last_modality_s = np.nan_to_num(list(first_evidence_s.values())).max(axis=0)
    cells = []
    for point in (*baseline_points, window_point, lif_point):
        outcomes = evaluate_held_out(study, document, point)
        delay_s = np.maximum(outcomes.censored_latency_s - last_modality_s, 0).mean()
        cells.append(f"{compute_error_rate(outcomes):.1%} at {delay_s:.2f} s")
    return cells


@click.command()
@click.argument("names", nargs=-1)
@click.option("--subjects", default=60, help="Number of subjects, with one trial each.")
def main(names: tuple[str, ...], subjects: int) -> None:
    size_assignments = [f"population.subjects={subjects}", "population.strangers=0", "trials=1"]
    separator_row, fusion_rows = "|---" * 5 + "|", []
    print("Error rate at mean latency\n")
    print("| Scenario | paper | paper, tuned | adaptive | adaptive, tuned |", separator_row, sep="\n")
    with Study() as study:
        for name in names or SCENARIOS:
            paper, adaptive = (
                read_scenario(name, [*size_assignments, f"perception.preset={preset}"])
                for preset in ("paper", "adaptive")
            )
            print(f"| {name} | {' | '.join(compare_presets(study, paper, adaptive))} |", flush=True)
            if name.startswith("exp2") or name == "skeleton_occlusion":
                fusion_rows.append(f"| {name} | {' | '.join(compare_fusion_rules(study, adaptive))} |")
    print("\nError rate at mean time after the last modality appears\n")
    print("| Scenario | first | sum | window | adaptive |", separator_row, *fusion_rows, sep="\n")


if __name__ == "__main__":
    main()
