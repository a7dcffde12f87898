"""A person's neutral face on disk. It holds landmarks, not a model's reading of them, so it serves any model."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.engine.archive import check_array, check_replaceable, open_archive, write_archive
from liveau.errors import ModelError
from liveau.records import POINT_COUNT, Flags, Floats32

_KIND, _VERSION = "profile", 1


class Profile(NamedTuple):
    """Some frames of one person at rest."""

    points: Floats32  # (N, 478, 3)
    visible: Flags  # (N, 478)


def check_profile_target(path: Path) -> None:
    """Raise OutputError if a profile cannot be saved there, or would replace something else."""
    check_replaceable(path, _KIND)


def save_profile(profile: Profile, path: Path, landmarker: str = "onnx") -> None:
    write_archive(path, _KIND, _VERSION, {"landmarker": landmarker}, profile._asdict())


def load_profile(path: Path, landmarker: str = "onnx") -> Profile:
    """What two landmarkers make of one face differs enough to pass for an expression."""
    with open_archive(path, _KIND, _VERSION) as (header, arrays):
        if (own := header["landmarker"]) != landmarker:
            raise ModelError(f"{path} was calibrated with the {own} landmarker: use that one, or calibrate again")
        points, visible = arrays["points"], arrays["visible"]
        check_array("points", points, np.float32, None, POINT_COUNT, 3)
        check_array("visible", visible, np.bool_, len(points), POINT_COUNT)
        if not visible.any():
            raise ValueError("it holds no face")
    return Profile(np.ascontiguousarray(points), np.ascontiguousarray(visible))
