"""The second pass over one piece, and the rows that all pieces leave on disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from liveau.batch.job import Job
from liveau.batch.stitching import Stitched
from liveau.engine.features import Neutral
from liveau.files import written_whole
from liveau.outputs.schema import number_columns, number_rows, with_landmarks
from liveau.pipeline.recording import MARGIN, estimate_frames
from liveau.records import POINT_COUNT, Floats, Result
from liveau.sources.footage import Survey

_BLOCK = 256
_NO_POINTS = np.zeros((POINT_COUNT, 3), np.float32), np.zeros(POINT_COUNT, bool)


def estimate_piece(
    job: Job,
    piece: Stitched,
    before: Stitched | None,
    after: Stitched | None,
    neutrals: dict[int, Neutral],
    rate: float,
) -> None:
    """Write the piece's rows, each followed by its frame's duration. Its neighbours hide the seams."""
    settings = job.settings()
    lead = list(before.frames(before.tail)) if before else []
    tracked = chain(lead, piece.frames(), islice(after.frames(), MARGIN) if after else ())
    results = islice(estimate_frames(tracked, neutrals.__getitem__, settings), len(lead), None)
    timed = islice(_with_durations(results, 1 / rate if rate else 0.0), piece.count)
    with written_whole(_rows_file(piece)) as partial, partial.open("wb") as file:
        while block := list(islice(timed, _BLOCK)):
            durations = [duration for result, duration in block for _ in range(len(result.faces) or 1)]
            rows = number_rows([result for result, _ in block], settings.model.units)
            file.write(np.column_stack([rows, durations]).astype("<f8").tobytes())


def _with_durations(results: Iterator[Result], step: float) -> Iterator[tuple[Result, float]]:
    """A frame lasts until the next. The last one lasts as long as the one before it."""
    result = next(results)
    for following in results:
        step = max(following.time - result.time, 0.0)
        yield result, step
        result = following
    yield result, step


def _rows_file(piece: Stitched) -> Path:
    return piece.spool.with_suffix(".rows")


@dataclass(frozen=True)
class Measured:
    """A recording after both passes."""

    units: tuple[str, ...]
    survey: Survey
    pieces: list[Stitched]
    frames: int
    start: float
    end: float  # when the last frame ends
    size: tuple[int, int]
    given_neutral: frozenset[int]  # the tracks that it was applied to
    fault: str
    warnings: list[str]

    def blocks(self, *, landmarks: bool = False) -> Iterator[tuple[Floats, Floats]]:
        """The table's numbers, some rows at a time, with each row's duration."""
        width = len(number_columns(self.units)) + 1
        for piece in self.pieces:
            by_frame = ([(face.points, face.visible) for face in frame.faces] for frame in piece.frames())
            marks = (mark for marks in by_frame for mark in marks or [_NO_POINTS])
            with _rows_file(piece).open("rb") as file:
                while content := file.read(8 * width * (_BLOCK if landmarks else 8 * _BLOCK)):
                    block = np.frombuffer(content, "<f8").reshape(-1, width)
                    rows = block[:, :-1]
                    if landmarks:
                        points, visible = map(np.array, zip(*islice(marks, len(rows)), strict=True))
                        rows = with_landmarks(rows, points, visible)
                    yield rows, block[:, -1]
