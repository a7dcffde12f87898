import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from liveau.alignment import align


def run_align(points, used, template):
    rotation, aligned = np.zeros((3, 3)), np.zeros_like(template)
    spanned = align(points.astype(np.float32), np.arange(len(points)), used, template, rotation, aligned)
    return spanned, rotation, aligned


@pytest.mark.parametrize("seed", range(20))
def test_rotation_matches_scipy_on_the_used_points(seed):
    random = np.random.default_rng(seed)
    template = random.normal(0, [5, 3, 0.5], (40, 3))
    points = 30 * Rotation.random(random_state=seed).apply(template + random.normal(0, 0.3, (40, 3))) + 200
    used = random.random(40) < 0.6
    points[~used] = np.nan

    spanned, rotation, aligned = run_align(points, used, template)

    centred = [shape[used] - shape[used].mean(0) for shape in (template, points)]
    expected = Rotation.align_vectors(*centred)[0]
    scale = np.linalg.norm(centred[0]) / np.linalg.norm(centred[1])
    assert spanned
    np.testing.assert_allclose(rotation, expected.as_matrix(), atol=1e-5)
    np.testing.assert_allclose(aligned[used], scale * expected.apply(centred[1]) + template[used].mean(0), atol=1e-4)


def test_too_few_or_coincident_points_span_no_shape():
    template = np.random.default_rng(0).normal(size=(10, 3))
    assert not run_align(template, np.arange(10) < 2, template)[0]
    assert not run_align(np.ones((10, 3)), np.ones(10, bool), template)[0]
