"""The steps that measure recordings: track their pieces, settle the baselines, estimate, and draw overlays."""

import math
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.batch.baselines import Baseline, Baselines, Cast, Seating, read_at_rest, seat, unlike_the_others
from liveau.batch.job import Job
from liveau.batch.progress import Progress
from liveau.batch.stitching import Stitched, stitch
from liveau.batch.tracking import TrackedPiece, spool_of, track_piece
from liveau.batch.workers import ClusterError, Made, Steps, Task, WorkerDiedError, each, in_step, metered, one
from liveau.engine.features import Neutral
from liveau.errors import InputError
from liveau.files import writing, written_whole
from liveau.outputs.drawing import draw_faces
from liveau.outputs.overlay import Part, Sound, join_parts, write_part, write_picture
from liveau.outputs.schema import FRAME, faces_of, number_columns, table_rows, with_landmarks
from liveau.pipeline.estimation import estimate_blocks
from liveau.pipeline.tracking import in_bursts, read_track, until_fault
from liveau.records import Floats, Floats32, Frame, Track, frame_starts, join_tracks
from liveau.sources.footage import Survey, read_piece, survey
from liveau.sources.video import Piece
from liveau.version import __version__

NO_FACE = "no face was found"
_BLOCK = 256


@dataclass(frozen=True)
class Measured:
    """A recording whose tracks, and after the second pass its rows, lie in its job's work folder."""

    units: tuple[str, ...]
    survey: Survey
    pieces: list[Stitched]
    frames: int
    start: float
    end: float  # when the last frame ends
    size: tuple[int, int]
    roles: dict[int, str]  # as in Seating
    given_neutral: frozenset[int]  # the faces that one was applied to
    fault: str
    warnings: list[str]

    def blocks(self, *, landmarks: bool = False) -> Iterator[tuple[Floats, Floats]]:
        """The table's numbers, some rows at a time, with each row's duration."""
        width = len(number_columns(self.units)) + 1
        for piece in self.pieces:
            with _rows_file(piece).open("rb") as file:
                if landmarks:
                    for track in piece.own_blocks():
                        for part in np.split(track, range(_BLOCK, len(track), _BLOCK)):
                            block = np.frombuffer(file.read(8 * width * len(part)), "<f8").reshape(-1, width)
                            yield with_landmarks(block[:, :-1], part["points"], part["visible"]), block[:, -1]
                while content := file.read(8 * width * 8 * _BLOCK):
                    block = np.frombuffer(content, "<f8").reshape(-1, width)
                    yield block[:, :-1], block[:, -1]


class _Tracked(NamedTuple):
    """A recording after the first pass."""

    measured: Measured
    learned: dict[int, Neutral]  # from this recording alone, by face
    seating: Seating
    cast: Cast


def measure(
    group: Mapping[Job, Baselines], finish: Callable[[Job, Measured], Steps[Made]], progress: Progress
) -> Steps[dict[Job, Made | Exception]]:
    """Measure recordings that share baselines. Gives what `finish` makes of each, or why it failed.

    A damaged recording is measured as far as it can be. The work folders are gone afterwards.
    """
    firsts = yield from in_step([_first_pass(job, baselines, progress) for job, baselines in group.items()])
    results: dict[Job, Made | Exception] = {}
    tracked: dict[Job, _Tracked] = {}
    for job, first in zip(group, firsts, strict=True):
        if isinstance(first, Exception):
            results[job] = first
        else:
            tracked[job] = first
    _learn_baselines(tracked, group)

    def rest(job: Job) -> Steps[Made]:
        yield from _second_pass(job, tracked[job], group[job])
        return (yield from finish(job, tracked[job].measured))

    results.update(zip(tracked, (yield from in_step(list(map(rest, tracked)))), strict=True))
    for job in group:
        progress.finish(job)
        shutil.rmtree(job.work, ignore_errors=True)
    return results


def crashed(name: object) -> str:
    return f"{name} crashed the process that read it, twice: its decoder failed, or memory ran out"


