"""The container of models and profiles: a zip of NumPy arrays with a JSON header. It never holds a pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from liveau.errors import ModelError, OutputError
from liveau.files import writing, written_whole

LANDMARK_SCHEME = "mediapipe-attention-478"
_HEADER = "header.json"
_LARGEST_CONTENT = 256 * 2**20
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, ValueError, TypeError, AttributeError, EOFError, RuntimeError, MemoryError,
    SyntaxError, TokenError,  # NumPy parses an array's description as Python
)  # fmt: skip


def write_archive(
    path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, ArrayLike]
) -> None:
    """The same content always gives the same bytes."""
    check_replaceable(path, kind)
    described = {"format": f"liveau-{kind}", "version": version, "landmarks": LANDMARK_SCHEME, **header}
    with written_whole(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(described, indent=1))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, np.asarray(array, order="C"), allow_pickle=False)


def check_replaceable(path: Path, kind: str) -> None:
    with writing(path):
        if path.exists() and _format_of(path) != f"liveau-{kind}":
            raise OutputError(f"{path} exists and is not a liveau {kind}: name another file")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise OutputError(f"cannot write {path}: {folder} is not a folder that you may write to")


def _format_of(path: Path) -> object:
    try:
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read(_HEADER))["format"]
    except (OSError, KeyError, *_DAMAGE):
        return None


@contextmanager
def open_archive(
    path: Path, kind: str, version: int, schemes: Collection[str] = (LANDMARK_SCHEME,)
) -> Iterator[tuple[dict[str, Any], dict[str, NDArray[Any]]]]:
    """Yield the header and the arrays. What goes wrong while the block checks them is reported as damage."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_CONTENT:
                raise ModelError(f"{path} is too large for a liveau {kind}: the limit is {_LARGEST_CONTENT >> 20} MB")
            if _format_of(path) != f"liveau-{kind}":
                raise ModelError(f"{path} is not a liveau {kind}")
            header = json.loads(archive.read(_HEADER))
            if header["version"] > version:
                raise ModelError(f"{path} is a {kind} from a newer liveau (format {header['version']}): upgrade liveau")
            if header["landmarks"] not in schemes:
                raise ModelError(f"{path} is for {header['landmarks']} landmarks, not {LANDMARK_SCHEME}")
            names = [name for name in archive.namelist() if name != _HEADER]
            arrays = {name.removesuffix(".npy"): np.load(archive.open(name), allow_pickle=False) for name in names}
        yield header, arrays
    except OSError as error:
        raise ModelError(f"cannot read the {kind} {path}: {error.strerror or error}") from error
    except KeyError as error:
        raise ModelError(f"{path} is a damaged {kind}: it lacks {error}") from error
    except _DAMAGE as error:
        raise ModelError(f"{path} is not a whole liveau {kind}: {error}") from error


def check_array(name: str, array: object, dtype: type[np.generic], *shape: int | None) -> None:
    """Raise ValueError unless this is a finite array of that type and shape. None stands for any length."""
    if not isinstance(array, np.ndarray) or array.dtype != dtype:
        raise ValueError(f"{name} must be an array of {dtype.__name__}")
    if array.ndim != len(shape) or any(want not in (None, size) for want, size in zip(shape, array.shape, strict=True)):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise ValueError(f"{name} must have shape ({wanted}), not {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite")
