"""The composite likelihood's terms (Eq. 10) and their derivatives, row by row."""

import math

import numpy as np

from liveau.compiled import exact_kernel
from liveau.engine.cor.copula import cell_probability, decay_and_mass, first_order_cell
from liveau.engine.tree.messages import UNCODED
from liveau.records import Floats, Integers

# The columns of a unit's intervals (N, 7), one for each row's label: the probabilities under, of and over that level,
# its ends as standard scores z, and the normal density at each end divided by the level's probability.
BELOW, WIDTH, ABOVE, LOW_Z, HIGH_Z, LOW_HAZARD, HIGH_HAZARD = range(7)
# The copula's mean density over a thinner cell is the same to rounding, so this floor changes no value or gradient.
THINNEST = 1e-100
FAR_TAIL = 30.0
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@exact_kernel
def _upper_tail(z: float) -> float:
    return 0.5 * math.erfc(z * math.sqrt(0.5))


@exact_kernel
def _log_far_tail(z: float) -> float:
    """ln(1 - Phi(z)) by its asymptotic series, for z where the tail itself is about to underflow."""
    r = 1.0 / (z * z)
    series = -r * (1.0 - 3.0 * r * (1.0 - 5.0 * r * (1.0 - 7.0 * r * (1.0 - 9.0 * r))))
    return -0.5 * z * z - math.log(z) - LOG_ROOT_TWO_PI + math.log1p(series)


@exact_kernel
def level_terms(thresholds: Floats, location: Floats, scale: Floats, labels: Integers) -> tuple[float, Floats]:
    """The sum of ln p(label), and the intervals. An uncoded row's interval is all zero, as is an infinite end's z."""
    intervals = np.zeros((len(labels), 7))
    total = 0.0
    for row in range(len(labels)):
        label = labels[row]
        if label == UNCODED:
            continue
        low, high, below, above = -math.inf, math.inf, 0.0, 0.0
        under_high = over_low = 1.0
        if label > 0:
            low = intervals[row, LOW_Z] = (thresholds[label - 1] - location[row]) / scale[row]
            tail = _upper_tail(abs(low))
            below, over_low = (tail, 1.0 - tail) if low < 0.0 else (1.0 - tail, tail)
        if label < len(thresholds):
            high = intervals[row, HIGH_Z] = (thresholds[label] - location[row]) / scale[row]
            tail = _upper_tail(abs(high))
            under_high, above = (tail, 1.0 - tail) if high < 0.0 else (1.0 - tail, tail)
        width = under_high - below if high < 0.0 else over_low - above
        if low > FAR_TAIL or high < -FAR_TAIL:
            near, far = (low, high) if low > 0.0 else (-high, -low)
            log_width = _log_far_tail(near) + math.log(-math.expm1(_log_far_tail(far) - _log_far_tail(near)))
        else:
            log_width = math.log(width)
        total += log_width
        intervals[row, BELOW], intervals[row, WIDTH], intervals[row, ABOVE] = below, max(width, THINNEST), above
        if label > 0:
            intervals[row, LOW_HAZARD] = math.exp(-0.5 * low * low - LOG_ROOT_TWO_PI - log_width)
        if label < len(thresholds):
            intervals[row, HIGH_HAZARD] = math.exp(-0.5 * high * high - LOG_ROOT_TWO_PI - log_width)
    return total, intervals


@exact_kernel
def _moment(strength: float, width: float, decay: float, mass: float) -> float:
    """The integral of x exp(-strength x) over [0, width]: minus the derivative of that interval's mass."""
    x = strength * width
    if x < 1e-3:
        return width * width * (1 / 2 - x * (1 / 3 - x * (1 / 8 - x * (1 / 30))))
    return (mass - width * decay) / strength


