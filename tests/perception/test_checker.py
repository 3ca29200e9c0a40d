import numpy as np
import pytest

from perception.checker import check_pathway, check_unit
from perception.contracts import Extraction, Features
from tests.fakes import HeadHeightPathway, HeightDistanceUnit, create_gallery, create_skeleton


@pytest.fixture
def enrolment():
    return create_gallery(ada=1.6, ben=1.8, cleo=1.61).get_enrolment("height")[0]


def test_valid_plugin_has_no_violations(enrolment):
    assert check_unit(HeightDistanceUnit(), enrolment) == []
    assert check_pathway(HeadHeightPathway, [create_skeleton(1.6), create_skeleton(1.7)]) == []


@pytest.mark.parametrize(
    ("corrupt_scores", "expected"),
    [
        (lambda scores: scores - scores.mean(), "depends on which other candidates"),
        (lambda scores: -scores, "higher must mean more similar"),
        (lambda scores: scores * np.nan, "finite scores"),
        (lambda scores: scores[5], "raised IndexError"),
    ],
)
def test_reports_unit_violations(enrolment, corrupt_scores, expected):
    class FaultyUnit(HeightDistanceUnit):
        def score(self, model, features, candidates):
            return corrupt_scores(super().score(model, features, candidates))

    assert expected in " ".join(check_unit(FaultyUnit(), enrolment))


def test_reports_a_stateful_pathway_that_is_not_cumulative():
    class CountingPathway(HeadHeightPathway):
        call_count = 0

        def extract(self, observation, requested_features):
            self.call_count += 1
            return Extraction(
                tuple(Features(name, np.array([self.call_count])) for name in requested_features)
            )

    assert check_pathway(CountingPathway, [create_skeleton(1.6)] * 2) == [
        "its features depend on earlier observations, so it must set `cumulative`"
    ]
