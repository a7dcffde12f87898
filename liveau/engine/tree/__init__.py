"""Latent Trees (Kaltwang et al. 2015) at run time: the parameters, exact inference and sampling."""

from liveau.engine.tree.generation import expected_features, sample
from liveau.engine.tree.inference import Posteriors, infer, log_likelihood, posteriors
from liveau.engine.tree.parameters import TreeParameters, validate

__all__ = [
    "Posteriors",
    "TreeParameters",
    "expected_features",
    "infer",
    "log_likelihood",
    "posteriors",
    "sample",
    "validate",
]
