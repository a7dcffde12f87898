"""Live mode, as a process with a fake 720p MJPEG camera: delay, CPU and memory. Linux, as root, from the repository:

    python -m benchmarks.live [--seconds 20] [--memory-minutes 10]

Delay runs from the camera driver's timestamp until a WebSocket subscriber in another process has the message.
Only liveau's own CPU time counts, not the browser's.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import numpy as np
import psutil
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

from liveau.files import DEMO_CLIP
from liveau.sources.files import read_frames
from tests.live.counterparts import FakeCameras, free_port, live_command, private_network, running

FULL_SPEED = 500  # fps, more than the loop can take
SETTLE = 2.0  # seconds


def camera_pictures():
    """The demo clip at 720p, with a sensor's noise, since a clean picture decodes unfairly fast."""
    noise = np.random.default_rng(0).normal(0, 2, (8, 720, 1280, 3)).round().astype(np.int16)
    pictures = []
    for image, number, _ in read_frames(DEMO_CLIP):
        wide = cv2.copyMakeBorder(cv2.resize(image, (960, 720)), 0, 0, 160, 160, cv2.BORDER_REPLICATE)
        pictures.append(cv2.add(wide, noise[number % len(noise)], dtype=cv2.CV_8U))
    return pictures


@contextmanager
def camera_run(cameras, rate, *arguments):
    cameras.plug(0, rate=rate)
    with live_command("--rate", rate, *arguments, env=cameras.environment, stdout=subprocess.PIPE) as process:
        process.results = process.url.replace("http", "ws") + "ws"
        yield process


def listen(process, seconds):
    """Each message's delay in milliseconds, and the share of a core that liveau used meanwhile."""
    usage, delays = psutil.Process(process.pid), []
    with connect(process.results, proxy=None) as subscriber:
        usage.cpu_percent()
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            text = subscriber.recv(10)
            delays.append(1000 * (time.time() - json.loads(text)["captured"]))
        return delays, usage.cpu_percent()


def report(label, process, seconds):
    time.sleep(SETTLE)
    delays, cpu = listen(process, seconds)
    median, p99 = np.percentile(delays, [50, 99])
    print(f"{label:26} {len(delays) / seconds:5.1f} {median:10.1f} {p99:7.1f} {cpu:12.0f}", flush=True)


def mosquitto_on(port):
    return [shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin"), "-p", port]


def measure_speed(cameras, seconds):
    print(f"{'':26} {'fps':>5} {'median ms':>10} {'p99 ms':>7} {'% of a core':>12}")
    for rate in 30, 60:
        with camera_run(cameras, rate) as process:
            report(f"720p{rate}", process, seconds)
    port = free_port()
    with running(*mosquitto_on(port), port=port):
        for url in f"osc://127.0.0.1:{free_port()}", f"mqtt://127.0.0.1:{port}", "lsl://benchmark", "-":
            with camera_run(cameras, 30, "--publish", url) as process:
                threading.Thread(target=process.stdout.read, daemon=True).start()
                report(f"720p30, publishing to {url.partition(':')[0]}", process, seconds / 4)
    with (
        camera_run(cameras, 30) as process,
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=shutil.which("chromium"))) as browser,
    ):
        browser.new_page().goto(process.url)
        report("720p30, dashboard open", process, seconds)


def measure_memory(cameras, minutes):
    """With every publisher, a recording, stalled readers, and a broker that restarts ten times."""
    port = free_port()
    mosquitto = mosquitto_on(port)
    urls = ["-", f"mqtt://127.0.0.1:{port}", f"osc://127.0.0.1:{free_port()}", "lsl://benchmark"]
    outputs = ["--record", cameras.folder / "long.csv", *(part for url in urls for part in ("--publish", url))]
    with (
        running(*mosquitto, port=port) as broker,
        camera_run(cameras, FULL_SPEED, *outputs) as process,
        connect(process.results, proxy=None, max_queue=1, close_timeout=0, ping_interval=None),
    ):
        broker.kill()
        print(f"\n{'minutes':>7} {'fps':>5} {'resident MB':>12}")
        for tenth in range(1, 11):
            with running(*mosquitto, port=port):
                delays, _ = listen(process, 6 * minutes)
            resident = psutil.Process(process.pid).memory_info().rss / 2**20
            print(f"{tenth * minutes / 10:7.2f} {len(delays) / (6 * minutes):5.0f} {resident:12.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=20, help="for each row of delay and CPU; 0 leaves them out")
    parser.add_argument("--memory-minutes", type=float, default=0, help="at full speed")
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start")
    with private_network(), tempfile.TemporaryDirectory() as folder:
        cameras = FakeCameras(Path(folder), camera_pictures())
        if options.seconds:
            measure_speed(cameras, options.seconds)
        if options.memory_minutes:
            measure_memory(cameras, options.memory_minutes)


if __name__ == "__main__":
    main()
