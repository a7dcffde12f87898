"""Tables of one format joined end to end, without parsing their numbers again."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from liveau.outputs.table import parquet_writer

Span = tuple[int, int]  # bytes, or Parquet's row groups

_COPY_BYTES = 1 << 20


class Part(NamedTuple):
    path: Path
    span: Span


def whole(path: Path) -> Part:
    """All of a table's rows."""
    if path.suffix.lower() == ".parquet":
        import pyarrow.parquet

        with path.open("rb") as file:
            return Part(path, (0, pyarrow.parquet.read_metadata(file).num_row_groups))
    return Part(path, (len(_header(path)), path.stat().st_size))


def join_tables(parts: Sequence[Part], target: Path) -> list[Span]:
    """Returns where each part now lies in `target`."""
    join = _join_parquet if target.suffix.lower() == ".parquet" else _join_text
    bounds = [join(parts, target)]
    for _, (start, stop) in parts:
        bounds.append(bounds[-1] + stop - start)
    return list(pairwise(bounds))


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline() if path.suffix.lower() == ".csv" else b""


def _join_text(parts: Sequence[Part], target: Path) -> int:
    with target.open("wb") as joined:
        first = joined.write(_header(parts[0].path))
        for path, (start, stop) in parts:
            with path.open("rb") as file:
                file.seek(start)
                for place in range(start, stop, _COPY_BYTES):
                    joined.write(file.read(min(_COPY_BYTES, stop - place)))
    return first


def _join_parquet(parts: Sequence[Part], target: Path) -> int:
    from pyarrow.parquet import ParquetFile

    with target.open("wb") as joined, ExitStack() as writers:
        writer = None
        for path, run in groupby(parts, lambda part: part.path):  # a large table's footer is read once
            with path.open("rb") as file:
                table = ParquetFile(file)
                writer = writer or writers.enter_context(parquet_writer(joined, table.schema_arrow))
                for group in (group for part in run for group in range(*part.span)):
                    writer.write_table(table.read_row_group(group, use_threads=False))
    return 0
