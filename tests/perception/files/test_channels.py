import numpy as np
import pytest
import soundfile
from scipy.signal import butter, sosfilt

from perception.files.audio import read_audio
from perception.files.channels import ChannelSelector
from perception.locations import SAMPLES

SPEECH, RATE_HZ = soundfile.read(SAMPLES / "enroll/Gus/speech.flac", dtype="float32", frames=6 * 16_000)
TIMES_S = np.arange(len(SPEECH)) / RATE_HZ
NOISE = np.random.default_rng(0).normal(scale=SPEECH.std(), size=len(SPEECH))
HUM = SPEECH.std() * sum(np.sin(2 * np.pi * 50 * harmonic * TIMES_S) / harmonic for harmonic in range(1, 20))
BASS = sosfilt(butter(4, 120, fs=RATE_HZ, output="sos"), SPEECH)
FAULTY_CHANNELS = {
    "dead": 0 * SPEECH,
    "constant": 0 * SPEECH + 0.5,
    "loud noise": 2 * NOISE,
    "noise bursts": NOISE * (TIMES_S % 0.5 < 0.2),
    "hum": 2 * HUM,
    "noisy speech": SPEECH + 0.3 * NOISE,
    "speech with hum": SPEECH + HUM,
    "clipped speech": (2 * SPEECH / SPEECH.std()).clip(-1, 1),
    "crosstalk": np.round(SPEECH * 32) / 32_768,
    "subwoofer": 10 * BASS,
}


def read_channels(tmp_path, channels):
    soundfile.write(tmp_path / "a.wav", np.column_stack(channels), RATE_HZ, "FLOAT")
    return np.concatenate([block.samples for block in read_audio(tmp_path / "a.wav")])


def convert_blocks(blocks):
    selector = ChannelSelector(RATE_HZ)
    return [(selector.convert_to_mono(np.column_stack(block)), selector.channel_index) for block in blocks]


@pytest.mark.parametrize("fault", FAULTY_CHANNELS)
@pytest.mark.parametrize("order", [1, -1])
def test_selects_clean_speech_beside_a_faulty_channel(tmp_path, fault, order):
    np.testing.assert_array_equal(read_channels(tmp_path, [SPEECH, FAULTY_CHANNELS[fault]][::order]), SPEECH)


@pytest.mark.parametrize(
    "channels",
    [
        [SPEECH, -SPEECH],
        [SPEECH, np.roll(SPEECH, 6)],
        [(-1) ** index * np.roll(SPEECH, 3 * index) for index in range(16)],
    ],
    ids=["opposite phase", "delay", "array"],
)
def test_equivalent_microphones_give_one_unchanged_channel(tmp_path, channels):
    mono = read_channels(tmp_path, channels)
    assert any(np.array_equal(mono, channel) for channel in channels)


def test_selects_the_dialogue_of_surround_sound(tmp_path):
    music = 0.2 * sum(
        np.sin(2 * np.pi * TIMES_S * ratio * 220 * (1 + TIMES_S // 1 / 8)) for ratio in (1, 1.5, 2)
    )
    channels = [music + 0.2 * SPEECH + 0.1 * NOISE] * 2 + [SPEECH, BASS, 0.1 * NOISE, 0.1 * NOISE[::-1]]
    np.testing.assert_array_equal(read_channels(tmp_path, channels), SPEECH)


def test_selection_is_stable_through_pauses_and_small_differences():
    rng = np.random.default_rng(1)
    blocks = [
        [gain * SPEECH + rng.normal(scale=0.03 * SPEECH.std(), size=len(SPEECH)) for _ in range(3)]
        for gain in (1, 0, 0, 1, 1, 0, 1)
    ]
    assert len({index for _, index in convert_blocks(blocks)}) == 1


def test_selection_made_before_any_speech_does_not_persist():
    blocks = [[HUM + 0.1 * NOISE, 0 * SPEECH], [HUM + SPEECH, SPEECH]]
    assert [index for _, index in convert_blocks(blocks)] == [0, 1]


def test_crossfades_to_another_channel_when_the_selected_one_dies():
    noisy_speech = SPEECH + 0.03 * NOISE
    _, (mono, _) = convert_blocks([[SPEECH, noisy_speech], [0 * SPEECH, noisy_speech]])
    np.testing.assert_allclose(mono[:160], np.linspace(0, 1, 160) * noisy_speech[:160], atol=1e-7)
    np.testing.assert_array_equal(mono[160:], noisy_speech[160:])
