"""The first run on a machine compiles the kernels. Numba uses one core, so a second process takes half of them."""

import logging
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import cache

import numpy as np

from liveau.assets import DEMO_CLIP
from liveau.compiled import cache_folder, is_cached
from liveau.engine.features import Evidence
from liveau.engine.model import fuse
from liveau.engine.model_file import load_model
from liveau.sources.files import read_raw_frames
from liveau.vision.tracker import Tracker


@cache
def compile_kernels() -> None:
    """Returns at once if they are on disk. Whatever is not compiled here compiles when it is first called."""
    if is_cached(fuse):  # the last one that a face reaches
        return
    logging.getLogger("liveau").warning("Compiling for this machine. This happens once, and takes 10 to 20 seconds.")
    with ExitStack() as stack:
        if cache_folder(fuse) and not getattr(sys, "frozen", False):  # a frozen program would start itself again
            command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            stack.enter_context(subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, env=environment))
        _compile_up_to_the_evidence()


def _compile_up_to_the_evidence() -> None:
    picture, _, time = next(read_raw_frames(DEMO_CLIP))
    transform, (face,) = load_model().transform, Tracker(1).update(picture, time)
    transform.given_neutral(face.points[None], face.visible[None])


if __name__ == "__main__":
    model = load_model()
    model.infer(Evidence(*np.zeros((3, 1, model.transform.feature_count))), "fused")
