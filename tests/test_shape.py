"""Conditioning on visible points, against the textbook formulas for a Gaussian."""

import numba
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import liveau
from liveau.engine.shape import MISALIGNMENT_COUNT, ShapeModel, describe, describer, fill_in
from liveau.vision.tracker import Tracker


@pytest.mark.parametrize("hidden_share", [0, 0.02, 0.22, 0.42, "side", "slant"])
@pytest.mark.parametrize("region", [0, 1])
def test_code_and_variance_are_the_gaussian_posterior(demo_frames, region, hidden_share):
    shape = liveau.load_model().transform.regions[region].shape
    points = Tracker(1).update(demo_frames[95], 0.0)[0].points
    if isinstance(hidden_share, str):  # in one piece, which leaves some modes with next to no evidence
        height = points[:, :2] @ ((1, 0) if hidden_share == "side" else (1, 0.5))
        visible = height > np.median(height[shape.indices])
    else:
        visible = np.random.default_rng(region).random(478) >= hidden_share

    inputs, variances = describe(shape, points[None], visible[None])

    used = visible[shape.indices]
    seen, template = points[shape.indices[used]].astype(float), shape.template[used]
    seen, centred = seen - seen.mean(0), template - template.mean(0)
    aligned = Rotation.align_vectors(centred, seen)[0].apply(seen) * np.linalg.norm(centred) / np.linalg.norm(seen)
    loadings, prior = shape.loadings[used].reshape(aligned.size, -1).astype(float), np.diag(1 / shape.prior_precision)
    gain = np.linalg.solve(loadings @ prior @ loadings.T + np.eye(aligned.size), loadings @ prior).T
    mean, covariance = gain @ (aligned - centred).ravel(), prior - gain @ loadings @ prior
    np.testing.assert_allclose(
        inputs[0, : len(mean) - MISALIGNMENT_COUNT], mean[:-MISALIGNMENT_COUNT], atol=2e-3, rtol=1e-3
    )
    whole = np.linalg.inv(shape.gram + np.diag(shape.prior_precision))
    added = np.diag(shape.readout.T @ (covariance - whole) @ shape.readout)
    np.testing.assert_allclose(variances[0], added, atol=1e-4)


@numba.njit
def filled_in(precision, dependence, used, offsets, variances):
    fill_in(precision, dependence, used, offsets, variances)


@pytest.mark.parametrize("seed", range(20))
def test_sizes_that_fill_no_tile_are_conditioned_alike(seed):
    random = np.random.default_rng(seed)
    count, feature_count, point_count = random.integers([1, 1, 20], [50, 20, 40])
    loadings = np.linalg.qr(random.normal(size=(3 * point_count, count)))[0] * random.uniform(1, 30, count)
    prior, readout = random.uniform(0.5, 2, count), random.normal(size=(count, feature_count))
    used = random.random(point_count) < random.uniform(0.3, 1)
    seen, variances = loadings[used.repeat(3)], np.zeros(feature_count)
    covariance, whole = (np.linalg.inv(rows.T @ rows + np.diag(prior)) for rows in (seen, loadings))
    offsets = np.float32(random.normal(size=len(loadings)) * used.repeat(3))
    expected = covariance @ loadings.T @ offsets

    shape = ShapeModel(None, None, np.float32(loadings), prior, None, np.float32(loadings @ whole), readout, None)
    filled_in(*describer(shape)[-2:], used, offsets, variances)

    np.testing.assert_allclose(offsets @ shape.whole_solution, expected, atol=1e-3)
    np.testing.assert_allclose(variances, np.diag(readout.T @ (covariance - whole) @ readout), rtol=1e-3, atol=1e-5)
