"""The penalised negative composite log-likelihood (Eq. 10 and 12), as a function of unconstrained vectors.

A pair term is ln p_r + ln p_s + ln(P_rs / (p_r p_s)). So each unit's own term counts 1 + gamma * degree times and only
the last part stays on the edge. That part is 0 when a label is uncoded, which sums the label out exactly.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from liveau.engine.tree.messages import UNCODED
from liveau.records import Floats, Integers
from liveau.training.cor.features import StandardFeatures
from liveau.training.cor.terms import HIGH_HAZARD, HIGH_Z, LOW_HAZARD, LOW_Z, dependence_terms, level_terms

SMALLEST_GAP = 1e-6
# This much of a row at every level, at the mean features, keeps the thresholds of unseen levels finite and apart.
PSEUDO_COUNT = 0.01
THETA_BOUND = 35.0
THETA_PRIOR_SD = 10.0


class Unit(NamedTuple):
    """One unit's data. Its parameter vector is the D weights, the first threshold and the logarithms of the gaps."""

    standard: StandardFeatures
    labels: Integers
    penalty: float

    def split(self, vector: Floats) -> tuple[Floats, Floats]:
        """The weights and the thresholds."""
        count = len(self.standard.precision)
        gaps = SMALLEST_GAP + np.exp(vector[count + 1 :])
        return vector[:count], np.cumsum(np.concatenate([vector[count : count + 1], gaps]))

    def first_guess(self, level_count: int) -> Floats:
        """Least-squares weights, and thresholds that reproduce the labels' frequencies."""
        coded = self.labels != UNCODED
        features, labels = self.standard.expected[coded], self.labels[coded]
        centred = labels - labels.mean()
        gram = features.T @ features + (1.0 + self.penalty) * np.eye(features.shape[1])
        weights = np.linalg.solve(gram, centred @ features)
        weights /= np.sqrt(np.var(centred - features @ weights) + 0.1)
        counts = np.bincount(labels, minlength=level_count) + PSEUDO_COUNT
        thresholds = ndtri(np.cumsum(counts)[:-1] / counts.sum()) * np.sqrt(1.0 + np.var(features @ weights))
        return np.concatenate([weights, thresholds[:1], np.log(np.diff(thresholds))])


class Marginal:
    """One unit evaluated at one parameter vector. Edges add their derivatives to `pull`."""

    def __init__(self, unit: Unit, vector: Floats) -> None:
        self._unit, self._vector = unit, vector
        self._weights, thresholds = unit.split(vector)
        self._level_count = count = len(thresholds) + 1
        location, variance, self._pull_back = unit.standard.latent(self._weights)
        self._scale = np.sqrt(variance)
        self.log_likelihood, self.intervals = level_terms(thresholds, location, self._scale, unit.labels)
        log_prior, self._pseudo_rows = level_terms(thresholds, np.zeros(count), np.ones(count), np.arange(count))
        self.loss = (
            -self.log_likelihood - PSEUDO_COUNT * log_prior + unit.penalty * float(self._weights @ self._weights)
        )
        self.pull = np.zeros((len(location), 2))

    def gradient(self, gamma: float = 0.0, degree: int = 0) -> Floats:
        """The gradient of (1 + gamma * degree) * loss, minus gamma times the terms of the edges that have pulled."""
        weight = 1.0 + gamma * degree
        by_low = (weight * self.intervals[:, LOW_HAZARD] - gamma * self.pull[:, 0]) / self._scale
        by_high = (-weight * self.intervals[:, HIGH_HAZARD] - gamma * self.pull[:, 1]) / self._scale
        by_variance = (by_low * self.intervals[:, LOW_Z] + by_high * self.intervals[:, HIGH_Z]) / (-2.0 * self._scale)
        by_weights = self._pull_back(-by_low - by_high, by_variance) + 2.0 * weight * self._unit.penalty * self._weights
        by_lows = self._level_sums(by_low) + weight * PSEUDO_COUNT * self._pseudo_rows[:, LOW_HAZARD]
        by_highs = self._level_sums(by_high) - weight * PSEUDO_COUNT * self._pseudo_rows[:, HIGH_HAZARD]
        return np.concatenate([by_weights, (by_lows[1:] + by_highs[:-1]) @ self._threshold_jacobian()])

    def curvature(self) -> Floats:
        """A positive definite approximation to the Hessian of `loss`, which holds each row's scale fixed."""
        feature_count = len(self._weights)
        # Rows that are predicted with near certainty are the majority, and add next to nothing.
        rows = np.flatnonzero(self.intervals[:, LOW_HAZARD] + self.intervals[:, HIGH_HAZARD] > 1e-6)
        features = np.vstack([self._unit.standard.expected[rows], np.zeros((self._level_count, feature_count))])
        labels = np.concatenate([self._unit.labels[rows], np.arange(self._level_count)])
        intervals = np.vstack([self.intervals[rows], self._pseudo_rows])
        weight = np.concatenate([self._scale[rows] ** -2.0, np.full(self._level_count, PSEUDO_COUNT)])
        low, high = intervals[:, LOW_HAZARD], intervals[:, HIGH_HAZARD]
        low_low = weight * low * (low - intervals[:, LOW_Z])
        high_high = weight * high * (high + intervals[:, HIGH_Z])
        low_high = -weight * low * high

        jacobian = np.pad(self._threshold_jacobian(), ((1, 1), (0, 0)))
        lower, upper = jacobian[labels], jacobian[labels + 1]
        by_low = low_low[:, None] * lower + low_high[:, None] * upper
        by_high = low_high[:, None] * lower + high_high[:, None] * upper
        weighted = features * np.sqrt(np.maximum(low_low + 2.0 * low_high + high_high, 0.0))[:, None]
        mixed = -features.T @ (by_low + by_high)
        hessian: Floats = np.block([[weighted.T @ weighted, mixed], [mixed.T, lower.T @ by_low + upper.T @ by_high]])
        # The exponential adds a gap's gradient to its curvature; taking its size also damps long steps.
        diagonal = np.abs(self.gradient())
        diagonal[: feature_count + 1] = 0.0
        diagonal[:feature_count] = 2.0 * self._unit.penalty
        hessian += np.diag(diagonal + 1e-4 + 1e-9 * np.diag(hessian))
        return hessian

    def _level_sums(self, values: Floats) -> Floats:
        return np.bincount(self._unit.labels - UNCODED, values, self._level_count + 1)[1:].astype(np.float64)

    def _threshold_jacobian(self) -> Floats:
        steps = np.concatenate([[1.0], np.exp(self._vector[len(self._weights) + 1 :])])
        jacobian: Floats = np.tri(len(steps)) * steps
        return jacobian


