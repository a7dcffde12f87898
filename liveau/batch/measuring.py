"""The steps that measure one recording: survey it, track its pieces, stitch them, and estimate them."""

import math
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from liveau.batch.cluster import ClusterError
from liveau.batch.estimating import Measured, estimate_piece
from liveau.batch.job import Job
from liveau.batch.scheduler import Steps, checked
from liveau.batch.stitching import stitch
from liveau.batch.tracking import TrackedPiece, spool_of, track_piece
from liveau.batch.workers import Task, WorkerDiedError
from liveau.engine.features import Neutral
from liveau.engine.model import Model
from liveau.errors import InputError
from liveau.files import state_of
from liveau.pipeline.calibration import read_neutral
from liveau.sources.footage import Survey, survey
from liveau.version import __version__

NO_FACE = "no face was found"


class Plan(NamedTuple):
    survey: Survey
    neutral: Neutral | None


def plan(job: Job) -> Plan:
    if job.version != __version__:
        raise ClusterError(f"a worker has liveau {__version__}, and this machine {job.version}: install the same")
    if not job.work.is_dir():
        raise ClusterError(f"a worker cannot see {job.work.parent.parent}: the output must be on shared storage")
    start, end = job.options.start or -math.inf, job.options.end or math.inf
    return Plan(survey(job.footage, start, end), given_neutral(job))


def given_neutral(job: Job) -> Neutral | None:
    if job.neutral is None:
        return None
    return _neutral(job.settings().model, job.neutral.absolute(), job.options.task, state_of(job.neutral))


@lru_cache(maxsize=4)
def _neutral(model: Model, path: Path, task: Path | None, state: tuple[int, int]) -> Neutral:
    """One neutral clip may serve many recordings."""
    return model.given_neutral(read_neutral(path, task))


def crashed(name: object) -> str:
    return f"{name} crashed the process that read it, twice: its decoder failed, or memory ran out"


def measure(job: Job, planned: Plan) -> Steps[Measured]:
    """A damaged recording is measured as far as it can be. Raises InputError if no frame is left."""
    settings, rate = job.settings(planned.neutral), planned.survey.rate
    results = yield [partial(track_piece, job, *numbered) for numbered in enumerate(planned.survey.pieces)]
    tracked: list[TrackedPiece] = []
    for index, result in enumerate(results):
        if isinstance(result, WorkerDiedError):
            result = TrackedPiece(spool_of(job, index), fault=crashed(job.source))
        elif isinstance(result, Exception):
            raise result
        tracked.append(result)
    frames, fault = sum(piece.frames for piece in tracked), next((piece.fault for piece in tracked if piece.fault), "")
    if not frames:
        raise InputError(fault or f"{job.source} has no frames between the start and the end that were asked for")

    pieces, neutrals = stitch(tracked, settings, count_frames=job.footage.is_video)
    tasks: list[Task] = []
    for piece, before, after in zip(pieces, [None, *pieces[:-1]], [*pieces[1:], None], strict=True):
        needed = {n: neutrals[n] for near in (before, piece, after) if near for n in near.numbers.values()}
        tasks.append(partial(estimate_piece, job, piece, before, after, needed, rate))
    checked((yield tasks))

    return Measured(
        settings.model.units,
        planned.survey,
        pieces,
        frames,
        min(piece.start for piece in tracked),
        max(piece.end for piece in tracked) + (1 / rate if rate else 0),
        next(piece.size for piece in tracked if piece.frames),
        frozenset(number for number, neutral in neutrals.items() if neutral.given),
        fault and f"{fault}; {frames} frames could be read",
        [*job.warnings, *planned.survey.warnings, *_warnings(job, tracked)],
    )


def _warnings(job: Job, tracked: list[TrackedPiece]) -> list[str]:
    if not any(piece.people for piece in tracked):
        return [NO_FACE]
    crowded = [piece.crowded_at for piece in tracked if piece.crowded_at is not None]
    limit = job.options.max_faces
    return [f"faces beyond the limit of {limit} were left out, first at {time:.1f} s" for time in crowded[:1]]
