"""A table's intensities over time: as a figure, and drawn in the terminal."""

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas

from liveau.errors import InputError
from liveau.outputs.table import as_data_frame, durations_of, rows_of, units_of
from liveau.records import Floats
from liveau.units import LEVEL_LETTERS, SEEN_THRESHOLD, Unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from rich.console import Console

_SEEN, _HIDDEN, _ABSENT = "#0e8f80", "#f0923d", "#98a1ae"  # as in the report
_MOST_FACES = 6
_BLOCKS, _PLAIN_BLOCKS = " ▁▂▃▄▅▆▇█", " ..::++##"
_LABEL_WIDTH = 38


def plot(table: pandas.DataFrame | str | PathLike[str], units: Iterable[str] | str | None = None) -> "Figure":
    """Draw a table of `annotate`, or its file: a row for each unit and a column for each face.

    `units` are names such as "AU12" or "AU12_left", by default all but the sides. Orange marks where a unit was
    hidden, and grey where the face was not found. Returns the matplotlib figure.
    """
    from matplotlib import pyplot

    table = as_data_frame(table)
    shown = _chosen(units_of(table), units)
    recordings = table.groupby("source", sort=False) if "source" in table else [("", table)]
    faces = [(source, face, own) for source, own in recordings for face in own["face"].dropna().unique()]
    if not 0 < len(faces) <= _MOST_FACES:
        advice = ": choose some rows, as in table[table.source == name]" * bool(faces)
        raise InputError(f"a plot shows 1 to {_MOST_FACES} faces, and the table has {len(faces)}{advice}")
    size = min(3 + 6 * len(faces), 20), 1.1 + 0.45 * len(shown)
    figure, grid = pyplot.subplots(
        len(shown), len(faces), figsize=size, sharex="col", sharey=True, squeeze=False, layout="constrained"
    )
    for column, (source, face, own) in zip(grid.T, faces, strict=True):
        frames = own.drop_duplicates("frame").sort_values("frame")
        rows = own[own["face"].eq(face).fillna(False)].drop_duplicates("frame").set_index("frame")
        times = rows_of(frames, ["frame", "time"])
        edges = np.append(times[:, 1], times[-1, 1] + (durations_of(times)[-1] or 1))
        for axes, unit in zip(column, shown, strict=True):
            _draw(axes, edges, *rows_of(rows.reindex(frames["frame"]), [unit.name, f"{unit.name}_seen"]).T)
        column[0].set_title(f"{source}, face {face:.0f}".lstrip(", "), fontsize=10, parse_math=False)
        column[-1].set_xlabel("time (s)")
    for axes, unit in zip(grid[:, 0], shown, strict=True):
        axes.set_ylabel(f"{unit.name}\n{unit.whole.description}", rotation=0, ha="right", va="center", fontsize=8)
    return figure


def _chosen(known: tuple[str, ...], names: Iterable[str] | str | None) -> list[Unit]:
    if names is None:
        return [unit for unit in map(Unit.parse, sorted(known)) if not unit.side]
    chosen = [Unit.parse(str(name)) for name in ([names] if isinstance(names, str) else names)]
    if unknown := [unit.name for unit in chosen if unit.name not in known]:
        raise InputError(f"the table has no {unknown[0]}, only {' '.join(known)}")
    return chosen


def _draw(axes: "Axes", edges: Floats, intensities: Floats, seen: Floats) -> None:
    for gap, colour in (np.isnan(seen), _ABSENT), (seen < SEEN_THRESHOLD, _HIDDEN):
        starts, stops = edges[np.flatnonzero(np.diff(gap, prepend=False, append=False))].reshape(-1, 2).T
        # The outline keeps a gap of one frame in sight.
        axes.broken_barh(list(zip(starts, stops - starts, strict=True)), (0, 5), color=colour, linewidth=0.5, alpha=0.6)
    values = np.where(seen >= SEEN_THRESHOLD, intensities, 0)
    axes.fill_between(edges, np.append(values, 0), step="post", color=_SEEN, linewidth=0)
    axes.set(xlim=edges[[0, -1]], ylim=(0, 5), yticks=[0, 5])
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def print_timeline(console: "Console", rows: pandas.DataFrame) -> None:
    """One line per AU of a table of one face: its course, and its highest level."""
    from rich.table import Table
    from rich.text import Text

    faces, blocks = rows.dropna(subset="face"), _PLAIN_BLOCKS if console.options.ascii_only else _BLOCKS
    width = min(max(console.width - _LABEL_WIDTH, 10), len(faces), 100)
    table = Table("AU", "", f"0 to {rows['time'].max():.0f} s", "peak", box=None, pad_edge=False)
    for unit in _chosen(units_of(rows), None):
        values, levels = np.nan_to_num(rows_of(faces, [unit.name, f"{unit.name}_level"])).T
        heights = (round(span.max() / 5 * (len(blocks) - 1)) for span in np.array_split(values, width))
        course = Text("".join(blocks[height] for height in heights), "cyan", no_wrap=True)
        peak = f"{values.max():.1f} {LEVEL_LETTERS[int(levels[values.argmax()])]}"
        table.add_row(unit.name, unit.description, course, peak)
    console.print(table)
