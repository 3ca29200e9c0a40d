import errno
import stat
import sys
import tracemalloc
from unittest import mock

import numpy as np
import pytest

from perception.clock import to_ticks
from perception.common import storage
from perception.common.errors import InputError
from perception.common.migrations import _FORMAT_1_COMPONENT_IDS
from perception.files.audio import read_audio
from perception.gallery import Gallery
from perception.identification import identify
from perception.locations import SAMPLES
from perception.observations import Audio
from perception.pipeline.registry import COMPONENTS
from perception.settings import Settings
from perception.voice.statistics import DURATION_INDEX
from tests.fakes import PLUGIN_SETTINGS, create_gallery, create_settings, create_skeleton


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_saved_gallery_is_private_and_gives_the_same_scores(tmp_path):
    create_gallery(ada=1.6, ben=1.8).save(tmp_path / "gallery")
    result = identify(Gallery.load(tmp_path / "gallery", plugins=["tests.fakes"]), [create_skeleton(1.62)])
    assert result.person == "ada"
    assert result.evidence == pytest.approx([18, 2], abs=1e-3)
    assert stat.S_IMODE((tmp_path / "gallery").stat().st_mode) == 0o600


def test_identification_memory_is_independent_of_recording_length():
    gallery = create_gallery(ada=1.6, ben=1.8).fit()
    long_peak, short_peak = (
        measure_peak_bytes(
            lambda count=count: identify(gallery, (create_skeleton(1.6) for _ in range(count)))
        )
        for count in (2000, 20)
    )
    assert long_peak < short_peak + 100_000


def test_long_enrolment_uses_all_speech_in_bounded_memory():
    gallery, (block, *_) = Gallery(), read_audio(SAMPLES / "enroll" / "Gus" / "speech.flac")
    gallery.add("once", [block])
    blocks = (Audio(block.samples.copy(), block.rate_hz, tick=to_ticks(4 * index)) for index in range(150))
    assert measure_peak_bytes(lambda: gallery.add("long", blocks)) < 150 * block.samples.nbytes / 2
    block_s, *segments_s = (sample.features.values[0, DURATION_INDEX] for sample in gallery.samples)
    assert sum(segments_s) == pytest.approx(150 * block_s, rel=0.1)


def test_forget_gives_the_bytes_of_a_gallery_without_that_person():
    gallery = create_gallery(ada=1.6, ben=1.8, cleo=1.7).fit()
    gallery.forget("ben")
    assert gallery.to_bytes() == create_gallery(ada=1.6, cleo=1.7).to_bytes()


def test_enrolment_is_idempotent():
    gallery = create_gallery(ada=1.6)
    gallery.add("ada", [create_skeleton(1.6)])
    assert gallery.count_recordings() == {"ada": {"body": 1}}


def test_stranger_is_not_named_with_one_person_enrolled():
    assert identify(create_gallery(ada=1.6), [create_skeleton(1.9)]).person is None


def test_exact_tie_names_nobody():
    assert identify(create_gallery(ada=1.6, twin=1.6), [create_skeleton(1.6)]).person is None


def test_detects_any_corrupted_byte():
    content = create_gallery(ada=1.6).to_bytes()
    for index in np.random.default_rng(0).integers(len(content), size=200):
        corrupted = bytearray(content)
        corrupted[index] ^= 0x11
        with pytest.raises(InputError, match="damaged"):
            Gallery.from_bytes(bytes(corrupted))


def test_rejects_a_newer_format():
    with pytest.raises(InputError, match="newer release"):
        Gallery.from_bytes(storage.pack_arrays({}, kind="gallery", version=99, header={}))


def test_full_disk_keeps_the_old_gallery_and_leaves_no_temporary_file(tmp_path):
    create_gallery(ada=1.6).save(tmp_path / "gallery")
    disk_full = OSError(errno.ENOSPC, "No space left on device")
    with mock.patch("os.fsync", side_effect=disk_full), pytest.raises(InputError, match="No space"):
        create_gallery(ben=1.8).save(tmp_path / "gallery")
    assert Gallery.load(tmp_path / "gallery").names == ("ada",)
    assert [path.name for path in tmp_path.iterdir()] == ["gallery"]


def test_class_that_is_not_a_unit_is_not_instantiated(tmp_path):
    unit = {"use": "logging:FileHandler", "feature": "height", "options": {"filename": str(tmp_path / "log")}}
    gallery = Gallery(Settings.model_validate(PLUGIN_SETTINGS | {"units": {"invalid": unit}}))
    with pytest.raises(InputError, match="lacks correlation, fit, score"):
        gallery.add("ada", [create_skeleton(1.6)])
    assert not (tmp_path / "log").exists()


def test_stored_gallery_imports_only_the_plugins_that_the_caller_names(tmp_path, monkeypatch):
    (tmp_path / "site_plugin.py").write_text("from tests.fakes import HeadHeightPathway")
    monkeypatch.syspath_prepend(tmp_path)
    original = Gallery(create_settings(pathways={"head": {"use": "site_plugin:HeadHeightPathway"}}))
    original.add("ada", [create_skeleton(1.6)])
    del sys.modules["site_plugin"]

    gallery = Gallery.from_bytes(original.to_bytes(), plugins=["tests.fakes"])
    assert gallery.count_recordings() == {"ada": {"body": 1}}
    with pytest.raises(InputError, match="pass --plugin site_plugin or"):
        identify(gallery, [create_skeleton(1.6)], gallery.settings)
    assert "site_plugin" not in sys.modules

    gallery = Gallery.from_bytes(original.to_bytes(), plugins=original.settings.plugins)
    assert identify(gallery, [create_skeleton(1.6)]).person == "ada"
    del sys.modules["site_plugin"]


def test_replaced_weights_are_refused_for_scoring_and_enrolment(tmp_path):
    weights = tmp_path / "weights.bin"
    weights.write_bytes(b"first")
    pathway = {"use": "tests.fakes:HeadHeightPathway", "options": {"weights": str(weights)}}
    original = Gallery(create_settings(pathways={"head": pathway}))
    original.add("ada", [create_skeleton(1.6)])
    content = original.to_bytes()
    assert (
        identify(Gallery.from_bytes(content, plugins=["tests.fakes"]), [create_skeleton(1.6)]).person == "ada"
    )

    weights.write_bytes(b"second")
    gallery = Gallery.from_bytes(content, plugins=["tests.fakes"])
    with pytest.raises(InputError, match=r"weights\.bin is not the file that this gallery was enrolled with"):
        identify(gallery, [create_skeleton(1.6)])
    with pytest.raises(InputError, match="is not the file"):
        gallery.add("ben", [create_skeleton(1.8)])


def test_every_released_class_path_migrates_to_a_registered_component():
    assert len(set(_FORMAT_1_COMPONENT_IDS.values()) & set(COMPONENTS)) == 24


def test_unknown_component_id_suggests_the_closest():
    settings = create_settings(pathways={"head": {"use": "face.onx"}})
    with pytest.raises(InputError, match=r"did you mean 'face\.onnx'"):
        Gallery(settings).add("ada", [])
