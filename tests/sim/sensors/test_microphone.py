from types import SimpleNamespace

import numpy as np
import pytest

from sim.people.population import draw_person
from sim.people.pose import Pose
from sim.robot.state import RobotState
from sim.scenario.microphone import Acoustics, MicrophoneSettings
from sim.scenario.population import PopulationSettings
from sim.sensors.microphone import FULL_SCALE_DB, Microphone, record_enrolment
from sim.world.scene import Box, Scene

PERSON = draw_person(0, 0, PopulationSettings())
STUB_HUMAN_MODEL = SimpleNamespace(compute_mouth_position=lambda pose: np.array([pose.x_m, pose.y_m, 1.4]))
ROOM = Box((0, 0, 1.5), (10, 6, 3))


def record_audio(
    *, x_m=1.0, heading_rad=np.pi, reverberation=0.0, noise=0.0, speech=(0, 2), settings=None, **scene_fields
):
    """Return 2 s of samples. `speech` is the start tick and the duration in seconds."""
    settings = MicrophoneSettings(**{"self_noise": 0} | (settings or {}))
    acoustics = Acoustics(reverberation=reverberation, noise=noise)
    microphone = Microphone(settings, acoustics, PERSON, np.random.default_rng(0), ROOM)
    microphone.schedule_speech(*speech)
    chunk_ticks = round(settings.chunk * 10_000)
    scenes = (
        Scene(tick, 3, STUB_HUMAN_MODEL, Pose(x_m, 0, heading_rad), **scene_fields)
        for tick in range(chunk_ticks, 20_001, chunk_ticks)
    )
    return np.concatenate([microphone.read_chunk(scene).observation.samples for scene in scenes])


def compute_level_db(samples):
    return 20 * np.log10(samples.std()) + FULL_SCALE_DB


def measure_level_db(**options):
    return compute_level_db(record_audio(**options))


def test_speech_at_1_m_has_the_configured_level():
    assert measure_level_db() == pytest.approx(62, abs=5)


def test_free_field_level_falls_6_db_per_doubling_of_range():
    assert measure_level_db(x_m=2) - measure_level_db(x_m=4) == pytest.approx(6.02, abs=0.05)


def test_reverberation_raises_the_level_of_distant_speech():
    assert measure_level_db(x_m=4, reverberation=0.8) > measure_level_db(x_m=4) + 2


def test_cardioid_attenuates_by_6_db_at_90_degrees():
    on_axis_db, off_axis_db = (
        measure_level_db(robot=RobotState(heading_rad=heading_rad), settings={"directivity": 0.5})
        for heading_rad in (0, np.pi / 2)
    )
    assert on_axis_db - off_axis_db == pytest.approx(6.02, abs=0.05)


@pytest.mark.parametrize(
    "options", [{"heading_rad": 0}, {"check_occlusion": lambda origin, points: np.array([True])}]
)
def test_head_shadow_and_occlusion_attenuate_high_frequencies_most(options):
    reference, attenuated = record_audio(), record_audio(**options)
    broadband_loss_db = compute_level_db(reference) - compute_level_db(attenuated)
    high_pass_loss_db = compute_level_db(np.diff(reference)) - compute_level_db(np.diff(attenuated))
    assert 2 < broadband_loss_db < high_pass_loss_db - 1


def test_signal_is_noise_only_outside_the_speech_interval():
    samples = record_audio(speech=(5000, 1), noise=20)
    before_db, during_db, after_db = map(
        compute_level_db, (samples[:8000], samples[8000:24_000], samples[25_000:])
    )
    assert before_db == pytest.approx(after_db, abs=1.5)
    assert during_db > before_db + 30


def test_speech_is_independent_of_chunk_length():
    short_chunks, long_chunks = (
        record_audio(settings={"chunk": chunk}, reverberation=0.3) for chunk in (0.1, 0.5)
    )
    assert len(short_chunks) == 32_000
    assert compute_level_db(short_chunks - long_chunks) < compute_level_db(short_chunks) - 40


def test_self_noise_has_the_configured_level():
    assert measure_level_db(speech=(0, 0), settings={"self_noise": 50}) == pytest.approx(50, abs=1)


def test_speaker_outside_the_room_is_audible():
    assert 30 < measure_level_db(x_m=9, reverberation=0.5) < 62


def test_enrolment_duration_is_proportional_to_the_string_count():
    def measure_duration_s(string_count):
        settings = MicrophoneSettings(enrolment_strings=string_count)
        (recording,) = record_enrolment(PERSON, settings, np.random.default_rng(0))
        return sum(len(audio.samples) for audio in recording) / 16_000

    assert measure_duration_s(14) / measure_duration_s(7) == pytest.approx(2, rel=0.2)
