"""Live sources, against an HTTP server on loopback and FFmpeg's generated inputs."""

import os
import signal
import sys
import threading
import time
import traceback
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from perception.common.errors import InputError
from perception.files import live, live_inputs, live_queue
from perception.files.live_inputs import LiveInput, parse_live_source
from perception.files.live_queue import LiveSource
from perception.files.sources import SourceOptions, open_source
from perception.messages import AudioMessage, ImageMessage
from tests.media import (
    create_frames,
    create_tones,
    get_frame_index,
    read_source,
    select_messages,
    write_video,
)


@pytest.fixture(autouse=True)
def _shorten_backoff_and_bypass_proxy(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)
    monkeypatch.setattr(live, "MIN_BACKOFF_S", 0.02)


@contextmanager
def serve_responses(*responses):
    """Yield a URL with credentials, whose requests get `responses` in turn, and then status 503."""
    pending = list(responses)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(ConnectionError):
                (pending.pop(0) if pending else refuse_request)(self)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://ada:s3cret@127.0.0.1:{server.server_port}/s3cret?token=s3cret"
        finally:
            server.shutdown()


def refuse_request(handler):
    handler.send_error(503)


def create_response(chunks, *, interval_s=0.0, headers=(), stall=None):
    """Return a response that sends `chunks`, and then stays open until the event `stall` is set."""

    def respond(handler):
        handler.send_response(200)
        for header in headers:
            handler.send_header(*header)
        handler.end_headers()
        for chunk in chunks:
            handler.wfile.write(chunk)
            time.sleep(interval_s)
        if stall is not None:
            stall.wait(30)

    return respond


@pytest.fixture
def stream_bytes(tmp_path):
    return write_video(tmp_path / "clip.ts", create_frames(45), samples=create_tones(3)).read_bytes()


@pytest.fixture
def stall():
    event = threading.Event()
    yield event
    event.set()


def count_samples(messages):
    return sum(len(message.samples) for message in select_messages(messages, AudioMessage))


def test_stream_survives_a_dropout_with_all_its_audio(stream_bytes):
    response = create_response([stream_bytes])
    with serve_responses(response, refuse_request, refuse_request, response) as url:
        source, messages = read_source(url, reconnect_timeout_s=1.2)
    ticks = [message.tick for message in messages]
    assert ticks == sorted(ticks)
    assert ticks[-1] > 60_000
    assert count_samples(messages) == 2 * 48 * 1024
    assert len(select_messages(messages, ImageMessage)) + source.dropped_frame_count == 90
    assert (source.is_live, source.duration_s) == (True, None)
    assert abs(source.start_time_ns - time.time_ns()) < 60e9
    assert [warning.split(" ")[1] for warning in source.warnings] == ["dropout", "dropout", "ended,"]
    assert "s3cret" not in f"{source.name} {source.warnings} {messages[0].sensor}"


def test_stalled_stream_is_reconnected(stream_bytes, stall, monkeypatch):
    monkeypatch.setattr(live_inputs, "READ_TIMEOUT_S", 0.2)
    with serve_responses(
        create_response([stream_bytes], stall=stall), create_response([stream_bytes])
    ) as url:
        assert count_samples(read_source(url, reconnect_timeout_s=1.2)[1]) > 5 * 16_000


def test_backoff_doubles_up_to_its_bound(stream_bytes, monkeypatch):
    timeouts_s = []

    def record_timeout(self, timeout_s):
        timeouts_s.append(timeout_s)
        return len(timeouts_s) == 10

    monkeypatch.setattr(LiveSource, "wait_until_stopped", record_timeout)
    with serve_responses(create_response([stream_bytes])) as url:
        read_source(url)
    assert timeouts_s == [0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 4, 4]


def test_motion_jpeg_is_timed_by_arrival():
    images = [cv2.imencode(".jpg", pixels)[1].tobytes() for pixels in create_frames(8)]
    parts = [
        b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(data), data)
        for data in images
    ]
    headers = [("Content-Type", "multipart/x-mixed-replace;boundary=x")]
    with serve_responses(create_response(parts, interval_s=0.15, headers=headers)) as url:
        messages = read_source(url, reconnect_timeout_s=0)[1]
    assert get_frame_index(messages[-1].pixels) == 7
    assert messages[-1].tick > 4000  # at FFmpeg's assumed 25 Hz it would be 2800


def test_url_of_a_file_is_read_completely_and_once(tmp_path):
    content = write_video(tmp_path / "clip.mkv", create_frames(45), samples=create_tones(3)).read_bytes()
    with serve_responses(
        *[create_response([content], headers=[("Content-Length", len(content))])] * 3
    ) as url:
        source, messages = read_source(url)
    assert (source.is_live, source.warnings) == (False, [])
    assert len(select_messages(messages, ImageMessage)) == 45


