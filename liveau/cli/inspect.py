"""`liveau inspect`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from liveau.cli.messages import say
from liveau.errors import InputError

if TYPE_CHECKING:
    from liveau.engine.model import Model
    from liveau.training.figures.expressions import Expression

_PAGE, _WIDTH_IN_A_FILE = "model.html", 140
_FACE_HELP = "Generate this face, such as AU06=3,AU12=5 or 6C+12E. Repeat for more. [default: each AU at its highest]"


def inspect(
    model_file: Annotated[
        Path | None,
        typer.Argument(metavar="MODEL", readable=False, help="A model file. [default: the pretrained model]"),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write the card as a page, with figures.")
    ] = None,
    faces: Annotated[list[str] | None, typer.Option("--face", metavar="LEVELS", help=_FACE_HELP)] = None,
    suffix: Annotated[
        Literal["png", "svg", "pdf"], typer.Option("--format", case_sensitive=False, help="The figures' format.")
    ] = "png",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that liveau did not write, or that were edited.")
    ] = False,
) -> None:
    """Show a model's card, and draw the papers' figures for it."""
    if faces and output is None:
        raise typer.BadParameter("faces are drawn as a figure, so name a folder with -o", param_hint="--face")
    from rich.console import Console

    from liveau.engine.model_file import load_model
    from liveau.training.figures.card import model_card
    from liveau.training.figures.expressions import parse_expression

    model = load_model(model_file)
    try:
        expressions = [parse_expression(text, model) for text in faces or ()]
    except InputError as error:
        raise typer.BadParameter(str(error), param_hint="--face") from error
    if output:
        _draw(model, str(model_file or "The pretrained model"), expressions, output, suffix, overwrite)
    console = Console(highlight=False)
    console.width = console.width if console.is_terminal else _WIDTH_IN_A_FILE
    console.print(model_card(model))
    say(f"Open {output / _PAGE} in a browser." if output else "Add -o DIR for a page with the figures.")


def _draw(
    model: "Model", title: str, expressions: list["Expression"], folder: Path, suffix: str, overwrite: bool
) -> None:
    from liveau.batch.record import Record
    from liveau.training.figures.card import write_card_page
    from liveau.training.figures.gallery import NAMES, write_figures

    figures = [f"{name}.{suffix}" for name in NAMES]
    record, paths = Record(folder / "figures"), [folder / name for name in (*figures, _PAGE)]
    if not overwrite:
        record.check_replaceable(paths)
    say("Drawing the figures. The first time, this also compiles for this machine.")
    with TemporaryDirectory() as staging:
        made = {path: Path(staging, path.name) for path in paths}
        write_figures(model, expressions, [Path(staging, name) for name in figures])
        write_card_page(Path(staging, _PAGE), model, title, figures)
        record.publish({path: (made[path], model.digest) for path in paths}, overwrite=overwrite)
