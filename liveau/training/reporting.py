"""How long jobs tell of their progress and their doubts."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


class Reporter:
    """Shows no progress, and warns in Python's way."""

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)

    @contextmanager
    def stage(self, title: str, steps: int) -> Iterator[Callable[[], None]]:
        """Yield what to call after each step."""
        yield lambda: None


class TerminalReporter(Reporter):
    """A bar on a terminal, and elsewhere a line for each stage. `say` writes one line to standard error."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say

    def warn(self, message: str) -> None:
        self._say(f"Warning: {message}")

    @contextmanager
    def stage(self, title: str, steps: int) -> Iterator[Callable[[], None]]:
        console = Console(stderr=True)
        if steps and not console.is_terminal:
            self._say(title)
        columns = TextColumn(title), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(*columns, console=console, transient=True, disable=not (steps and console.is_terminal)) as bars:
            bar = bars.add_task(title, total=steps)
            yield lambda: bars.advance(bar)
