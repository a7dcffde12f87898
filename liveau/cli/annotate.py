from pathlib import Path
from typing import Annotated

import typer

from liveau.choices import MOST_FACES
from liveau.cli.messages import announce_compilation, complain, say
from liveau.cli.options import MaxFacesOption, MethodOption, ModelOption, NeutralOption


def annotate(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Videos or photos.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A CSV file.")] = Path("liveau-output/table.csv"),
    model: ModelOption = None,
    method: MethodOption = "fused",
    neutral: NeutralOption = None,
    max_faces: MaxFacesOption = MOST_FACES,
) -> None:
    """Measure videos and photos, and write one row per face per frame."""
    from liveau.pipeline.batch import write_table
    from liveau.pipeline.settings import Settings
    from liveau.sources.files import check_file

    if len(inputs) == 1:
        check_file(inputs[0])
    announce_compilation()
    failures = write_table(inputs, output, Settings.load(model, method, neutral, max_faces))
    say(f"Wrote {output}")
    for failure in failures:
        complain(failure)
    raise typer.Exit(1 if failures else 0)
