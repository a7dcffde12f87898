"""A measured recording becomes files in its work folder, from where they are delivered."""

from pathlib import Path

from liveau.batch.estimating import Measured
from liveau.batch.job import Job
from liveau.files import writing
from liveau.outputs.elan import write_elan
from liveau.outputs.events import Event, EventFinder, event_columns, event_rows
from liveau.outputs.formats import SUFFIXES
from liveau.outputs.openface import OpenFace
from liveau.outputs.outcome import Outcome
from liveau.outputs.report import Report, Timelines, write_report
from liveau.outputs.schema import FRAME, table_columns
from liveau.outputs.summary import Summary
from liveau.outputs.table import Texts, open_rows
from liveau.records import Floats


def staged(job: Job, suffix: str) -> Path:
    return job.work / f"output{suffix}"


def table_suffixes(job: Job) -> list[str]:
    """Of the tables, which can be joined to other recordings'."""
    suffix = SUFFIXES[job.options.format]
    return [suffix, f".events{suffix}"] if job.extras.events else [suffix]


def texts_of(job: Job, rows: Floats) -> Texts:
    if job.footage.pictures:
        return [job.cells(job.texts, int(frame)) for frame in rows[:, FRAME]]
    return [job.cells(job.texts)] * len(rows)


def digest(job: Job, measured: Measured) -> Outcome:
    """Write what depends on the events: their table, the ELAN file, the report, and a table in OpenFace's format."""
    units, suffixes = measured.units, job.side_suffixes()
    finder, summary = EventFinder(units), Summary(units)
    timelines = Timelines(units, measured.start, measured.end, measured.frames)
    for block in measured.blocks():
        for reader in (finder, summary, timelines) if job.extras.report else (finder, summary):
            reader.add(*block)
    events = finder.finish()
    faces = summary.faces(events, measured.given_neutral)
    outcome = Outcome(job.source, job.person, measured.fault, measured.warnings, *summary.coverage(), faces)
    if job.options.format == "openface":
        _write_openface(job, measured, events)
    if job.extras.events:
        labels = job.labels
        with open_rows(staged(job, table_suffixes(job)[1]), event_columns(labels)) as table:
            table.write_rows([(*job.cells(labels), event.name) for event in events], event_rows(events))
    with writing(job.work):
        if ".eaf" in suffixes:
            video = job.footage.path if job.footage.is_video else None
            write_elan(staged(job, ".eaf"), events, video, job.base.parent, job.about())
        if job.extras.report:
            overlay = job.base.name + suffixes[0] if job.extras.overlay else None
            write_report(staged(job, ".report.html"), Report(outcome, timelines, events, overlay, job.about()))
    return outcome


def write_table(job: Job, measured: Measured) -> None:
    columns = table_columns(measured.units, job.texts, landmarks=job.options.landmarks)
    with open_rows(staged(job, table_suffixes(job)[0]), columns) as table:
        for rows, _ in measured.blocks(landmarks=job.options.landmarks):
            table.write_rows(texts_of(job, rows), rows)


def _write_openface(job: Job, measured: Measured, events: list[Event]) -> None:
    openface = OpenFace(measured.units, measured.size, events)
    with open_rows(staged(job, table_suffixes(job)[0]), openface.columns(job.texts)) as table:
        for rows, _ in measured.blocks(landmarks=True):
            table.write_rows(texts_of(job, rows), openface.convert(rows))
