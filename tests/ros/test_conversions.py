"""The logic that needs no ROS: images, stamps, parameters, and a face in ROS4HRI's terms."""

import math
from dataclasses import replace
from statistics import NormalDist
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from liveau_ros import ros4hri
from liveau_ros.images import ImageClock, read_compressed, read_lens, read_raw
from liveau_ros.parameters import Parameters
from scipy.spatial.transform import Rotation

import liveau
from liveau.records import Box, Gaze
from tests.live.conftest import made_face

RED, GREEN, BLUE = 200, 120, 40
Y, U, V = 132, 81, 169  # the same colour in BT.601
# The bytes of a 2 x 2 block of that colour.
BLOCKS = {
    "rgb8": [[RED, GREEN, BLUE] * 2] * 2,
    "bgr8": [[BLUE, GREEN, RED] * 2] * 2,
    "8UC3": [[BLUE, GREEN, RED] * 2] * 2,
    "rgba8": [[RED, GREEN, BLUE, 255] * 2] * 2,
    "bgra8": [[BLUE, GREEN, RED, 255] * 2] * 2,
    "yuyv": [[Y, U, Y, V]] * 2,
    "yuv422_yuy2": [[Y, U, Y, V]] * 2,
    "uyvy": [[U, Y, V, Y]] * 2,
    "yuv422": [[U, Y, V, Y]] * 2,
    "bayer_rggb8": [[RED, GREEN], [GREEN, BLUE]],
    "bayer_bggr8": [[BLUE, GREEN], [GREEN, RED]],
    "bayer_gbrg8": [[GREEN, BLUE], [RED, GREEN]],
    "bayer_grbg8": [[GREEN, RED], [BLUE, GREEN]],
}


def raw(rows, encoding, width, padding=0):
    padded = np.pad(np.uint8(rows), [(0, 0), (0, padding)], constant_values=255)
    return SimpleNamespace(
        encoding=encoding, width=width, height=len(rows), step=padded.shape[1], data=padded.tobytes()
    )


@pytest.fixture(scope="module")
def face(demo_frames):
    return liveau.Analyzer().process(demo_frames[42]).faces[0]


def boxed(face, *box):
    return replace(face, landmarks=replace(face.landmarks, box=Box(*box)))


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", BLOCKS)
def test_every_encoding_gives_the_same_colour(encoding, padding):
    picture = read_raw(raw(np.tile(BLOCKS[encoding], (3, 4)), encoding, 8, padding))
    assert picture.shape == (6, 8, 3)
    assert np.abs(picture - np.array([BLUE, GREEN, RED])).max() <= 2


@pytest.mark.parametrize(("encoding", "chroma"), [("nv12", [U, V]), ("nv21", [V, U])])
def test_planar_images_give_the_same_colour(encoding, chroma):
    image = raw([[Y] * 8] * 4 + [chroma * 4] * 2, encoding, 8, padding=3)
    image.height = 4
    assert read_raw(image).shape == (4, 8, 3)
    assert np.abs(read_raw(image) - np.array([BLUE, GREEN, RED])).max() <= 2


@pytest.mark.parametrize("encoding", ["mono8", "8UC1"])
def test_padded_grey_rows_keep_their_pixels(encoding):
    grey = np.arange(35).reshape(5, 7)
    assert np.array_equal(read_raw(raw(grey, encoding, 7, padding=1)), np.dstack([grey] * 3))


@pytest.mark.parametrize("encoding", BLOCKS)
def test_the_smallest_images_are_read_and_measured(analyzer, encoding):
    assert not analyzer.process(read_raw(raw(BLOCKS[encoding][:1], encoding, 2))).faces


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"encoding": "16UC1"}, "'16UC1' is not one of bgr8, rgb8"),
        ({"encoding": ""}, "'' is not one of"),
        ({"width": 0}, "no pixels"),
        ({"height": 0}, "no pixels"),
        ({"step": 0}, "needs a step of 12 bytes or more, not 0"),
        ({"data": bytes(23)}, "needs 24 bytes"),
        ({"encoding": "yuyv", "width": 3}, "even width"),
    ],
)
def test_a_faulty_image_is_named(fault, words):
    with pytest.raises(liveau.InputError, match=words):
        read_raw(SimpleNamespace(**vars(raw(np.zeros((2, 12)), "rgb8", 4)) | fault))


