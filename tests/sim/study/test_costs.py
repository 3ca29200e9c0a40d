import pytest

from perception.common.errors import InputError
from perception.contracts import Extraction
from perception.settings import Settings
from sim.study.cache import Cache
from sim.study.cost_names import check_cost_names
from sim.study.costs import CostProfiler
from tests.fakes import HeadHeightPathway, create_settings

PLUGIN_COSTS = {"pathways": {"head": 0.01}, "features": {"height": 0}, "units": {"nearness": {"fixed": 0.02}}}


class EnrolmentOnlyPathway(HeadHeightPathway):
    """Enrols, but finds nothing in a probe."""

    def enrol(self, observations):
        return HeadHeightPathway().enrol(observations)

    def extract(self, observation, requested_features):
        return Extraction()


class FailingPathway(HeadHeightPathway):
    def extract(self, observation, requested_features):
        raise ValueError("unexpected joints")


def complete_costs(settings):
    return CostProfiler(Cache(real_people=False)).complete_costs(settings).costs


def test_missing_costs_are_profiled_once_and_listed_costs_are_kept(caplog):
    settings = create_settings(costs={"pathways": {"head": 0.25}})
    costs = complete_costs(settings)
    assert costs.pathways["head"] == 0.25
    assert costs.units["nearness"].fixed > 0 and "height" in costs.features
    assert "lacks features.height, units.nearness" in caplog.text
    assert complete_costs(settings) == costs


def test_complete_cost_model_is_unchanged_and_silent(caplog):
    settings = create_settings(costs=PLUGIN_COSTS)
    assert (complete_costs(settings), caplog.text) == (settings.costs, "")


@pytest.mark.parametrize("class_name", ["EnrolmentOnlyPathway", "FailingPathway"])
def test_component_that_cannot_be_profiled_is_refused(class_name):
    settings = create_settings(pathways={"head": {"use": f"tests.sim.study.test_costs:{class_name}"}})
    with pytest.raises(InputError, match=r"units\.nearness.*python -m perception profile PEOPLE_DIR"):
        complete_costs(settings)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (Settings(costs={"pathways": {"face_adaptve": 1}}), "pathways.face_adaptive"),
        (create_settings(costs={"units": {"nearnes": {"fixed": 1}}}), "units.nearness"),
        (create_settings(costs={"pathways": {"nearness": 1}}), "units.nearness"),
    ],
)
def test_misspelt_or_misplaced_cost_is_refused(settings, expected):
    with pytest.raises(InputError, match=f"did you mean 'perception.costs.{expected}'"):
        check_cost_names(settings)


def test_cost_of_another_scenarios_component_is_reported_but_accepted(caplog):
    pathway_costs = {"head": 0.01, "head2": 0.01, "face_paper": 1}
    complete_costs(create_settings(costs=PLUGIN_COSTS | {"pathways": pathway_costs}))
    assert "Ignoring the costs of pathways.head2:" in caplog.text
