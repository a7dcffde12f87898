"""Appearance as evidence that can be missing, the sides of units, and gaze."""

import cv2
import numpy as np
import pytest

import liveau
from liveau.engine.features import Evidence, RegionTransform
from liveau.pipeline.estimation import track_evidence
from liveau.pipeline.tracking import track_whole
from liveau.records import Frame
from liveau.units import Unit
from tools.faces.actor import Expression, looking_at_camera
from tools.faces.camera import Shot

SHOT = Shot(400, 400, 11)


@pytest.fixture(scope="module")
def model():
    return liveau.load_model()


@pytest.fixture
def rows(demo_frames):
    return track_whole([Frame(demo_frames[42], 0, 0.0)])


def measured(image):
    (face,) = liveau.Analyzer().process(image, 0.0).faces
    return face


def test_without_appearance_its_features_are_missing_and_the_others_stay(model, rows):
    whole = track_evidence(model.transform, rows).features[0]
    rows["appearance"] = np.nan
    of_shape, of_skin = np.split(track_evidence(model.transform, rows).features[0], 2)
    assert np.isfinite(whole).all()
    assert np.isnan(of_skin).all()
    np.testing.assert_array_equal(of_shape, whole[: len(of_shape)])


def test_points_alone_are_all_seen_and_read_the_smile(model, rows):
    estimate = model.estimate(rows["points"][0])
    assert min(estimate.seen.values()) > 0.9
    assert estimate.intensities["AU12"] > 2


def test_appearance_from_another_network_is_not_read(model, rows):
    foreign = RegionTransform(model.transform.regions, model.transform.skins, "another network")
    assert np.isnan(np.split(track_evidence(foreign, rows).features[0], 2)[1]).all()


def test_a_neutral_face_without_appearance_leaves_appearance_out(model, rows):
    points_only = rows.copy()
    points_only["appearance"] = np.nan
    features = track_evidence(model.transform, rows, {0: model.given_neutral(points_only)}).features[0]
    of_shape, of_skin = np.split(features, 2)
    assert np.isnan(of_skin).all()
    assert of_shape.max() < 1e-6


def test_covered_appearance_is_never_read(model, rows):
    rows["visible"] &= rows["points"][..., 0] < rows["points"][0, 4, 0] + 5
    before = track_evidence(model.transform, rows)
    for summary, _ in model.transform.skins:
        rows["appearance"][0, summary.places[~rows["visible"][0, summary.gates]]] = 50
    np.testing.assert_array_equal(track_evidence(model.transform, rows).features, before.features)


def test_a_unit_follows_its_seen_sides(model):
    random, count = np.random.default_rng(0), model.transform.feature_count
    seen = np.tile(random.choice([0.1, 0.9], (200, count // 2)), 2)
    features = np.where(seen > 0.5, random.uniform(0, 5, seen.shape), np.nan)
    values = model.infer(Evidence(features, np.full(seen.shape, 0.1), seen), "fused")
    for name, pick in ("AU12", np.nanmax), ("AU43", np.nanmin):
        whole, *sides = (values[..., model.units.index(name + side)] for side in ("", "_left", "_right"))
        shown = np.array([np.where(side[:, 3:] > 0.5, side[:, :2], np.nan) for side in sides])
        either = np.isfinite(shown[..., 0]).any(0)
        np.testing.assert_array_equal(whole[either, :2], pick(shown[:, either], axis=0))
        np.testing.assert_array_equal(whole[:, 3] > 0.5, either)


def test_the_nose_wrinkler_is_unseen_when_half_its_evidence_is(model, rows):
    rows["visible"] &= rows["points"][..., 1] > rows["points"][0, 195, 1]
    seen = model.infer(track_evidence(model.transform, rows), "fused")[0, 3]
    assert seen[model.units.index("AU09")] < 0.5 < seen[model.units.index("AU25")]


@pytest.mark.parametrize(("number", "lead"), [(2, 1), (12, 1), (14, 1), (43, 1), (1, 0.3), (15, 0.3)])
@pytest.mark.parametrize(("shares", "side"), [((1, 0), "right"), ((0, 1), "left")])
def test_sides_are_the_persons_own(actor, number, lead, shares, side):
    face = measured(actor.perform(Expression({number: 4.5}, sides={number: shares}), SHOT)[0].image)
    unit = Unit(number, side)
    assert face.intensities[unit.name] > face.intensities[unit.mirrored.name] + lead


@pytest.mark.parametrize("turn", [{}, {"yaw": 20}, {"pitch": -12, "roll": 40}])
@pytest.mark.parametrize("glance", [(0, 0), (0.6, 0), (-0.3, 0.5)])
def test_gaze_is_relative_to_the_camera(actor, turn, glance):
    shot = SHOT._replace(**turn)
    picture, _, truth = actor.act(Expression(gaze=tuple(np.add(looking_at_camera(shot), glance))), shot)
    face = measured(picture.image)
    assert np.hypot(*np.subtract(face.landmarks.gaze, truth)) < 7
    assert face.intensities["AU43"] < 1


def test_rendered_gaze_has_the_signs_of_the_pose(actor):
    assert actor.act(Expression(gaze=looking_at_camera(SHOT)), SHOT).gaze == pytest.approx((0, 0), abs=1e-6)
    pitch, yaw = actor.act(Expression(gaze=(0.7, 0.7)), SHOT).gaze  # right and down
    assert pitch < -15 < 15 < yaw


def test_shut_or_covered_eyes_have_no_gaze(actor):
    picture = actor.perform(Expression(), SHOT)[0]
    (left, top), (right, bottom) = picture.marks[[21, 346]].astype(int).tolist()
    blindfolded = cv2.rectangle(picture.image.copy(), (left, top), (right + 20, bottom), (60, 30, 20), -1)
    assert np.isfinite(measured(picture.image).landmarks.gaze).all()
    for image in blindfolded, actor.perform(Expression({43: 5}), SHOT)[0].image:
        assert np.isnan(measured(image).landmarks.gaze).all()
