"""Batches from Python: `annotate` gives a table as a data frame, and `events` and `summary` read one."""

from __future__ import annotations  # so that help() shows the short names of types

import multiprocessing
import os
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from liveau.batch.baselines import ANYONE, Baselines, baselines_of, linked
from liveau.batch.job import Job, Labels, Options, Request, StoredModel, cells_of, label_titles, participants_of
from liveau.batch.measuring import NO_FACE, Measured, crashed, measure
from liveau.batch.progress import Progress
from liveau.batch.workers import Processes, Steps, ThisProcess, WorkerDiedError, Workers, core_count, each, run_all
from liveau.choices import MOST_FACES, Method
from liveau.engine.model import Model
from liveau.errors import InputError
from liveau.outputs.events import Event, EventFinder, event_columns, event_rows
from liveau.outputs.schema import number_columns, table_columns, table_rows, with_landmarks
from liveau.outputs.summary import Epochs, Summary, epoch_columns, summary_columns, summary_rows
from liveau.outputs.table import as_data_frame, data_frame, durations_of, rows_of, units_of, without_inferred
from liveau.pictures import as_bgr
from liveau.pipeline.estimation import Neutrals, estimate_track
from liveau.pipeline.settings import FilePath, Settings
from liveau.pipeline.tracking import fresh_tracker, track_frames
from liveau.records import Floats, Frame, Image, rows_by_face
from liveau.sources.discovery import find_footage
from liveau.sources.footage import Footage, survey
from liveau.sources.markers import read_markers
from liveau.sources.people import Participant
from liveau.vision.landmarker import find_task

_FEW_INPUTS, _FEW_FRAMES = 24, 1500  # up to these, starting processes takes longer than they would save
_FACTS = "liveau"  # in a table's `attrs`: what its summary holds and its rows do not


def annotate(
    source: FilePath | Image | Iterable[FilePath] | Iterable[Image],
    *,
    model: Model | FilePath | None = None,
    method: Method = "fused",
    neutral: FilePath | Image | None = None,
    max_faces: int = MOST_FACES,
    start: float | None = None,
    end: float | None = None,
    fps: float | None = None,
    landmarks: bool = False,
    inferred: bool = False,
    mirrored: bool = False,
    people: FilePath | None = None,
    landmarker: FilePath = "onnx",
    jobs: int | None = None,
    progress: bool = True,
) -> pandas.DataFrame:
    """Measure videos, photos or folders: one row per face per frame, as `liveau annotate` writes them.

    The keywords are the options of `liveau annotate`, with `start` and `end` in seconds. A photo, as `source` or
    `neutral`, may be an array of BGR or grey bytes. `jobs` is the number of processes, by default one per core unless
    there is little to do. `progress` draws a bar in a terminal or a notebook.

    It writes no output. Raises InputError if an input cannot be read whole. Warnings go through `warnings.warn`.
    """
    several = isinstance(source, Iterable) and not isinstance(source, str | bytes | np.ndarray)
    inputs: list[Any] = list(source) if several and isinstance(source, Iterable) else [source]
    options = Options(method, max_faces, start, end, fps, "csv", landmarks, find_task(landmarker), inferred, mirrored)
    if jobs is not None and jobs < 1:
        raise ValueError(f"jobs must be 1 or more, not {jobs}")
    settings = Settings.load(model, method, neutral, max_faces, options.task, mirrored=mirrored)
    if not all(isinstance(item, str | os.PathLike) for item in inputs):
        if people:
            raise InputError("a table of people names files, so it cannot go with arrays")
        return _measure_arrays(inputs, settings, options)

    request = Request(list(map(Path, inputs)), options, people=Path(people) if people else None)
    found = find_footage(request.inputs, fps)
    listed = participants_of(request, found)
    if found.faults or not found.footage:
        raise found.faults[0] if found.faults else InputError("there is nothing to measure: no input was given")
    loaded = settings.model
    sent = model if isinstance(model, Model) else StoredModel(Path(model).absolute() if model else None, loaded.digest)
    at_rest = None if neutral is None else Path(neutral if isinstance(neutral, str | os.PathLike) else "array")
    with tempfile.TemporaryDirectory(prefix="liveau-") as work, closing(_workers(jobs, found.footage)) as workers:
        batch = [
            Job(
                str(footage.path), footage, sent, options, listed.get(footage.path, ()), at_rest, Path(work, str(place))
            )
            for place, footage in enumerate(found.footage)
        ]
        results = _measure_files(batch, settings, workers, drawn=progress)

    cells = {job: cells_of(job.participants or [Participant()] * bool(people), loaded.units) for job in batch}
    titles = *label_titles(list(cells.values())), *["file"] * bool(fps)
    said, texts, facts = found.warnings, list[tuple[str, ...]](), {}
    for job in batch:
        measured, rows = results[job]
        texts += Labels(job.source, cells[job], measured.roles, job.footage.pictures).of_rows(titles, rows)
        own = [f"not listed in {people}"] * bool(people and not job.participants) + measured.warnings
        said += [f"{job.source}: {warning}" for warning in own if warning != NO_FACE]  # the empty cells say so
        if measured.survey.offset or measured.given_neutral:
            facts[job.source] = measured.survey.offset, sorted(measured.given_neutral)
    for warning in said:
        warnings.warn(warning, stacklevel=2)
    table = _table(titles, texts, [results.pop(job)[1] for job in batch], settings, options)
    table.attrs[_FACTS] = facts
    return table


