"""Branches, the trees of a growing forest, and the graph edits that join them (Sec. 4.2)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liveau.engine.tree.parameters import ROOT, TreeParameters, gaussian_log_peaks
from liveau.records import Floats, Integers
from liveau.training.tree.em import fit_tables

# A new parent starts as a copy of one child, blurred so that EM can pull the two apart.
_COPY_BLUR = 0.1


class Branch(NamedTuple):
    """A model of some columns of the data. While it is one tree, node 0 is its root."""

    tree: TreeParameters
    feature_columns: Integers
    label_columns: Integers

    @property
    def is_lone_feature(self) -> bool:
        """Whether this is still one feature under its private root."""
        return len(self.feature_columns) == 1 and len(self.label_columns) == 0

    @property
    def is_lone_label(self) -> bool:
        """Whether this is still one label under its private root."""
        return len(self.feature_columns) == 0 and len(self.label_columns) == 1


def lone_feature(column: int, values: Floats, state_count: int, level_count: int) -> Branch:
    """A standardised feature under a root of its own.

    The states start evenly spaced over the range, not by frequency, which would spend most on the resting face.
    """
    seen = values[~np.isnan(values)]
    low, high = np.quantile(seen, [0.001, 0.999]) if len(seen) else (0.0, 0.0)
    width = (high - low) / state_count
    means = low + width * (np.arange(state_count)[None] + 0.5)
    precisions = np.full_like(means, 1 / max(width / 2, 0.01) ** 2)
    return _with_features(_bare_root(state_count, level_count), np.array([column], np.int64), means, precisions)


def lone_label(column: int, state_count: int, level_count: int) -> Branch:
    """A label under a root of its own, whose states start as the levels in order."""
    levels = np.linspace(0, level_count - 1, state_count).round().astype(np.int64)
    table = fit_tables(10 * np.eye(level_count)[levels])
    return _with_labels(_bare_root(state_count, level_count), np.array([column], np.int64), table[None])


def adopt_feature(parent: Branch, child: Branch, means: Floats, precisions: Floats) -> Branch:
    """Edit 1 for a lone feature, which leaves its private root behind. `means` and `precisions` are (1, K)."""
    return _with_features(parent, child.feature_columns, means, precisions)


def adopt_label(parent: Branch, child: Branch, table: Floats) -> Branch:
    """Edit 1 for a lone label, which leaves its private root behind. `table` is (K, L)."""
    return _with_labels(parent, child.label_columns, table[None])


def adopt_root(parent: Branch, child: Branch, table: Floats) -> Branch:
    """Edit 1: an edge from root to root, with `table` (K, K) of p(child's state | parent's state)."""
    joined = side_by_side([parent, child])
    node = len(parent.tree.parents)
    joined.tree.parents[node] = 0
    joined.tree.transitions[node] = table
    return joined


def add_parent(first: Branch, second: Branch, table: Floats) -> Branch:
    """Edit 2: a new root over two roots, with `table` (K, K) of p(second's state | first's state)."""
    _, state_count, level_count = first.tree.label_tables.shape
    prior = first.tree.transitions[0, 0]
    root = _bare_root(state_count, level_count)
    root.tree.transitions[0] = prior
    copy = (1 - _COPY_BLUR) * np.eye(state_count) + _COPY_BLUR * prior
    return adopt_root(adopt_root(root, first, copy), second, table)


def side_by_side(branches: Sequence[Branch]) -> Branch:
    """One forest of independent branches, in fresh arrays."""
    trees = []
    offset = 0
    for tree, _, _ in branches:
        trees.append(
            tree._replace(
                parents=np.where(tree.parents == ROOT, ROOT, tree.parents + offset),
                feature_parents=tree.feature_parents + offset,
                label_parents=tree.label_parents + offset,
            )
        )
        offset += len(tree.parents)
    return Branch(
        TreeParameters._make(np.concatenate(field) for field in zip(*trees, strict=True)),
        np.concatenate([branch.feature_columns for branch in branches]),
        np.concatenate([branch.label_columns for branch in branches]),
    )


def in_column_order(forest: Branch) -> TreeParameters:
    """The parameters with their leaves ordered like the data's columns."""
    tree, features, labels = forest.tree, np.argsort(forest.feature_columns), np.argsort(forest.label_columns)
    return tree._replace(
        feature_parents=tree.feature_parents[features],
        means=tree.means[features],
        precisions=tree.precisions[features],
        log_peaks=tree.log_peaks[features],
        label_parents=tree.label_parents[labels],
        label_tables=tree.label_tables[labels],
    )


def _bare_root(state_count: int, level_count: int) -> Branch:
    no_leaves, no_gaussians = np.empty(0, np.int64), np.empty((0, state_count))
    tree = TreeParameters(
        parents=np.array([ROOT], np.int64),
        transitions=np.full((1, state_count, state_count), 1 / state_count),
        feature_parents=no_leaves,
        means=no_gaussians,
        precisions=no_gaussians,
        log_peaks=no_gaussians,
        label_parents=no_leaves,
        label_tables=np.empty((0, state_count, level_count)),
    )
    return Branch(tree, no_leaves, no_leaves)


def _with_features(branch: Branch, columns: Integers, means: Floats, precisions: Floats) -> Branch:
    tree = branch.tree._replace(
        feature_parents=np.concatenate([branch.tree.feature_parents, np.zeros_like(columns)]),
        means=np.concatenate([branch.tree.means, means]),
        precisions=np.concatenate([branch.tree.precisions, precisions]),
        log_peaks=np.concatenate([branch.tree.log_peaks, gaussian_log_peaks(precisions)]),
    )
    return Branch(tree, np.concatenate([branch.feature_columns, columns]), branch.label_columns)


def _with_labels(branch: Branch, columns: Integers, tables: Floats) -> Branch:
    tree = branch.tree._replace(
        label_parents=np.concatenate([branch.tree.label_parents, np.zeros_like(columns)]),
        label_tables=np.concatenate([branch.tree.label_tables, tables]),
    )
    return Branch(tree, branch.feature_columns, np.concatenate([branch.label_columns, columns]))
