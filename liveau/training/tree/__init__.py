"""Learning Latent Trees (Kaltwang et al. 2015): the structure by greedy search, the parameters by EM."""

from liveau.training.tree.fitting import fit_tree, roots_of, unconnected_labels

__all__ = ["fit_tree", "roots_of", "unconnected_labels"]
