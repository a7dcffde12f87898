"""Training features as the likelihood sees them: standardised, with the missing ones integrated out."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from liveau.records import Floats
from liveau.training.metrics import centre_and_spread

# Added to the standardised covariance, so that constant and duplicated features leave it invertible.
RIDGE = 1e-4
EM_ROUNDS = 30
EM_TOLERANCE = 1e-3


class StandardFeatures:
    """The Gaussian of the features, and each row's latent normal under given weights.

    A row's features are `expected` with covariance S. S has one part for each pattern of missing features, and one for
    the row's own variances, which reach the missing features through their regression on the observed ones.
    """

    def __init__(self, features: Floats, variances: Floats | None) -> None:
        missing = np.isnan(features)
        row_count, feature_count = features.shape
        centre, self.feature_scale = centre_and_spread(features)

        _, first_rows, pattern = np.unique(np.packbits(missing, axis=1), axis=0, return_index=True, return_inverse=True)
        self._pattern = pattern.ravel()
        self._absent = [np.flatnonzero(missing[row]) for row in first_rows]
        self._members = np.split(np.argsort(self._pattern), np.cumsum(np.bincount(self._pattern))[:-1])
        self.expected: Floats = np.where(missing, 0.0, (features - centre) / self.feature_scale)
        self.feature_mean: Floats = centre
        self.precision: Floats = np.eye(feature_count)
        self._fit_gaussian()

        # Sparse stacks, a block of D for each pattern, turn the sums over patterns into single products.
        blocks = self._condition()
        stack_size = len(blocks) * feature_count
        rows = [np.repeat(absent + index * feature_count, len(absent)) for index, absent in enumerate(self._absent)]
        columns = [np.tile(absent, len(absent)) for absent in self._absent]
        self._covariances = sparse.csr_array(
            (np.concatenate([block.ravel() for block in blocks]), (np.concatenate(rows), np.concatenate(columns))),
            shape=(stack_size, feature_count),
        )
        own = (
            np.zeros_like(features) if variances is None else np.where(missing, 0.0, variances / self.feature_scale**2)
        )
        row, column = np.nonzero(own)
        self._variances = sparse.csr_array(
            (own[row, column], (row, self._pattern[row] * feature_count + column)), shape=(row_count, stack_size)
        )

    def latent(self, weights: Floats) -> tuple[Floats, Floats, Callable[[Floats, Floats], Floats]]:
        """Each row's latent mean and variance (1 + w' S w), and the map from gradients in those two to one in w."""
        spread = (self._covariances @ weights).reshape(-1, len(weights))
        folded = weights - spread @ self.precision
        variance = 1.0 + (spread @ weights)[self._pattern] + self._variances @ (folded**2).ravel()

        def pull_back(by_mean: Floats, by_variance: Floats) -> Floats:
            by_folded = (by_variance @ self._variances).reshape(folded.shape) * folded
            by_spread = np.outer(np.bincount(self._pattern, by_variance), weights) - by_folded @ self.precision
            through_variance = by_folded.sum(axis=0) + by_spread.ravel() @ self._covariances
            gradient: Floats = by_mean @ self.expected + 2.0 * through_variance
            return gradient

        return self.expected @ weights, variance, pull_back

    def _fit_gaussian(self) -> None:
        """Expectation-maximisation, which keeps `expected` centred."""
        covariance = identity = np.eye(len(self.precision))
        for _ in range(EM_ROUNDS):
            scatter = np.zeros_like(identity)
            for absent, members, block in zip(self._absent, self._members, self._condition(), strict=True):
                scatter[absent[:, None], absent] += len(members) * block
            shift = self.expected.mean(axis=0)
            self.expected -= shift
            self.feature_mean = self.feature_mean + shift * self.feature_scale
            previous = covariance
            covariance = (scatter + self.expected.T @ self.expected) / len(self.expected) + RIDGE * identity
            inverse = np.linalg.inv(covariance)
            self.precision = (inverse + inverse.T) / 2
            if np.abs(covariance - previous).max() < EM_TOLERANCE:
                break

    def _condition(self) -> list[Floats]:
        """Set the missing entries of `expected` to their conditional means; return each pattern's covariance."""
        blocks: list[Floats] = []
        for absent, members in zip(self._absent, self._members, strict=True):
            block = np.linalg.inv(self.precision[absent[:, None], absent])
            if len(absent):
                regression = self.precision[:, absent] @ block
                self.expected[members[:, None], absent] -= self.expected[members] @ regression
            blocks.append(block.astype(np.float64))
        return blocks
