"""The assignment of gestures to episodes, and of real touch captures to simulated people."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from perception.common.errors import InputError, suggest_name
from perception.files.touches import Capture, read_captures
from sim.scenario.skin import GESTURES, SkinSettings

FIRST_TEACHER_INDEX = 2_000_000
"""Training subject j of `sensors.skin.teachers` has person index `FIRST_TEACHER_INDEX + j`."""


def list_gestures(settings: SkinSettings) -> tuple[str, ...]:
    """List `settings.gestures` or, by default, all gestures of the contact model or of the recordings."""
    if settings.recordings is None:
        return settings.gestures or GESTURES
    subjects = _load_captures_by_subject(settings.recordings).values()
    recorded_gestures = sorted({capture.gesture for captures in subjects for capture in captures})
    for gesture in settings.gestures or ():
        if gesture not in recorded_gestures:
            hint = suggest_name(gesture, recorded_gestures)
            raise InputError(f"{settings.recordings} has no gesture '{gesture}'; {hint}")
    return settings.gestures or tuple(recorded_gestures)


def select_gesture(settings: SkinSettings, episode_key: Sequence[int], role_index: int) -> str:
    """Select a role's gesture. Each subject cycles through the gestures, offset from the previous by one."""
    gestures = list_gestures(settings)
    return gestures[(sum(episode_key) + role_index) % len(gestures)]


def get_training_captures(settings: SkinSettings, person_index: int) -> list[Capture]:
    """Get a training subject's captures. The list is empty if the file has too few subjects."""
    training_subjects, gestures = _split_subjects(settings)[0], list_gestures(settings)
    index = person_index - FIRST_TEACHER_INDEX
    captures = training_subjects[index] if index < len(training_subjects) else ()
    return [capture for capture in captures if capture.gesture in gestures]


def get_probe_captures(settings: SkinSettings, person_index: int, gesture: str) -> list[Capture]:
    """Get the captures of `gesture` by the probe subject that is assigned to `person_index`."""
    eligible_subjects = [
        gesture_captures
        for captures in _split_subjects(settings)[1]
        if (gesture_captures := [capture for capture in captures if capture.gesture == gesture])
    ]
    if not eligible_subjects:
        raise InputError(f"{settings.recordings}: no probe subject performs gesture '{gesture}'")
    return eligible_subjects[person_index % len(eligible_subjects)]


def _split_subjects(settings: SkinSettings) -> tuple[list[Sequence[Capture]], list[Sequence[Capture]]]:
    """Split the subjects, sorted by name, into disjoint training and probe sets."""
    subjects = list(_load_captures_by_subject(settings.recordings).values()) if settings.recordings else []
    if len(subjects) < 2:
        raise InputError(
            f"{settings.recordings} must contain at least 2 subjects (one for training and one for probes), "
            f"got {len(subjects)}"
        )
    training_count = min(settings.teachers, 2 * len(subjects) // 3)
    return subjects[:training_count], subjects[training_count:]


def _load_captures_by_subject(path: Path) -> Mapping[str, Sequence[Capture]]:
    return _read_captures_by_subject(path, path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=1)
def _read_captures_by_subject(path: Path, mtime_ns: int) -> Mapping[str, Sequence[Capture]]:
    """Read `path` and group its captures by subject. `mtime_ns` only invalidates the cache."""
    captures_by_subject: dict[str, list[Capture]] = {}
    for capture in read_captures(path, labelled=True):
        captures_by_subject.setdefault(capture.subject, []).append(capture)
    return dict(sorted(captures_by_subject.items()))
