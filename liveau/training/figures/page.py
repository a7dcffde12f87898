"""What all figures share: colours, a title and a caption, and a face's outline."""

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from liveau.records import Floats, Integers

INK, SOFT, FAINT = "#1c2430", "#5d6878", "#c3c9d2"
BLUE, RED, TEAL, ORANGE = "#2166ac", "#c5283d", "#0e8f80", "#f0a35e"

_NARROWEST = 8.0  # inches, like the other lengths
_TITLE_HEIGHT, _LINE_HEIGHT, _MARGIN = 0.55, 0.18, 0.2
_LETTERS_PER_INCH = 14


def page(title: str, caption: str, width: float, height: float) -> Figure:
    """A figure with this much room for its axes."""
    width = max(width, _NARROWEST)
    lines = textwrap.wrap(caption, int(_LETTERS_PER_INCH * (width - 2 * _MARGIN)))
    below = _MARGIN + _LINE_HEIGHT * len(lines)
    total = below + height + _TITLE_HEIGHT
    figure = Figure((width, total))
    figure.set_layout_engine("constrained", rect=(0.01, below / total, 0.98, height / total))
    inches = figure.dpi_scale_trans
    figure.text(_MARGIN, total - _MARGIN, title, va="top", size=14, weight="bold", color=INK, transform=inches)
    figure.text(_MARGIN, _MARGIN / 2, "\n".join(lines), va="bottom", size=9, color=SOFT, transform=inches)
    return figure


def panels(
    title: str, caption: str, count: int, most_columns: int, size: tuple[float, float]
) -> tuple[Figure, list[Axes]]:
    """A page of `count` axes, each of `size` or somewhat larger where a few would leave the page empty."""
    rows = -(-count // most_columns)
    columns = -(-count // rows)
    zoom = min(max(_NARROWEST / (columns * size[0]), 1), 1.8)
    figure = page(title, caption, columns * size[0], rows * size[1] * zoom)
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def draw_outline(axes: Axes, points: Floats, segments: Integers, **style: Any) -> None:
    axes.add_collection(LineCollection(list(points[segments]), capstyle="round", **style))


def draw_dots(axes: Axes, points: Floats, area: Floats | float, **style: Any) -> None:
    axes.scatter(points[:, 0], points[:, 1], area, **{"linewidths": 0, "zorder": 2, **style})


def frame_face(axes: Axes, points: Floats, margin: float) -> None:
    """Show these (N, 2) points as in a picture, with y downwards."""
    (left, top), (right, bottom) = points.min(axis=0) - margin, points.max(axis=0) + margin
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    axes.set_axis_off()
