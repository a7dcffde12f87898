"""Real ROS 1 and ROS 2 systems for the tests and the benchmark. .ci/setup/ros.sh installs both."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from xmlrpc.client import ServerProxy

import cv2

from tests.live.counterparts import Lines, eventually, free_port, running

REPOSITORY = Path(__file__).parents[2]
PACKAGE = REPOSITORY / "plugins" / "ros"
ROS2 = Path(os.environ.get("LIVEAU_ROS2", REPOSITORY / ".venv-ros2"))
SYSTEM_PYTHON, GENERATOR = "/usr/bin/python3", Path("/usr/lib/genpy/genmsg_py.py")
FRAME = 10**9 // 30  # nanoseconds


class System:
    """Where a node and a peer meet."""

    @contextmanager
    def node(self, topic="/camera/image_raw", **parameters):
        """The node once it runs, with its log in `said`."""
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with running(*self.command(topic, parameters), env=self.environment, **output) as process:
            process.said = Lines(process.stdout)
            process.said.saying("Measuring faces")
            try:
                yield process
            finally:
                process.terminate()  # a killed Fast DDS leaves files in /dev/shm
                with suppress(subprocess.TimeoutExpired):
                    process.wait(30)

    @contextmanager
    def node_and_peer(self, topic="/camera/image_raw", **parameters):
        """Both start together, and end together."""
        with self.peer(topic) as peer, self.node(topic, **parameters) as node:
            yield node, peer
            peer.leave()

    def attempt(self, command, **environment):
        options = {"env": self.environment | environment, "capture_output": True, "text": True, "timeout": 120}
        return subprocess.run(list(map(str, command)), check=False, **options)

    @contextmanager
    def peer(self, topic="/camera/image_raw"):
        command = [self.python, Path(__file__).with_name("peer.py"), self.version, topic]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": None, "text": True}
        with running(*command, env=self.environment, **pipes) as process:
            try:
                yield Peer(process, self.folder)
            finally:
                with suppress(subprocess.TimeoutExpired, BrokenPipeError):
                    process.stdin.close()
                    process.wait(30)


class Ros1(System):
    """Debian's, with a master of its own."""

    version, python = 1, SYSTEM_PYTHON
    installed = GENERATOR.exists() and shutil.which("rosmaster") and shutil.which("rostopic")

    def __init__(self, folder):
        self.folder, self._port = folder, free_port()
        self.environment = os.environ | {
            "ROS_MASTER_URI": f"http://127.0.0.1:{self._port}",
            "ROS_IP": "127.0.0.1",
            "ROS_HOME": str(folder),
            "PYTHONPATH": str(folder / "python"),
            "PYTHONUNBUFFERED": "1",
        }

    @contextmanager
    def started(self):
        self._generate_messages()
        with running("rosmaster", "--core", "-p", self._port, port=self._port, env=self.environment):
            yield self

    def command(self, topic, parameters):
        given = [f"_{name}:={value}" for name, value in parameters.items()]
        return [sys.executable, "-m", "liveau_ros", "--ros1", f"image:={topic}", *given]

    def forget_parameters(self):
        """They outlive the node that was given them."""
        with ServerProxy(self.environment["ROS_MASTER_URI"]) as master:
            master.setParam("/test", "/", {})

    def _generate_messages(self):
        """ROS 1's hri_msgs has the same fields, in arrays of no fixed length."""
        sources, output = self.folder / "msg", self.folder / "python" / "hri_msgs" / "msg"
        sources.mkdir()
        for definition in Path(__file__).with_name("hri_msgs").glob("msg/*.msg"):
            (sources / definition.name).write_text(re.sub(r"\[\d+\]", "[]", definition.read_text()))
        generate = [SYSTEM_PYTHON, GENERATOR, "-p", "hri_msgs", "-o", output]
        includes = ["-Istd_msgs:/usr/share/std_msgs/msg", f"-Ihri_msgs:{sources}"]
        subprocess.run([*generate, *includes, *sources.iterdir()], check=True)
        subprocess.run([*generate, "--initpy"], check=True)
        (output.parent / "__init__.py").touch()


