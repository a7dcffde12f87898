"""The OpenFace table: its conventions, and the programs that read it."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from liveau.outputs.events import EventFinder
from liveau.outputs.openface import OpenFace
from liveau.outputs.schema import number_columns, with_landmarks
from tests.batch.media import write_video
from tests.conftest import require, run_liveau

UNITS = ("AU12", "AU43", "AU43_left", "AU43_right")
INTENSITIES = [f"AU{number:02}_r" for number in (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)]
PRESENCES = sorted([*(name.replace("_r", "_c") for name in INTENSITIES), "AU28_c"])
VECTORS = [f"gaze_{eye}_{axis}" for eye in "01" for axis in "xyz"]
POSE = [f"pose_{kind}{axis}" for kind in "TR" for axis in "xyz"]
POINTS = [f"{axis}_{point}" for axis in "xyXYZ" for point in range(68)]
# What py-feat 2.1.5 makes its Fex from (feat.utils), after stripping spaces.
PY_FEAT = ["frame", "timestamp", "confidence", "success", *VECTORS, *POSE, *POINTS, *INTENSITIES, *PRESENCES]
# What OpenDBM 0.0.1b6 indexes in its modules for AUs, expressivity, landmarks, asymmetry, gaze and head motion.
OPENDBM = ["frame", *(f" {name}" for name in ["face_id", *PY_FEAT[1:]])]


def converted(count=1, points=None, **columns):
    """Rows at ten frames a second, in which whatever is not given is zero and seen, as OpenFace's."""
    options = {"inferred": columns.pop("inferred", False)}
    columns = {f"{unit}_seen": 1 for unit in UNITS} | {"frame": range(count), "time": np.arange(count) / 10} | columns
    rows = pd.DataFrame(columns).reindex(columns=number_columns(UNITS), fill_value=0).to_numpy(float, copy=True)
    rows[np.isnan(rows[:, 2]), 2:] = np.nan
    finder = EventFinder(UNITS)
    finder.add(rows, np.full(count, 0.1))
    openface = OpenFace(UNITS, (640, 480), finder.finish(), **options)
    points = np.tile(face_at(320, 240) if points is None else points, (count, 1, 1))
    numbers = openface.convert(with_landmarks(rows, points, np.zeros((count, 478), bool)))
    return pd.DataFrame(numbers, columns=list(openface.columns(()).numbers))


def face_at(x, y):
    """Its outer eye corners are 90 pixels apart, so that a pixel is a millimetre at the focal length."""
    points = np.zeros((478, 3), np.float32) + np.float32([x, y, 0])
    points[[33, 263], 0] += -45, 45
    return points


def test_au45_follows_the_lids_and_is_present_in_blinks():
    lids = [0, 4, 0, 5, 5, 5, 5, 5, 5, 5, 0, 5, 0, 5, 0, 0]
    wink, hidden = np.array(lids), np.ones(16)
    wink[11], hidden[14] = 0, 0
    seen = {"AU43_left_seen": hidden, "AU43_right_seen": hidden, "AU43_seen": hidden}
    table = converted(16, AU43_left=lids, AU43_right=wink, face=[0] * 15 + [np.nan], **seen)
    assert list(table.AU45_r.fillna(-1)) == [*wink[:14], -1, -1]
    assert list(table.AU45_c.fillna(-1)) == [0, 1, *[0] * 12, -1, -1]
    assert list(table.success) == [1] * 15 + [0]


def test_what_was_not_measured_is_empty_but_hidden_points_are_kept():
    columns = {"AU12": [3, 0.5, 4], "AU12_seen": [1, 1, 0.2], "gaze_yaw": [0, np.nan, 0]}
    table = converted(3, **columns)
    assert table[["AU12_r", "AU12_c"]].fillna(-1).to_numpy().tolist() == [[3, 1], [0.5, 0], [-1, -1]]
    assert table[["AU14_r", "AU14_c"]].isna().all(axis=None)  # these units have no AU14
    assert table[[*VECTORS, "gaze_angle_x"]].isna().all(axis=1).tolist() == [False, True, False]
    assert table[POINTS].notna().all(axis=None)
    assert converted(3, inferred=True, **columns).AU12_r.tolist() == [3, 0.5, 4]


