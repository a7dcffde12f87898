"""Slow, obvious versions of COR's formulas, and a sampler. A model is anything with the fields of CorParameters."""

import itertools

import mpmath
import numpy as np
from scipy.stats import norm


def exact_cell(theta, u0, u1, v0, v1):
    """The textbook four-corner formula. Call it with enough digits set to survive its cancellation."""
    theta = mpmath.mpf(theta)

    def copula(u, v):
        if theta == 0:
            return u * v
        return -mpmath.log(1 + mpmath.expm1(-theta * u) * mpmath.expm1(-theta * v) / mpmath.expm1(-theta)) / theta

    return copula(u1, v1) - copula(u0, v1) - copula(u1, v0) + copula(u0, v0)


def exact_cumulative(scores):
    """0, the normal distribution function at each score, and 1."""
    return [mpmath.mpf(0), *(mpmath.ncdf(score) for score in scores), mpmath.mpf(1)]


def feature_distribution(model, features, variances):
    """The mean and covariance of one row's features, by the textbook's conditioning on the covariance matrix."""
    covariance = np.linalg.inv(model.feature_precision)
    seen = ~np.isnan(features)
    regression = covariance[:, seen] @ np.linalg.inv(covariance[np.ix_(seen, seen)])
    mean = model.feature_mean + regression @ (features - model.feature_mean)[seen]
    return mean, covariance - regression @ covariance[seen] + regression @ np.diag(variances[seen]) @ regression.T


def standard_scores(model, features, variances):
    """One row's thresholds (Q, L - 1), in standard deviations from each unit's latent mean."""
    mean, covariance = feature_distribution(model, features, variances)
    scale = np.sqrt(1 + np.diag(model.weights.T @ covariance @ model.weights))
    return (model.thresholds - ((mean - model.feature_mean) @ model.weights)[:, None]) / scale[:, None]


def marginals(model, features, variances):
    """One row's level probabilities (Q, L)."""
    return np.diff(norm.cdf(standard_scores(model, features, variances)), prepend=0, append=1)


def score_tables(model, features, variances, digits=60):
    """One row's ln p_r (Q, L) and gamma ln P_rs (E, L, L), as Eq. 9 has them."""
    with mpmath.workdps(digits):
        spans = [list(itertools.pairwise(exact_cumulative(z))) for z in standard_scores(model, features, variances)]
        unary = [[float(mpmath.log(high - low)) for low, high in unit] for unit in spans]
        pair = [
            [[float(mpmath.log(exact_cell(theta, *u, *v))) for v in spans[second]] for u in spans[first]]
            for theta, (first, second) in zip(model.theta, model.edges, strict=True)
        ]
    return np.array(unary), model.gamma * np.array(pair)


def total_score(unary, pair, edges, levels):
    """The score of one assignment (Q,) or of many (M, Q)."""
    total = sum(scores[levels[..., unit]] for unit, scores in enumerate(unary))
    return total + sum(table[levels[..., r], levels[..., s]] for table, (r, s) in zip(pair, edges, strict=True))


def brute_force(unary, pair, edges):
    """The best of all assignments."""
    assignments = np.array(list(itertools.product(range(unary.shape[1]), repeat=len(unary))))
    return assignments[total_score(unary, pair, edges, assignments).argmax()]


def toulbar2(unary, pair, edges):
    """The best assignment according to the toulbar2 solver."""
    import pytoulbar2

    problem = pytoulbar2.CFN(resolution=6)
    for unit, scores in enumerate(unary):
        problem.AddVariable(f"unit{unit}", range(len(scores)))
        problem.AddFunction([unit], (-scores).tolist())
    for edge, table in zip(edges.tolist(), pair, strict=True):
        problem.AddFunction(edge, (-table).ravel().tolist())
    return np.array(problem.Solve()[0])


def sample_features(model, row_count, random):
    return random.multivariate_normal(model.feature_mean, np.linalg.inv(model.feature_precision), row_count)


def sample_labels(model, features, random):
    """Labels for complete features. The edges must be a forest, each listed as (parent, child) with parents first."""
    uniform = random.random((len(features), len(model.thresholds)))
    for theta, (parent, child) in zip(model.theta, model.edges, strict=True):
        # Invert the copula's conditional distribution, dC/du = w, for v.
        u, w = uniform[:, parent], uniform[:, child]
        uniform[:, child] = -np.log1p(w * np.expm1(-theta) / (w + (1 - w) * np.exp(-theta * u))) / theta
    latent = (features - model.feature_mean) @ model.weights + norm.ppf(uniform)
    return (latent[:, :, None] > model.thresholds).sum(axis=2).astype(np.float64)


def random_fields(random, feature_count, unit_count, edges, level_count=6, sharpness=1.0, largest_theta=8.0):
    """The fields of a model whose latent means have the standard deviation `sharpness`."""
    mixing = random.normal(size=(feature_count, feature_count)) + 2 * np.eye(feature_count)
    covariance = mixing @ mixing.T / feature_count + 0.2 * np.eye(feature_count)
    precision = np.linalg.inv(covariance)
    weights = random.normal(size=(feature_count, unit_count))
    weights *= sharpness / np.sqrt(np.diag(weights.T @ covariance @ weights))
    gaps = random.uniform(0.25, 0.5, (unit_count, level_count - 1))
    signs = random.choice([-1, 1, 1], len(edges))
    return {
        "weights": weights,
        "thresholds": (gaps.cumsum(axis=1) - 0.3) * np.hypot(1, sharpness),
        "edges": np.array(edges, np.int64).reshape(-1, 2),
        "theta": signs * random.uniform(0.25, 1, len(edges)) * largest_theta,
        "gamma": 1.0,
        "feature_mean": random.normal(size=feature_count),
        "feature_precision": (precision + precision.T) / 2,
    }


def random_edges(random, unit_count, edge_count):
    """Distinct pairs, in either orientation."""
    pairs = random.permutation(list(itertools.combinations(range(unit_count), 2)))[:edge_count]
    return random.permuted(pairs, axis=1)
