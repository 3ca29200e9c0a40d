import tracemalloc

import av
import numpy as np
import pytest
import soundfile

from perception.common.errors import InputError
from perception.files import audio_decoding
from perception.files.audio import AUDIO_SUFFIXES, read_audio


def create_tone(rate_hz, duration_s=1.0):
    return 0.5 * np.sin(2 * np.pi * 300 * np.arange(round(duration_s * rate_hz)) / rate_hz)


def encode_tone(path, codec, *, duration_s=5, rate_hz=48_000, layout="mono", options=None):
    frame = av.AudioFrame.from_ndarray(create_tone(rate_hz, duration_s)[None], "dbl", "mono")
    frame.sample_rate, frame.pts = rate_hz, 0
    with av.open(path, "w", container_options=options) as container:
        stream = container.add_stream(codec, rate=rate_hz, layout=layout)
        stream.codec_context.bit_rate = 64_000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def read_samples(path):
    return np.concatenate([block.samples for block in read_audio(path)])


def compute_peak_frequency_hz(samples, rate_hz):
    return np.abs(np.fft.rfft(samples)).argmax() * rate_hz / len(samples)


@pytest.mark.parametrize(
    ("file_name", "rate_hz", "subtype", "channel_count"),
    [
        ("a.wav", 8000, "PCM_16", 1),
        ("A.WAV", 44_100, "PCM_24", 2),
        ("naïve 声.flac", 48_000, "PCM_24", 2),
        ("a.wav", 16_000, "FLOAT", 4),
        ("a.wav", 8000, "PCM_32", 64),
        ("a.wav", 384_000, "DOUBLE", 1),
        ("a.aiff", 22_050, "PCM_16", 3),
        ("a.au", 11_025, "PCM_16", 1),
        ("a.caf", 16_000, "FLOAT", 9),
        ("latin-1 \udce9.w64", 16_000, "PCM_16", 1),
    ],
)
def test_reads_mono_at_the_file_sample_rate(tmp_path, file_name, rate_hz, subtype, channel_count):
    tone = create_tone(rate_hz)
    with (tmp_path / file_name).open("wb") as file:
        soundfile.write(file, np.tile(tone[:, None], channel_count), rate_hz, subtype)
    (audio,) = read_audio(tmp_path / file_name)
    assert audio.rate_hz == rate_hz
    np.testing.assert_allclose(audio.samples, tone, atol=1e-4)


@pytest.mark.parametrize(("duration_s", "ticks"), [(9, [40_000, 80_000, 90_000]), (8, [40_000, 80_000])])
def test_yields_blocks_and_marks_the_last_as_final(tmp_path, duration_s, ticks):
    soundfile.write(tmp_path / "a.wav", create_tone(8000, duration_s), 8000)
    blocks = list(read_audio(tmp_path / "a.wav"))
    assert [(block.tick, block.final) for block in blocks] == [(tick, tick == ticks[-1]) for tick in ticks]


@pytest.mark.parametrize(
    ("write_file", "message"),
    [
        (lambda path: None, "cannot be read"),
        (lambda path: path.write_bytes(b""), "cannot be read as audio"),
        (lambda path: path.write_text("not sound at all"), "cannot be read as audio"),
        (lambda path: soundfile.write(path, np.zeros(0), 8000), "contains no audio samples"),
        (lambda path: soundfile.write(path, np.zeros(9), 100), "sample rate.*got 100 Hz"),
        (lambda path: soundfile.write(path, np.zeros((9, 65)), 8000), "65 channels"),
        (lambda path: soundfile.write(path, np.full(9, np.nan), 8000, "FLOAT"), "must be finite"),
    ],
)
def test_invalid_file_error_names_path_and_cause(tmp_path, write_file, message):
    write_file(tmp_path / "invalid.wav")
    with pytest.raises(InputError, match=f"invalid.wav.*{message}"):
        list(read_audio(tmp_path / "invalid.wav"))


@pytest.mark.parametrize("layout", ["mono", "stereo"])
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        (".m4a", "aac"),
        (".m4a", "alac"),
        (".mp4", "aac"),
        (".3gp", "aac"),
        (".aac", "aac"),
        (".webm", "libopus"),
        (".opus", "libopus"),
        (".mka", "flac"),
        (".mp3", "libmp3lame"),
        (".mp2", "mp2"),
        (".wma", "wmav2"),
        (".ac3", "ac3"),
        (".eac3", "eac3"),
        (".wv", "wavpack"),
    ],
)
def test_decodes_compressed_formats_silently(tmp_path, capfd, suffix, codec, layout):
    samples = read_samples(encode_tone(tmp_path / f"a{suffix}", codec, duration_s=1, layout=layout))
    assert suffix in AUDIO_SUFFIXES
    assert len(samples) / 48_000 == pytest.approx(1, abs=0.06)
    assert compute_peak_frequency_hz(samples, 48_000) == pytest.approx(300, abs=1)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("suffix", "subtype"), [(".ogg", "VORBIS"), (".wav", "ULAW"), (".wav", "GSM610"), (".wav", "IMA_ADPCM")]
)
def test_decodes_codecs_of_another_encoder(tmp_path, suffix, subtype):
    soundfile.write(tmp_path / f"a{suffix}", create_tone(8000), 8000, subtype)
    assert compute_peak_frequency_hz(read_samples(tmp_path / f"a{suffix}"), 8000) == pytest.approx(300, abs=1)


