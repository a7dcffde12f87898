"""How far a batch has come, and the bar that shows it."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from liveau.batch.job import Job
from liveau.batch.workers import frames_done
from liveau.files import state_of
from liveau.outputs.pages import clock
from liveau.text import counted

_NEARLY_DONE = 0.98  # a recording's share of progress before its files are written
_LOG_EVERY = 30.0  # seconds between lines, where there is no terminal to draw on


class Progress:
    """How far a batch has come.

    Bytes stand in for work, as frames are counted only on the way. `readings` is how often each frame is decoded.
    """

    def __init__(self, jobs: Sequence[Job], readings: int = 1) -> None:
        self._weights = {job: 1 + sum(state_of(path)[0] for path in job.files()) for job in jobs}
        self._total, self._done, self._finished, self._readings = sum(self._weights.values()), 0, 0, readings
        self._expected: dict[Job, int] = {}  # the frames that each job under way will read

    def begin(self, job: Job, frames: int) -> None:
        self._expected[job] = frames * self._readings

    def finish(self, job: Job) -> None:
        self._expected.pop(job, None)
        self._done, self._finished = self._done + self._weights[job], self._finished + 1

    def share(self) -> float:
        shares = ((job, frames_done(job.work) / frames) for job, frames in self._expected.items())
        begun = sum(self._weights[job] * min(share, _NEARLY_DONE) for job, share in shares)
        return (self._done + begun) / self._total if self._total else 1.0

    @contextmanager
    def shown(self, *, drawn: bool = True) -> Iterator[Callable[[], None]]:
        """Yield a function that updates a bar in a terminal or notebook. Elsewhere it logs a line now and then."""
        from rich import progress
        from rich.console import Console

        console, began = Console(stderr=True), time.monotonic()
        drawn &= console.is_terminal or console.is_jupyter
        columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TextColumn("{task.description}")
        with progress.Progress(*columns, console=console, transient=True, disable=not drawn) as display:
            bar, logged = display.add_task("", total=1), began

            def tick() -> None:
                nonlocal logged
                share, now = self.share(), time.monotonic()
                status = f"{self._finished} of {counted(len(self._weights), 'input')}"
                status += f", {clock((now - began) * (1 - share) / share, 0)} left" if share > 0.002 else ""
                display.update(bar, completed=share, description=status)
                if not drawn and now - logged >= _LOG_EVERY:
                    logged = now
                    logging.getLogger("liveau").info("%.0f%%, %s", 100 * share, status)

            yield tick
