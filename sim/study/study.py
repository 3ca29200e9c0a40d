"""Running trials: sense each episode once, cache its score log, and replay it for each configuration."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from perception.common.storage import pack_arrays, unpack_arrays
from perception.gallery.serialisation import FORMAT_VERSION as GALLERY_FORMAT_VERSION
from perception.metrics.outcomes import Outcomes
from perception.metrics.results import Results
from sim.episode.enrolment import EnrolmentRecord, enrol_person, fit_gallery, list_enrolment_indices
from sim.episode.replay import ReplayConfig
from sim.episode.score_log import FILE_KIND, FORMAT_VERSION, ScoreLog
from sim.episode.spec import EpisodeSpec, Task
from sim.scenario.schema import Scenario
from sim.study import cache_keys
from sim.study.cache import Cache
from sim.study.costs import CostProfiler
from sim.study.executors import Executor, SerialExecutor, create_executor
from sim.study.scoring import TrialResult, build_ground_truth, build_outcomes, build_results, score_trial
from sim.study.trial_design import list_episodes, list_tasks, list_trials

if TYPE_CHECKING:
    from sim.episode.sensing import GalleryScorer

type ProgressCallback = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""Wraps the items of a stage, given the stage's name and item count, in order to report progress."""

_MIN_PARALLEL_REPLAYS = 600  # fewer replays finish before worker processes would have started
_REPORT_KIND, _REPORT_VERSION = "report", 1
_logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _EpisodeRunner:
    """What a worker needs for any episode. `galleries` is None if every score log should be cached."""

    scenario: Scenario
    galleries: Mapping[str, bytes] | None
    configs: Sequence[ReplayConfig] = ()
    detailed: bool = False

    @cached_property
    def scorers(self) -> list[GalleryScorer]:
        from sim.episode.sensing import create_scorers

        return create_scorers(self.scenario, self.galleries or {})

    def record_episode(self, episode: EpisodeSpec) -> bytes:
        from sim.episode.sensing import record_episode

        return record_episode(self.scenario, episode, self.scorers).to_bytes()

    def run_episode(
        self, item: tuple[EpisodeSpec, bytes | None]
    ) -> tuple[bytes | None, list[list[TrialResult]] | None]:
        """Run (episode, cached score log).

        Return the score log if it is new, and the results by role and configuration. The results are None
        if there is neither a cached score log nor galleries to record one.
        """
        episode, cached_content = item
        if cached_content is None and self.galleries is None:
            return None, None
        content = cached_content or self.record_episode(episode)
        score_log = ScoreLog.from_bytes(content)
        results = [
            [score_trial(config, score_log, trial, detailed=self.detailed) for config in self.configs]
            for trial in list_trials([episode])
        ]
        return None if cached_content else content, results


