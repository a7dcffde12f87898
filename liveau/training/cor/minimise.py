"""Quasi-Newton minimisation from a good guess at the curvature, so that a few passes over the data are enough."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from liveau.records import Floats

Objective = Callable[[Floats], tuple[float, Floats]]

MOST_STEPS = 200
MOST_HALVINGS = 20
LONGEST_MOVE = 5.0
STEPS_PER_CURVATURE = 12


def minimise(
    objective: Objective, curvature: Callable[[Floats], Floats], start: Floats, tolerance: float
) -> tuple[Floats, float]:
    """The minimiser, and how much lower it is than `start`. Stops when a step promises less than `tolerance`.

    This is L-BFGS with `curvature` in place of its usual scaled identity, which SciPy's version cannot be given.
    """
    point = start
    value, gradient = objective(point)
    first_value = value
    history: list[tuple[Floats, Floats]] = []
    for step in range(MOST_STEPS):
        if step % STEPS_PER_CURVATURE == 0:
            factor = cho_factor(curvature(point))
        direction = -_solve(factor, history, gradient)
        promise = -float(gradient @ direction)
        if promise < 2.0 * tolerance:
            break
        length = min(1.0, LONGEST_MOVE / np.abs(direction).max())
        for _ in range(MOST_HALVINGS):
            new_value, new_gradient = objective(point + length * direction)
            if np.isfinite(new_value) and new_value <= value - 1e-4 * length * promise:
                break
            length /= 2
        else:
            break
        move, change = length * direction, new_gradient - gradient
        if move @ change > 0:
            history = [*history[1 - STEPS_PER_CURVATURE :], (move, change)]
        point, value, gradient = point + move, new_value, new_gradient
    return point, first_value - value


def _solve(factor: tuple[Floats, bool], history: list[tuple[Floats, Floats]], gradient: Floats) -> Floats:
    """Apply the inverse of the factored curvature, corrected by each (move, change of gradient) seen since."""
    if not history:
        solution: Floats = cho_solve(factor, gradient)
        return solution
    move, change = history[-1]
    along = float(move @ gradient / (move @ change))
    solution = _solve(factor, history[:-1], gradient - along * change)
    return solution + (along - float(change @ solution / (move @ change))) * move
