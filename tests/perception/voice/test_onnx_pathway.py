import numpy as np
import pytest
import soxr

from perception.checker import check_pathway
from perception.common.model_store import WEIGHTS_VARIABLE
from perception.files.audio import read_audio
from perception.gallery import Gallery
from perception.identification import identify
from perception.locations import SAMPLES
from perception.observations import Audio
from perception.settings import Settings
from perception.voice.onnx_pathway import WESPEAKER, OnnxSpeakerPathway, compute_log_mel_energies
from tests.onnx_models import save_speaker_model

RATE_HZ = 16_000


@pytest.fixture(scope="module", autouse=True)
def weights_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("weights")
    save_speaker_model(directory / WESPEAKER.name)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv(WEIGHTS_VARIABLE, str(directory))
        yield


@pytest.fixture(scope="module")
def speech():
    return np.concatenate([audio.samples for audio in read_audio(SAMPLES / "enroll/Gus/speech.flac")])


def split_chunks(samples, chunk_length, rate_hz=RATE_HZ):
    starts = range(0, len(samples), chunk_length)
    return [
        Audio(samples[start : start + chunk_length], rate_hz, final=start == starts[-1]) for start in starts
    ]


def extract_all_features(chunks):
    pathway = OnnxSpeakerPathway()
    return [features for chunk in chunks for features in pathway.extract(chunk, pathway.produces).features]


def test_filterbank_equals_kaldi(speech):
    kaldi = pytest.importorskip("kaldi_native_fbank")
    options = kaldi.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, "hamming", 80
    peer = kaldi.OnlineFbank(options)
    peer.accept_waveform(RATE_HZ, (speech[:RATE_HZ] * 2**15).tolist())
    expected = np.array([peer.get_frame(index) for index in range(peer.num_frames_ready)])
    assert compute_log_mel_energies(speech[:RATE_HZ]) == pytest.approx(expected, abs=0.01)


def test_embedding_does_not_depend_on_chunks_or_gain(speech):
    speech = np.tile(speech, 2)
    (whole,) = extract_all_features(split_chunks(speech, len(speech)))
    streamed = extract_all_features(split_chunks(0.1 * speech, RATE_HZ // 10))
    assert streamed[-1].values == pytest.approx(whole.values, abs=2e-3)
    assert 5 < len(streamed) <= 2 * len(speech) / RATE_HZ + 1
    assert streamed[0].quality < 0.7 < 0.9 < streamed[-1].quality


def test_narrowband_speech_has_low_quality(speech):
    narrowband = soxr.resample(speech, RATE_HZ, 8000)
    assert extract_all_features(split_chunks(narrowband, len(narrowband), 8000))[0].quality < 0.6


def test_silence_gives_reason_and_no_features():
    pathway, silence = OnnxSpeakerPathway(), Audio(np.zeros(RATE_HZ, np.float32), RATE_HZ, final=True)
    assert pathway.extract(silence, pathway.produces).why == "no speech"
    assert pathway.enrol([silence]) == []


def test_meets_pathway_contract(speech):
    assert check_pathway(OnnxSpeakerPathway, split_chunks(speech[: 3 * RATE_HZ], RATE_HZ)) == []


def test_learned_preset_with_weak_model_names_no_stranger():
    gallery = Gallery(Settings.model_validate({"preset": "learned", "modalities": ["voice"]}))
    assert [pathway.use for pathway in gallery.spec.pathways.values()] == ["voice.onnx"]
    gallery.add("Gus", read_audio(SAMPLES / "enroll/Gus/speech.flac"))
    for name in ("Luis", "Omar", "Stranger"):
        result = identify(gallery, read_audio(SAMPLES / "probe" / name / "speech.flac"))
        assert (result.person, list(result.by_modality)) == (None, ["voice"])
    assert OnnxSpeakerPathway().extract_cohort("voice_onnx_embedding").candidates == 40
