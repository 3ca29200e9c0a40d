"""ROS bags as sensor messages: containers, topics, clocks, audio and damage."""

from dataclasses import replace

import numpy as np
import pytest

from perception.common.errors import InputError
from perception.files.ros import storage
from perception.files.ros.records import AUDIO_INFO, Deserialiser, Record, Topic
from perception.files.sources import is_recording_source
from perception.messages import AudioMessage, DepthMessage, ImageMessage
from tests.media import (
    BAG_START_NS,
    RosFactory,
    create_frames,
    create_tones,
    encode_pcm,
    get_frame_index,
    read_source,
    select_messages,
    write_bag,
    write_ros_messages,
    write_video,
)

FACTORY = RosFactory()
FRAMES = create_frames(60)
COLOUR = FACTORY.create_image(FRAMES[0])
JPEG = FACTORY.create_compressed_image(FRAMES[0])
GREY = FACTORY.create_image(FRAMES[0][..., 0], encoding="mono8")
DEPTH = FACTORY.create_image(np.full((48, 64), 2000, np.uint16), encoding="16UC1", frame_id="depth")
SMALL_DEPTH = FACTORY.create_image(np.full((24, 32), 2000, np.uint16), encoding="16UC1", frame_id="depth")
AUDIO = FACTORY.create_audio(bytes(2048))
CONTAINERS = [
    ("scene.bag", {}),
    ("scene.bag", {"compression": "lz4"}),
    ("scene", {"storage": "mcap"}),
    ("scene", {"storage": "mcap", "compression": "storage"}),
    ("scene", {"storage": "sqlite3"}),
]


def read_entries(tmp_path, entries, **options):
    return read_source(
        write_ros_messages(tmp_path / "bag", sorted(entries, key=lambda entry: entry[0])), **options
    )


def read_topics(tmp_path, messages_by_topic, **options):
    return read_entries(tmp_path, [(0, *item) for item in messages_by_topic.items()], **options)


def create_audio_entries(payload, byte_rate, size=2048):
    """Return AudioData entries, each received when its last byte was captured."""
    return [
        ((offset + size) / byte_rate, "/audio", FACTORY.create_audio(payload[offset : offset + size]))
        for offset in range(0, len(payload), size)
    ]


def join_samples(messages):
    return np.concatenate([message.samples for message in select_messages(messages, AudioMessage)])


def find_peak_hz(messages):
    samples = join_samples(messages)[:, 0]
    return np.abs(np.fft.rfft(samples - samples.mean())).argmax() * messages[0].rate_hz / len(samples)


def find_storage_file(path):
    return path if path.is_file() else next(entry for entry in path.iterdir() if entry.suffix != ".yaml")


@pytest.mark.parametrize(
    ("name", "options"), [*CONTAINERS, ("scene", {"storage": "sqlite3", "compression": "file"})]
)
def test_every_container_gives_the_scene(tmp_path, name, options):
    samples, depths_m = create_tones(1, (300, 500)), [np.full((48, 64), 1.5)] * 15
    path = write_bag(tmp_path / name, FRAMES[:15], samples=samples, depths_m=depths_m, focal_px=50, **options)
    for source_path in {path} if options.get("compression") == "file" else {path, find_storage_file(path)}:
        source, messages = read_source(source_path)
        assert is_recording_source(source_path)
        assert (source.warnings, source.start_time_ns) == ([], BAG_START_NS)
        assert source.duration_s == pytest.approx(1)
        assert [message.tick for message in messages] == sorted(message.tick for message in messages)
        frames = [message for message in messages if not isinstance(message, AudioMessage)]
        assert [type(frame) for frame in frames] == [DepthMessage, ImageMessage] * 15
        assert [frame.tick for frame in frames[1::2]] == [round(index * 1e4 / 15) for index in range(15)]
        np.testing.assert_array_equal([frame.pixels for frame in frames[1::2]], FRAMES[:15])
        assert (frames[0].depth_m[0, 0], frames[1].intrinsics.focal_px) == (1.5, (50, 50))
        np.testing.assert_allclose(join_samples(messages), samples, atol=2**-15)
        assert messages[-1].tick == 10_000


