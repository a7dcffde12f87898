"""Where a batch's tasks run: here, in processes of this machine, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from multiprocessing.connection import Connection
from queue import LifoQueue
from typing import Any, Protocol

from liveau.errors import LiveauError

Task = Callable[[], Any]

_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "VECLIB_MAXIMUM_THREADS")


class WorkerDiedError(Exception):
    """The process that ran a task ended: a decoder crashed, or memory ran out."""

    def __str__(self) -> str:
        return "the process crashed"


class Workers(Protocol):
    """`remote` workers do not share our current folder."""

    remote: bool

    def capacity(self) -> int:
        """How many tasks can run at once."""

    def submit(self, task: Task) -> Future[Any]: ...

    def close(self) -> None:
        """Abandon whatever still runs."""


def core_count() -> int:
    """Those that this process may use, which on a shared machine are not all."""
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def run_portably(task: Task) -> Any:
    """A library's own exceptions may not survive the way to another process, so they travel as text."""
    try:
        return task()
    except LiveauError:
        raise
    except Exception as error:
        raise RuntimeError(f"{type(error).__name__}: {error}") from None


class ThisProcess:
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
    """Each process has a pipe of its own, so a crash takes one task with it. In a shared pool it would take all."""

    remote = False

    def __init__(self, count: int) -> None:
        self._workers = [_Process() for _ in range(count)]
        self._threads, self._idle = ThreadPoolExecutor(count), LifoQueue[_Process]()
        for worker in self._workers:
            self._idle.put(worker)
        self._workers[-1].start()  # it loads its libraries while the caller loads its own; the rest start when needed

    def capacity(self) -> int:
        return len(self._workers)

    def submit(self, task: Task) -> Future[Any]:
        return self._threads.submit(self._run, task)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._threads.shutdown(cancel_futures=True)

    def _run(self, task: Task) -> Any:
        worker = self._idle.get()
        try:
            return worker.run(task)
        finally:
            self._idle.put(worker)


class _Process:
    def __init__(self) -> None:
        self._process: multiprocessing.process.BaseProcess | None = None
        self._lock, self._closed = threading.Lock(), False

    def start(self) -> None:
        with self._lock:
            if self._closed:
                raise WorkerDiedError
            if self._process is None:
                context = multiprocessing.get_context("spawn")
                self._pipe, theirs = context.Pipe()
                process = context.Process(target=_serve, args=(theirs,), daemon=True)
                process.start()
                theirs.close()
                self._process = process

    def run(self, task: Task) -> Any:
        self.start()
        try:
            self._pipe.send(task)
            result = self._pipe.recv()
        except (EOFError, OSError) as error:
            self._stop()
            raise WorkerDiedError from error
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _stop(self) -> None:
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.join()
                self._process = None


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # picture libraries print what we report in our own words
    import_module("liveau.batch")
    while True:
        task = pipe.recv()
        try:
            result = run_portably(task)
        except Exception as error:
            result = error
        pipe.send(result)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