@pytest.mark.parametrize(
    ("magic", "frame", "rate_hz"),
    [(b"#!AMR\n", b"\x3c" + bytes(31), 8000), (b"#!AMR-WB\n", b"\x44" + bytes(60), 16_000)],
)
def test_decodes_amr_frames_of_20_ms(tmp_path, magic, frame, rate_hz):
    (tmp_path / "a.amr").write_bytes(magic + 50 * frame)
    (audio,) = read_audio(tmp_path / "a.amr")
    assert (audio.rate_hz, len(audio.samples)) == (rate_hz, rate_hz)


@pytest.mark.parametrize("declared_size", [0, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_reads_streamed_wav_of_unknown_length(tmp_path, declared_size):
    soundfile.write(tmp_path / "a.wav", create_tone(8000), 8000)
    content = bytearray((tmp_path / "a.wav").read_bytes())
    content[4:8] = content[40:44] = declared_size.to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_allclose(read_samples(tmp_path / "a.wav"), create_tone(8000), atol=1e-4)


def write_flac(path, declared_sample_count):
    soundfile.write(path, create_tone(8000), 8000)
    content = bytearray(path.read_bytes())
    content[22:26] = declared_sample_count.to_bytes(4)  # the low bits of STREAMINFO's sample count
    path.write_bytes(content)
    return path


def test_reads_streamed_flac_of_unknown_length(tmp_path):
    np.testing.assert_allclose(read_samples(write_flac(tmp_path / "a.flac", 0)), create_tone(8000), atol=1e-4)


def test_rejects_excessive_declared_duration_before_decoding(tmp_path):
    with pytest.raises(InputError, match="exceeds the limit of 24 hours"):
        next(read_audio(write_flac(tmp_path / "a.flac", 25 * 3600 * 8000)))


def test_limits_the_duration_of_a_stream_of_unknown_length(tmp_path, monkeypatch):
    monkeypatch.setattr(audio_decoding, "MAX_DURATION_HOURS", 0.5 / 3600)
    with pytest.raises(InputError, match="the duration exceeds the limit"):
        read_samples(write_flac(tmp_path / "a.flac", 0))


def test_concatenated_mp3_files_are_resampled_to_the_first_rate(tmp_path):
    first = encode_tone(tmp_path / "a.mp3", "libmp3lame", duration_s=2, rate_hz=32_000)
    second = encode_tone(tmp_path / "b.mp3", "libmp3lame", duration_s=2, layout="stereo")
    first.write_bytes(first.read_bytes() + second.read_bytes())
    samples = read_samples(first)
    assert len(samples) / 32_000 == pytest.approx(4, abs=0.15)
    assert compute_peak_frequency_hz(samples[-32_000:], 32_000) == pytest.approx(300, abs=1)


def test_reads_webm_whose_timestamps_skip_a_muted_interval(tmp_path):
    with (
        av.open(encode_tone(tmp_path / "a.webm", "libopus")) as source,
        av.open(tmp_path / "b.webm", "w") as copy,
    ):
        stream = copy.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux():
            if packet.pts is not None and not 1 <= packet.pts * packet.time_base < 3:
                packet.stream = stream
                copy.mux(packet)
    assert len(read_samples(tmp_path / "b.webm")) / 48_000 == pytest.approx(3, abs=0.05)


def test_ignores_tags_that_are_not_utf_8(tmp_path):
    with soundfile.SoundFile(tmp_path / "a.wav", "w", 8000, 1) as file:
        file.title = "Jose"
        file.write(create_tone(8000))
    (tmp_path / "a.wav").write_bytes((tmp_path / "a.wav").read_bytes().replace(b"Jose", b"Jos\xe9"))
    assert len(read_samples(tmp_path / "a.wav")) == 8000


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        (".wav", "pcm_s16le", None),
        (".aiff", "pcm_s16be", None),
        (".flac", "flac", None),
        (".mp3", "libmp3lame", None),
        (".m4a", "aac", None),
        (".m4a", "aac", {"movflags": "faststart"}),
        (".webm", "libopus", None),
    ],
)
def test_truncated_file_gives_one_message(tmp_path, capfd, suffix, codec, options):
    path = encode_tone(tmp_path / f"a{suffix}", codec, duration_s=2, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=rf"a\{suffix}: .*truncated"):
        read_samples(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("suffix", "codec"), [(".flac", "flac"), (".mp3", "libmp3lame"), (".m4a", "aac"), (".opus", "libopus")]
)
def test_damaged_file_gives_one_message(tmp_path, capfd, suffix, codec):
    path = encode_tone(tmp_path / f"a{suffix}", codec, duration_s=4)
    content = bytearray(path.read_bytes())
    size = len(content) // 5
    content[2 * size : 3 * size] = np.random.default_rng(0).bytes(size)
    path.write_bytes(content)
    with pytest.raises(InputError, match=rf"a\{suffix}: .*damaged"):
        read_samples(path)
    assert capfd.readouterr().err == ""


def test_playlist_does_not_open_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", create_tone(8000), 8000)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile a.wav\n")
    with pytest.raises(InputError, match="cannot be read as audio"):
        read_samples(tmp_path / "list.wav")


def test_memory_does_not_grow_with_the_duration(tmp_path):
    peak_sizes = []
    for duration_s in (20, 200):
        soundfile.write(tmp_path / "a.wav", np.tile(create_tone(8000)[:, None], (duration_s, 2)), 8000)
        tracemalloc.start()
        assert sum(len(block.samples) for block in read_audio(tmp_path / "a.wav")) == 8000 * duration_s
        peak_sizes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_sizes[1] < 1.5 * peak_sizes[0]