def _workers(jobs: int | None, recordings: Sequence[Footage]) -> Workers:
    if jobs is None:
        # The caller may be a worker itself, or a program that embeds Python and cannot start another.
        nested = multiprocessing.parent_process() or not Path(sys.executable or "").name.lower().startswith("python")
        jobs = 1 if nested or _is_little(recordings) else core_count()
    return Processes(jobs) if jobs > 1 else ThisProcess()


def _is_little(recordings: Sequence[Footage]) -> bool:
    with suppress(InputError):  # measuring reports it
        return len(recordings) <= _FEW_INPUTS and sum(survey(footage).frames for footage in recordings) <= _FEW_FRAMES
    return True


def _measure_files(
    batch: Sequence[Job], settings: Settings, workers: Workers, *, drawn: bool
) -> dict[Job, tuple[Measured, Floats]]:
    baselines, progress, results = baselines_of(batch), Progress(batch), {}
    for own in (own for own in baselines.values() if ANYONE in own):
        own[ANYONE].neutral = settings.neutral

    def gather(job: Job, measured: Measured) -> Steps[tuple[Measured, Floats]]:
        yield from each([])
        if measured.fault:
            raise InputError(measured.fault)
        return measured, np.concatenate([rows for rows, _ in measured.blocks(landmarks=job.options.landmarks)])

    def steps(group: dict[Job, Baselines]) -> Steps[None]:
        for job, result in (yield from measure(group, gather, progress)).items():
            if isinstance(result, Exception):
                raise InputError(crashed(job.source)) if isinstance(result, WorkerDiedError) else result
            results[job] = result

    with progress.shown(drawn=drawn) as tick:
        run_all(workers, map(steps, linked(baselines)), tick)
    return results


def _measure_arrays(arrays: Sequence[object], settings: Settings, options: Options) -> pandas.DataFrame:
    """Measure each array as a photo of its own, without writing it to disk."""
    texts, blocks, facts = list[tuple[str, ...]](), [], {}
    for place, array in enumerate(arrays):
        source, neutrals = f"array {place}", Neutrals(settings.model.transform, settings.neutral)
        frame = Frame(as_bgr(array, "a source, unless all are paths,"), 0, 0.0)
        tracker, textured = fresh_tracker(options.max_faces, options.task), settings.model.transform.reads_texture
        (track,) = track_frames([frame], tracker, textured=textured)
        rows = table_rows(track, estimate_track(track, settings, neutrals), settings.model.units)
        blocks.append(with_landmarks(rows, track["points"], track["visible"]) if options.landmarks else rows)
        texts += [(source,)] * len(rows)
        faces = rows_by_face(track)
        facts[source] = 0.0, [face for face in faces if neutrals.of(face) is settings.neutral]
        if settings.neutral and faces and not facts[source][1]:
            warnings.warn(f"{source}: the neutral face is someone else's, and was not used", stacklevel=3)
    table = _table(("source",), texts, blocks, settings, options)
    table.attrs[_FACTS] = facts
    return table


