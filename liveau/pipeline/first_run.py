"""The first run on a machine compiles the kernels. Numba uses one core, so a second process takes half of them."""

import logging
import os
import subprocess
import sys
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from liveau.compiled import cache_index
from liveau.engine.features import Evidence
from liveau.engine.model import fuse
from liveau.engine.model_file import load_model
from liveau.files import DEMO_CLIP
from liveau.pipeline.tracking import track_whole
from liveau.sources.files import read_raw_frames
from liveau.vision.tracker import Tracker


@cache
def compile_kernels() -> None:
    """Compile the kernels that a first result needs.

    Returns at once if they are on disk. Whatever is not compiled here compiles when it is first called.
    """
    index = cache_index(fuse)  # the last kernel that a face reaches
    if index and index.exists():
        return
    logging.getLogger("liveau").warning("Compiling for this machine. This happens once, and takes 10 to 20 seconds.")
    # In a program that embeds Python, the executable is that program.
    if not (index and Path(sys.executable or "").name.lower().startswith("python")):
        return
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, env=environment) as second:
        try:
            _compile_up_to_the_evidence()
            second.wait()
        finally:
            second.kill()


def _compile_up_to_the_evidence() -> None:
    load_model().given_neutral(track_whole(islice(read_raw_frames(DEMO_CLIP), 1), Tracker(1)))


if __name__ == "__main__":
    model = load_model()
    model.infer(Evidence(*np.zeros((3, 1, model.transform.feature_count))), "fused")
