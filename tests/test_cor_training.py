"""Fitting COR: the likelihood, its gradients, the graph and the four variants."""

import mpmath
import numpy as np
import pytest
from scipy.optimize import approx_fprime
from statsmodels.miscmodels.ordinal_model import OrderedModel

from liveau.engine.cor import CorParameters, infer
from liveau.engine.tree.messages import UNCODED
from liveau.training.cor import fit_cor
from liveau.training.cor.features import StandardFeatures
from liveau.training.cor.graph import label_correlations, lasso_graph
from liveau.training.cor.likelihood import Marginal, Unit, composite_loss, unit_loss
from liveau.training.cor.terms import dependence_terms, level_terms
from tests.references import cor as reference

CHAIN = [(0, 1), (1, 2), (2, 3)]
VARIANTS = ["sor", "full", "ld", "lit"]


def known_model(sharpness=0.7):
    fields = reference.random_fields(np.random.default_rng(0), 5, 4, CHAIN, sharpness=sharpness)
    return CorParameters(**fields)._replace(theta=np.array([6.0, 5.0, -7.0]))


def sample(model, row_count, seed=1):
    random = np.random.default_rng(seed)
    features = reference.sample_features(model, row_count, random)
    return features, reference.sample_labels(model, features, random)


def incomplete_problem():
    """Three units with missing labels, missing features and variances, and a vector for each."""
    random = np.random.default_rng(2)
    features, labels = sample(known_model(), 80)
    features[random.random(features.shape) < 0.3] = np.nan
    features[0] = np.nan
    labels[random.random(labels.shape) < 0.2] = UNCODED
    variances = random.random(features.shape)
    standard = StandardFeatures(features, variances)
    units = [Unit(standard, np.array(column, np.int64), 0.7) for column in labels.T[:3]]
    return features, variances, units, random.normal(0, 0.7, (3, 10))


