"""What the live tests and the benchmark run against: a fake camera, and real programs on a private loopback."""

import ctypes
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from websockets.sync.client import connect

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
        process.url = process.said.saying("Dashboard: ").partition("Dashboard: ")[2].split()[0]
        yield process


@contextmanager
def second_device():
    """Another machine on a cable to this private network, where we are 10.9.0.1. Yields what runs a command there."""
    with running("unshare", "-n", "sh", "-c", "echo ready; exec sleep 600", stdout=subprocess.PIPE) as device:
        with device.stdout:
            device.stdout.readline()
        there = ["nsenter", "-n", "-t", str(device.pid)]
        subprocess.run(f"ip link add here type veth peer name there netns {device.pid}".split(), check=True)
        try:
            for prefix, end, address in ([], "here", "10.9.0.1/24"), (there, "there", "10.9.0.2/24"):
                subprocess.run([*prefix, "ip", "address", "add", address, "dev", end], check=True)
                subprocess.run([*prefix, "ip", "link", "set", end, "up"], check=True)
            yield there
        finally:
            subprocess.run(["ip", "link", "delete", "here"], check=True)


class Tunnel:
    """Forwards its `port` to another. After `cut`, its present connections stay open and carry nothing, for good."""

    def __init__(self, target):
        self._listener, self._target, self._sockets = socket.create_server(("127.0.0.1", 0)), target, []
        self.port, self._dead, self.is_up = self._listener.getsockname()[1], set(), True
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.is_up = False
        self._dead.update(self._sockets)

    def close(self):
        for each in self._listener, *self._sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                self._sockets.append(near := self._listener.accept()[0])
                if self.is_up:
                    self._sockets.append(far := socket.create_connection(("127.0.0.1", self._target)))
                    for ends in (near, far), (far, near):
                        threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and source not in self._dead:
                sink.sendall(data)
            if source not in self._dead:
                sink.shutdown(socket.SHUT_WR)


@contextmanager
def firefox(program, profile):
    """A tab, driven through WebDriver BiDi: Playwright needs a build of its own. Yields `visit` and `evaluate`."""
    port, numbers = free_port(), count()
    command = program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", port
    with (
        running(*command, port=port, env=os.environ | {"HOME": str(profile)}),
        connect(f"ws://127.0.0.1:{port}/session", proxy=None, open_timeout=60) as remote,
    ):

        def call(method, **parameters):
            remote.send(json.dumps({"id": next(numbers), "method": method, "params": parameters}))
            answer = json.loads(remote.recv(120))
            assert answer["type"] == "success", answer
            return answer["result"]

        def evaluate(script):
            outcome = call("script.evaluate", expression=script, target={"context": tab}, awaitPromise=True)
            assert outcome["type"] == "success", outcome
            return outcome["result"].get("value")

        call("session.new", capabilities={})
        tab = call("browsingContext.create", type="tab")["context"]
        yield lambda url: call("browsingContext.navigate", context=tab, url=url, wait="complete"), evaluate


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
