"""COR's joint decoding against brute force and toulbar2."""

import itertools

import mpmath
import numpy as np
import pytest

from liveau.engine.cor import CorParameters, decode, infer
from liveau.engine.cor.potentials import unary_scores
from liveau.engine.cor.search import best_levels
from tests.references import cor as reference


def random_problem(seed, unit_count, edge_count, row_count, **options):
    random = np.random.default_rng(seed)
    edges = reference.random_edges(random, unit_count, edge_count)
    model = CorParameters(**reference.random_fields(random, 6, unit_count, edges, **options))
    features = reference.sample_features(model, row_count, random)
    features[random.random(features.shape) < 0.2] = np.nan
    return model, features, 0.2 * random.random(features.shape)


def search(unary, pair, edges, node_budget):
    levels = np.empty(len(unary), np.int64)
    return levels, best_levels(unary.copy(), pair.copy(), edges, node_budget, levels)


@pytest.mark.parametrize(("edge_count", "gamma", "largest_theta"), [(3, 1.0, 3.0), (6, 9.0, 8.0), (10, 0.5, 25.0)])
def test_decoding_equals_brute_force(edge_count, gamma, largest_theta):
    model, features, variances = random_problem(
        edge_count, 5, edge_count, 20, level_count=4, largest_theta=largest_theta
    )
    model = model._replace(gamma=gamma)
    tables = [reference.score_tables(model, *row) for row in zip(features, variances, strict=True)]
    levels, proven = decode(model, features, variances)
    assert proven.all()
    np.testing.assert_array_equal(levels, [reference.brute_force(*table, model.edges) for table in tables])
    np.testing.assert_array_equal(levels, infer(model, features, variances)[2])
    assert (levels != [unary.argmax(axis=1) for unary, _ in tables]).any(), "the edges never mattered"


def test_decoding_around_the_expectation_equals_brute_force():
    model, features, variances = random_problem(1, 4, 5, 25, level_count=5)
    levels, proven = decode(model._replace(level_sd=0.4), features, variances)
    # The same score, written as a COR model whose features are the expectations.
    halfway = np.tile(np.arange(4) + 0.5, (4, 1))
    restated = CorParameters(
        np.eye(4) / 0.4, halfway / 0.4, model.edges, model.theta, model.gamma, np.zeros(4), np.eye(4)
    )
    assert proven.all()
    for found, *row in zip(levels, features, variances, strict=True):
        expectations = reference.marginals(model, *row) @ np.arange(5)
        tables = reference.score_tables(restated, expectations, np.zeros(4))
        np.testing.assert_array_equal(found, reference.brute_force(*tables, model.edges))
    assert (levels != decode(model, features, variances)[0]).any()


@pytest.mark.parametrize(("unit_count", "edge_count"), [(21, 40), (12, 66)])
def test_decoding_equals_toulbar2(unit_count, edge_count):
    model, features, variances = random_problem(0, unit_count, edge_count, 2)
    levels, proven = decode(model, features, variances)
    assert proven.all()
    for found, *row in zip(levels, features, variances, strict=True):
        np.testing.assert_array_equal(found, reference.toulbar2(*reference.score_tables(model, *row), model.edges))


@pytest.mark.parametrize("theta", [20.0, -20.0])
@pytest.mark.parametrize("direction", [1, -1])
def test_pruning_keeps_every_level_that_a_neighbour_can_lift_above_the_likeliest(theta, direction):
    # The bound's worst case: a rare level far from the likeliest, and a neighbour at the very end of its axis.
    gamma, ends = 50.0, [(0, 1e-6), (1 - 1e-6, 1)]
    edges, unary, choices = np.array([[0, 1]]), np.empty((2, 6)), np.empty(2, np.int64)
    kept = []
    for rare in np.geomspace(1e-11, 0.1, 20):
        own = np.array([0.21, 0.2, 0.2, 0.2, 0.19 - rare, rare])[::direction]
        unary_scores(np.array([own, own]), edges, np.array([theta]), gamma, unary, choices, np.empty(2))
        with mpmath.workdps(60):
            spans = list(itertools.pairwise(map(mpmath.mpf, np.append(0, own.cumsum()))))
            cells = np.array([[float(reference.exact_cell(theta, *u, *v)) for u in spans] for v in ends])
        scores = np.log(own) + gamma * np.log(cells)
        assert np.isfinite(unary[0, (scores >= scores[:, [own.argmax()]]).any(axis=0)]).all()
        kept.append(choices[0])
    assert (kept[0], kept[-1]) == (5, 6)


def test_search_equals_brute_force_with_levels_ruled_out():
    random = np.random.default_rng(1)
    for _ in range(300):
        edges = reference.random_edges(random, 6, random.integers(16))
        unary, pair = random.normal(size=(6, 3)), random.normal(size=(len(edges), 3, 3))
        unary[(random.random((6, 3)) < 0.4) & (unary != unary.min(axis=1, keepdims=True))] = -np.inf
        ruled_out = np.isinf(unary[edges[:, 0], :, None] + unary[edges[:, 1], None, :])
        levels, proven = search(unary, np.where(ruled_out, np.nan, pair), edges, 10**6)
        assert proven
        np.testing.assert_array_equal(levels, reference.brute_force(unary, pair, edges))


def test_a_larger_node_budget_only_improves_the_answer():
    random = np.random.default_rng(2)
    edges = reference.random_edges(random, 8, 28)
    unary, pair = np.zeros((8, 4)), random.normal(size=(28, 4, 4))
    answers, proven = zip(*(search(unary, pair, edges, budget) for budget in (0, 30, 100, 10**6)), strict=True)
    scores = reference.total_score(unary, pair, edges, np.array(answers))
    assert proven == (False, False, False, True)
    assert (np.diff(scores) >= 0).all()
    assert scores[0] < scores[-1]
    np.testing.assert_array_equal(answers[-1], reference.brute_force(unary, pair, edges))


def test_decode_says_which_rows_the_budget_cut_short():
    model, features, variances = random_problem(3, 12, 40, 200, sharpness=3.0)
    best, all_proven = decode(model, features, variances)
    levels, proven = decode(model, features, variances, node_budget=10)
    assert all_proven.all()
    assert 0 < proven.sum() < len(proven)
    np.testing.assert_array_equal(levels[proven], best[proven])
    assert np.isin(levels, range(6)).all()
