"""Conditioning on visible points, against the textbook formulas for a Gaussian."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import liveau
from liveau.engine.shape import MISALIGNMENT_COUNT, describe
from liveau.vision.tracker import Tracker


@pytest.mark.parametrize("hidden_share", [0, 0.02, 0.22, 0.42])
@pytest.mark.parametrize("region", [0, 1])
def test_code_and_variance_are_the_gaussian_posterior(demo_frames, region, hidden_share):
    shape = liveau.load_model().transform.regions[region].shape
    points = Tracker(1).update(demo_frames[95], 0.0)[0].points
    visible = np.random.default_rng(region).random(478) >= hidden_share

    inputs, variances = describe(shape, points[None], visible[None])

    used = visible[shape.indices]
    seen, template = points[shape.indices[used]].astype(float), shape.template[used]
    seen, centred = seen - seen.mean(0), template - template.mean(0)
    aligned = Rotation.align_vectors(centred, seen)[0].apply(seen) * np.linalg.norm(centred) / np.linalg.norm(seen)
    loadings, prior = shape.loadings[used].reshape(aligned.size, -1).astype(float), np.diag(1 / shape.prior_precision)
    gain = np.linalg.solve(loadings @ prior @ loadings.T + np.eye(aligned.size), loadings @ prior).T
    mean, covariance = gain @ (aligned - centred).ravel(), prior - gain @ loadings @ prior
    np.testing.assert_allclose(inputs[0, : len(mean) - MISALIGNMENT_COUNT], mean[:-MISALIGNMENT_COUNT], atol=2e-3)
    whole = np.linalg.inv(shape.gram + np.diag(shape.prior_precision))
    added = np.diag(shape.readout.T @ (covariance - whole) @ shape.readout)
    np.testing.assert_allclose(variances[0], added, atol=1e-4)
