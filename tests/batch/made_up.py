"""Rows as a model with sides would give them, made up so that tests can have hours of them."""

import numpy as np

from liveau.batch.exporting import _write_report
from liveau.batch.store import Entry, Rows
from liveau.outputs.schema import BOX, FACE, FRAME, TIME, number_columns, values_of
from liveau.units import DESCRIPTIONS

SIDED = [f"AU{n:02}_{side}" for n in (1, 2, 4, 5, 6, 7, 10, 12, 14, 15, 20, 43) for side in ("left", "right")]
UNITS = (*(unit for unit in DESCRIPTIONS if unit != "AU16"), *SIDED)


def blank_rows(frames, faces=1, units=UNITS, rate=30):
    """Faces at rest and wholly seen, and a view of their (rows, 4, units) values."""
    rows = np.zeros((frames * faces, len(number_columns(units))))
    rows[:, FRAME], rows[:, FACE], rows[:, BOX] = np.arange(frames).repeat(faces), np.tile(range(faces), frames), 200
    rows[:, TIME] = (rows[:, FRAME] / rate).round(6)
    values = values_of(rows, units)
    values[:, 3] = 1
    return rows, values


def lively_blocks(frames, faces, seed=0):
    """Each unit jitters, and is active for a second or two about every quarter of a minute."""
    random = np.random.default_rng(seed)
    for first in range(0, frames, 1800):
        rows, values = blank_rows(1800, faces)
        rows[:, FRAME] += first
        rows[:, TIME] = (rows[:, FRAME] / 30).round(6)
        centres, widths, peaks = (
            random.uniform(*span, (4, 1, faces, len(UNITS))) for span in ((0, 1800), (8, 30), (1, 4))
        )
        bumps = (peaks * np.exp(-(((np.arange(1800)[:, None, None] - centres) / widths) ** 2))).max(0)
        values[:, 0] = (bumps + random.normal(0.15, 0.08, bumps.shape)).reshape(len(rows), -1).clip(0, 5).round(3)
        values[:, 1] = values[:, 0].round()
        yield rows


def write_report_of(path, blocks, markers=()):
    settings = {"liveau": "0", "model_sha256": "made up", "method": "fused"}
    entry = Entry(path.stem, path.stem, "none.mp4", units=UNITS, settings=settings, markers=list(markers))
    known = {face: {"neutral_given": 0} for face in range(9)}
    entry = Rows(path.parent, entry).write([], ((rows, np.full(len(rows), 1 / 30)) for rows in blocks), known)
    _write_report(Rows(path.parent, entry), "", {}, path)
    return Rows(path.parent, entry).findings()[1]
