"""What a model's parameters say, in the terms that the card and the figures share."""

import numpy as np
from scipy.integrate import quad
from scipy.special import exprel

from liveau.engine import tree
from liveau.engine.model import Model
from liveau.records import Flags, Floats, Integers
from liveau.units import Unit


def short_names(model: Model) -> list[str]:
    """Short names of the fitted units, for a figure: AU12_left is AU12L."""
    return [unit.whole.name + (unit.side or "")[:1].upper() for unit in map(Unit.parse, model.fitted_units)]


def prior(parameters: tree.TreeParameters) -> tree.Posteriors:
    """The tree's beliefs before any evidence, as one row."""
    return tree.posteriors(parameters, np.full((1, len(parameters.means)), np.nan))


def learned_levels(parameters: tree.TreeParameters) -> Flags:
    """(Q, L): level 0, and those that are not the rarest in every state, as one that training never saw is."""
    tables = parameters.label_tables
    learned: Flags = (tables > 1.001 * tables.min(axis=2, keepdims=True)).any(axis=1)
    learned[:, 0] = True
    return learned


def highest_levels(parameters: tree.TreeParameters) -> Integers:
    """(Q,) the top of `learned_levels`."""
    learned = learned_levels(parameters)
    return np.asarray((learned * np.arange(learned.shape[1])).max(axis=1))


def strongest_first(theta: Floats) -> Integers:
    return np.argsort(-np.abs(theta), kind="stable")


def kendall_tau(theta: float) -> float:
    """The rank correlation that a Frank copula stands for."""
    if abs(theta) < 1e-3:
        return theta / 9
    debye = quad(lambda t: 1 / exprel(t), 0, theta)[0] / theta
    return float(1 - 4 * (1 - debye) / theta)