def assert_gradient(objective, vector):
    forward, backward = (approx_fprime(vector, lambda point: objective(point)[0], step) for step in (1e-5, -1e-5))
    np.testing.assert_allclose(objective(vector)[1], (forward + backward) / 2, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("raw_theta", [(3.0, -2.0, 0.0), (1e-5, -1e-3, 0.02), (40.0, -30.0, 12.0)])
@pytest.mark.parametrize("stretch", [1.0, 60.0])
def test_gradients_match_finite_differences(raw_theta, stretch):
    _, _, units, vectors = incomplete_problem()
    vectors[:, 5] *= stretch  # moves the thresholds into the far tails
    edges = np.array([(0, 1), (2, 1), (0, 2)])
    assert_gradient(lambda vector: composite_loss(units, edges, 0.6, vector), np.append(vectors, raw_theta))
    neighbours = [(raw_theta[index], Marginal(units[index], vectors[index])) for index in (1, 2)]
    assert_gradient(lambda vector: unit_loss(units[0], neighbours, 0.6, vector), vectors[0])


def test_training_integrates_features_out_as_inference_does():
    features, variances, units, vectors = incomplete_problem()
    standard, scale = units[0].standard, units[0].standard.feature_scale
    weights, thresholds = units[0].split(vectors[0])
    precision = standard.precision / np.outer(scale, scale)
    model = CorParameters(
        (weights / scale)[:, None], thresholds[None], None, None, 1.0, standard.feature_mean, precision
    )
    rows = zip(features, variances, units[0].labels, strict=True)
    expected = sum(np.log(reference.marginals(model, x, v)[0, label]) for x, v, label in rows if label != UNCODED)
    assert Marginal(units[0], vectors[0]).log_likelihood == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("theta", [0.0, 4.0, -35.0])
@pytest.mark.parametrize("locations", [(0.3, -1.0), (-8.0, 9.0), (-42.0, 0.5), (33.0, 31.0)])
def test_log_cells_match_mpmath_where_probabilities_underflow(theta, locations):
    thresholds = np.array([0.0, 0.5, 2.0])
    for labels in [(0, 3), (1, 1), (3, 2)]:
        (log_p, first), (log_q, second) = (
            level_terms(thresholds, np.array([location]), np.ones(1), np.array([label]))
            for location, label in zip(locations, labels, strict=True)
        )
        dependence = dependence_terms(theta, first, second, np.zeros((1, 2)), np.zeros((1, 2)))[0]
        with mpmath.workdps(560):
            u, v = (
                reference.exact_cumulative(thresholds - at)[k : k + 2] for at, k in zip(locations, labels, strict=True)
            )
            expected = float(mpmath.log(reference.exact_cell(theta, *u, *v)))
        assert log_p + log_q + dependence == pytest.approx(expected, abs=1e-10)


def test_marginals_match_statsmodels():
    features, labels = sample(known_model(), 1500)
    fitted = fit_cor(features, labels[:, :1], variant="sor", penalty=0.0)
    oracle = OrderedModel(labels[:, 0], features, distr="probit").fit(method="bfgs", maxiter=500, disp=False)
    np.testing.assert_allclose(fitted.weights[:, 0], oracle.params[:5], atol=0.004)
    intensity = infer(fitted, features, np.zeros_like(features))[0]
    np.testing.assert_allclose(intensity[:, 0], oracle.predict(features) @ np.arange(6), atol=0.015)


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_recovers_a_known_model(variant):
    model = known_model()
    fitted = fit_cor(*sample(model, 16_000), variant=variant, lasso_penalty=0.02, balance=False)
    np.testing.assert_allclose(fitted.weights, model.weights, atol=0.06)
    offsets = (fitted.feature_mean - model.feature_mean) @ fitted.weights
    np.testing.assert_allclose(fitted.thresholds + offsets[:, None], model.thresholds, atol=0.08)
    theta = dict(zip(map(tuple, fitted.edges.tolist()), fitted.theta, strict=True))
    assert len(theta) in {"sor": [0], "full": [6]}.get(variant, range(3, 7))
    if variant != "sor":
        np.testing.assert_allclose([theta[edge] for edge in CHAIN], model.theta, rtol=0.08)


def test_block_descent_and_the_joint_fit_reach_the_same_optimum():
    data = sample(known_model(), 2000)
    by_blocks, jointly = (fit_cor(*data, variant=variant, penalty=1.0, balance=False) for variant in ("lit", "ld"))
    alone = fit_cor(*data, variant="sor", penalty=1.0)
    assert np.abs(by_blocks.weights - jointly.weights).max() < np.abs(alone.weights - jointly.weights).max() / 3
    np.testing.assert_allclose(by_blocks.theta, jointly.theta, atol=0.1)


def test_a_model_is_recovered_from_incomplete_and_uncertain_rows():
    model, random = known_model(sharpness=1.5), np.random.default_rng(3)
    features = reference.sample_features(model, 15_000, random)
    variances = random.uniform(0, 0.6, features.shape)
    labels = reference.sample_labels(model, random.normal(features, np.sqrt(variances)), random)
    labels[random.random(labels.shape) < 0.2] = np.nan
    features[:5000, :2] = features[4000:7000, 3] = np.nan
    fitted = fit_cor(features, labels, variances=variances, penalty=0.1, balance=False)
    np.testing.assert_allclose(fitted.weights, model.weights, atol=0.12)
    np.testing.assert_allclose(fitted.feature_mean, model.feature_mean, atol=0.04)
    covariances = np.linalg.inv([fitted.feature_precision, model.feature_precision])
    np.testing.assert_allclose(*covariances, rtol=0.05, atol=0.05)
    assert np.abs(fit_cor(features, labels, variant="sor", penalty=0.1).weights - model.weights).max() > 0.2


def test_the_lasso_finds_known_edges():
    random = np.random.default_rng(4)
    edges = [(0, 1), (1, 2), (3, 4), (3, 5)]
    fields = reference.random_fields(random, 3, 7, edges, sharpness=0.1)
    _, labels = sample(CorParameters(**fields)._replace(theta=np.array([3.5, 3.0, -4.0, 3.0])), 6000)
    labels[random.random(labels.shape) < 0.3] = np.nan
    assert lasso_graph(label_correlations(labels), 0.1).tolist() == [list(edge) for edge in edges]


def test_each_unit_gets_its_own_penalty():
    random = np.random.default_rng(5)
    features = random.normal(size=(600, 30))
    labels = np.column_stack(
        [np.digitize(3 * features[:, 0] + random.normal(size=600), range(5)), random.integers(6, size=600)]
    )
    chosen, weak = fit_cor(features, labels, balance=False), fit_cor(features, labels, balance=False, penalty=0.01)
    assert chosen.weights[0, 0] == pytest.approx(3, rel=0.25)
    assert np.linalg.norm(chosen.weights[:, 1]) < 0.75 * np.linalg.norm(weak.weights[:, 1])


def test_balancing_favours_active_levels_and_is_seeded():
    features, labels = sample(known_model(), 3000)
    balanced, again, plain = (fit_cor(features, labels, balance=balance) for balance in (True, True, False))
    means = [infer(model, features, np.zeros_like(features))[0].mean() for model in (balanced, plain)]
    assert means[0] > labels.mean() + 0.3
    assert means[1] == pytest.approx(labels.mean(), abs=0.03)
    np.testing.assert_array_equal(balanced.weights, again.weights)


@pytest.mark.parametrize(("variant", "balance"), [*((variant, False) for variant in VARIANTS), ("lit", True)])
def test_degenerate_columns_give_a_usable_model(variant, balance):
    signal = np.random.default_rng(6).normal(size=400)
    features = np.column_stack([signal, signal, np.full(400, 0.1), np.full(400, np.nan), 1e6 + 1e-2 * signal[::-1]])
    step = 4.0 * (signal > 0.5)
    labels = np.column_stack([np.zeros(400), np.full(400, 3), np.full(400, 5), step, step, np.arange(400) == 7])
    model = fit_cor(features, labels, variant=variant, balance=balance)
    intensity, _, levels = infer(model, features, np.zeros_like(features))
    np.testing.assert_allclose(intensity[:, :3], labels[:, :3], atol=0.02)
    assert np.mean(levels[:, :5] == labels[:, :5], axis=0).min() > 0.97


def test_one_row_is_enough():
    model = fit_cor(np.array([[1.0, 2.0]]), np.array([[1.0, 0.0]]), level_count=3)
    assert infer(model, np.array([[1.0, 2.0]]), np.zeros((1, 2)))[2].tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"features": np.zeros((3, 2))}, r"\(N, D\) and \(N, Q\)"),
        ({"features": np.full((4, 2), np.inf)}, "features must be finite"),
        ({"labels": np.full((4, 2), 6.0)}, "from 0 to 5"),
        ({"labels": np.full((4, 2), 0.5)}, "whole numbers"),
        ({"labels": np.tile([0, np.nan], (4, 1))}, "column 1 has no coded row"),
        ({"variances": np.zeros((4, 1))}, "shape"),
        ({"variances": np.full((4, 2), -1.0)}, "0 or more"),
        ({"variant": "best"}, "variant"),
        ({"level_count": 1}, "level_count"),
        ({"penalty": ()}, "penalty"),
        ({"gamma": 0.0}, "gamma"),
        ({"lasso_penalty": -1.0}, "lasso_penalty"),
    ],
)
def test_bad_arguments_are_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        fit_cor(**{"features": np.zeros((4, 2)), "labels": np.zeros((4, 2))} | change)
