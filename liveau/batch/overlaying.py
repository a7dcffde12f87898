"""A measured recording is read again, a piece at a time, and drawn on."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from liveau.batch.job import Job
from liveau.batch.measuring import Measured
from liveau.batch.workers import Steps, each, metered, one
from liveau.files import writing
from liveau.outputs.drawing import draw_faces
from liveau.outputs.overlay import Part, Sound, join_parts, write_part, write_picture
from liveau.outputs.schema import FRAME, faces_of
from liveau.pipeline.tracking import until_fault
from liveau.records import Frame
from liveau.sources.footage import read_piece


def write_overlay(job: Job, measured: Measured, target: Path) -> Steps[None]:
    if job.footage.is_photo:
        yield from one(partial(_write_photo, job, measured, target))
        return
    parts = yield from each([partial(_write_piece, job, replace(measured, pieces=[own])) for own in measured.pieces])
    yield from one(partial(_join, job, measured, parts, target))


def _write_photo(job: Job, measured: Measured, target: Path) -> None:
    with writing(target):
        write_picture(target, next(_drawn(job, measured)).image)


def _write_piece(job: Job, measured: Measured) -> Part:
    with writing(target := measured.pieces[0].spool.with_suffix(".mp4")):
        return write_part(target, _drawn(job, measured), measured.size, measured.survey.rate)


def _join(job: Job, measured: Measured, parts: list[Part], target: Path) -> None:
    clock = measured.survey.clock
    sound = Sound(job.footage.path, clock + measured.start, clock + measured.end, bool(measured.fault))
    with writing(target):
        join_parts(target, parts, sound if job.footage.is_video else None)


def _drawn(job: Job, measured: Measured) -> Iterator[Frame]:
    """The frames of its only piece. Read as they were when it was measured, they match its rows one for one."""
    (piece,) = measured.pieces
    read = until_fault(read_piece(job.footage, measured.survey.pieces[piece.index]), [])  # the fault is known by now
    frames = (frame.converted() for frame in metered(read, job.work) if frame.number >= 0)
    rows = (row for block, _ in measured.blocks(landmarks=True) for row in block)
    for frame, (_, own) in zip(frames, groupby(rows, lambda row: row[FRAME]), strict=True):
        image = np.require(frame.image, requirements="CW")
        draw_faces(image, faces_of(np.array(list(own)), measured.units))
        yield frame._replace(image=image)
