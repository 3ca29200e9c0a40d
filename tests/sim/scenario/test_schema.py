import subprocess
import sys
from pathlib import Path

import pytest

from perception.common.errors import InputError
from sim.scenario.load import list_bundled_scenarios, load_scenario
from sim.scenario.schema import Scenario

SCENARIO_YAML = """\
duration: 10 s
deadline: 2 s
world:
  building:
    corridor: {x: [0, 6], y: [-2, 0]}
    rooms:
      lab:
        x: [0, 6]
        y: [0, 6]
        door: {offset: 0}
    furniture:
      desk: {at: [1, 3], size: [1, 1, 0.75]}
  robot:
    at: [3, -1]
    route:
      - to: [3, 0.5]
        name: inside
      - to: [4, 2]
  cast:
    guest:
      room: lab
      onset: {stop: inside}
      start:
        at: [3, 3]
      script:
        - walk: [3, 5]
        - sit: 1 s
        - wait: 1 s
"""


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "line_number", "expected_message"),
    [
        ("room: lab", "room: lap", 21, "unknown room 'lap'; did you mean 'lab'"),
        ("{stop: inside}", "{stop: insid}", 22, "unknown stop 'insid'; did you mean 'inside'"),
        ("{stop: inside}", "{door: hall}", 22, "unknown room 'hall'"),
        ("{stop: inside}", "{door: lab, stop: inside}", 22, "not both"),
        ("to: [4, 2]", "{to: [4, 2], name: inside}", 18, "duplicate waypoint name 'inside'"),
        ("deadline: 2 s", "deadline: 11 s", 2, "after the duration of 10 s"),
        ("deadline: 2 s", "deadline: 9 s", 2, "onset of 'guest' at 2.1 s"),
        ("room: lab", "room: lab\n      sensed_for: 1 s", 2, "not exceed world.cast.guest.sensed_for"),
        ("walk: [3, 5]", "walk: [3, 6]", 26, "in a wall"),
        ("walk: [3, 5]", "walk: [3, {uniform: [4, 5.9]}]", 26, "in a wall"),
        ("walk: [3, 5]", "walk: [3, 9]", 26, "outside the building"),
        ("walk: [3, 5]", "walk: [5.5, -1]", 26, "intersects a wall"),
        ("at: [3, 3]", "at: [1, 3]", 24, "in the furniture 'desk'"),
        ("at: [3, -1]", "at: [1, -1]", 16, "intersects a wall"),
        ("at: [3, -1]", "at: [1, 3]", 14, "in the furniture 'desk'"),
        ("at: [3, -1]", "at: [3, -1]\n    heading: 90", 15, "for degrees, write '30 deg'"),
        ("offset: 0", "offset: 2.8", 10, "does not fit"),
        ("y: [0, 6]", "y: [-1, 6]", 7, "overlaps the corridor"),
        ("y: [0, 6]", "y: [6, 0]", 9, "high at least 1 m above low"),
        ("wait: 1 s", "wiat: 1 s", 28, "did you mean 'wait'"),
        ("wait: 1 s", "{wait: 1 s, speak: 1 s}", 28, "one action per step"),
        ("wait: 1 s", "stand", 28, "such as 'stand: 2 s'"),
        ("wait: 1 s", "wait: {unifrom: [1, 2]}", 28, "did you mean 'uniform'"),
        ("wait: 1 s", "wait: .nan", 28, "expected a time"),
        ("wait: 1 s", "walk: [3, 3]", 28, "is seated"),
        ("sit: 1 s", "stand: 1 s", 27, "already standing"),
        ("walk: [3, 5]", "{walk: [3, 5], sped: 1}", 26, "did you mean 'speed'"),
    ],
)
def test_error_reports_line_and_cause(tmp_path, valid_text, invalid_text, line_number, expected_message):
    path = tmp_path / "scenario.yaml"
    path.write_text(SCENARIO_YAML.replace(valid_text, invalid_text))
    with pytest.raises(InputError) as error_info:
        load_scenario(path)
    assert f"scenario.yaml:{line_number}:" in str(error_info.value)
    assert expected_message in str(error_info.value)


def test_preserves_names_that_resemble_numbers_or_booleans(tmp_path):
    path = tmp_path / "scenario.yaml"
    path.write_text(SCENARIO_YAML.replace("lab", "007").replace("inside", "no"))
    role = load_scenario(path).world.cast["guest"]
    assert (role.room, role.onset.stop) == ("007", "no")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", list_bundled_scenarios())
def test_serialisation_round_trip_preserves_scenario(name):
    scenario = load_scenario(name)
    assert Scenario.model_validate(scenario.model_dump(mode="json")) == scenario


def test_validation_does_not_import_numpy_pybullet_or_simpy():
    code = (
        "import sys; from sim.scenario.load import load_scenario; load_scenario('patrol'); "
        "print(*{'numpy', 'pybullet', 'simpy'} & {*sys.modules})"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=Path(__file__).parents[3]
    )
    assert (result.returncode, result.stdout.strip()) == (0, "")


def test_enumerated_values_are_case_insensitive():
    actual = load_scenario("exp1a_far", ["perception.preset=Adaptive", "perception.modalities=[FACE, Body]"])
    expected = load_scenario(
        "exp1a_far", ["perception.preset=adaptive", "perception.modalities=[face, body]"]
    )
    assert actual == expected


def test_suggests_nested_key_for_key_at_parent_level():
    with pytest.raises(InputError, match=r"did you mean 'binder\.threshold'"):
        load_scenario("exp1a_far", ["perception.threshold=0.5"])
