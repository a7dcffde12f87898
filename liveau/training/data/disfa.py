"""DISFA and DISFA+ as they are distributed. Both have a text file per recording and AU, with a line per frame."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from liveau.engine.paper_features import AAM_SCHEME, DISFA_PLUS_SCHEME, INNER_COUNT, MESH_66
from liveau.errors import InputError
from liveau.records import Floats32
from liveau.sources.files import VIDEO_SUFFIXES, is_photo
from liveau.sources.footage import Footage
from liveau.sources.tables import read_text
from liveau.training.data.coding import Coding, read_coded_level, read_frame_number
from liveau.training.data.dataset import DataSet, Recording
from liveau.training.data.layouts import children, folders, read_mat, stacked_points, unpacked
from liveau.units import unit_name

DISFA_SUBJECTS = (*range(1, 14), 16, 17, 18, 21, *range(23, 33))
DISFA_UNITS = (1, 2, 4, 5, 6, 9, 12, 15, 17, 20, 25, 26)
_UNITS = tuple(map(unit_name, DISFA_UNITS))
_RATE = 20.0
_SUBJECT = re.compile(r"SN\d{3}")


def read_disfa(root: Path) -> DataSet | None:
    """Read the DISFA set.

    It takes the left camera's videos, with which the landmarks go, or the right one's for a subject without.
    """
    if not (subjects := _subjects(root / "ActionUnit_Labels")):
        return None
    near = children(root) + [path for folder in folders(root) for path in children(unpacked(folder))]
    videos = sorted((path for path in near if path.suffix.lower() in VIDEO_SUFFIXES), key=lambda path: path.name)
    recordings = []
    for subject, folder in subjects.items():
        coding, _ = _read_coding([folder / f"{subject}_au{unit}.txt" for unit in DISFA_UNITS], _check_number)
        video = next((path for path in videos if subject in path.name), None)
        landmarks = unpacked(unpacked(root / "Landmark_Points") / subject) / "tmp_frame_lm"
        points = partial(_disfa_points, landmarks, len(coding.lines)) if landmarks.is_dir() else None
        recordings.append(
            Recording(video.name if video else subject, subject, coding, Footage(video) if video else None, points)
        )
    return DataSet(root, "DISFA", _UNITS, recordings, AAM_SCHEME)


def read_disfa_plus(root: Path) -> DataSet | None:
    recordings = []
    for subject, folder in _subjects(root / "Labels").items():
        images, landmarks = (unpacked(unpacked(root / kind) / subject) for kind in ("Images", "FaceLandmarks"))
        for trial in folders(folder):
            coding, names = _read_coding([trial / f"AU{unit}.txt" for unit in DISFA_UNITS], _check_picture)
            footage = Footage(images / trial.name, names, _RATE) if (images / trial.name).is_dir() else None
            if footage and (absent := set(names) - {path.name for path in children(footage.path)}):
                row = names.index(min(absent))
                raise InputError(f"{coding.file}, line {coding.lines[row]}: {footage.path} has no {names[row]}")
            file = landmarks / f"{trial.name}_FaceCropped.mat"
            points = partial(_disfa_plus_points, file, names) if file.is_file() else None
            recordings.append(Recording(f"{subject}/{trial.name}", subject, coding, footage, points))
    return DataSet(root, "DISFA+", _UNITS, recordings, DISFA_PLUS_SCHEME) if recordings else None


def _subjects(labels: Path) -> dict[str, Path]:
    return {folder.name: unpacked(folder) for folder in folders(unpacked(labels)) if _SUBJECT.fullmatch(folder.name)}


def _read_coding(files: list[Path], check_key: Callable[[str, int, str], None]) -> tuple[Coding, tuple[str, ...]]:
    """Read files of labels. Each line is a frame's key and its level. Returns the keys too."""
    columns: list[dict[str, float]] = []
    for unit, file in zip(_UNITS, files, strict=True):
        column: dict[str, float] = {}
        for number, line in enumerate(read_text(file).splitlines(), 1):
            place, cells = f"{file}, line {number}", line.replace(",", " ").split()
            if cells:
                if len(cells) != 2 or cells[0] in column:
                    raise InputError(f"{place}: it must hold a new frame and its level, not {line.strip()[:40]!r}")
                check_key(cells[0], len(column), place)
                column[cells[0]] = read_coded_level(cells[1], place, unit)
        if not column:
            raise InputError(f"{file} is empty")
        if columns and column.keys() != columns[0].keys():
            raise InputError(
                f"{file}, line {len(column)}: its {len(column)} frames are not the {len(columns[0])} of {files[0].name}"
            )
        columns.append(column)
    keys = tuple(columns[0])
    return Coding.of_every_frame(files[0], np.array([[column[key] for column in columns] for key in keys])), keys


def _check_number(key: str, row: int, place: str) -> None:
    if key != str(row + 1) and read_frame_number(key, place) != row + 1:
        raise InputError(f"{place}: frame {row + 1} should come next, not {key}")


def _check_picture(key: str, row: int, place: str) -> None:
    if not is_photo(Path(key)):
        raise InputError(f"{place}: {key!r} is not a picture's name")


def _disfa_points(folder: Path, frame_count: int) -> Floats32:
    """Read a subject's landmarks. Names are SN001_0000_lm.mat from 0, or l00001_lm.mat from 0 or 1."""
    files = {int(match[1]): path for path in children(folder) if (match := re.search(r"(\d+)_lm\.mat$", path.name))}
    first = int(0 not in files and not any(path.name.startswith("SN") for path in files.values()))
    found = ((number - first, path, read_mat(path, "pts")) for number, path in files.items())
    return stacked_points(found, frame_count, len(MESH_66))


def _disfa_plus_points(file: Path, names: tuple[str, ...]) -> Floats32:
    """Read a trial's landmarks.

    `imgID` names each entry's picture. Where it is a bare number, the entries are taken in order.
    """
    entries = np.atleast_1d(read_mat(file, "FaceImg_CropResize")).tolist()
    if not all(isinstance(entry, dict) and {"imgID", "LndPntCropped"} <= entry.keys() for entry in entries):
        raise InputError(f"{file} must have the fields imgID and LndPntCropped")
    numbers = {Path(name).stem: frame for frame, name in enumerate(names)}
    keys = [Path(entry["imgID"].replace("\\", "/")).stem for entry in entries if isinstance(entry["imgID"], str)]
    frames = [numbers[key] for key in keys if key in numbers]
    if len(frames) < len(entries) != len(names):
        raise InputError(f"{file} has landmarks for {len(entries)} frames, but the labels have {len(names)}")
    ordered = frames if len(frames) == len(entries) else range(len(names))
    pairs = zip(ordered, (entry["LndPntCropped"] for entry in entries), strict=True)
    found = ((frame, file, points) for frame, points in pairs if np.size(points))
    return stacked_points(found, len(names), INNER_COUNT)
