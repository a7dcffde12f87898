"""Tables as CSV, JSON Lines, Parquet or a data frame: writing them, and reading them back."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, TextIO

import numpy as np

from liveau.choices import TABLE_SUFFIXES
from liveau.errors import InputError, OutputError
from liveau.files import writing, written_whole
from liveau.outputs.schema import FRAME, TIME, Columns, number_rows, rounded, seen_intensities, table_columns, values_of
from liveau.records import Floats, Result

if TYPE_CHECKING:
    import pandas

Texts = Sequence[tuple[str, ...]]  # each row's text cells

_BLOCK = 256
_GROUP_CELLS = 4_000_000  # in a Parquet row group, which is held in memory until it is full
_NUMBER = re.compile(r"[-+]\d+([.,]\d+)?")
_READ_ROWS = 2048
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


class RowWriter(Protocol):
    def write_rows(self, texts: Texts, rows: Floats) -> None: ...


class Table:
    """Takes Results. CSV and JSON Lines are on disk when `write` returns; Parquet appears when the table closes."""

    def __init__(self, path: Path, writer: RowWriter, units: tuple[str, ...], inferred: bool) -> None:
        self._path, self._writer, self._units, self._inferred = path, writer, units, inferred

    def write(self, source: str, results: Iterable[Result]) -> None:
        for rows in _blocks(results, self._units):
            shown = rows if self._inferred else without_inferred(rows, self._units)
            with writing(self._path):
                self._writer.write_rows([(source,)] * len(rows), shown)


@contextmanager
def open_table(path: Path, units: tuple[str, ...], *, inferred: bool = False) -> Iterator[Table]:
    """A new table of one row per face per frame, in the format that the suffix names."""
    with writing(path):
        if path.exists():
            raise OutputError(f"{path} exists: name another file")
    with open_rows(path, table_columns(units)) as writer:
        yield Table(path, writer, units, inferred)


@contextmanager
def open_rows(path: Path, columns: Columns, *, header: bool = True) -> Iterator[RowWriter]:
    """A table with any columns. However the block ends, the rows written so far are a readable table."""
    suffix = path.suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise OutputError(f"cannot write {path}: a table's name must end in one of {', '.join(TABLE_SUFFIXES)}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if suffix == ".parquet":
            with closing(_Parquet(path, columns)) as writer:
                yield writer
        else:
            with path.open("w", encoding="utf-8", newline="") as file:
                if header and suffix == ".csv":
                    file.write(_header(columns))
                yield _Lines(file, columns, suffix)


def without_inferred(rows: Floats, units: tuple[str, ...]) -> Floats:
    """A copy of the rows in which the intensity and level of each unit that was not seen are NaN."""
    rows = rows.copy()
    values = values_of(rows, units)  # a view
    np.copyto(values[:, :2], np.nan, where=np.isnan(seen_intensities(rows, units))[:, None])
    return rows


def data_frame(columns: Columns, texts: Texts, rows: Floats) -> "pandas.DataFrame":
    import pandas

    numbers = pandas.DataFrame(rounded(rows, columns), columns=list(columns.numbers))
    whole = {name: "int64" if name == "frame" else "Int64" for name, places in columns.numbers.items() if not places}
    return pandas.concat([pandas.DataFrame(list(texts), columns=list(columns.texts)), numbers.astype(whole)], axis=1)


def read_blocks(path: Path) -> Iterator["pandas.DataFrame"]:
    """One of liveau's tables, some rows at a time."""
    import pandas

    if path.suffix.lower() == ".parquet":
        from pyarrow.parquet import ParquetFile

        with path.open("rb") as file:
            yield from (batch.to_pandas() for batch in ParquetFile(file).iter_batches(_READ_ROWS))
    elif path.suffix.lower() == ".jsonl":
        with path.open(encoding="utf-8") as lines:
            while block := list(islice(lines, _READ_ROWS)):
                yield pandas.DataFrame(map(json.loads, block))
    else:
        titles = list(map(str, pandas.read_csv(path, nrows=0)))
        texts = dict.fromkeys(titles[: titles.index("frame")] if "frame" in titles else (), str)  # so 007 stays 007
        with pandas.read_csv(path, converters=texts, chunksize=_READ_ROWS) as blocks:
            yield from blocks


def as_data_frame(table: "pandas.DataFrame | str | PathLike[str]") -> "pandas.DataFrame":
    """A caller's table of frames, which may be given by its file. Raises InputError if it is no such table."""
    import pandas

    if isinstance(table, str | PathLike):
        try:
            table = pandas.concat(read_blocks(Path(table)), ignore_index=True)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {table} as a table: {getattr(error, 'strerror', error)}") from error
    if not isinstance(table, pandas.DataFrame) or not ({"frame", "time", "face"} <= set(table) and units_of(table)):
        raise InputError("this needs a table of liveau.annotate, with frame, time, face, and each unit's _seen column")
    return table


def units_of(table: "pandas.DataFrame") -> tuple[str, ...]:
    return tuple(str(title) for title in table if f"{title}_seen" in table)


