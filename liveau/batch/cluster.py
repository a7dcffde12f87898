"""A Dask cluster as a batch's workers. They read the inputs and write the results on storage that all share."""

import asyncio
import logging
import math
import time
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import Any, cast

from liveau.batch.workers import ClusterError, Task, WorkerDiedError, run_portably

_PATIENCE = 10  # seconds, for the scheduler to answer
_RECOUNT = 2.0  # seconds between counts of the workers, who may come and go


class Cluster:
    remote = True

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise ClusterError("--cluster needs Dask: pip install 'liveau[cluster]'") from error
        for name in "distributed", "distributed.client":  # they log tracebacks of what we report in a line
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._address, self._dask = address, cast(Any, distributed)
        try:
            asyncio.run(asyncio.wait_for(self._greet(), _PATIENCE))
            self._client = self._dask.Client(address, timeout=_PATIENCE, set_as_default=False)
        except (OSError, ValueError) as error:
            cause = str(error) or f"none answered in {_PATIENCE} s"
            raise ClusterError(f"cannot reach a Dask scheduler at {address}: {cause}") from error
        self._threads: int | None = None
        self._counted = -math.inf

    async def _greet(self) -> None:
        """A Client hangs on a malformed address, and on a port that is no scheduler's, such as its dashboard's."""
        connection = await self._dask.comm.connect(self._address, **self._dask.Security().get_connection_args("client"))
        await connection.close()

    def capacity(self) -> int:
        """How many tasks can run at once. Without workers, tasks wait on the scheduler, and the user is told."""
        if time.monotonic() - self._counted >= _RECOUNT:
            threads, self._counted = sum(self._ask(self._client.nthreads).values()), time.monotonic()
            if not threads and self._threads != 0:
                news = (
                    "Waiting for workers to join"
                    if self._threads is None
                    else "All workers are gone. Waiting for more on"
                )
                logging.getLogger("liveau").warning("%s %s", news, self._address)
            self._threads = threads
        return self._threads or 1

    def submit(self, task: Task) -> Future[Any]:
        """Send a task to the scheduler.

        Dask itself runs a task again when its worker dies, and gives up after a few deaths.
        """
        future = Future[Any]()
        sent = self._ask(partial(self._client.submit, run_portably, task, pure=False))
        sent.add_done_callback(partial(self._settle, future))
        return future

    def close(self) -> None:
        self._client.close()

    def _ask(self, question: Task) -> Any:
        try:
            if self._client.status != "running":
                raise ConnectionError
            return question()
        except OSError as error:
            raise self._lost() from error

    def _lost(self) -> ClusterError:
        return ClusterError(f"lost the Dask scheduler at {self._address}; the same command goes on from here")

    def _settle(self, future: Future[Any], sent: Any) -> None:
        try:
            future.set_result(sent.result())
        except self._dask.KilledWorker:
            future.set_exception(WorkerDiedError())
        except (CancelledError, OSError):
            future.set_exception(self._lost())
        except Exception as error:
            future.set_exception(error)
