import os
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

from benchmarks.real_sets import list_gallery_sizes, load_experiment
from perception.common import storage
from perception.common.errors import InputError
from perception.common.model_store import WEIGHTS_VARIABLE
from perception.face.learned import DLIB_RESNET, SFACE, DlibPathway, OnnxPathway
from perception.files.folders import people, read_encounter
from perception.gallery import Gallery
from perception.identification import identify
from perception.observations import Photo
from perception.settings import Settings
from tests.onnx_models import save_face_model, save_model

SHAPE = (1, 3, 112, 112)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("weights")
    save_face_model(directory / SFACE.name)
    save_model(directory / "identity.onnx", SHAPE, [("Identity", {})])
    return directory


@pytest.fixture
def weights_directory(model_directory, monkeypatch):
    monkeypatch.setenv(WEIGHTS_VARIABLE, str(model_directory))
    return model_directory


@pytest.fixture
def dlib_weights():
    if not (Path(os.environ.get(WEIGHTS_VARIABLE, "")) / DLIB_RESNET.name).is_file():
        pytest.skip(f"{WEIGHTS_VARIABLE} does not contain {DLIB_RESNET.name}")


def extract_embedding(pathway, pixels):
    return pathway.extract(Photo(pixels), pathway.produces).features[0].values


def test_model_input_is_rgb_aligned_to_arcface_template_and_mirrored(render_portrait, weights_directory):
    pathway = OnnxPathway(weights="identity.onnx")
    chip = extract_embedding(pathway, render_portrait(x_m=1, head_yaw_rad=0, head_roll_rad=0.3)).reshape(
        SHAPE[1:]
    )
    assert chip == pytest.approx(chip[:, :, ::-1])
    red, _, blue = chip[:, 60:80, 40:70].mean(axis=(1, 2))
    assert red > blue
    pixels = (chip.transpose(1, 2, 0) * 220 / chip.max()).astype(np.uint8)
    padded = np.pad(pixels, ((50, 50), (50, 50), (0, 0)), mode="edge")
    eyes_px = pathway.find_face(padded).points_px[[[33, 133], [362, 263]]].mean(axis=1) - (50 + 50j)
    assert eyes_px == pytest.approx([38.3 + 51.7j, 73.5 + 51.5j], abs=4)


def test_applies_mean_and_scale(tmp_path, render_portrait):
    save_model(tmp_path / "maximum.onnx", SHAPE, [("ReduceMax", {"axes": [2, 3]}), ("Softmax", {"axis": 1})])
    save_model(tmp_path / "sign.onnx", SHAPE, [("Sign", {})])
    pixels, directory = render_portrait(), str(tmp_path)
    assert (extract_embedding(OnnxPathway(folder=directory, weights="sign.onnx", mean=256), pixels) < 0).all()
    halved, quartered = (
        np.diff(
            np.log(
                extract_embedding(OnnxPathway(folder=directory, weights="maximum.onnx", scale=scale), pixels)
            )
        )
        for scale in (200, 400)
    )
    assert halved == pytest.approx(2 * quartered, rel=1e-3)


def test_downloads_pinned_sface_without_directory(model_directory, monkeypatch):
    def download_file(repository, file_name, revision):
        requests.append((repository, file_name, revision))
        return model_directory / "identity.onnx"

    requests = []
    monkeypatch.delenv(WEIGHTS_VARIABLE, raising=False)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download_file)
    assert OnnxPathway(weights="int8.onnx").get_model_files()["face_onnx_weights"].name == "identity.onnx"
    assert requests == [("opencv/face_recognition_sface", "int8.onnx", SFACE.revision)]


def test_reports_missing_or_unusable_weights(render_portrait, tmp_path, capfd):
    (tmp_path / "text.onnx").write_text("not a model")
    save_model(tmp_path / "large.onnx", (1, 3, 224, 224), [("Identity", {})])
    save_model(tmp_path / "nan.onnx", SHAPE, [("Neg", {}), ("Sqrt", {})])
    pixels = render_portrait()
    OnnxPathway().find_face(pixels)
    capfd.readouterr()
    for weights, message in [
        (None, r"2021dec\.onnx does not exist"),
        ("text.onnx", r"text\.onnx is not an ONNX model"),
        ("large.onnx", r"input shape \(1, 3, 112, 112\)"),
        ("nan.onnx", "not finite"),
    ]:
        with pytest.raises(InputError, match=message):
            extract_embedding(OnnxPathway(folder=str(tmp_path), weights=weights), pixels)
    assert not capfd.readouterr().err
    with pytest.raises(InputError, match="scale must be above 0, got 0"):
        OnnxPathway(scale=0)


