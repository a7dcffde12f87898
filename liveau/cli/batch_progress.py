"""What the user sees of a batch: progress with the time left, then what was written and what failed."""

import time
from pathlib import Path

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from liveau.batch.study import Study
from liveau.cli.messages import say
from liveau.outputs.pages import clock

_LOG_EVERY = 30.0  # seconds between lines, where there is no terminal to draw on
_INTERRUPTED = 130


def run_and_report(study: Study, output: Path) -> bool:
    """Whether every input worked."""
    for warning in study.found.warnings:
        say(f"Warning: {warning}")
    if study.skipped:
        say(f"Skipping {_counted(study.skipped, 'input')} that an earlier run finished")
    try:
        _run(study)
    except KeyboardInterrupt:
        say("Stopped. The same command goes on with the inputs that are not finished.")
        raise typer.Exit(_INTERRUPTED) from None
    outcomes = study.outcomes.values()
    for outcome in outcomes:
        for warning in outcome.warnings:
            say(f"Warning: {outcome.source}: {warning}")
    if study.tables:
        tables = study.tables[0] if len(study.tables) == 1 else f"{len(study.tables)} tables in {output}"
        written = ", ".join(map(str, [tables, *study.overview.targets()]))
        say(f"{'Up to date:' if study.skipped == len(outcomes) else 'Wrote'} {written}")
    if outdated := study.outdated():
        more = f" and {len(outdated) - 4} more" * (len(outdated) > 4)
        say(f"Out of date, from an earlier run: {', '.join(map(str, outdated[:4]))}{more}")
    faults = [*map(str, study.found.faults), *(outcome.fault for outcome in outcomes if outcome.fault)]
    if faults and (total := len(outcomes) + len(study.found.faults)) > 1:
        say(f"{len(faults)} of {total} inputs failed:")
    for fault in faults:
        say(f"liveau: {fault}")
    return not faults


def _run(study: Study) -> None:
    console, began = Console(stderr=True), time.monotonic()
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar, logged = progress.add_task("", total=1), began

        def tick() -> None:
            nonlocal logged
            share, now = study.progress(), time.monotonic()
            status = f"{len(study.outcomes)} of {_counted(len(study.jobs), 'input')}"
            status += f", {clock((now - began) * (1 - share) / share, 0)} left" if share > 0.002 else ""
            progress.update(bar, completed=share, description=status)
            if not console.is_terminal and now - logged >= _LOG_EVERY:
                logged = now
                say(f"{share:.0%}, {status}")

        study.run(tick)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
