"""Real worker processes, a real Dask cluster, and what can go wrong around them."""

import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import psutil
import pytest

from tests.batch.conftest import LIVEAU, ROOT, listing, visible, wait_for
from tests.conftest import require, run_liveau


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", timeout=300, **options)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_tables_do_not_depend_on_jobs_and_a_crash_stops_nothing(annotate, clip, long_clip, tmp_path, sabotage):
    clip("study/a.mp4"), clip("study/z.mp4"), shutil.copy(long_clip, "study")
    assert annotate("study", "-o", "one.csv").status == 0
    clip("study/crash.mp4")
    ran = run_liveau("annotate", "study", "-o", "three.csv", "--jobs", 3, env=sabotage)
    *_, count, line = ran.stderr.splitlines()
    assert (ran.returncode, count) == (1, "1 of 4 inputs failed:")
    assert line.startswith("liveau: study/crash.mp4 crashed")
    assert Path("three.csv").read_bytes() == Path("one.csv").read_bytes()


@pytest.mark.parametrize(
    ("output", "stop"), [("out", "SIGKILL"), ("out/all.csv", "SIGKILL"), ("out/all.csv", "SIGINT")]
)
def test_a_killed_batch_leaves_whole_tables_and_a_rerun_completes_it(annotate, clip, sabotage, output, stop):
    clip("study/a.mp4"), clip("study/stall.mp4")
    command = [*LIVEAU, "annotate", "study", "-o", output, "--jobs", "1"]
    with subprocess.Popen(command, env=sabotage, stderr=subprocess.PIPE, text=True) as batch:
        try:
            wait_for(Path("stalled").exists)
        finally:
            batch.send_signal(getattr(signal, stop))
        said = batch.communicate(timeout=60)[1]
    wait_for(lambda: not is_running(int(Path("stalled").read_text())), 60)
    assert stop == "SIGKILL" or (batch.returncode, said.splitlines()[-1][:8]) == (130, "Stopped.")
    assert visible("out") == (["a.csv", "a.liveau.json"] if output == "out" else [])

    status, lines = annotate("study", "-o", output)
    assert (status, lines[0]) == (0, "Skipping 1 input that an earlier run finished")
    annotate("study", "-o", output.replace("out", "fresh"))
    assert (visible("out"), len(listing("out"))) == (visible("fresh"), len(listing("fresh")))
    assert all(table.read_bytes() == Path("fresh", table.name).read_bytes() for table in Path("out").glob("*.csv"))


def test_a_read_only_folder_and_a_full_disk_leave_nothing_and_a_rerun_completes(clip, tmp_path, isolated):
    """With 500 kB the landmarks of the second pass fit, and the table with its landmarks does not."""
    clip("study/a.mp4"), clip("study/b.mp4"), (tmp_path / "disk").mkdir()
    script = """
        mount -t tmpfs tmpfs disk
        for state in ro rw,size=100k rw,size=500k rw,size=9m; do
            mount -o remount,$state disk
            "$@" annotate study -o disk/all.csv --landmarks --jobs 1 2>&1 | grep -v ^Compiling
            ls disk
        done
        cp disk/all.csv .
    """
    assert run(*isolated, "sh", "-c", script, "sh", *LIVEAU, cwd=tmp_path).stdout.splitlines() == [
        "liveau: cannot write disk/all.csv: Read-only file system",
        *["liveau: cannot write disk/all.csv: No space left on device"] * 2,
        *("Wrote disk/all.csv", "all.csv", "all.liveau.json", "all.methods.txt"),
    ]
    assert len(pd.read_csv(tmp_path / "all.csv")) == 90


def test_it_works_offline_from_a_folder_with_spaces_and_cjk_letters(tmp_path, isolated):
    home = tmp_path / "プログラム files"
    shutil.copytree(ROOT / "liveau", home / "liveau")
    ran = run(*isolated, *LIVEAU, "demo", "-o", "出力 demo", cwd=home, env=os.environ | {"PYTHONPATH": str(home)})
    assert ran.returncode == 0, ran.stderr
    assert "lip corner puller" in ran.stdout
    assert home.name in pd.read_csv(home / "出力 demo" / "demo.csv").source[0]
    assert {"demo.overlay.mp4", "demo.report.html", "demo.eaf"} < set(listing(home / "出力 demo"))


def test_a_dask_cluster_gives_the_local_tables_though_a_worker_dies(annotate, clip, long_clip, isolated, sabotage):
    require(find_spec("distributed"), "Dask is not installed")
    clip("study/stall.mp4"), clip("study/z.mp4"), shutil.copy(long_clip, "study")
    annotate("study", "-o", "local", "--events", "--summary")
    ran = run(*isolated, sys.executable, "-m", "tests.batch.on_cluster", env=sabotage)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.splitlines() == [
        "healthy 0",
        "killed 0",
        "alone All workers are gone. Waiting for more on tcp://127.0.0.1:8786",
        "unreachable 1",
    ]
    assert "liveau: cannot reach a Dask scheduler" in ran.stderr
    assert "Traceback" not in ran.stderr
    for folder in "killed", "healthy":
        assert visible(folder) == visible("local")
        for table in Path("local").glob("*.csv"):
            assert Path(folder, table.name).read_bytes() == table.read_bytes()


def test_a_malformed_cluster_address_is_one_line(clip):
    require(find_spec("distributed"), "Dask is not installed")
    ran = run_liveau("annotate", clip(), "--cluster", "127.0.0.1")
    (line,) = ran.stderr.splitlines()
    assert (ran.returncode, "missing port number" in line) == (1, True)
