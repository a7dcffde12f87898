from pathlib import Path
from typing import Annotated

import typer

from liveau.cli.messages import announce_compilation, say


def calibrate(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A photo or a clip of one person at rest.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The profile, such as ann.neutral.")],
) -> None:
    """Save a person's neutral face, for --neutral."""
    from liveau.engine.profile import save_profile
    from liveau.pipeline.calibration import read_neutral

    announce_compilation()
    profile = read_neutral(source)
    save_profile(profile, output)
    say(f"Wrote {output}. Use it with --neutral.")
