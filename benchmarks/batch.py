"""Batch mode's memory, time and scaling on one long video: `python -m benchmarks.batch [--minutes 6 60]`.

The video is the demo clip (640 x 480, 30 frames a second, one face), repeated without encoding it again. The shortest
length runs with one process and with `--jobs`; the others run with `--jobs` only. Times include starting up.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.scenes import repeat_clip
from liveau.files import DEMO_CLIP


class Run(NamedTuple):
    frames: int
    jobs: int
    seconds: float
    cpu_seconds: float
    worker_megabytes: float
    main_megabytes: float


def annotate(video: Path, frames: int, jobs: int) -> Run:
    table = video.with_name(f"{video.stem}-{jobs}.csv")
    command = [sys.executable, "-m", "liveau", "annotate", str(video), "-o", str(table), "--jobs", str(jobs)]
    peaks, cpu, began = {}, {}, time.perf_counter()
    main = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
    while main.poll() is None:
        with suppress(psutil.Error):
            for process in main, *main.children():
                peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss / 1e6)
                cpu[process.pid] = sum(process.cpu_times()[:2])
        with suppress(psutil.TimeoutExpired):
            main.wait(0.2)
    seconds = time.perf_counter() - began
    if main.returncode:
        sys.exit(main.stderr.read())
    own = peaks.pop(main.pid)
    run = Run(frames, jobs, seconds, sum(cpu.values()), max(peaks.values()), own)
    print(
        f"{frames:7} {jobs:4} {seconds:8.1f} {frames / seconds:9.0f} {1000 * run.cpu_seconds / frames:13.2f}"
        f" {run.worker_megabytes:10.0f} {own:8.0f}",
        flush=True,
    )
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, nargs="+", default=[6, 60], help="lengths of video")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # Kernels are compiled once per machine, which is no part of a run.
        warm_up = [sys.executable, "-m", "liveau", "annotate", str(DEMO_CLIP), "-o", folder]
        subprocess.run(warm_up, check=True, capture_output=True)
        print(" frames jobs  seconds  frames/s  CPU ms/frame  worker MB  main MB")
        runs = []
        for minutes in sorted(options.minutes):
            video = Path(folder, f"{minutes}.mp4")
            frames = repeat_clip(DEMO_CLIP, video, minutes)
            runs += [annotate(video, frames, jobs) for jobs in ([options.jobs] if runs else [1, options.jobs])]
        same = len({table.read_bytes() for table in Path(folder).glob(f"{min(options.minutes)}-*.csv")}) == 1
    single, short = runs[:2]
    print(f"{options.jobs} processes are {single.seconds / short.seconds:.2f} times as fast as one.")
    print(f"Their tables {'are the same' if same else 'differ'}.")


if __name__ == "__main__":
    main()
