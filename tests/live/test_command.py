"""`liveau live` as a process: its streams, signals and exit statuses; and the demos."""

import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from rich.console import Console
from typer.testing import CliRunner
from websockets.sync.client import connect

from liveau.cli.commands import app
from liveau.live.terminal import TerminalBars
from tests.conftest import run_liveau
from tests.live.conftest import made_face, made_result
from tests.live.counterparts import Lines, eventually, live_command, running

pytestmark = pytest.mark.usefixtures("analyzer")
posix = pytest.mark.skipif(sys.platform == "win32", reason="it takes POSIX signals and scripts")
DEMOS = Path(__file__).parents[2] / "demos"


def published(process, count):
    lines = Lines(process.stdout)
    eventually(lambda: len(lines) >= count)
    return lines


@posix
@pytest.mark.parametrize(("ending", "name"), [(signal.SIGINT, "live.parquet"), (signal.SIGTERM, "live.csv")])
def test_a_signal_leaves_a_whole_recording(clip, tmp_path, ending, name):
    with live_command(clip, "--loop", "--record", tmp_path / name, "--publish", "-", stdout=subprocess.PIPE) as process:
        lines = published(process, 10)
        process.send_signal(ending)
        assert process.wait(60) == 0
    lines.reader.join()
    process.said.reader.join()
    table = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(tmp_path / name)
    assert table.frame.iloc[-1] == json.loads(lines[-1])["frame"]
    assert table[["face", "AU12", table.columns[-1]]].notna().all(axis=None)
    assert process.said[1:] == [f"Wrote {tmp_path / name}"]
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(("name", "left"), [("live.csv", "live.csv"), ("live.parquet", "live.parquet.csv")])
def test_a_killed_process_loses_at_most_the_last_second(clip, tmp_path, name, left):
    arguments = clip, "--loop", "--record", tmp_path / name, "--publish", "-"
    with live_command(*arguments, stdout=subprocess.PIPE) as process:
        lines = published(process, 50)
    lines.reader.join()
    assert json.loads(lines[-1])["time"] - pd.read_csv(tmp_path / left).time.iloc[-1] <= 1
    assert [path.name for path in tmp_path.iterdir()] == [left]


def test_an_unread_standard_output_holds_up_neither_others_nor_the_end(clip):
    seconds = 2 if sys.platform == "linux" else 4  # elsewhere a pipe cannot be made small, and takes longer to fill
    pipe = {"stdout": subprocess.PIPE, "pipesize": 4096}
    with live_command(clip, "--loop", "--publish", "-", "--duration", seconds, **pipe) as process:
        with connect(process.url.replace("http", "ws") + "ws", proxy=None) as subscriber:
            sizes = [len(message) for message in subscriber]
        assert process.wait(60) == 0
        assert len(process.stdout.read()) < sum(sizes)


@posix
def test_the_browser_opens_on_the_dashboard_and_head_ends_the_run(clip, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "Opening in existing browser session."\necho "$1" > "{tmp_path}/opened"\n')
    browser.chmod(0o755)
    screen = {"DISPLAY": ":0", "BROWSER": str(browser)}
    with live_command(clip, "--loop", "--publish", "-", env=screen, stdout=subprocess.PIPE) as process:
        eventually(lambda: (tmp_path / "opened").exists() and (tmp_path / "opened").read_text().strip() == process.url)
        assert all(json.loads(process.stdout.readline())["version"] == 1 for _ in range(30))
        process.stdout.close()
        assert process.wait(60) == 0
    process.said.reader.join()
    assert len(process.said) == 1


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--publish", "udp://127.0.0.1:1", "use a URL such as"),
        ("--publish", "mqtt://ann:s3cret@127.0.0.1:port", "host or port is malformed"),
        ("--publish", "mqtt://127.0.0.1/a/+", "wildcard"),
        ("--publish", "lsl://x?faces=0", "between 1 and"),
        ("--publish", "ws://127.0.0.1?tokn=x", "no parameter tokn"),
        ("--publish", "ws://127.0.0.1?token=a&s3cret=b", "write & as %26"),
        ("--publish", "osc://127.0.0.1?style=round", "the only style is flat"),
        ("--publish", "vmc://127.0.0.1?shapes=all", "arkit or vrm"),
        ("--record", "me.mp4", "a recording is a table"),
        ("--size", "hd", "such as 1280x720"),
        ("--duration", "nan", "not a positive number"),
    ],
)
def test_a_wrong_call_has_status_2(option, value, cause):
    run = CliRunner().invoke(app, ["live", option, value])
    assert run.exit_code == 2
    assert cause in run.output
    assert "s3cret" not in run.output


@pytest.mark.parametrize("option", [[], ["--neutral"]])
def test_a_url_that_cannot_be_used_is_named_without_its_secrets(loopback_only, clip, option):
    url = "http://ann:s3cret@127.0.0.1:1/x.cgi?loginpas=s3cret"
    said = run_liveau("live", "--port", 0, *([clip, *option] if option else []), url).stderr
    assert "http://ann:***@127.0.0.1:1/x.cgi?***" in said
    assert "s3cret" not in said


def test_terminal_bars_name_each_unit_and_say_what_is_inferred_lopsided_or_stale():
    screen, result = io.StringIO(), made_result(0, made_face(AU12=2.5, hidden=["AU12"], AU43_left=5))
    bars = TerminalBars(Console(file=screen, force_terminal=True, color_system=None, width=80, height=40))
    bars.write(result)
    eventually(lambda: "No picture" in screen.getvalue())
    bars.close()
    assert f"AU12 lip corner puller    {'█' * 18}{'·' * 17} 2.5 C inferred" in screen.getvalue()
    assert f"AU43 eyes closed          {'·' * 35} 0.0 - L 5.0 R 0.0" in screen.getvalue()


def test_the_webcam_demo_and_its_subscriber(loopback_only, cameras):
    assert len((DEMOS / "webcam.py").read_text().splitlines()) < 20
    cameras.plug(0)
    environment = cameras.environment | {"BROWSER": "true"}
    with (
        running(sys.executable, DEMOS / "webcam.py", env=environment, port=8420),
        running(sys.executable, "-u", DEMOS / "subscriber.py", stdout=subprocess.PIPE, text=True) as subscriber,
    ):
        assert "face 0" in Lines(subscriber.stdout).saying("AU12")


def test_the_marginalisation_demo_infers_what_it_hides():
    output = subprocess.check_output([sys.executable, DEMOS / "marginalisation.py"], text=True, timeout=120)
    rows = {line.split()[0]: line for line in output.splitlines() if line.startswith("AU")}
    assert "inferred" in rows["AU12"]
    assert "inferred" not in rows["AU01"]
