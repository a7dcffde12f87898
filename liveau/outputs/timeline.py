"""A recording's intensities over time, drawn in the terminal."""

import numpy as np
import pandas
from rich.console import Console
from rich.table import Table
from rich.text import Text

from liveau.units import DESCRIPTIONS, LEVEL_LETTERS

_BLOCKS, _PLAIN_BLOCKS = " ▁▂▃▄▅▆▇█", " ..::++##"
_LABEL_WIDTH = 38


def print_timeline(console: Console, rows: pandas.DataFrame) -> None:
    """One line per AU of a table of one face: its course, and its highest level."""
    faces, blocks = rows.dropna(subset="face"), _PLAIN_BLOCKS if console.options.ascii_only else _BLOCKS
    width = min(max(console.width - _LABEL_WIDTH, 10), len(faces), 100)
    table = Table("AU", "", f"0 to {rows['time'].max():.0f} s", "peak", box=None, pad_edge=False)
    for unit in (unit for unit in DESCRIPTIONS if unit in faces):
        values, levels = faces[unit].to_numpy(float), faces[f"{unit}_level"].to_numpy(int)
        heights = (round(span.max() / 5 * (len(blocks) - 1)) for span in np.array_split(values, width))
        course = Text("".join(blocks[height] for height in heights), "cyan", no_wrap=True)
        table.add_row(unit, DESCRIPTIONS[unit], course, f"{values.max():.1f} {LEVEL_LETTERS[levels[values.argmax()]]}")
    console.print(table)
