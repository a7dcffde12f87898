"""Copula Ordinal Regression (Walecki et al., CVPR 2016) at run time. docs/cor.md describes the method."""

from liveau.engine.cor.inference import decode, infer
from liveau.engine.cor.parameters import CorParameters, validate

__all__ = ["CorParameters", "decode", "infer", "validate"]
