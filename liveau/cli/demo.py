from pathlib import Path
from typing import Annotated

import typer

from liveau.choices import MOST_FACES
from liveau.cli.messages import announce_compilation, say

DEMO_CLIP = Path(__file__).parents[1] / "models" / "demo.mp4"


def demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Also write demo.csv to this folder.")
    ] = None,
) -> None:
    """Run a bundled, synthetic clip through the whole pipeline. Needs no camera or screen."""
    from rich.console import Console

    from liveau.pipeline.batch import measure_file, write_table
    from liveau.pipeline.settings import Settings
    from liveau.sinks.timeline import print_timeline

    announce_compilation()
    settings = Settings.load(None, "fused", None, MOST_FACES)
    console = Console(highlight=False)
    console.print("A synthetic clip: an averaged face, which is no real person, moved by a FACS rig.\n")
    print_timeline(console, list(measure_file(DEMO_CLIP, settings)))
    console.print("\nIntensities run from 0 to 5 (levels A to E). Next: liveau annotate YOUR_VIDEO -o out.csv")
    if output:
        write_table([DEMO_CLIP], output / "demo.csv", settings)
        say(f"Wrote {output / 'demo.csv'}")
