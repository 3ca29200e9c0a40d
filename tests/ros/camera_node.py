"""A test peer for rclpy: starts the relay node, publishes frames, and prints what comes back as JSON.

Usage: camera_node.py FRAMES.npy PERSON_ID RELAY_COMMAND...
"""

import json
import signal
import subprocess
import sys
import time
from array import array

import numpy as np
import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import String

TIMEOUT_S = 120


def spin_until(node, is_done):
    deadline_s = time.monotonic() + TIMEOUT_S
    while not is_done() and time.monotonic() < deadline_s:
        rclpy.spin_once(node, timeout_sec=0.05)


def main():
    frames, person_id, command = np.load(sys.argv[1]), sys.argv[2], sys.argv[3:]
    rclpy.init()
    node, events, names = rclpy.create_node("camera"), [], []
    publisher = node.create_publisher(Image, "/camera/image_raw", qos_profile_sensor_data)
    node.create_subscription(
        String, "/percept_twin/events", lambda text: events.append(json.loads(text.data)), 100
    )

    def publish_frame():
        pixels = frames[int(time.monotonic() * 10) % len(frames)]
        height, width, _ = pixels.shape
        image = Image(
            height=height, width=width, encoding="rgb8", step=3 * width, data=array("B", pixels.tobytes())
        )
        image.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(image)

    node.create_timer(0.1, publish_frame)
    with subprocess.Popen(command) as relay:
        try:
            spin_until(node, lambda: relay.poll() is not None or any(event["person"] for event in events))
            latched_qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            topic = f"/humans/persons/{person_id}/name"
            node.create_subscription(String, topic, lambda text: names.append(text.data), latched_qos)
            spin_until(node, lambda: relay.poll() is not None or names)
        finally:
            relay.send_signal(signal.SIGINT)
        spin_until(node, lambda: relay.poll() is not None)
        for _ in range(20):
            rclpy.spin_once(node, timeout_sec=0.02)
    print(json.dumps({"events": events, "names": names, "exit_code": relay.returncode}))


if __name__ == "__main__":
    main()