def rows_of(table: "pandas.DataFrame", columns: Sequence[str]) -> Floats:
    """These columns as numbers. An empty cell is NaN, and so is a column that the table lacks."""
    return np.ascontiguousarray(table.reindex(columns=list(columns)).astype(float).to_numpy())


def durations_of(rows: Floats) -> Floats:
    """How long each row's frame lasts: until the next one, or as long as most do if the table lacks the next."""
    frames, firsts, places = np.unique(rows[:, FRAME], return_index=True, return_inverse=True)
    steps, follows = np.diff(rows[firsts, TIME]).clip(0), np.diff(frames) == 1
    steps = np.where(follows, steps, np.median(steps[follows]) if follows.any() else 0.0)
    return np.append(steps, steps[-1:] if len(steps) else 0.0)[places]


def printable(text: str) -> str:
    """Text as valid Unicode, which a table must be and a file name need not be."""
    return text.encode("utf-8", "backslashreplace").decode()


def _header(columns: Columns) -> str:
    return _csv_cells(("",) * len(columns.texts), columns.texts) + ",".join(columns.numbers) + "\n"


def _blocks(results: Iterable[Result], units: tuple[str, ...]) -> Iterator[Floats]:
    remaining = iter(results)
    while block := list(islice(remaining, _BLOCK)):
        yield number_rows(block, units)


class _Lines:
    """CSV or JSON Lines. One template formats all of a row's numbers, each with its own decimals."""

    def __init__(self, file: TextIO, columns: Columns, suffix: str) -> None:
        self._file, self._columns = file, columns
        if suffix == ".csv":
            self._template = ",".join(f"%.{places}f" for places in columns.numbers.values()) + "\n"
            self._start, self._empty = _csv_cells, ("nan", "")
        else:
            self._template = ",".join(f'"{name}":%.{places}f' for name, places in columns.numbers.items()) + "}\n"
            self._start, self._empty = _json_cells, (":nan", ":null")

    def write_rows(self, texts: Texts, rows: Floats) -> None:
        for cells, row in zip(texts, rounded(rows, self._columns), strict=True):
            numbers = self._template % tuple(row.tolist())
            self._file.write(self._start(self._columns.texts, cells) + numbers.replace(*self._empty))
        self._file.flush()


@lru_cache(maxsize=64)
def _csv_cells(names: tuple[str, ...], cells: tuple[str, ...]) -> str:
    line = ""
    for name, cell in zip(names, map(printable, cells), strict=True):
        # No spreadsheet may take it for a formula, and a path stays the same path.
        if cell.startswith(_FORMULA_SIGNS) and not _NUMBER.fullmatch(cell):
            cell = ("./" if name in ("source", "file") else "'") + cell
        line += ('"' + cell.replace('"', '""') + '"' if set(cell) & set(',;"\t\r\n') else cell) + ","
    return line


@lru_cache(maxsize=64)
def _json_cells(names: tuple[str, ...], cells: tuple[str, ...]) -> str:
    return "{" + "".join(
        f"{json.dumps(name)}:{json.dumps(printable(cell))}," for name, cell in zip(names, cells, strict=True)
    )


class _Parquet:
    """A Parquet table. It is unreadable without its footer, so it takes its name only when closed."""

    def __init__(self, path: Path, columns: Columns) -> None:
        import pyarrow

        self._columns = columns
        self._texts: list[tuple[str, ...]] = []
        self._rows = np.empty((_GROUP_CELLS // len(columns.numbers), len(columns.numbers)), order="F")
        self._schema = pyarrow.schema(
            [(name, pyarrow.string()) for name in columns.texts]
            + [(name, pyarrow.float64() if places else pyarrow.int64()) for name, places in columns.numbers.items()]
        )
        with ExitStack() as stack:
            file = stack.enter_context(stack.enter_context(written_whole(path)).open("wb"))
            self._writer = stack.enter_context(_parquet_writer(file, self._schema))
            self._open = stack.pop_all()

    def write_rows(self, texts: Texts, rows: Floats) -> None:
        while len(rows):
            held, count = len(self._texts), min(len(rows), len(self._rows) - len(self._texts))
            self._rows[held : held + count] = rounded(rows[:count], self._columns)
            self._texts += texts[:count]
            texts, rows = texts[count:], rows[count:]
            if len(self._texts) == len(self._rows):
                self._write_group()

    def close(self) -> None:
        with self._open:
            self._write_group()

    def _write_group(self) -> None:
        import pyarrow

        texts, self._texts = self._texts, []
        if texts:
            arrays = [pyarrow.array(list(map(printable, cells))) for cells in zip(*texts, strict=True)]
            arrays += [pyarrow.array(numbers, mask=np.isnan(numbers)) for numbers in self._rows[: len(texts)].T]
            self._writer.write_table(pyarrow.table(arrays, names=self._schema.names).cast(self._schema))


def _parquet_writer(file: BinaryIO, schema: Any) -> Any:
    """A writer that keeps statistics for the first columns only.

    The footer grows in memory with every column of every row group, and statistics would double it.
    """
    from pyarrow.parquet import ParquetWriter

    return ParquetWriter(file, schema, compression="zstd", write_statistics=schema.names[:5])
