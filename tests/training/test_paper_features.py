from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.ndimage import map_coordinates
from scipy.spatial import Delaunay
from sklearn.decomposition import PCA

from liveau.engine.paper_features import REFERENCE_SHAPE, affine, condition, procrustes, read_texture
from liveau.training.featuring import fit_paper_features
from tests.training.drawn import MOVED, drawn_rows

ROWS = drawn_rows()


def test_registration_is_least_squares_on_the_visible_points():
    visible = np.random.default_rng(0).random(66) < 0.7
    points, target = ROWS.points[0, visible].astype(float), REFERENCE_SHAPE[visible]
    centred = points - points.mean(0)
    rotation, size = orthogonal_procrustes(centred, target - target.mean(0))
    design = np.column_stack([points, np.ones(len(points))])
    references = {
        procrustes: centred @ rotation * size / (centred**2).sum() + target.mean(0),
        affine: design @ np.linalg.lstsq(design, target)[0],
    }
    for register, reference in references.items():
        found = register(np.where(visible[:, None], ROWS.points[:1], np.inf), visible[None], REFERENCE_SHAPE)[0]
        np.testing.assert_allclose(found[visible], reference, atol=1e-8)
        assert np.isnan(found[~visible]).all()
        assert np.isnan(register(np.ones((1, 66, 2)), visible[None], REFERENCE_SHAPE)).all()


def test_the_lt_papers_features_are_132_z_scores():
    features = fit_paper_features("points66", ROWS).read(ROWS).features
    assert features.shape == (len(ROWS), 132)
    np.testing.assert_allclose([features.mean(0), features.std(0) - 1], 0, atol=1e-9)


def test_the_cor_papers_features_are_the_components_with_97_percent():
    fitted = fit_paper_features("points49", ROWS)
    registered = affine(ROWS.points[:, 17:], ROWS.visible[:, 17:], fitted.transform.blocks[0].template)
    reference = PCA(0.97, svd_solver="full").fit_transform(registered.reshape(len(ROWS), -1))
    found = fitted.read(ROWS).features
    np.testing.assert_allclose(np.abs(found), np.abs(reference) / np.sqrt(reference.var(0).mean()), atol=1e-7)


def test_conditioning_matches_the_textbook_formula():
    random = np.random.default_rng(0)
    covariance, axes, row = np.cov(random.normal(size=(6, 20))), random.normal(size=(6, 2)), random.normal(size=6)
    row[:2] = np.nan
    regression = covariance[:2, 2:] @ np.linalg.inv(covariance[2:, 2:])
    filled, variances = condition(row[None], np.linalg.inv(covariance), axes)
    np.testing.assert_allclose(filled[0], [*regression @ row[2:], *row[2:]])
    left = covariance[:2, :2] - regression @ covariance[2:, :2]
    np.testing.assert_allclose(variances[0], np.diag(axes[:2].T @ left @ axes[:2]))


@pytest.mark.parametrize("kind", ["points49", "points66"])
def test_hidden_points_are_never_read_and_lower_seen(kind):
    fitted, visible = fit_paper_features(kind, ROWS), ROWS.visible.copy()
    visible[:, 48:] = False
    hidden = fitted.read(replace(ROWS, visible=visible))
    moved = fitted.read(replace(ROWS, visible=visible, points=ROWS.points + np.float32(99) * ~visible[..., None]))
    np.testing.assert_array_equal(hidden, moved)
    whole = fitted.read(ROWS).features
    jaw = np.abs(np.corrcoef(ROWS.labels[:, list(MOVED).index(26)], whole.T)[0, 1:]).argmax()
    assert hidden.seen[:, jaw].max() < 0.5 < hidden.seen.max()


def test_local_binary_patterns_match_a_plain_implementation():
    random = np.random.default_rng(0)
    image = random.integers(0, 256, (200, 200, 3), np.uint8)
    points = (2 * REFERENCE_SHAPE + random.normal(8, 1, (66, 2))).astype(np.float32)
    mesh, pixels = Delaunay(REFERENCE_SHAPE), np.array([(x, y) for y in range(92) for x in range(92)], float)
    triangles = mesh.find_simplex(pixels, tol=1e-9)
    shares = np.einsum("nij,nj->ni", mesh.transform[triangles, :2], pixels - mesh.transform[triangles, 2])
    sources = np.einsum("nk,nkd->nd", np.c_[shares, 1 - shares.sum(1)], points[mesh.simplices[triangles]])
    grey = map_coordinates(image @ [0.114, 0.587, 0.299], sources.T[::-1], order=1).round()
    grey = np.where(triangles < 0, np.nan, grey).reshape(92, 92)
    texts = [f"{code:08b}" for code in range(256)]
    uniform = [text for text in texts if sum(text[i] != text[i - 1] for i in range(8)) <= 2]
    reference = np.zeros((36, 59), int)
    for y, x in np.ndindex(90, 90):
        if not np.isnan(window := grey[y : y + 3, x : x + 3]).any():
            text = "".join(str(int(window.flat[i] >= window[1, 1])) for i in (3, 6, 7, 8, 5, 2, 1, 0))
            reference[y // 15 * 6 + x // 15, uniform.index(text) if text in uniform else 58] += 1

    np.testing.assert_array_equal(read_texture(image, points), reference)
    assert reference.sum() > 6000
