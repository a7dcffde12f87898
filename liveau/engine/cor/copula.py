"""The probability that the Frank copula gives to a cell [u0, u1] x [v0, v1] (Eq. 6 and 7).

Subtracting the copula at four corners loses small cells to cancellation. Here a cell is built from positive terms only:
with t = |theta|, the *decay* at x is exp(-t x), and the *mass* of an interval is the integral of the decay over it.
A negative theta is the same copula with the v axis reversed.
"""

import math

from liveau.compiled import exact_kernel

# Below this, five terms of either series are exact to rounding. Most levels of most units are that improbable.
SERIES_LIMIT = 1e-3


@exact_kernel
def decay_and_mass(strength: float, width: float) -> tuple[float, float]:
    """The decay at `width` and the mass of [0, width], each to full relative precision."""
    x = strength * width
    if x < SERIES_LIMIT:
        mean_decay = 1.0 - x * (1 / 2 - x * (1 / 6 - x * (1 / 24 - x * (1 / 120))))
        return 1.0 - x * mean_decay, width * mean_decay
    if x < 0.1:
        change = math.expm1(-x)
        return 1.0 + change, -change / strength
    decay = math.exp(-x)
    return decay, (1.0 - decay) / strength


@exact_kernel
def cell_probability(
    strength: float, decay_u0: float, decay_u1: float, mass_u: float, below_v: float, mass_v: float, above_v: float
) -> float:
    """One cell, from the masses of [u0, u1], [0, v0], [v0, v1] and [v1, 1]. A strength of 0 gives independence."""
    low_corner = decay_u0 * below_v + mass_v + above_v
    high_corner = decay_u1 * (below_v + mass_v) + above_v
    first_order = (below_v + mass_v + above_v) * mass_u * mass_v / (low_corner * high_corner)
    x = strength * first_order
    if x < SERIES_LIMIT:
        return first_order * (1.0 - x * (1 / 2 - x * (1 / 3 - x * (1 / 4 - x * (1 / 5)))))
    return (math.log1p(x) if x < 0.1 else math.log(1.0 + x)) / strength
