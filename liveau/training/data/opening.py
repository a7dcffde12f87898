"""Which kind of data set a path holds."""

import os
from dataclasses import replace
from pathlib import Path

from liveau.errors import InputError
from liveau.sources.tables import WORKBOOK_SUFFIXES, Warn
from liveau.training.data.dataset import DataSet
from liveau.training.data.disfa import read_disfa, read_disfa_plus
from liveau.training.data.label_table import read_label_table
from liveau.training.data.layouts import children, unpacked
from liveau.training.data.unbc import read_unbc
from liveau.units import Unit

_TABLE_SUFFIXES = {".csv", ".tsv", *WORKBOOK_SUFFIXES}


def open_dataset(
    path: Path, warn: Warn, *, first_frame: int = 0, rate: float | None = None, mirrored: bool = False
) -> DataSet:
    """Read and check the labels of a published set's folder, of a label table, or of the folder that holds one.

    In `mirrored` pictures, what is coded on the person's left shows where a model sees their right.
    """
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where a folder above is closed to us
        for read in read_disfa, read_disfa_plus, read_unbc:
            if dataset := read(unpacked(path)):
                return dataset
        path = _only_table(path)
    dataset = read_label_table(path, warn, first_frame=first_frame, rate=rate)
    return replace(dataset, units=tuple(Unit.parse(u).mirrored.name for u in dataset.units)) if mirrored else dataset


def _only_table(folder: Path) -> Path:
    tables = [path for path in children(folder) if path.suffix.lower() in _TABLE_SUFFIXES]
    tables = [path for path in tables if not path.name.startswith("~$")]  # Excel's mark on a workbook that is open
    tables = [path for path in tables if path.stem.lower() == "labels"] or tables
    if len(tables) > 1:
        raise InputError(f"{folder} holds several tables: name the one with the labels, such as {tables[0]}")
    if not tables:
        raise InputError(
            f"{folder} is no data set: it needs a label table (CSV or .xlsx), or the folder ActionUnit_Labels (DISFA), "
            "Labels (DISFA+) or Frame_Labels (UNBC-McMaster)"
        )
    return tables[0]
