#!/usr/bin/env python3
"""A ROS 2 node that relays sensor topics to Percept Twin, and publishes its decisions.

It needs only rclpy and Python 3.10. COMMAND runs `python -m perception relay` in Percept Twin's own Python:

    percept_twin_relay.py --image-topic /camera/color/image_raw -- \\
        /opt/percept-twin/bin/python -m perception relay --gallery people.gallery
"""

import argparse
import importlib
import os
import posixpath
import queue
import re
import signal
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

FRAME_HEADER = struct.Struct("<qHHI")  # see perception/files/ros/pipe.py
DISCOVERY_PERIOD_S = 0.5
IDLE_PUBLISHER_TIMEOUT_S = 60
EXIT_TIMEOUT_S = 10


def import_message_type(name: str) -> type | None:
    """Return the class of a type such as "sensor_msgs/msg/Image", or None if it is not installed."""
    module_name, _, class_name = name.replace("/", ".").rpartition(".")
    with suppress(ImportError, AttributeError):
        return getattr(importlib.import_module(module_name), class_name)
    return None


def list_topics(arguments: argparse.Namespace) -> dict[str, str]:
    """Return the topic of each role. An info topic is beside the topic that it describes."""
    topics = {}
    for role, info_name in (("image", "camera_info"), ("depth", "camera_info"), ("audio", "audio_info")):
        if topic := getattr(arguments, f"{role}_topic"):
            namespace = posixpath.dirname(re.sub(r"/compressed(Depth)?$", "", topic))
            topics[f"{role}_info"], topics[role] = posixpath.join(namespace, info_name), topic
    return topics


class RelayNode(Node):
    """Writes serialised messages to the standard input of `process`, and publishes its standard output."""

    def __init__(self, topics: dict[str, str], process: subprocess.Popen) -> None:
        super().__init__("percept_twin")
        self._pending_topics = {role: self.resolve_topic_name(topic) for role, topic in topics.items()}
        self._process = process
        self._is_process_ready = False
        self._frames = queue.SimpleQueue()
        self._publishers_by_topic = {}
        self._expiry_times_s = {}
        self._missing_types = set()
        self.reader = threading.Thread(target=self._read_frames, daemon=True)
        self.reader.start()
        self.create_timer(DISCOVERY_PERIOD_S, self._subscribe_to_new_topics)
        self.create_timer(IDLE_PUBLISHER_TIMEOUT_S, self._destroy_idle_publishers)

    def publish_frames(self) -> None:
        """Publish what the process has written since the last call."""
        while not self._frames.empty():
            is_latched, topic, type_name, data = self._frames.get()
            self._is_process_ready = True
            if topic not in self._publishers_by_topic:
                if (message_type := self._find_message_type(type_name)) is None:
                    continue
                latched_qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
                publisher = self.create_publisher(message_type, topic, latched_qos if is_latched else 100)
                self._publishers_by_topic[topic] = publisher
            if topic.endswith(("/roi", "/is_speaking")):  # the topics of one track
                self._expiry_times_s[topic] = time.monotonic() + IDLE_PUBLISHER_TIMEOUT_S
            if data:
                self._publishers_by_topic[topic].publish(data)

    def _find_message_type(self, name: str) -> type | None:
        if name in self._missing_types:
            return None
        if (message_type := import_message_type(name)) is None:
            self._missing_types.add(name)
            self.get_logger().warning(f"{name} is not installed; its topics are skipped")
        return message_type

    def _subscribe_to_new_topics(self) -> None:
        """Subscribe to the topics that have a publisher by now, with its type, reliability and durability."""
        for role, topic in list(self._pending_topics.items()) if self._is_process_ready else ():
            if not (publishers := self.get_publishers_info_by_topic(topic)):
                if not role.endswith("_info"):
                    self.get_logger().info(f"waiting for a publisher of {topic}", throttle_duration_sec=10)
                continue
            del self._pending_topics[role]
            type_name, offered_qos = publishers[0].topic_type, publishers[0].qos_profile
            if (message_type := self._find_message_type(type_name)) is not None:
                is_reliable = offered_qos.reliability == ReliabilityPolicy.RELIABLE
                qos = QoSProfile(
                    depth=100 if role == "audio" else 2,
                    reliability=ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT,
                    durability=offered_qos.durability
                    if role.endswith("_info")
                    else DurabilityPolicy.VOLATILE,
                )
                callback = partial(self._write_frame, role.encode(), type_name.encode())
                self.create_subscription(message_type, topic, callback, qos, raw=True)
                self.get_logger().info(f"subscribed to {topic}")

    def _destroy_idle_publishers(self) -> None:
        for topic, expiry_time_s in list(self._expiry_times_s.items()):
            if time.monotonic() > expiry_time_s:
                del self._expiry_times_s[topic]
                self.destroy_publisher(self._publishers_by_topic.pop(topic))

    def _write_frame(self, role: bytes, type_name: bytes, data: bytes) -> None:
        header = FRAME_HEADER.pack(self.get_clock().now().nanoseconds, len(role), len(type_name), len(data))
        with suppress(BrokenPipeError):  # `main` reports the exit of the process
            self._process.stdin.writelines((header, role, type_name, data))
            self._process.stdin.flush()

    def _read_frames(self) -> None:
        read_bytes = self._process.stdout.read
        while len(header := read_bytes(FRAME_HEADER.size)) == FRAME_HEADER.size:
            is_latched, *sizes = FRAME_HEADER.unpack(header)
            topic, type_name, data = map(read_bytes, sizes)
            if len(data) == sizes[-1]:
                self._frames.put((is_latched, topic.decode(), type_name.decode(), data))


def parse_arguments() -> argparse.Namespace:
    """Parse the node's own arguments, which precede any `--ros-args`."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--image-topic", metavar="TOPIC", help="Image or CompressedImage")
    parser.add_argument("--depth-topic", metavar="TOPIC", help="depth from the same viewpoint")
    parser.add_argument("--audio-topic", metavar="TOPIC", help="AudioData or AudioDataStamped")
    parser.add_argument("command", nargs="+", metavar="COMMAND")
    end = sys.argv.index("--ros-args") if "--ros-args" in sys.argv else None
    arguments = parser.parse_args(sys.argv[1:end])
    if not (arguments.image_topic or arguments.audio_topic):
        parser.error("pass --image-topic, --audio-topic or both")
    return arguments


def main() -> int:
    """Relay until a signal arrives or the process exits, and return the process's exit code."""
    arguments = parse_arguments()
    signals = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    # rclpy's own handlers would shut the context down before the last events are published.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    # ROS's PYTHONPATH holds packages that were built for another Python.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    try:
        process = subprocess.Popen(
            arguments.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )
    except OSError as error:
        sys.exit(f"error: cannot run {arguments.command[0]}: {error.strerror}")
    node, executor = RelayNode(list_topics(arguments), process), SingleThreadedExecutor()
    executor.add_node(node)
    while not signals and process.poll() is None:
        executor.spin_once(timeout_sec=0.02)
        node.publish_frames()
    with suppress(BrokenPipeError):
        process.stdin.close()
    node.reader.join(EXIT_TIMEOUT_S)
    if node.reader.is_alive():
        process.kill()
    node.publish_frames()
    exit_code = process.wait()
    node.destroy_node()
    rclpy.shutdown()
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
