"""Files in, tables out."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from liveau.choices import MOST_FACES, Method
from liveau.engine.model import Model
from liveau.errors import InputError, OutputError
from liveau.files import written_whole
from liveau.pipeline.recording import estimate_recording, track
from liveau.pipeline.settings import FilePath, Settings
from liveau.records import Result
from liveau.sinks.schema import number_rows, table_columns
from liveau.sinks.table import csv_header, data_frame, write_csv_rows
from liveau.sources.files import read_frames
from liveau.vision.tracker import Tracker

if TYPE_CHECKING:
    import pandas


def annotate(
    source: FilePath,
    *,
    model: Model | FilePath | None = None,
    method: Method = "fused",
    neutral: FilePath | None = None,
    max_faces: int = MOST_FACES,
) -> "pandas.DataFrame":
    """Measure a video or a photo: one row per face per frame. Raises InputError if it cannot be read whole."""
    settings = Settings.load(model, method, neutral, max_faces)
    rows = number_rows(list(measure_file(Path(source), settings)), settings.model.units)
    return data_frame(table_columns(settings.model.units), [(str(source),)] * len(rows), rows)


def measure_file(path: Path, settings: Settings) -> Iterator[Result]:
    return estimate_recording(track(read_frames(path), Tracker(settings.max_faces)), settings)


def write_table(sources: Sequence[Path], target: Path, settings: Settings) -> list[InputError]:
    """One CSV file for all sources. Returns what failed; a damaged source keeps its good frames."""
    units, failures = settings.model.units, []
    if target.exists() and not (target.is_file() and target.read_bytes().startswith(b"source,frame,time,face,")):
        raise OutputError(f"{target} exists and is not a liveau table: name another output")

    def readable(source: Path) -> Iterator[Result]:
        try:
            yield from measure_file(source, settings)
        except InputError as error:
            failures.append(error)

    with written_whole(target) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        header_size = file.write(csv_header(units))
        for source in sources:
            write_csv_rows(file, str(source), readable(source), units)
        if file.tell() == header_size:
            raise failures[0]
    return failures