@pytest.mark.parametrize(
    ("topics", "expected"),
    [
        ({"/cam/image": COLOUR, "/cam/image/compressed": JPEG}, {"/cam/image"}),
        (
            {"/cam/color/image": COLOUR, "/cam/infra1/image": GREY, "/cam/infra2/image": GREY},
            {"/cam/color/image"},
        ),
        ({"/cam/image": GREY, "/humans/faces/f1/cropped": COLOUR}, {"/cam/image"}),
        ({"/depth_camera/rgb": COLOUR, "/depth_camera/depth/colorized": COLOUR}, {"/depth_camera/rgb"}),
        ({"/cam/rgb": COLOUR, "/cam/ir": DEPTH, "/cam/depth": DEPTH}, {"/cam/rgb", "/cam/depth"}),
        ({"/head/rgb": COLOUR, "/wrist/depth": DEPTH}, {"/head/rgb"}),
        ({"/cam/rgb": COLOUR, "/cam/depth": SMALL_DEPTH}, {"/cam/rgb"}),
        (
            {
                "/cam/color/image": COLOUR,
                "/cam/depth/image": DEPTH,
                "/cam/aligned_depth_to_color/image": DEPTH,
            },
            {"/cam/color/image", "/cam/aligned_depth_to_color/image"},
        ),
        ({"/audio": AUDIO, "/audio_stamped": FACTORY.create_audio(bytes(2048), 0)}, {"/audio_stamped"}),
    ],
)
def test_topics_are_found(tmp_path, topics, expected):
    assert {message.sensor for message in read_topics(tmp_path, topics)[1]} == expected


def test_complete_transport_is_preferred_to_a_throttled_one(tmp_path):
    entries = [
        (time_s, "/image/compressed", FACTORY.create_compressed_image(FRAMES[0], time_s)) for time_s in (0, 1)
    ]
    messages = read_entries(tmp_path, [(0, "/image", COLOUR), *entries])[1]
    assert [message.sensor for message in messages] == ["/image/compressed"] * 2


@pytest.mark.parametrize(
    ("topics", "options", "expected"),
    [
        ({"/left": COLOUR, "/right": JPEG}, {}, r"choose one topic with --image-topic: /left .*, /right "),
        ({"/rgb": COLOUR, "/depth/raw": DEPTH, "/depth/rect": DEPTH}, {}, "--depth-topic: /depth/raw .*rect"),
        ({"/a": AUDIO, "/b": AUDIO}, {}, "--audio-topic: /a .*, /b "),
        ({"/rgb": COLOUR}, {"image_topic": "/rbg"}, "--image-topic must be .* got '/rbg'; the bag has /rgb"),
        ({"/depth": DEPTH}, {}, "no colour image or audio topic .* the bag has /depth"),
        ({"/rgb": replace(COLOUR, encoding="hsv")}, {}, "/rgb .the encoding 'hsv' is not supported"),
        ({"/rgb": replace(COLOUR, width=10**7)}, {}, "limit of 36 megapixels"),
        ({"/audio": AUDIO, "/audio_info": FACTORY.create_audio_info(16_000, 65)}, {}, "65 channels exceed"),
        (
            {"/audio": AUDIO, "/audio_info": FACTORY.create_audio_info(16_000, 1, "", "flac")},
            {},
            "got 'flac'",
        ),
    ],
)
def test_error_lists_the_topics_and_names_the_option(tmp_path, topics, options, expected):
    with pytest.raises(InputError, match=expected):
        read_topics(tmp_path, topics, **options)


def test_options_select_and_disable_topics(tmp_path):
    topics = {"/left": COLOUR, "/right/compressed": JPEG, "/wrist/depth": DEPTH, "/a": AUDIO, "/b": AUDIO}
    messages = read_topics(
        tmp_path, topics, image_topic="right", depth_topic="/wrist/depth", audio_topic="none"
    )[1]
    assert [message.sensor for message in messages] == ["/wrist/depth", "/right/compressed"]


def test_too_many_topics_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_TOPICS", 1)
    with pytest.raises(InputError, match="limit of 1 topics"):
        read_topics(tmp_path, {"/image": COLOUR, "/audio": AUDIO})


