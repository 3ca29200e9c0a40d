from functools import cache, partial

import numpy as np
import pytest
import soxr

from benchmarks.voice_degradations import CHANNELS
from perception.checker import check_unit
from perception.contracts import Enrolment
from perception.observations import Audio
from perception.voice.learned import FusionUnit
from perception.voice.mixture import load_background
from perception.voice.paper import GmmUbm, MfccPathway
from perception.voice.pathway import SpeakerPathway
from perception.voice.spectrum import NARROWBAND_LENGTH
from perception.voice.statistics import COMPONENT_COUNT, HEADER_LENGTH, StatisticsPathway
from perception.voice.supervector import SupervectorUnit, compute_supervectors
from perception.voice.unit import SpeakerUnit
from perception.voice.weights import BACKGROUND_PATH

GALLERY_SIZE = 6
ADAPTIVE_METHODS = [
    (SpeakerPathway, SpeakerUnit),
    (StatisticsPathway, partial(SpeakerUnit, use_embedding=False)),
]
parametrize_adaptive_methods = pytest.mark.parametrize(
    ("pathway_class", "unit_class"), ADAPTIVE_METHODS, ids=["adaptive", "format 1"]
)
parametrize_methods = pytest.mark.parametrize(
    ("pathway_class", "unit_class"),
    [(MfccPathway, GmmUbm), *ADAPTIVE_METHODS],
    ids=["paper", "adaptive", "format 1"],
)


def create_audio(samples, rate_hz=16_000):
    return Audio(soxr.resample(samples, 16_000, rate_hz), rate_hz, final=True)


@pytest.fixture(scope="module")
def create_enrolment(synthesise_speech):
    @cache
    def enrol_person(pathway_class, person_index, rate_hz):
        audio = create_audio(synthesise_speech(person_index, string_count=4), rate_hz)
        return pathway_class().enrol([audio])[0]

    def enrol_people(pathway_class, person_indices=range(GALLERY_SIZE), rate_hz=16_000):
        labels = np.arange(len(person_indices))
        samples = [enrol_person(pathway_class, index, rate_hz) for index in person_indices]
        return Enrolment(samples, labels, labels)

    return enrol_people


def score_probes(pathway_class, unit_class, enrolment, probes):
    unit = unit_class()
    model, candidates = unit.fit(enrolment), np.arange(enrolment.candidates)
    probe_features = (pathway_class().extract(probe, pathway_class.produces).features[0] for probe in probes)
    return np.array([unit.score(model, features, candidates) for features in probe_features])


@parametrize_methods
def test_satisfies_unit_contract(pathway_class, unit_class, create_enrolment):
    assert check_unit(unit_class(), create_enrolment(pathway_class)) == []


@parametrize_methods
@pytest.mark.parametrize(("enrolment_hz", "probe_hz"), [(16_000, 16_000), (16_000, 8000), (8000, 48_000)])
def test_identifies_speakers_across_sessions_and_sample_rates(
    pathway_class, unit_class, enrolment_hz, probe_hz, create_enrolment, synthesise_speech
):
    probes = [create_audio(synthesise_speech(index, day=1), probe_hz) for index in range(GALLERY_SIZE)]
    llrs = score_probes(
        pathway_class, unit_class, create_enrolment(pathway_class, rate_hz=enrolment_hz), probes
    )
    assert llrs.argmax(axis=1).tolist() == list(range(GALLERY_SIZE))
    assert np.median(llrs) < 0 < np.median(llrs.diagonal())


@parametrize_methods
@pytest.mark.parametrize("rate_hz", [44_100, 48_000])
def test_scores_are_invariant_to_resampling(
    pathway_class, unit_class, rate_hz, create_enrolment, synthesise_speech
):
    samples = synthesise_speech(0, day=1)
    probes = [create_audio(samples), create_audio(samples, rate_hz)]
    expected, actual = score_probes(pathway_class, unit_class, create_enrolment(pathway_class), probes)
    np.testing.assert_allclose(actual, expected, atol=0.3)


@parametrize_methods
def test_upsampled_narrowband_audio_scores_as_narrowband(
    pathway_class, unit_class, create_enrolment, synthesise_speech
):
    narrowband = create_audio(synthesise_speech(0, day=1), 8000)
    upsampled = Audio(soxr.resample(narrowband.samples, 8000, 48_000), 48_000, final=True)
    llrs = score_probes(pathway_class, unit_class, create_enrolment(pathway_class), [narrowband, upsampled])
    np.testing.assert_allclose(*llrs, atol=0.3)