def read_baseline(job: Job, baseline: Baseline) -> Steps[None]:
    """Read a neutral face that the user gave, unless it is known by now."""
    if baseline.at_rest and baseline.neutral is None:
        try:
            baseline.neutral = yield from one(partial(read_at_rest, job, baseline.at_rest))
        except WorkerDiedError as error:
            raise InputError(crashed(baseline.at_rest.path)) from error


def plan(job: Job) -> Survey:
    """Cut a recording into pieces. As a worker's first task, it also finds out whether that is set up wrongly."""
    if job.version != __version__:
        raise ClusterError(f"a worker has liveau {__version__}, and this machine {job.version}: install the same")
    if not job.work.is_dir():
        raise ClusterError(f"a worker cannot see {job.work}: the output must be on shared storage")
    return survey(job.footage, job.options.start or -math.inf, job.options.end or math.inf)


def _track(job: Job, index: int, piece: Piece) -> tuple[TrackedPiece, Cast]:
    tracked, cast = track_piece(job, index, piece), Cast()
    for block in read_track(tracked.spool) if job.participants or job.neutral else ():
        cast.add(block)
    return tracked, cast


def _first_pass(job: Job, baselines: Baselines, progress: Progress) -> Steps[_Tracked]:
    with writing(job.work):
        job.work.mkdir(parents=True)
    planned = yield from one(partial(plan, job))
    progress.begin(job, planned.frames)
    for baseline in baselines.values():
        yield from read_baseline(job, baseline)
    results = yield [partial(_track, job, *numbered) for numbered in enumerate(planned.pieces)]
    for index, result in enumerate(results):
        if isinstance(result, WorkerDiedError):
            results[index] = TrackedPiece(spool_of(job, index), fault=crashed(job.source)), Cast()
        elif isinstance(result, Exception):
            raise result
    tracked: list[TrackedPiece] = [piece for piece, _ in results]
    frames, fault = sum(piece.frames for piece in tracked), next((piece.fault for piece in tracked if piece.fault), "")
    if not frames:
        raise InputError(fault or f"{job.source} has no frames between the start and the end that were asked for")

    settings, cast = job.settings(), Cast()
    pieces, learned = stitch(tracked, settings, count_frames=job.footage.is_video)
    for piece in pieces:
        cast.merge(results[piece.index][1], piece.numbers)
    seating = seat(job, cast, learned, baselines)
    measured = Measured(
        settings.model.units,
        planned,
        pieces,
        frames,
        min(piece.start for piece in tracked),
        max(piece.end for piece in tracked) + (1 / planned.rate if planned.rate else 0),
        next(piece.size for piece in tracked if piece.frames),
        seating.roles,
        frozenset(seating.given),
        fault and f"{fault}; {frames} frames could be read",
        [*planned.warnings, *_warnings(job, tracked), *seating.warnings],
    )
    return _Tracked(measured, learned, seating, cast)


def _warnings(job: Job, tracked: list[TrackedPiece]) -> list[str]:
    if not any(piece.people for piece in tracked):
        return [NO_FACE]
    crowded = [piece.crowded_at for piece in tracked if piece.crowded_at is not None]
    limit = job.options.max_faces
    return [f"faces beyond the limit of {limit} were left out, first at {time:.1f} s" for time in crowded[:1]]


def _learn_baselines(tracked: Mapping[Job, _Tracked], group: Mapping[Job, Baselines]) -> None:
    """Pool what each person's recordings have shown of their face at rest, and flag those that show someone else."""
    pooled: dict[Baseline, Neutral] = {}
    looks: dict[Baseline, dict[Job, Floats32]] = {}
    for job, (_, learned, seating, cast) in tracked.items():
        for number, role in seating.roles.items():
            if (baseline := group[job].get(role)) and baseline.is_to_be_learned:
                pooled.setdefault(baseline, job.settings().model.transform.unknown_neutral()).merge(learned[number])
                looks.setdefault(baseline, {}).setdefault(job, cast.looks[number])
    for baseline, neutral in pooled.items():
        baseline.neutral = neutral
        for job in unlike_the_others(looks[baseline]):
            warning = f"its face is unlike the one in the other recordings of {baseline.person}: check the table"
            tracked[job].measured.warnings.append(warning)