def test_camera_info_is_paired_by_name_and_then_by_frame(tmp_path):
    topics = {
        "/cam/color/image/compressed": JPEG,
        "/cam/depth": SMALL_DEPTH,
        "/cam/color/camera_info": FACTORY.create_camera_info(64, 48, 60),
        "/cam/infra/camera_info": FACTORY.create_camera_info(64, 48, 10, frame_id="infra"),
        "/calibration": FACTORY.create_camera_info(32, 24, 20, frame_id="depth"),
    }
    assert [message.intrinsics.focal_px for message in read_topics(tmp_path, topics)[1]] == [
        (20, 20),
        (60, 60),
    ]


@pytest.mark.parametrize(
    ("get_stamp_s", "get_receipt_s"),
    [
        pytest.param(lambda time_s: time_s, lambda time_s: time_s + 0.09 * (time_s * 7 % 1), id="jitter"),
        pytest.param(lambda time_s: None, lambda time_s: time_s, id="zero stamps"),
        pytest.param(lambda time_s: 0, lambda time_s: time_s, id="constant stamps"),
        pytest.param(lambda time_s: time_s - 1e8, lambda time_s: time_s, id="another clock"),
        pytest.param(lambda time_s: time_s + 500 * (time_s > 2), lambda time_s: time_s, id="forward jump"),
        pytest.param(lambda time_s: time_s % 1.5, lambda time_s: time_s, id="looped playback"),
        pytest.param(lambda time_s: None if time_s == 2 else time_s, lambda time_s: time_s, id="one zero"),
        pytest.param(lambda time_s: time_s, lambda time_s: time_s / 100, id="written faster than real time"),
        pytest.param(
            lambda time_s: time_s, lambda time_s: max(time_s, 4 + time_s / 99) if time_s else 0, id="stall"
        ),
    ],
)
def test_faulty_clocks_keep_the_order_and_the_intervals(tmp_path, get_stamp_s, get_receipt_s):
    entries = [
        (get_receipt_s(index / 10), "/image", FACTORY.create_image(pixels, get_stamp_s(index / 10)))
        for index, pixels in enumerate(FRAMES)
    ]
    messages = read_entries(tmp_path, entries)[1]
    assert [(get_frame_index(image.pixels), image.tick) for image in messages] == [
        (index, 1000 * index) for index in range(60)
    ]


def test_sensors_with_different_latencies_are_ordered_by_capture(tmp_path):
    times_s = np.arange(30) / 10
    entries = [(time_s + 0.7, "/image", FACTORY.create_image(FRAMES[0], time_s)) for time_s in times_s]
    entries += [(time_s + 0.1, "/audio", FACTORY.create_audio(bytes(3200), time_s)) for time_s in times_s]
    source, messages = read_entries(tmp_path, entries)
    assert source.start_time_ns == BAG_START_NS
    assert [message.tick for message in messages] == sorted(
        [*range(0, 30_000, 1000), *range(1000, 31_000, 1000)]
    )


def test_step_of_the_recorders_clock_is_removed(tmp_path):
    entries = [(time_s, "/image", FACTORY.create_image(FRAMES[0], time_s)) for time_s in (0, 1, 1e8, 1e8 + 1)]
    source, messages = read_entries(tmp_path, entries)
    assert [message.tick for message in messages] == [0, 10_000, 20_000, 30_000]
    assert (source.duration_s, len(source.warnings)) == (None, 1)


@pytest.mark.parametrize(
    ("sample_format", "encode"),
    [
        ("S16BE", lambda samples: (samples * 2**15).astype(">i2")),
        ("U8", lambda samples: np.rint(samples * 128 + 128).astype(np.uint8)),
        ("S24LE", lambda samples: (samples * 2**31).astype("<i4").view(np.uint8).reshape(-1, 4)[:, 1:]),
        ("S32LE", lambda samples: (samples * 2**31).astype("<i4")),
        ("F32LE", lambda samples: samples),
    ],
)
def test_pcm_formats_split_anywhere(tmp_path, sample_format, encode):
    samples = create_tones(0.5, (300, 500), 22_050)
    payload = encode(samples).tobytes()
    entries = create_audio_entries(payload, 2 * len(payload), size=1001)
    messages = read_entries(
        tmp_path, [*entries, (9, "/audio_info", FACTORY.create_audio_info(22_050, 2, sample_format))]
    )[1]
    np.testing.assert_allclose(join_samples(messages), samples, atol=2**-8)
    assert messages[0].rate_hz == 22_050


