"""liveau and its peers, alternately in one run. Needs the `mediapipe` extra, which reports to Google if it can."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import commands, frames, training
from benchmarks.scenes import Sitter
from liveau.files import DEMO_CLIP
from liveau.vision.landmarker import find_task

_APART = "engine", "fitting", "batch", "live", "obs", "ros"  # these need the test extra and the tests' counterparts
_PARTS = "frames", "overhead", "commands", "outputs", "training"

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=[*_PARTS, *_APART], default=[*_PARTS, *_APART])
parser.add_argument("--clips", nargs="+", type=Path, default=[DEMO_CLIP], help="videos of one face each")
parser.add_argument("--task", default="mediapipe", help="a Face Landmarker file; by default Google's is fetched")
parser.add_argument("--seconds", type=int, default=5, help="of each scene, per clip")
parser.add_argument("--rounds", type=int, default=2, help="of each whole command")
options = parser.parse_args()
sitters, task = [Sitter(clip) for clip in options.clips], find_task(options.task)
for part in options.only:
    print(f"\n## {part}\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        match part:
            case "frames":
                frames.against_mediapipe(sitters, task, options.seconds)
            case "overhead":
                frames.against_the_network(sitters, options.seconds)
            case "commands":
                commands.against_peers(sitters, task, Path(folder), options.rounds)
            case "outputs":
                commands.outputs(sitters, Path(folder))
            case "training":
                training.commands(sitters, Path(folder))
            case _:
                subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], check=True)
