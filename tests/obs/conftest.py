import shutil
from contextlib import ExitStack, closing

import cv2
import numpy as np
import pytest

from tests.conftest import require
from tests.live.conftest import analyzer, loopback_only  # noqa: F401 (fixtures)
from tests.obs.studio import Studio, virtual_screen


@pytest.fixture(scope="module")
def display(loopback_only):  # noqa: F811
    require(all(map(shutil.which, ["obs", "Xvfb", "xdotool"])), "OBS Studio, Xvfb or xdotool is not installed")
    with virtual_screen() as name:
        yield name


@pytest.fixture
def start_studio(display, tmp_path, analyzer):  # noqa: F811
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(closing(Studio(tmp_path, display, **options))).start()


@pytest.fixture(scope="session")
def photos(tmp_path_factory, demo_frames):
    """Paths by name. A source that shows one of them is a camera whose picture a test decides."""
    folder = tmp_path_factory.mktemp("photos")
    pictures = {"rest": demo_frames[0], "smile": demo_frames[42], "nobody": np.full_like(demo_frames[0], 200)}
    pictures["sideways"] = np.rot90(pictures["smile"])
    for name, picture in pictures.items():
        cv2.imwrite(str(folder / f"{name}.png"), picture)
    return {name: str(folder / f"{name}.png") for name in pictures}


@pytest.fixture
def studio(start_studio, photos):
    """Its scene has one source, "Camera", with a face at rest."""
    studio = start_studio()
    studio.add("Camera", "image_source", file=photos["rest"])
    return studio


@pytest.fixture
def write_rules(tmp_path):
    def write(text):
        (tmp_path / "rules.toml").write_text(text, "utf-8")
        return tmp_path / "rules.toml"

    return write
