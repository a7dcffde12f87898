"""Copula Ordinal Regression (Walecki et al., CVPR 2016) at run time. docs/cor.md describes the method."""

from liveau.engine.cor.inference import decode, distributions, infer
from liveau.engine.cor.parameters import CorParameters, validate
from liveau.engine.cor.tables import joint_tables, without_edges

__all__ = ["CorParameters", "decode", "distributions", "infer", "joint_tables", "validate", "without_edges"]
