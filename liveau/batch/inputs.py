"""What a user asks for becomes jobs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from liveau.batch.job import Extras, Job, Options, StoredModel
from liveau.engine.model import Model
from liveau.sources.discovery import Found, find_footage
from liveau.sources.files import check_file
from liveau.sources.people import read_people


@dataclass(frozen=True)
class Request:
    """`neutral` serves the recordings to which the table of `people` gives none."""

    inputs: Sequence[Path]
    options: Options
    extras: Extras
    neutral: Path | None = None
    people: Path | None = None


def make_jobs(request: Request, model: Model | StoredModel, *, absolute: bool = False) -> tuple[list[Job], Found]:
    """With `absolute`, the jobs find their files from any current folder."""
    found = find_footage(request.inputs, request.options.fps)
    if request.neutral:
        check_file(request.neutral)
    paths = [footage.path for footage in found.footage]
    listed = read_people(request.people, paths, found.warnings.append).of if request.people and paths else {}
    people = {path: (row.person, row.neutral and row.neutral.path) for path, (row, *_) in listed.items()}
    labels = "source", *["person"] * bool(request.people)
    texts = *labels, *["file"] * bool(request.options.fps)
    # A neutral face that lies in a folder of inputs is no recording of the study, unless the table lists it as one.
    resting = {os.path.realpath(path) for _, path in people.values() if path}
    named, jobs = {*request.inputs, *people}, []
    for footage in found.footage:
        if footage.path not in named and os.path.realpath(footage.path) in resting:
            continue
        person, own = people.get(footage.path, ("", None))
        source, neutral = str(footage.path), own or request.neutral
        unlisted = (f"not listed in {request.people}",) if request.people and footage.path not in people else ()
        if absolute:
            footage, neutral = footage._replace(path=footage.path.absolute()), neutral and neutral.absolute()
        jobs.append(
            Job(source, footage, person, neutral, texts, labels, model, request.options, request.extras, unlisted)
        )
    return jobs, found
