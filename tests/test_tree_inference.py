"""Latent Tree inference, against enumeration and under hostile evidence."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import norm

from liveau.engine.tree import TreeParameters, infer, log_likelihood, posteriors, validate
from tests.references import tree as reference

SHAPES = {
    "one node": [-1],
    "chain": [-1, 0, 1, 2, 3],
    "star": [-1, 0, 0, 0, 0],
    "bushy": [-1, 0, 0, 1, 1, 2],
    "interleaved forest": [-1, -1, 0, 1, -1, 2],
}


@pytest.mark.parametrize("missing_labels", [0, 0.5, 1])
@pytest.mark.parametrize("missing_features", [0, 0.4, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_posteriors_and_likelihood_equal_enumeration(shape, missing_features, missing_labels):
    rng = np.random.default_rng(0)
    model = reference.random_model(rng, SHAPES[shape], 7, 3)
    features, labels = reference.sample(model, rng, 12)
    features, labels = reference.hide(features, rng, missing_features), reference.hide(labels, rng, missing_labels)

    expected = reference.posteriors(model, features, labels)
    tree = TreeParameters(**model)
    for computed, truth in zip(posteriors(tree, features, labels), expected, strict=True):
        assert_allclose(computed, truth, atol=1e-11)
    assert_allclose(log_likelihood(tree, features, labels), expected[2], atol=1e-11)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES)
def test_infer_summarises_the_enumerated_posterior(shape, seed):
    """With only two labels, `infer` skips some nodes and trees."""
    rng = np.random.default_rng(seed)
    model = reference.random_model(rng, SHAPES[shape], 8, 2)
    features = reference.hide(reference.sample(model, rng, 12)[0], rng, 0.3)
    features[0] *= 300

    _, probabilities, _ = reference.posteriors(model, features, np.full((12, 2), np.nan))
    mean = probabilities @ np.arange(4)
    intensity, variance, levels = infer(TreeParameters(**model), features)
    assert_allclose(intensity, mean, atol=1e-8)
    assert_allclose(variance, (probabilities * (np.arange(4) - mean[..., None]) ** 2).sum(axis=2), atol=1e-8)
    assert_array_equal(levels, probabilities.argmax(axis=2))


@pytest.mark.parametrize("seed", range(10))
def test_any_forest_gives_results_in_range_and_the_prior_without_evidence(seed):
    rng = np.random.default_rng(seed)
    parents = [rng.integers(-1, node) for node in range(rng.integers(1, 60))]
    model = reference.random_model(rng, parents, 132, 12, state_count=rng.integers(1, 12), level_count=6)
    tree = TreeParameters(**model)
    validate(tree, 132, 12)
    features = reference.hide(rng.standard_normal((40, 132)) * np.logspace(-3, 120, 40)[:, None], rng, 0.2)
    features[0] = np.nan

    intensity, variance, levels = infer(tree, features)
    assert np.all((intensity >= 0) & (intensity <= 5))
    assert np.all((variance >= 0) & (variance <= 6.25))
    assert np.all((levels >= 0) & (levels <= 5))

    priors = []
    for parent, table in zip(parents, tree.transitions, strict=True):
        priors.append(table[0] if parent < 0 else priors[parent] @ table)
    expected = [priors[node] @ table for node, table in zip(tree.label_parents, tree.label_tables, strict=True)]
    assert_allclose(intensity[0], expected @ np.arange(6))


def test_a_deep_chain_with_outliers_matches_the_forward_algorithm():
    rng = np.random.default_rng(0)
    depth = 3000
    model = reference.random_model(rng, np.arange(depth) - 1, depth, 5)
    model["feature_parents"] = np.arange(depth)
    features = rng.normal(0, 500, (1, depth))

    forward = np.array([0.0, -np.inf, -np.inf])
    densities = norm.logpdf(features.T, model["means"], model["precisions"] ** -0.5)
    for table, density in zip(model["transitions"], densities, strict=True):
        forward = logsumexp(forward[:, None] + np.log(table), axis=0) + density

    result = posteriors(TreeParameters(**model), features)
    assert_allclose(result.log_likelihood, logsumexp(forward), rtol=1e-12)
    assert_allclose(result.nodes.sum(axis=2), 1)


def test_a_thousand_labels_on_one_node_do_not_underflow():
    rng = np.random.default_rng(0)
    model = reference.random_model(rng, [-1], 1, 1000)
    features, labels = reference.sample(model, rng, 3)
    expected = reference.enumerate_states(model, features, labels)[2]
    assert np.all(expected < np.log(np.finfo(float).tiny))
    assert_allclose(log_likelihood(TreeParameters(**model), features, labels), expected)


@pytest.fixture
def tree():
    return TreeParameters(**reference.random_model(np.random.default_rng(0), [-1, 0, 1], 4, 2))


def test_infinity_counts_as_missing(tree):
    assert_array_equal(infer(tree, [[np.inf, 1, -np.inf, 0]]), infer(tree, [[np.nan, 1, np.nan, 0]]))


def test_no_rows_give_empty_results(tree):
    assert [part.shape for part in infer(tree, np.empty((0, 4)))] == [(0, 2)] * 3


@pytest.mark.parametrize("shape", [(4,), (1, 3), (1, 5)])
def test_features_of_the_wrong_shape_are_refused(tree, shape):
    with pytest.raises(ValueError, match="features must have shape"):
        infer(tree, np.zeros(shape))


@pytest.mark.parametrize("labels", [[[0, 4]], [[-1, 0]], [[0.5, 0]], [[np.inf, 0]], [[0]], [[0, 0], [0, 0]]])
def test_impossible_labels_are_refused(tree, labels):
    with pytest.raises(ValueError, match="labels must"):
        posteriors(tree, np.zeros((1, 4)), np.array(labels))


def test_parameters_survive_a_file(tree, tmp_path):
    np.savez(tmp_path / "tree.npz", **tree._asdict())
    with np.load(tmp_path / "tree.npz") as fields:
        loaded = TreeParameters(**fields)
    validate(loaded, 4, 2)
    assert_array_equal(infer(loaded, np.ones((1, 4))), infer(tree, np.ones((1, 4))))


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("parents", lambda array: array.astype(np.int32), "int64"),
        ("parents", lambda array: array.tolist(), "array"),
        ("parents", lambda _: np.array([-1, 2, 0]), "earlier node"),
        ("parents", lambda _: np.array([-1, 1, 0]), "earlier node"),
        ("parents", lambda _: np.array([-2, 0, 0]), "earlier node"),
        ("parents", lambda array: array[:2], "shape"),
        ("transitions", lambda array: array[0], "three axes"),
        ("transitions", lambda array: array[:, :, :2], "shape"),
        ("transitions", lambda array: np.broadcast_to(np.eye(3), array.shape), "positive"),
        ("transitions", lambda array: array * 2, "sum to 1"),
        ("feature_parents", lambda array: array + 3, "between 0 and 2"),
        ("means", lambda array: array.astype(np.float32), "float64"),
        ("means", lambda array: array * np.nan, "finite"),
        ("means", lambda array: array * 1e200, "finite"),
        ("means", lambda array: array[:3], "shape"),
        ("precisions", lambda array: array * 0, "positive"),
        ("precisions", lambda array: array * np.inf, "finite"),
        ("log_peaks", lambda array: array + 1, "do not belong"),
        ("label_parents", lambda array: array - 3, "between 0 and 2"),
        ("label_tables", lambda array: array[:, :, :0], "at least one level"),
        ("label_tables", lambda array: -array, "positive"),
    ],
)
def test_validation_names_the_damaged_field_and_the_cause(tree, name, damage, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        validate(tree._replace(**{name: damage(getattr(tree, name))}), 4, 2)


@pytest.mark.parametrize("counts", [(5, 2), (4, 1)])
def test_validation_refuses_a_tree_for_other_columns(tree, counts):
    with pytest.raises(ValueError, match="shape"):
        validate(tree, *counts)
