"""From features to intensities and levels, in one compiled call."""

import math

import numpy as np

from liveau.compiled import kernel
from liveau.engine.cor.marginals import centred_probabilities, integrate_out, level_probabilities
from liveau.engine.cor.parameters import CorParameters
from liveau.engine.cor.potentials import FACTOR_COUNT, edge_factors, informed_distributions, pair_scores, unary_scores
from liveau.engine.cor.search import best_levels
from liveau.records import Flags, Floats, Integers

NODE_BUDGET = 20_000
_NO_SUMMARIES = np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 0, 0))


def infer(parameters: CorParameters, features: Floats, variances: Floats) -> tuple[Floats, Floats, Integers]:
    """Each unit's intensity, the variance of its level, and its level in the joint decoding: three (N, Q) arrays.

    `features` is (N, D), with NaN where missing. `variances` (N, D) is the independent uncertainty of each observed
    feature, and is ignored at missing ones. The parameters must have passed `validate`.
    """
    return _summarise(parameters, features, variances)[:3]


def decode(
    parameters: CorParameters, features: Floats, variances: Floats, node_budget: int = NODE_BUDGET
) -> tuple[Integers, Flags]:
    """The jointly best levels (N, Q), and for each row whether the search proved them best within its budget."""
    return _run(parameters, features, variances, node_budget, _NO_SUMMARIES)


def distributions(parameters: CorParameters, features: Floats, variances: Floats) -> Floats:
    """The probabilities (N, Q, L) of the levels, of which `infer` gives the mean and the variance."""
    return _summarise(parameters, features, variances)[3]


def _summarise(
    parameters: CorParameters, features: Floats, variances: Floats
) -> tuple[Floats, Floats, Integers, Floats]:
    unit_count, threshold_count = parameters.thresholds.shape
    shape = len(features), unit_count
    intensity, variance, informed = np.empty(shape), np.empty(shape), np.empty((*shape, threshold_count + 1))
    levels, _ = _run(parameters, features, variances, NODE_BUDGET, (intensity, variance, informed))
    return intensity, variance, levels, informed


def _run(
    parameters: CorParameters, features: Floats, variances: Floats, node_budget: int, summaries: tuple[Floats, ...]
) -> tuple[Integers, Flags]:
    feature_count, unit_count = parameters.weights.shape
    if features.shape[1:] != (feature_count,) or variances.shape != features.shape:
        raise ValueError(
            f"features and variances must both have shape (N, {feature_count}), "
            f"not {features.shape} and {variances.shape}"
        )
    levels, proven = np.empty((len(features), unit_count), np.int64), np.empty(len(features), np.bool_)
    rows_done = _infer_rows(*parameters, features, variances, node_budget, levels, proven, *summaries)
    if rows_done < len(features):
        raise ValueError(f"row {rows_done} has an infinite feature, or a variance that is negative or not finite")
    return levels, proven


@kernel
def _infer_rows(
    weights: Floats,
    thresholds: Floats,
    edges: Integers,
    theta: Floats,
    gamma: float,
    feature_mean: Floats,
    feature_precision: Floats,
    level_sd: float,
    features: Floats,
    variances: Floats,
    node_budget: int,
    levels: Integers,
    proven: Flags,
    intensity: Floats,
    level_variance: Floats,
    informed: Floats,
) -> int:
    """Fill the last five arrays, and return how many rows were done: all, unless one is not valid.

    If the last three are empty, only the levels are decoded.
    """
    feature_count, unit_count = weights.shape
    level_count = thresholds.shape[1] + 1
    folded = np.empty((feature_count, unit_count), np.float64)
    elimination = np.empty((feature_count, feature_count), np.float64)
    hidden = np.empty(unit_count, np.float64)
    location = np.empty(unit_count, np.float64)
    spread = np.empty(unit_count, np.float64)
    reach = np.empty(unit_count, np.float64)
    work = np.empty(unit_count, np.float64)
    choices = np.empty(unit_count, np.int64)
    probabilities = np.empty((unit_count, level_count), np.float64)
    centred = np.empty((unit_count, level_count), np.float64) if level_sd > 0 else probabilities
    unary = np.empty((unit_count, level_count), np.float64)
    pair = np.empty((len(edges), level_count, level_count), np.float64)
    factors = np.empty((len(edges), FACTOR_COUNT, level_count + 1), np.float64)

    for row in range(len(features)):
        mask_changed = row == 0
        for feature in range(feature_count):
            mask_changed |= math.isnan(features[row, feature]) != math.isnan(features[row - 1, feature])
        if mask_changed:
            integrate_out(weights, feature_precision, features[row], folded, hidden, elimination)

        for unit in range(unit_count):
            location[unit], spread[unit] = 0.0, 1.0
        any_observed = False
        for feature in range(feature_count):
            offset, variance = features[row, feature] - feature_mean[feature], variances[row, feature]
            if math.isnan(offset):
                continue
            if variance < 0.0:
                return row
            any_observed = True
            for unit in range(unit_count):
                location[unit] += offset * folded[feature, unit]
                spread[unit] += variance * folded[feature, unit] * folded[feature, unit]
        for unit in range(unit_count):
            # The copula does not tie the noise that missing features add, so they dilute its correlations.
            reach[unit] = math.sqrt(spread[unit] / (spread[unit] + hidden[unit])) if any_observed else 0.0
            spread[unit] += hidden[unit]
            if not abs(location[unit]) + spread[unit] < 1e300:
                return row

        level_probabilities(thresholds, location, spread, probabilities)
        if level_sd > 0:
            centred_probabilities(probabilities, level_sd, centred)
        unary_scores(centred, edges, theta, gamma, unary, choices, work)
        edge_factors(centred, edges, theta, factors)
        pair_scores(centred, edges, theta, gamma, factors, unary, choices, pair)
        proven[row] = best_levels(unary, pair, edges, node_budget, levels[row])
        if len(intensity) == 0:
            continue
        if level_sd > 0:
            edge_factors(probabilities, edges, theta, factors)
        informed_distributions(probabilities, edges, theta, factors, levels[row], reach, informed[row])

        for unit in range(unit_count):
            total = mean = squares = 0.0
            for level in range(level_count):
                total += informed[row, unit, level]
                mean += level * informed[row, unit, level]
            mean /= total
            for level in range(level_count):
                squares += (level - mean) * (level - mean) * informed[row, unit, level]
                informed[row, unit, level] /= total
            intensity[row, unit] = mean if mean < level_count - 1 else level_count - 1.0
            level_variance[row, unit] = squares / total
    return len(features)
