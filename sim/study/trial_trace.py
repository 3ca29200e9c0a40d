"""Detailed traces of single trials, for the explorer and the animation."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from perception.clock import TICKS_PER_SECOND, to_ticks
from perception.codes import parse_room_code
from perception.common.arrays import Floats, Ints
from perception.metrics.results import Results
from perception.scheduling.session import FusionStep
from sim.episode.previews import SensorPreview
from sim.episode.replay import ReplayConfig
from sim.episode.score_log import ScoreLog
from sim.episode.spec import Task
from sim.scenario.schema import Scenario
from sim.scenario.sensors import Sensors
from sim.study.scoring import replay_trial
from sim.study.trial_design import Trial
from sim.world.floor_plan import FloorPlan, build_floor_plan
from sim.world.trace import Trace

_MIN_SAMPLE_INTERVAL_TICKS = to_ticks(0.002)
_MAX_SAMPLE_COUNT = 3000
_MIN_VOLLEY_TICKS = to_ticks(0.2)  # a volley is traced for this long, even if the next has begun
_FAILURE_LABELS = ("misidentified", "stranger_named", "rejected", "undecided")


@dataclass(frozen=True, eq=False, kw_only=True)
class TrialTrace:
    """The sensor samples and membrane potentials of one trial. Ticks count from the start of the episode."""

    trial: int
    """The trial's row in the Results."""
    label: int | None = None
    """The trial number to display, if it differs from the row."""
    role: int
    """The subject's index in `trace`."""
    plan: FloorPlan
    sensors: Sensors
    trace: Trace
    previews: Sequence[SensorPreview]
    """The subject's samples, in tick order for each sensor."""
    potential_ticks: Ints
    """(samples,), increasing."""
    potentials: Floats
    """(candidates + 1, samples) last-stage potentials, with the stranger last. A neuron fires at 1."""
    events: Sequence[tuple[int, str]] = ()
    """(tick, text) of events that `trace` does not hold, such as a QR code read."""
    spike_code: Literal["calibrated", "paper"]
    """The binder's spike encoding, which determines what the potentials represent."""


def select_example_trials(results: Results, count: int = 6) -> list[int]:
    """Select up to `count` trials: each kind of failure round-robin, and at least one success if any."""
    labels = results.outcomes.labels
    failures_by_label = [np.flatnonzero(labels == label)[:count].tolist() for label in _FAILURE_LABELS]
    failures = [rows[index] for index in range(count) for rows in failures_by_label if index < len(rows)]
    correct = np.flatnonzero(labels == "correct")
    by_latency = correct[np.argsort(results.outcomes.censored_latency_s[correct], kind="stable")]
    median_slowest_fastest = by_latency[[len(correct) // 2, -1, 0]].tolist() if len(correct) else []
    successes = median_slowest_fastest[:1] + np.flatnonzero(labels == "stranger_rejected")[:1].tolist()
    selected = failures[: max(count - len(successes[:1]), 1)] + successes + median_slowest_fastest[1:]
    return list(dict.fromkeys(selected or [0]))[:count]


def build_trial_trace(
    scenario: Scenario,
    task: Task,
    score_log: ScoreLog,
    trial: Trial,
    results: Results,
    row: int,
    label: int | None = None,
) -> TrialTrace:
    """Replay `trial`, which is `row` of `results`, and trace it up to its decision or deadline."""
    threshold = scenario.perception.binder.threshold
    steps: list[FusionStep] = []
    replay = replay_trial(ReplayConfig(scenario, task, np.array([threshold])), score_log, trial, steps.append)
    end_tick = min(int(replay.decisions.ticks[0]), replay.deadline_tick)
    interval_ticks = max(_MIN_SAMPLE_INTERVAL_TICKS, (end_tick - replay.onset_tick) // _MAX_SAMPLE_COUNT)
    ticks = np.append(np.arange(replay.onset_tick, end_tick, interval_ticks), end_tick)
    first_tick_by_code = {text: tick for tick, text in reversed(score_log.codes)}
    events = [(tick, _describe_code(text)) for text, tick in first_tick_by_code.items()]
    events += [
        (step.tick, f"searches {step.candidate_count} people")
        for previous_step, step in itertools.pairwise(steps)
        if step.candidate_count != previous_step.candidate_count
    ]
    if task == "identity" and results.decision[row] >= 0:
        events.append((end_tick, f"greets {results.candidates[results.decision[row]]}"))
    return TrialTrace(
        trial=row,
        label=label,
        role=trial.role,
        plan=build_floor_plan(scenario.world.building),
        sensors=scenario.sensors,
        trace=score_log.trace,
        previews=score_log.previews[trial.role],
        potential_ticks=ticks,
        potentials=_compute_potentials(steps, threshold, ticks, len(results.candidates)),
        events=sorted(events),
        spike_code=scenario.perception.binder.code,
    )


def _describe_code(text: str) -> str:
    room = parse_room_code(text)
    return f"reads the code of {room}" if room else "reads a code that names no room"


def _compute_potentials(
    steps: Sequence[FusionStep], threshold: float, ticks: Ints, candidate_count: int
) -> Floats:
    """Return (candidates + 1, ticks): the maximum potential over the volleys in progress."""
    potentials = np.zeros((candidate_count + 1, len(ticks)), np.float32)
    end_ticks = [step.tick for step in steps[1:]] + [int(ticks[-1]) + 1]
    for step, end_tick in zip(steps, end_ticks, strict=False):
        window = slice(*np.searchsorted(ticks, [step.tick, max(end_tick, step.tick + _MIN_VOLLEY_TICKS)]))
        if window.stop > window.start:
            volley = step.result.compute_potentials(threshold, (ticks[window] - step.tick) / TICKS_PER_SECOND)
            potentials[:, window] = np.maximum(potentials[:, window], volley)
    return potentials