class Study:
    """A context manager that owns an executor and the caches.

    `jobs=None` uses every core. `use_cache=False` senses every episode again, but keeps the galleries.
    """

    def __init__(
        self,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        use_cache: bool = True,
        progress: ProgressCallback | None = None,
    ) -> None:
        self._synthetic_cache, self._real_cache = Cache(real_people=False), Cache(real_people=True)
        self._cost_profiler = CostProfiler(self._synthetic_cache)
        self._executor = create_executor(jobs, scheduler)
        self._use_cache = use_cache
        self._progress = _ignore_progress if progress is None else progress
        self._recorded_keys: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.close()
        self._synthetic_cache.prune_if_modified()
        self._real_cache.prune_if_modified()

    @property
    def warm_executor(self) -> Executor:
        """The executor for a small job: the workers if sensing has started them, or else this process."""
        return self._executor if len(self._recorded_keys) > 1 else SerialExecutor()

    def complete_costs(self, scenario: Scenario) -> Scenario:
        """Return `scenario` with a cost for every component. The `compute_*` methods do this themselves."""
        settings = self._cost_profiler.complete_costs(scenario.perception)
        return scenario.model_copy(update={"perception": settings})

    def compute_results(
        self, scenario: Scenario, task: Task | None = None, episodes: Sequence[EpisodeSpec] | None = None
    ) -> Results:
        """Compute the detailed results of a task. The defaults are the primary task and every episode."""
        task, episodes = task or list_tasks(scenario)[0], episodes or list_episodes(scenario)
        config = ReplayConfig(
            self.complete_costs(scenario), task, np.array([scenario.perception.binder.threshold])
        )
        (trial_results,) = self._run_episodes([config], episodes, detailed=True)
        return build_results(scenario, task, episodes, trial_results)

    def compute_outcomes(self, scenarios: Sequence[Scenario]) -> list[Outcomes]:
        """Compute each scenario's outcomes, sharing sensing and replay between them wherever possible."""
        outcomes: dict[int, Outcomes] = {}
        sensing_groups = _group_scenarios(scenarios)
        with_costs = {  # before any sensing, because it can refuse
            indices[0]: self.complete_costs(scenarios[indices[0]])
            for group in sensing_groups
            for indices in group
        }
        for replay_groups in sensing_groups:
            first_scenario = scenarios[replay_groups[0][0]]
            task, episodes = list_tasks(first_scenario)[0], list_episodes(first_scenario)
            configs = [
                ReplayConfig(
                    with_costs[indices[0]],
                    task,
                    np.array([scenarios[index].perception.binder.threshold for index in indices]),
                )
                for indices in replay_groups
            ]
            results_by_config = self._run_episodes(configs, episodes, detailed=False)
            ground_truth = build_ground_truth(first_scenario, task, list_trials(episodes))
            for indices, trial_results in zip(replay_groups, results_by_config, strict=True):
                by_threshold = build_outcomes(ground_truth, trial_results, scenarios[indices[0]].deadline)
                outcomes.update(zip(indices, by_threshold, strict=True))
        return [outcomes[index] for index in range(len(scenarios))]

    def load_score_log(self, scenario: Scenario, episode: EpisodeSpec) -> ScoreLog:
        """Return an episode's score log, recording it in this process on a cache miss."""
        key = cache_keys.compute_digest(cache_keys.compute_sensing_key(scenario), episode)
        content = self._read_score_log(self._get_cache(scenario), key)
        if content is None:
            runner = _EpisodeRunner(scenario, self.load_galleries(scenario))
            (content,) = SerialExecutor().map(_EpisodeRunner.record_episode, runner, [episode])
        return ScoreLog.from_bytes(content)

    def load_report(
        self, scenario: Scenario, inputs: object, render_files: Callable[[], Mapping[str, bytes]]
    ) -> Mapping[str, bytes]:
        """Return the cached files of a report on `scenario` and `inputs`, or else render and cache them."""
        cache, key = self._get_cache(scenario), cache_keys.compute_report_key(scenario, inputs)
        if self._use_cache and (content := cache.get(key, _REPORT_KIND, _REPORT_VERSION)):
            stored = unpack_arrays(
                content, kind=_REPORT_KIND, version=_REPORT_VERSION, source="cached report"
            )
            return {name: array.tobytes() for name, array in stored.arrays.items()}
        files = render_files()
        arrays = {name: np.frombuffer(file_content, np.uint8) for name, file_content in files.items()}
        cache.put(
            key, _REPORT_KIND, pack_arrays(arrays, kind=_REPORT_KIND, version=_REPORT_VERSION, header={})
        )
        return files

    def load_galleries(self, scenario: Scenario) -> dict[str, bytes]:
        """Return each modality's serialised gallery, enrolling the population on a cache miss."""
        cache = self._get_cache(scenario)
        keys: dict[str, str] = {
            modality: cache_keys.compute_gallery_key(scenario, modality)
            for modality in sorted(scenario.perception.modalities)
        }
        galleries = {
            modality: content
            for modality, key in keys.items()
            if (content := cache.get(key, "gallery", GALLERY_FORMAT_VERSION))
        }
        if missing_modalities := [modality for modality in keys if modality not in galleries]:
            records = self._enrol_population(scenario, missing_modalities)
            fitted = self._executor.map(fit_gallery, scenario, records.items())
            fitted_with_progress = self._progress(fitted, "Training units", len(records))
            for content, modality in zip(fitted_with_progress, records, strict=True):
                cache.put(keys[modality], "gallery", content)
                galleries[modality] = content
        return galleries

    def _enrol_population(
        self, scenario: Scenario, modalities: Sequence[str]
    ) -> dict[str, list[EnrolmentRecord]]:
        items = [(name, index) for name in modalities for index in list_enrolment_indices(scenario, name)]
        enrolled = self._progress(self._executor.map(enrol_person, scenario, items), "Enrolling", len(items))
        records: dict[str, list[EnrolmentRecord]] = {name: [] for name in modalities}
        for person_records, (modality, _) in zip(enrolled, items, strict=True):
            records[modality] += person_records
        return records

    def _get_cache(self, scenario: Scenario) -> Cache:
        return self._real_cache if cache_keys.list_recording_paths(scenario) else self._synthetic_cache

    def _read_score_log(self, cache: Cache, key: str) -> bytes | None:
        is_reusable = self._use_cache or key in self._recorded_keys
        return cache.get(key, FILE_KIND, FORMAT_VERSION) if is_reusable else None

    def _run_episodes(
        self, configs: Sequence[ReplayConfig], episodes: Sequence[EpisodeSpec], *, detailed: bool
    ) -> list[Sequence[TrialResult]]:
        """Return results by configuration and trial. All `configs` must have the same sensing key."""
        scenario = configs[0].scenario
        cache, sensing_key = self._get_cache(scenario), cache_keys.compute_sensing_key(scenario)
        keys = {episode: cache_keys.compute_digest(sensing_key, episode) for episode in episodes}
        completed: dict[EpisodeSpec, list[list[TrialResult]]] = {}
        # The loop repeats only if another process evicts a score log between the check and its use.
        while pending := [episode for episode in episodes if episode not in completed]:
            needs_sensing = any(self._read_score_log(cache, keys[episode]) is None for episode in pending)
            galleries = self.load_galleries(scenario) if needs_sensing else None
            is_fast = (
                not needs_sensing
                and scenario.perception.binder.engine == "exact"
                and len(pending) * len(configs) < _MIN_PARALLEL_REPLAYS
            )
            executor = SerialExecutor() if len(pending) == 1 or is_fast else self._executor
            outputs = executor.map(
                _EpisodeRunner.run_episode,
                _EpisodeRunner(scenario, galleries, configs, detailed),
                ((episode, self._read_score_log(cache, keys[episode])) for episode in pending),
            )
            stage = "Sensing and binding" if needs_sensing else "Binding"
            outputs_with_progress = self._progress(outputs, stage, len(pending))
            for (content, results), episode in zip(outputs_with_progress, pending, strict=True):
                if content:
                    cache.put(keys[episode], FILE_KIND, content)
                    self._recorded_keys.add(keys[episode])
                if results is not None:
                    completed[episode] = results
        results_by_trial = [results for episode in episodes for results in completed[episode]]
        if truncated_count := sum(any(result.is_truncated for result in row) for row in results_by_trial):
            _logger.warning(
                "In %d trials the onset was so late that sensing ended before the deadline; raise duration.",
                truncated_count,
            )
        return list(zip(*results_by_trial, strict=True))


def _group_scenarios(scenarios: Sequence[Scenario]) -> list[list[list[int]]]:
    """Group indices by shared score logs, and then into sets that differ only in the threshold."""
    groups: dict[str, dict[str, list[int]]] = {}
    for index, scenario in enumerate(scenarios):
        binding_settings = scenario.model_dump_json(
            include={"deadline", "population", "perception"},
            exclude={"perception": {"binder": {"threshold"}}},
        )
        replay_groups = groups.setdefault(cache_keys.dump_sensing_settings(scenario), {})
        replay_groups.setdefault(binding_settings, []).append(index)
    return [list(replay_groups.values()) for replay_groups in groups.values()]


def _ignore_progress(items: Iterable[Any], stage: str, total: int) -> Iterable[Any]:
    return items
