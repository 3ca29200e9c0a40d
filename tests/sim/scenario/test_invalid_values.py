"""Validation of invalid values at every key of the bundled scenarios."""

import copy
import functools
import operator

import pytest

from perception.common.config.document import ConfigDocument, dump_yaml
from perception.common.errors import InputError
from sim.scenario.load import list_bundled_scenarios, load_scenario
from sim.scenario.schema import Scenario

INVALID_NUMBERS = [-1e9, float("nan"), float("inf"), "3 kg", [["x"]], True]
INVALID_NON_NUMBERS = [[["x"]]]


def iterate_leaves(data, key=()):
    if isinstance(data, dict | list) and data:
        for component, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from iterate_leaves(value, (*key, component))
    else:
        yield key, data


def test_every_invalid_value_gives_single_line_error_with_location(tmp_path):
    tested_patterns, accepted_values = set(), []
    for name in list_bundled_scenarios():
        path = tmp_path / f"{name}.yaml"
        path.write_text(dump_yaml(load_scenario(name).model_dump(mode="json")))
        document = ConfigDocument.read(path)
        for key, value in iterate_leaves(document.data):
            key_pattern = tuple("" if isinstance(component, int) else component for component in key)
            if key_pattern in tested_patterns:
                continue
            tested_patterns.add(key_pattern)
            # The error may cite the enclosing list or distribution.
            expected_locations = {
                document.get_location(key[:length]).label
                for length in range(max(len(key) - 2, 1), len(key) + 1)
            }
            for invalid_value in INVALID_NUMBERS if type(value) in (int, float) else INVALID_NON_NUMBERS:
                data = copy.deepcopy(document.data)
                functools.reduce(operator.getitem, key[:-1], data)[key[-1]] = invalid_value
                try:
                    ConfigDocument(data, document.locations).validate(Scenario)
                    accepted_values.append((key, invalid_value))
                except InputError as error:
                    assert str(error).partition(": ")[0] in expected_locations, (
                        key,
                        invalid_value,
                        str(error),
                    )
                    assert "\n" not in str(error)
    assert len(tested_patterns) > 150
    assert accepted_values == []


@pytest.mark.parametrize(
    "assignment",
    ["population.size=1000000", "trials=1000000", "duration=100 h", "sensors.camera.columns=1000000"],
)
def test_error_for_oversized_value_states_limit(assignment):
    with pytest.raises(InputError, match=r"less than or equal to \d"):
        load_scenario("exp2_body_first", [assignment])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("100 deg", "between 0 and 90.0116 deg, got '100 deg'"),
        ("100", "between 0 and 1.571 rad, got 100; for degrees, write '30 deg'"),
        ("{normal: [80 deg, 10 deg]}", "90.0116 deg, but the distribution can reach 110 deg"),
        ("{uniform: [40 deg, 10 deg]}", "low <= high, got [40 deg, 10 deg]"),
    ],
)
def test_error_for_random_angle_uses_the_typed_unit(value, message):
    with pytest.raises(InputError) as exception_info:
        load_scenario("exp2_body_first", [f"world.light.elevation={value}"])
    assert str(exception_info.value).endswith(message)
