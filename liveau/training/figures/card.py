"""A model's card for the terminal: what it reads, what it has learned, and how it was made."""

from collections.abc import Iterator, Mapping

import numpy as np
from rich.console import Group, RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from liveau.engine.archive import LANDMARK_SCHEME
from liveau.engine.features import RegionTransform
from liveau.engine.model import Model
from liveau.engine.model_file import PRETRAINED
from liveau.engine.paper_features import Components, Coordinates, PaperTransform, Patterns
from liveau.files import sha256_of
from liveau.training.figures.facts import prior, strongest_first
from liveau.training.tree import roots_of, unconnected_labels
from liveau.units import Unit

PRETRAINED_CARD = PRETRAINED.with_name("README.md")
_KINDS = {Coordinates: "landmark coordinates", Components: "principal components of shape", Patterns: "LBP components"}
_MOST_TIES = 2


def model_card(model: Model) -> RenderableType:
    """The pretrained model's written card comes first. The rest is read from the model itself."""
    parts: list[RenderableType] = []
    if model.digest == sha256_of(PRETRAINED) and PRETRAINED_CARD.exists():
        parts += [Markdown(PRETRAINED_CARD.read_text("utf-8")), ""]
    parts += [_listed(_contents(model)), ""]
    if model.about:
        parts += [Text("Training", "bold"), Padding.indent(_listed(_flattened(model.about)), 2), ""]
    parts.append(_units(model))
    if loose := [model.fitted_units[unit] for unit in unconnected_labels(model.tree)]:
        parts.append(Text(f"\nThe tree ties {' '.join(loose)} to no feature, and predicts a constant.", "yellow"))
    return Group(*parts)


def _listed(rows: Iterator[tuple[str, str]]) -> Table:
    """A model's notes come from its file, so they get no markup and no control characters."""
    table = Table.grid(Column(style="bold", overflow="fold"), Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        table.add_row(*(Text(cell if cell.isprintable() else ascii(cell)) for cell in row))
    return table


def _contents(model: Model) -> Iterator[tuple[str, str]]:
    transform, (weights, leaves), tree = model.transform, model.columns, model.tree
    yield "SHA-256", model.digest
    yield "Landmarks", transform.scheme + ("" if transform.scheme == LANDMARK_SCHEME else ", so it cannot read video")
    if isinstance(transform, PaperTransform):
        yield "Features", ", ".join(f"{block.feature_count} {_KINDS[type(block)]}" for block in transform.blocks)
    elif isinstance(transform, RegionTransform):
        yield "Features", f"{transform.feature_count} learned, from {_counted(len(transform.regions), 'facial region')}"
    yield "Levels", f"0 to {model.cor.thresholds.shape[1]}"
    yield "COR", f"{_counted(len(weights), 'feature')}, {_counted(len(model.cor.edges), 'pair term')}"
    sizes = (len(set(roots_of(tree))), "tree"), (len(tree.parents), "hidden node"), (tree.means.shape[1], "state")
    trees, nodes, states = (_counted(*size) for size in sizes)
    yield "Latent Trees", f"{_counted(len(set(leaves)), 'feature')}, {trees}, {nodes} of {states}"


def _flattened(about: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in about.items():
        name = f"{prefix}{key}".replace("_", " ")
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{name}: ")
        else:
            yield name, ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _units(model: Model) -> Table:
    caption = (
        "Active: the tree's share of frames above level 0. COR: its weight in the fused intensity. "
        "Ties: the strongest pair terms, with their theta."
    )
    table = Table("AU", "", box=None, pad_edge=False, caption=caption, caption_justify="left", padding=(0, 1))
    for name in "Active", "COR":
        table.add_column(name, justify="right")
    table.add_column("Ties")
    order, active = strongest_first(model.cor.theta), 1 - prior(model.tree).labels[0, :, 0]
    edges, theta = model.cor.edges[order], model.cor.theta[order]
    for index, (unit, share) in enumerate(zip(model.fitted_units, model.fusion.cor_shares, strict=True)):
        ties = [f"{model.fitted_units[edges[e, 1 - side]]} {theta[e]:+.1f}" for e, side in np.argwhere(edges == index)]
        more = f" and {len(ties) - _MOST_TIES} more" if len(ties) > _MOST_TIES else ""
        cells = f"{active[index]:.1%}", f"{share:.0%}", ", ".join(ties[:_MOST_TIES]) + more
        table.add_row(unit, Unit.parse(unit).description, *cells)
    return table


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
