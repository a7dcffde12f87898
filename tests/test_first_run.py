"""What a process loads before its first result, and the first run on a machine."""

import json
import os
import subprocess
import sys

import numpy as np

import liveau

FIRST_RESULT = """
import json, sys, numpy, liveau, numba.core.event
with numba.core.event.install_recorder("numba:compile") as compiled:
    (face,) = liveau.Analyzer().process(numpy.load(sys.argv[1]), 0).faces
own = {event.data["dispatcher"].py_func.__module__ for _, event in compiled.buffer}
print(json.dumps([face.values.tolist(), sorted(own), sorted(sys.modules)]))
"""


def test_the_first_run_shares_its_compiling_and_the_second_loads_no_compiler(tmp_path, demo_frames):
    np.save(tmp_path / "frame.npy", demo_frames[42])
    (tmp_path / "numpy.py").write_text("raise SystemExit('imported from the current folder')")
    expected = liveau.Analyzer().process(demo_frames[42], 0).faces[0].values

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
        command = [sys.executable, "-P", "-c", FIRST_RESULT, "frame.npy"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
        values, compiled, modules = json.loads(done.stdout)
        np.testing.assert_allclose(values, expected, atol=1e-6)
        return done.stderr, compiled, modules

    said, compiled, _ = run()
    assert said.startswith("Compiling for this machine.")
    assert "liveau.vision.convolution" in compiled
    assert not [module for module in compiled if module.startswith(("liveau.engine.cor", "liveau.engine.tree"))]

    said, compiled, modules = run()
    assert (said, compiled) == ("", [])
    assert not {"av", "pandas", "scipy.linalg"} & set(modules)
