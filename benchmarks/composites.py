"""Composite videos in which photos of people cross, leave and return, and the scoring of their tracks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from perception.clock import to_ticks
from perception.common.arrays import Pixels
from perception.face.alignment import RotatedRoi, to_rgb
from perception.face.search import search_faces
from perception.files.photos import read_photo
from perception.messages import ImageMessage
from perception.scene.results import TrackRecord

_CARD_SCALE = 1.7
_MAX_TIME_ERROR_S = 0.2


def cut_card(path: Path, face_px: int) -> Pixels | None:
    """Return a square around the photo's subject, scaled so that the face is `face_px` high."""
    pixels = read_photo(path).pixels
    faces = search_faces(pixels, subject_only=True)
    if not faces:
        return None
    roi = RotatedRoi(faces[0].box.centre_px, _CARD_SCALE * abs(faces[0].box.edge_px))
    return to_rgb(roi.crop(pixels, round(_CARD_SCALE * face_px)))


@dataclass(frozen=True, eq=False)
class Walker:
    """A person who crosses the frame, leaves it, and returns from that side with the next of `cards`."""

    name: str
    cards: Sequence[Pixels]
    phase: float
    period_s: float
    row: float

    def get_card(self, time_s: float, size: tuple[int, int]) -> tuple[Pixels, complex]:
        """Return the current card and its centre."""
        passes, fraction = divmod(self.phase + 2 * time_s / self.period_s, 1)
        card = self.cards[int(passes) % len(self.cards)]
        column = (1 - fraction if passes % 2 else fraction) * (size[0] + 3 * len(card)) - 1.5 * len(card)
        return card, complex(column, size[1] * self.row + 0.05 * len(card) * np.sin(7 * time_s + self.phase))


@dataclass(frozen=True, eq=False)
class CompositeScene:
    """`walkers` in front of a textured wall, listed from back to front, seen by a camera that sways."""

    walkers: Sequence[Walker]
    size: tuple[int, int] = (1280, 720)
    duration_s: float = 20
    rate_hz: float = 15

    @classmethod
    def draw(
        cls,
        photos: Mapping[str, Sequence[Path]],
        rng: np.random.Generator,
        size: tuple[int, int],
        duration_s: float,
    ) -> CompositeScene:
        walkers = []
        for index, (name, paths) in enumerate(photos.items()):
            face_px = round(size[1] * rng.uniform(0.11, 0.17))
            cards = [card for path in paths[:2] if (card := cut_card(path, face_px)) is not None]
            phase = index % 2 + rng.uniform(0.1, 0.7)
            walkers.append(Walker(name, cards, phase, rng.uniform(12, 20), rng.uniform(0.3, 0.6)))
        return cls(walkers, size, duration_s)

    def iterate_frames(self) -> Iterator[ImageMessage]:
        width, height = self.size
        rng = np.random.default_rng(0)
        wall = cv2.resize(
            rng.integers(70, 190, (9, 20, 3), np.uint8), (width + 200, height), interpolation=cv2.INTER_CUBIC
        )
        for time_s in self._get_times_s():
            sway_px = self._get_sway_px(time_s)
            frame = wall[:, 100 - sway_px : 100 - sway_px + width].copy()
            for walker in self.walkers:
                card, centre = walker.get_card(time_s, self.size)
                left, top = round(centre.real + sway_px - len(card) / 2), round(centre.imag - len(card) / 2)
                target = frame[top : top + len(card), max(left, 0) : max(left + len(card), 0)]
                target[:] = card[:, max(-left, 0) :][:, : target.shape[1]]
            yield ImageMessage(frame, tick=to_ticks(time_s))

    def score_records(self, records: Sequence[TrackRecord], enrolled: Sequence[str]) -> dict[str, int]:
        """Count the visible faces of all frames: right (a stranger is "unknown"), wrong name, or neither."""
        counts = dict.fromkeys(("right", "wrong", "undecided", "rejected", "untracked"), 0)
        boxes = [(record.identity, record.boxes) for record in records if len(record.boxes)]
        for time_s in self._get_times_s():
            for name, centre, face_px in self._iterate_visible_faces(time_s):
                distances = []
                for identity, rows in boxes:
                    row_time_s, x, y, width, height = rows[np.abs(rows[:, 0] - time_s).argmin()]
                    distance = abs(complex(x + width / 2, y + height / 2) - centre)
                    if abs(row_time_s - time_s) <= _MAX_TIME_ERROR_S and distance < 0.6 * face_px:
                        distances.append((distance, identity))
                identity = min(distances, key=lambda entry: entry[0], default=(0, None))[1]
                if identity is None or identity.outcome == "undecided":
                    counts["undecided" if identity else "untracked"] += 1
                elif identity.person is None:
                    counts["rejected" if name in enrolled else "right"] += 1
                else:
                    counts["right" if identity.person == name else "wrong"] += 1
        return counts

    def _get_times_s(self) -> list[float]:
        return (np.arange(round(self.duration_s * self.rate_hz)) / self.rate_hz).tolist()

    def _get_sway_px(self, time_s: float) -> int:
        return round(self.size[0] / 25 * np.sin(1.3 * time_s))

    def _iterate_visible_faces(self, time_s: float) -> Iterator[tuple[str, complex, float]]:
        """Yield the name, centre and size of each face in the frame that is at most a quarter hidden."""
        cards = [walker.get_card(time_s, self.size) for walker in self.walkers]
        for index, (card, centre) in enumerate(cards):
            face_px, column = len(card) / _CARD_SCALE, centre.real + self._get_sway_px(time_s)
            hidden_fraction = (
                sum(
                    np.prod(
                        np.clip((len(front) + face_px) / 2 - np.abs([offset.real, offset.imag]), 0, face_px)
                    )
                    for front, front_centre in cards[index + 1 :]
                    for offset in [front_centre - centre]
                )
                / face_px**2
            )
            if face_px / 2 <= column <= self.size[0] - face_px / 2 and hidden_fraction <= 0.25:
                yield self.walkers[index].name, complex(column, centre.imag), face_px
