"""Latent Trees (Kaltwang et al. 2015) at run time: the parameters and exact inference."""

from liveau.engine.tree.inference import Posteriors, infer, log_likelihood, posteriors
from liveau.engine.tree.parameters import TreeParameters, validate

__all__ = ["Posteriors", "TreeParameters", "infer", "log_likelihood", "posteriors", "validate"]
