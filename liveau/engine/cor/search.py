"""Exact maximisation of a sum of single-unit and pair scores, by branch and bound."""

import math

import numpy as np

from liveau.compiled import exact_kernel
from liveau.records import Floats, Integers

SETTLED = -1


@exact_kernel
def best_levels(unary: Floats, pair: Floats, edges: Integers, node_budget: int, levels: Integers) -> bool:
    """Fill `levels` (Q,) with the maximiser of `unary` (Q, L) plus `pair` (E, L, L); return whether it is proven.

    A unary score of -inf rules a level out, and its pair scores are never read. Nor are those between two units with
    one level left each. Both tables are overwritten. Past the budget, the best assignment so far is kept.
    """
    unit_count, level_count = unary.shape
    edge_count = len(edges)
    links = np.empty(unit_count, np.int64)  # of a unit still to be placed: how many of its neighbours have been
    place_count = 0
    for unit in range(unit_count):
        choices = 0
        for level in range(level_count):
            if unary[unit, level] > -math.inf:
                levels[unit] = level
                choices += 1
        links[unit] = 0 if choices > 1 else SETTLED
        place_count += choices > 1

    # Place the undecided units in a row, most connected first, so that each connected group is contiguous.
    order = np.empty(place_count, np.int64)
    place_of = np.empty(unit_count, np.int64)
    first_back = np.empty(place_count + 1, np.int64)  # each place's range in the two lists of edges to earlier places
    back_edge = np.empty(edge_count, np.int64)
    back_place = np.empty(edge_count, np.int64)
    for unit in range(unit_count):
        place_of[unit] = -1
    back_count = first_back[0] = 0
    for place in range(place_count):
        unit = 0
        for other in range(unit_count):
            if links[other] > links[unit]:
                unit = other
        order[place], place_of[unit], links[unit] = unit, place, SETTLED
        for edge in range(edge_count):
            is_first = edges[edge, 0] == unit
            if not is_first and edges[edge, 1] != unit:
                continue
            other = edges[edge, 0] + edges[edge, 1] - unit
            if links[other] > SETTLED:
                links[other] += 1
                continue
            if is_first:  # from here on, the table reads [the other's level, this unit's level]
                for a in range(level_count):
                    for b in range(a):
                        swapped = pair[edge, a, b]
                        pair[edge, a, b] = pair[edge, b, a]
                        pair[edge, b, a] = swapped
            if place_of[other] >= 0:
                back_edge[back_count], back_place[back_count] = edge, place_of[other]
                back_count += 1
                continue
            for b in range(level_count):
                if unary[unit, b] > -math.inf:
                    unary[unit, b] += pair[edge, levels[other], b]
        first_back[place + 1] = back_count

    # From last to first, each unit shares its score among its back edges and passes on the best that each allows.
    # What stays on an edge is a loss of 0 or more, so a partial sum is a bound. On a tree the bound is tight.
    for step in range(place_count):
        place = place_count - 1 - step
        unit = order[place]
        for back in range(first_back[place], first_back[place + 1]):
            share = 1.0 / (first_back[place + 1] - first_back[place])
            edge, other = back_edge[back], order[back_place[back]]
            for a in range(level_count):
                if unary[other, a] == -math.inf:
                    continue
                best = -math.inf
                for b in range(level_count):
                    score = pair[edge, a, b] + share * unary[unit, b] if unary[unit, b] > -math.inf else -math.inf
                    pair[edge, a, b] = score
                    best = score if score > best else best
                unary[other, a] += best
                for b in range(level_count):
                    pair[edge, a, b] = best - pair[edge, a, b]

    return _descend(unary, pair, order, first_back, back_edge, back_place, node_budget, levels)


@exact_kernel
def _descend(
    root_score: Floats,
    edge_loss: Floats,
    order: Integers,
    first_back: Integers,
    back_edge: Integers,
    back_place: Integers,
    node_budget: int,
    levels: Integers,
) -> bool:
    """Search each connected group depth first, cheapest level first. A group's root is its place with no back edge."""
    place_count, level_count = len(order), root_score.shape[1]
    untried = np.empty((place_count, level_count), np.float64)  # the loss so far, were this place to take this level
    trial = np.empty(place_count, np.int64)
    proven = True
    for root in range(place_count):
        if first_back[root] < first_back[root + 1]:
            continue
        for level in range(level_count):
            untried[root, level] = -root_score[order[root], level]
        place, least_loss = root, math.inf
        while place >= root:
            loss = least_loss
            for level in range(level_count):
                if untried[place, level] < loss:
                    trial[place], loss = level, untried[place, level]
            if loss == least_loss:
                place -= 1
                continue
            if node_budget <= 0 and least_loss < math.inf:
                proven = False
                break
            node_budget -= 1
            untried[place, trial[place]] = math.inf
            if place + 1 == place_count or first_back[place + 1] == first_back[place + 2]:
                least_loss = loss
                for member in range(root, place + 1):
                    levels[order[member]] = trial[member]
                continue
            place += 1
            for level in range(level_count):
                total = loss
                for back in range(first_back[place], first_back[place + 1]):
                    total += edge_loss[back_edge[back], trial[back_place[back]], level]
                untried[place, level] = total
    return proven
