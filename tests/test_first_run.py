"""What a process loads before its first result, and the first run on a machine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import liveau
from liveau import compiled

FIRST_RESULT = """
import json, pathlib, sys, numpy, liveau, numba.core.event
sys.path.append(pathlib.Path("a path, not a string"))
with numba.core.event.install_recorder("numba:compile") as compiled:
    (face,) = liveau.Analyzer().process(numpy.load(sys.argv[1]), 0).faces
own = {event.data["dispatcher"].py_func.__module__ for _, event in compiled.buffer}
print(json.dumps([face.values.tolist(), sorted(own), sorted(sys.modules)]))
"""


def test_the_first_run_shares_its_compiling_and_the_second_compiles_nothing(tmp_path, demo_frames):
    np.save(tmp_path / "frame.npy", demo_frames[42])
    (tmp_path / "numpy.py").write_text("raise SystemExit('imported from the current folder')")
    expected = liveau.Analyzer().process(demo_frames[42], 0).faces[0].values

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
        command = [sys.executable, "-P", "-c", FIRST_RESULT, "frame.npy"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
        values, own, modules = json.loads(done.stdout)
        np.testing.assert_allclose(values, expected, atol=1e-6)
        return done.stderr, own, modules

    said, own, _ = run()
    assert said.startswith("Compiling for this machine.")
    assert "liveau.vision.convnet.kernels" in own
    assert not [module for module in own if module.startswith(("liveau.engine.cor", "liveau.engine.tree"))]

    said, own, modules = run()
    assert (said, own) == ("", [])
    assert not {"av", "pandas", "sklearn"} & set(modules)


def test_a_kernel_is_compiled_again_when_one_that_it_calls_changes(tmp_path):
    package = tmp_path / "own"
    (package / "engine").mkdir(parents=True)
    shutil.copytree(Path(compiled.__file__).parent, package / "compiled")
    start = "from own.compiled import *\n"
    (package / "outer.py").write_text(f"{start}from own.engine.inner import *\n@kernel\ndef outer(): return inner()")
    script = "from own.outer import *; print(cache_index(outer).exists(), outer())"

    def run(value):
        (package / "engine" / "inner.py").write_text(f"{start}@inner_kernel\ndef inner(): return {value}")
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, text=True).split()

    assert [run(1), run(1), run(2)] == [["False", "1"], ["True", "1"], ["False", "2"]]


def test_every_file_with_a_kernel_counts_towards_the_name_of_the_cache():
    package = Path(liveau.__file__).parent
    hashed = {path for pattern in compiled._KERNEL_SOURCES for path in package.glob(pattern)}
    assert {path for path in package.rglob("*.py") if "kernel\ndef " in path.read_text("utf-8")} <= hashed


@pytest.mark.parametrize("fault", ["empty index", "garbled index", "truncated code", "full disk"])
def test_a_kernel_runs_despite_its_cache_and_says_why_in_one_line(fault, tmp_path):
    (tmp_path / "own.py").write_text("from liveau.compiled import *\n@kernel\ndef double(x): return 2 * x\n")

    def run(first=""):
        command = [sys.executable, "-B", "-c", f"{first}from own import *; print(double(21))"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.stdout == "42\n", done.stderr
        return done.stderr.splitlines()

    if fault == "full disk":
        (said,) = run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); ")
        assert "cannot be kept for the next run (File too large)" in said
        return
    run()
    (path,) = tmp_path.rglob("*.nbc" if fault == "truncated code" else "*.nbi")
    path.write_bytes({"empty index": b"", "garbled index": b"\x80\x04hello"}.get(fault, path.read_bytes()[:999]))
    assert run() == ["Compiled code on disk was damaged, and is being compiled again."]
    assert run() == []
