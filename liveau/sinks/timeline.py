"""A recording's intensities over time, drawn in the terminal."""

from collections.abc import Sequence

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from liveau.records import Result
from liveau.units import DESCRIPTIONS, LEVEL_LETTERS

_BLOCKS, _PLAIN_BLOCKS = " ▁▂▃▄▅▆▇█", " ..::++##"
_LABEL_WIDTH = 38


def print_timeline(console: Console, results: Sequence[Result]) -> None:
    """One line per AU of each frame's first face: its course, and its highest level."""
    faces = [result.faces[0] for result in results if result.faces]
    values = np.array([face.values for face in faces])
    blocks = _PLAIN_BLOCKS if console.options.ascii_only else _BLOCKS
    spans = np.array_split(values[:, 0], min(max(console.width - _LABEL_WIDTH, 10), len(faces), 100))
    heights = (np.array([span.max(0) for span in spans]) / 5 * (len(blocks) - 1)).round().astype(int)
    table = Table("AU", "", f"0 to {results[-1].time:.0f} s", "peak", box=None, pad_edge=False)
    for column, unit in enumerate(faces[0].units):
        course = Text("".join(blocks[height] for height in heights[:, column]), "cyan", no_wrap=True)
        peak = values[values[:, 0, column].argmax(), :, column]
        table.add_row(unit, DESCRIPTIONS.get(unit, ""), course, f"{peak[0]:.1f} {LEVEL_LETTERS[int(peak[1])]}")
    console.print(table)
