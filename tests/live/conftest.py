import os
import shutil
import sys
from contextlib import ExitStack
from dataclasses import replace
from time import perf_counter, time

import av
import numpy as np
import pytest

import liveau
from liveau.records import Box, Gaze, Observation, Pose
from liveau.units import DESCRIPTIONS
from tests.conftest import require
from tests.live.counterparts import FakeCameras, private_network

SIDED = "AU02", "AU04", "AU06", "AU12", "AU14", "AU15", "AU43"
UNITS = *sorted(DESCRIPTIONS), *(f"{unit}_{side}" for unit in SIDED for side in ("left", "right"))


def made_face(track=0, pose=(0, 0, 0), gaze=(), hidden=(), height=200, units=UNITS, **intensities):
    """A face with these values, whatever the model. A side that is not given has its unit's value."""
    given = [intensities.get(unit, intensities.get(unit[:4], 0)) for unit in units]
    seen = [not unit.startswith(tuple(hidden)) for unit in units]
    values = np.array([given, np.round(given), np.full(len(units), 0.3), seen], float)
    points, visible = np.zeros((478, 3), np.float32), np.ones(478, bool)
    found = Observation(track, 1.0, Box(20, 20, 0.8 * height, height), Pose(*pose), points, visible, True, Gaze(*gaze))
    return liveau.Face(units, values, found)


def made_result(seconds, *faces, units=UNITS):
    picture = np.full((240, 320, 3), 90, np.uint8)
    return liveau.LiveResult(
        round(30 * seconds), seconds, list(faces), "made", units, picture, perf_counter(), time(), 0.0
    )


def program(name):
    found = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    require(found, f"{name} is not installed")
    return found


@pytest.fixture(scope="module")
def loopback_only():
    """For counterparts that discover peers or phone home."""
    with ExitStack() as stack:
        try:
            stack.enter_context(private_network())
        except OSError as error:
            require(False, f"this test needs a private network, which takes Linux, root and `ip`: {error}")
        yield


@pytest.fixture(scope="session")
def camera_rack(tmp_path_factory, demo_frames):
    require(sys.platform == "linux" and shutil.which("cc"), "the fake camera needs Linux and a C compiler")
    return FakeCameras(tmp_path_factory.mktemp("cameras"), demo_frames[:15])


@pytest.fixture
def cameras(camera_rack):
    """No camera is plugged in yet. Each shows a face at rest."""
    camera_rack.unplug()
    return camera_rack


def write_clip(path, pictures):
    """At 30 fps. A viewer can join it every third of a second."""
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", 30, {"preset": "ultrafast", "g": "10"}, width=320, height=240)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="session")
def clip(tmp_path_factory, demo_frames):
    """Two seconds: at rest, then a smile."""
    return write_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", demo_frames[:60])


@pytest.fixture(scope="session")
def analyzer():
    """Has compiled the kernels, so that no other process waits for them."""
    analyzer = liveau.Analyzer()
    analyzer.warm_up()
    return analyzer


@pytest.fixture(scope="session")
def make_result(analyzer, demo_frames):
    """Results as the loop makes them, of a smile."""
    (face,) = analyzer.process(demo_frames[42], 0).faces

    def make(frame, faces=1, age=0.0):
        found = [replace(face, landmarks=replace(face.landmarks, track=track + 5)) for track in range(faces)]
        moment = perf_counter() - age, time() - age, age
        return liveau.LiveResult(frame, frame / 30, found, "made", analyzer.units, demo_frames[42], *moment)

    return make
