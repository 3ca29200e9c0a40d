"""The specification of one episode, and the people and candidates that it refers to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sim.people.population import Person, draw_person
from sim.people.touches import list_gestures
from sim.scenario.schema import Scenario

type Task = Literal["identity", "gesture"]


@dataclass(frozen=True)
class EpisodeSpec:
    """One episode: the index of the person in each role. Only the first `trial_count` roles are scored."""

    group: int
    repeat: int
    person_indices: tuple[int, ...]
    trial_count: int

    @property
    def key(self) -> tuple[int, int]:
        """The part of a random stream's key that identifies this episode."""
        return self.group, self.repeat


def get_person(scenario: Scenario, index: int) -> Person:
    return draw_person(scenario.population.seed, index, scenario.population)


def list_candidates(scenario: Scenario, task: Task) -> Sequence[str]:
    """Return the names of the task's candidates, in the order of the score columns."""
    if task == "gesture":
        return list_gestures(scenario.sensors.skin)
    return [get_person(scenario, index).name for index in range(scenario.population.size)]


def count_candidates(scenario: Scenario, task: Task) -> int:
    return scenario.population.size if task == "identity" else len(list_candidates(scenario, task))


def get_task(modality: str) -> Task:
    """Return the task to which a modality contributes evidence."""
    return "gesture" if modality == "touch" else "identity"
