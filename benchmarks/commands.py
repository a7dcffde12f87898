"""Whole processes, start-up included: liveau against its peers, and what each of batch mode's outputs costs."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from itertools import islice
from operator import truediv
from pathlib import Path
from statistics import median
from time import perf_counter

import cv2

from benchmarks.scenes import RATE, Sitter, scene, write_video

LIVEAU = sys.executable, "-m", "liveau"
_PEER = sys.executable, Path(__file__).with_name("peer.py")
_FIRST_RESULT = (
    "import sys, cv2, liveau; assert liveau.Analyzer().process(cv2.VideoCapture(sys.argv[1]).read()[1]).faces"
)
_FROM_PYTHON = "import sys, liveau; liveau.annotate(sys.argv[1])"


class Stopwatch:
    def __init__(self, folder: Path) -> None:
        self.output = folder / "output"

    def seconds(self, *commands, **environment):
        """Until all of these commands, started together, have ended well."""
        shutil.rmtree(self.output, ignore_errors=True)
        began, quiet = perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment  # users' libraries have their bytecode
        started = [subprocess.Popen(list(map(str, c)), env=variables, **quiet) for c in commands]
        if failed := [process.args for process in started if process.wait()]:
            sys.exit(f"failed: {failed}")
        return perf_counter() - began

    def annotate(self, source, *options):
        return *LIVEAU, "annotate", source, "-o", self.output, *options


def against_peers(sitters: Sequence[Sitter], task: Path, folder: Path, minutes: float, rounds: int) -> None:
    """In each round every contestant has one turn. A ratio is the median of the rounds' ratios."""
    watch, cores, seconds = Stopwatch(folder), os.cpu_count(), round(60 * minutes)
    video, share = write_video(folder / "480p.mp4", scene(sitters, "480p"), seconds, 1.5), seconds * RATE // cores
    first = sys.executable, "-c", _FIRST_RESULT, video
    watch.seconds(watch.annotate(video, "--end", 1, "--overlay"), first)  # the kernels are compiled from here on

    contestants = {
        "plain": [watch.annotate(video)],
        "peer": [(*_PEER, task, video, core * share, share) for core in range(cores)],
        "overlay": [watch.annotate(video, "--overlay")],
        "python": [(sys.executable, "-c", _FROM_PYTHON, video)],
        "decoding": [("ffmpeg", "-nostdin", "-i", video, "-f", "null", "-")],
        "first": [first],
        "peer's first": [(*_PEER, task, video, 0, 1)],
    }
    turns = [{name: watch.seconds(*commands) for name, commands in contestants.items()} for _ in range(rounds)]

    def report(work, name, against, other):
        times, others = ([turn[one] for turn in turns] for one in (name, other))
        ratio = median(map(truediv, times, others))
        print(f"| {work} | {median(times):.2f} | {against} | {median(others):.2f} | {ratio:.2f} |", flush=True)

    print("| Work | s | Against | s | Ratio |\n" + "|---" * 5 + "|")
    report(f"`annotate`, {minutes:g} minutes of 480p", "plain", f"MediaPipe on {cores} processes", "peer")
    report("The same", "plain", "`ffmpeg -i FILE -f null -`", "decoding")
    report("With `--overlay`", "overlay", "without", "plain")
    report("`liveau.annotate`", "python", "the command", "plain")
    report("Start to first result", "first", "MediaPipe's", "peer's first")


def outputs(sitters: Sequence[Sitter], folder: Path) -> None:
    watch, photos = Stopwatch(folder), folder / "photos"
    photos.mkdir()
    for number, image in enumerate(islice(scene(sitters, "1080p", cuts=True), 0, 300, 3)):
        cv2.imwrite(str(photos / f"{number}.jpg"), image)
    brief = write_video(folder / "brief.mp4", scene(sitters, "480p"), 2, 1.5)
    video = write_video(folder / "video.mp4", scene(sitters, "480p"), 80, 1.5)
    huge = write_video(folder / "huge.mp4", scene(sitters, "4K"), 4, 25)
    options = "--format parquet", "--format jsonl", "--format openface", "--landmarks", "--events --summary --report"
    runs = {"2 s of 480p": watch.annotate(brief), "80 s of 480p": watch.annotate(video)}
    runs |= {f"The same with `{option}`": watch.annotate(video, *option.split()) for option in options}
    runs |= {"4 s of 4K": watch.annotate(huge)}
    runs |= {"100 photos of 1080p": watch.annotate(photos), "`liveau demo`": (*LIVEAU, "demo")}
    watch.seconds(runs["2 s of 480p"])
    print("| Input | s |\n|---|---|")
    for name, command in runs.items():
        print(f"| {name} | {watch.seconds(command):.1f} |", flush=True)
    cold = watch.seconds(runs["2 s of 480p"], NUMBA_CACHE_DIR=str(folder / "kernels"))
    print(f"| 2 s of 480p in the first run ever, which compiles | {cold:.1f} |")
