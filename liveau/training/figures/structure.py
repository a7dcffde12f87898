"""The latent tree, laid over the face and as an indented list."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import rel_entr

from liveau.engine.model import Model
from liveau.engine.paper_features import REFERENCE_SHAPE
from liveau.engine.tree.parameters import ROOT, TreeParameters
from liveau.records import Flags, Floats, Integers
from liveau.training.figures.anatomy import Anatomy
from liveau.training.figures.facts import prior, short_names
from liveau.training.figures.page import BLUE, FAINT, INK, SOFT, TEAL, draw_dots, draw_outline, frame_face, page, panels
from liveau.training.tree import roots_of

_TITLE = "Latent Trees: structure"
_CENTRE, _RING_RADIUS = np.ptp(REFERENCE_SHAPE, axis=0) / 2, 66.0
_ASIDE = _CENTRE * [1, -0.25]  # above the brows
_LATTICE_STEP = 2.0
_NODE_ROOM = 5.0, 9.0  # between two numbered nodes: the least, and the most where there are few
_ROW_HEIGHT = 0.2  # inches
_TAG = {"boxstyle": "round,pad=0.25", "facecolor": BLUE, "edgecolor": "none"}


def structure_figure(model: Model, anatomy: Anatomy) -> Figure:
    """One face for the whole forest. Where its trees each have their own copy of the features, a face per tree."""
    leaves, roots = model.columns.tree, roots_of(model.tree)
    caption = (
        "Green dots are features, blue tags AUs and circles hidden nodes. An edge between hidden nodes is as wide as "
        f"their mutual information. {anatomy.placing} A hidden node lies near its neighbours in the tree."
    )
    if len(np.unique(leaves)) < len(leaves):
        labelled = list(dict.fromkeys(roots[model.tree.label_parents]))
        figure, grid = panels(_TITLE, f"{caption} Trees without an AU are left out.", len(labelled), 4, (3.6, 3.6))
        for axes, root in zip(grid, labelled, strict=True):
            _draw_on_face(axes, model, anatomy, roots == root, numbered=False)
        return figure
    figure = page(_TITLE, f"{caption} The list gives each node's leaves.", 15, max(8, _ROW_HEIGHT * len(roots)))
    face, listing = figure.subplots(1, 2, width_ratios=[8, 7])
    _draw_on_face(face, model, anatomy, np.ones(len(roots), bool), numbered=True)
    _draw_list(listing, model, anatomy)
    return figure


def mutual_information(tree: TreeParameters) -> Floats:
    """(H,) nats between each hidden node and its parent; 0 at a root."""
    states = prior(tree).nodes[0]
    by_parent_state = rel_entr(tree.transitions, states[:, None]).sum(axis=2)
    return np.where(tree.parents == ROOT, 0.0, (states[tree.parents] * by_parent_state).sum(axis=1))


def _depth_first(tree: TreeParameters, parent: int = ROOT, depth: int = 0) -> Iterator[tuple[int, int]]:
    """Each hidden node and its depth."""
    for node in np.flatnonzero(tree.parents == parent).tolist():
        yield node, depth
        yield from _depth_first(tree, node, depth + 1)


def _node_places(tree: TreeParameters, leaf_places: Floats, shown: Flags, room: float) -> Floats:
    """(H, 2). Every edge is a spring, and each node then takes the nearest spot with `room` around it."""
    count = len(tree.parents)
    links = np.zeros((count, count))
    children = np.flatnonzero(tree.parents != ROOT)
    links[children, tree.parents[children]] = links[tree.parents[children], children] = 0.3
    # A faint pull settles a tree that has no feature, off the face.
    pulls, targets = np.bincount(tree.feature_parents, minlength=count) + 1e-3, np.tile(1e-3 * _ASIDE, (count, 1))
    np.add.at(targets, tree.feature_parents, leaf_places)
    places = np.linalg.solve(np.diag(pulls + links.sum(axis=1)) - links, targets)

    steps = np.arange(-_RING_RADIUS, _RING_RADIUS, _LATTICE_STEP)
    spots = _CENTRE + np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
    crowding = 1.0 * (cdist(spots, leaf_places).min(axis=1) < room / 2)
    for node in np.flatnonzero(shown):
        places[node] = spots[np.argmin(np.linalg.norm(spots - places[node], axis=1) + 2 * room * crowding)]
        crowding += 10 * (np.linalg.norm(spots - places[node], axis=1) < room)
    return places


def _tag_places(parents: Floats) -> Floats:
    """Spots on a ring around the face, so that the lines to these places are short and never cross."""
    angles = np.linspace(0, 2 * np.pi, max(28, len(parents)), endpoint=False)
    ring = _CENTRE + _RING_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(ring[linear_sum_assignment(cdist(parents, ring))[1]])


def _draw_on_face(axes: Axes, model: Model, anatomy: Anatomy, shown: Flags, *, numbered: bool) -> None:
    """Draw trees over the face. `shown` (H,) marks whole trees."""
    tree, leaf_places, size = model.tree, anatomy.places[model.columns.tree], 1.0 if numbered else 0.4
    nodes = _node_places(tree, leaf_places, shown, size * np.clip(36 / np.sqrt(shown.sum()), *_NODE_ROOM))
    draw_outline(axes, anatomy.points, anatomy.segments(), color=FAINT, linewidth=1.5, zorder=0)

    def join(starts: Floats, parents: Integers, **style: object) -> None:
        ends = np.arange(2 * len(starts)).reshape(2, -1).T
        draw_outline(axes, np.concatenate([starts, nodes[parents]]), ends, zorder=1, **style)

    features, units = shown[tree.feature_parents], np.flatnonzero(shown[tree.label_parents])
    children, tags = shown & (tree.parents != ROOT), _tag_places(nodes[tree.label_parents[units]])
    widths = size * (0.6 + 2.5 * mutual_information(tree)[children])
    join(leaf_places[features], tree.feature_parents[features], color=TEAL, linewidth=0.9 * size)
    join(tags, tree.label_parents[units], color=BLUE, linewidth=0.7, linestyle=":")
    join(nodes[children], tree.parents[children], color=INK, linewidth=widths)
    draw_dots(axes, leaf_places[features], 22 * size, color=TEAL)
    draw_dots(axes, nodes[shown], 190 * size**2.5, color="white", edgecolors=INK, linewidths=1)
    for unit, (x, y) in zip(units, tags, strict=True):
        axes.text(x, y, short_names(model)[unit], ha="center", va="center", size=9, color="white", bbox=_TAG)
    for number, (node, _) in enumerate(_depth_first(tree) if numbered else (), 1):
        axes.text(nodes[node, 0], nodes[node, 1], str(number), ha="center", va="center_baseline", size=7, color=INK)
    frame_face(axes, _CENTRE[None], _RING_RADIUS + 8)


def _draw_list(axes: Axes, model: Model, anatomy: Anatomy) -> None:
    tree, leaves, widths = model.tree, model.columns.tree, 0.6 + 2.5 * mutual_information(model.tree)
    places = {node: (depth, row) for row, (node, depth) in enumerate(_depth_first(tree))}
    for node, (depth, row) in places.items():
        if tree.parents[node] != ROOT:
            above = places[tree.parents[node]][1]
            axes.plot([depth - 1, depth - 1], [above, row], color=FAINT, linewidth=1, zorder=0)
            axes.plot(
                [depth - 1, depth], [row, row], color=INK, linewidth=widths[node], solid_capstyle="butt", zorder=1
            )
        axes.text(depth, row, str(row + 1), ha="center", va="center_baseline", size=7, color=INK)
        units = "".join(f"{short_names(model)[unit]}  " for unit in np.flatnonzero(tree.label_parents == node))
        counts = Counter(anatomy.names[feature] for feature in leaves[tree.feature_parents == node])
        features = ", ".join(name if count == 1 else f"{name} ({count})" for name, count in counts.most_common())
        beside: dict[str, Any] = {"textcoords": "offset points", "va": "center", "size": 9}
        tags = axes.annotate(units or " ", (depth, row), (11, 0), color=BLUE, weight="bold", **beside)
        axes.annotate(features, (1, 0.5), (0, 0), xycoords=tags, color=SOFT, **beside)
    depths, rows = np.transpose(list(places.values()))
    axes.scatter(depths, rows, s=150, color="white", edgecolors=INK, zorder=2)
    spare = max(24 - len(places), 0) / 2
    axes.set(xlim=(-1, max(2.5 * depths.max(), 18)), ylim=(len(places) + spare, -1 - spare))
    axes.set_axis_off()