@pytest.mark.parametrize(
    ("suffix", "format_", "stored"),
    [
        (".jpg", "jpeg", [BLUE, GREEN, RED]),
        (".png", "rgb8; png compressed bgr8", [BLUE, GREEN, RED]),
        (".jpg", "bgr8; jpeg compressed rgb8", [RED, GREEN, BLUE]),
    ],
)
def test_compressed_images_give_the_same_colour(suffix, format_, stored):
    data = cv2.imencode(suffix, np.full((16, 24, 3), stored, np.uint8))[1].tobytes()
    picture = read_compressed(SimpleNamespace(format=format_, data=data))
    assert picture.shape == (16, 24, 3)
    assert np.abs(picture - np.array([BLUE, GREEN, RED])).max() <= 2


@pytest.mark.parametrize("data", [b"", b"\0\0\0\1 not a picture", b"\xff\xd8\xff\xe0"])
def test_data_that_is_no_picture_is_named(data):
    with pytest.raises(liveau.InputError, match="'h264', is not a whole JPEG or PNG"):
        read_compressed(SimpleNamespace(format="h264", data=data))


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([1e9, 1e9 + 2, 1e9 + 4, 1e9 + 7], [0, 2, 4, 7]),  # a bag played fast
        ([0, 0, 0, 0], [0, 0.1, 0.2, 0.3]),
        ([5, 5, 5, 5], [0, 0.1, 0.2, 0.3]),
        ([100, 102, 50, 52], [0, 2, 2.1, 4.1]),  # it loops
        ([0, 1e9, 0, 1e9], [0, 0.1, 0.2, 0.3]),
    ],
)
def test_time_follows_stamps_where_they_advance_and_arrivals_elsewhere(stamps, times):
    clock = ImageClock()
    assert [clock.advance(int(stamp) * 10**9, 70 + i / 10) for i, stamp in enumerate(stamps)] == pytest.approx(times)


@pytest.mark.parametrize(
    "wrong",
    [
        {"max_faces": 2.0},
        {"max_faces": True},
        {"compressed": "yes"},
        {"model": 3},
        {"crop_width": 0},
        {"crop_height": 10**5},
        {"face_timeout": -1},
        {"image_timeout": math.nan},
        {"id_prefix": "2nd"},
        {"id_prefix": "left/eye"},
        {"id_prefix": "left__eye"},
    ],
)
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} must be"):
        Parameters(**wrong)


def test_units_go_to_their_numbers_with_confidence_from_sd_and_seen(face):
    values = np.array([[0.5, 3.0, 5.0, 2.0], [1, 3, 5, 2], [0.4, 1.5, 0.0, 0.1], [1.0, 0.4, 1.0, 1.0]])
    intensities, confidences = ros4hri.action_units(
        replace(face, units=("AU01", "AU12", "AU98", "AU99"), values=values)
    )
    assert len(intensities) == len(confidences) == 99
    assert {slot: value for slot, value in enumerate(intensities) if value} == {1: 0.5, 12: 3.0, 98: 5.0}
    expected = {1: 2 * NormalDist(0, 0.4).cdf(1) - 1, 12: 0.4 * (2 * NormalDist(0, 1.5).cdf(1) - 1), 98: 1}
    assert {slot: value for slot, value in enumerate(confidences) if value} == pytest.approx(expected)


def test_blinks_and_winks_have_their_slots_and_sides_none():
    face = made_face(AU12=4, AU12_right=1, hidden=["AU43_left"])
    for event, blink_and_wink in (None, [0, 0]), ("blink", [5, 0]), ("wink_left", [0, 5]), ("wink_right", [0, 5]):
        intensities, confidences = ros4hri.action_units(face, event)
        assert (intensities[12], intensities[45:47], confidences[45:47]) == (4, blink_and_wink, [1, 0])
    assert ros4hri.action_units(made_face(units=("AU43",)))[1][45:47] == [1, 0]


def camera_info(model, distortion):
    """Calibrated at twice the size of its images."""
    whole = SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0)
    k, p = [900, 0, 660, 0, 900, 470, 0, 0, 1], [700, 0, 640, 0, 0, 700, 480, 0, 0, 0, 1, 0]
    return SimpleNamespace(width=1280, height=960, k=k, p=p, d=distortion, distortion_model=model, roi=whole)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("model", ["plumb_bob", "equidistant", "rectified"])
