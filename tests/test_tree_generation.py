"""Drawing from a Latent Tree, against the enumerated posterior."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare, kstest, norm

from liveau.engine.tree import TreeParameters, expected_features, sample
from tests.references import tree as reference

DRAWS = 20_000
SHAPES = {"chain": [-1, 0, 1, 2], "bushy": [-1, 0, 0, 1, 1], "forest": [-1, -1, 0, 1, -1]}


def one_row(shape, seed):
    """A model, and a row that lacks its first two features and its first two labels."""
    rng = np.random.default_rng(seed)
    model = reference.random_model(rng, SHAPES[shape], 6, 4, level_count=3)
    features, labels = reference.sample(model, rng, 1)
    features[:, :2] = labels[:, :2] = np.nan
    return model, features, labels


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", SHAPES)
def test_draws_follow_the_joint_posterior(shape, seed):
    model, features, labels = one_row(shape, seed)
    rows = features.repeat(DRAWS, axis=0), labels.repeat(DRAWS, axis=0)
    drawn_features, drawn_labels = sample(TreeParameters(**model), *rows, np.random.default_rng(seed))
    assert_array_equal(drawn_features[:, 2:], rows[0][:, 2:])
    assert_array_equal(drawn_labels[:, 2:], rows[1][:, 2:])

    states, (weights,), _ = reference.enumerate_states(model, features, labels)
    first, second = (model["label_tables"][leaf, states[:, model["label_parents"][leaf]]] for leaf in (0, 1))
    pairs = np.einsum("s,sa,sb->ab", weights, first, second).ravel()
    assert chisquare(np.bincount(drawn_labels[:, :2] @ [3, 1], minlength=9), DRAWS * pairs).pvalue > 1e-3

    # The difference of two features has the right distribution only if they are drawn together.
    gaussians = np.arange(2), states[:, model["feature_parents"][:2]]
    means, deviations = model["means"][gaussians] @ [1, -1], np.sqrt((1 / model["precisions"][gaussians]).sum(axis=1))
    differences = drawn_features[:3000, :2] @ [1, -1]
    assert kstest(differences, lambda x: norm.cdf(x[:, None], means, deviations) @ weights).pvalue > 1e-3


@pytest.mark.parametrize("shape", SHAPES)
def test_expected_features_equal_enumeration(shape):
    model, features, labels = one_row(shape, 0)
    states, (weights,), _ = reference.enumerate_states(model, features, labels)
    expected = weights @ model["means"][np.arange(6), states[:, model["feature_parents"]]]
    completed = expected_features(TreeParameters(**model), features, labels)
    assert_allclose(completed, np.where(np.isnan(features), expected, features), atol=1e-12)


def test_a_state_that_an_outlier_rules_out_is_never_drawn():
    sure = [[[1 - 1e-12, 1e-12], [1e-12, 1 - 1e-12]]]
    model = reference.make_model([-1], [[[0.5, 0.5]] * 2], [0], [[0, 1]], [[1, 1]], [0], sure)
    features = np.repeat([[-1e6], [1e6]], 500, axis=0)
    _, labels = sample(TreeParameters(**model), features, None, np.random.default_rng(0))
    assert_array_equal(labels, features > 0)
