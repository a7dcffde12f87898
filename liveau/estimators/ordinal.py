"""What both estimators share: scikit-learn's conventions, and outputs on scales of their own."""

from abc import ABC, abstractmethod
from copy import deepcopy
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_array, check_consistent_length, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from liveau.estimators.scale import Scale
from liveau.records import Floats, Integers

# One layout and no read-only arrays, or Numba would compile the kernels again for each other kind.
_TABLE = {"dtype": np.float64, "order": "C", "copy": True, "ensure_all_finite": "allow-nan"}
_COLUMNS = {**_TABLE, "ensure_2d": False}


class OrdinalRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A subclass fits and reads a model of levels counted from 0."""

    max_levels: int

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to features X (N, D) and ordinal outputs y (N, Q) or (N,). NaN is missing in both."""
        check_scalar(self.max_levels, "max_levels", Integral, min_val=2)
        features, targets = validate_data(self, X, y, validate_separately=(_TABLE, _COLUMNS))
        check_consistent_length(features, targets)
        columns = targets.reshape(len(targets), -1).T
        if (empty := np.isnan(columns).all(axis=1)).any():
            raise ValueError(f"column {empty.argmax()} of y is all NaN")
        self._output_shape = targets.shape[1:]
        self._scales = [Scale.of(column, self.max_levels) for column in columns]
        self.n_outputs_ = len(columns)
        self.levels_ = [scale.values for scale in self._scales]
        self._fit_levels(features, self._to_levels(columns), max(2, *map(len, self.levels_)))
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Each output's expectation, shaped like y; with `return_std`, also its standard deviation."""
        means, deviations = [], []
        for probabilities, values in zip(self.predict_distributions(X), self.levels_, strict=True):
            means.append((probabilities @ values).clip(values[0], values[-1]))
            deviations.append(np.sqrt((probabilities * (values - means[-1][:, None]) ** 2).sum(axis=1)))
        return (self._like_y(means), self._like_y(deviations)) if return_std else self._like_y(means)

    def predict_levels(self, X: ArrayLike) -> Floats:
        """The likeliest levels, as values from `levels_`, shaped like y."""
        return self._to_values(self._likeliest(self._features(X)))

    def predict_distributions(self, X: ArrayLike) -> list[Floats]:
        """For each output, the probabilities (N, L) of its `levels_`."""
        by_output = self._distributions(self._features(X)).swapaxes(0, 1)
        return [scale.fold(probabilities) for scale, probabilities in zip(self._scales, by_output, strict=True)]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² of each output on the rows where it is known, averaged over the outputs known in two rows or more."""
        predicted = np.reshape(self.predict(X), (-1, self.n_outputs_)).T
        columns = self._columns(y)
        weights = np.ones(columns.shape[1]) if sample_weight is None else np.asarray(sample_weight)
        check_consistent_length(predicted.T, columns.T, weights)
        scores = [
            r2_score(truth[known], estimate[known], sample_weight=weights[known])
            for truth, estimate, known in zip(columns, predicted, ~np.isnan(columns), strict=True)
            if known.sum() > 1
        ]
        return float(np.mean(scores or np.nan))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "parameters_")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(deepcopy(state))  # joblib may have mapped the arrays read-only

    @abstractmethod
    def _fit_levels(self, features: Floats, levels: Floats, level_count: int) -> None:
        """Set `parameters_`."""

    @abstractmethod
    def _distributions(self, features: Floats) -> Floats:
        """(N, Q, L)."""

    @abstractmethod
    def _likeliest(self, features: Floats) -> Integers:
        """(N, Q)."""

    def _features(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        features: Floats = validate_data(self, X, reset=False, **_TABLE)
        return features

    def _columns(self, y: ArrayLike) -> Floats:
        """(Q, N)."""
        targets: Floats = check_array(y, input_name="y", **_COLUMNS)
        columns = targets.reshape(len(targets), -1).T
        if len(columns) != self.n_outputs_:
            raise ValueError(f"y has {len(columns)} outputs, but {type(self).__name__} has {self.n_outputs_}")
        return columns

    def _to_levels(self, columns: Floats) -> Floats:
        return np.column_stack([scale.levels(column) for scale, column in zip(self._scales, columns, strict=True)])

    def _to_values(self, levels: Integers) -> Floats:
        pairs = zip(self.levels_, levels.T, strict=True)
        return self._like_y([values.take(column, mode="clip") for values, column in pairs])

    def _like_y(self, columns: list[Floats]) -> Floats:
        return np.column_stack(columns).reshape(-1, *self._output_shape)


def seed_from(random_state: int | np.random.RandomState | None) -> int:
    """A whole number stands for itself, so that an estimator gives the same model as `fit_cor` or `fit_tree`."""
    generator = check_random_state(random_state)
    return int(random_state if isinstance(random_state, int | np.integer) else generator.randint(2**31 - 1))
