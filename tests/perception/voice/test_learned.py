import numpy as np
import pytest

from perception.common.errors import InputError
from perception.observations import Audio
from perception.voice.learned import ResemblyzerPathway, load_checkpoint
from perception.voice.statistics import STATISTICS_LENGTH
from perception.voice.weights import BACKGROUND_PATH, RESEMBLYZER_PATH


def test_uses_the_bundled_weights_by_default():
    assert ResemblyzerPathway().get_model_files()["voice_encoder"] == RESEMBLYZER_PATH


def test_rejects_directory_without_weights(tmp_path, synthesise_speech):
    with pytest.raises(InputError, match=r"pretrained\.pt does not exist"):
        ResemblyzerPathway(folder=str(tmp_path)).enrol([Audio(synthesise_speech(0), 16_000)])


def test_lists_model_files_without_loading_the_weights(tmp_path):
    (tmp_path / "pretrained.pt").write_text("not a checkpoint")
    assert ResemblyzerPathway(folder=str(tmp_path)).get_model_files() == {
        "voice_background": BACKGROUND_PATH,
        "voice_resemblyzer_weights": tmp_path / "pretrained.pt",
    }


@pytest.mark.slow
def test_rejects_invalid_checkpoint(tmp_path):
    (tmp_path / "pretrained.pt").write_text("no weights here")
    with pytest.raises(InputError, match="is not a checkpoint of Resemblyzer's"):
        load_checkpoint(str(tmp_path))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Environment variable TORCH")
def test_embedding_matches_reference_implementation(synthesise_speech, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # its checkpoint predates Torch's zip format
    resemblyzer = pytest.importorskip("resemblyzer")
    reference_encoder = resemblyzer.VoiceEncoder("cpu", verbose=False)
    pathway, samples = ResemblyzerPathway(), synthesise_speech(0)[:26_000]
    expected = reference_encoder.embed_utterance(resemblyzer.normalize_volume(samples, -30))
    segments = pathway.create_detector().process_recording([Audio(samples, 16_000)])
    actual = pathway.compute_statistics(segments)[STATISTICS_LENGTH:]
    assert actual @ expected / np.linalg.norm(actual) > 0.97
