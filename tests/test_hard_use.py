"""Seeded fuzzing of the readers, threads, mirrors, and an install that cannot be written to."""

import io
import json
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import liveau
from liveau.engine.model_file import PRETRAINED
from liveau.pipeline.calibration import load_profile, save_profile
from liveau.records import track_of_frame
from liveau.vision.tracker import Tracker
from tests.conftest import run_liveau
from tests.garbling import ROUNDS

ODD_JSON = [None, True, -1, 0, 2.5, 10**30, float("nan"), "", "AU12", [], [[]], [None], {}, {"a": 1}, ["AU\uff11"] * 15]
ODD_NUMBERS = [0, -1, 1, 7, 1e-300, 1e30, -1e30, 1e300, np.inf]


def mutated(content, random):
    """A liveau archive with one thing changed: bytes of the zip, bytes of a member, a header entry or a number."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    kind, name = random.integers(5), random.choice([name for name in members if name.endswith(".npy")])

    def with_a_byte(data, low, high):
        place = random.integers(low, min(high, len(data)))
        return data[:place] + random.bytes(1) + data[place + 1 :]

    if kind == 0:
        return with_a_byte(content, len(content) - 60 * len(members), len(content))  # the zip's directory
    if kind == 1:
        members[name] = with_a_byte(members[name], 0, 80)  # the array's description
    elif kind == 2:
        header = json.loads(members["header.json"])
        members["header.json"] = json.dumps(header | {random.choice(list(header)): ODD_JSON[random.integers(15)]})
    else:
        array, buffer = np.load(io.BytesIO(members[name])), io.BytesIO()
        with np.errstate(all="ignore"):
            place = random.integers(array.size or 1)
            array.flat[place : place + 1] = np.array(random.choice(ODD_NUMBERS)).astype(array.dtype)
        np.save(buffer, array)
        members[name] = buffer.getvalue()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return packed.getvalue()


def in_range(values):
    return ((values >= 0) & (values <= np.array([[5], [5], [2.5], [1.001]]))).all()


@pytest.fixture(scope="module")
def face(demo_frames):
    return Tracker(1).update(demo_frames[42], 0.0)[0]


def test_a_changed_model_is_refused_or_gives_values_in_range(tmp_path, face):
    path, content, random, loaded = tmp_path / "model", PRETRAINED.read_bytes(), np.random.default_rng(0), 0
    for round in range(ROUNDS):
        path.write_bytes(mutated(content, random))
        with suppress(liveau.ModelError):
            model = liveau.load_model(path)
            for visible in face.visible, face.points[:, 1] < face.points[4, 1]:
                assert in_range(model.estimate(face.points, visible).values), round
            loaded += 1
    assert 0 < loaded < ROUNDS


def test_a_changed_profile_is_refused_or_gives_values_in_range(tmp_path, face):
    path, model, random, loaded = tmp_path / "ann.neutral", liveau.load_model(), np.random.default_rng(0), 0
    save_profile(track_of_frame(0, 0.0, [face]), path)
    content, views = path.read_bytes(), model.transform.view(track_of_frame(0, 0.0, [face]))
    for round in range(ROUNDS):
        path.write_bytes(mutated(content, random))
        with suppress(liveau.ModelError):
            neutral = model.given_neutral(load_profile(path))
            assert in_range(model.infer(model.transform.evidence(views, neutral), "fused")[0]), round
            loaded += 1
    assert 0 < loaded < ROUNDS


def intensities(images):
    analyzer = liveau.Analyzer()
    return np.array([analyzer.process(image, frame / 30).faces[0].values[0] for frame, image in enumerate(images)])


def test_two_analyzers_in_two_threads_do_not_disturb_each_other(demo_frames):
    videos = demo_frames[:100], demo_frames[200:300]
    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(intensities, videos))
    np.testing.assert_array_equal(together, [intensities(video) for video in videos])


def test_a_mirrored_video_reads_nearly_the_same(demo_frames):
    plain, mirrored = intensities(demo_frames), intensities(image[:, ::-1] for image in demo_frames)
    active = np.maximum(plain, mirrored) >= 1
    assert np.abs(plain - mirrored).mean() < 0.06
    assert np.abs(plain - mirrored)[active].mean() < 0.35


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    """Numba keeps kernels beside the source or in the user's cache folder. Here files are in the way of both."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "own.py").write_text("from liveau.compiled import *\n@kernel\ndef double(x): return 2 * x\n")
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "__pycache__"))
    script = "from own import *; print(double(21), cache_index(double))"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | blocked, capture_output=True)
    assert done.stdout.split() == [b"42", b"None"], done.stderr


def test_the_doctor_passes_this_install_and_names_clashing_opencv_wheels(tmp_path):
    done = run_liveau("doctor")
    assert (done.returncode, "PROBLEM" in done.stdout, "ms a frame" in done.stdout) == (0, False, True)

    (info := tmp_path / "opencv_contrib_python_headless-5.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: opencv-contrib-python-headless\nVersion: 5.0\n")
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    done = run_liveau("doctor", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, done.stderr) == (1, "")
    assert "overwrite each other. Keep one: pip uninstall -y opencv-contrib-python-headless" in done.stdout
    assert "Speed      PROBLEM  ImportError: libGL" in done.stdout