@pytest.mark.parametrize(("rate_hz", "channel_count"), [(16_000, 1), (16_000, 4), (44_100, 2), (48_000, 1)])
def test_pcm_format_is_inferred_from_the_byte_rate(tmp_path, rate_hz, channel_count):
    samples = create_tones(1.5, [300] * channel_count, rate_hz)
    messages = read_entries(tmp_path, create_audio_entries(encode_pcm(samples), 2 * rate_hz * channel_count))[
        1
    ]
    assert (messages[0].rate_hz, join_samples(messages).shape) == (rate_hz, samples.shape)


def test_ambiguous_byte_rate_needs_an_option(tmp_path):
    entries = create_audio_entries(encode_pcm(create_tones(1, [300] * 6)), 192_000)
    with pytest.raises(InputError, match="16000 Hz x 6 or 48000 Hz x 2; pass --audio-rate"):
        read_entries(tmp_path, entries)
    assert join_samples(read_source(tmp_path / "bag", audio_channels=6)[1]).shape == (16_000, 6)


def test_quiet_pcm_is_not_taken_for_mp3(tmp_path):
    for seed in range(0, 10, 3):
        samples = np.random.default_rng(seed).normal(0, 2 ** (seed - 15), (48_000, 1))
        messages = read_entries(tmp_path / str(seed), create_audio_entries(encode_pcm(samples), 32_000))[1]
        np.testing.assert_allclose(join_samples(messages), samples, atol=2**-15)


@pytest.mark.parametrize("has_info", [False, True])
def test_mp3_that_starts_within_a_frame(tmp_path, has_info):
    payload = write_video(
        tmp_path / "tone.mp3", samples=create_tones(4), audio_codec="libmp3lame"
    ).read_bytes()[1001:]
    entries = create_audio_entries(payload, len(payload) / 3.8, size=250)
    entries += [(0, "/audio_info", FACTORY.create_audio_info(16_000, 1, coding_format="mp3"))] * has_info
    source, messages = read_entries(tmp_path, entries)
    assert find_peak_hz(messages) == pytest.approx(440, abs=1)
    assert (source.warnings, messages[-1].tick) == ([], pytest.approx(38_000, abs=2000))


@pytest.mark.parametrize("lost_count", [1, 10])
def test_lost_audio_does_not_shift_what_follows(tmp_path, lost_count):
    entries = create_audio_entries(bytes(2048 * 70), 32_000)
    del entries[20 : 20 + lost_count]
    messages = read_entries(tmp_path, [(0, "/image", COLOUR), *entries])[1]
    assert messages[-1].tick == 70 * 640


def test_audio_definition_in_the_bag_takes_precedence():
    topic = Topic(
        "/audio_info",
        AUDIO_INFO,
        "uint32 sample_rate\nstring sample_format\nstring coding_format\nuint8 channels",
    )
    record = Record(
        topic.name, AUDIO_INFO, 0, bytes.fromhex("00010000 803e0000 01000000 00000000 01000000 00 02")
    )
    message = Deserialiser([topic]).deserialise_record(record)
    assert (message.sample_rate, message.channels) == (16_000, 2)


