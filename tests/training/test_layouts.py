"""The importers, on files built to the published sets' descriptions."""

import shutil

import numpy as np
import pytest

from liveau import InputError
from liveau.records import DESCRIPTOR_SIZE, track_of_points
from liveau.training.data import loading
from liveau.training.data.loading import Landmarking, coded_person, load_rows
from liveau.training.data.opening import open_dataset
from tests.training import drawn

POINTS, LEVELS = drawn.perform(np.random.default_rng(0), 6)


@pytest.fixture
def load(tmp_path, listener):
    def load(root=tmp_path / "set", *, own=True, **options):
        dataset = open_dataset(root, listener.warn, **options)
        return load_rows(dataset, Landmarking(tmp_path / "cache", own), listener)

    return load


@pytest.fixture
def faces(demo_frames):
    return [image[::2, ::2].copy() for image in demo_frames[:6]]


def test_disfa_landmarks_meet_their_labels_however_they_are_numbered(tmp_path, load, listener):
    root = tmp_path / "set"
    drawn.write_disfa(root, "SN001", POINTS, LEVELS)
    drawn.write_disfa(root, "SN002", POINTS, LEVELS, "l0{frame:04}_lm.mat", first=0)
    drawn.write_disfa(root, "SN031", POINTS, LEVELS, "l0{frame:04}_lm.mat", first=1)
    (root / "Landmark_Points/SN031/tmp_frame_lm/l00003_lm.mat").unlink()

    rows = load()

    frames = [*range(6), *range(6), 0, 1, 3, 4, 5]
    np.testing.assert_array_equal(rows.points, POINTS[frames])
    np.testing.assert_array_equal(rows.labels, drawn.disfa_levels(LEVELS)[frames])
    assert (rows.scheme, rows.subjects.tolist()) == ("aam-66", [0] * 6 + [1] * 6 + [2] * 5)
    assert listener.warnings == ["coded frames without a face are left out: SN031 (1 of 6)"]


def test_disfa_videos_are_tracked_once_and_checked_against_the_labels(tmp_path, load, faces, monkeypatch):
    root = tmp_path / "set"
    drawn.write_disfa(root, "SN001", [], LEVELS)
    drawn.write_video(root / "Video_RightCamera" / "RightVideoSN001_Comp.avi", faces[:2])
    left = drawn.write_video(root / "Videos_LeftCamera" / "LeftVideoSN001_comp.avi", faces)
    first = load(own=False)
    assert first.points.shape == (6, 66, 2)

    with monkeypatch.context() as patch:
        patch.setattr(loading, "read_piece", None)
        np.testing.assert_array_equal(load(own=False).points, first.points)
    next((tmp_path / "cache").iterdir()).write_bytes(b"PK damaged")
    np.testing.assert_array_equal(load(own=False).points, first.points)

    drawn.write_video(left, faces * 2)
    with pytest.raises(
        InputError, match=r"SN001_au1.txt, line 6: .* after 6 frames, but LeftVideoSN001_comp.avi has 12"
    ):
        load(own=False)


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("ActionUnit_Labels/SN001/SN001_au4.txt", "1,0\n2,7\n", "SN001_au4.txt, line 2: AU04 is '7'"),
        ("ActionUnit_Labels/SN001/SN001_au4.txt", "1,0\n3,0\n", "SN001_au4.txt, line 2: frame 2 should come next"),
        ("ActionUnit_Labels/SN001/SN001_au4.txt", "1,0\n2,0\n", "SN001_au4.txt, line 2: its 2 frames are not the 6"),
        ("ActionUnit_Labels/SN002/notes.txt", "", "cannot read .*SN002_au1.txt"),
        ("Landmark_Points/SN001/tmp_frame_lm/SN001_0002_lm.mat", "text", "SN001_0002_lm.mat: it is damaged"),
    ],
)
def test_damage_to_disfa_is_named(tmp_path, load, file, content, complaint):
    drawn.write_disfa(tmp_path / "set", "SN001", POINTS, LEVELS)
    drawn.write(tmp_path / "set" / file, content)
    with pytest.raises(InputError, match=complaint):
        load()


