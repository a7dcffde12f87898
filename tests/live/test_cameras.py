"""FFmpeg's real V4L2 code against the fake camera."""

import errno
import json
import subprocess
import sys

import av
import numpy as np
import pytest

import liveau
from liveau.sources import cameras as camera_module
from tests.conftest import run_liveau
from tests.live.counterparts import Lines, eventually, live_command

# The sources alone, which start in a fraction of the whole command's time.
OPEN = """
import json, sys
import liveau
from liveau.sources import live
live._ONE_OF_SEVERAL = float(sys.argv[2])
try:
    feed = live.open_feed(live.find_sources(**json.loads(sys.argv[1])))
except liveau.InputError as error:
    sys.exit(str(error))
print(json.dumps([feed.name, next(feed.frames())[0].image.mean((0, 1)).tolist()]))
feed.close()
"""


def open_camera(cameras, source=None, patience=30, **options):
    command = [sys.executable, "-c", OPEN, json.dumps({"source": source, **options}), str(patience)]
    return subprocess.run(command, env=cameras.environment, capture_output=True, text=True, timeout=60, check=False)


def test_cameras_are_listed_without_their_metadata_nodes(cameras):
    cameras.plug(0, "Front")
    cameras.plug(1, "Front", "metadata")
    cameras.plug(10, "Side")
    cameras.plug(2, "Desk")
    assert run_liveau("cameras", env=cameras.environment).stdout == "0  Front\n2  Desk\n10  Side\n"


def test_the_first_camera_that_delivers_frames_is_found(cameras):
    cameras.plug(0, "Capture card", "silent")
    cameras.plug(1, "Taken", "busy")
    cameras.plug(2, "Webcam")
    assert json.loads(open_camera(cameras, patience=0.5).stdout)[0] == "Webcam"


def test_a_blank_picture_gives_way_to_a_real_one_or_is_pointed_out(cameras):
    cameras.plug(0, "Capture card", fourcc="GREY")
    alone = open_camera(cameras)
    assert json.loads(alone.stdout)[0] == "Capture card"
    assert "Capture card shows a blank picture" in alone.stderr
    cameras.plug(2, "Webcam")
    beside = open_camera(cameras)
    assert (json.loads(beside.stdout)[0], beside.stderr) == ("Webcam", "")


@pytest.mark.parametrize(("size", "rate"), [("1280x720", "29.97"), ("1280x720", "60"), (None, "25")])
def test_a_mac_camera_opens_at_whichever_usual_rate_it_has(monkeypatch, size, rate):
    def open_exact_mode(address, mode, format, container_options):
        if (container_options.get("video_size"), container_options["framerate"]) != (size, rate):
            raise av.error.OSError(errno.EIO, "Input/output error")
        return "opened"

    monkeypatch.setattr(camera_module, "_DRIVER", "avfoundation")
    monkeypatch.setattr(av, "open", open_exact_mode)
    assert camera_module.Camera(camera_module.Device(0, "Cam Link", "0"), None, None)._open() == "opened"


@pytest.mark.parametrize(("source", "fourcc"), [("brio", "MJPG"), ("2", "YUYV"), ("/dev/video2", "MJPG")])
def test_a_chosen_camera_gives_its_true_colours(cameras, demo_frames, source, fourcc):
    cameras.plug(0, "Other")
    cameras.plug(2, "Logitech BRIO", fourcc=fourcc)
    name, colour = json.loads(open_camera(cameras, source).stdout)
    assert name == "Logitech BRIO"
    assert colour == pytest.approx(demo_frames[0].mean((0, 1)), abs=2.5)


def test_size_and_rate_reach_the_driver_and_a_refusal_is_told(cameras):
    cameras.plug(0)
    said = open_camera(cameras, size=[800, 600], rate=50).stderr
    assert (cameras.folder / "requests").read_text().splitlines()[-2:] == ["size 800 600", "rate 50 1"]
    assert "no size of 800x600, and gives 640x480" in said
    assert "no rate of 50 fps at this size, and gives 30" in said


@pytest.mark.parametrize(
    ("state", "source", "advice"),
    [
        ("busy", None, "the camera Webcam is busy: close the program that uses it"),
        ("denied", None, "no permission to use the camera /dev/video0: run `sudo usermod -aG video $USER`"),
        ("working", 3, "there is no camera 3: choose from 0 (Webcam)"),
        ("working", "clip.mp4", "there is no file or camera named clip.mp4; cameras: 0 (Webcam)"),
    ],
)
def test_each_failure_says_what_to_do(cameras, state, source, advice):
    cameras.plug(0, state=state)
    cameras.plug(1, state="denied" if state == "denied" else "metadata")
    assert open_camera(cameras, source).stderr.startswith(advice)


def test_frames_that_queued_up_in_the_driver_are_passed_over(cameras):
    script = """
import threading, time
from liveau.sources.live import find_sources
shots = find_sources(0)[0].shots(threading.Event())
def is_fresh_after_a_pause():
    time.sleep(0.2)
    return time.perf_counter() - 1 / 30 < next(shots).clock
next(shots)
assert any(is_fresh_after_a_pause() for _ in range(10))
"""
    cameras.plug(0)
    subprocess.run([sys.executable, "-c", script], env=cameras.environment, timeout=60, check=True)


def test_no_camera_is_one_line(cameras):
    run = run_liveau("live", env=cameras.environment)
    assert run.returncode == 1
    assert run.stderr == "liveau: no camera found: plug one in, or name a video file or a stream URL\n"


def test_an_unplugged_camera_is_found_again_at_its_new_address(cameras, analyzer):
    cameras.plug(0)
    with live_command("--publish", "-", env=cameras.environment, stdout=subprocess.PIPE) as process:
        lines = Lines(process.stdout)
        eventually(lambda: len(lines) > 3)
        cameras.unplug()
        process.said.saying("Lost the picture: the camera Webcam is unplugged")
        cameras.plug(0, "Someone else's", "silent")  # a switch to this one would hang
        cameras.plug(2)
        process.said.saying("Webcam is back")
        before = len(lines)
        eventually(lambda: len(lines) > before + 5)
        process.terminate()
        assert process.wait(60) == 0
    messages = [json.loads(line) for line in lines]
    assert all(message["source"] == "Webcam" and len(message["faces"]) == 1 for message in messages)
    assert (np.diff([[message["frame"], message["time"]] for message in messages], axis=0) > 0).all()


def test_calibrate_watches_the_first_camera(cameras, tmp_path, demo_frames):
    cameras.plug(0)
    run = run_liveau("calibrate", "-o", tmp_path / "me.neutral", "--duration", 1, env=cameras.environment)
    assert run.returncode == 0, run.stderr
    assert "Look at Webcam" in run.stderr
    smile = liveau.Analyzer(neutral=tmp_path / "me.neutral").process(demo_frames[42]).faces[0]
    assert smile.intensities["AU12"] > 1


def test_calibrate_refuses_anothers_file_before_anyone_sits(cameras, tmp_path):
    cameras.plug(0)
    (notes := tmp_path / "notes.txt").write_text("mine")
    run = run_liveau("calibrate", "-o", notes, env=cameras.environment)
    assert (run.returncode, notes.read_text()) == (1, "mine")
    assert run.stderr == f"liveau: {notes} exists and is not a liveau profile: name another file\n"
