"""The relay's pipe protocol, and the relay node against rclpy."""

import ast
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from perception.cli.relay import EVENTS_TOPIC, serve_relay
from perception.common.errors import InputError
from perception.files import live_queue
from perception.files.photos import read_photo
from perception.files.ros.pipe import FRAME_HEADER, RelaySource, encode_frame, read_frames
from perception.files.sources import SourceOptions
from perception.gallery import Gallery
from perception.locations import SAMPLES
from perception.messages import AudioMessage, ImageMessage
from perception.report.humans import create_typestore
from perception.scene.recogniser import SceneRecogniser
from tests.media import BAG_START_NS, RosFactory, create_frames, create_tones, encode_pcm, select_messages

ROOT = Path(__file__).parents[2]
NODE_PATH = ROOT / "ros/percept_twin_relay.py"
FACTORY = RosFactory()


@pytest.fixture(scope="module")
def gallery():
    gallery = Gallery()
    for path in sorted((SAMPLES / "enroll").glob("*/*.jpg")):
        gallery.add(path.parent.name, [read_photo(path)])
    return gallery


@pytest.fixture
def pixels():
    return read_photo(SAMPLES / "probe/Gus/photo1.jpg").pixels


def create_pipe(entries):
    frames = (
        encode_frame(
            BAG_START_NS + round(time_s * 1e9), role, message.__msgtype__, FACTORY.serialise_message(message)
        )
        for time_s, role, message in entries
    )
    return io.BytesIO(b"".join(frames))


def test_node_has_the_syntax_of_python_310_and_the_same_frame_header():
    tree = ast.parse(NODE_PATH.read_text(), feature_version=(3, 10))
    assert FRAME_HEADER.format in [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]


def test_relayed_topics_become_sensor_messages():
    entries = [
        (0, "image_info", FACTORY.create_camera_info(64, 48, 50)),
        (0, "image", FACTORY.create_image(create_frames(1)[0], encoding="hsv")),
        (0.1, "image", FACTORY.create_image(create_frames(1)[0], 0.1)),
        *(
            (index / 10, "audio", FACTORY.create_audio(encode_pcm(create_tones(0.1))))
            for index in range(1, 51)
        ),
    ]
    warnings, pipe = [], io.BytesIO(create_pipe(entries).getvalue()[:-1])
    source = RelaySource(pipe, SourceOptions(), on_warning=warnings.append)
    messages = list(source)
    assert [(image.tick, image.intrinsics.focal_px) for image in select_messages(messages, ImageMessage)] == [
        (1000, (50, 50))
    ]
    # The first 3 s of audio serve to infer its format, and the last frame is incomplete.
    assert [chunk.tick for chunk in select_messages(messages, AudioMessage)] == list(
        range(32_000, 50_000, 1000)
    )
    assert warnings == ["the image topic cannot be decoded: the encoding 'hsv' is not supported"]
    assert source.start_time_ns == BAG_START_NS


@pytest.mark.parametrize("content", [b"some other text " * 9, encode_frame(0, "lidar", "", b"")])
def test_other_input_is_refused(content):
    with pytest.raises(InputError, match="relay"):
        list(RelaySource(io.BytesIO(content), SourceOptions()))


def test_relay_publishes_a_match_and_its_events(gallery, pixels, monkeypatch):
    monkeypatch.setattr(live_queue, "MAX_FRAME_AGE_S", 600)
    pipe = create_pipe((index / 10, "image", FACTORY.create_image(pixels, index / 10)) for index in range(20))
    output, store = io.BytesIO(), create_typestore()
    serve_relay(SceneRecogniser(gallery), pipe, output, SourceOptions())
    advertisement, *frames = read_frames(io.BytesIO(output.getvalue()))
    assert (advertisement.topic, advertisement.data) == (EVENTS_TOPIC, b"")
    messages = [(frame.topic, store.deserialize_cdr(frame.data, frame.message_type)) for frame in frames]
    events = [json.loads(message.data) for topic, message in messages if topic == EVENTS_TOPIC]
    assert [(event["event"], event["person"]) for event in events] == [
        ("started", None),
        ("identified", "Gus"),
        ("ended", "Gus"),
    ]
    assert {message.id2 for topic, message in messages if topic.endswith("matches")} == {
        gallery.get_id("Gus")
    }


@pytest.mark.slow
def test_node_with_rclpy_on_loopback(gallery, pixels, tmp_path):
    python = os.environ.get("PERCEPT_TWIN_RCLPY_PYTHON")
    if not python:
        pytest.skip("PERCEPT_TWIN_RCLPY_PYTHON is not set to an interpreter with rclpy and sensor_msgs")
    gallery.save(tmp_path / "people.gallery")
    np.save(tmp_path / "frames.npy", pixels[None])
    stack = [sys.executable, "-m", "perception", "relay", "--gallery", tmp_path / "people.gallery"]
    node = [python, NODE_PATH, "--image-topic", "camera/image_raw", "--", *stack]
    camera = [
        python,
        Path(__file__).with_name("camera_node.py"),
        tmp_path / "frames.npy",
        gallery.get_id("Gus"),
    ]
    # A new network namespace has only a loopback interface, so no discovery packet leaves it.
    isolation = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    variables = {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_DOMAIN_ID": "77",
        "ROS_HOME": str(tmp_path),
    }
    process = subprocess.run(
        [*isolation, *camera, *node],
        cwd=ROOT,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout.splitlines()[-1])
    assert (result["names"], result["exit_code"]) == (["Gus"], 0), process.stderr
    assert [(event["event"], event["person"]) for event in result["events"]] == [
        ("started", None),
        ("identified", "Gus"),
        ("ended", "Gus"),
    ]
