"""The `liveau` command: parsing and wiring. Each command imports what it needs when it runs, so help is quick."""

import typer

from liveau.cli.annotate import annotate, demo
from liveau.cli.calibrate import calibrate
from liveau.cli.doctor import doctor
from liveau.cli.evaluate import evaluate
from liveau.cli.inspect import inspect
from liveau.cli.live import cameras, live
from liveau.cli.obs import obs
from liveau.cli.train import train
from liveau.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (demo, live, cameras, annotate, calibrate, train, evaluate, inspect, obs, doctor):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"liveau {__version__}")
        raise typer.Exit


@app.callback()
def _liveau(
    version: bool = typer.Option(False, "--version", help="Show the version.", callback=_print_version, is_eager=True),
) -> None:
    """Measure facial Action Unit (FACS) intensities in video."""
