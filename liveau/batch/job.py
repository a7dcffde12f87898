"""One recording with everything that a worker needs to measure it."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from liveau.choices import MOST_FACES, Method
from liveau.engine.features import Neutral
from liveau.engine.model import Model
from liveau.engine.model_file import load_model
from liveau.errors import ModelError
from liveau.files import sha256_of, state_of
from liveau.outputs.formats import Format
from liveau.pipeline.settings import Settings
from liveau.sources.footage import Footage
from liveau.version import __version__


@dataclass(frozen=True)
class Options:
    """What decides a table's content, apart from the model and the neutral face."""

    method: Method = "fused"
    max_faces: int = MOST_FACES
    start: float | None = None
    end: float | None = None
    fps: float | None = None
    format: Format = "csv"
    landmarks: bool = False
    task: Path | None = None  # of Google's Face Landmarker

    def __post_init__(self) -> None:
        for name, value in ("start", self.start), ("end", self.end), ("fps", self.fps):
            if value is not None and not 0 <= value < math.inf:
                raise ValueError(f"{name} must be a number from 0 up, not {value}")
        if self.fps == 0:
            raise ValueError("fps must be above 0")
        if self.end is not None and self.end <= (self.start or 0):
            raise ValueError("end must come after start")
        if self.landmarks and self.format == "openface":
            raise ValueError("the openface format always has its own 68 landmarks: leave out landmarks")


class Extras(NamedTuple):
    """What is written beside the tables."""

    events: bool = False
    summary: bool = False
    overlay: bool = False
    report: bool = False


class StoredModel(NamedTuple):
    """Each worker reads the file once, which is cheaper than sending the model with every task."""

    path: Path | None
    digest: str


@lru_cache(maxsize=2)
def _load(stored: StoredModel) -> Model:
    model = load_model(stored.path)
    if model.digest != stored.digest:
        raise ModelError(f"a worker has another {stored.path or 'pretrained model'} than the one the batch began with")
    return model


@lru_cache(maxsize=2)
def _digest(path: Path, state: tuple[int, int]) -> str:
    return sha256_of(path)


@dataclass(frozen=True, eq=False)
class Job:
    """`work` is its folder for unfinished files. Its finished ones are named `base` plus a suffix."""

    source: str
    footage: Footage
    person: str
    neutral: Path | None
    texts: tuple[str, ...]  # the table's text columns
    labels: tuple[str, ...]  # those of events and summaries
    model: Model | StoredModel
    options: Options
    extras: Extras
    warnings: tuple[str, ...] = ()
    work: Path = Path()
    base: Path = Path()
    version: str = __version__

    def settings(self, neutral: Neutral | None = None) -> Settings:
        model = self.model if isinstance(self.model, Model) else _load(self.model)
        return Settings(model, self.options.method, neutral, self.options.max_faces)

    def described(self) -> dict[str, Any]:
        options = asdict(self.options)
        task = options.pop("task")
        landmarker = f"mediapipe {_digest(task, state_of(task))}" if task else "onnx"
        return {"liveau": self.version, "model_sha256": self.model.digest, "landmarker": landmarker, **options}

    def about(self) -> str:
        return f"liveau {self.version}, model {self.model.digest[:12]}, method {self.options.method}"

    def cells(self, names: tuple[str, ...], frame: int = 0) -> tuple[str, ...]:
        picture = self.footage.pictures[frame] if self.footage.pictures else ""
        return tuple({"source": self.source, "person": self.person, "file": picture}[name] for name in names)

    def side_suffixes(self) -> list[str]:
        """Of the files that stay its own, even when its table is joined to others."""
        overlay = ".overlay.jpg" if self.footage.is_photo else ".overlay.mp4"
        wanted = {overlay: self.extras.overlay, ".report.html": self.extras.report}
        wanted[".eaf"] = self.extras.events and not self.footage.is_photo
        return [suffix for suffix, is_wanted in wanted.items() if is_wanted]

    def files(self) -> list[Path]:
        return [self.footage.path / name for name in self.footage.pictures] or [self.footage.path]

    def key(self) -> str:
        """Changes when the input, its neutral face or a setting does."""
        states = [state_of(path) for path in (*self.files(), self.neutral) if path]
        facts = self.described(), self.source, self.person, self.texts, self.warnings, self.footage.pictures, states
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]
