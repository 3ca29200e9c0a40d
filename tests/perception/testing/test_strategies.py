import importlib
import sys

import pytest
from hypothesis import find, given
from hypothesis import strategies as st

from perception.common.errors import InputError
from perception.common.labels import UNKNOWN
from perception.testing import timelines


@given(timelines())
def test_default_evidence_covers_three_modalities_and_favours_subject(timeline):
    assert {item.modality for item in timeline.evidence} == {"face", "body", "voice"}
    assert timeline.residents == ()
    for item in timeline.evidence:
        assert 0 <= item.time_s <= 3
        assert item.scores[timeline.subject] == max(item.scores) >= 0


@given(
    timelines(
        candidate_count=3,
        modalities=["body", "face"],
        observation_count={"body": 2},
        time_s={"body": 0.25, "face": st.floats(1, 2)},
        strength=4,
        noise={"face": 1},
        stranger=True,
        room=True,
    )
)
def test_parameters_accept_values_strategies_and_mappings(timeline):
    body, face = timeline.evidence[:2], timeline.evidence[2:]
    assert timeline.subject == UNKNOWN
    assert timeline.residents
    assert [(item.time_s, item.modality, item.scores) for item in body] == [(0.25, "body", (-4, -4, -4))] * 2
    assert 1 <= len(face) <= 3
    for item in face:
        assert 1 <= item.time_s <= 2
        assert all(-5 <= score <= -3 for score in item.scores)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [("candidate_count", 0), ("modalities", "face"), ("time_s", {"fase": 0}), ("time_s", -1), ("noise", -1)],
)
def test_rejects_invalid_argument_and_names_it(parameter, value):
    with pytest.raises(InputError, match=f"{parameter} must"):
        find(timelines(**{parameter: value}), bool)


def test_missing_hypothesis_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "hypothesis", None)
    monkeypatch.delitem(sys.modules, "perception.testing")
    with pytest.raises(ModuleNotFoundError, match=r"\[testing\]"):
        importlib.import_module("perception.testing")
