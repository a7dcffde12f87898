import cv2
import numpy as np
import pytest

import liveau
from liveau.vision.tracker import Tracker
from tools.faces.actor import Expression
from tools.faces.camera import Shot

MOUTH_UNITS, EYE_UNITS = ["AU12", "AU25", "AU26"], ["AU01", "AU02", "AU05", "AU43"]


def measured(image):
    (face,) = liveau.Analyzer().process(image, 0.0).faces
    return face


def covered(image, landmarks, colour):
    points = Tracker(1).update(image, 0.0)[0].points[landmarks, :2].astype(np.int32)
    return cv2.fillConvexPoly(image.copy(), cv2.convexHull(points), colour)


@pytest.mark.parametrize("colour", [(200, 120, 40), (125, 140, 180)], ids=["blue", "skin"])
def test_a_covered_mouth_is_unseen_and_no_smile_is_invented(demo_frames, colour):
    face = measured(covered(demo_frames[0], [2, 187, 411, 136, 365, 152], colour))
    assert max(face.seen[unit] for unit in MOUTH_UNITS) < 0.5 < min(face.seen[unit] for unit in EYE_UNITS)
    assert face.intensities["AU12"] < 1
    assert face.sd["AU12"] > 2 * measured(demo_frames[0]).sd["AU12"]


def test_someone_who_arrives_in_a_large_mask_is_found(demo_frames):
    face = measured(covered(demo_frames[0], [197, 234, 454, 58, 288, 136, 365, 152], (220, 190, 140)))
    assert face.seen["AU12"] < 0.5 < face.seen["AU01"]


def test_a_skull_on_a_shirt_is_no_face(data):
    assert set(liveau.annotate(data / "clips" / "intel_sign_brother.mkv").face) == {0}


def test_covered_eyes_are_unseen_while_the_smile_is_read(demo_frames):
    face = measured(covered(demo_frames[42], [54, 284, 151, 116, 345], (30, 30, 30)))
    assert max(face.seen[unit] for unit in EYE_UNITS) < 0.5 < min(face.seen[unit] for unit in MOUTH_UNITS)
    assert face.intensities["AU12"] > 0.7 * measured(demo_frames[42]).intensities["AU12"]


def test_a_mouth_below_the_picture_is_unseen(demo_frames):
    nose = int(measured(demo_frames[0]).landmarks.points[2, 1])
    face = measured(demo_frames[0][: nose + 4])
    assert not face.landmarks.visible[face.landmarks.points[:, 1] > nose + 4].any()
    assert face.seen["AU12"] < 0.5 < face.seen["AU01"]


def test_the_far_cheek_of_a_turned_head_is_hidden(actor):
    visible = measured(actor.perform(Expression(), Shot(640, 480, 11, yaw=40))[0].image).landmarks.visible
    assert visible[[234, 93, 4, 33]].all()
    assert not visible[[454, 323]].any()


def test_a_real_hand_over_the_mouth(data):
    table = liveau.annotate(data / "clips" / "intel_sign_bird.mkv")
    face = table[table.face == table.face.mode()[0]].set_index("frame")
    assert (face.AU12_seen.loc[18:33] < 0.5).mean() > 0.8
    assert (face.AU12_seen.loc[50:] > 0.5).all()
    assert (face.AU01_seen > 0.5).all()


@pytest.fixture(scope="module")
def small_hazy_faces(data):
    """The `_seen` of each whole unit, for three people about 50 pixels wide: two with glasses, one with a beard."""
    return liveau.annotate(data / "clips" / "intel_three_faces.mp4").filter(regex=r"^AU\d+_seen$")


def test_a_real_beard_hides_nothing(small_hazy_faces):
    assert (small_hazy_faces[[f"{unit}_seen" for unit in MOUTH_UNITS]] < 0.5).to_numpy().mean() <= 0.02


@pytest.mark.xfail(reason="small, hazy eyes behind glasses can pass for tinted lenses: see the model card")
def test_real_glasses_hide_nothing(small_hazy_faces):
    assert (small_hazy_faces < 0.5).to_numpy().mean() <= 0.02
