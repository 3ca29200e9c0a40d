"""An immutable, fitted state of a gallery, against which features are scored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perception.common.arrays import Bools, Floats, Ints
from perception.common.errors import InputError
from perception.contracts import Features, Model
from perception.pipeline.pipeline import RecognitionPipeline
from perception.pipeline.scores import MatchScores


@dataclass(frozen=True, eq=False)
class FittedUnit:
    """A unit's model of its first `sample_count` samples. `columns[label]` is a candidate's index."""

    model: Model
    columns: Ints
    sample_count: int


@dataclass(frozen=True, eq=False)
class GallerySnapshot:
    """The people and models of a gallery at one moment. Candidate indices are positions in `ids` and `names`.

    Any number of threads can score with it while the gallery changes.
    """

    pipeline: RecognitionPipeline
    ids: tuple[str, ...]
    names: tuple[str, ...]
    fitted_units: Mapping[str, FittedUnit]

    @cached_property
    def index_by_id(self) -> Mapping[str, int]:
        return {person_id: index for index, person_id in enumerate(self.ids)}

    def get_coverage(self, unit: str) -> Bools:
        """Return a (candidates,) mask of those who have samples of the feature that `unit` scores."""
        coverage = np.zeros(len(self.ids), bool)
        if fitted := self.fitted_units.get(unit):
            coverage[fitted.columns] = True
        return coverage

    def score(self, unit: str, features: Features, active: Bools | None = None) -> Floats:
        """Return (candidates,) log-likelihood ratios in nats; 0 where not `active` or not covered."""
        scores = np.zeros(len(self.ids), np.float32)
        if fitted := self.fitted_units.get(unit):
            labels = (
                np.arange(len(fitted.columns)) if active is None else np.flatnonzero(active[fitted.columns])
            )
            if len(labels):
                self.pipeline.verify_unit(unit)
                scores[fitted.columns[labels]] = self.pipeline.units[unit].score(
                    fitted.model, features, labels
                )
        if not np.isfinite(scores).all():
            indices = np.flatnonzero(~np.isfinite(scores))[:10].tolist()
            raise InputError(f"unit '{unit}' returned non-finite scores at candidate indices {indices}")
        return scores

    def compute_match_scores(
        self, extracted: Iterable[Features], capture_tick: int, active: Bools | None = None
    ) -> list[MatchScores]:
        """Score the `extracted` features with every unit that reads them and covers an `active` candidate."""
        match_scores = []
        for features in extracted:
            for unit in self.pipeline.units_by_feature[features.name]:
                scored = self.get_coverage(unit) if active is None else self.get_coverage(unit) & active
                if scored.any():
                    info, scores = self.pipeline.unit_infos[unit], self.score(unit, features, active)
                    match_scores.append(MatchScores(info, capture_tick, scores, scored, features.quality))
        return match_scores

    def compare_recording(self, extracted: Iterable[Features]) -> Floats:
        """Return (candidates,) log-likelihood ratios of enrolment features: per feature the mean, summed."""
        scores_by_feature: dict[str, list[Floats]] = {}
        for match in self.compute_match_scores(extracted, 0):
            scores_by_feature.setdefault(match.unit_info.feature, []).append(match.scores)
        return sum(
            (np.mean(scores, axis=0) for scores in scores_by_feature.values()), np.zeros(len(self.ids))
        )
