"""One frame's scores for decoding (Eq. 9), and each unit's distribution given the decoded levels of its neighbours."""

import math

import numpy as np

from liveau.compiled import exact_kernel, formula
from liveau.engine.cor.copula import cell_probability, decay_and_mass, first_order_cell
from liveau.records import Floats, Integers

# The rows of `factors` (E, 5, L + 1). The u axis belongs to an edge's first unit and the v axis to its second.
DECAY_U, MASS_U, BELOW_V, MASS_V, ABOVE_V = range(5)
FACTOR_COUNT = 5
# Decoded levels are modes, so mostly 0. Trusted in full, they pull intensities down and make variances too small.
NEIGHBOUR_TRUST = 0.25


@exact_kernel
def unary_scores(
    probabilities: Floats, edges: Integers, theta: Floats, gamma: float, unary: Floats, choices: Integers, work: Floats
) -> None:
    """Fill `unary` (Q, L), with -inf for levels that cannot be in the best assignment, and count the rest in `choices`.

    A pair term is ln p_r + ln p_s + ln(the copula's mean density over the cell). The first two parts move here. The log
    density has slope at most |theta| along either axis, which limits what a level can win back from its edges after
    losing to the unit's likeliest level. `work` is (Q,).
    """
    unit_count, level_count = probabilities.shape
    for unit in range(unit_count):
        choices[unit], work[unit] = 0, 0.0
    for edge in range(len(edges)):
        for side in range(2):
            choices[edges[edge, side]] += 1
            work[edges[edge, side]] += abs(theta[edge])
    for unit in range(unit_count):
        weight = 1.0 + gamma * choices[unit]
        slope = gamma * work[unit] / weight
        top_level, top, top_start, start = 0, 0.0, 0.0, 0.0
        for level in range(level_count):
            if probabilities[unit, level] > top:
                top_level, top, top_start = level, probabilities[unit, level], start
            start += probabilities[unit, level]
        hopeless = top * math.exp(-slope)
        choices[unit], start = 0, 0.0
        for level in range(level_count):
            probability = probabilities[unit, level]
            unary[unit, level] = -math.inf
            if probability >= hopeless:
                deficit = math.log(top / probability)
                # Of the two ends of this level's interval, the one nearer the top level's has moved farther.
                shift = start - top_start if level >= top_level else top_start + top - start - probability
                if deficit <= slope * shift:
                    unary[unit, level] = -weight * deficit
                    choices[unit] += 1
            start += probability


@exact_kernel
def edge_factors(probabilities: Floats, edges: Integers, theta: Floats, factors: Floats) -> None:
    """Fill `factors` with all that an edge's cells share, at one exponential per level and side."""
    level_count = probabilities.shape[1]
    decays, masses = np.empty((len(edges), 2, level_count)), np.empty((len(edges), 2, level_count))
    for edge in range(len(edges)):
        for side in range(2):
            unit = edges[edge, side]
            for level in range(level_count):
                decays[edge, side, level], masses[edge, side, level] = abs(theta[edge]), probabilities[unit, level]
    strengths, widths = decays.ravel(), masses.ravel()
    for i in range(len(widths)):  # in a loop of its own, which runs on whole vectors
        strengths[i], widths[i] = decay_and_mass(strengths[i], widths[i])

    for edge in range(len(edges)):
        decay_u = decay_v = factors[edge, DECAY_U, 0] = 1.0
        below = above = 0.0
        for step in range(level_count):
            factors[edge, MASS_U, step] = decay_u * masses[edge, 0, step]
            decay_u *= decays[edge, 0, step]
            factors[edge, DECAY_U, step + 1] = decay_u
            level = step if theta[edge] >= 0.0 else level_count - 1 - step
            mass = decay_v * masses[edge, 1, level]
            factors[edge, BELOW_V, level], factors[edge, MASS_V, level] = below, mass
            below += mass
            decay_v *= decays[edge, 1, level]
        for step in range(level_count):
            level = level_count - 1 - step if theta[edge] >= 0.0 else step
            factors[edge, ABOVE_V, level] = above
            above += factors[edge, MASS_V, level]


@formula
def joint_probability(factors: Floats, strength: float, edge: int, a: int, b: int) -> float:
    """The probability of level `a` at an edge's first unit and `b` at its second."""
    return cell_probability(strength, _first_order(factors, edge, a, b))


@formula
def _first_order(factors: Floats, edge: int, a: int, b: int) -> float:
    return first_order_cell(
        factors[edge, DECAY_U, a],
        factors[edge, DECAY_U, a + 1],
        factors[edge, MASS_U, a],
        factors[edge, BELOW_V, b],
        factors[edge, MASS_V, b],
        factors[edge, ABOVE_V, b],
    )


@exact_kernel
def pair_scores(
    probabilities: Floats,
    edges: Integers,
    theta: Floats,
    gamma: float,
    factors: Floats,
    unary: Floats,
    choices: Integers,
    pair: Floats,
) -> None:
    """Fill those cells of `pair` (E, L, L) that the search will read with gamma ln(P_rs / (p_r p_s))."""
    level_count = probabilities.shape[1]
    for edge in range(len(edges)):
        first, second = edges[edge, 0], edges[edge, 1]
        if choices[first] == 1 and choices[second] == 1:
            continue
        for a in range(level_count):
            if unary[first, a] == -math.inf:
                continue
            for b in range(level_count):
                if unary[second, b] > -math.inf:
                    joint = joint_probability(factors, abs(theta[edge]), edge, a, b)
                    pair[edge, a, b] = gamma * math.log(joint / (probabilities[first, a] * probabilities[second, b]))


@exact_kernel
def informed_distributions(
    probabilities: Floats,
    edges: Integers,
    theta: Floats,
    factors: Floats,
    levels: Integers,
    reach: Floats,
    informed: Floats,
) -> None:
    """Fill `informed` (Q, L) with an unnormalised mixture of each unit's marginal and one opinion per neighbour.

    A decoded level is a guess, not an observation. So an opinion is the copula's conditional on that level only as far
    as the level is probable and the copula has `reach` (Q,) at both ends; for the rest, it is the marginal again.
    """
    unit_count, level_count = probabilities.shape
    for unit in range(unit_count):
        for level in range(level_count):
            informed[unit, level] = probabilities[unit, level]
    # For each end of an edge, the cells of its levels with the other end's decoded one.
    strengths, joint = np.empty((len(edges), 2, level_count)), np.empty((len(edges), 2, level_count))
    for edge in range(len(edges)):
        a, b = levels[edges[edge, 0]], levels[edges[edge, 1]]
        for level in range(level_count):
            strengths[edge, 0, level] = strengths[edge, 1, level] = abs(theta[edge])
            joint[edge, 0, level] = _first_order(factors, edge, level, b)
            joint[edge, 1, level] = _first_order(factors, edge, a, level)
    all_strengths, cells = strengths.ravel(), joint.ravel()
    for i in range(len(cells)):
        cells[i] = cell_probability(all_strengths[i], cells[i])
    for edge in range(len(edges)):
        trust = NEIGHBOUR_TRUST * reach[edges[edge, 0]] * reach[edges[edge, 1]]
        for side in range(2):
            unit, other = edges[edge, side], edges[edge, 1 - side]
            doubt = 1.0 - trust * probabilities[other, levels[other]]
            for level in range(level_count):
                informed[unit, level] += trust * joint[edge, side, level] + doubt * probabilities[unit, level]
