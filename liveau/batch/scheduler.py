"""Runs many recordings' steps on a few workers.

A recording's work is a generator. It yields tasks that can run side by side, and is sent their results.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from liveau.batch.workers import Task, WorkerDiedError, Workers

Made = TypeVar("Made")
Steps = Generator[list[Task], list[Any], Made]  # a task that failed has its exception for a result

_TICK = 0.25  # seconds


@dataclass(eq=False)
class _Run:
    steps: Steps[None]
    tasks: list[Task] = field(default_factory=list)
    queued: deque[int] = field(default_factory=deque)
    results: dict[int, Any] = field(default_factory=dict)
    retried: set[int] = field(default_factory=set)

    def advance(self, results: list[Any] | None) -> None:
        self.tasks, self.results, self.retried = [], {}, set()
        with suppress(StopIteration):
            self.tasks = next(self.steps) if results is None else self.steps.send(results)
        self.queued = deque(range(len(self.tasks)))

    def receive(self, index: int, result: Any) -> None:
        if isinstance(result, WorkerDiedError) and index not in self.retried:  # it need not be this task's fault
            self.retried.add(index)
            self.queued.append(index)
            return
        self.results[index] = result
        if len(self.results) == len(self.tasks):
            self.advance([self.results[place] for place in range(len(self.tasks))])


def run_all(workers: Workers, batch: Iterable[Steps[None]], tick: Callable[[], None] = lambda: None) -> None:
    """Earlier recordings go first, and another begins only when a worker would be idle, so little waits on disk."""
    waiting, active = iter(batch), list[_Run]()
    running: dict[Future[Any], tuple[_Run, int]] = {}
    while True:
        while len(running) < workers.capacity():
            active = [run for run in active if run.tasks]
            if ready := next((run for run in active if run.queued), None):
                index = ready.queued.popleft()
                running[workers.submit(ready.tasks[index])] = ready, index
            elif steps := next(waiting, None):
                active.append(_Run(steps))
                active[-1].advance(None)
            else:
                break
        if not running:
            return
        for future in wait(running, _TICK, FIRST_COMPLETED).done:
            run, index = running.pop(future)
            run.receive(index, future.exception() or future.result())
        tick()


def run_one(workers: Workers, steps: Steps[Made]) -> Made:
    made = []

    def keep() -> Steps[None]:
        made.append((yield from steps))

    run_all(workers, [keep()])
    return made[0]


def checked(results: list[Any]) -> list[Any]:
    """Raises the first failure."""
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results


def one(task: Callable[[], Made]) -> Steps[Made]:
    results: list[Made] = checked((yield [task]))
    return results[0]
