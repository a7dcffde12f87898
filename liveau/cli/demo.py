from pathlib import Path
from typing import Annotated

import typer

from liveau.assets import DEMO_CLIP
from liveau.choices import MOST_FACES
from liveau.cli.messages import say


def demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Also write the table, overlay and report.")
    ] = None,
) -> None:
    """Run a bundled, synthetic clip through the whole pipeline. Needs no camera or screen."""
    from rich.console import Console

    from liveau.pipeline.recording import estimate_recording, track
    from liveau.pipeline.settings import Settings
    from liveau.sinks.timeline import print_timeline
    from liveau.sources.files import read_raw_frames
    from liveau.vision.tracker import Tracker

    settings = Settings.load(None, "fused", None, MOST_FACES)
    console = Console(highlight=False)
    console.print("A synthetic clip: an averaged face, which is no real person, moved by a FACS rig.\n")
    tracked = track(read_raw_frames(DEMO_CLIP), Tracker(MOST_FACES))
    print_timeline(console, list(estimate_recording(tracked, settings)))
    console.print("\nIntensities run from 0 to 5 (levels A to E).\nNext: liveau annotate YOUR_VIDEO -o out.csv")
    if output:
        _write_outputs(output)


def _write_outputs(folder: Path) -> None:
    from liveau.cli.batch_progress import run_and_report
    from liveau.pipeline.batch.inputs import Request
    from liveau.pipeline.batch.job import Extras, Options
    from liveau.pipeline.batch.study import Study
    from liveau.pipeline.workers import ThisProcess

    request = Request([DEMO_CLIP], Options(), Extras(events=True, summary=True, overlay=True, report=True))
    if not run_and_report(Study(request, folder / "demo.csv", ThisProcess()), folder):
        raise typer.Exit(1)
    say(f"Open {folder / 'demo.report.html'} in a browser.")