@exact_kernel
def dependence_terms(
    theta: float, first: Floats, second: Floats, first_pull: Floats, second_pull: Floats
) -> tuple[float, float, float]:
    """Sums over rows coded at both ends: of ln(P_rs / (p_r p_s)), of its derivative in theta, and of that squared.

    The derivatives in each unit's low and high z are added to its `pull` (N, 2).
    """
    strength = abs(theta)
    reverse = theta < 0.0
    whole_decay, whole = decay_and_mass(strength, 1.0)
    whole_centre = _moment(strength, 1.0, whole_decay, whole) / whole
    total = slope = squares = 0.0
    for row in range(len(first)):
        p, q = first[row, WIDTH], second[row, WIDTH]
        if p == 0.0 or q == 0.0:
            continue
        u0 = first[row, BELOW]
        v0, rest = (second[row, ABOVE], second[row, BELOW]) if reverse else (second[row, BELOW], second[row, ABOVE])
        decay_u0, _ = decay_and_mass(strength, u0)
        decay_p, mass_p = decay_and_mass(strength, p)
        decay_v0, below_v = decay_and_mass(strength, v0)
        decay_q, mass_q = decay_and_mass(strength, q)
        decay_rest, mass_rest = decay_and_mass(strength, rest)
        decay_u1, decay_v1 = decay_u0 * decay_p, decay_v0 * decay_q
        mass_u, mass_v, above_v = decay_u0 * mass_p, decay_v0 * mass_q, decay_v1 * mass_rest
        cell = cell_probability(strength, first_order_cell(decay_u0, decay_u1, mass_u, below_v, mass_v, above_v))
        total += math.log(cell / (p * q))

        # Moving a side of the cell adds the copula's density along that side, which the side's two corners give.
        inverse_00 = 1.0 / (decay_u0 * below_v + mass_v + above_v)
        inverse_10 = 1.0 / (decay_u1 * below_v + mass_v + above_v)
        inverse_01 = 1.0 / (decay_u0 * (below_v + mass_v) + above_v)
        inverse_11 = 1.0 / (decay_u1 * (below_v + mass_v) + above_v)
        inverse_cell = 1.0 / cell
        along_v, along_u = whole * mass_v * p * inverse_cell, whole * mass_u * q * inverse_cell
        at_v0, at_v1 = along_u * decay_v0 * inverse_00 * inverse_10, along_u * decay_v1 * inverse_01 * inverse_11
        first_pull[row, 0] += first[row, LOW_HAZARD] * (1.0 - along_v * decay_u0 * inverse_00 * inverse_01)
        first_pull[row, 1] += first[row, HIGH_HAZARD] * (along_v * decay_u1 * inverse_10 * inverse_11 - 1.0)
        second_pull[row, 0] += second[row, LOW_HAZARD] * (1.0 - (at_v1 if reverse else at_v0))
        second_pull[row, 1] += second[row, HIGH_HAZARD] * ((at_v0 if reverse else at_v1) - 1.0)

        # The cell is log1p(t w) / t, where w is a product of masses over two corners.
        moment_below = _moment(strength, v0, decay_v0, below_v)
        moment_v = v0 * mass_v + decay_v0 * _moment(strength, q, decay_q, mass_q)
        moment_above = (v0 + q) * above_v + decay_v1 * _moment(strength, rest, decay_rest, mass_rest)
        log_w_slope = (
            (decay_u0 * (u0 * below_v + moment_below) + moment_v + moment_above) * inverse_00
            + (decay_u1 * ((u0 + p) * (below_v + mass_v) + moment_below + moment_v) + moment_above) * inverse_11
            - (whole_centre + u0 + _moment(strength, p, decay_p, mass_p) / mass_p + moment_v / mass_v)
        )
        w = whole * mass_u * mass_v * inverse_00 * inverse_11
        x = strength * w
        elasticity = w * inverse_cell / (1.0 + x)
        direct = -w * (1 / 2 - x * (5 / 12 - x * (3 / 8))) if x < 1e-4 else (elasticity - 1.0) / strength
        row_slope = elasticity * log_w_slope + direct
        slope += row_slope
        squares += row_slope * row_slope
    return total, -slope if reverse else slope, squares
