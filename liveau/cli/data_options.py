"""The options with which `train` and `evaluate` name and read a data set."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from liveau.training.choices import LandmarkSource

if TYPE_CHECKING:
    from liveau.training.jobs import Data

DataArgument = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", readable=False, help="A DISFA, DISFA+ or UNBC-McMaster folder, or a table of labels."
    ),
]
LandmarksOption = Annotated[
    LandmarkSource, typer.Option(case_sensitive=False, help="Use liveau's tracker, or the data set's own landmarks.")
]
CacheOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Keep the tracked faces here, so that the next run need not track.")
]
FirstFrameOption = Annotated[int, typer.Option(min=0, max=1, help="The number of the first frame in a label table.")]
FpsOption = Annotated[
    float | None,
    typer.Option(min=0.01, max=10_000, metavar="RATE", help="The frame rate of a label table's folders of frames."),
]
StructureRowsOption = Annotated[int, typer.Option(min=10, help="How many frames a tree's structure is learned from.")]
SeedOption = Annotated[int, typer.Option(min=0, help="The same seed and data give the same result.")]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, max=1024, help="How many processes work at once. [default: one per core]"),
]


@contextmanager
def opened_data(
    path: Path,
    landmarks: LandmarkSource,
    cache: Path | None,
    first_frame: int,
    fps: float | None,
    jobs: int | None,
    *,
    mirrored: bool,
) -> Iterator["Data"]:
    from liveau.batch.workers import Processes, core_count

    with closing(Processes(jobs or core_count())) as workers:
        from liveau.training.data.loading import Landmarking
        from liveau.training.jobs import Data

        yield Data(path, Landmarking(cache, landmarks == "own", workers), first_frame, fps, mirrored)
