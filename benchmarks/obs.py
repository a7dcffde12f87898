"""The OBS plugin's frame rate, CPU time and delay, in the real OBS under Xvfb. Linux, as root, from the repository:

    python -m benchmarks.obs [--seconds 10] [--changes 20]

Delay is how long the overlay lags the camera in the scene: from the first screenshot without the face to the first
without its overlay. OBS renders in software here, on the same cores, so its own frame rate is shown too.
"""

import argparse
import os
import tempfile
import time
from contextlib import closing
from pathlib import Path
from threading import Thread

import cv2
import numpy as np
from liveau_obs.client import Server
from liveau_obs.plugin import Options, Plugin

import liveau
from liveau.files import DEMO_CLIP
from liveau.sources.files import read_frames
from tests.live.counterparts import eventually, private_network
from tests.obs.studio import PASSWORD, Studio, virtual_screen

WALL = 230  # brighter than any part of the face or the overlay


class CountingAnalyzer(liveau.Analyzer):
    count = 0

    def process(self, bgr, time=None):
        self.count += 1
        return super().process(bgr, time)


def write_pictures(folder, width, height):
    """A face with a sensor's noise, since a clean picture compresses unfairly well; and a bare wall."""
    face = cv2.resize(next(iter(read_frames(DEMO_CLIP))).image, (height * 4 // 3, height))
    face = cv2.copyMakeBorder(face, 0, 0, 0, width - face.shape[1], cv2.BORDER_REPLICATE)
    noise = np.random.default_rng(0).normal(0, 2, face.shape)
    cv2.imwrite(str(folder / "face.bmp"), np.clip(face + noise, 0, 255).astype(np.uint8))
    cv2.imwrite(str(folder / "wall.bmp"), np.full_like(face, WALL))


def measure_delay(studio):
    def look():
        """Whether the scene has the face, by the colour of skin, and the overlay, by its dark panel."""
        blue, _, red = studio.screenshot(kind="bmp", imageWidth=64).astype(int).transpose(2, 0, 1)
        return (red - blue > 30).sum() > 20, ((blue < 90) & (blue > red)).sum() > 20

    studio.set("Camera", file=str(studio.home / "face.bmp"))
    eventually(lambda: all(look()))
    time.sleep(0.3)
    studio.set("Camera", file=str(studio.home / "wall.bmp"))
    gone = [None, None]
    while None in gone:
        present, now = look(), time.perf_counter()
        gone = [moment or (None if there else now) for moment, there in zip(gone, present, strict=True)]
        time.sleep(0.005)
    return 1000 * (gone[1] - gone[0])


def measure(studio, seconds, changes):
    write_pictures(studio.home, *studio.canvas)
    studio.add("Camera", "image_source", file=str(studio.home / "face.bmp"))
    analyzer = CountingAnalyzer()
    analyzer.warm_up()
    plugin = Plugin(Server(password=PASSWORD), analyzer, [], Options("Camera"))
    (thread := Thread(target=plugin.run, daemon=True)).start()
    eventually(lambda: analyzer.count > 30)
    count, cpu = analyzer.count, time.process_time()
    time.sleep(seconds)
    count, cpu, obs_rate = analyzer.count - count, time.process_time() - cpu, studio.GetStats()["activeFps"]
    delays = [measure_delay(studio) for _ in range(changes)]
    plugin.stop()
    thread.join()
    size = "{}x{}".format(*studio.canvas)
    print(f"{size:9} {count / seconds:5.1f} {1000 * cpu / count:14.1f} {obs_rate:8.1f}", end=" ")
    print("{:16.0f} {:6.0f} {:6.0f}".format(*np.percentile(delays, [50, 0, 100])), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=10, help="for the frame rate and CPU time")
    parser.add_argument("--changes", type=int, default=20, help="for the delay")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start")
    print("size        fps CPU ms a frame  OBS fps  median delay ms  least   most")
    with private_network(), virtual_screen() as display:
        for canvas in (640, 360), (1280, 720):
            with tempfile.TemporaryDirectory() as home, closing(Studio(Path(home), display, canvas, 30)) as studio:
                measure(studio.start(), options.seconds, options.changes)


if __name__ == "__main__":
    main()
