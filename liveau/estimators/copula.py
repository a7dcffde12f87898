"""Copula Ordinal Regression as a scikit-learn regressor."""

from collections.abc import Sequence

import numpy as np

from liveau.engine import cor
from liveau.estimators.ordinal import OrdinalRegressor, seed_from
from liveau.records import Floats, Integers
from liveau.training.choices import CorVariant
from liveau.training.cor.fitting import PENALTIES, fit_cor


class CopulaOrdinalRegressor(OrdinalRegressor):
    """An ordinal probit per output, with Frank copulas between pairs of outputs (Walecki et al., CVPR 2016).

    Missing features are integrated out under a Gaussian. `predict_levels` decodes all outputs jointly.

    Parameters
    ----------
    variant : "lit", "ld", "full" or "sor"
        "lit" and "ld" tie the pairs that the graphical lasso keeps, "full" all pairs and "sor" none.
    penalty : float or sequence of floats
        On the squared weights of standardised features. Of several, a random fifth of the rows picks one.
    gamma : float or None
        The weight of pair terms. None is outputs / edges.
    lasso_penalty : float
        Larger gives fewer edges.
    balance : bool
        In "lit", thin each output's lowest level as the paper does. That biases predictions upwards.
    max_levels : int
        An output with more distinct values is pooled into at most this many levels, by rank.
    random_state : int, RandomState or None
        For the validation split and the thinning.

    Attributes
    ----------
    levels_ : list of arrays
        Each output's levels, in y's own values.
    dependence_ : array (Q, Q)
        The copula's theta for each pair of outputs, 0 where there is no edge.
    parameters_ : liveau.engine.cor.CorParameters
        The weights, thresholds and edges.
    """

    def __init__(
        self,
        variant: CorVariant = "lit",
        *,
        penalty: float | Sequence[float] = PENALTIES,
        gamma: float | None = None,
        lasso_penalty: float = 0.1,
        balance: bool = False,
        max_levels: int = 12,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.variant = variant
        self.penalty = penalty
        self.gamma = gamma
        self.lasso_penalty = lasso_penalty
        self.balance = balance
        self.max_levels = max_levels
        self.random_state = random_state

    def _fit_levels(self, features: Floats, levels: Floats, level_count: int) -> None:
        self.parameters_ = fit_cor(
            features,
            levels,
            variant=self.variant,
            level_count=level_count,
            penalty=self.penalty,
            gamma=self.gamma,
            lasso_penalty=self.lasso_penalty,
            balance=self.balance,
            seed=seed_from(self.random_state),
        )
        first, second = self.parameters_.edges.T
        self.dependence_ = np.zeros((self.n_outputs_, self.n_outputs_))
        self.dependence_[first, second] = self.dependence_[second, first] = self.parameters_.theta

    def _distributions(self, features: Floats) -> Floats:
        return cor.distributions(self.parameters_, features, np.zeros_like(features))

    def _likeliest(self, features: Floats) -> Integers:
        return cor.decode(self.parameters_, features, np.zeros_like(features))[0]