@pytest.mark.parametrize(
    ("turn", "x", "expected"),
    [
        ({"pitch": 20}, 320, (0, -20, 0, 0)),
        ({"yaw": 20}, 320, (0, 0, -20, 0)),
        ({"roll": 20}, 320, (0, 0, 0, 20)),
        ({}, 570, (250, 0, 26.565, 0)),  # from the right, a face turns to the picture's left to face the lens
    ],
)
def test_pose_has_openfaces_signs_and_units(turn, x, expected):
    row = converted(points=face_at(x, 240), **turn).iloc[0]
    assert [row.pose_Tx, *np.degrees([row.pose_Rx, row.pose_Ry, row.pose_Rz])] == pytest.approx(expected, abs=1e-3)
    assert [row.pose_Ty, row.pose_Tz] == pytest.approx([0, 500])


def test_gaze_has_openfaces_signs():
    table = converted(3, gaze_pitch=[0, 10, 0], gaze_yaw=[0, 0, 20])
    np.testing.assert_allclose(
        np.degrees(table[["gaze_angle_x", "gaze_angle_y"]]), [[0, 0], [0, -10], [20, 0]], atol=1e-6
    )
    np.testing.assert_allclose(table[VECTORS].iloc[0], [0, 0, -1] * 2, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_gaze_meets_the_camera_or_follows_the_nose_anywhere_in_the_picture(seed):
    random = np.random.default_rng(seed)
    points, (pitch, yaw) = face_at(*random.uniform(50, 430, 2)), random.uniform(-30, 30, 2)
    at_camera, ahead = (
        row
        for _, row in converted(2, points, pitch=pitch, yaw=yaw, gaze_pitch=[0, pitch], gaze_yaw=[0, yaw]).iterrows()
    )
    place = at_camera[POSE[:3]].to_numpy()
    np.testing.assert_allclose(at_camera[VECTORS[:3]], -place / np.linalg.norm(place), atol=1e-5)
    np.testing.assert_allclose(
        ahead[VECTORS[3:]], Rotation.from_euler("XYZ", ahead[POSE[3:]].tolist()).apply([0, 0, -1]), atol=1e-5
    )


@pytest.fixture(scope="module")
def tables(tmp_path_factory, demo_frames):
    """Both headers, of a smile from about 0.8 to 2 s and a blink at 2.7 s."""
    folder = tmp_path_factory.mktemp("openface")
    video = write_video(folder / "acted.mp4", [*demo_frames[:72], *demo_frames[163:185]])
    for name in "openface", "openface-spaced":
        done = run_liveau("annotate", video, "-o", folder / f"{name}.csv", "--format", name)
        assert done.returncode == 0, done.stderr
    return folder / "openface.csv", folder / "openface-spaced.csv"


def test_the_columns_are_those_of_openface_and_its_readers(tables):
    plain, spaced = map(pd.read_csv, tables)
    first = ["frame", "face_id", "timestamp", "confidence", "success", *VECTORS, "gaze_angle_x", "gaze_angle_y"]
    assert list(plain) == [*first, *POSE, *POINTS, *INTENSITIES, *PRESENCES]
    assert (plain.frame[0], plain.timestamp[3]) == (1, 0.1)
    assert plain.iloc[0].notna().all()
    for table in plain[PY_FEAT], spaced[OPENDBM]:
        assert [name for name, cells in table.items() if cells.dtype.kind not in "if"] == []
    pd.testing.assert_frame_equal(spaced.rename(columns=str.strip), plain)


def test_the_points_are_a_face_in_pixels_and_in_millimetres(tables):
    x, y, *solid = pd.read_csv(tables[0])[POINTS].iloc[0].to_numpy().reshape(5, 68)
    assert (np.diff(x[[0, 17, 36, 39, 27, 42, 45, 16]]) > 0).all()
    assert (np.diff(y[[19, 37, 41, 30, 33, 51, 57, 8]]) > 0).all()
    np.testing.assert_allclose(500 * np.divide(solid[:2], solid[2]) + [[320], [240]], [x, y], atol=0.2)
    assert solid[2].argmin() == 30  # the tip of the nose
    assert 125 < np.linalg.norm(np.diff(np.array(solid)[:, [0, 16]])) < 175  # from ear to ear


@pytest.mark.parametrize("spaced", [False, True])
def test_exploface_finds_the_smile_and_the_blink(tables, spaced):
    require(find_spec("exploface"), "exploface, an OpenFace reader, is not installed")
    import exploface

    table = exploface.get_feature_time_series(str(tables[spaced]))
    found = exploface.get_detections(table, time_threshold=0.01).set_index("feature")
    assert found.start["AU12"] < 1.4 < found.end["AU12"]
    assert found.start["AU45"] == pytest.approx(2.7, abs=0.15)
