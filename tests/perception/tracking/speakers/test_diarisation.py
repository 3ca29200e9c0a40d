import tracemalloc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soxr

from benchmarks.speaker_scenes import RATE_HZ, run_scene, split_audio
from perception.clock import to_ticks
from perception.common.errors import InputError
from perception.messages import AudioMessage
from perception.tracking.speakers import SpeakerAssociator
from perception.tracking.speakers.clustering import MAX_SPEAKER_COUNT, SpeakerClusterer


def process_messages(messages):
    associator = SpeakerAssociator()
    segments = [segment for message in messages for segment in associator.observe_audio(message)]
    return segments + associator.finish()


def get_intervals(segments):
    return np.array([(segment.start_tick, segment.end_tick) for segment in segments])


def test_a_returning_speaker_keeps_their_id(voices):
    turns = [voices["Gus"][: 3 * RATE_HZ], voices["Omar"][: 3 * RATE_HZ], voices["Gus"][-3 * RATE_HZ :]]
    segments = run_scene(np.concatenate([np.pad(turn, (0, RATE_HZ)) for turn in turns]))
    speakers = [
        {item.speaker for item in segments if item.end_tick // to_ticks(4) == turn} for turn in range(3)
    ]
    assert speakers == [{1}, {2}, {1}]
    assert not any(segment.is_overlapped for segment in segments)
    assert all(first.end_tick <= second.start_tick for first, second in pairwise(segments))


def test_segments_hold_the_samples_of_their_interval_and_arrive_within_a_second(voices):
    associator, delays = SpeakerAssociator(), []
    for message in split_audio(voices["Gus"]):
        for segment in associator.observe_audio(message):
            end = segment.end_tick * RATE_HZ // to_ticks(1)
            np.testing.assert_allclose(
                segment.samples, voices["Gus"][end - len(segment.samples) : end], atol=1e-6
            )
            delays.append(message.tick - segment.end_tick)
    assert len(delays) >= 5
    assert max(delays) <= to_ticks(1.1)


@pytest.mark.parametrize("chunk_s", [0.01, 5])
def test_segments_do_not_depend_on_the_chunk_length(voices, chunk_s):
    samples = voices["Gus"][: 4 * RATE_HZ]
    segments = process_messages(split_audio(samples, chunk_s=chunk_s))
    np.testing.assert_array_equal(get_intervals(segments), get_intervals(run_scene(samples)))


def test_speech_is_found_at_any_rate_and_beside_a_dead_channel(voices):
    samples = np.pad(voices["Gus"][: 2 * RATE_HZ], RATE_HZ)
    stereo = soxr.resample(samples, RATE_HZ, 44_100)[:, None] * [0, 1]
    intervals, expected = (
        get_intervals(process_messages(split_audio(stereo, 44_100))),
        get_intervals(run_scene(samples)),
    )
    np.testing.assert_allclose(intervals.flat[[0, -1]], expected.flat[[0, -1]], atol=to_ticks(0.15))


def test_times_follow_the_stamps_across_a_dropout(voices):
    messages = split_audio(voices["Gus"][: 2 * RATE_HZ])
    expected = get_intervals(process_messages(messages))
    later = [replace(message, tick=message.tick + to_ticks(60)) for message in messages]
    np.testing.assert_array_equal(
        get_intervals(process_messages(messages + later)), np.vstack([expected, expected + to_ticks(60)])
    )


@pytest.mark.parametrize("level", [0, 0.05])
def test_silence_and_noise_give_no_segment(level):
    assert run_scene(np.random.default_rng(0).normal(0, level, 3 * RATE_HZ)) == []


@pytest.mark.parametrize("sample_count", [0, 100, 600, 1200, 4000])
def test_a_very_short_stream_gives_at_most_its_own_samples(voices, sample_count):
    samples = voices["Gus"][np.abs(voices["Gus"]).argmax() :][:sample_count, None]
    segments = process_messages([AudioMessage(samples, RATE_HZ, tick=to_ticks(1))])
    assert sum(len(segment.samples) for segment in segments) <= sample_count


@pytest.mark.parametrize(
    ("samples", "rate_hz", "message"),
    [
        (np.zeros(100), RATE_HZ, r"must have shape \(sample_count, channels\), got \(100,\)"),
        (np.full((100, 1), np.nan), RATE_HZ, "must be finite"),
        (np.zeros((100, 1)), 16, "got 16 Hz"),
    ],
)
def test_invalid_audio_is_refused(samples, rate_hz, message):
    with pytest.raises(InputError, match=message):
        SpeakerAssociator().observe_audio(AudioMessage(samples, rate_hz, tick=0))


def test_the_speaker_who_has_been_silent_longest_is_discarded():
    clusterer, embeddings = SpeakerClusterer(), np.eye(MAX_SPEAKER_COUNT + 1)
    indices = [*range(MAX_SPEAKER_COUNT), 0, MAX_SPEAKER_COUNT, 0, 1]
    speakers = [clusterer.assign_speaker(embeddings[index], 1.5, is_overlapped=False)[0] for index in indices]
    assert speakers[-4:] == [1, MAX_SPEAKER_COUNT + 1, 1, MAX_SPEAKER_COUNT + 2]


@pytest.mark.slow
def test_memory_is_flat(voices):
    associator, sizes = SpeakerAssociator(), []
    tracemalloc.start()
    for repetition in range(50):
        for message in split_audio(voices["Gus"], chunk_s=1):
            associator.observe_audio(replace(message, tick=message.tick + to_ticks(8 * repetition)))
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(sizes[40:]) < max(sizes[30:40]) + 100_000
