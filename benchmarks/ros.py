"""The ROS node: results a second, and the delay from an image's publication until its `facs` reaches a subscriber.

    source .ci/setup/ros.sh; python -m benchmarks.ros [--seconds 10]

Linux, as root, from the repository. The camera and the subscriber share one other process, on a private loopback.
"""

import argparse
import os
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from liveau.files import DEMO_CLIP
from liveau.sources.files import read_frames
from tests.live.counterparts import private_network
from tests.ros.counterparts import Ros1, Ros2

RATE = 30  # images a second


def measure(ros, size, compressed, best_effort, seconds):
    topic = "/camera/image_raw" + "/compressed" * compressed
    with ros.node(topic, id_prefix="face", best_effort=best_effort, image_timeout=600), ros.peer(topic) as peer:
        pictures = [cv2.resize(frame.image, size) for frame in islice(read_frames(DEMO_CLIP), 10, 40)]
        images = list(map(peer.jpeg if compressed else peer.raw, pictures))
        peer.ask("listen_to", subtopics=["facs"])
        peer.stamp = time.time_ns()
        peer.show_until(images[0], "face0/facs")
        start = time.time()
        for number, image in enumerate(islice(cycle(images + images[::-1]), round((seconds + 2) * RATE))):
            time.sleep(max(start + number / RATE - time.time(), 0))
            peer.tell("show", **image)
        time.sleep(0.5)
        heard = [facs for facs in peer.heard("face0/facs") if facs["stamp"] / 1e9 > start + 2]
    return [(facs["received"] - facs["stamp"]) / 1e6 for facs in heard]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=10, help="for each row")
    seconds = parser.parse_args().seconds
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start, {RATE} images a second")
    print(f"{'':36} {'results/s':>9} {'median ms':>10} {'p99 ms':>7}")
    for kind, efforts in (Ros2, [False, True]), (Ros1, [False]):
        with private_network(), tempfile.TemporaryDirectory() as folder, kind(Path(folder)).started() as ros:
            for size, compressed in ((640, 480), False), ((1280, 720), False), ((1280, 720), True):
                for best_effort in [False] if compressed else efforts:
                    delays = measure(ros, size, compressed, best_effort, seconds)
                    median, p99 = np.percentile(delays or [np.nan], [50, 99])
                    label = f"ROS {ros.version}, {size[1]}p {'JPEG' if compressed else 'rgb8'}"
                    label += ", best effort" * best_effort
                    print(f"{label:36} {len(delays) / seconds:9.1f} {median:10.1f} {p99:7.1f}", flush=True)


if __name__ == "__main__":
    main()