@pytest.mark.parametrize("is_connected", [False, True])
def test_ctrl_c_interrupts_a_stalled_stream(stream_bytes, stall, is_connected):
    timer = threading.Timer(0.4, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    with serve_responses(create_response([stream_bytes] * is_connected, stall=stall)) as url:
        start_s = time.monotonic()
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            read_source(url)
        assert time.monotonic() - start_s < live_inputs.READ_TIMEOUT_S


def test_stop_ends_the_iteration_during_a_dropout(stream_bytes, stall):
    with serve_responses(create_response([stream_bytes], stall=stall)) as url, open_source(url) as source:
        source.on_warning = lambda warning: source.stop()
        stall.set()
        list(source)
    assert [warning.split()[1] for warning in source.warnings] == ["dropout"]


def test_error_has_no_credentials():
    with (
        serve_responses() as url,
        pytest.raises(InputError, match=r"127\.0\.0\.1:\d+: cannot be opened") as error,
    ):
        read_source(url)
    assert "s3cret" not in "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize(
    "address", ["a:p/w@d#?@127.0.0.1:9/x", "127.0.0.1:9/user=a&password=b", "127.0.0.1:9?key=b"]
)
def test_name_of_a_url_is_its_scheme_and_host(address):
    (live_input,) = parse_live_source(f"RTSP://{address}", SourceOptions())
    assert (live_input.name, live_input.address) == ("rtsp://127.0.0.1:9", f"rtsp://{address}")


def test_other_protocols_are_refused():
    with pytest.raises(InputError, match=r"scheme must be one of .* got 'file'"):
        parse_live_source("file://clip.mp4", SourceOptions())


def test_device_names(monkeypatch):
    monkeypatch.setattr(live_inputs, "_get_platform", lambda: "linux")
    monkeypatch.setattr(os, "environ", {})
    options = SourceOptions(audio_device="hw:1", audio_rate_hz=16_000, audio_channels=6)
    camera, microphone = parse_live_source("2", options)
    assert (camera.address, camera.device_format) == ("/dev/video2", "v4l2")
    assert (microphone.address, microphone.options) == ("hw:1", {"sample_rate": "16000", "ch_layout": "6C"})
    assert parse_live_source("/dev/video2", SourceOptions()) == [camera]
    assert parse_live_source("mic:hw:1", options) == [microphone]
    assert parse_live_source("microphone.wav", options) == []
    assert os.environ["ALSA_CONFIG_DIR"] == "/usr/share/alsa"


@pytest.mark.skipif(sys.platform != "linux", reason="needs ALSA")
def test_microphone_has_the_requested_format(tmp_path, monkeypatch):
    (tmp_path / "alsa.conf").write_text("pcm.silence { type null }")
    monkeypatch.setenv("ALSA_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("ALSA_PLUGIN_DIR", str(tmp_path))
    with open_source("mic:silence", SourceOptions(audio_rate_hz=16_000, audio_channels=6)) as source:
        message = next(iter(source))
    assert (source.name, message.rate_hz, message.samples.shape[1]) == ("microphone silence", 16_000, 6)


def test_two_inputs_are_merged_in_time_order():
    inputs = [
        LiveInput("camera", "testsrc=size=64x48:rate=10:duration=0.8,realtime", "lavfi"),
        LiveInput("microphone", "sine=sample_rate=16000:duration=0.8,arealtime", "lavfi"),
    ]
    with closing(
        live.CaptureSource(inputs, [live_input.open_container() for live_input in inputs], 0)
    ) as source:
        messages = list(source)
    assert [message.tick for message in messages] == sorted(message.tick for message in messages)
    assert count_samples(messages) == 12_800
    assert len(select_messages(messages, ImageMessage)) + source.dropped_frame_count == 8


@pytest.mark.parametrize(("duration_s", "expected_s"), [(5, 5), (30, 10)])
def test_slow_consumer_gets_the_newest_frame_and_bounded_audio(monkeypatch, duration_s, expected_s):
    monkeypatch.setattr(live_queue, "MAX_FRAME_AGE_S", -1)
    source, pixels = LiveSource("test", (ImageMessage, AudioMessage), producer_count=1), create_frames(1)[0]
    messages = [
        message
        for tick in range(0, 10_000 * duration_s, 2500)
        for message in (ImageMessage(pixels, tick=tick), AudioMessage(create_tones(0.25), 16_000, tick=tick))
    ]
    source.run_producer(source.add_messages, messages)
    received = list(source)
    assert select_messages(received, ImageMessage) == [messages[-2]]
    assert select_messages(received, AudioMessage) == messages[1::2][-4 * expected_s :]
    assert len(source.warnings) == (duration_s > expected_s)
    assert np.all(np.diff([message.tick for message in received]) >= 0)


def test_silent_sensor_does_not_hold_back_the_other():
    source, pixels = LiveSource("test", (ImageMessage, AudioMessage), producer_count=1), create_frames(1)[0]
    source.add_messages([ImageMessage(pixels, tick=0), ImageMessage(pixels, tick=10_000)])
    assert any(message.tick == 10_000 for message in source)


@pytest.mark.parametrize(("processing_s", "expected_count"), [(0.04, 10), (0.4, 3)])
def test_burst_is_thinned_only_for_a_slow_consumer(monkeypatch, processing_s, expected_count):
    clock = SimpleNamespace(now_s=100.0, monotonic=lambda: clock.now_s, time_ns=time.time_ns)
    monkeypatch.setattr(live_queue, "time", clock)
    source, pixels = LiveSource("test", (ImageMessage,), producer_count=1), create_frames(1)[0]
    source.run_producer(source.add_messages, [ImageMessage(pixels, tick=1000 * index) for index in range(10)])
    ticks = []
    for message in source:
        ticks.append(message.tick)
        clock.now_s += processing_s
    assert (len(ticks), ticks[-1]) == (expected_count, 9000)
