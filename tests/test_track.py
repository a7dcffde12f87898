"""A track's columns on their way from the landmarker to a neutral face and a table."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

import liveau
from liveau.files import PRETRAINED_APPEARANCE
from liveau.outputs.schema import GAZE, number_rows
from liveau.pipeline.estimation import estimate_blocks, estimate_causally, estimate_track
from liveau.pipeline.settings import Settings
from liveau.pipeline.tracking import read_track, track_whole, write_track
from liveau.records import APPEARANCE_SIZE, Frame, Gaze, Pose, Result, join_tracks
from liveau.vision.appearance import Appearance
from liveau.vision.geometry import find_pose
from liveau.vision.landmarker import MeshLandmarker
from liveau.vision.tracker import Tracker
from tests.released.test_released import MODEL


@pytest.fixture(scope="module")
def frames(demo_frames):
    images = [*demo_frames[:50], demo_frames[0] * 0, *demo_frames[50:149]]
    return [Frame(image, number, number / 30) for number, image in enumerate(images)]


@pytest.fixture(scope="module")
def track(frames):
    return track_whole(frames, Tracker(4))


@pytest.fixture(scope="module")
def settings():
    return Settings.load(None, "fused", None, 4)


def test_a_stored_track_reads_back(track, tmp_path):
    with (tmp_path / "track").open("wb") as file:
        for block in np.split(track, [7, 100]):
            write_track(file, block)
    assert join_tracks(list(read_track(tmp_path / "track"))).tobytes() == track.tobytes()


def test_blocks_give_the_values_of_the_whole(track, settings):
    neutrals = {0: settings.model.given_neutral(track[:3])}
    blocks = estimate_blocks(np.split(track, [70, 140]), settings, neutrals)
    whole = estimate_track(track, settings, neutrals)
    np.testing.assert_allclose(np.concatenate([values for _, values in blocks]), whole, atol=1e-4)
    assert np.isnan(whole[50]).all()


def test_a_track_read_causally_gives_an_analyzers_values(frames, track, settings):
    analyzer = liveau.Analyzer()
    live = [face.values for image, _, time in frames for face in analyzer.process(image, time).faces]
    np.testing.assert_allclose(np.delete(estimate_causally(track, settings), 50, 0), live, atol=1e-6)


def test_appearance_and_gaze_reach_the_neutral_face_and_the_table(demo_frames, monkeypatch):
    observe, appearance = MeshLandmarker.observe, np.linspace(-1, 1, APPEARANCE_SIZE, dtype=np.float32)

    def with_both(*call, **options):
        face = observe(*call, **options)
        return face and replace(face, appearance=appearance, gaze=Gaze(3.0, -12.5))

    monkeypatch.setattr(MeshLandmarker, "observe", with_both)
    model, given = liveau.load_model(), []
    given_neutral = model.transform.given_neutral
    monkeypatch.setattr(model.transform, "given_neutral", lambda rows: given.append(rows) or given_neutral(rows))
    analyzer = liveau.Analyzer(model=model)
    (face,) = analyzer.process(demo_frames[0], 0.0).faces
    assert analyzer.set_neutral() == analyzer.set_neutral([face]) == analyzer.neutral_tracks == [0]
    np.testing.assert_allclose([rows["appearance"][0] for rows in given], [appearance] * 2, atol=1e-3)
    assert number_rows([Result(0, 0.0, [face])], model.units)[0, GAZE].tolist() == [3.0, -12.5]
    assert face.landmarks.descriptor is None
    analyzer.clear_neutral(0)
    assert analyzer.neutral_tracks == []


def test_mirrored_swaps_the_sides_of_units(demo_frames):
    model = liveau.load_model(MODEL)
    names = {"AU12": "AU12_left", "AU04": "AU12_right"}
    sided = replace(model, units=tuple(names.get(unit, unit) for unit in model.units))
    plain, mirrored = (
        liveau.Analyzer(model=sided, mirrored=choice).process(demo_frames[42], 0.0).faces[0].intensities
        for choice in (False, True)
    )
    assert plain["AU12_left"] > plain["AU12_right"] + 2
    assert mirrored == plain | {"AU12_left": plain["AU12_right"], "AU12_right": plain["AU12_left"]}


def test_a_result_prints_briefly_and_becomes_plain_values(demo_frames):
    result = liveau.Analyzer().process(demo_frames[42], 1.5)
    (face,), plain = result.faces, json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert f"AU12 {face.intensities['AU12']:.1f}" in repr(result)
    assert max(len(repr(result)), len(repr(face.landmarks))) < 120
    assert (plain["time"], plain["faces"][0]["levels"]) == (1.5, face.levels)
    assert plain["faces"][0]["pose"]["yaw"] == face.landmarks.pose.yaw


def test_a_poses_matrix_turns_a_frontal_face_into_it():
    mean_face, pose = Appearance(PRETRAINED_APPEARANCE).mean_face, Pose(20.0, -35.0, 140.0)
    points = np.zeros((478, 3), np.float32)
    points[mean_face.steady] = mean_face.template @ pose.rotation().T
    assert find_pose(mean_face, points, np.ones(478, bool), 99, 99) == pytest.approx(pose, abs=0.01)


def test_grey_frames_are_measured_and_a_frame_serves_as_neutral(demo_frames):
    grey = cv2.cvtColor(demo_frames[42], cv2.COLOR_BGR2GRAY)
    assert liveau.Analyzer().process(grey, 0).faces[0].intensities["AU12"] > 2
    assert liveau.Analyzer(neutral=grey).process(grey[..., None], 0).faces[0].intensities["AU12"] < 0.5
    with pytest.raises(liveau.InputError, match=r"neutral, unless it is a path, must be .* not float64"):
        liveau.Analyzer(neutral=grey / 255)
