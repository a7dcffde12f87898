"""Fitting Copula Ordinal Regression. docs/cor.md describes the method."""

from liveau.training.cor.fitting import fit_cor

__all__ = ["fit_cor"]
