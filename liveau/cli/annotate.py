"""`liveau annotate` and `liveau demo`, and what the user is told of a batch."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from liveau.choices import MOST_FACES, SUFFIXES, Format
from liveau.cli.messages import say, say_logs
from liveau.cli.options import (
    InferredOption,
    LandmarkerOption,
    MaxFacesOption,
    MethodOption,
    MirroredOption,
    ModelOption,
    NeutralOption,
)
from liveau.files import DEMO_CLIP
from liveau.text import counted, read_seconds

if TYPE_CHECKING:
    from liveau.batch.job import Request
    from liveau.batch.store import Entry
    from liveau.batch.study import Study
    from liveau.batch.workers import Workers

# Whoever gives -o such a name means a file, not a folder.
_OTHER_FILES = {".eaf", ".gz", ".html", ".json", ".mat", ".mov", ".mp4", ".tsv", ".txt", ".xls", ".xlsx"}
_MOST_JOBS, _MOST_NAMED = 1024, 4
_SETTING_NAMES = {"liveau": "liveau's version", "model_sha256": "the model"}  # the others are named as options


def _seconds(text: str) -> float:
    try:
        return read_seconds(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error


def annotate(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Videos, photos or folders.", readable=False)
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="One table (.csv, .parquet, .jsonl), or a folder that mirrors the inputs."),
    ] = Path("liveau-output"),
    table_format: Annotated[
        Format | None,
        typer.Option(
            "--format", case_sensitive=False, help="The tables' format. [default: by the output's suffix, or csv]"
        ),
    ] = None,
    landmarks: Annotated[bool, typer.Option("--landmarks", help="Add the 478 landmarks and their visibility.")] = False,
    inferred: InferredOption = False,
    summary: Annotated[bool, typer.Option("--summary", help="Write one row per recording and face.")] = False,
    events: Annotated[
        bool, typer.Option("--events", help="Write AU events, blinks and winks, as a table and for ELAN.")
    ] = False,
    overlay: Annotated[bool, typer.Option("--overlay", help="Write videos with the measurements drawn in.")] = False,
    report: Annotated[
        bool, typer.Option("--report", help="Write a web page per recording, and an index of them.")
    ] = False,
    start: Annotated[
        float | None,
        typer.Option(parser=_seconds, metavar="TIME", help="Begin at this time in each video, such as 90 or 1:30."),
    ] = None,
    end: Annotated[float | None, typer.Option(parser=_seconds, metavar="TIME", help="Stop before this time.")] = None,
    fps: Annotated[
        float | None, typer.Option(metavar="RATE", help="Read each folder's photos as one video at this rate.")
    ] = None,
    people: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Who is in each recording: a table of source,person and more."),
    ] = None,
    markers: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Trials, as a table of source,label,onset,offset. Writes epochs.csv."),
    ] = None,
    mirrored: MirroredOption = False,
    neutral: NeutralOption = None,
    model: ModelOption = None,
    method: MethodOption = "fused",
    max_faces: MaxFacesOption = MOST_FACES,
    landmarker: LandmarkerOption = "onnx",
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs", "-j", min=1, max=_MOST_JOBS, help="How many processes work at once. [default: one per core]"
        ),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers, with shared storage.")
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Drop from the output the recordings that this command does not name.")
    ] = False,
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite", help="Replace files that are not liveau's or were edited, and rows that would be lost."
        ),
    ] = False,
) -> None:
    """Measure videos and photos, and write one row per face per frame. A rerun adds what is new, and keeps the rest."""
    table_format = _format_of(output, table_format)
    with closing(_workers(jobs, cluster)) as workers:
        from liveau.batch.job import Extras, Options, Request
        from liveau.vision.landmarker import find_task

        try:
            task = find_task(landmarker)
            options = Options(method, max_faces, start, end, fps, table_format, landmarks, task, inferred, mirrored)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from error
        extras = Extras(events, summary, overlay, report)
        _run(Request(inputs, options, extras, neutral, people, markers, prune, overwrite), output, workers, model)


def demo(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Also write the table, overlay and report here."),
    ] = None,
) -> None:
    """Run a bundled, synthetic clip through the whole pipeline. Needs no camera or screen."""
    from rich.console import Console

    from liveau.batch import dataframes
    from liveau.batch.job import Extras, Options, Request
    from liveau.batch.workers import ThisProcess
    from liveau.outputs.plot import print_timeline
    from liveau.outputs.table import as_data_frame

    if output:
        extras = Extras(events=True, summary=True, overlay=True, report=True)
        _run(Request([DEMO_CLIP], Options(), extras, prune=True), output / "demo.csv", ThisProcess(), None)
    console = Console(highlight=False)
    table = as_data_frame(output / "demo.csv") if output else dataframes.annotate(DEMO_CLIP, progress=False)
    console.print("A synthetic clip: an averaged face, which is no real person, moved by a FACS rig.\n")
    print_timeline(console, table)
    console.print("\nIntensities run from 0 to 5 (levels A to E).\nNext: liveau annotate YOUR_VIDEO -o out.csv")
    if output:
        say(f"Open {output / 'demo.report.html'} in a browser.")


def _run(request: "Request", output: Path, workers: "Workers", model: Path | None) -> None:
    from liveau.batch.study import Study
    from liveau.pipeline.first_run import compile_kernels
    from liveau.sources.discovery import find_footage

    found = find_footage(request.inputs, request.options.fps)
    if request.options.fps and found.footage and not any(footage.pictures for footage in found.footage):
        raise typer.BadParameter("no input is a folder of frames, and videos keep their times", param_hint="--fps")
    say_logs()
    with closing(Study(request, found, output, workers, model)) as study:
        _announce(study)
        if study.plan.pending and not workers.remote:
            compile_kernels()
        try:
            with study.progress.shown() as tick:
                study.run(tick)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note("The same command goes on with the inputs that are not finished.")
            raise
    if not _conclude(study):
        raise typer.Exit(1)


def _announce(study: "Study") -> None:
    plan = study.plan
    for warning in study.found.warnings:
        say(f"Warning: {warning}")
    again = sum(not item.named for item in plan.pending.values())
    skipped, kept = len(plan.named) + again - len(plan.pending), len(plan.held) - sum(bool(i.old) for i in plan.named)
    changes = [own for i in plan.pending.values() if i.named and i.old and (own := _changes(i.old, i.new))]
    changed = ", ".join(dict.fromkeys(name for own in changes for name in own))
    lines = {
        f"Skipping {counted(skipped, 'input')} that an earlier run finished": skipped,
        f"Recognised {counted(plan.moved, 'recording')} that moved or changed name": plan.moved,
        f"Keeping {counted(kept, 'earlier recording')} that this command does not name; --prune drops them": kept,
        f"Measuring {counted(again, 'earlier recording')} again, as a person's baseline changes": again,
        f"Replacing the rows of {counted(len(changes), 'recording')}, after a change of {changed}": changes,
        f"Dropping {counted(len(plan.dropped), 'recording')}": plan.dropped,
    }
    for line in (line for line, holds in lines.items() if holds):
        say(line)


def _changes(old: "Entry", new: "Entry") -> list[str]:
    """What this run does otherwise than the one that measured a recording. A forgotten option is such a change."""
    keys = [key for key, value in new.settings.items() if (value or None) != (old.settings.get(key) or None)]
    before, now = (any(kind == "given" for kind, _, _ in entry.baselines.values()) for entry in (old, new))
    return [_SETTING_NAMES.get(key, f"--{key.replace('_', '-')}") for key in keys] + ["neutral face"] * (before != now)


def _conclude(study: "Study") -> bool:
    """Say what was written and what failed. Returns whether every input worked."""
    named = {item.new.path for item in study.plan.named}
    outcomes = [entry.reported() for entry in study.entries if entry.path in named]
    for warning in (*(f"{own.source}: {warning}" for own in outcomes for warning in own.warnings), *study.doubts()):
        say(f"Warning: {warning}")
    for line in study.news:
        say(line)
    outputs, written = study.outputs, set(study.written)
    every = list(dict.fromkeys(map(outputs.table_of, study.entries)))
    tables = [table for table in every if table in written or not written]
    listed: list[object] = [*tables] if len(tables) < 2 else [f"{len(tables)} tables in {outputs.output}"]
    listed += [p for p in study.shared if p not in every and p.suffix != ".txt" and (p in written or not written)]
    if written or (outcomes and not study.failures):
        say(f"{'Wrote' if written else 'Up to date:'} {_some(listed or study.written)}")
    if study.outdated:
        say(f"Out of date, from an earlier run: {_some(study.outdated)}")
    faults = {own.source: own.fault for own in (*outcomes, *study.failures) if own.fault}
    total = len(study.found.footage) + len(study.found.faults)
    if (failed := len(faults) + len(study.found.faults)) and total > 1:
        say(f"{failed} of {total} inputs failed:")
    for fault in (*study.found.faults, *faults.values()):
        say(f"liveau: {fault}")
    return not failed


def _some(names: Sequence[object]) -> str:
    return ", ".join(map(str, names[:_MOST_NAMED])) + f" and {len(names) - _MOST_NAMED} more" * (
        len(names) > _MOST_NAMED
    )


def _format_of(output: Path, asked: Format | None) -> Format:
    suffix = output.suffix.lower()
    if str(output) == "-" or suffix in _OTHER_FILES:
        raise typer.BadParameter("name a folder, or a table ending in .csv, .parquet or .jsonl", param_hint="--output")
    fitting = [name for name, own in SUFFIXES.items() if own == suffix]
    if asked and fitting and asked not in fitting:
        raise typer.BadParameter(f"a table in {asked} format must end in {SUFFIXES[asked]}", param_hint="--output")
    return asked or next(iter(fitting), "csv")


def _workers(jobs: int | None, address: str | None) -> "Workers":
    from liveau.batch.cluster import Cluster
    from liveau.batch.workers import Processes, core_count

    if address is None:
        return Processes(jobs or core_count())
    if jobs:
        raise typer.BadParameter("a cluster uses all its workers: leave it out", param_hint="--jobs")
    return Cluster(address)
