"""The experiments of Al-Qaderi and Rad (2018), and a test of each of the paper's claims."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from perception.common.config.document import ConfigDocument
from perception.common.labels import NO_DECISION
from perception.metrics.intervals import Estimate, estimate_mean
from perception.metrics.results import Results
from sim.study.axes import build_scenario
from sim.study.risk import THRESHOLD_KEY
from sim.study.scoring import build_modality_outcomes
from sim.study.study import Study

EXPERIMENT_1_SCENARIOS = ("exp1a_far", "exp1b_angled", "exp1c_voice_only")
EXPERIMENT_2_SCENARIOS = ("exp2_body_first", "exp2_face_first")
_LOW_THRESHOLD, _HIGH_THRESHOLD = 0.5, 0.95  # one modality can reach the first; the second needs both
_SUFFICIENT_RANK1 = 0.8  # the paper does not quantify "suffices"
_HUMAN_REACTION_S = 0.2  # the upper end of the 150 to 200 ms that the paper cites


@dataclass(frozen=True)
class Claim:
    """The hypothesis that `estimate` lies on the `direction` side of `reference`."""

    statement: str
    scenario: str
    measure: str
    estimate: Estimate
    unit: Literal["points", "%", "ms"]
    direction: Literal["above", "below"]
    reference: float = 0.0

    @property
    def verdict(self) -> Literal["holds", "fails", "unclear"]:
        """The verdict, which is unclear if the interval contains the reference."""
        is_above, is_below = self.estimate.low > self.reference, self.estimate.high < self.reference
        if not (is_above or is_below):
            return "unclear"
        return "holds" if is_above == (self.direction == "above") else "fails"


@dataclass(frozen=True, eq=False)
class PaperExperiments:
    """Results by scenario name. Those of experiment 1 are also keyed by whether the QR prior is on."""

    experiment_1: Mapping[str, Mapping[bool, Results]]
    experiment_2: Mapping[str, Results]
    claims: list[Claim]


def run_paper_experiments(study: Study, documents: Mapping[str, ConfigDocument]) -> PaperExperiments:
    """Run both experiments. `documents` holds each of their scenarios by name."""
    experiment_1 = {
        name: {
            qr: study.compute_results(build_scenario(documents[name], {"perception.topdown.qr": qr}))
            for qr in (True, False)
        }
        for name in EXPERIMENT_1_SCENARIOS
    }
    experiment_2 = {
        name: study.compute_results(build_scenario(documents[name], {})) for name in EXPERIMENT_2_SCENARIOS
    }
    threshold_effects = {}
    for name in EXPERIMENT_2_SCENARIOS:
        points = [{THRESHOLD_KEY: threshold} for threshold in (_LOW_THRESHOLD, _HIGH_THRESHOLD)]
        low, high = study.compute_outcomes([build_scenario(documents[name], point) for point in points])
        threshold_effects[name] = high.compute_paired_differences(low)
    claims = [
        *_test_experiment_1(experiment_1),
        *_test_threshold_effects(threshold_effects),
        *_test_experiment_2(experiment_2),
    ]
    return PaperExperiments(experiment_1, experiment_2, claims)


def _test_experiment_1(runs: Mapping[str, Mapping[bool, Results]]) -> Iterator[Claim]:
    qr_effects = {
        name: by_qr[True].outcomes.compute_paired_differences(by_qr[False].outcomes)
        for name, by_qr in runs.items()
    }
    for name, effect in qr_effects.items():
        measure = "rank-1, with minus without QR"
        yield Claim("The QR prior raises rank-1", name, measure, effect["rank1"], "points", "above")
    for name, effect in qr_effects.items():
        measure = "latency, with minus without QR"
        yield Claim("The QR prior cuts time", name, measure, effect["latency_mean_s"], "ms", "below")
    far, angled, voice_only = EXPERIMENT_1_SCENARIOS
    view_effect = runs[angled][False].outcomes.compute_paired_differences(runs[far][False].outcomes)
    measure = f"rank-1, minus that of {far}; no QR"
    yield Claim("A side view is worse", angled, measure, view_effect["rank1"], "points", "below")
    for qr, results in runs[voice_only].items():
        rank1 = results.outcomes.compute_metrics().rates["rank1"]
        measure = f"rank-1 above {100 * _SUFFICIENT_RANK1:g} %, {'with' if qr else 'no'} QR"
        yield Claim("Voice alone suffices", voice_only, measure, rank1, "%", "above", _SUFFICIENT_RANK1)


def _test_threshold_effects(effects: Mapping[str, Mapping[str, Estimate]]) -> Iterator[Claim]:
    contrast = f"at {_HIGH_THRESHOLD} minus at {_LOW_THRESHOLD}"
    for name, effect in effects.items():
        measure = f"latency, {contrast}"
        yield Claim("A higher threshold is slower", name, measure, effect["latency_mean_s"], "ms", "above")
    for name, effect in effects.items():
        measure, estimate = f"misidentification, {contrast}", effect["misidentified"]
        yield Claim("A higher threshold is more reliable", name, measure, estimate, "points", "below")


def _test_experiment_2(runs: Mapping[str, Results]) -> Iterator[Claim]:
    for name, results in runs.items():
        for modality in results.modalities:
            gain = results.outcomes.compute_paired_differences(build_modality_outcomes(results, modality))
            measure = f"rank-1, bound minus {modality}"
            yield Claim("Binding beats each modality", name, measure, gain["rank1"], "points", "above")
    for name, results in runs.items():
        if results.timing and results.timing.reaction_s is not None:
            decided = results.decision != NO_DECISION
            reaction_s = estimate_mean(results.timing.reaction_s[decided], results.outcomes.clusters[decided])
            measure = f"mean reaction time under {1000 * _HUMAN_REACTION_S:g} ms"
            yield Claim(
                "It reacts as fast as people", name, measure, reaction_s, "ms", "below", _HUMAN_REACTION_S
            )