@pytest.mark.parametrize(("name", "options"), CONTAINERS)
def test_truncated_bag_gives_its_first_frames_and_a_warning(tmp_path, name, options):
    frames = [np.random.default_rng(index).integers(0, 256, (200, 200, 3), np.uint8) for index in range(30)]
    path = write_bag(tmp_path / name, frames, samples=create_tones(2), **options)
    storage_path = find_storage_file(path)
    storage_path.write_bytes(storage_path.read_bytes()[: storage_path.stat().st_size * 2 // 3])
    source, messages = read_source(path)
    images = [image.pixels for image in select_messages(messages, ImageMessage)]
    assert 17 <= len(images) <= 20
    np.testing.assert_array_equal(images, frames[: len(images)])
    assert [warning[:18] for warning in source.warnings] == ["truncated after 1."]
    assert len(join_samples(messages)) > 16_000


def test_directory_without_metadata_is_read(tmp_path):
    path = write_bag(tmp_path / "scene", FRAMES[:5])
    (path / "metadata.yaml").unlink()
    source, messages = read_source(path)
    assert (len(messages), len(source.warnings)) == (5, 1)
    (path / "photo.jpg").touch()
    assert not is_recording_source(path)


def test_invalid_messages_are_counted(tmp_path):
    images = [FACTORY.create_image(FRAMES[0], time_s) for time_s in range(3)]
    images[0] = replace(images[0], height=49)
    source, messages = read_entries(
        tmp_path, [(time_s, "/image", image) for time_s, image in enumerate(images)]
    )
    assert [message.tick for message in messages] == [10_000, 20_000]
    assert source.warnings[0].startswith("/image: messages that cannot be decoded: 1; 64 x 49")


@pytest.mark.parametrize("name", ["scene.bag", "scene.mcap", "scene.db3"])
@pytest.mark.parametrize("content", [b"", b"\xff" * 999, b"#ROSBAG V2.0\n\xff", b"\x89MCAP0\r\n\x01"])
def test_file_of_another_format_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: cannot be read as a ROS bag"):
        read_source(tmp_path / name)


@pytest.mark.parametrize(("name", "options"), CONTAINERS[::2])
def test_random_damage_gives_ordered_messages_or_an_input_error(tmp_path, name, options):
    path = write_bag(
        tmp_path / name, create_frames(5, 8, 8), samples=create_tones(0.1), focal_px=9, **options
    )
    path, rng = find_storage_file(path), np.random.default_rng(0)
    original, readable_count = np.fromfile(path, np.uint8), 0
    for _ in range(25):
        content = original.copy()
        content[rng.integers(0, len(content), 10)] = rng.integers(0, 256, 10)
        content.tofile(path)
        try:
            ticks = [message.tick for message in read_source(path)[1]]
        except InputError:
            continue
        readable_count += 1
        assert ticks == sorted(map(abs, ticks))
    assert readable_count > 5


def test_real_audio_is_a_300_hz_tone(real_data):
    source, messages = read_source(real_data / "bags/jsk/audio_300hz.bag")
    assert find_peak_hz(messages) == pytest.approx(300, abs=1)
    assert [message.tick for message in messages] == list(range(640, 239 * 640, 640))
    assert source.warnings == []


def test_real_camera_info_and_jpg(real_data):
    (image,) = read_source(real_data / "bags/fiducials/aruco_images.bag")[1]
    assert image.pixels.shape == (960, 1280, 3)
    assert image.intrinsics.focal_px + image.intrinsics.centre_px == pytest.approx(
        (1014.343, 1011.694, 637.246, 469.566), abs=1e-3
    )


@pytest.mark.parametrize("name", ["raw", "compressed"])
def test_real_colour_camera_does_not_get_the_depth_of_another(real_data, name):
    source, (image,) = read_source(real_data / f"bags/ctu/{name}.bag")
    assert image.sensor.startswith("/spot/camera/hand_color/image")
    assert "--depth-topic: /spot/depth/frontleft/image" in source.warnings[0]


@pytest.mark.parametrize("name", ["talker_mcap/talker.mcap", "talker_sqlite3/talker.db3"])
def test_real_ros2_containers_list_their_topics_by_index_and_by_scan(real_data, tmp_path, name):
    path = real_data / "bags/rosbag2" / name
    (tmp_path / path.name).write_bytes(path.read_bytes())  # a directory without metadata
    for source in (path, path.parent, tmp_path):
        with pytest.raises(InputError, match=r"/topic \(String, messages: 10\)"):
            read_source(source)


def test_real_ros1_bag_without_its_index(real_data, tmp_path):
    (tmp_path / "audio.bag.active").write_bytes(
        (real_data / "bags/jsk/audio_300hz.bag").read_bytes()[:250_000]
    )
    source, messages = read_source(tmp_path / "audio.bag.active")
    assert find_peak_hz(messages) == pytest.approx(300, abs=1)
    assert source.warnings[0].startswith("truncated after 7.")
