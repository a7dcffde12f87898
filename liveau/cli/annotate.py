from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from liveau.choices import MOST_FACES
from liveau.cli.messages import say
from liveau.cli.options import LandmarkerOption, MaxFacesOption, MethodOption, ModelOption, NeutralOption
from liveau.files import state_of
from liveau.outputs.formats import SUFFIXES, Format
from liveau.text import read_seconds

if TYPE_CHECKING:
    from liveau.batch.workers import Workers

# Whoever gives -o such a name means a file, not a folder.
_OTHER_FILES = {".eaf", ".gz", ".html", ".json", ".mat", ".mov", ".mp4", ".tsv", ".txt", ".xls", ".xlsx"}
_MOST_JOBS = 1024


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
        Format | None, typer.Option("--format", case_sensitive=False, help="[default: by the output's suffix, or csv]")
    ] = None,
    landmarks: Annotated[bool, typer.Option("--landmarks", help="Add the 478 points and their visibility.")] = False,
    summary: Annotated[bool, typer.Option("--summary", help="Write one row per recording and face.")] = False,
    events: Annotated[bool, typer.Option("--events", help="Write AU events and blinks: a table and ELAN.")] = False,
    overlay: Annotated[bool, typer.Option("--overlay", help="Write videos with the measurements drawn in.")] = False,
    report: Annotated[bool, typer.Option("--report", help="Write a page per recording, and an index.")] = False,
    start: Annotated[
        float | None, typer.Option(parser=_seconds, metavar="TIME", help="Begin here: 90 or 1:30.")
    ] = None,
    end: Annotated[float | None, typer.Option(parser=_seconds, metavar="TIME", help="Stop before this time.")] = None,
    fps: Annotated[
        float | None, typer.Option(metavar="RATE", help="Read each folder's photos as one video at this rate.")
    ] = None,
    people: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV table of source,person,neutral.")] = None,
    neutral: NeutralOption = None,
    model: ModelOption = None,
    method: MethodOption = "fused",
    max_faces: MaxFacesOption = MOST_FACES,
    landmarker: LandmarkerOption = "onnx",
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, max=_MOST_JOBS, help="Processes. [default: one per core]")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers, with shared storage.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that liveau did not write, or that were edited.")
    ] = False,
) -> None:
    """Measure videos and photos, and write one row per face per frame. A rerun skips what is finished."""
    table_format = _format_of(output, table_format)
    with closing(_workers(jobs, cluster)) as workers:
        from liveau.batch.inputs import Request
        from liveau.batch.job import Extras, Options
        from liveau.batch.study import Study
        from liveau.cli.batch_progress import run_and_report
        from liveau.pipeline.first_run import compile_kernels
        from liveau.vision.landmarker import find_task

        try:
            options = Options(method, max_faces, start, end, fps, table_format, landmarks, find_task(landmarker))
        except ValueError as error:
            raise typer.BadParameter(str(error)) from error
        request = Request(inputs, options, Extras(events, summary, overlay, report), neutral, people)
        study = Study(request, output, workers, model=model, overwrite=overwrite)
        if fps and not any(job.footage.pictures for job in study.jobs):
            raise typer.BadParameter("no input is a folder of frames, and videos keep their times", param_hint="--fps")
        if not cluster and any(state_of(job.footage.path)[0] for job in study.jobs):
            compile_kernels()
        raise typer.Exit(0 if run_and_report(study, output) else 1)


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
    cluster = Cluster(address)
    if not cluster.has_workers():
        say(f"Waiting for workers to join {address}")
    return cluster
