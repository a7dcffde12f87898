"""Where a batch's tasks run, here or in processes of this machine, and how many recordings share those workers.

A recording's work is a generator of `Steps`: it yields tasks that can run side by side, and is sent their results.
"""

import gc
import os
import signal
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

from liveau.errors import LiveauError
from liveau.files import state_of

Made = TypeVar("Made")
Task = Callable[[], Any]
Steps = Generator[list[Task], list[Any], Made]  # a task that failed has its exception for a result

_TICK = 0.25  # seconds
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "VECLIB_MAXIMUM_THREADS")
_PROGRESS, _FRAMES_PER_MARK = "progress", 30


class WorkerDiedError(Exception):
    """The process that ran a task ended: a decoder crashed, or memory ran out."""

    def __str__(self) -> str:
        return "the process crashed"


class ClusterError(LiveauError):
    """The workers cannot be used, so the whole batch ends."""


class Workers(Protocol):
    """Something that runs tasks. `remote` workers do not share our current folder."""

    remote: bool

    def capacity(self) -> int:
        """How many tasks can run at once."""

    def submit(self, task: Task) -> Future[Any]: ...

    def close(self) -> None:
        """Abandon whatever still runs."""


class ThisProcess:
    """Runs each task at once, in the caller's process."""

    remote = False

    def capacity(self) -> int:
        return 1

    def submit(self, task: Task) -> Future[Any]:
        future = Future[Any]()
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        pass


class Processes:
    """Processes of this machine, started as they are needed. loky does not run the caller's script again in them.

    Each has an executor of its own, so that a crash takes one task with it. In a shared one it would take all.
    """

    remote = False

    def __init__(self, count: int) -> None:
        self._count = count
        self._latest: dict[Any, Future[Any]] = {}  # each executor's last task
        self._start()  # it loads its libraries while the caller loads its own

    def capacity(self) -> int:
        return self._count

    def submit(self, task: Task) -> Future[Any]:
        executor = next((known for known, future in self._latest.items() if future.done()), None) or self._start()
        try:
            self._latest[executor] = executor.submit(run_portably, task)
        except BrokenExecutor:
            del self._latest[executor]
            executor.shutdown(kill_workers=True)
            executor = self._start()
            self._latest[executor] = executor.submit(run_portably, task)
        return self._latest[executor]

    def close(self) -> None:
        while self._latest:
            self._latest.popitem()[0].shutdown(kill_workers=True)

    def _start(self) -> Any:
        from loky import ProcessPoolExecutor

        with _deaf_children():
            threads = dict.fromkeys(_ONE_THREAD, "1")
            executor = ProcessPoolExecutor(1, initializer=_prepare_worker, initargs=(os.getpid(),), env=threads)
            executor.submit(int)  # which starts its process
            self._latest[executor] = ThisProcess().submit(int)
        return executor


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Processes that start in this block never hear Ctrl-C, so only the parent answers it."""
    if os.name != "posix":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # starting it would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prepare_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # picture libraries print what we report in our own words
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    gc.disable()  # libraries make no garbage, and every full collection would walk through them
    import_module("liveau.batch.measuring")
    gc.freeze()
    gc.enable()


def _end_with(parent: int) -> None:
    """End this worker when its parent ends, so that it does not go on writing into the study."""
    import psutil

    with suppress(psutil.Error):
        watched = psutil.Process(parent)
        while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_TICK)
    os._exit(1)


def core_count() -> int:
    """The cores that this process may use, which on a shared machine are not all."""
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def run_portably(task: Task) -> Any:
    """Run a task. A library's own exceptions may not survive the way to another process, so they travel as text."""
    try:
        return task()
    except LiveauError:
        raise
    except Exception as error:
        portable = RuntimeError(f"{type(error).__name__}: {error}")
        portable.add_note(traceback.format_exc())
    raise portable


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
        result = WorkerDiedError() if isinstance(result, BrokenExecutor) else result
        if isinstance(result, WorkerDiedError) and index not in self.retried:  # it need not be this task's fault
            self.retried.add(index)
            self.queued.append(index)
            return
        self.results[index] = result
        if len(self.results) == len(self.tasks):
            self.advance([self.results[place] for place in range(len(self.tasks))])


def run_all(workers: Workers, batch: Iterable[Steps[None]], tick: Callable[[], None] = lambda: None) -> None:
    """Run all steps. Another recording begins only when a worker would be idle, so that little waits on disk."""
    waiting, active, ticked = iter(batch), list[_Run](), time.monotonic()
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
            tick()
            return
        for future in wait(running, _TICK, FIRST_COMPLETED).done:
            run, index = running.pop(future)
            run.receive(index, future.exception() or future.result())
        if time.monotonic() - ticked >= _TICK:
            ticked = time.monotonic()
            tick()


def each(tasks: Sequence[Task]) -> Steps[list[Any]]:
    """The results of tasks that run side by side. Raises the first failure."""
    results = (yield list(tasks)) if tasks else []
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results


def one(task: Callable[[], Made]) -> Steps[Made]:
    results: list[Made] = yield from each([task])
    return results[0]


def in_step(several: Sequence[Steps[Made]]) -> Steps[list[Made | Exception]]:
    """Run several recordings' steps side by side, until each has given its result or raised."""
    outcomes: dict[int, Made | Exception] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(several)))
    while replies:
        asked: dict[int, list[Task]] = {}
        for place, reply in replies.items():
            try:
                asked[place] = several[place].send(reply)
            except StopIteration as stop:
                outcomes[place] = stop.value
            except Exception as error:
                outcomes[place] = error
        results = iter((yield [task for tasks in asked.values() for task in tasks]) if asked else ())
        replies = {place: list(islice(results, len(tasks))) for place, tasks in asked.items()}
    return [outcomes[place] for place in range(len(several))]


def metered(frames: Iterable[Made], work: Path) -> Iterator[Made]:
    """The same frames, with their progress marked in a file, which serves a cluster as well as one machine."""
    for count, frame in enumerate(frames, 1):
        if not count % _FRAMES_PER_MARK:
            with suppress(OSError), (work / _PROGRESS).open("ab") as file:
                file.write(b".")
        yield frame


def frames_done(work: Path) -> int:
    return state_of(work / _PROGRESS)[0] * _FRAMES_PER_MARK
