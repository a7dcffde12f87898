"""`--landmarker mediapipe`, with Google's package in an environment of its own and without a network."""

import hashlib
import json
import os
import shutil
import subprocess
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import liveau
from liveau.vision.landmarker import TASK_SHA256
from tests.conftest import require, run_liveau


@pytest.fixture
def task(data):
    return data / "peer" / "face_landmarker.task"


@pytest.fixture
def with_extra(tmp_path):
    python = os.environ.get("LIVEAU_MEDIAPIPE_PYTHON")
    require(python, "LIVEAU_MEDIAPIPE_PYTHON names no Python with the mediapipe extra (see .ci/setup/mediapipe.sh)")

    def run(*arguments):
        command = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "-", python]
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True, "timeout": 300}
        return subprocess.run([*command, "-m", "liveau", *map(str, arguments)], check=False, **options)

    return run


def test_a_real_smile_reads_alike_through_both_landmarkers(with_extra, task, data, tmp_path):
    clip = data / "clips" / "pyfeat_smile.mp4"
    done = with_extra("annotate", clip, "-o", "out.csv", "--landmarker", task)
    assert done.returncode == 0, done.stderr
    theirs, ours = pd.read_csv(tmp_path / "out.csv"), liveau.annotate(clip)
    assert theirs.AU12[:3].max() < 1 < 2 < theirs.AU12.max()
    assert 0 < np.abs(theirs.AU12 - ours.AU12).mean() < 0.5
    assert np.abs(theirs.yaw - ours.yaw).mean() < 3


def test_googles_file_is_fetched_only_if_the_cache_lacks_it(with_extra, task, data, tmp_path):
    assert hashlib.sha256(task.read_bytes()).hexdigest() == TASK_SHA256
    photo, cached = data / "portraits" / "smiling" / "london_002.jpg", tmp_path / "liveau" / "face_landmarker.task"
    live = "live", photo, "--landmarker", "mediapipe", "--publish", "-", "--no-browser", "--duration", "0.2"
    cached.parent.mkdir()
    cached.write_bytes(b"another file")
    done = with_extra(*live)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "cannot fetch https://storage.googleapis.com/" in done.stderr.splitlines()[-1]

    shutil.copy(task, cached)
    done = with_extra(*live)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[0])["faces"][0]["AU12"] > 1


def test_a_profile_serves_the_landmarker_that_made_it(with_extra, task, data):
    photo = data / "portraits" / "neutral" / "london_002.jpg"
    assert with_extra("calibrate", photo, "-o", "ann.neutral", "--landmarker", task).returncode == 0
    assert with_extra("annotate", photo, "--neutral", "ann.neutral", "--landmarker", task).returncode == 0
    done = with_extra("annotate", photo, "--neutral", "ann.neutral")
    assert (done.returncode, "was calibrated with the mediapipe landmarker" in done.stderr) == (1, True)


def test_a_file_that_is_no_landmarker_is_named(with_extra, carphone, tmp_path):
    (tmp_path / "notes.task").write_text("mine")
    done = with_extra("annotate", carphone, "--landmarker", "notes.task")
    assert (done.returncode, "notes.task is not a Face Landmarker" in done.stderr) == (1, True)


@pytest.mark.parametrize(("choice", "cause"), [("mediapipe", "[mediapipe]"), ("dlib", "onnx, mediapipe or a .task")])
def test_a_missing_extra_or_an_unknown_choice_is_one_line(carphone, tmp_path, choice, cause):
    require(not find_spec("mediapipe"), "this environment has the mediapipe extra")
    done = run_liveau("annotate", carphone, "--landmarker", choice, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (1, 1, True)
