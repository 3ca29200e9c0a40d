import math
from dataclasses import replace

import pytest

from perception.common.errors import InputError
from perception.testing import Evidence, Timeline

FACE = Evidence(0.5, "face", [6, -6])


def test_evidence_is_sorted_by_time():
    body = Evidence(0.1, "body", [1, 0])
    timeline = Timeline(2, 0, [FACE, replace(body, time_s=2), body])
    assert [item.time_s for item in timeline.evidence] == [0.1, 0.5, 2]
    assert [timeline.get_arrival_time(name) for name in ("body", "face", "voice")] == [0.1, 0.5, math.inf]


@pytest.mark.parametrize(
    ("parameter", "value"), [("time_s", -1), ("modality", "fase"), ("scores", [math.nan]), ("quality", 0)]
)
def test_evidence_rejects_invalid_argument_and_names_it(parameter, value):
    with pytest.raises(InputError, match=f"^{parameter} must"):
        replace(FACE, **{parameter: value})


@pytest.mark.parametrize(
    ("changes", "parameter"),
    [
        ({"candidate_count": 0}, "candidate_count"),
        ({"candidate_count": 3}, "scores"),
        ({"subject": 2}, "subject"),
        ({"residents": [2]}, "residents"),
        ({"feature_count": 0}, "feature_count"),
        ({"correlation": 2}, "correlation"),
        ({"evidence": [replace(FACE, feature=1)]}, "feature"),
    ],
)
def test_timeline_rejects_invalid_argument_and_names_it(changes, parameter):
    with pytest.raises(InputError, match=f"^{parameter} must"):
        replace(Timeline(2, 0, [FACE]), **changes)
