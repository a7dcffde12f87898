"""How time and memory grow with the number of photos: `python -m benchmarks.photos [--counts 1000 10000]`.

The photos are small, so that what a study costs beside measuring shows. Each count is measured once into one CSV table
with landmarks. The other formats are then written from a copy of its store, as one table and as a folder.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2

from liveau.batch.store import Store
from liveau.files import DEMO_CLIP
from liveau.sources.files import read_frames


def write_photos(folder: Path, count: int) -> None:
    """Each differs from the others in its first two pixels."""
    faces = [cv2.resize(frame.image[48:432, 160:480], (80, 96)) for frame in islice(read_frames(DEMO_CLIP), 100)]
    folder.mkdir()
    for number in range(count):
        image = faces[number % len(faces)].copy()
        image[0, :2] = [[number % 256], [number // 256 % 256]]
        cv2.imwrite(str(folder / f"{number}.png"), image)


def annotate(home: Path, count: int, output: str, *options: str) -> None:
    """Print the CPU time of the command and its workers, and the memory of the largest."""
    command = sys.executable, "-m", "liveau", "annotate", "photos", "-o", output, "--jobs", "1", *options
    process = subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{count:6} {' '.join((output, *options)):38} {seconds:7.1f} {usage.ru_maxrss / 1e3:7.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[1000, 10_000])
    print("photos output                                   CPU s      MB")
    for count in parser.parse_args().counts:
        with tempfile.TemporaryDirectory() as folder:
            write_photos((home := Path(folder)) / "photos", count)
            annotate(home, count, "all.csv", "--landmarks")
            for name, *options in (
                ("b.csv", "--landmarks"),
                ("c.parquet", "--landmarks"),
                ("d.jsonl", "--landmarks"),
                ("e.csv", "--format", "openface"),
                ("folder", "--summary"),
            ):
                store = home / (f".{name}.liveau-store" if "." in name else f"{name}/.liveau-store")
                shutil.copytree(home / ".all.csv.liveau-store", store)
                forget_delivery(store)
                annotate(home, count, name, *options)


def forget_delivery(folder: Path) -> None:
    """Or the copy would take its missing tables for deleted ones, and start afresh."""
    with closing(Store(folder, folder)) as store:
        store.commit(replace(entry, delivered=False) for entry in store.in_order())


if __name__ == "__main__":
    main()
