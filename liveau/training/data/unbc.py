"""The UNBC-McMaster Shoulder Pain archive as it is distributed: a picture, a label file and landmarks per frame."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from liveau.engine.paper_features import AAM_SCHEME, MESH_66
from liveau.errors import InputError
from liveau.records import Floats, Floats32
from liveau.sources.files import is_photo
from liveau.sources.footage import Footage
from liveau.sources.tables import read_text
from liveau.training.data.coding import Coding, read_coded_level
from liveau.training.data.dataset import DataSet, Recording
from liveau.training.data.layouts import children, folders, stacked_points, unpacked
from liveau.units import LEVEL_COUNT, unit_name

UNBC_UNITS = (4, 6, 7, 9, 10, 12, 20, 25, 26, 43)
_EYES_CLOSED = 43
_RATE = 25.0
_LABEL_ENDING = "_facs.txt"


def read_unbc(root: Path) -> DataSet | None:
    recordings = []
    for subject in folders(unpacked(root / "Frame_Labels") / "FACS"):
        for sequence in folders(subject):
            files = [path for path in children(sequence) if path.name.endswith(_LABEL_ENDING)]
            if not files:
                continue
            name, stems = f"{subject.name}/{sequence.name}", [path.name.removesuffix(_LABEL_ENDING) for path in files]
            coding = Coding.of_every_frame(sequence, np.array([_read_frame(path) for path in files]))
            images, landmarks = (unpacked(root / kind) / name for kind in ("Images", "AAM_landmarks"))
            points = partial(_points, landmarks, stems) if landmarks.is_dir() else None
            recordings.append(Recording(name, subject.name, coding, _footage(images, stems, sequence), points))
    dataset = DataSet(root, "UNBC-McMaster", tuple(map(unit_name, UNBC_UNITS)), recordings, AAM_SCHEME)
    return replace(dataset, binary_units=(unit_name(_EYES_CLOSED),)) if recordings else None


def _read_frame(path: Path) -> Floats:
    """Read one frame's labels.

    A line per active AU: its number, its level and two numbers that we do not use. Other AUs are left out.
    """
    levels = np.zeros(len(UNBC_UNITS))
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            first, level, *_ = line.split()
            unit = float(first)
        except ValueError as error:
            raise InputError(f"{place}: it must begin with an AU's number and its level") from error
        if unit in UNBC_UNITS:
            found = LEVEL_COUNT - 1 if unit == _EYES_CLOSED else read_coded_level(level, place, unit_name(int(unit)))
            levels[UNBC_UNITS.index(int(unit))] = found
    return levels


def _footage(folder: Path, stems: list[str], labels: Path) -> Footage | None:
    pictures = {path.stem: path.name for path in children(folder) if is_photo(path)}
    if pictures and (odd := pictures.keys() ^ set(stems)):
        raise InputError(f"{labels} labels {len(stems)} frames and {folder} has {len(pictures)}: see {min(odd)}")
    return Footage(folder, tuple(pictures[stem] for stem in stems), _RATE) if pictures else None


def _points(folder: Path, stems: list[str]) -> Floats32:
    files = ((frame, folder / f"{stem}_aam.txt") for frame, stem in enumerate(stems))
    found = (
        (frame, path, [line.split() for line in read_text(path).splitlines() if line.strip()])
        for frame, path in files
        if path.is_file()
    )
    return stacked_points(found, len(stems), len(MESH_66))
