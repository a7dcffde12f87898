"""The arrays that define a latent forest, and the checks that let kernels trust them."""

from typing import NamedTuple

import numpy as np

from liveau.records import Floats, Integers

ROOT = -1

# Within these limits no message underflows to zero and no squared distance overflows.
MIN_PROBABILITY = 1e-30
MAX_MAGNITUDE = 1e60


class TreeParameters(NamedTuple):
    """H hidden nodes of K states, with D Gaussian leaves (features) and Q categorical leaves (labels) of L levels."""

    parents: Integers  # (H,) an earlier node, or ROOT
    transitions: Floats  # (H, K, K) p(state | parent's state); a root's prior is its row 0
    feature_parents: Integers  # (D,)
    means: Floats  # (D, K)
    precisions: Floats  # (D, K) 1 / variance
    log_peaks: Floats  # (D, K) log density at the mean, stored so that inference takes no logarithm per leaf
    label_parents: Integers  # (Q,)
    label_tables: Floats  # (Q, K, L) p(level | parent's state)


def gaussian_log_peaks(precisions: Floats) -> Floats:
    """The `log_peaks` that belong to these `precisions`."""
    return 0.5 * np.log(precisions / (2 * np.pi))


def validate(parameters: TreeParameters, feature_count: int, unit_count: int) -> None:
    """Raise ValueError, naming the field, unless inference with these parameters is safe and meaningful."""
    _check_layout(parameters, feature_count, unit_count)
    _check_links(parameters)
    _check_values(parameters)


def _check_layout(tree: TreeParameters, feature_count: int, unit_count: int) -> None:
    for name, array in tree._asdict().items():
        dtype = np.dtype(np.int64 if name.endswith("parents") else np.float64)
        if not isinstance(array, np.ndarray) or array.dtype != dtype:
            raise ValueError(f"the tree's {name} must be an array of {dtype}")
    if tree.transitions.ndim != 3 or tree.transitions.size == 0:
        raise ValueError("the tree's transitions must have three axes, none of them empty")
    if tree.label_tables.ndim != 3 or tree.label_tables.shape[2] == 0:
        raise ValueError("the tree's label_tables must have three axes and at least one level")

    node_count, state_count, _ = tree.transitions.shape
    shapes = {
        "parents": (node_count,),
        "transitions": (node_count, state_count, state_count),
        "feature_parents": (feature_count,),
        "means": (feature_count, state_count),
        "precisions": (feature_count, state_count),
        "log_peaks": (feature_count, state_count),
        "label_parents": (unit_count,),
        "label_tables": (unit_count, state_count, tree.label_tables.shape[2]),
    }
    for name, array in tree._asdict().items():
        if array.shape != shapes[name]:
            raise ValueError(f"the tree's {name} have shape {array.shape}, not {shapes[name]}")


def _check_links(tree: TreeParameters) -> None:
    node_count = len(tree.parents)
    if np.any((tree.parents < ROOT) | (tree.parents >= np.arange(node_count))):
        raise ValueError(f"the tree's parents must each be an earlier node, or {ROOT} for a root")
    for name, parents in ("feature_parents", tree.feature_parents), ("label_parents", tree.label_parents):
        if np.any((parents < 0) | (parents >= node_count)):
            raise ValueError(f"the tree's {name} must lie between 0 and {node_count - 1}")


def _check_values(tree: TreeParameters) -> None:
    for name, array in tree._asdict().items():
        if not np.all(np.abs(array) <= MAX_MAGNITUDE):
            raise ValueError(f"the tree's {name} must be finite, and at most {MAX_MAGNITUDE:g} in size")
    for name, tables in ("transitions", tree.transitions), ("label_tables", tree.label_tables):
        if np.any(tables < MIN_PROBABILITY):
            raise ValueError(f"the tree's {name} must be positive, at least {MIN_PROBABILITY:g}")
        if np.any(np.abs(tables.sum(axis=2) - 1) > 1e-9):
            raise ValueError(f"each row of the tree's {name} must sum to 1")
    if np.any(tree.precisions < 1 / MAX_MAGNITUDE):
        raise ValueError(f"the tree's precisions must be positive, at least {1 / MAX_MAGNITUDE:g}")
    if np.any(np.abs(tree.log_peaks - gaussian_log_peaks(tree.precisions)) > 1e-9):
        raise ValueError("the tree's log_peaks do not belong to its precisions")
