import importlib.metadata
import sys
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest

from perception.common.errors import InputError
from sim.study import cache_keys
from sim.study.cache_keys import compute_gallery_key, compute_sensing_key, list_sensing_sources
from tests.sim.study.factories import create_scenario

PLUGIN_SOURCE = """
from pathlib import Path

from tests.fakes import HeightDistanceUnit


class FirstUnit(HeightDistanceUnit):
    def get_model_files(self):
        return {"weights": Path(__file__).with_name(f"{type(self).__name__}.bin")}


class SecondUnit(FirstUnit):
    pass
"""


@pytest.fixture
def plugin_scenario(tmp_path, monkeypatch):
    """A scenario with two plug-in units, whose source and weights are in `tmp_path`."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "weighted_units.py").write_text(PLUGIN_SOURCE)
    class_names = ("FirstUnit", "SecondUnit")
    for name in class_names:
        (tmp_path / f"{name}.bin").write_bytes(b"initial")
    yield create_scenario(
        *(
            f"perception.units.{name}={{use: 'weighted_units:{name}', feature: face_gabor}}"
            for name in class_names
        )
    )
    sys.modules.pop("weighted_units", None)


@pytest.mark.parametrize(
    ("assignment", "invalidates_sensing", "invalidates_gallery"),
    [
        ("perception.binder.threshold=0.5", False, False),
        ("deadline=2", False, False),
        ("population.visitors=0.5", False, False),
        ("trials=9", False, False),
        ("seed=5", True, False),
        ("world.light.level=5", True, False),
        ("sensors.camera.rate=10", True, False),
        ("sensors.camera.fov=40 deg", True, True),
        ("population.seed=5", True, True),
        ("perception.preset=adaptive", True, True),
    ],
)
def test_setting_invalidates_only_dependent_stages(assignment, invalidates_sensing, invalidates_gallery):
    original, changed = create_scenario(), create_scenario(assignment)
    assert (compute_sensing_key(changed) != compute_sensing_key(original)) == invalidates_sensing
    assert (
        compute_gallery_key(changed, "face") != compute_gallery_key(original, "face")
    ) == invalidates_gallery


def test_skin_rate_invalidates_the_touch_gallery():
    changed = create_scenario("sensors.skin.rate=20")
    assert compute_gallery_key(changed, "touch") != compute_gallery_key(create_scenario(), "touch")


def test_editing_plugin_source_invalidates_the_cache(plugin_scenario, tmp_path, monkeypatch):
    original_key = compute_sensing_key(plugin_scenario)
    (tmp_path / "weighted_units.py").write_text(PLUGIN_SOURCE + "VERSION = 2\n")
    key_with_stale_import = compute_sensing_key(plugin_scenario)
    monkeypatch.setattr(cache_keys, "_initial_plugin_digests", {})  # as in a new process
    assert len({original_key, key_with_stale_import, compute_sensing_key(plugin_scenario)}) == 3


@pytest.mark.parametrize("file_name", ["FirstUnit.bin", "SecondUnit.bin"])
def test_replacing_plugin_weights_invalidates_the_cache(plugin_scenario, tmp_path, file_name):
    def compute_keys():
        return {compute_gallery_key(plugin_scenario, "face"), compute_sensing_key(plugin_scenario)}

    original_keys = compute_keys()
    assert compute_keys() == original_keys
    (tmp_path / file_name).write_bytes(b"retrained")
    assert compute_keys().isdisjoint(original_keys)


@pytest.mark.parametrize(("module", "message"), [("absent", "no module named"), ("__main__", "in a module")])
def test_rejects_plugin_that_workers_cannot_import(module, message):
    with pytest.raises(InputError, match=message):
        compute_sensing_key(create_scenario(f"perception.units.a={{use: '{module}:A', feature: face_gabor}}"))


def test_missing_pybullet_raises_input_error(monkeypatch):
    def raise_not_found(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(importlib.metadata, "version", raise_not_found)
    with pytest.raises(InputError, match="PyBullet is not installed"):
        compute_sensing_key(create_scenario())


def test_code_digest_covers_every_module_that_sensing_imports():
    graph = grimp.build_graph("perception", "sim", cache_dir=None)
    entry_points = {"sim.episode.enrolment", "sim.episode.sensing", "sim.study.trial_design"}
    for package in (
        "perception.face",
        "perception.body",
        "perception.voice",
        "perception.touch",
        "perception.units",
    ):
        entry_points |= graph.find_descendants(package)  # imported by name, through the registry
    entry_points |= graph.find_descendants("sim.sensors")
    modules = entry_points.union(*map(graph.find_upstream_modules, entry_points))
    paths = {Path(find_spec(module).origin).resolve() for module in modules}
    assert paths - set(list_sensing_sources()) == set()