@pytest.mark.parametrize(
    ("pathway_class", "key", "file"),
    [(OnnxPathway, "face_onnx_weights", SFACE), (DlibPathway, "face_dlib_weights", DLIB_RESNET)],
)
def test_get_model_files_lists_weights_without_loading_them(tmp_path, pathway_class, key, file):
    (tmp_path / file.name).touch()
    assert pathway_class(folder=str(tmp_path)).get_model_files()[key] == tmp_path / file.name


def test_cohort_is_complete_whatever_the_limits_and_embedded_once(weights_directory):
    cohort = OnnxPathway(min_width_px=500).extract_cohort("face_sface")
    assert np.bincount(cohort.labels).tolist() == [2] * 64
    assert OnnxPathway().extract_cohort("face_sface") is cohort


def test_learned_preset_with_weak_model_names_no_stranger(render_portrait, weights_directory):
    gallery = Gallery(Settings.model_validate({"preset": "learned", "modalities": ["face"]}))
    assert [pathway.use for pathway in gallery.spec.pathways.values()] == ["face.onnx"]
    gallery.add("Ada", [Photo(render_portrait(0))])
    gallery = Gallery.from_bytes(gallery.to_bytes())
    assert identify(gallery, [Photo(render_portrait(0))]).evidence[0] > 1
    assert [identify(gallery, [Photo(render_portrait(index))]).person for index in (1, 2, 3)] == [None] * 3


def test_format_1_gallery_is_refitted_and_accepts_new_photos(render_portrait, weights_directory):
    embeddings = np.array(
        [9 * extract_embedding(OnnxPathway(), render_portrait(index)) for index in range(2)]
    )
    unit = {
        "use": "perception.units.embeddings:CosineTemplates",
        "feature": "face_sface",
        "options": {"typical": {"genuine": 0.75, "impostor": 0.2, "sd": 0.12}, "correlation": 0.9},
    }
    header = {
        "settings": {"modalities": ["face"], "methods": {"face": "sface"}},
        "method": {
            "pathways": {"face_sface": {"use": "perception.face.learned:OnnxPathway", "options": {}}},
            "units": {"face_sface_cosine": unit},
        },
        "samples": [[name, name, "face_sface", 1.0, embeddings.shape[1:]] for name in ("Ada", "Ben")],
    }
    arrays = {
        "samples": embeddings.ravel(),
        "columns/face_sface_cosine": np.arange(2),
        "models/face_sface_cosine/templates": embeddings / 9,
        "models/face_sface_cosine/calibration": np.array([30.0, -14.0]),
    }
    gallery = Gallery.from_bytes(storage.pack_arrays(arrays, kind="gallery", version=1, header=header))
    assert identify(gallery, [Photo(render_portrait(1))]).evidence.argmax() == 1
    assert identify(gallery, [Photo(render_portrait(2))]).evidence.max() < 3
    gallery.add("Cy", [Photo(render_portrait(2))])
    assert identify(gallery, [Photo(render_portrait(2))]).evidence.argmax() == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "min_rank1", "min_correct_rate"),
    [
        ("faces_lfw", 0.985, 0.8),
        ("faces_pointing04", 0.83, 0),
        ("faces_orl", 1, 0.97),
        ("faces_yale", 1, 0.85),
    ],
)
def test_dlib_accuracy_and_error_rates(real_data, dlib_weights, dataset, min_rank1, min_correct_rate):
    experiment = load_experiment(dataset, "dlib")
    results = [experiment.run_open_set(size, draws=5) for size in list_gallery_sizes(experiment)]
    assert results[0].rank1 >= min_rank1
    assert results[0].correct_rate >= min_correct_rate
    assert np.nanmax([result.fpir for result in results]) <= 0.01
    assert max(result.rejection_rate for result in results) <= 0.02


@pytest.mark.slow
def test_dlib_does_not_name_strangers_in_an_enrolled_persons_mask(real_data, dlib_weights):
    directory = real_data.parent / "cases" / "face_mask"
    gallery = Gallery(Settings.model_validate({"modalities": ["face"], "methods": {"face": "dlib"}}))
    for name, paths in people(directory / "enroll").items():
        for path in paths:
            gallery.add(name, read_encounter(path))
    paths = sorted(directory.glob("probe/*/*"))
    assert [identify(gallery, read_encounter(path)).person for path in paths] == [None] * 12
