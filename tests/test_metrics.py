import numpy as np

from liveau.training.metrics import METRICS, icc, moments, pearson


def test_scores_match_their_definitions():
    random = np.random.default_rng(0)
    truth = random.integers(0, 6, (200, 1)).astype(float)
    estimate = 0.6 * truth + 1 + random.normal(size=(200, 1))
    # Shrout and Fleiss's two-way analysis of variance, with two raters.
    ratings = np.hstack([truth, estimate])
    between = 2 * ratings.mean(1).var(ddof=1)
    residual = ((ratings - ratings.mean(0) - ratings.mean(1, keepdims=True) + ratings.mean()) ** 2).sum() / 199

    np.testing.assert_allclose(icc(truth, estimate), (between - residual) / (between + residual))
    np.testing.assert_allclose(pearson(truth, estimate), np.corrcoef(ratings.T)[0, 1])


def test_undefined_scores_are_zero():
    flat = np.ones((5, 1))
    assert icc(flat, flat) == pearson(flat, np.arange(5.0)[:, None]) == 0


def test_a_unit_that_is_never_active_has_no_reported_agreement():
    truth, estimate = np.array([[0, 0, 0], [0, 1, 1.0]]), np.array([[0.1, 0, 1], [0, 1, 1]])
    for name in "icc", "r":
        np.testing.assert_allclose(METRICS[name](moments(truth, estimate)), [np.nan, 1, 0])