@pytest.mark.parametrize("person_indices", [(0,), (1,), (2,), (0, 1, 2), (3, 4, 5)])
def test_impostors_on_the_enrolment_channel_score_below_threshold(
    person_indices, create_enrolment, synthesise_speech
):
    impostors = [create_audio(synthesise_speech(index)) for index in range(GALLERY_SIZE, GALLERY_SIZE + 10)]
    enrolment = create_enrolment(SpeakerPathway, person_indices)
    llrs = score_probes(SpeakerPathway, SpeakerUnit, enrolment, impostors)
    assert llrs.max() < np.log(19 * len(person_indices))


@parametrize_adaptive_methods
@pytest.mark.parametrize("channel", ["telephone", "11 kHz", "comb 0.375 ms", "hum 5 dB", "music 10 dB"])
def test_shared_channel_is_not_identity(pathway_class, unit_class, channel, synthesise_speech):
    rng, labels = np.random.default_rng(0), np.arange(1)
    enrolled, *strangers = (
        create_audio(CHANNELS[channel](synthesise_speech(index), rng)) for index in range(5)
    )
    enrolment = Enrolment(pathway_class().enrol([enrolled]), labels, labels)
    assert score_probes(pathway_class, unit_class, enrolment, strangers).max() < np.log(19)


@parametrize_adaptive_methods
@pytest.mark.parametrize("channel", ["telephone", "MP3", "DC offset", "low-pass 7 kHz", "high-pass 300 Hz"])
def test_mismatched_channel_is_not_a_stranger(
    pathway_class, unit_class, channel, create_enrolment, synthesise_speech
):
    rng = np.random.default_rng(0)
    probes = [create_audio(CHANNELS[channel](synthesise_speech(index, day=1), rng)) for index in range(3)]
    llrs = score_probes(pathway_class, unit_class, create_enrolment(pathway_class), probes)
    assert llrs.diagonal().min() > -np.log(19)


def test_update_equals_fit_and_leaves_the_old_model_unchanged(create_enrolment):
    unit, samples = SpeakerUnit(), create_enrolment(SpeakerPathway).samples
    labels, sessions = np.array([0, 1, 2, 1, 3, 4]), np.arange(6)
    model = unit.fit(Enrolment(samples[:3], labels[:3], sessions[:3]))
    original = {key: array.copy() for key, array in model.items()}
    updated = unit.update(model, Enrolment(samples, labels, sessions), 3)
    for key, expected in unit.fit(Enrolment(samples, labels, sessions)).items():
        np.testing.assert_allclose(updated[key], expected, atol=1e-3)
        np.testing.assert_array_equal(model[key], original[key])


def test_mislabelled_recording_does_not_lower_other_peoples_scores(create_enrolment, synthesise_speech):
    clean = create_enrolment(SpeakerPathway)
    mislabelled = Enrolment([*clean.samples, clean.samples[1]], np.append(clean.labels, 0), np.arange(7))
    probes = [create_audio(synthesise_speech(index, day=1)) for index in range(2, GALLERY_SIZE)]
    expected, actual = (
        score_probes(SpeakerPathway, SpeakerUnit, enrolment, probes).diagonal(2)
        for enrolment in (clean, mislabelled)
    )
    assert (actual > expected - 1).all()


def test_genuine_scores_increase_with_probe_duration(create_enrolment, synthesise_speech):
    def compute_mean_genuine_llr(sample_count):
        probes = [
            create_audio(synthesise_speech(index, day=1)[:sample_count]) for index in range(GALLERY_SIZE)
        ]
        llrs = score_probes(SpeakerPathway, SpeakerUnit, create_enrolment(SpeakerPathway), probes)
        return llrs.diagonal().mean()

    assert compute_mean_genuine_llr(48_000) > compute_mean_genuine_llr(6000) + 1


def test_narrowband_supervector_is_independent_of_high_band(create_enrolment):
    rows = create_enrolment(StatisticsPathway).samples[0].values[:1]
    perturbed_rows = rows.copy()
    perturbed_rows[0, HEADER_LENGTH:].reshape(COMPONENT_COUNT, -1)[:, 1 + NARROWBAND_LENGTH :] += 100
    original, perturbed = (compute_supervectors(load_background(), x)[0] for x in (rows, perturbed_rows))
    is_changed = ~np.isclose(original, perturbed, atol=1e-3)
    assert is_changed.any() and not is_changed[: NARROWBAND_LENGTH * COMPONENT_COUNT].any()


@pytest.mark.parametrize("component_class", [StatisticsPathway, GmmUbm, SupervectorUnit, FusionUnit])
def test_model_files_list_the_background_unless_parameters_replace_it(component_class):
    assert component_class().get_model_files() == {"voice_background": BACKGROUND_PATH}
    assert component_class(parameters=load_background()).get_model_files() == {}