def test_a_face_off_the_axis_is_placed_where_it_is_and_looks_at_the_camera(model, mirrored):
    place, distortion = np.array([0.35, -0.2, 0.9]), [-0.2, 0.05, 0.0, 0.0]
    towards_camera = -place / np.linalg.norm(place)
    square = Rotation.align_vectors([-towards_camera], [[0, 0, 1]])[0]
    head = np.array([place, *(place + square.apply([side, 0, 0]) for side in (-0.045, 0.045))])[:, None]
    matrix, still = np.array([[450, 0, 330], [0, 450, 235], [0, 0, 1.0]]), np.zeros((3, 1))
    if model == "rectified":
        pixels = head[..., :2] / head[..., 2:] * 350 + (320, 240)
    else:
        project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
        pixels = project(head, still, still, matrix, np.array(distortion))[0]
    face = made_face(pose=(0, -30 if mirrored else 30, 0))
    face.landmarks.points[[168, 33, 263], :2] = (640, 0) + pixels[:, 0] * (-1, 1) if mirrored else pixels[:, 0]
    lens = read_lens(camera_info(model, distortion), 640, 480, rectified=model == "rectified")

    frame, gaze = ros4hri.frames(face, Gaze(0, 0), lens, mirror_width=640 if mirrored else None)
    turn = Rotation.from_quat(frame.rotation)
    assert frame.translation == pytest.approx(place, abs=0.003)
    assert turn.apply([1, 0, 0]) == pytest.approx(square.apply([0.5, 0, -(0.75**0.5)]), abs=0.003)
    assert (turn * Rotation.from_quat(gaze.rotation)).apply([0, 0, 1]) == pytest.approx(towards_camera, abs=0.003)


def test_without_gaze_or_calibration_the_gaze_frame_looks_where_the_face_does(face):
    blank = SimpleNamespace(**vars(camera_info("", [])) | {"k": [0] * 9})
    assert np.array_equal(*(read_lens(info, 640, 480, rectified=False).matrix for info in (blank, None)))
    _, gaze = ros4hri.frames(face, Gaze(), read_lens(None, 640, 480, rectified=False))
    assert (
        pytest.approx(np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])) == Rotation.from_quat(gaze.rotation).as_matrix().T
    )


def test_an_aligned_face_has_level_eyes(demo_frames):
    tilted = cv2.warpAffine(demo_frames[0], cv2.getRotationMatrix2D((320, 240), 25, 1), (640, 480))
    crop = ros4hri.aligned(liveau.Analyzer().process(tilted).faces[0], tilted, 200, 200)
    (again,) = liveau.Analyzer().process(np.pad(crop, [(80, 80), (80, 80), (0, 0)], "edge")).faces
    assert abs(again.landmarks.pose.roll) < 3
    assert again.landmarks.box.height == pytest.approx(200, rel=0.15)


def test_a_covered_mouth_has_little_confidence(face, demo_frames):
    picture, (_, y, _, height) = demo_frames[42].copy(), face.landmarks.box
    analyzer = liveau.Analyzer()
    analyzer.process(picture, 0)
    picture[round(y + 0.6 * height) : round(y + height)] = 200, 60, 30
    (covered,) = analyzer.process(picture, 1 / 30).faces
    confidences = ros4hri.action_units(covered)[1]
    assert confidences[25] < liveau.SEEN_THRESHOLD < min(confidences[43], ros4hri.action_units(face)[1][25])
    points = ros4hri.landmarks(covered, picture.shape[1], picture.shape[0])
    assert points[62][2] == 0  # the inner lip
    assert points[27][2] > 0.5  # between the eyes


def test_landmarks_are_in_the_order_of_hri_msgs(face, demo_frames):
    height, width = demo_frames[42].shape[:2]
    x, y, _ = np.array(ros4hri.landmarks(face, width, height)).T
    # From the person's right, which is the picture's left: ear, eye's corner, pupil, corner, nose, and out again.
    assert np.all(np.diff(x[[0, 36, 68, 39, 30, 42, 69, 45, 16]]) > 0)
    assert np.all(np.diff(y[[19, 68, 30, 51, 57, 8]]) > 0)  # brow, pupil, nose, lips, chin
    assert np.max(ros4hri.landmarks(face, width // 2, height // 2)) == 1


def test_the_crop_keeps_its_shape_and_is_centred_on_black(face):
    picture = np.full((100, 200, 3), 9, np.uint8)
    picture[10:50, 30:50] = 255
    expected = np.zeros((80, 120, 3))
    expected[:, 40:80] = 255
    assert np.array_equal(ros4hri.cropped(boxed(face, 30, 10, 20, 40), picture, 120, 80), expected)


def test_a_face_at_the_edge_is_cut_to_the_picture(face):
    picture = np.full((100, 200, 3), 255, np.uint8)
    leaving = boxed(face, -20, 80, 60, 60)
    assert ros4hri.region(leaving, 200, 100) == pytest.approx([0, 0.8, 0.2, 1])
    assert ros4hri.cropped(leaving, picture, 20, 20)[:, 0, 0].tolist() == [0] * 5 + [255] * 10 + [0] * 5
    assert not ros4hri.cropped(boxed(face, 300, 0, 60, 60), picture, 20, 20).any()
