"""The papers' discriminative baselines, one model per unit, with a grid search on held-out subjects."""

import warnings
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

from liveau.records import Flags, Floats, Integers
from liveau.training.metrics import mean_of_known
from liveau.training.tuning import held_out

KERNEL_ROWS = 6000  # a support vector machine's time grows with the square of its rows, or faster
_TUNING_ROWS = 2000
_BLOCK_ROWS = 2048


class Baseline(NamedTuple):
    """One of the standard methods that liveau's are compared with.

    `widths` scale the usual RBF parameter, 1 / total variance. None stands for the features themselves.
    """

    make: Callable[[float], Any]
    costs: tuple[float, ...]
    widths: tuple[float | None, ...]


BASELINES = {
    "mlr": Baseline(lambda cost: LogisticRegression(C=cost, max_iter=200), (1.0, 0.01, 0.1, 10.0, 100.0), (None,)),
    "svm": Baseline(lambda cost: SVC(C=cost, kernel="precomputed"), (10.0, 1.0, 100.0), (1.0, 0.1, 4.0)),
    "svr": Baseline(lambda cost: SVR(C=cost, kernel="precomputed"), (1.0, 0.1, 10.0), (1.0, 0.1, 4.0)),
}


def fit_baseline(
    name: str, features: Floats, labels: Floats, subjects: Integers, seed: int
) -> Callable[[Floats], Floats]:
    """A function from features to predictions. A missing feature is replaced by its training mean."""
    baseline, centre = BASELINES[name], np.nan_to_num(mean_of_known(features, 0))
    rows = np.random.default_rng(seed).permutation(len(features))[: None if name == "mlr" else KERNEL_ROWS]
    aside = held_out(subjects, seed)[rows]
    features, labels = np.nan_to_num(features[rows] - centre), labels[rows]
    chosen = _grid_search(baseline, features, labels, aside)
    models = {}
    for width in {width for width, _ in chosen}:
        inputs = _inputs(features, features, width)
        for unit, (own, cost) in enumerate(chosen):
            if own == width:
                models[unit] = _fit(baseline, cost, inputs, labels[:, unit], width)

    def predict(new: Floats) -> Floats:
        predictions = np.empty((len(new), labels.shape[1]))
        for start in range(0, len(new), _BLOCK_ROWS):
            block = np.nan_to_num(new[start : start + _BLOCK_ROWS] - centre)
            inputs = {width: _inputs(block, features, width) for width in {width for width, _ in chosen}}
            for unit, (width, _) in enumerate(chosen):
                predictions[start : start + _BLOCK_ROWS, unit] = models[unit](inputs[width])
        return predictions

    return predict


def _grid_search(
    baseline: Baseline, features: Floats, labels: Floats, aside: Flags
) -> list[tuple[float | None, float]]:
    """Each unit's width and cost, by squared error."""
    training, testing = (np.flatnonzero(part)[:_TUNING_ROWS] for part in (~aside, aside))
    grid, errors = list(product(baseline.widths, baseline.costs)), []
    if not (len(training) and len(testing)):
        return [grid[0] for _ in labels.T]
    for width in baseline.widths:
        known, new = (_inputs(features[rows], features[training], width) for rows in (training, testing))
        for cost in baseline.costs:
            guesses = np.column_stack([_fit(baseline, cost, known, y, width)(new) for y in labels[training].T])
            errors.append(np.nansum((guesses - labels[testing]) ** 2, axis=0))
    return [grid[pick] for pick in np.argmin(errors, axis=0)]


def _inputs(features: Floats, training: Floats, width: float | None) -> Floats:
    """All units share one kernel matrix, which is most of the work."""
    if width is None:
        return features
    return np.asarray(rbf_kernel(features, training, gamma=width / (training.var(0).sum() or 1.0)))


def _fit(
    baseline: Baseline, cost: float, inputs: Floats, levels: Floats, width: float | None
) -> Callable[[Floats], Floats]:
    coded = ~np.isnan(levels)
    present = np.unique(levels[coded])
    if len(present) < 2:
        return lambda new: np.full(len(new), present.sum())
    columns = coded if width is not None and not coded.all() else slice(None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the weakest penalties of the grid need not converge
        model = baseline.make(cost).fit(inputs[coded][:, columns], levels[coded])
    return lambda new: np.asarray(model.predict(new[:, columns]))
