from pathlib import Path
from typing import Annotated

import typer

from liveau.cli.messages import say
from liveau.files import DEMO_CLIP


def demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Also write the table, overlay and report.")
    ] = None,
) -> None:
    """Run a bundled, synthetic clip through the whole pipeline. Needs no camera or screen."""
    import pandas
    from rich.console import Console

    from liveau.batch import annotate
    from liveau.outputs.timeline import print_timeline

    table = pandas.read_csv(_write_outputs(output)) if output else annotate(DEMO_CLIP)
    console = Console(highlight=False)
    console.print("A synthetic clip: an averaged face, which is no real person, moved by a FACS rig.\n")
    print_timeline(console, table)
    console.print("\nIntensities run from 0 to 5 (levels A to E).\nNext: liveau annotate YOUR_VIDEO -o out.csv")
    if output:
        say(f"Open {output / 'demo.report.html'} in a browser.")


def _write_outputs(folder: Path) -> Path:
    """Returns the table."""
    from liveau.batch.inputs import Request
    from liveau.batch.job import Extras, Options
    from liveau.batch.study import Study
    from liveau.batch.workers import ThisProcess
    from liveau.cli.batch_progress import run_and_report
    from liveau.pipeline.first_run import compile_kernels

    request = Request([DEMO_CLIP], Options(), Extras(events=True, summary=True, overlay=True, report=True))
    study = Study(request, folder / "demo.csv", ThisProcess())
    compile_kernels()
    if not run_and_report(study, folder):
        raise typer.Exit(1)
    return folder / "demo.csv"
