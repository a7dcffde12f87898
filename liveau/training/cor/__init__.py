"""Fitting Copula Ordinal Regression. docs/cor.md describes the method."""

from liveau.training.cor.fitting import Variant, fit_cor

__all__ = ["Variant", "fit_cor"]
