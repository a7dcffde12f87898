import os
import shutil
import struct
import subprocess
import sys
import time
import zlib
from pathlib import Path
from typing import NamedTuple

import cv2
import pytest

import liveau
from liveau.batch import workers
from liveau.cli import main
from liveau.sources import footage
from liveau.sources.files import read_frames
from tests.batch.media import scaled, write_video
from tests.conftest import require

ROOT = Path(__file__).parents[2]
LIVEAU = [sys.executable, "-m", "liveau"]


class Ran(NamedTuple):
    status: int
    lines: list[str]

    @property
    def said(self):
        return "\n".join(self.lines)


@pytest.fixture
def annotate(tmp_path, monkeypatch, capsys):
    """The command in `tmp_path`, without worker processes, whose start would take most of a test's time."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "Processes", lambda count: workers.ThisProcess())

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["liveau", "annotate", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        lines = capsys.readouterr().err.splitlines()
        return Ran(ended.value.code, [line for line in lines if not line.startswith("Compiling")])

    return run


@pytest.fixture
def short_pieces(monkeypatch):
    monkeypatch.setattr(footage, "PIECE_FRAMES", 30)


@pytest.fixture(scope="session")
def units():
    return liveau.load_model().units


@pytest.fixture(scope="session")
def woman(demo_frames):
    """The demo clip at 160 x 192, her face 110 pixels wide."""
    return [scaled(image[48:432, 160:480], 0.5) for image in demo_frames]


@pytest.fixture(scope="session")
def man(carphone):
    """Another person, at the same size."""
    return [cv2.resize(frame.image[14:122, 44:134], (160, 192)) for frame in read_frames(carphone)]


@pytest.fixture(scope="session")
def _clip(tmp_path_factory, woman):
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", woman[:45])


@pytest.fixture
def clip(tmp_path, _clip):
    """Makes videos, under `tmp_path`, of 45 frames in which a smile begins. Each name gets a content of its own."""

    def copy(name="clip.mp4"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(_clip.read_bytes() + struct.pack(">I4sI", 12, b"free", zlib.crc32(name.encode())))
        return tmp_path / name

    return copy


@pytest.fixture(scope="session")
def long_clip(tmp_path_factory, woman):
    """Two pieces at their real length. The face is there at both ends and around the seam."""
    blank = woman[0] * 0 + 128
    images = [*woman[:60], *[blank] * 900, *woman[:150], *[blank] * 160, *woman[:30]]
    path = write_video(tmp_path_factory.mktemp("long") / "long.mp4", images)
    assert len(footage.survey(footage.Footage(path)).pieces) >= 2
    return path


@pytest.fixture(scope="session")
def isolated():
    """The start of a command that runs with mounts of its own and no network but loopback."""
    prefix = ["unshare", "--map-root-user", "--mount", "--net"]
    usable = shutil.which("unshare") and shutil.which("ip") and not subprocess.run([*prefix, "true"]).returncode
    require(usable, "Linux namespaces (unshare, ip) are not available")
    return [*prefix, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.fixture
def sabotage(tmp_path):
    """An environment in which decoding crash.mp4 kills its process, and stall.mp4 hangs once, in mid-file."""
    require(os.name == "posix", "the test sends POSIX signals")
    paths = os.pathsep.join([str(Path(__file__).with_name("sabotage")), str(ROOT)])
    return os.environ | {"PYTHONPATH": paths, "STALLED_PID_FILE": str(tmp_path / "stalled")}


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "what the test waits for did not happen"
        time.sleep(0.05)
    return result


def listing(folder):
    """Every file, hidden ones too."""
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def visible(folder):
    """The files that a user sees."""
    return [name for name in listing(folder) if not any(part.startswith(".") for part in name.split("/"))]
