"""The table of `--markers`: named stretches of each recording, such as trials or conditions."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from liveau.errors import InputError
from liveau.sources.discovery import Recordings
from liveau.sources.tables import SYNONYMS, Warn, meaning_among, read_table

Marker = tuple[str, float, float]  # label, onset, offset

_MEANING = meaning_among(
    {name: SYNONYMS[name] for name in ("source", "start", "end", "duration")}
    | {"label": ("marker", "name", "event", "epoch", "trialtype", "annotation")}
)
_NEEDS = "the columns source, label, onset, and offset or duration"


def read_markers(
    path: Path, recordings: Sequence[Path], rate_of: Callable[[Path], float], warn: Warn
) -> dict[Path, list[Marker]]:
    """Each recording's markers, from a table.

    A row that names a folder marks every recording in it. `rate_of` gives the frame rate, for timecodes.
    """
    table = read_table(path, _MEANING, _is_header, _NEEDS)
    table.warn_of_others(warn)
    known, markers = Recordings(recordings, path.parent), dict[Path, dict[Marker, None]]()
    for row in table:
        for name in ("source", "label"):
            if not row[name]:
                raise row.fault(f"its {name} is empty")
        for recording in known.below(place) if (place := known.place_of(row, warn)) else ():
            onset, offset = row.interval(partial(rate_of, recording))
            if onset == offset:
                raise row.fault("it has no length, so no frame lies in it")
            markers.setdefault(recording, {})[row["label"], onset, offset] = None
    if not markers:
        raise InputError(f"{path} names none of the inputs in its source column")
    return {recording: list(own) for recording, own in markers.items()}


def _is_header(names: set[str]) -> bool:
    return names >= {"source", "label", "start"} and bool(names & {"end", "duration"})