def _table(
    titles: tuple[str, ...], texts: list[tuple[str, ...]], blocks: list[Floats], settings: Settings, options: Options
) -> pandas.DataFrame:
    units, rows = settings.model.units, np.concatenate(blocks)
    columns = table_columns(units, titles, landmarks=options.landmarks)
    return data_frame(columns, texts, rows if options.inferred else without_inferred(rows, units))


class _Recording:
    """One source's rows of a table."""

    def __init__(self, table: pandas.DataFrame, units: tuple[str, ...], titles: tuple[str, ...]) -> None:
        table = table.sort_values(["frame", "face"], kind="stable")
        self.source = str(table["source"].iloc[0]) if "source" in table else ""
        if table.duplicated(["frame", "face"]).any():
            raise InputError(f"the table has a face twice in one frame of {self.source or 'its recording'}")
        # In a table of several models, the columns of a unit that this recording's model lacks are empty.
        self.units = tuple(unit for unit in units if table[f"{unit}_seen"].notna().any()) or units
        self.rows = rows_of(table, number_columns(self.units))
        self.durations, finder = durations_of(self.rows), EventFinder(self.units)
        finder.add(self.rows, self.durations)
        self.events: list[Event] = finder.finish()
        firsts = table.drop_duplicates("face")
        texts = map(tuple, firsts[list(titles)].astype(object).fillna("").astype(str).to_numpy())
        self.texts = dict(zip((None if pandas.isna(face) else face for face in firsts["face"]), texts, strict=True))


def _recordings(table: pandas.DataFrame) -> tuple[tuple[str, ...], tuple[str, ...], Iterator[_Recording]]:
    """A table's units, the titles of its text columns, and its recordings."""
    units = units_of(table)
    titles = tuple(title for title in table.columns[: list(table.columns).index("frame")] if title != "file")
    parts = (own for _, own in table.groupby("source", sort=False, dropna=False)) if "source" in table else [table]
    return units, titles, (_Recording(own, units, titles) for own in parts if len(own))


def events(table: pandas.DataFrame | FilePath) -> pandas.DataFrame:
    """The events, blinks and winks in a table of `annotate`, or in its file, as `--events` writes them."""
    _, titles, recordings = _recordings(as_data_frame(table))
    found = [(own.texts[event.face], event) for own in recordings for event in own.events]
    texts = [(*cells, event.name) for cells, event in found]
    return data_frame(event_columns(titles), texts, event_rows([event for _, event in found]))


def summary(table: pandas.DataFrame | FilePath, markers: FilePath | None = None) -> pandas.DataFrame:
    """One row per recording and face of a table of `annotate`, or of its file, as `--summary` writes them.

    With a table of `markers`, one row per face and marker, as in epochs.csv.
    """
    table = as_data_frame(table)
    (units, titles, recordings), facts = _recordings(table), table.attrs.get(_FACTS)
    by_path, texts, rows = {Path(own.source): own for own in recordings}, list[tuple[str, ...]](), []

    def rate_of(path: Path) -> float:
        return 1 / float(np.median(by_path[path].durations) or np.inf)

    marked = read_markers(Path(markers), list(by_path), rate_of, warnings.warn) if markers else {}
    for path, own in by_path.items():
        whole, epochs = Summary(own.units), Epochs(own.units, marked.get(path, []))
        whole.add(own.rows, own.durations)
        epochs.add(own.rows, own.durations)
        faces = whole.faces(own.events)
        if facts is not None:
            offset, given = facts.get(own.source, (0.0, ()))
            for face in faces:
                face |= {"picture_offset": offset, "neutral_given": face["face"] in given if face["frames"] else None}
        labelled = epochs.rows(own.events, faces) if markers else [("", face) for face in faces]
        texts += [(*own.texts[face["face"]], *[label] * bool(markers)) for label, face in labelled]
        rows += [face for _, face in labelled]
    columns = (epoch_columns if markers else summary_columns)(units, titles)
    return data_frame(columns, texts, summary_rows(rows, columns))
