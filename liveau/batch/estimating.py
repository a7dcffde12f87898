"""The second pass over one piece, and the rows that all pieces leave on disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from liveau.batch.job import Job
from liveau.batch.stitching import Stitched
from liveau.engine.features import Neutral
from liveau.files import written_whole
from liveau.outputs.schema import number_columns, table_rows, with_landmarks
from liveau.pipeline.estimation import estimate_blocks
from liveau.records import Floats, Track, frame_starts, join_tracks
from liveau.sources.footage import Survey

_BLOCK = 256


def estimate_piece(
    job: Job,
    piece: Stitched,
    before: Stitched | None,
    after: Stitched | None,
    neutrals: dict[int, Neutral],
    rate: float,
) -> None:
    """Write the piece's rows, each followed by its frame's duration. Its neighbours hide the seams."""
    settings, step = job.settings(), 1 / rate if rate else 0.0
    lead = join_tracks(list(before.blocks(before.tail))) if before else None
    beyond = next(after.blocks()) if after else None
    estimated = estimate_blocks(piece.blocks(), settings, neutrals, lead, beyond)
    with written_whole(_rows_file(piece)) as partial, partial.open("wb") as file:
        current = next(estimated, None)
        while current:
            (block, values), current = current, next(estimated, None)
            durations = _durations(block, current[0] if current else beyond, step)
            rows, step = table_rows(block, values, settings.model.units), float(durations[-1])
            file.write(np.column_stack([rows, durations])[: piece.own_rows(block)].astype("<f8").tobytes())


def _durations(block: Track, following: Track | None, step: float) -> Floats:
    """How long each row's frame lasts: until the next. The last of all lasts as long as the one before it."""
    starts = frame_starts(block)
    steps = np.diff(np.append(block["time"][starts], [] if following is None else following["time"][0])).clip(0)
    if following is None:
        steps = np.append(steps, steps[-1] if len(steps) else step)
    return steps.repeat(np.diff(starts, append=len(block)))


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
            with _rows_file(piece).open("rb") as file:
                if landmarks:
                    for track in piece.own_blocks():
                        for part in np.split(track, range(_BLOCK, len(track), _BLOCK)):
                            block = np.frombuffer(file.read(8 * width * len(part)), "<f8").reshape(-1, width)
                            yield with_landmarks(block[:, :-1], part["points"], part["visible"]), block[:, -1]
                while content := file.read(8 * width * 8 * _BLOCK):
                    block = np.frombuffer(content, "<f8").reshape(-1, width)
                    yield block[:, :-1], block[:, -1]