class Ros2(System):
    """Laid out like an installed distribution: its own Python has NumPy 1.26, and PYTHONPATH holds ROS alone."""

    version, python = 2, ROS2 / "bin" / "python"
    installed = all((ROS2 / "share" / package).exists() for package in ("hri_msgs", "tf2_msgs"))

    def __init__(self, folder):
        self.folder, self.workspace = folder, folder / "install" / "liveau_ros"
        self._packages = next(ROS2.glob("lib/python3*/site-packages"))
        self.environment = os.environ | {
            "AMENT_PREFIX_PATH": str(ROS2),
            "LD_LIBRARY_PATH": os.pathsep.join(map(str, [ROS2 / "lib", *self._packages.glob("ros_*.libs")])),
            "PYTHONPATH": str(folder / "python"),
            "LIVEAU_PYTHON": sys.executable,
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_DOMAIN_ID": str(random.randrange(1, 100)),  # shared memory reaches beyond a private network
            "ROS_HOME": str(folder),
        }

    @contextmanager
    def started(self):
        (self.folder / "python").mkdir()
        for package in self._packages.iterdir():
            if (ROS2 / "share" / package.name / "package.xml").exists():
                (self.folder / "python" / package.name).symlink_to(package)
        colcon = [ROS2 / "bin" / "colcon", "--log-base", self.folder / "log", "build", "--paths", PACKAGE]
        bases = ["--build-base", self.folder / "build", "--install-base", self.folder / "install"]
        built = self.attempt([*colcon, *bases], PATH=f"{ROS2 / 'bin'}{os.pathsep}{os.environ['PATH']}")
        assert built.returncode == 0, built.stdout + built.stderr
        yield self

    def command(self, topic, parameters):
        """What the launch file comes to."""
        given = [part for name, value in parameters.items() for part in ("-p", f"{name}:={value}")]
        defaults = self.workspace / "share" / "liveau_ros" / "config" / "liveau.yaml"
        node = self.workspace / "lib" / "liveau_ros" / "node"
        return [node, "--ros-args", "-r", "__node:=liveau", "--params-file", defaults, "-r", f"image:={topic}", *given]


class Peer:
    """peer.py, from outside. Its camera's stamps advance by one frame with each image."""

    def __init__(self, process, folder):
        self._process, self._folder = process, folder
        self._lines, self._parsed, self._numbers = Lines(process.stdout), [], count()
        self.stamp = 1_800_000_000 * 10**9

    def tell(self, command, **arguments):
        number = next(self._numbers)
        print(json.dumps([number, command, arguments]), file=self._process.stdin, flush=True)
        return number

    def ask(self, command, **arguments):
        number = self.tell(command, **arguments)
        return eventually(lambda: self.heard(answers=number))[0]["answer"]

    def leave(self):
        self._process.stdin.close()

    def heard(self, topic=None, **fields):
        self._parsed += map(json.loads, self._lines[len(self._parsed) :])
        assert self._process.poll() is None, "the peer has ended"
        return [line for line in self._parsed if line.get("topic") == topic and fields.items() <= line.items()]

    def stored(self, data, **fields):
        """An image, as `show` takes it."""
        file = self._folder / f"{self._process.pid}-{next(self._numbers)}.image"
        file.write_bytes(data)
        return {"file": str(file), **fields}

    def raw(self, bgr):
        height, width = bgr.shape[:2]
        return self.stored(bgr[..., ::-1].tobytes(), encoding="rgb8", width=width, height=height, step=3 * width)

    def jpeg(self, bgr):
        return self.stored(cv2.imencode(".jpg", bgr)[1], format="rgb8; jpeg compressed bgr8")

    def show(self, image):
        self.stamp += FRAME
        self.tell("show", stamp=self.stamp, **image)

    def show_until(self, image, *topics):
        """Each topic's message about one and the same image. It is shown again while connections are still forming."""

        def attempt():
            before = [len(self.heard(topic)) for topic in topics]
            self.show(image)
            deadline = time.monotonic() + next(patience) / 10
            while time.monotonic() < deadline:
                fresh = [self.heard(topic)[skipped:] for topic, skipped in zip(topics, before, strict=True)]
                answers = [next((line for line in lines if line["stamp"] == self.stamp), None) for lines in fresh]
                if all(answers):
                    return answers
                time.sleep(0.003)
            return None

        patience = count(2)
        return eventually(attempt, 120)
