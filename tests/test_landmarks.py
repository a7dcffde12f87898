import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from liveau.sources.files import read_frames
from liveau.vision.tracker import Tracker
from tests.conftest import require
from tools.faces.actor import Expression
from tools.faces.camera import Shot


def only_face(image):
    (face,) = Tracker(4).update(image, 0.0)
    return face


def relative_error(points, reference):
    """Mean distance as a share of the distance between the pupils."""
    eye_distance = np.linalg.norm(reference[..., 468, :2] - reference[..., 473, :2], axis=-1)
    return (np.linalg.norm(points - reference, axis=-1).mean(-1) / eye_distance).mean()


@pytest.mark.parametrize("clip", ["pyfeat_smile.mp4", "grid_swiz3n.mpg"])
def test_landmarks_match_mediapipe_facemesh(data, clip, tmp_path):
    python = os.environ.get("LIVEAU_FACEMESH_PYTHON")
    require(python, "LIVEAU_FACEMESH_PYTHON names no Python with mediapipe 0.10.21 (see .ci/setup/mediapipe.sh)")
    frames = list(read_frames(data / "clips" / clip))
    np.save(tmp_path / "frames.npy", [frame.image for frame in frames])
    script = Path(__file__).parent / "references" / "facemesh.py"
    offline = ["unshare", "--map-root-user", "--net"]
    subprocess.run([*offline, python, script, tmp_path / "frames.npy", tmp_path / "points.npy"], check=True)

    tracker = Tracker(1)
    points = np.array([tracker.update(frame.image, frame.time)[0].points for frame in frames])

    assert relative_error(points, np.load(tmp_path / "points.npy")) < 0.005


@pytest.mark.parametrize("zoom", [2.25, 4.5])
def test_a_large_noisy_picture_gives_the_same_landmarks(demo_frames, zoom):
    large = cv2.resize(demo_frames[0], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    large = (large + np.random.default_rng(0).normal(0, 8, large.shape)).clip(0, 255).astype(np.uint8)

    points = (only_face(large).points[:, :2] + 0.5) / zoom - 0.5

    assert relative_error(points, only_face(demo_frames[0]).points[:, :2]) < 0.01


@pytest.mark.parametrize("turn", [{"pitch": 15}, {"pitch": -15}, {"yaw": 25}, {"yaw": -25}, {"roll": 30}])
def test_pose_follows_a_rendered_head(actor, turn):
    shot = Shot(640, 480, 11, 200)
    rest, turned = (only_face(actor.perform(Expression(), s)[0].image).pose for s in (shot, shot._replace(**turn)))

    expected = [turn.get(name, 0) for name in rest._fields]
    np.testing.assert_allclose(np.subtract(turned, rest), expected, atol=6)


def test_pose_signs_are_as_documented(actor):
    def nose_and_eyes(**turn):
        face = only_face(actor.perform(Expression(), Shot(640, 480, 11, **turn))[0].image)
        return face.points[4] - face.points[[234, 454]].mean(0), face.points[263] - face.points[33], face.pose

    rest_nose = nose_and_eyes()[0]
    nose, _, pose = nose_and_eyes(pitch=20, yaw=20)
    assert min(pose.pitch, pose.yaw) > 0
    assert nose[0] > rest_nose[0]  # to the picture's right
    assert nose[1] < rest_nose[1]  # up
    _, eyes, pose = nose_and_eyes(roll=20)
    assert pose.roll > 0
    assert eyes[1] > 0  # clockwise: the eye on the picture's right is lower


@pytest.mark.parametrize(("clip", "people"), [("intel_two_faces.mp4", 2), ("intel_three_faces.mp4", 3)])
def test_several_real_faces_keep_their_numbers(data, clip, people):
    tracker = Tracker(4)
    for frame in read_frames(data / "clips" / clip):
        faces = sorted(tracker.update(frame.image, frame.time), key=lambda face: face.box.x)
        assert [face.track for face in faces] == list(range(people))
