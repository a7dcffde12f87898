"""COR at run time: cells, missing features, intensities and the checks on input."""

import itertools

import mpmath
import numpy as np
import pytest

from liveau.engine.cor import CorParameters, decode, distributions, infer, joint_tables, validate, without_edges
from liveau.engine.cor.marginals import level_probabilities
from tests.references import cor as reference

LEVELS = np.arange(6)
TREE = [((child - 1) // 2, child) for child in range(1, 7)]


def tree_model(seed=0, **options):
    return CorParameters(**reference.random_fields(np.random.default_rng(seed), 8, 7, TREE, **options))


def uncertain_rows(model, row_count, random):
    """Features with a different mask in most rows but the same in some neighbouring ones, and their variances."""
    features = reference.sample_features(model, row_count, random)
    masks = random.random(features.shape) < random.random((row_count, 1))
    features[masks[np.sort(random.integers(row_count, size=row_count))]] = np.nan
    return features, random.random(features.shape)


@pytest.mark.parametrize("theta", [0.0, 1e-12, -1e-12, 9e-4, 0.3, -0.3, 5.0, -12.5, 35.0, 100.0, -100.0])
def test_cells_match_mpmath_at_extreme_theta_and_in_the_tails(theta):
    scores = np.array([[-12.0, -8.5, -0.3, 2.0, 9.0], [-6.0, 0.1, 3.2, 8.5, 14.0]])
    probabilities = np.empty((2, 6))
    level_probabilities(scores, np.zeros(2), np.ones(2), probabilities)
    pair = CorParameters(**reference.random_fields(np.random.default_rng(0), 1, 2, [(0, 1)]))
    cells = joint_tables(pair._replace(theta=np.array([theta])), probabilities[None])[0, 0]
    with mpmath.workdps(250):
        first, second = (list(itertools.pairwise(reference.exact_cumulative(z))) for z in scores)
        expected = [[float(reference.exact_cell(theta, *u, *v)) for v in second] for u in first]
    np.testing.assert_allclose(cells, expected, rtol=1e-12)


def test_missing_features_follow_gaussian_conditioning():
    model = without_edges(tree_model())
    features, variances = uncertain_rows(model, 60, np.random.default_rng(1))
    intensity, variance, levels = infer(model, features, variances)
    expected = np.array([reference.marginals(model, *row) for row in zip(features, variances, strict=True)])
    np.testing.assert_allclose(intensity, expected @ LEVELS, atol=1e-10)
    np.testing.assert_allclose(variance, expected @ LEVELS**2 - (expected @ LEVELS) ** 2, atol=1e-10)
    np.testing.assert_array_equal(levels, expected.argmax(axis=2))


def test_marginals_and_joint_tables_are_the_textbooks():
    model = tree_model()
    features, variances = uncertain_rows(model, 3, np.random.default_rng(1))
    marginals = distributions(without_edges(model), features, variances)
    for own, tables, *row in zip(marginals, joint_tables(model, marginals), features, variances, strict=True):
        unary, pair = reference.score_tables(model, *row)
        np.testing.assert_allclose(np.log(own), unary, atol=1e-9)
        np.testing.assert_allclose(model.gamma * np.log(tables), pair, atol=1e-9)
    with pytest.raises(ValueError, match="marginals must have shape"):
        joint_tables(model, marginals[:, 1:])


@pytest.mark.parametrize("level_sd", [0.0, 0.4])
def test_decode_and_distributions_agree_with_infer(level_sd):
    """Sharp marginals, so that decoding skips some edges and not others."""
    model = tree_model(sharpness=5.0)._replace(level_sd=level_sd)
    rows = uncertain_rows(model, 300, np.random.default_rng(1))
    (intensity, variance, levels), probabilities = infer(model, *rows), distributions(model, *rows)
    np.testing.assert_array_equal(decode(model, *rows)[0], levels)
    np.testing.assert_allclose(probabilities.sum(axis=2), 1)
    np.testing.assert_allclose(probabilities @ LEVELS, intensity, atol=1e-12)
    np.testing.assert_allclose(probabilities @ LEVELS**2 - intensity**2, variance, atol=1e-10)


def test_missing_and_uncertain_features_match_monte_carlo():
    random = np.random.default_rng(2)
    model = without_edges(tree_model(sharpness=2.0))
    row, variances = reference.sample_features(model, 1, random), random.random((1, 8))
    seen = np.arange(8) % 2 == 0
    # Draw the uncertain features, then move the rest of an unconditional sample by their regression on those.
    draws = reference.sample_features(model, 200_000, random)
    targets = random.normal(row[0, seen], np.sqrt(variances[0, seen]), (len(draws), seen.sum()))
    draws += (targets - draws[:, seen]) @ np.linalg.lstsq(np.cov(draws[:, seen].T), np.cov(draws.T)[seen])[0]
    labels = reference.sample_labels(model, draws, random)
    intensity, variance, _ = infer(model, np.where(seen, row, np.nan), variances)
    np.testing.assert_allclose(intensity[0], labels.mean(axis=0), atol=0.02)
    np.testing.assert_allclose(variance[0], labels.var(axis=0), atol=0.05)


def test_all_missing_gives_the_prior():
    model, random = tree_model(), np.random.default_rng(3)
    nothing = np.full((1, 8), np.nan)
    intensity, variance, _ = infer(model, nothing, nothing)
    labels = reference.sample_labels(model, reference.sample_features(model, 200_000, random), random)
    np.testing.assert_allclose(intensity[0], labels.mean(axis=0), atol=0.015)
    np.testing.assert_allclose(variance[0], labels.var(axis=0), atol=0.04)
    np.testing.assert_allclose(intensity[0], reference.marginals(model, nothing[0], nothing[0]) @ LEVELS, atol=1e-12)


@pytest.mark.parametrize("missing_count", [0, 3, 7])
def test_intensity_is_calibrated_and_as_good_as_the_marginal_expectation(missing_count):
    model, random = tree_model(sharpness=2.0), np.random.default_rng(4)
    features = reference.sample_features(model, 30_000, random)
    labels = reference.sample_labels(model, features, random)
    features[:, :missing_count] = np.nan
    intensity, variance, _ = infer(model, features, np.zeros_like(features))
    marginal = infer(without_edges(model), features, np.zeros_like(features))[0]
    error = np.mean((intensity - labels) ** 2)
    assert error < 1.001 * np.mean((marginal - labels) ** 2)
    assert variance.mean() == pytest.approx(error, rel=0.025)
    assert intensity.mean() == pytest.approx(labels.mean(), abs=0.015)


@pytest.mark.parametrize("theta", [6.0, -6.0])
@pytest.mark.parametrize("edge", [(0, 1), (1, 0)])
def test_a_neighbours_level_moves_the_intensity_in_the_direction_of_theta(theta, edge):
    thresholds = np.tile(np.linspace(-0.4, 0.4, 5), (2, 1))
    model = CorParameters(np.eye(2), thresholds, np.array([edge]), np.array([theta]), 0.1, np.zeros(2), np.eye(2))
    intensity, _, levels = infer(model, np.array([[0.0, -0.7], [0.0, 0.7]]), np.zeros((2, 2)))
    assert levels[:, 1].tolist() == [0, 5]
    assert np.sign(theta) * (intensity[1, 0] - intensity[0, 0]) > 0.05


@pytest.mark.parametrize("seed", range(12))
def test_results_are_finite_in_range_and_independent_of_the_batch(seed):
    random = np.random.default_rng(seed)
    feature_count, unit_count, level_count = random.integers([1, 2, 2], [9, 9, 8])
    edges = reference.random_edges(random, unit_count, random.integers(20))
    fields = reference.random_fields(random, feature_count, unit_count, edges, level_count, largest_theta=100.0)
    model = CorParameters(**fields)._replace(gamma=random.choice([0.0, 1.0, 1e6]))
    validate(model, feature_count, unit_count)
    features, variances = uncertain_rows(model, 200, random)
    features *= 10.0 ** random.choice([0, 0, 1, 2, 100], (200, 1))
    variances *= 10.0 ** random.choice([-300, 0, 0, 30, 100], (200, 1))
    results = intensity, variance, levels = infer(model, features, variances)
    top = level_count - 1
    assert ((intensity >= 0) & (intensity <= top) & (levels >= 0) & (levels <= top)).all()
    assert ((variance >= 0) & (variance <= top**2 / 4 + 1e-9)).all()
    alone = [infer(model, features[[row]], variances[[row]]) for row in range(200)]
    for together, rows in zip(results, zip(*alone, strict=True), strict=True):
        np.testing.assert_array_equal(together, np.vstack(rows))


def test_no_rows_give_no_results():
    assert [result.shape for result in infer(tree_model(), np.empty((0, 8)), np.empty((0, 8)))] == [(0, 7)] * 3


@pytest.mark.parametrize(("feature", "variance"), [(np.inf, 0.0), (1.0, -1.0), (1.0, np.nan), (1.0, np.inf)])
def test_a_bad_row_is_named(feature, variance):
    features, variances = np.zeros((3, 8)), np.zeros((3, 8))
    features[1, 2], variances[1, 2] = feature, variance
    with pytest.raises(ValueError, match="row 1 "):
        infer(tree_model(), features, variances)


@pytest.mark.parametrize(("features", "variances"), [((2, 7), (2, 7)), ((8,), (8,)), ((2, 8), (1, 8))])
def test_wrong_shapes_are_refused(features, variances):
    with pytest.raises(ValueError, match=r"shape \(N, 8\)"):
        infer(tree_model(), np.zeros(features), np.zeros(variances))


def test_parameters_survive_an_npz_file(tmp_path):
    model = tree_model()
    np.savez(tmp_path / "model.npz", **model._asdict())
    with np.load(tmp_path / "model.npz") as stored:
        loaded = CorParameters(**{name: array if array.ndim else array.item() for name, array in stored.items()})
    validate(loaded, 8, 7)
    rows = uncertain_rows(model, 5, np.random.default_rng(5))
    np.testing.assert_array_equal(infer(loaded, *rows), infer(model, *rows))


@pytest.mark.parametrize(
    ("field", "damage", "cause"),
    [
        ("weights", lambda weights: weights.T, "shape"),
        ("weights", lambda weights: weights.astype(np.float32), "float64"),
        ("weights", lambda weights: weights * 1e200, "finite"),
        ("thresholds", lambda thresholds: thresholds[:, ::-1], "increase"),
        ("thresholds", lambda thresholds: thresholds[:, :0], "two levels"),
        ("edges", lambda edges: edges + 1, "from 0 to 6"),
        ("edges", lambda edges: edges - 1, "from 0 to 6"),
        ("edges", lambda edges: edges * 0, "different"),
        ("edges", lambda edges: np.vstack([edges[:-1], edges[0, ::-1]]), "repeat"),
        ("edges", lambda edges: edges.tolist(), "int64"),
        ("theta", lambda theta: theta[1:], "shape"),
        ("theta", lambda theta: theta * 1000, "within"),
        ("gamma", lambda _: np.nan, "finite"),
        ("gamma", lambda _: -1.0, "0 or more"),
        ("gamma", lambda _: "1", "number"),
        ("feature_mean", lambda mean: mean * np.nan, "finite"),
        ("feature_precision", np.triu, "symmetric"),
        ("feature_precision", np.ones_like, "positive definite"),
        ("feature_precision", np.negative, "positive definite"),
    ],
)
def test_validation_names_the_cause(field, damage, cause):
    model = tree_model()
    with pytest.raises(ValueError, match=f"{field} .*{cause}"):
        validate(model._replace(**{field: damage(getattr(model, field))}), 8, 7)
