"""The two models as scikit-learn regressors for any multi-output ordinal data. docs/estimators.md describes them."""

from liveau.estimators.copula import CopulaOrdinalRegressor
from liveau.estimators.latent_tree import LatentTreeRegressor

__all__ = ["CopulaOrdinalRegressor", "LatentTreeRegressor"]
