"""Whole processes, start-up included: liveau against its peers, and what each of batch mode's outputs costs."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from time import perf_counter

import cv2

from benchmarks.scenes import RATE, Sitter, scene, write_video

LIVEAU = "-m", "liveau"
_PEER = Path(__file__).with_name("peer.py")
_FIRST_RESULT = (
    "import sys, cv2, liveau; assert liveau.Analyzer().process(cv2.VideoCapture(sys.argv[1]).read()[1]).faces"
)
# Frame threads on every core, and no conversion to BGR.
_DECODING = "import sys, av; c = av.open(sys.argv[1]); c.streams.video[0].thread_type = 'AUTO'; all(c.decode(video=0))"


class Stopwatch:
    def __init__(self, folder: Path) -> None:
        self.output = folder / "output"

    def seconds(self, *commands, **environment):
        """Until all of these Python commands, started together, have ended well."""
        shutil.rmtree(self.output, ignore_errors=True)
        began, quiet = perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment  # users' libraries have their bytecode
        started = [subprocess.Popen([sys.executable, *map(str, c)], env=variables, **quiet) for c in commands]
        if failed := [process.args for process in started if process.wait()]:
            sys.exit(f"failed: {failed}")
        return perf_counter() - began

    def alternately(self, ours, theirs, rounds):
        pairs = [(self.seconds(*ours), self.seconds(*theirs)) for _ in range(rounds)]
        return [statistics.mean(times) for times in zip(*pairs, strict=True)]

    def annotate(self, source, *options):
        return *LIVEAU, "annotate", source, "-o", self.output, *options


def against_peers(sitters: Sequence[Sitter], task: Path, folder: Path, rounds: int) -> None:
    watch, cores = Stopwatch(folder), os.cpu_count()
    small = write_video(folder / "480p.mp4", scene(sitters, "480p"), 300, 1.5)
    large = write_video(folder / "1080p.mp4", scene(sitters, "1080p"), 140, 8)
    share = 300 * RATE // cores
    loops = [(_PEER, task, small, core * share, share) for core in range(cores)]
    first, peers_first = ("-c", _FIRST_RESULT, small), (_PEER, task, small, 0, 1)
    watch.seconds(watch.annotate(small, "--end", 1))  # the kernels are compiled from here on
    print("| Work | s | Against | s | Ratio | Target |\n" + "|---" * 6 + "|")
    for work, ours, against, theirs, repeats, target in [
        ("`annotate`, 5 minutes of 480p", watch.annotate(small), f"MediaPipe on {cores} processes", loops, 1, 1 / 2.75),
        ("`annotate`, 140 s of 1080p", watch.annotate(large), "decoding alone", [("-c", _DECODING, large)], 1, 1.5),
        ("`--help`", (*LIVEAU, "--help"), "`import numpy`", [("-c", "import numpy")], 5, 3),
        ("Start to first result", first, "MediaPipe's", [peers_first], 3, 1),
    ]:
        time, other = watch.alternately([ours], theirs, rounds * repeats)
        print(
            f"| {work} | {time:.2f} | {against} | {other:.2f} | {time / other:.3f} | at most {target:.3g} |", flush=True
        )
    cold = watch.seconds(first, NUMBA_CACHE_DIR=str(folder / "kernels"))
    print(f"| First run ever | {cold:.1f} | theirs | {other:.2f} | {cold - other:.1f} s more | at most 15 s more |")


def outputs(sitters: Sequence[Sitter], folder: Path) -> None:
    watch, photos = Stopwatch(folder), folder / "photos"
    photos.mkdir()
    for number, image in enumerate(islice(scene(sitters, "1080p", cuts=True), 0, 300, 3)):
        cv2.imwrite(str(photos / f"{number}.jpg"), image)
    brief = write_video(folder / "brief.mp4", scene(sitters, "480p"), 2, 1.5)
    video = write_video(folder / "video.mp4", scene(sitters, "480p"), 80, 1.5)
    huge = write_video(folder / "huge.mp4", scene(sitters, "4K"), 4, 25)
    python = "-c", "import sys, liveau; liveau.annotate(sys.argv[1])", video
    options = "--format parquet", "--format jsonl", "--format openface", "--landmarks", "--events --summary --report"
    runs = {"2 s of 480p": watch.annotate(brief), "80 s of 480p": watch.annotate(video)}
    runs |= {f"The same with `{option}`": watch.annotate(video, *option.split()) for option in (*options, "--overlay")}
    runs |= {"The same through `liveau.annotate`, on one core": python, "4 s of 4K": watch.annotate(huge)}
    runs |= {"100 photos of 1080p": watch.annotate(photos), "`liveau demo`": (*LIVEAU, "demo")}
    watch.seconds(runs["2 s of 480p"])
    print("| Input | s |\n|---|---|")
    for name, command in runs.items():
        print(f"| {name} | {watch.seconds(command):.1f} |", flush=True)
