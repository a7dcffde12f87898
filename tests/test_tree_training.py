"""Latent Tree learning: EM, the scores of graph edits, and the whole trainer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import shortest_path

from liveau.engine.tree import TreeParameters, infer, log_likelihood
from liveau.engine.tree.inference import encode_labels
from liveau.training.tree import edits, em, fit_tree, scoring, unconnected_labels
from tests.references import tree as reference


@pytest.mark.parametrize("missing", [0, 0.4])
@pytest.mark.parametrize("parents", [[-1], [-1, 0, 0, 1, 3], [-1, -1, 0, 1]])
def test_an_em_step_equals_the_textbook_step(parents, missing):
    rng = np.random.default_rng(0)
    model = reference.random_model(rng, parents, 6, 3)
    features, labels = (reference.hide(values, rng, missing) for values in reference.sample(model, rng, 60))

    tree = TreeParameters(**model)
    statistics, likelihood = em.expect(tree, features, encode_labels(labels, 4))
    stepped = em.maximise(tree, statistics, min_variance=1e-9)

    assert likelihood == pytest.approx(reference.enumerate_states(model, features, labels)[2].mean())
    for name, expected in reference.em_step(model, features, labels, em.PSEUDO_COUNT).items():
        assert_allclose(getattr(stepped, name), expected, atol=1e-10, err_msg=name)


def fitted(branch, features, labels):
    columns = features[:, branch.feature_columns], encode_labels(labels[:, branch.label_columns], 4)
    return scoring.Fitted(branch, *map(np.ascontiguousarray, columns))


def enumerated_likelihood(branch, features, labels):
    columns = features[:, branch.feature_columns], labels[:, branch.label_columns]
    return reference.enumerate_states(branch.tree._asdict(), *columns)[2].sum()


@pytest.mark.parametrize("kind", ["feature", "label", "root"])
def test_an_edges_score_is_its_true_gain_in_likelihood(kind):
    rng = np.random.default_rng(1)
    whole = reference.random_model(rng, [-1, 0], 6, 2)
    data = features, _ = [reference.hide(values, rng, 0.3) for values in reference.sample(whole, rng, 80)]
    first, second = (TreeParameters(**reference.random_model(rng, [-1, 0], 3, 1)) for _ in range(2))
    parent = edits.Branch(first, np.arange(3), np.array([0]))
    child, score, adopt = {
        "feature": (
            edits.lone_feature(4, features[:, 4], 3, 4),
            lambda parent, child: scoring.link_feature(parent, child, 0.01),
            edits.adopt_feature,
        ),
        "label": (edits.lone_label(1, 3, 4), scoring.link_label, edits.adopt_label),
        "root": (edits.Branch(second, np.arange(3, 6), np.array([1])), scoring.link_root, edits.adopt_root),
    }[kind]

    link = score(fitted(parent, *data), fitted(child, *data))
    joined = adopt(parent, child, *link.parameters)
    after, *before = (enumerated_likelihood(branch, *data) for branch in (joined, parent, child))
    assert link.gain * fitted(child, *data).observed_rows == pytest.approx(after - sum(before), abs=1e-4)


def test_sibling_scores_are_the_conditionals_of_the_roots_children():
    rng = np.random.default_rng(2)
    model = reference.random_model(rng, [-1, 0, 0, 1], 4, 2)
    model.update(feature_parents=np.array([3, 0, 2, 1]), label_parents=np.array([0, 3]))
    features, labels = reference.sample(model, rng, 30)

    def conditional(features_inside, labels_inside):
        outside = features.copy(), labels.copy()
        outside[0][:, features_inside] = outside[1][:, labels_inside] = np.nan
        whole = reference.enumerate_states(model, features, labels)[2]
        return (whole - reference.enumerate_states(model, *outside)[2]).mean()

    scores = fitted(edits.Branch(TreeParameters(**model), np.arange(4), np.arange(2)), features, labels)
    assert_allclose(scores.sibling_scores[0], [conditional([1], [])])
    assert_allclose(scores.sibling_scores[1], [conditional([0, 3], [1]), conditional([2], [])])


def known_model():
    """Four nodes with three features and a label each. One is the parent of two others; the last is independent."""
    rng = np.random.default_rng(0)
    sticky = 0.7 * np.eye(3) + 0.1
    uniform = np.full((3, 3), 1 / 3)
    return reference.make_model(
        parents=[-1, 0, 0, -1],
        transitions=[uniform, sticky, sticky, uniform],
        feature_parents=np.tile([0, 1, 2, 3], 3),
        means=rng.permuted(np.tile([-2.0, 0, 2], (12, 1)), axis=1) + rng.normal(0, 5, (12, 1)),
        deviations=rng.uniform(0.6, 0.9, (12, 3)),
        label_parents=[0, 1, 2, 3],
        label_tables=[0.85 * np.eye(3) + 0.05] * 4,
    )


def leaf_distances(tree):
    """Edges between each two leaves' parents: the structure, whatever the nodes' order and the choice of roots."""
    edges = np.equal.outer(tree.parents, np.arange(len(tree.parents)))
    nodes = np.concatenate([tree.feature_parents, tree.label_parents])
    return shortest_path(edges, directed=False)[np.ix_(nodes, nodes)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("missing", [0, 0.25])
def test_the_trainer_recovers_a_known_model(missing, seed):
    rng = np.random.default_rng(seed)
    model = known_model()
    truth = TreeParameters(**model)
    features, labels = (reference.hide(values, rng, missing) for values in reference.sample(model, rng, 6000))
    learned = fit_tree(features, labels, level_count=3, state_count=3, structure_rows=2000)

    assert_array_equal(leaf_distances(learned), leaf_distances(truth))
    unseen = reference.sample(model, rng, 3000)
    assert log_likelihood(learned, *unseen).mean() > log_likelihood(truth, *unseen).mean() - 0.03
    assert np.abs(infer(learned, unseen[0])[0] - infer(truth, unseen[0])[0]).mean() < 0.03


def test_refused_edges_give_way_to_new_parents():
    rng = np.random.default_rng(1)
    model = known_model()
    features, labels = reference.sample(model, rng, 2000)
    # No edge can improve each sibling by this much, so a feature gains siblings only under a new parent.
    tree = fit_tree(features[:, ::4], labels[:, :0], level_count=3, state_count=3, sibling_tolerance=-10)

    assert len(tree.parents) == 5
    assert len(set(tree.feature_parents)) == 3
    assert np.isfinite(leaf_distances(tree)).all()
    truth = log_likelihood(TreeParameters(**model), np.where(np.arange(12) % 4 == 0, features, np.nan))
    assert log_likelihood(tree, features[:, ::4]).mean() > truth.mean() - 0.08


def test_sparse_labels_sit_beside_their_features_and_rival_least_squares():
    rng = np.random.default_rng(0)
    drive = 0.7 * rng.standard_normal((8000, 4)) + 0.7 * rng.standard_normal((8000, 1))
    intensity = np.clip(3.2 * (drive - 0.88), 0, 5)
    labels, sides = intensity.round(), intensity.repeat(2, axis=1)
    noise = 0.6 * rng.standard_t(5, (8000, 4)).repeat(2, axis=1) + 0.7 * rng.standard_normal((8000, 8))
    features = sides + noise * (0.15 + 0.75 * np.sqrt(sides))

    tree = fit_tree(features[:5000], labels[:5000])
    assert_array_equal(tree.feature_parents, tree.label_parents.repeat(2))
    active_states = (tree.label_tables @ np.arange(6) > 0.5).sum(axis=1)
    assert np.all(active_states >= 5)

    design = np.c_[features, np.ones(8000)]
    linear = design[5000:] @ np.linalg.lstsq(design[:5000], labels[:5000])[0]
    errors = [np.mean((guess - labels[5000:]) ** 2) for guess in (infer(tree, features[5000:])[0], linear)]
    assert errors[0] < errors[1]


def test_a_label_keeps_its_states_when_strongly_related_features_want_them():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, (4000, 1), p=[0.94, 0.03, 0.03]).astype(float)
    # Six near copies gain most from states that resolve their shared noise at rest.
    features = labels + rng.normal(0, 0.35, (4000, 1)) + rng.normal(0, 0.02, (4000, 6))

    tree = fit_tree(features, labels, level_count=3, state_count=4)
    intensity, _, _ = infer(tree, features)
    assert np.mean((intensity - labels) ** 2) < 0.25 * labels.var()


@pytest.mark.filterwarnings("error")
def test_useless_columns_stay_apart_and_are_reported():
    rng = np.random.default_rng(0)
    rows = 3000
    level, nothing = rng.integers(3, size=rows), np.full(rows, np.nan)
    features = np.c_[level + rng.normal(0, 0.2, rows), np.full(rows, 0.1), np.zeros(rows), nothing]
    labels = np.c_[level, np.zeros(rows), nothing, rng.integers(3, size=rows)]

    tree = fit_tree(features, labels)
    assert unconnected_labels(tree) == [1, 2, 3]
    intensity, _, levels = infer(tree, np.array([[2, 1e6, -5, 3], [2, np.nan, np.nan, np.nan]]))
    assert_allclose(intensity[0], intensity[1])
    assert_array_equal(levels[0, :2], [2, 0])


def test_a_rare_label_and_a_seldom_coded_one_are_connected():
    rng = np.random.default_rng(0)
    labels = np.c_[3.0 * (np.arange(4000) < 5), 3.0 * (rng.random(4000) < 0.2)]
    features = labels + rng.normal(0, 0.3, labels.shape)
    labels[50:, 1] = np.nan
    tree = fit_tree(features, labels)
    assert_array_equal(tree.label_parents, tree.feature_parents)


def test_fitting_is_repeatable_and_ignores_the_features_units():
    features, labels = reference.sample(known_model(), np.random.default_rng(0), 600)
    options = {"level_count": 3, "state_count": 3, "structure_rows": 400}
    tree = fit_tree(features, labels, **options)
    for first, second in zip(tree, fit_tree(features, labels, **options), strict=True):
        assert_array_equal(first, second)

    rescaled = (features + 1000) * np.logspace(-6, 6, 12)
    assert_allclose(infer(fit_tree(rescaled, labels, **options), rescaled)[0], infer(tree, features)[0], atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("state_count", [1, 10])
@pytest.mark.parametrize("rows", [1, 2, 7])
def test_a_handful_of_rows_gives_a_usable_model(rows, state_count):
    rng = np.random.default_rng(rows)
    tree = fit_tree(rng.standard_normal((rows, 3)), rng.integers(6, size=(rows, 2)), state_count=state_count)
    intensity, _, _ = infer(tree, rng.normal(0, 100, (5, 3)))
    assert np.all((intensity > 0) & (intensity < 5))


@pytest.mark.parametrize(
    ("features", "labels", "options", "cause"),
    [
        (np.zeros((3, 2)), np.zeros((4, 1)), {}, "same rows"),
        (np.zeros((3, 2)), np.zeros(3), {}, "tables"),
        (np.zeros((0, 2)), np.zeros((0, 1)), {}, "at least one"),
        (np.full((3, 2), np.inf), np.zeros((3, 1)), {}, "finite"),
        (np.zeros((3, 2)), np.full((3, 1), 6), {}, "from 0 to 5"),
        (np.zeros((3, 2)), np.full((3, 1), 0.5), {}, "whole numbers"),
        (np.zeros((3, 2)), np.zeros((3, 1)), {"min_variance": 0}, "min_variance"),
        (np.zeros((3, 2)), np.zeros((3, 1)), {"state_count": 0}, "state_count"),
    ],
)
def test_bad_input_is_refused(features, labels, options, cause):
    with pytest.raises(ValueError, match=cause):
        fit_tree(features, labels, **options)
