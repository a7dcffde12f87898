"""liveau and its peers, by turns in one run. Needs the `mediapipe` extra, which reports to Google if it can.

The default parts take under three minutes on two cores.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import commands, frames, training
from benchmarks.scenes import Sitter
from liveau.files import DEMO_CLIP
from liveau.vision.landmarker import find_task

_DEFAULT = "frames", "stages", "photos", "commands"
_FURTHER = "paced", "jitter", "scenes", "outputs", "training"
_APART = "engine", "fitting", "batch", "live", "obs", "ros"  # these need the test extra and the tests' counterparts

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=[*_DEFAULT, *_FURTHER, *_APART], default=_DEFAULT)
parser.add_argument("--clips", nargs="+", type=Path, default=[DEMO_CLIP], help="videos of one face each")
parser.add_argument("--task", default="mediapipe", help="a Face Landmarker file; by default Google's is fetched")
parser.add_argument("--seconds", type=int, default=4, help="of each scene, per clip")
parser.add_argument("--minutes", type=float, default=5, help="of the video for whole commands")
parser.add_argument("--rounds", type=int, default=1, help="of whole commands")
parser.add_argument("--cpu-time", action="store_true", help="for frames and photos on a busy machine")
options = parser.parse_args()
frames.clock = time.process_time if options.cpu_time else time.perf_counter
sitters, task = [Sitter(clip) for clip in options.clips], find_task(options.task)
print(f"{os.cpu_count()} cores")
for part in options.only:
    print(f"\n## {part}\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        match part:
            case "frames":
                frames.against_mediapipe(sitters, task, options.seconds, frames.USUAL_SCENES)
            case "scenes":
                frames.against_mediapipe(sitters, task, options.seconds, frames.FURTHER_SCENES)
            case "paced":
                frames.against_mediapipe(sitters, task, options.seconds, frames.PACED_SCENES)
            case "jitter":
                frames.jitter(sitters, options.seconds)
            case "stages":
                frames.stages(sitters, options.seconds)
            case "photos":
                frames.photos(sitters, task, Path(folder))
            case "commands":
                commands.against_peers(sitters, task, Path(folder), options.minutes, options.rounds)
            case "outputs":
                commands.outputs(sitters, Path(folder))
            case "training":
                training.commands(sitters, Path(folder))
            case _:
                subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], check=True)
