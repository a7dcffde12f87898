"""The choices that every way of running liveau shares."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

from liveau.choices import MOST_FACES, Method
from liveau.engine.features import Neutral
from liveau.engine.model import Model, check_method
from liveau.engine.model_file import load_model
from liveau.errors import ModelError
from liveau.pictures import as_bgr
from liveau.pipeline.calibration import calibrate, read_neutral
from liveau.pipeline.first_run import compile_kernels
from liveau.records import Frame, Image
from liveau.units import mirrored_order

FilePath = str | PathLike[str]


@dataclass(frozen=True)
class Settings:
    model: Model
    method: Method
    neutral: Neutral | None
    max_faces: int
    mirrored: bool = False  # the picture is a mirror image, so the sides of units are swapped back

    def __post_init__(self) -> None:
        self.model.check_reads_video()
        if self.neutral:
            self.model.check_takes_neutral()

    @cached_property
    def mirrored_order(self) -> list[int]:
        """For each of the model's units, the place of the one that a mirror image shows in its stead."""
        try:
            return mirrored_order(self.model.units)
        except ValueError as error:
            raise ModelError(str(error)) from error

    @classmethod
    def load(
        cls,
        model: Model | FilePath | None,
        method: Method,
        neutral: FilePath | Image | None,
        max_faces: int,
        task: Path | None = None,
        *,
        mirrored: bool = False,
    ) -> "Settings":
        """Check the choices and read the files that they name. The first time on a machine, this compiles."""
        check_method(method)
        if not 1 <= max_faces <= MOST_FACES:
            raise ValueError(f"max_faces must lie between 1 and {MOST_FACES}, not {max_faces}")
        loaded = model if isinstance(model, Model) else load_model(model)
        settings = cls(loaded, method, None, max_faces, mirrored)
        compile_kernels()
        if neutral is None:
            return settings
        if isinstance(neutral, str | PathLike):
            rows = read_neutral(Path(neutral), task)
        else:
            rows = calibrate([Frame(as_bgr(neutral, "neutral, unless it is a path,"), 0, 0.0)], "the given frame", task)
        return replace(settings, neutral=loaded.given_neutral(rows))