def _second_pass(job: Job, tracked: _Tracked, baselines: Baselines) -> Steps[None]:
    personal = {role: baseline.neutral for role, baseline in baselines.items() if not baseline.at_rest}
    neutrals = {n: personal.get(role) or tracked.learned[n] for n, role in tracked.seating.roles.items()}
    neutrals = tracked.learned | neutrals | tracked.seating.given
    pieces, tasks = tracked.measured.pieces, list[Task]()
    for piece, before, after in zip(pieces, [None, *pieces[:-1]], [*pieces[1:], None], strict=True):
        needed = {n: neutrals[n] for near in (before, piece, after) if near for n in near.numbers.values()}
        tasks.append(partial(_estimate_piece, job, piece, before, after, needed, tracked.measured.survey.rate))
    yield from each(tasks)


def _estimate_piece(
    job: Job,
    piece: Stitched,
    before: Stitched | None,
    after: Stitched | None,
    neutrals: dict[int, Neutral],
    rate: float,
) -> None:
    """Write the piece's rows, each followed by its frame's duration. Its neighbours hide the seams."""
    settings, step = job.settings(), 1 / rate if rate else 0.0
    lead = join_tracks(list(before.blocks(before.tail))) if before else None
    beyond = next(after.blocks()) if after else None
    estimated = estimate_blocks(piece.blocks(), settings, neutrals, lead, beyond)
    with written_whole(_rows_file(piece)) as partial, partial.open("wb") as file:
        current = next(estimated, None)
        while current:
            (block, values), current = current, next(estimated, None)
            durations = _durations(block, current[0] if current else beyond, step)
            rows, step = table_rows(block, values, settings.model.units), float(durations[-1])
            file.write(np.column_stack([rows, durations])[: piece.own_rows(block)].astype("<f8").tobytes())


def _durations(block: Track, following: Track | None, step: float) -> Floats:
    """How long each row's frame lasts: until the next. The last of all lasts as long as the one before it."""
    starts = frame_starts(block)
    steps = np.diff(np.append(block["time"][starts], [] if following is None else following["time"][0])).clip(0)
    if following is None:
        steps = np.append(steps, steps[-1] if len(steps) else step)
    return steps.repeat(np.diff(starts, append=len(block)))


def _rows_file(piece: Stitched) -> Path:
    return piece.spool.with_suffix(".rows")


def write_overlay(job: Job, measured: Measured, target: Path) -> Steps[None]:
    """Read a measured recording again, a piece at a time, and draw on it."""
    if job.footage.is_photo:
        yield from one(partial(_draw_photo, job, measured, target))
        return
    parts = yield from each([partial(_draw_piece, job, replace(measured, pieces=[own])) for own in measured.pieces])
    yield from one(partial(_join_overlay, job, measured, parts, target))


def _draw_photo(job: Job, measured: Measured, target: Path) -> None:
    with writing(target):
        write_picture(target, next(_drawn(job, measured)).image)


def _draw_piece(job: Job, measured: Measured) -> Part:
    with writing(target := measured.pieces[0].spool.with_suffix(".mp4")):
        return write_part(target, _drawn(job, measured), measured.size, measured.survey.rate)


def _join_overlay(job: Job, measured: Measured, parts: list[Part], target: Path) -> None:
    clock = measured.survey.clock
    sound = Sound(job.footage.path, clock + measured.start, clock + measured.end, bool(measured.fault))
    with writing(target):
        join_parts(target, parts, sound if job.footage.is_video else None)


def _drawn(job: Job, measured: Measured) -> Iterator[Frame]:
    """The frames of a recording that has one piece, drawn on. They match its rows one for one."""
    (piece,) = measured.pieces
    read = until_fault(read_piece(job.footage, measured.survey.pieces[piece.index]), [])  # the fault is known by now
    frames = (frame.converted() for frame in metered(in_bursts(read), job.work) if frame.number >= 0)
    rows = (row for block, _ in measured.blocks(landmarks=True) for row in block)
    for frame, (_, own) in zip(frames, groupby(rows, lambda row: row[FRAME]), strict=True):
        image = np.require(frame.image, requirements=["C", "W"])
        draw_faces(image, faces_of(np.array(list(own)), measured.units))
        yield frame._replace(image=image)
