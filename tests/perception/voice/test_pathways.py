import tracemalloc

import numpy as np
import pytest
import soxr
from scipy.signal import lfilter

from perception.checker import check_pathway
from perception.common.errors import InputError
from perception.observations import Audio
from perception.voice.paper import MfccPathway
from perception.voice.pathway import SpeakerPathway
from perception.voice.statistics import DURATION_INDEX, StatisticsPathway

parametrize_pathways = pytest.mark.parametrize(
    "pathway_class", [MfccPathway, StatisticsPathway, SpeakerPathway]
)
TIMES_S = np.arange(8 * 16_000) / 16_000
WHITE_NOISE = np.random.default_rng(0).normal(0, 0.01, len(TIMES_S))
NON_SPEECH_SIGNALS = {
    "empty": np.zeros(0),
    "shorter than a frame": np.zeros(100),
    "digital silence": 0 * WHITE_NOISE,
    "dc offset": 0 * WHITE_NOISE + 0.5,
    "white noise": WHITE_NOISE,
    "low-pass noise": lfilter([1], [1, -0.995], WHITE_NOISE),
    "mains hum": 0.1 * np.sin(2 * np.pi * 50 * TIMES_S) + WHITE_NOISE / 10,
    "sawtooth": 0.1 * (50 * TIMES_S % 1),
    "pure tone": 0.3 * np.sin(2 * np.pi * 440 * TIMES_S),
    "noise after silence": WHITE_NOISE * (TIMES_S > 4),
    "noise level step": WHITE_NOISE * (1 + 9 * (TIMES_S > 4)),
}


def split_into_chunks(samples, chunk_size, rate_hz=16_000, *, final=True):
    starts = range(0, len(samples), chunk_size)
    return [
        Audio(samples[start : start + chunk_size], rate_hz, final=final and start == starts[-1])
        for start in starts
    ]


def extract_features(pathway, chunks):
    return [features for audio in chunks for features in pathway.extract(audio, pathway.produces).features]


@parametrize_pathways
def test_satisfies_pathway_contract(pathway_class, synthesise_speech):
    assert check_pathway(pathway_class, split_into_chunks(synthesise_speech(0), 8000)) == []


@parametrize_pathways
@pytest.mark.parametrize("rate_hz", [16_000, 44_100])
def test_features_are_independent_of_chunk_size(pathway_class, rate_hz, synthesise_speech):
    samples = soxr.resample(synthesise_speech(0, string_count=4), 16_000, rate_hz)
    expected = extract_features(pathway_class(), split_into_chunks(samples, len(samples), rate_hz))[-1].values
    for chunk_size in (1013, 48_000):
        actual = extract_features(pathway_class(), split_into_chunks(samples, chunk_size, rate_hz))[-1].values
        # The encoder's state is quantised, which amplifies the resampler's rounding errors.
        relative_tolerance = 1e-2 if pathway_class is SpeakerPathway else 1e-3
        np.testing.assert_allclose(actual, expected, rtol=relative_tolerance, atol=0.02)


@parametrize_pathways
@pytest.mark.parametrize("signal_name", NON_SPEECH_SIGNALS)
def test_silence_and_stationary_noise_produce_no_features(pathway_class, signal_name):
    audio = Audio(NON_SPEECH_SIGNALS[signal_name], 16_000, final=True)
    extraction = pathway_class().extract(audio, pathway_class.produces)
    assert (extraction.features, extraction.why) == ((), "no speech was heard")
    assert not pathway_class().enrol([audio])


@parametrize_pathways
def test_produces_no_features_after_speech_ends(pathway_class, synthesise_speech):
    pathway, noise = pathway_class(), WHITE_NOISE / 20
    speech_then_noise = np.concatenate([synthesise_speech(0), noise[:8000]])
    assert extract_features(pathway, split_into_chunks(speech_then_noise, 4000, final=False))
    assert not extract_features(pathway, split_into_chunks(noise, 4000, final=False))


def test_min_speech_duration_does_not_apply_to_final_chunk(synthesise_speech):
    samples = synthesise_speech(0)[:8000]
    assert not extract_features(MfccPathway(), split_into_chunks(samples, 4000, final=False))
    assert len(extract_features(MfccPathway(), split_into_chunks(samples, 4000))) == 1


@parametrize_pathways
def test_quality_increases_with_duration_and_decreases_with_noise(pathway_class, synthesise_speech):
    def measure_quality(samples):
        return extract_features(pathway_class(), split_into_chunks(samples, len(samples)))[-1].quality

    clean = synthesise_speech(0)[:48_000]
    assert 0 < measure_quality(clean[:8000]) < measure_quality(clean) <= 1
    assert measure_quality(clean + WHITE_NOISE[:48_000]) < measure_quality(clean)


@pytest.mark.parametrize("pathway_class", [StatisticsPathway, SpeakerPathway])
def test_statistics_are_invariant_to_gain_and_dc_offset(pathway_class, synthesise_speech):
    original, attenuated = (
        extract_features(pathway_class(), split_into_chunks(samples, 10**6))[0].values
        for samples in (synthesise_speech(0), 0.1 * synthesise_speech(0) + 0.01)
    )
    np.testing.assert_allclose(attenuated, original, rtol=0.02, atol=0.5)


@parametrize_pathways
def test_memory_use_is_bounded(pathway_class, synthesise_speech):
    def measure_retained_bytes(chunk_count):
        pathway = pathway_class()
        tracemalloc.start()
        for _ in range(chunk_count):
            pathway.extract(Audio(synthesise_speech(0), 16_000), pathway.produces)
        retained_bytes = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return retained_bytes

    assert measure_retained_bytes(30) < 2 * measure_retained_bytes(5)


@pytest.mark.parametrize("pathway_class", [StatisticsPathway, SpeakerPathway])
def test_statistics_decay_with_further_speech(pathway_class, synthesise_speech):
    features = extract_features(pathway_class(), [Audio(synthesise_speech(0), 16_000)] * 20)[-1]
    assert 12 < features.values[0, DURATION_INDEX] < 20  # over 50 s of speech, with a time constant of 15 s


@parametrize_pathways
@pytest.mark.parametrize(
    ("audio", "message"),
    [
        (Audio(np.full(900, np.nan), 16_000), r"Audio\.samples must be finite.*got a peak of nan"),
        (Audio(np.zeros((900, 2)), 16_000), r"Audio\.samples must be one-dimensional.*\(900, 2\)"),
        (Audio(np.zeros(900), 16), r"Audio\.rate_hz.*between 8 and 384 kHz, got 16 Hz"),
    ],
    ids=["nan", "stereo", "sample rate"],
)
def test_rejects_malformed_audio(pathway_class, audio, message):
    with pytest.raises(InputError, match=message):
        pathway_class().extract(audio, pathway_class.produces)
