"""Latent Trees as a scikit-learn regressor."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from liveau.engine import tree
from liveau.engine.tree.parameters import MIN_PROBABILITY
from liveau.estimators.ordinal import OrdinalRegressor, seed_from
from liveau.records import Floats, Integers
from liveau.training.choices import STRUCTURE_ROWS
from liveau.training.tree.fitting import MIN_GAIN, MIN_VARIANCE, STATE_COUNT, fit_tree, unconnected_labels

_BATCH_ROWS = 4096  # the posteriors of all hidden nodes are many times the size of the features


class LatentTreeRegressor(OrdinalRegressor):
    """A joint distribution of features and outputs, as leaves of a learned tree (Kaltwang et al., CVPR 2015).

    Missing features and outputs are summed out exactly. `predict_levels` gives each output's own mode.

    Parameters
    ----------
    state_count : int
        The states of each hidden node.
    min_variance : float
        The narrowest Gaussian, as a share of its feature's variance.
    structure_rows : int
        The structure is learned on at most this many rows, and the parameters then on all.
    min_gain : float
        The log-likelihood per row that an edge must gain.
    sibling_tolerance : float
        The log-likelihood per row that an edge may cost a sibling.
    tolerance, max_steps : float, int
        The final EM stops at this gain per row, or after this many steps.
    max_levels : int
        An output with more distinct values is pooled into at most this many levels, by rank.
    random_state : int, RandomState or None
        Draws the rows for the structure.

    Attributes
    ----------
    levels_ : list of arrays
        Each output's levels, in y's own values.
    unconnected_outputs_ : list of ints
        The outputs that the tree ties to no feature. Their prediction is a constant.
    parameters_ : liveau.engine.tree.TreeParameters
        The structure, tables and Gaussians.
    """

    def __init__(
        self,
        state_count: int = STATE_COUNT,
        *,
        min_variance: float = MIN_VARIANCE,
        structure_rows: int = STRUCTURE_ROWS,
        min_gain: float = MIN_GAIN,
        sibling_tolerance: float = 0.1,
        tolerance: float = 1e-3,
        max_steps: int = 50,
        max_levels: int = 12,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.state_count = state_count
        self.min_variance = min_variance
        self.structure_rows = structure_rows
        self.min_gain = min_gain
        self.sibling_tolerance = sibling_tolerance
        self.tolerance = tolerance
        self.max_steps = max_steps
        self.max_levels = max_levels
        self.random_state = random_state

    def sample(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        random_state: int | np.random.RandomState | None = None,
    ) -> tuple[Floats, Floats]:
        """X and y, with every NaN drawn jointly given the rest of its row. One that is left out is all NaN."""
        check_is_fitted(self)
        if X is not None:
            features = self._features(X)
        elif y is not None:
            features = np.full((self._columns(y).shape[1], self.n_features_in_), np.nan)
        else:
            raise ValueError("sample needs X or y, if only to give the number of rows: NaN stands for unknown")
        columns = np.full((self.n_outputs_, len(features)), np.nan) if y is None else self._columns(y)
        random = np.random.default_rng(seed_from(random_state))
        features, levels = tree.sample(self.parameters_, features, self._to_levels(columns), random)
        given = self._like_y(list(columns))
        return features, np.where(np.isnan(given), self._to_values(levels), given)

    def _fit_levels(self, features: Floats, levels: Floats, level_count: int) -> None:
        fitted = fit_tree(
            features,
            levels,
            level_count=level_count,
            state_count=self.state_count,
            min_variance=self.min_variance,
            structure_rows=self.structure_rows,
            seed=seed_from(self.random_state),
            min_gain=self.min_gain,
            sibling_tolerance=self.sibling_tolerance,
            tolerance=self.tolerance,
            max_steps=self.max_steps,
        )
        # Smoothing also gave probability to the levels beyond the end of a short scale.
        exists = np.arange(level_count) < np.array([len(values) for values in self.levels_])[:, None, None]
        tables = fitted.label_tables * exists
        tables = np.maximum(tables / tables.sum(axis=2, keepdims=True), MIN_PROBABILITY)
        self.parameters_ = fitted._replace(label_tables=tables)
        self.unconnected_outputs_ = unconnected_labels(fitted)
        if self.unconnected_outputs_:
            message = f"the tree ties outputs {self.unconnected_outputs_} to no feature, so it predicts a constant"
            warnings.warn(message, stacklevel=3)

    def _distributions(self, features: Floats) -> Floats:
        batches = gen_batches(len(features), _BATCH_ROWS)
        return np.concatenate([tree.posteriors(self.parameters_, features[rows]).labels for rows in batches])

    def _likeliest(self, features: Floats) -> Integers:
        return tree.infer(self.parameters_, features)[2]
