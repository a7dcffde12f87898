"""Results as a CSV file or a data frame."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, TextIO

import numpy as np

from liveau.records import Floats, Result
from liveau.sinks.schema import decimals, number_columns, number_rows

if TYPE_CHECKING:
    import pandas

_BLOCK = 256


def csv_header(units: tuple[str, ...]) -> str:
    return ",".join(["source", *number_columns(units)]) + "\n"


def write_csv_rows(file: TextIO, source: str, results: Iterable[Result], units: tuple[str, ...]) -> None:
    if source.startswith(("=", "+", "-", "@", "\t", "\r")):  # the same path, which no spreadsheet takes for a formula
        source = f"./{source}"
    if set(source) & set(',;"\t\r\n'):
        source = '"' + source.replace('"', '""') + '"'
    template = "".join(f",%.{decimals(column)}f" for column in number_columns(units)) + "\n"
    for rows in _blocks(results, units):
        file.writelines(source + (template % tuple(row)).replace("nan", "") for row in rows.tolist())


def data_frame(source: str, results: Iterable[Result], units: tuple[str, ...]) -> "pandas.DataFrame":
    import pandas

    columns = number_columns(units)
    table = pandas.DataFrame(np.concatenate(list(_blocks(results, units))), columns=columns)
    table = table.astype({column: "Int64" for column in columns if not decimals(column)} | {"frame": "int64"}).copy()
    table.insert(0, "source", source)
    return table


def _blocks(results: Iterable[Result], units: tuple[str, ...]) -> Iterator[Floats]:
    remaining = iter(results)
    while block := list(islice(remaining, _BLOCK)):
        yield number_rows(block, units)
