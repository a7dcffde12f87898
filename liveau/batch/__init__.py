"""Files in, tables out. `annotate` is the Python entry; `study.Study` is what the command line runs."""

import os
import tempfile
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from liveau.batch.exporting import texts_of
from liveau.batch.inputs import Request, make_jobs
from liveau.batch.job import Extras, Options
from liveau.batch.measuring import NO_FACE, measure, plan
from liveau.batch.scheduler import run_one
from liveau.batch.workers import ThisProcess
from liveau.choices import MOST_FACES, Method
from liveau.engine.model import Model
from liveau.errors import InputError
from liveau.outputs.schema import table_columns
from liveau.outputs.table import data_frame
from liveau.pipeline.settings import FilePath, Settings
from liveau.vision.landmarker import find_task

if TYPE_CHECKING:
    import pandas


def annotate(
    source: FilePath | Iterable[FilePath],
    *,
    model: Model | FilePath | None = None,
    method: Method = "fused",
    neutral: FilePath | None = None,
    max_faces: int = MOST_FACES,
    start: float | None = None,
    end: float | None = None,
    fps: float | None = None,
    landmarks: bool = False,
    people: FilePath | None = None,
    landmarker: FilePath = "onnx",
) -> "pandas.DataFrame":
    """Measure videos, photos or folders in this process: one row per face per frame, as `liveau annotate` writes.

    Raises InputError if an input cannot be read whole. Faces beyond `max_faces` give a warning.
    """
    inputs = [Path(source)] if isinstance(source, str | os.PathLike) else [Path(item) for item in source]
    options = Options(method, max_faces, start, end, fps, landmarks=landmarks, task=find_task(landmarker))
    request = Request(inputs, options, Extras(), Path(neutral) if neutral else None, Path(people) if people else None)
    loaded = Settings.load(model, method, None, max_faces).model
    jobs, found = make_jobs(request, loaded)
    if found.faults or not jobs:
        raise found.faults[0] if found.faults else InputError("there is nothing to measure: no input was given")
    for warning in found.warnings:
        warnings.warn(warning, stacklevel=2)
    texts, blocks = list[tuple[str, ...]](), []
    for job in jobs:
        with tempfile.TemporaryDirectory(prefix="liveau-") as work:
            placed = replace(job, work=Path(work))
            measured = run_one(ThisProcess(), measure(placed, plan(placed)))
            if measured.fault:
                raise InputError(measured.fault)
            for rows, _ in measured.blocks(landmarks=landmarks):
                texts += texts_of(job, rows)
                blocks.append(rows)
        for warning in measured.warnings:
            if warning != NO_FACE:  # the empty cells say so
                warnings.warn(f"{job.source}: {warning}", stacklevel=2)
    return data_frame(table_columns(loaded.units, jobs[0].texts, landmarks=landmarks), texts, np.concatenate(blocks))
