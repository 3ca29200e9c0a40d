import numpy as np
import pytest

from perception.observations import Audio
from perception.voice.encoder import embed_speech
from perception.voice.spaces import load_space
from perception.voice.speech import WINDOW_DURATION_S, SpeechDetector


@pytest.mark.parametrize("gain", [1, 1e-3])
def test_detector_locates_speech_in_noise(gain, synthesise_speech):
    samples = np.random.default_rng(0).normal(0, 1e-3, 6 * 16_000)
    samples[32_000:64_000] += synthesise_speech(0)[:32_000]
    times_s = SpeechDetector().process_chunk(Audio(gain * samples, 16_000)).indices * WINDOW_DURATION_S
    assert (times_s[0], times_s[-1]) == pytest.approx((2, 4), abs=0.4)


def test_embeddings_are_nearest_to_the_same_speaker(synthesise_speech):
    first, second = (
        load_space("embedding").project(
            np.array([embed_speech(synthesise_speech(index, day)) for index in range(3)])
        )
        for day in range(2)
    )
    assert (first @ second.T).argmax(axis=1).tolist() == [0, 1, 2]
