"""What a user asks for, and the jobs that it becomes: one recording each, with all that a worker needs."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from liveau.choices import MOST_FACES, Format, Method
from liveau.engine.model import Model
from liveau.engine.model_file import load_model
from liveau.errors import ModelError
from liveau.files import sha256_of, state_of
from liveau.outputs.events import event_columns
from liveau.outputs.schema import FACE, FRAME, table_columns
from liveau.outputs.summary import epoch_columns
from liveau.outputs.table import Texts
from liveau.pipeline.settings import Settings
from liveau.records import Floats
from liveau.sources.discovery import Found
from liveau.sources.files import check_file
from liveau.sources.footage import Footage
from liveau.sources.people import Participant, read_people
from liveau.version import __version__

MEASURED_WITH = "measured_with"  # a column of tables whose rows come from several releases, models or methods
WHOLE = ""  # the `face` of a row of people that is about a whole recording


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
    inferred: bool = False
    mirrored: bool = False

    def __post_init__(self) -> None:
        for name, value in ("start", self.start), ("end", self.end), ("fps", self.fps):
            if value is not None and not 0 <= value < math.inf:
                raise ValueError(f"{name} must be a number from 0 up, not {value}")
        if self.fps == 0:
            raise ValueError("fps must be above 0")
        if self.end is not None and self.end <= (self.start or 0):
            raise ValueError("end must come after start")
        if self.landmarks and self.openface:
            raise ValueError("the openface format always has its own 68 landmarks: leave out landmarks")

    @property
    def openface(self) -> bool:
        return self.format.startswith("openface")


class Extras(NamedTuple):
    """What is written beside the tables."""

    events: bool = False
    summary: bool = False
    overlay: bool = False
    report: bool = False


@dataclass(frozen=True)
class Request:
    """What one run was asked to do. `neutral` serves the recordings to which the table of `people` gives none."""

    inputs: Sequence[Path]
    options: Options
    extras: Extras = field(default_factory=Extras)
    neutral: Path | None = None
    people: Path | None = None
    markers: Path | None = None
    prune: bool = False
    overwrite: bool = False


class StoredModel(NamedTuple):
    """A model's file. Each worker reads it once, which is cheaper than sending the model with every task."""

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
    """One recording to measure. `work` is its folder for unfinished files."""

    source: str
    footage: Footage
    model: Model | StoredModel
    options: Options
    participants: tuple[Participant, ...] = ()
    neutral: Path | None = None
    work: Path = Path()
    version: str = __version__

    def settings(self) -> Settings:
        model = self.model if isinstance(self.model, Model) else _load(self.model)
        return Settings(model, self.options.method, None, self.options.max_faces, self.options.mirrored)

    def described(self) -> dict[str, Any]:
        """The settings that decide what is measured, as a study records them."""
        task, names = self.options.task, ("method", "max_faces", "start", "end", "fps", "mirrored")
        landmarker = f"mediapipe {_digest(task, state_of(task))}" if task else "onnx"
        described = {"liveau": self.version, "model_sha256": self.model.digest, "landmarker": landmarker}
        return described | {name: getattr(self.options, name) for name in names}

    def files(self) -> list[Path]:
        return [self.footage.path / name for name in self.footage.pictures] or [self.footage.path]


def participants_of(request: Request, found: Found, others: Sequence[Path] = ()) -> dict[Path, tuple[Participant, ...]]:
    """The rows of the table of people for each recording that was found, and for the study's `others`.

    A neutral face that lies in a folder of inputs is taken out of `found`, unless the table lists it as a recording.
    """
    if request.neutral:
        check_file(request.neutral)
    if not request.people or not found.footage:
        return {}
    people = read_people(request.people, [*(item.path for item in found.footage), *others], found.warnings.append)
    neutrals = (row.neutral for rows in people.values() for row in rows)
    resting = {os.path.realpath(neutral.path) for neutral in neutrals if neutral and neutral.start is None}
    named = {*request.inputs, *people}
    found.footage = [f for f in found.footage if f.path in named or os.path.realpath(f.path) not in resting]
    return people


def cells_of(participants: Sequence[Participant], units: tuple[str, ...]) -> dict[str, dict[str, str]]:
    """What each row of people adds to the tables, by its `face`. A title that liveau uses gets `_people` added."""
    taken = _own_titles(units)
    return {
        row.face: {"person": row.person} | {t + "_people" * (t.lower() in taken): cell for t, cell in row.notes}
        for row in participants
    }


@lru_cache(maxsize=2)
def _own_titles(units: tuple[str, ...]) -> set[str]:
    texts = "source", "person", "file", MEASURED_WITH
    tables = table_columns(units, texts, landmarks=True), event_columns(()), epoch_columns(units)
    return {title.lower() for columns in tables for title in (*columns.texts, *columns.numbers)}


class Labels(NamedTuple):
    """The text cells of one recording's rows."""

    source: str
    cells: Mapping[str, Mapping[str, str]]  # as `cells_of` gives them
    roles: Mapping[int, str]  # for each face that a row of people is about: that row's `face`
    pictures: Sequence[str] = ()
    measured_with: str = ""

    def of(self, titles: tuple[str, ...], face: float | None) -> tuple[str, ...]:
        """The text cells of a row.

        For a face's number, or for a row without a face. A face that no row is about gets what all rows share.
        """
        nobody = face is None or math.isnan(face)
        role = WHOLE if face is None or nobody else self.roles.get(int(face))
        own = self.cells[role] if role is not None and role in self.cells else self.shared() | {"person": ""}
        named = {**own, "source": self.source, MEASURED_WITH: self.measured_with}
        return tuple(named.get(title, "") for title in titles)

    def shared(self) -> dict[str, str]:
        first, *others = self.cells.values() or [{}]
        return {title: cell for title, cell in first.items() if all(other.get(title) == cell for other in others)}

    def of_rows(self, titles: tuple[str, ...], rows: Floats) -> Texts:
        """The text cells of each of these rows. The last title may be `file`, the frame's picture."""
        faces, places = np.unique(rows[:, FACE], return_inverse=True)
        known = [self.of(titles, face) for face in faces.tolist()]
        if not (self.pictures and titles[-1:] == ("file",)):
            return [known[place] for place in places.tolist()]
        frames = rows[:, FRAME].astype(int).tolist()
        return [(*known[place][:-1], self.pictures[frame]) for place, frame in zip(places, frames, strict=True)]


def label_titles(all_cells: Sequence[Mapping[str, Mapping[str, str]]]) -> tuple[str, ...]:
    """The text columns of tables for recordings with these cells."""
    return "source", *dict.fromkeys(title for cells in all_cells for row in cells.values() for title in row)
