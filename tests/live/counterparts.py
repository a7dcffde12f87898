"""What the live tests and the benchmark run against: a fake camera, and real programs on a private loopback."""

import ctypes
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

_NEW_NETWORK = 0x40000000  # CLONE_NEWNET


def eventually(check, seconds=60):
    """The first true answer. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (answer := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return answer


@contextmanager
def private_network():
    """This thread and whatever it starts see only a loopback of their own. Raises OSError where that is refused."""
    if sys.platform != "linux":
        raise OSError("network namespaces are Linux's")
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open("rb") as home:
        if libc.unshare(_NEW_NETWORK):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            libc.setns(home.fileno(), _NEW_NETWORK)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(*command, port=None, **options):
    """A program that is killed when the block ends."""
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    process = subprocess.Popen(list(map(str, command)), **quiet | options)
    try:
        if port:
            eventually(lambda: is_listening(port))
        yield process
    finally:
        process.kill()
        process.wait()


class Lines(list):
    """A pipe's lines, as they come."""

    def __init__(self, pipe):
        self.reader = threading.Thread(target=self._read, args=[pipe], daemon=True)
        self.reader.start()

    def _read(self, pipe):
        with pipe:
            for line in pipe:
                self.append(line.rstrip("\n"))

    def saying(self, text, times=1):
        """The first line that holds this text, once so many have come."""
        eventually(lambda: not self.reader.is_alive() or sum(text in line for line in self) >= times)
        assert sum(text in line for line in self) >= times, self
        return next(line for line in self if text in line)


@contextmanager
def live_command(*arguments, **options):
    """`liveau live` once it runs, with its standard error in `said` and the dashboard at `url`."""
    command = [sys.executable, "-m", "liveau", "live", "--port", 0, *arguments]
    screenless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    options["env"] = screenless | options.get("env", {})
    with running(*command, stderr=subprocess.PIPE, text=True, **options) as process:
        process.said = Lines(process.stderr)
        process.url = process.said.saying("Dashboard: ").split()[-1]
        yield process


class FakeCameras:
    """/dev/video* as a process sees them that runs with `environment`. fake_camera.c has the details."""

    def __init__(self, folder, pictures):
        self.folder, (self._height, self._width) = folder, pictures[0].shape[:2]
        library = folder / "fake_camera.so"
        source = Path(__file__).with_name("fake_camera.c")
        subprocess.run(["cc", "-O1", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        self.environment = os.environ | {"LD_PRELOAD": str(library), "FAKE_CAMERAS": str(folder)}
        self._store("MJPG", (cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1] for picture in pictures))
        self._store("YUYV", (cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_YUYV) for picture in pictures[:10]))
        self._store("GREY", [np.full((self._height, self._width), 16, np.uint8)])  # as a capture card without a signal

    def _store(self, fourcc, frames):
        with (self.folder / f"frames.{fourcc}").open("wb") as file:
            for frame in frames:
                file.write(frame.nbytes.to_bytes(4, sys.byteorder) + frame.tobytes())

    def plug(self, index, name="Webcam", state="working", fourcc="MJPG", rate=30):
        (self.folder / "new").write_text(f"{state} {fourcc} {self._width} {self._height} {rate} {name}\n")
        (self.folder / "new").replace(self.folder / f"video{index}")

    def unplug(self, index="*"):
        for device in self.folder.glob(f"video{index}"):
            device.unlink()
