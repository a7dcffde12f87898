"""A model's card, for the terminal and as a page: what it reads, what it has learned, and how it was made."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.markdown import Markdown, TableElement
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from liveau.engine.archive import LANDMARK_SCHEME
from liveau.engine.features import RegionTransform
from liveau.engine.model import Model
from liveau.engine.model_file import PRETRAINED
from liveau.engine.paper_features import Components, Coordinates, PaperTransform, Patterns
from liveau.files import sha256_of
from liveau.outputs import pages
from liveau.text import counted
from liveau.training.figures.facts import prior, strongest_first
from liveau.training.tree import roots_of, unconnected_labels
from liveau.units import Unit

PRETRAINED_CARD = PRETRAINED.with_name("README.md")
_KINDS = {Coordinates: "landmark coordinates", Components: "principal components of shape", Patterns: "LBP components"}
_MOST_TIES = 2
_UNIT_TITLES = "AU", "", "Active", "COR", "Ties"
_UNIT_CAPTION = (
    "Active: the tree's share of frames above level 0. COR: its weight in the fused intensity. "
    "Ties: the strongest pair terms, with their theta."
)


class _FoldedTable(TableElement):
    """A Markdown table whose cells wrap in a narrow terminal, where rich would cut them short."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _Markdown(Markdown):
    elements = Markdown.elements | {"table_open": _FoldedTable}


def model_card(model: Model) -> RenderableType:
    """A model's description, for the terminal.

    The pretrained model's written card comes first. The rest is read from the model itself.
    """
    parts: list[RenderableType] = [_Markdown(written), ""] if (written := _written_card(model)) else []
    parts += [_listed(_contents(model)), ""]
    if model.about:
        parts += [Text("Training", "bold"), Padding.indent(_listed(_flattened(model.about)), 2), ""]
    units = Table(box=None, pad_edge=False, caption=_UNIT_CAPTION, caption_justify="left", padding=(0, 1))
    for title in _UNIT_TITLES:
        units.add_column(title, justify="right" if title in ("Active", "COR") else "left", overflow="fold")
    for row in sorted(_unit_rows(model)):
        units.add_row(*row)
    return Group(*parts, units, *(Text(f"\n{warning}", "yellow") for warning in _warnings(model)))


def write_card_page(path: Path, model: Model, title: str, figures: Sequence[str]) -> None:
    """The same card as a page, with the figures that lie beside it under these names."""
    parts = [pages.notes(_warnings(model)), pages.table((), [*_contents(model), *_flattened(model.about)])]
    parts += [pages.tag("h2", "Action Units"), pages.tag("p", _UNIT_CAPTION, class_="soft")]
    parts += [pages.table(_UNIT_TITLES, sorted(_unit_rows(model))), pages.tag("h2", "Figures")]
    for name in figures:
        shown = name if name.endswith(".pdf") else pages.tag("img", src=pages.link(name), alt=name)
        parts.append(pages.tag("p", pages.tag("a", shown, href=pages.link(name))))
    markdown = MarkdownIt("js-default")
    for rule in "link_open", "link_close":  # its links lead to the manual, which is not beside the page
        markdown.add_render_rule(rule, lambda *_: "")
    pages.write_page(path, title, *parts, pages.Html(markdown.render(_written_card(model))))


def _written_card(model: Model) -> str:
    is_pretrained = model.digest == sha256_of(PRETRAINED) and PRETRAINED_CARD.exists()
    return PRETRAINED_CARD.read_text("utf-8") if is_pretrained else ""


def _warnings(model: Model) -> list[str]:
    loose = " ".join(model.fitted_units[unit] for unit in unconnected_labels(model.tree))
    return [f"The tree ties {loose} to no feature, and predicts a constant."] if loose else []


def _listed(rows: Iterator[tuple[str, str]]) -> Table:
    """A model's notes as a list.

    They come from its file, so they get no markup and no control characters.
    """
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
        yield "Features", f"{transform.feature_count} learned, from {counted(len(transform.regions), 'facial region')}"
    yield "Levels", f"0 to {model.cor.thresholds.shape[1]}"
    yield "COR", f"{counted(len(weights), 'feature')}, {counted(len(model.cor.edges), 'pair term')}"
    sizes = (len(set(roots_of(tree))), "tree"), (len(tree.parents), "hidden node"), (tree.means.shape[1], "state")
    trees, nodes, states = (counted(*size) for size in sizes)
    yield "Latent Trees", f"{counted(len(set(leaves)), 'feature')}, {trees}, {nodes} of {states}"


def _flattened(about: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in about.items():
        name = f"{prefix}{key}".replace("_", " ")
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{name}: ")
        else:
            yield name, ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _unit_rows(model: Model) -> Iterator[tuple[str, ...]]:
    order, active = strongest_first(model.cor.theta), 1 - prior(model.tree).labels[0, :, 0]
    edges, theta = model.cor.edges[order], model.cor.theta[order]
    for index, (unit, share) in enumerate(zip(model.fitted_units, model.fusion.cor_shares, strict=True)):
        ties = [f"{model.fitted_units[edges[e, 1 - side]]} {theta[e]:+.1f}" for e, side in np.argwhere(edges == index)]
        more = f" and {len(ties) - _MOST_TIES} more" if len(ties) > _MOST_TIES else ""
        cells = f"{active[index]:.1%}", f"{share:.0%}", ", ".join(ties[:_MOST_TIES]) + more
        yield unit, Unit.parse(unit).description, *cells
