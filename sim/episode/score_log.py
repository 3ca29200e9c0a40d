"""The score log of one episode: every unit's raw scores for every observation and candidate."""

import io
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from perception.common.arrays import Array, Bools
from perception.common.storage import pack_arrays, unpack_arrays
from perception.pipeline.scores import MatchScores, PathwayInfo, UnitInfo
from sim.episode.previews import SensorPreview
from sim.world.trace import Trace

FILE_KIND = "recording"
FORMAT_VERSION = 2
_TRACE_ARRAYS = ("onset_ticks", "ticks", "robot", "odometry", "people")


@dataclass(frozen=True, eq=False)
class ScoredObservation:
    """A scheduler job for an observation that every unit has already scored against every candidate."""

    pathway: str
    tick: int
    match_scores: Sequence[MatchScores]

    def execute(self, requested_features: Collection[str], active: Bools) -> Sequence[MatchScores]:
        requested = [match for match in self.match_scores if match.unit_info.feature in requested_features]
        if active.all():
            return requested
        masked = (
            replace(match, scores=match.scores * active, scored=match.scored & active) for match in requested
        )
        return [match for match in masked if match.scored.any()]


@dataclass(frozen=True, eq=False)
class ScoreLog:
    """`observations` and `previews` are indexed by role. `codes` holds (tick, text) of each QR code read."""

    pathway_infos: Mapping[str, PathwayInfo]
    observations: Sequence[Sequence[ScoredObservation]]
    previews: Sequence[Sequence[SensorPreview]]
    codes: Sequence[tuple[int, str]]
    trace: Trace

    def to_bytes(self) -> bytes:
        matches_by_unit: dict[str, list[MatchScores]] = {}
        for observation in itertools.chain(*self.observations):
            for match in observation.match_scores:
                matches_by_unit.setdefault(match.unit_info.unit, []).append(match)
        thumbnails = b"".join(preview.thumbnail or b"" for preview in itertools.chain(*self.previews))
        arrays: dict[str, Array] = {name: getattr(self.trace, name) for name in _TRACE_ARRAYS}
        arrays["thumbnails"] = np.frombuffer(thumbnails, np.uint8)
        for unit, matches in matches_by_unit.items():
            arrays[f"scores/{unit}"] = np.stack([match.scores for match in matches])
            arrays[f"coverage/{unit}"] = matches[0].scored
        header = {
            "pathways": {name: asdict(info) for name, info in self.pathway_infos.items()},
            "units": {unit: asdict(matches[0].unit_info) for unit, matches in matches_by_unit.items()},
            "observations": [list(map(_encode_observation, role_log)) for role_log in self.observations],
            "previews": [list(map(_encode_preview, role_log)) for role_log in self.previews],
            "codes": self.codes,
            "events": self.trace.events,
        }
        return pack_arrays(arrays, kind=FILE_KIND, version=FORMAT_VERSION, header=header)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = unpack_arrays(content, kind=FILE_KIND, version=FORMAT_VERSION, source="score log")
        header, arrays = stored.header, stored.arrays
        unit_infos = {unit: UnitInfo(**fields) for unit, fields in header["units"].items()}
        score_rows = {unit: iter(arrays[f"scores/{unit}"]) for unit in unit_infos}
        thumbnails = io.BytesIO(arrays["thumbnails"].tobytes())

        def decode_observation(pathway: str, tick: int, units: list[tuple[str, float]]) -> ScoredObservation:
            match_scores = [
                MatchScores(
                    unit_infos[unit], tick, next(score_rows[unit]), arrays[f"coverage/{unit}"], quality
                )
                for unit, quality in units
            ]
            return ScoredObservation(pathway, tick, match_scores)

        def decode_preview(sensor: str, tick: int, failure_reason: str, byte_count: int) -> SensorPreview:
            return SensorPreview(sensor, tick, failure_reason, thumbnails.read(byte_count) or None)

        return cls(
            pathway_infos={
                name: PathwayInfo(**fields | {"features": tuple(fields["features"])})
                for name, fields in header["pathways"].items()
            },
            observations=[[decode_observation(*row) for row in rows] for rows in header["observations"]],
            previews=[[decode_preview(*row) for row in rows] for rows in header["previews"]],
            codes=[(tick, text) for tick, text in header["codes"]],
            trace=Trace(
                **{name: arrays[name] for name in _TRACE_ARRAYS}, events=tuple(map(tuple, header["events"]))
            ),
        )


def _encode_observation(observation: ScoredObservation) -> tuple[str, int, list[tuple[str, float]]]:
    units = [(match.unit_info.unit, float(match.quality)) for match in observation.match_scores]
    return observation.pathway, observation.tick, units


def _encode_preview(preview: SensorPreview) -> tuple[str, int, str, int]:
    return preview.sensor, preview.tick, preview.failure_reason, len(preview.thumbnail or b"")
