import cv2
import numpy as np
import pytest

from liveau.training import trainer
from liveau.training.featuring import fit_paper_features
from tests.training.drawn import Listener, perform, write, write_disfa, write_video
from tools.demo_clip import EVENTS, RATE
from tools.faces.clip import play

CLIP_FRAMES = slice(0, 120, 2)  # rest, a smile, then surprise


@pytest.fixture
def listener():
    return Listener()


@pytest.fixture
def heights_only(monkeypatch):
    """The trees get only the y of each point, since a structure search takes the square of its features in time."""

    def fit(kind, rows):
        _, inputs = features = fit_paper_features(kind, rows)
        return features._replace(inputs=inputs._replace(tree=inputs.tree[1::2])) if kind != "points49" else features

    monkeypatch.setattr(trainer, "fit_paper_features", fit)


@pytest.fixture(scope="session")
def disfa(tmp_path_factory):
    """Four subjects with labels and the set's own points, but no videos."""
    root, random = tmp_path_factory.mktemp("disfa"), np.random.default_rng(0)
    for subject in "SN001", "SN002", "SN003", "SN004":
        write_disfa(root, subject, *perform(random, 50))
    return root


@pytest.fixture(scope="session")
def study(tmp_path_factory, demo_frames):
    """The label table of two short videos: the demo clip's face, and its mirror image."""
    root, lines = tmp_path_factory.mktemp("study"), ["source,subject,frame,AU1,AU12"]
    images = [cv2.resize(image, (320, 240), interpolation=cv2.INTER_AREA) for image in demo_frames[CLIP_FRAMES]]
    for name, shown in ("ann", images), ("ben", [cv2.flip(image, 1) for image in images]):
        write_video(root / f"{name}.avi", shown, RATE // CLIP_FRAMES.step)
        for frame, expression in enumerate(list(play(EVENTS, RATE))[CLIP_FRAMES]):
            levels = ",".join(str(round(expression.levels.get(unit, 0))) for unit in (1, 12))
            lines.append(f"{name}.avi,{name},{frame},{levels}")
    return write(root / "labels.csv", "\n".join(lines))
