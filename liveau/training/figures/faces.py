"""Faces that the latent tree generates for chosen levels (the LT paper's Fig. 5)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from liveau.engine import tree
from liveau.engine.model import Model
from liveau.records import Floats
from liveau.training.figures.anatomy import Anatomy
from liveau.training.figures.expressions import Expression, parse_expression
from liveau.training.figures.facts import learned_levels
from liveau.training.figures.page import INK, ORANGE, RED, draw_dots, draw_outline, frame_face, panels
from liveau.training.tree import unconnected_labels
from liveau.units import LEVEL_LETTERS, Unit


def generated_features(model: Model, expressions: Sequence[Expression]) -> tuple[Floats, Floats]:
    """The tree's mean features (F,) with every unit at 0, and how each expression changes them (N, F).

    Units that an expression leaves out stay at 0, unless they hang from the same node as a raised one: a jaw that
    drops behind closed lips may be a face that the tree has no state for.

    Where each unit has a tree with its own copy of a feature, the copies are averaged at rest and their changes add up.
    """
    labels, parents = np.zeros((1 + len(expressions), len(model.fitted_units))), model.tree.label_parents
    for row, expression in zip(labels[1:], expressions, strict=True):
        raised = [unit for unit, level in expression.items() if level]
        row[np.isin(parents, parents[raised])] = np.nan
        row[list(expression)] = list(expression.values())
    leaves = model.columns.tree
    means = tree.expected_features(model.tree, np.full((len(labels), len(leaves)), np.nan), labels)
    copies = leaves[:, None] == np.arange(model.transform.feature_count)
    return means[0] @ copies / copies.sum(axis=0).clip(1), (means[1:] - means[0]) @ copies


def faces_figure(model: Model, anatomy: Anatomy, expressions: Sequence[Expression]) -> Figure:
    """Draw the faces that the tree generates. Without `expressions`, each whole unit alone at its highest level."""
    expressions = expressions or [
        parse_expression(unit, model) for unit in sorted(model.units) if not Unit.parse(unit).side
    ]
    caption = (
        "Black: the tree's mean features given every AU at 0. Red: given the levels named. Other AUs stay at 0, "
        f"but for those on the same hidden node, which are free. Nothing is exaggerated. {anatomy.moving} "
        "After Kaltwang et al. 2015, Fig. 5."
    )
    figure, grid = panels("Latent Trees: generated faces", caption, len(expressions), 6, (2.6, 3.0))
    rest, changes = generated_features(model, expressions)
    neutral, segments, known = anatomy.face(rest), anatomy.segments(), ~np.isnan(anatomy.points[:, 0])
    faces = anatomy.face(rest + changes)
    is_texture = ~anatomy.movements.any(axis=(1, 2))
    patches, patch_of = np.unique(anatomy.places[is_texture], axis=0, return_inverse=True)
    for axes, expression, face, change in zip(grid, expressions, faces, changes, strict=True):
        patch_changes = np.sqrt(np.bincount(patch_of.ravel(), change[is_texture] ** 2, len(patches)))
        draw_dots(axes, patches, 120 * patch_changes, color=ORANGE, alpha=0.6)
        for points, colour in (face, RED), (neutral, INK):
            draw_outline(axes, points, segments, color=colour, linewidth=0.9)
            draw_dots(axes, points[known], 200 / known.sum(), color=colour)
        axes.set_title(_title(model, expression), size=9)
        frame_face(axes, np.concatenate([neutral[known], *faces[:, known]]), 3)
    return figure


def _title(model: Model, expression: Expression) -> str:
    levels = {Unit.parse(model.fitted_units[place]): level for place, level in expression.items()}
    levels = {unit.whole if levels.get(unit.mirrored) == level else unit: level for unit, level in levels.items()}
    names = [f"{unit.name} {LEVEL_LETTERS[level] if level else 0}" for unit, level in levels.items()]
    title = "\n".join(" + ".join(names[start : start + 3]) for start in range(0, len(names), 3))
    if set(expression) <= set(unconnected_labels(model.tree)):
        return f"{title}\n(tied to no feature)"
    if not learned_levels(model.tree)[list(expression), list(expression.values())].all():
        return f"{title}\n(too rare in training to draw well)"
    return f"{title}\n{next(iter(levels)).description if len(names) == 1 else ''}"
