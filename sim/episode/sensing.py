"""The sensing stage: play an episode, and run every pathway and unit on every sensor reading."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from perception.codes import read_codes
from perception.gallery import Gallery
from perception.observations import Observation, Photo
from perception.pipeline.extractor import FeatureExtractor
from perception.pipeline.scores import MatchScores
from sim.episode.previews import SensorPreview, render_thumbnail
from sim.episode.score_log import ScoredObservation, ScoreLog
from sim.episode.spec import EpisodeSpec, get_person, get_task, list_candidates
from sim.scenario.schema import Scenario
from sim.world.encounter import play
from sim.world.scene import Reading


class GalleryScorer:
    """One modality's gallery, with its scores reordered to match the scenario's candidates."""

    def __init__(self, gallery: Gallery, candidates: Sequence[str]) -> None:
        self.gallery, self._snapshot = gallery, gallery.get_snapshot()
        column_by_name = {name: index for index, name in enumerate(candidates)}
        # A candidate whose enrolment failed is not in the gallery, and stays unscored.
        self._columns = [column_by_name[name] for name in gallery.names]
        self._candidate_count = len(candidates)

    def score_observation(
        self, extractor: FeatureExtractor, observation: Observation
    ) -> list[tuple[ScoredObservation, str]]:
        """Return (scores, failure reason) for each pathway that reads the observation."""
        pathway_results = []
        for pathway in self.gallery.pipeline.select_pathways(observation):
            extraction = extractor.extract(pathway, observation)
            match_scores = self._snapshot.compute_match_scores(extraction.features, observation.tick)
            aligned = [self._align_columns(match) for match in match_scores]
            pathway_results.append((ScoredObservation(pathway, observation.tick, aligned), extraction.why))
        return pathway_results

    def _align_columns(self, match: MatchScores) -> MatchScores:
        scores, scored = np.zeros(self._candidate_count, np.float32), np.zeros(self._candidate_count, bool)
        scores[self._columns], scored[self._columns] = match.scores, match.scored
        return replace(match, scores=scores, scored=scored)


def create_scorers(scenario: Scenario, galleries: Mapping[str, bytes]) -> list[GalleryScorer]:
    """Create a scorer from each modality's serialised gallery."""
    return [
        GalleryScorer(
            Gallery.from_bytes(content, plugins=scenario.perception.plugins),
            list_candidates(scenario, get_task(modality)),
        )
        for modality, content in sorted(galleries.items())
    ]


def record_episode(scenario: Scenario, episode: EpisodeSpec, scorers: Sequence[GalleryScorer]) -> ScoreLog:
    """Play an episode, and log the scores and a preview of every sensor reading."""
    people = [get_person(scenario, index) for index in episode.person_indices]
    extractors = [[FeatureExtractor(scorer.gallery.pipeline) for scorer in scorers] for _ in people]
    observations: list[list[ScoredObservation]] = [[] for _ in people]
    previews: list[list[SensorPreview]] = [[] for _ in people]
    codes: list[tuple[int, str]] = []

    def handle_reading(reading: Reading) -> None:
        observation, failure_reason = reading.observation, reading.why
        if reading.sensor == "signs":
            if isinstance(observation, Photo):
                codes.extend((reading.tick, text) for text in read_codes(observation.pixels))
            return
        thumbnail = None
        if observation is not None:
            pathway_results = [
                result
                for scorer, extractor in zip(scorers, extractors[reading.track], strict=True)
                for result in scorer.score_observation(extractor, observation)
            ]
            observations[reading.track] += [scored for scored, _ in pathway_results]
            if not any(scored.match_scores for scored, _ in pathway_results):
                reasons = (reason for _, reason in pathway_results if reason)
                failure_reason = next(reasons, failure_reason or "not used")
            thumbnail = render_thumbnail(observation)
        previews[reading.track].append(SensorPreview(reading.sensor, reading.tick, failure_reason, thumbnail))

    trace = play(scenario, episode.key, people, handle_reading)
    pathway_infos = {
        name: info for scorer in scorers for name, info in scorer.gallery.pipeline.pathway_infos.items()
    }
    return ScoreLog(pathway_infos, observations, previews, codes, trace)
