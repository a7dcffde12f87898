"""The engine alone, on a user's own points."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import liveau
from liveau.choices import METHODS
from liveau.vision.tracker import Tracker

PAPER_UNITS = [f"AU{number:02}" for number in (1, 2, 4, 5, 6, 7, 9, 10, 12, 15, 17, 20, 25, 26, 43)]


@pytest.fixture(scope="module")
def model():
    return liveau.load_model()


@pytest.fixture(scope="module")
def faces(demo_frames):
    frames = {"neutral": 0, "smile": 42, "surprise": 95}
    return {name: Tracker(1).update(demo_frames[frame], 0.0)[0].points for name, frame in frames.items()}


def above_nose(points):
    return points[:, 1] < points[4, 1]


def test_the_pretrained_model_has_the_papers_units(model):
    assert set(PAPER_UNITS) <= set(model.units)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_reads_a_single_face(model, faces, method):
    neutral, smile, surprise = (model.estimate(points, method=method) for points in faces.values())
    assert max(neutral.intensities.values()) < 1
    assert not any(neutral.levels.values())
    assert smile.intensities["AU12"] == pytest.approx(3.1, abs=0.5)  # its level on the coders' scale
    assert smile.levels["AU12"] >= 3
    assert min(surprise.intensities[unit] for unit in ("AU01", "AU02", "AU26")) > 1.5


def test_fused_lies_between_the_two_methods(model, faces):
    fused, cor, tree = (model.estimate(faces["surprise"], method=method).values for method in METHODS)
    assert not np.allclose(cor[0], tree[0], atol=0.01)
    assert ((fused[0] - cor[0]) * (fused[0] - tree[0]) <= 1e-12).all()
    np.testing.assert_array_equal(fused[1], cor[1])


@pytest.mark.parametrize("seed", range(10))
def test_hidden_points_are_never_read(model, faces, seed):
    random = np.random.default_rng(seed)
    visible = random.random(478) > random.uniform(0.05, 0.6)
    expected = model.estimate(faces["smile"], visible).values
    for rubbish in (0, np.nan, 1e30):
        spoiled = np.where(visible[:, None], faces["smile"], rubbish)
        np.testing.assert_array_equal(model.estimate(spoiled, visible).values, expected)
    np.testing.assert_array_equal(model.estimate(np.where(visible[:, None], faces["smile"], np.nan)).values, expected)


@pytest.mark.parametrize("seed", range(10))
def test_moving_scaling_and_rolling_change_nothing(model, faces, seed):
    random = np.random.default_rng(seed)
    roll = Rotation.from_euler("z", random.uniform(-180, 180), degrees=True)
    moved = (roll.apply(faces["surprise"]) + random.normal(0, 1e4, 3)) * 10 ** random.uniform(-6, 6)
    visible = random.random(478) > 0.2 * (seed % 2)
    expected = model.estimate(faces["surprise"], visible).values
    np.testing.assert_allclose(model.estimate(moved, visible).values, expected, atol=0.01)


@pytest.mark.parametrize("seed", range(40))
def test_any_points_and_mask_give_values_in_range(model, faces, seed):
    random = np.random.default_rng(seed)
    points = faces["smile"] + random.normal(0, 10 ** random.uniform(-1, 4), (478, 3))
    points *= random.choice([0, 1, 1, 1], 3) * 10 ** random.uniform(-200, 200)
    values = model.estimate(points, random.random(478) < random.uniform(0.4, 1.3), method=METHODS[seed % 3]).values
    assert ((values >= 0) & (values <= np.array([[5], [5], [2.5], [1]]))).all()


def test_hiding_everything_gives_the_prior(model, faces):
    nothing = np.zeros(478, bool)
    smile, neutral = (model.estimate(faces[name], nothing) for name in ("smile", "neutral"))
    np.testing.assert_array_equal(smile.values, neutral.values)
    assert max(smile.seen.values()) < 1e-6
    assert max(smile.intensities.values()) < 1


def test_hiding_the_mouth_leaves_the_brows_and_widens_the_smile(model, faces):
    for points in faces["surprise"], faces["neutral"]:
        whole, upper = model.estimate(points), model.estimate(points, above_nose(points))
        assert upper.seen["AU12"] < 0.5 < upper.seen["AU02"]
        assert upper.intensities["AU02"] == pytest.approx(whole.intensities["AU02"], abs=0.3)
        assert upper.sd["AU12"] > 2 * whole.sd["AU12"]


def test_one_side_of_a_smile_is_enough(model, faces):
    points = faces["smile"]
    half = model.estimate(points, points[:, 0] < points[4, 0])
    assert 0.5 < half.seen["AU12"] < 0.8
    assert half.intensities["AU12"] == pytest.approx(model.estimate(points).intensities["AU12"], abs=0.8)


def test_a_known_neutral_face_narrows_the_deviation(model, faces):
    alone, known = model.estimate(faces["surprise"]), model.estimate(faces["surprise"], neutral=faces["neutral"])
    assert sum(known.sd.values()) < sum(alone.sd.values())


@pytest.mark.parametrize(
    ("points", "visible", "cause"),
    [(np.zeros((68, 2)), None, r"\(478, 3\), not \(68, 2\)"), (np.zeros((478, 3)), [True] * 468, "one flag per point")],
)
def test_other_landmarks_are_refused(model, points, visible, cause):
    with pytest.raises(liveau.InputError, match=cause):
        model.estimate(points, visible)
