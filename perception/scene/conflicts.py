"""The rule that two people who are in view at the same time never hold the same name."""

from collections.abc import Iterable, Mapping

from perception.identification import EXCLUSION_NATS


class NameClaims:
    """Which person each track claims to be, how strongly, and which tracks have been seen side by side."""

    def __init__(self) -> None:
        self._log_odds_by_person: dict[str, dict[int, float]] = {}
        self._person_by_track: dict[int, str] = {}
        self._companions: dict[int, set[int]] = {}

    def set_claim(self, track: int, person_id: str | None, log_odds: float) -> None:
        if previous_id := self._person_by_track.pop(track, None):
            del self._log_odds_by_person[previous_id][track]
        if person_id:
            self._person_by_track[track] = person_id
            self._log_odds_by_person.setdefault(person_id, {})[track] = log_odds

    def add_companions(self, first: int, second: int) -> None:
        self._companions.setdefault(first, set()).add(second)
        self._companions.setdefault(second, set()).add(first)

    def find_competitors(self, track: int) -> Iterable[int]:
        """Return the companions of `track` that claim the same person."""
        return self._companions.get(track, set()) & self._get_claims(track).keys()

    def is_upheld(self, track: int) -> bool:
        """Return whether the track's claim, if any, is clearly stronger than that of every competitor."""
        claims = self._get_claims(track)
        return all(claims[track] > claims[other] + EXCLUSION_NATS for other in self.find_competitors(track))

    def _get_claims(self, track: int) -> Mapping[int, float]:
        return self._log_odds_by_person.get(self._person_by_track.get(track, ""), {})
