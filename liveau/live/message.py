"""What every live sink receives, and its one wire format. docs/messages.md is the reference."""

import json
import math
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from liveau.outputs.schema import decimals, number_columns, number_rows
from liveau.records import Image, Result

VERSION = 1  # rises when a field is removed or changes its meaning; new fields may come at any time
_FACE_START = 2  # a row begins with `frame` and `time`


@dataclass
class LiveResult(Result):
    """A Result with its picture and its moment. `frame` counts the source's frames, so dropped ones leave a gap."""

    source: str
    units: tuple[str, ...] = field(repr=False)
    image: Image = field(repr=False)
    clock: float = field(repr=False)  # the moment of capture, as `time.perf_counter` counts
    captured: float  # the same moment in Unix time
    delay: float  # seconds from capture until this result was ready

    @cached_property
    def rows(self) -> list[list[float]]:
        """This frame's rows of the table, without `source`."""
        rows: list[list[float]] = number_rows([self], self.units).tolist()
        return rows

    @cached_property
    def message(self) -> dict[str, Any]:
        """What the publishers send."""
        columns = _face_columns(self.units)
        faces = [
            {
                name: kind(value) if math.isfinite(value) else None
                for (name, kind), value in zip(columns, row[_FACE_START:], strict=True)
            }
            for row in self.rows[: len(self.faces)]
        ]
        return {
            "version": VERSION,
            "source": self.source,
            "frame": self.frame,
            "time": self.rows[0][1],
            "captured": round(self.captured, 6),
            "delay": round(self.delay, 6),
            "size": [self.image.shape[1], self.image.shape[0]],
            "faces": faces,
        }

    @cached_property
    def json(self) -> str:
        """The message on one line, in ASCII."""
        return json.dumps(self.message, separators=(",", ":"))


@cache
def _face_columns(units: tuple[str, ...]) -> list[tuple[str, type[int] | type[float]]]:
    return [(name, float if decimals(name) else int) for name in number_columns(units)[_FACE_START:]]
