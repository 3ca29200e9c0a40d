"""The trial design: which people play in which episode, and who is resident in which room."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from perception.codes import format_room_code
from perception.common.arrays import Bools
from perception.common.errors import InputError
from sim.episode.spec import EpisodeSpec, Task, get_task
from sim.people.population import FIRST_STRANGER_INDEX
from sim.randomness import create_rng
from sim.scenario.schema import Scenario

MAX_TRIALS = 100_000
MAX_SCORES = 20_000_000  # trials times candidates
_TASK_ORDER: tuple[Task, ...] = ("identity", "gesture")


class Trial(NamedTuple):
    """One role of one episode."""

    episode: EpisodeSpec
    role: int

    @property
    def person_index(self) -> int:
        return self.episode.person_indices[self.role]

    @property
    def is_enrolled(self) -> bool:
        return self.person_index < FIRST_STRANGER_INDEX


def list_tasks(scenario: Scenario) -> list[Task]:
    """Return the scenario's recognition tasks. The first is the primary task, which its results describe."""
    enabled_tasks = set(map(get_task, scenario.perception.modalities))
    return [task for task in _TASK_ORDER if task in enabled_tasks]


def list_episodes(scenario: Scenario) -> list[EpisodeSpec]:
    """Return every episode in trial order. Raising `scenario.trials` only appends episodes."""
    population, role_count = scenario.population, len(scenario.world.cast)
    subject_count = min(population.subjects, population.size)
    trial_count = (subject_count + population.strangers) * scenario.trials
    if trial_count > MAX_TRIALS or trial_count * population.size > MAX_SCORES:
        raise InputError(
            f"{trial_count:,} trials against {population.size:,} people is over the limit of {MAX_TRIALS:,} "
            f"trials and {MAX_SCORES:,} scores; lower trials, population.subjects or population.strangers"
        )
    groups = []
    for first_index, person_count in ((0, subject_count), (FIRST_STRANGER_INDEX, population.strangers)):
        for start in range(0, person_count, role_count):
            scored = tuple(range(first_index + start, first_index + min(start + role_count, person_count)))
            padding = scored[:1] * (role_count - len(scored))
            groups.append((first_index + start // role_count, scored + padding, len(scored)))
    return [
        EpisodeSpec(group, repeat, person_indices, scored_count)
        for repeat in range(scenario.trials)
        for group, person_indices, scored_count in groups
    ]


def list_trials(episodes: Sequence[EpisodeSpec]) -> list[Trial]:
    return [Trial(episode, role) for episode in episodes for role in range(episode.trial_count)]


def is_visitor(scenario: Scenario, trial: Trial) -> bool:
    """Return whether an enrolled subject is met outside their own room.

    The draw does not depend on `population.visitors`, so a visitor remains one as that fraction grows.
    """
    visitor_fraction = scenario.population.visitors
    if not (visitor_fraction and trial.is_enrolled):
        return False
    return create_rng(scenario.seed, *trial.episode.key, trial.role, "visitor").random() < visitor_fraction


def assign_room_residents(scenario: Scenario, trial: Trial) -> dict[str, Bools]:
    """Return a (candidates,) mask of residents for each room's QR code, for one trial.

    People are assigned to roles round-robin, and each role's people are split into teams of the room's
    size. The role's room lists the subject's team, or the next team for a visitor. Rooms are disjoint.
    """
    gallery_size, cast, rooms = scenario.population.size, scenario.world.cast, scenario.world.building.rooms
    home_room, subject = list(cast.values())[trial.role].room, trial.person_index
    queue = sorted(range(gallery_size), key=lambda index: (index - trial.role) % len(cast))
    team_size = rooms[home_room].residents
    start = queue.index(subject) // team_size * team_size if subject < gallery_size and team_size else 0
    queue = queue[start:] + queue[:start]
    if is_visitor(scenario, trial):
        queue = [index for index in queue[team_size:] + queue[:team_size] if index != subject]
    residents_by_code = {}
    for name in sorted(rooms, key=lambda name: name != home_room):
        resident_count = rooms[name].residents
        residents_by_code[format_room_code(name)] = np.isin(np.arange(gallery_size), queue[:resident_count])
        queue = queue[resident_count:]
    return residents_by_code
