"""What the readers of the published sets share: their folders, and their files of landmarks."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from liveau.errors import InputError
from liveau.records import Floats32


def children(folder: Path) -> list[Path]:
    """A folder's entries by name, without the hidden files that macOS adds. Empty if there is no such folder."""
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(".")]  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error


def folders(folder: Path) -> list[Path]:
    return [path for path in children(folder) if path.is_dir()]


def unpacked(folder: Path) -> Path:
    """The folder that holds the content. Unpacking an archive often puts a folder inside one of the same name."""
    return folder / folder.name if (folder / folder.name).is_dir() else folder


def read_mat(path: Path, variable: str) -> Any:
    try:
        return loadmat(path, simplify_cells=True, variable_names=[variable])[variable]
    except Exception as error:  # SciPy has no one error for a damaged file
        raise InputError(f"cannot read the landmarks {variable} in {path}: it is damaged, or holds others") from error


def stacked_points(found: Iterable[tuple[int, Path, Any]], frame_count: int, point_count: int) -> Floats32:
    """(frames, P, 2) from each frame's number, file and points."""
    points = np.full((frame_count, point_count, 2), np.nan, np.float32)
    for frame, path, values in found:
        try:
            array = np.asarray(values, np.float32)
            points[frame : frame + 1] = (array.T if len(array) == 2 else array).reshape(point_count, 2)
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} must hold {point_count} points, each with x and y") from error
    return points
