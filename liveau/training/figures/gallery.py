"""Every figure of a model, as files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib import style
from matplotlib.figure import Figure

from liveau.engine.model import Model
from liveau.files import written_whole
from liveau.training.figures.anatomy import anatomy_of
from liveau.training.figures.copulas import graph_figure, tables_figure, thresholds_figure
from liveau.training.figures.expressions import Expression
from liveau.training.figures.faces import faces_figure
from liveau.training.figures.structure import structure_figure

# Every model gets all five, so that a folder never mixes the figures of two.
NAMES = "cor-graph", "cor-tables", "cor-thresholds", "lt-structure", "lt-faces"
_DOTS_PER_INCH = 130


def write_figures(model: Model, expressions: Sequence[Expression], paths: Sequence[Path]) -> None:
    """Draw and save a model's figures. One path for each of `NAMES`. Its suffix gives the format."""
    with style.context("default"):  # a user's matplotlibrc could turn the page black, or ask for LaTeX
        for path, figure in zip(paths, _figures(model, expressions), strict=True):
            with written_whole(path) as partial:
                figure.savefig(partial, format=path.suffix[1:], dpi=_DOTS_PER_INCH)


def _figures(model: Model, expressions: Sequence[Expression]) -> Iterator[Figure]:
    yield graph_figure(model)
    yield tables_figure(model)
    yield thresholds_figure(model)
    anatomy = anatomy_of(model)
    yield structure_figure(model, anatomy)
    yield faces_figure(model, anatomy, expressions)
