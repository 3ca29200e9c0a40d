"""The microphone, which streams speech through a room model, and the voice enrolment protocol."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from perception.clock import TICKS_PER_SECOND, to_ticks
from perception.common.arrays import Array, Floats
from perception.observations import Audio, Observation
from sim.people.population import Person
from sim.people.utterances import generate_enrolment_utterances, generate_utterances
from sim.people.voice_synthesis import RATE_HZ
from sim.scenario.microphone import Acoustics, MicrophoneSettings
from sim.sensors.acoustics import (
    AcousticGeometry,
    compute_diffuse_gain,
    compute_direct_gain,
    compute_noise_gain,
    compute_reflections,
)
from sim.world.scene import Box, Reading, Scene

FULL_SCALE_DB = 100.0
"""The sound pressure level that has an RMS of 1. Samples are clipped to [-1, 1]."""

_ROOM_NOISE_SLOPE_DB_OCTAVE = -5.0  # Hoth spectrum
_DELAY_SAMPLES = 64  # accommodates the pre-ringing of the zero-phase filters
_REFLECTION_UPDATE_DISTANCE_M = 2.0  # of the mouth or the microphone

_LAB_ROOM = Box(centre_m=(0, 0, 1.4), size_m=(6, 5, 2.8))
_LAB_ACOUSTICS = Acoustics(reverberation=0.4, noise=35)


class _AcousticChannel:
    """An overlap-add filter with additive noise, whose direct path can change between blocks."""

    def __init__(
        self,
        settings: MicrophoneSettings,
        acoustics: Acoustics,
        rng: np.random.Generator,
        room: Box,
        max_block_size: int,
    ) -> None:
        self._settings, self._acoustics, self._room = settings, acoustics, room
        self._room_rng, self._noise_rng = rng.spawn(2)
        min_fft_size = max_block_size + round(acoustics.reverberation * RATE_HZ) + 4 * _DELAY_SAMPLES
        self._fft_size = fft.next_fast_len(min_fft_size, real=True)
        self._frequencies_hz = frequencies_hz = fft.rfftfreq(self._fft_size, 1 / RATE_HZ).astype(np.float32)
        self._delay_filter = np.exp(-2j * np.pi * frequencies_hz * (_DELAY_SAMPLES / RATE_HZ)).astype(
            np.complex64
        )
        room_noise = compute_noise_gain(
            frequencies_hz, acoustics.noise, slope_db_octave=_ROOM_NOISE_SLOPE_DB_OCTAVE
        )
        self_noise = compute_noise_gain(frequencies_hz, settings.self_noise, slope_db_octave=0)
        diffuse_gain = compute_diffuse_gain(settings.directivity)
        self._noise_filter = np.hypot(room_noise * diffuse_gain, self_noise).astype(np.float32)
        self._overlap = np.zeros(self._fft_size, np.float32)
        self._reflection_geometry: AcousticGeometry | None = None
        self._reflection_filter: Array = np.zeros(len(frequencies_hz), np.complex64)
        self.process_block(np.zeros(4 * _DELAY_SAMPLES, np.float32), None)  # brings the noise to steady state

    def process_block(self, speech: Floats, geometry: AcousticGeometry | None) -> Floats:
        """Return the microphone signal for a block of dry `speech`. `geometry` is None for silence."""
        white_noise = self._noise_rng.standard_normal(len(speech), np.float32)
        spectrum = fft.rfft(white_noise, self._fft_size) * self._noise_filter
        if geometry is not None:
            direct_gain = compute_direct_gain(geometry, self._settings.directivity, self._frequencies_hz)
            speech_spectrum = fft.rfft(speech * 10 ** (self._acoustics.speech / 20), self._fft_size)
            spectrum += speech_spectrum * (
                direct_gain.astype(np.float32) + self._get_reflection_filter(geometry)
            )
        signal = self._overlap + fft.irfft(spectrum * self._delay_filter, self._fft_size)
        self._overlap = np.concatenate([signal[len(speech) :], np.zeros(len(speech), np.float32)])
        return np.asarray(np.clip(signal[: len(speech)] * 10 ** (-FULL_SCALE_DB / 20), -1, 1))

    def _get_reflection_filter(self, geometry: AcousticGeometry) -> Array:
        """Return the reflections' frequency response, recomputed after a large change of geometry."""
        previous = self._reflection_geometry
        if (
            previous is None
            or np.linalg.norm(geometry.mouth_m - previous.mouth_m) > _REFLECTION_UPDATE_DISTANCE_M
            or np.linalg.norm(geometry.microphone_m - previous.microphone_m) > _REFLECTION_UPDATE_DISTANCE_M
        ):
            self._reflection_geometry = geometry
            response = compute_reflections(
                self._room,
                self._acoustics.reverberation,
                geometry,
                self._settings.directivity,
                self._room_rng,
            )
            self._reflection_filter = fft.rfft(response, self._fft_size)
        return self._reflection_filter


