"""The probability that the Frank copula gives to a cell [u0, u1] x [v0, v1] (Eq. 6 and 7).

Subtracting the copula at four corners loses small cells to cancellation. Here a cell is built from positive terms only:
with t = |theta|, the *decay* at x is exp(-t x), and the *mass* of an interval is the integral of the decay over it.
A negative theta is the same copula with the v axis reversed.
"""

from liveau.compiled import formula
from liveau.compiled.series import decay_and_mean, log1p_ratio


@formula
def decay_and_mass(strength: float, width: float) -> tuple[float, float]:
    """The decay at `width` and the mass of [0, width], each to full relative precision."""
    decay, mean = decay_and_mean(strength * width)
    return decay, width * mean


@formula
def first_order_cell(
    decay_u0: float, decay_u1: float, mass_u: float, below_v: float, mass_v: float, above_v: float
) -> float:
    """A cell before `cell_probability`, from the masses of [u0, u1], [0, v0], [v0, v1] and [v1, 1]."""
    low_corner = decay_u0 * below_v + mass_v + above_v
    high_corner = decay_u1 * (below_v + mass_v) + above_v
    return (below_v + mass_v + above_v) * mass_u * mass_v / (low_corner * high_corner)


@formula
def cell_probability(strength: float, first_order: float) -> float:
    """ln(1 + strength * first_order) / strength. A strength of 0 gives independence."""
    return first_order * log1p_ratio(strength * first_order)
