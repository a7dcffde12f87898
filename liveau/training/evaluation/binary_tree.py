"""The LT paper's baseline BLT: Harmeling and Williams's greedy binary latent tree, on k-means codes of the features."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.special import xlogy

from liveau.engine.tree import TreeParameters
from liveau.engine.tree.inference import encode_labels, node_posteriors
from liveau.engine.tree.messages import UNCODED
from liveau.engine.tree.parameters import ROOT
from liveau.records import Floats, Integers
from liveau.training.tree.em import fit_tables, run_em

STATES = 10  # clusters of a feature, and the most states of a hidden node
_CLASS_STEPS, _RESTARTS, _FINAL_STEPS = 60, 2, 10
_BLOCK_ROWS = 2048


class BinaryTree(NamedTuple):
    """All leaves of `tree` are categorical: the features' clusters, then the units."""

    centres: list[Floats]
    tree: TreeParameters

    def predict(self, features: Floats) -> Floats:
        """Each unit's expected level."""
        tree, count = self.tree, len(self.centres)
        codes = np.full((len(features), len(tree.label_parents)), UNCODED, np.int64)
        codes[:, :count] = _cluster_codes(features, self.centres)
        by_state, parts = tree.label_tables[count:] @ np.arange(STATES), []
        for block in np.split(codes, range(_BLOCK_ROWS, len(codes), _BLOCK_ROWS)):
            nodes, _ = node_posteriors(tree, np.empty((len(block), 0)), block, len(tree.parents))
            parts.append(np.einsum("nqk,qk->nq", nodes[:, tree.label_parents[count:]], by_state))
        return np.concatenate(parts)


class _Node(NamedTuple):
    """A leaf or a hidden node, with what its own subtree says about it in each row. States are padded to STATES."""

    number: int  # leaves first
    likelihoods: Floats  # (N, STATES), up to a factor per row
    prior: Floats

    @property
    def posteriors(self) -> Floats:
        joint = self.likelihoods * self.prior
        return np.asarray(joint / joint.sum(1, keepdims=True))


def fit_binary_tree(features: Floats, labels: Floats, seed: int) -> BinaryTree:
    """Join the two roots with most mutual information under a latent class model, until BIC wants only one class."""
    random = np.random.default_rng(seed)
    centres = [_cluster(column[~np.isnan(column)]) for column in features.T]
    codes = np.column_stack([_cluster_codes(features, centres), encode_labels(labels, STATES)])
    roots = {number: _leaf(number, column) for number, column in enumerate(codes.T)}
    beliefs = {number: node.posteriors for number, node in roots.items()}
    information = {(a, b): _mutual_information(beliefs[a].T @ beliefs[b]) for b in roots for a in range(b)}
    links: dict[int, tuple[int, Floats]] = {}  # each child's parent and table
    while information:
        pair = max(information, key=information.__getitem__)
        prior, *tables = _latent_classes(beliefs[pair[0]].T @ beliefs[pair[1]], random)
        if np.count_nonzero(prior) == 1:
            break
        number, likelihoods = codes.shape[1] + len(links) // 2, np.ones((len(codes), STATES))
        for child, table in zip(pair, tables, strict=True):
            likelihoods *= roots.pop(child).likelihoods @ table.T
            links[child] = number, table
            del beliefs[child]
        node = _Node(number, likelihoods / likelihoods.max(1, keepdims=True), prior)
        information = {key: value for key, value in information.items() if not set(key) & set(pair)}
        belief = node.posteriors
        information |= {(other, number): _mutual_information(beliefs[other].T @ belief) for other in roots}
        roots[number], beliefs[number] = node, belief
    start, no_features = _assemble(links, roots, codes.shape[1]), np.empty((len(codes), 0))
    return BinaryTree(
        centres, run_em(start, no_features, codes, min_variance=1, tolerance=0.01, max_steps=_FINAL_STEPS)
    )


def _cluster(values: Floats) -> Floats:
    """Sorted centres, from Lloyd's algorithm begun at the quantiles."""
    if not len(values):
        return np.zeros(1)
    start = np.unique(np.quantile(values, (np.arange(STATES) + 0.5) / STATES))
    return np.sort(kmeans(values[:, None], start[:, None], thresh=1e-4)[0].ravel())


def _cluster_codes(features: Floats, centres: list[Floats]) -> Integers:
    codes = [np.searchsorted((own[1:] + own[:-1]) / 2, column) for own, column in zip(centres, features.T, strict=True)]
    return np.where(np.isnan(features), UNCODED, np.column_stack(codes))


def _leaf(number: int, codes: Integers) -> _Node:
    known = codes != UNCODED
    counts = np.bincount(codes[known], minlength=STATES) + (0.0 if known.any() else np.eye(STATES)[0])
    return _Node(number, np.where(known[:, None], np.eye(STATES)[codes], 1.0), counts / counts.sum())


def _mutual_information(counts: Floats) -> float:
    joint = counts / counts.sum()
    first, second = joint.sum(1), joint.sum(0)
    return float(xlogy(joint, joint).sum() - xlogy(first, first).sum() - xlogy(second, second).sum())


def _latent_classes(counts: Floats, random: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """The prior and two tables of the latent class model of this joint table that has the best BIC.

    EM runs for every number of classes and every restart at once; classes beyond a run's number have a prior of 0.
    """
    sizes = np.repeat(np.arange(1, STATES + 1), _RESTARTS)
    prior = (np.arange(STATES) < sizes[:, None]) / sizes[:, None]
    first, second = random.dirichlet(np.ones(STATES), (2, len(sizes), STATES))
    for _ in range(_CLASS_STEPS):
        ratio = counts / ((first.mT * prior[:, None]) @ second)
        by_first, by_second = first * (second @ ratio.mT), second * (first @ ratio)
        first, second = fit_tables(by_first * prior[..., None]), fit_tables(by_second * prior[..., None])
        prior = prior * by_first.sum(2) / counts.sum()
    likelihood = xlogy(counts, (first.mT * prior[:, None]) @ second).sum(axis=(1, 2))
    parameters = sizes * (np.count_nonzero(counts.sum(0)) + np.count_nonzero(counts.sum(1)) - 1) - 1
    best = np.argmax(likelihood - parameters / 2 * np.log(counts.sum()))
    return prior[best], first[best], second[best]


def _assemble(links: dict[int, tuple[int, Floats]], roots: dict[int, _Node], leaf_count: int) -> TreeParameters:
    """Parents must come before children, so the last one made is node 0. A leaf left alone gets a root to itself."""
    hidden = [*reversed(range(leaf_count, leaf_count + len(links) // 2)), *(n for n in roots if n < leaf_count)]
    place = {number: index for index, number in enumerate(hidden)}

    def table(number: int) -> Floats:
        rows = links[number][1] if number in links else np.tile(roots[number].prior, (STATES, 1)) + 1e-9
        return np.asarray(rows / rows.sum(1, keepdims=True))

    no_gaussians = np.empty((0, STATES))
    return TreeParameters(
        parents=np.array([place[links[number][0]] if number in links else ROOT for number in hidden], np.int64),
        transitions=np.array([table(number) for number in hidden]),
        feature_parents=np.empty(0, np.int64),
        means=no_gaussians,
        precisions=no_gaussians,
        log_peaks=no_gaussians,
        label_parents=np.array([place[links[n][0] if n in links else n] for n in range(leaf_count)], np.int64),
        label_tables=np.array([table(number) for number in range(leaf_count)]),
    )