def test_disfa_plus_with_a_doubled_folder(tmp_path, load, faces):
    root = tmp_path / "set"
    drawn.write_disfa_plus(root, "SN001/SN001", "A1_AU1_TrailNo_1", POINTS, LEVELS, faces)
    drawn.write_disfa_plus(root, "SN003", "Y_HappyDescribed_TrailNo_1", POINTS[:1], LEVELS[:1], faces[:1])

    own, tracked, frames = load(), load(own=False), [*range(6), 0]

    np.testing.assert_array_equal(own.points, POINTS[frames, 17:])
    for rows in own, tracked:
        np.testing.assert_array_equal(rows.labels, drawn.disfa_levels(LEVELS)[frames])
        assert rows.subjects.tolist() == [0] * 6 + [1]
    (root / "Images/SN001/SN001/A1_AU1_TrailNo_1/004.jpg").unlink()
    with pytest.raises(InputError, match=r"AU1.txt, line 5: .* has no 004.jpg"):
        load()


def test_unbc_with_its_binary_au43_and_its_black_frames(tmp_path, load, faces):
    root, codes = tmp_path / "set", [{}, {6: 2, 27: 3}, {43: 0, 4: 5}]
    drawn.write_unbc(root, "095-tv095", "tv095t2aeunaff", POINTS[:3], codes, [0 * faces[0], *faces[:2]])
    expected = np.zeros((3, 10))
    expected[1, 1], expected[2, [0, 9]] = 2, 5

    own = load()

    np.testing.assert_allclose(own.points, POINTS[:3], rtol=1e-6)
    np.testing.assert_array_equal(own.labels, expected)
    np.testing.assert_array_equal(load(own=False).labels, expected[1:])
    (root / "Images/095-tv095/tv095t2aeunaff/tv095t2aeunaff002.png").unlink()
    with pytest.raises(InputError, match=r"labels 3 frames and .* has 2: see tv095t2aeunaff002"):
        load()
    shutil.rmtree(root / "Images")
    with pytest.raises(InputError, match=r"lacks the video or pictures .*: pass --landmarks own"):
        load(own=False)


def test_photos_and_folders_of_frames_with_the_labels_on_the_largest_face(tmp_path, load, demo_frames, faces):
    pair = np.hstack([np.pad(faces[0], [(120, 120), (0, 0), (0, 0)], "edge"), demo_frames[42]])
    drawn.write_picture(tmp_path / "pair.png", pair)
    for number, image in zip((9, 10), faces, strict=False):
        drawn.write_picture(tmp_path / "take" / f"{number}.png", image)
    table = drawn.write(tmp_path / "codes.csv", "photo,subject,frame,AU12\npair.png,x,,D\ntake,y,1,A\n")

    rows = load(table, own=False, rate=25.0)

    assert rows.labels.ravel().tolist() == [4, 1]
    assert rows.points[0, :, 0].min() > faces[0].shape[1]


@pytest.mark.parametrize(("stay", "contested"), [(8, False), (9, True)])
def test_someone_who_comes_back_is_weighed_whole_against_a_bystander(stay, contested):
    shown = {0: range(10), 1: range(20, 26), 2: range(stay)}
    frames, numbers = np.array([(frame, n) for n in shown for frame in shown[n]]).T
    track = track_of_points(np.zeros((len(frames), 478, 3)), True)
    track["frame"], track["track"], track["box"] = frames, numbers, (0, 0, 9, 9)
    track["descriptor"] = np.eye(DESCRIPTOR_SIZE)[numbers // 2]
    assert coded_person(track) == ({0, 1}, contested)


def test_a_folder_of_something_else_is_refused(tmp_path, load):
    with pytest.raises(InputError, match="is no data set"):
        load(tmp_path)