def bounded_theta(raw: Floats) -> Floats:
    """Theta from its unconstrained form. Identical label columns would otherwise drive it to infinity."""
    return THETA_BOUND * np.tanh(raw / THETA_BOUND)


def edge_loss(raw_theta: float, first: Marginal, second: Marginal) -> tuple[float, float, float]:
    """An edge's own part of the loss, with its slope and approximate curvature in `raw_theta`. Pulls on both units."""
    theta = float(bounded_theta(np.array(raw_theta)))
    total, slope, squares = dependence_terms(theta, first.intervals, second.intervals, first.pull, second.pull)
    chain, prior = 1.0 - (theta / THETA_BOUND) ** 2, THETA_PRIOR_SD**-2
    return prior * raw_theta**2 / 2 - total, prior * raw_theta - chain * slope, prior + chain**2 * squares


def composite_loss(units: list[Unit], edges: Integers, gamma: float, vector: Floats) -> tuple[float, Floats]:
    """The whole loss and its gradient. `vector` holds each unit's vector in turn, then each edge's raw theta."""
    boundary = len(vector) - len(edges)
    marginals = [Marginal(*pair) for pair in zip(units, np.split(vector[:boundary], len(units)), strict=True)]
    degrees = np.bincount(edges.ravel(), minlength=len(units))
    pairs = [edge_loss(raw, marginals[r], marginals[s]) for raw, (r, s) in zip(vector[boundary:], edges, strict=True)]
    loss = (1.0 + gamma * degrees) @ [marginal.loss for marginal in marginals] + gamma * sum(pair[0] for pair in pairs)
    gradients = [marginal.gradient(gamma, degree) for marginal, degree in zip(marginals, degrees, strict=True)]
    return float(loss), np.concatenate([*gradients, [gamma * pair[1] for pair in pairs]])


def unit_loss(
    unit: Unit, neighbours: list[tuple[float, Marginal]], gamma: float, vector: Floats
) -> tuple[float, Floats]:
    """The part of the loss that one unit's vector changes, given (raw theta, the other unit) for each of its edges."""
    marginal = Marginal(unit, vector)
    pairs = sum(edge_loss(raw_theta, marginal, other)[0] for raw_theta, other in neighbours)
    return (1.0 + gamma * len(neighbours)) * marginal.loss + gamma * pairs, marginal.gradient(gamma, len(neighbours))
