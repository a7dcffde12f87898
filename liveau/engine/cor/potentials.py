"""One frame's scores for decoding (Eq. 9), and each unit's distribution given the decoded levels of its neighbours."""

import math

from liveau.compiled import exact_kernel
from liveau.engine.cor.copula import cell_probability, decay_and_mass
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
def edge_factors(probabilities: Floats, edges: Integers, theta: Floats, choices: Integers, factors: Floats) -> None:
    """Fill `factors` with all that an edge's cells share, at one exponential per level and side.

    An edge is skipped if `choices` (Q,) leaves one level at both its ends. Empty `choices` ask for every edge.
    """
    level_count = probabilities.shape[1]
    for edge in range(len(edges)):
        if len(choices) and choices[edges[edge, 0]] == 1 and choices[edges[edge, 1]] == 1:
            continue
        strength = abs(theta[edge])
        decay_u = decay_v = factors[edge, DECAY_U, 0] = 1.0
        below = above = 0.0
        for step in range(level_count):
            decay, mass = decay_and_mass(strength, probabilities[edges[edge, 0], step])
            factors[edge, MASS_U, step] = decay_u * mass
            decay_u *= decay
            factors[edge, DECAY_U, step + 1] = decay_u
            level = step if theta[edge] >= 0.0 else level_count - 1 - step
            decay, mass = decay_and_mass(strength, probabilities[edges[edge, 1], level])
            factors[edge, BELOW_V, level] = below
            factors[edge, MASS_V, level] = decay_v * mass
            below += decay_v * mass
            decay_v *= decay
        for step in range(level_count):
            level = level_count - 1 - step if theta[edge] >= 0.0 else step
            factors[edge, ABOVE_V, level] = above
            above += factors[edge, MASS_V, level]


@exact_kernel
def joint_probability(factors: Floats, strength: float, edge: int, a: int, b: int) -> float:
    """The probability of level `a` at an edge's first unit and `b` at its second."""
    return cell_probability(
        strength,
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
    for edge in range(len(edges)):
        first, second = edges[edge, 0], edges[edge, 1]
        strength, trust = abs(theta[edge]), NEIGHBOUR_TRUST * reach[first] * reach[second]
        a, b = levels[first], levels[second]
        doubt_of_a, doubt_of_b = 1.0 - trust * probabilities[first, a], 1.0 - trust * probabilities[second, b]
        for level in range(level_count):
            with_b = joint_probability(factors, strength, edge, level, b)
            with_a = joint_probability(factors, strength, edge, a, level)
            informed[first, level] += trust * with_b + doubt_of_b * probabilities[first, level]
            informed[second, level] += trust * with_a + doubt_of_a * probabilities[second, level]