class Microphone:
    """The microphone for one track in one encounter. `room` is the room's interior volume."""

    def __init__(
        self,
        settings: MicrophoneSettings,
        acoustics: Acoustics,
        person: Person,
        rng: np.random.Generator,
        room: Box,
    ) -> None:
        speech_rng, channel_rng = rng.spawn(2)
        self._settings = settings
        self._max_chunk_size = _to_sample_index(to_ticks(settings.chunk)) + 1
        self._channel = _AcousticChannel(settings, acoustics, channel_rng, room, self._max_chunk_size)
        self._utterances = generate_utterances(person, speech_rng)
        self._speech_buffer: Floats = np.zeros(0, np.float32)
        self._speech_intervals: list[range] = []
        self._next_sample_index = 0

    def schedule_speech(self, tick: int, duration_s: float) -> None:
        """Add a speech interval that starts at `tick`, which may be in the future."""
        end_tick = tick + to_ticks(duration_s)
        self._speech_intervals.append(range(_to_sample_index(tick), _to_sample_index(end_tick)))

    def read_chunk(self, scene: Scene) -> Reading:
        """Return the audio between the previous reading and `scene.tick`, limited to the last chunk."""
        end = _to_sample_index(scene.tick)
        start = max(self._next_sample_index, end - self._max_chunk_size)
        self._next_sample_index = end
        if end <= start:
            return Reading("microphone", scene.tick, scene.track, None, "no sound has been recorded yet")
        self._speech_intervals = [interval for interval in self._speech_intervals if interval.stop > start]
        is_speech = np.zeros(end - start, bool)
        for interval in self._speech_intervals:
            is_speech[max(interval.start - start, 0) : interval.stop - start] = True
        speech = np.zeros(end - start, np.float32)
        speech[is_speech] = self._pop_speech_samples(int(is_speech.sum()))
        samples = self._channel.process_block(
            speech, self._compute_geometry(scene) if is_speech.any() else None
        )
        audio = Audio(samples, RATE_HZ, tick=scene.tick, track=scene.track)
        return Reading("microphone", scene.tick, scene.track, audio)

    def _pop_speech_samples(self, count: int) -> Floats:
        while len(self._speech_buffer) < count:
            self._speech_buffer = np.concatenate([self._speech_buffer, next(self._utterances)])
        samples, self._speech_buffer = self._speech_buffer[:count], self._speech_buffer[count:]
        return samples

    def _compute_geometry(self, scene: Scene) -> AcousticGeometry:
        mouth_m = scene.human_model.compute_mouth_position(scene.pose)
        microphone_m = np.array([scene.robot.x_m, scene.robot.y_m, self._settings.height])
        occluded = bool(scene.check_occlusion(microphone_m, mouth_m[None])[0])
        mouth_heading_rad = scene.pose.heading_rad + scene.pose.head_yaw_rad
        return AcousticGeometry(mouth_m, mouth_heading_rad, microphone_m, scene.robot.heading_rad, occluded)


def record_enrolment(
    person: Person, settings: MicrophoneSettings, rng: np.random.Generator
) -> Iterator[list[Observation]]:
    """Yield one recording of digit strings, spoken towards the robot from 1.5 m in a quiet lab."""
    speech_rng, room_rng = rng.spawn(2)
    utterances = generate_enrolment_utterances(person, speech_rng, string_count=settings.enrolment_strings)
    speech = np.concatenate(list(utterances))
    yield list(
        record_speech(speech, settings, _LAB_ACOUSTICS, room_rng, mouth_height_m=0.89 * person.stature_m)
    )


def record_speech(
    speech: Floats,
    settings: MicrophoneSettings,
    acoustics: Acoustics,
    rng: np.random.Generator,
    *,
    mouth_height_m: float,
) -> Iterator[Audio]:
    """Yield chunks of dry `speech` (RMS 1 for an average voice) as recorded from 1.5 m in a lab."""
    x_m, y_m = rng.uniform((-1.5, -1), (-0.5, 1))
    geometry = AcousticGeometry(
        np.array([x_m + 1.5, y_m, mouth_height_m]), np.pi, np.array([x_m, y_m, settings.height]), 0.0
    )
    block_size = min(len(speech), 2 * RATE_HZ)
    channel = _AcousticChannel(settings, acoustics, rng, _LAB_ROOM, block_size)
    for start in range(0, len(speech), block_size):
        samples = channel.process_block(speech[start : start + block_size], geometry)
        end = start + len(samples)
        yield Audio(samples, RATE_HZ, final=end == len(speech), tick=to_ticks(end / RATE_HZ))


def _to_sample_index(tick: int) -> int:
    return tick * RATE_HZ // TICKS_PER_SECOND
