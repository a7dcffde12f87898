"""Run a recipe's independent jobs on all cores, one thread each, so that results do not depend on the core count."""

import multiprocessing
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

from rich.progress import track

Output = TypeVar("Output")


def run_jobs(title: str, job: Callable[..., Output], arguments: Iterable[tuple[Any, ...]]) -> list[Output]:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        futures = [pool.submit(job, *given) for given in arguments]
        return [future.result() for future in track(futures, title)]
