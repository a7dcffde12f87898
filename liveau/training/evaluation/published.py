"""The figures that the papers print, for a data set that is theirs."""

import csv
from pathlib import Path

from liveau.training.choices import FeatureKind, ProtocolName
from liveau.training.data.dataset import DataSet

# By metric, method and condition, then by unit or "mean".
Published = dict[tuple[str, str, str], dict[str, float]]

_TABLE = Path(__file__).with_name("published.csv")
_SIZES = {"DISFA": (27, 130_754), "UNBC-McMaster": (25, 48_398)}  # subjects and frames
_SIZE_TOLERANCE = 0.01


def is_original(dataset: DataSet) -> bool:
    """Whether it has the layout and the size of a set that the papers use. Anything can be laid out like one."""
    subjects, frames = _SIZES.get(dataset.layout, (0, 0))
    coded = sum(len(recording.coding.lines) for recording in dataset.recordings)
    people = {recording.subject for recording in dataset.recordings}
    return len(people) == subjects and abs(coded - frames) <= _SIZE_TOLERANCE * frames


def published_figures(protocol: ProtocolName, dataset: DataSet, features: FeatureKind) -> Published:
    if not is_original(dataset):
        return {}
    with _TABLE.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return {
        (row["metric"], row["method"], row["condition"]): {
            name: float(row[name]) for name in (*dataset.units, "mean") if row[name]
        }
        for row in rows
        if (row["protocol"], row["data"], row["features"]) == (protocol, dataset.layout, features)
    }
