"""`liveau train`, `evaluate` and `inspect` as whole commands. The labels are the pretrained model's own levels."""

from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import pandas

import liveau
from benchmarks.commands import LIVEAU, Stopwatch
from benchmarks.scenes import Sitter, scene, write_video
from liveau.files import DEMO_CLIP

_SUBJECTS = 6
_UNITS = "AU01", "AU04", "AU06", "AU12", "AU25", "AU26"


def model_labelled(sitters: Sequence[Sitter], folder: Path, seconds: int) -> Path:
    folder.mkdir()
    tables = []
    for number, sitter in enumerate(islice(cycle([Sitter(DEMO_CLIP), *sitters]), _SUBJECTS)):
        video = write_video(folder / f"{number}.mp4", islice(scene([sitter], "480p"), 7 * number, None), seconds, 1.5)
        rows = liveau.annotate(video).dropna(subset="face")
        levels = {unit: rows[f"{unit}_level"] for unit in _UNITS}
        tables.append(pandas.DataFrame({"source": video.name, "subject": number, "frame": rows["frame"], **levels}))
    pandas.concat(tables).to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv"


def commands(sitters: Sequence[Sitter], folder: Path) -> None:
    watch, model, times = Stopwatch(folder), folder / "own.liveau", {}
    for seconds in 10, 10, 60:  # the first round compiles
        data = folder / f"round {len(list(folder.iterdir()))}"
        given = model_labelled(sitters, data, seconds), "--cache", data / "cache"
        runs = {
            "`evaluate`, which tracks the videos": ("evaluate", *given),
            "`evaluate` again, from its cache": ("evaluate", *given),
            "`train --adapt`, from that cache": ("train", *given, "--adapt", "-o", model),
            "`train`, from that cache": ("train", *given, "-o", model),
            "`inspect`, with its figures": ("inspect", model, "-o", watch.output),
        }
        times[seconds] = [watch.seconds((*LIVEAU, *command)) for command in runs.values()]
    print(f"| Seconds for | {_SUBJECTS} videos of 10 s | of 60 s |\n|---|---|---|")
    for name, short, long in zip(runs, *times.values(), strict=True):
        print(f"| {name} | {short:.1f} | {long:.1f} |")
