"""Run inside a network namespace: batches on a Dask scheduler with two workers, who have another current folder."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from distributed import Client

from tests.batch.conftest import LIVEAU, wait_for

ADDRESS = "tcp://127.0.0.1:8786"
IMPATIENT = sys.executable, "-c", "import liveau.cli, liveau.batch.cluster as c; c._PATIENCE = 2; liveau.cli.main()"


def main():
    Path("elsewhere").mkdir()
    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.kill)
            return process

        def dask(*arguments):
            command = sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"
            return start(*command, cwd="elsewhere", stderr=subprocess.DEVNULL)

        def batch(output, address=ADDRESS, liveau=LIVEAU, **options):
            return start(
                *liveau,
                "annotate",
                *sorted(Path("study").iterdir()),
                "-o",
                output,
                "--events",
                "--summary",
                "--cluster",
                address,
                **options,
            )

        dask("scheduler")
        workers = [dask("worker", ADDRESS, "--nthreads", "1", "--no-nanny", "--local-directory", ".") for _ in range(2)]
        with Client(ADDRESS, timeout=120) as client:
            client.wait_for_workers(2, 120)
        unreachable = batch("unreachable", "tcp://127.0.0.1:8787", IMPATIENT)  # the dashboard's port
        stalled = Path("stalled")
        stalled.touch()  # so nothing stalls yet
        print("healthy", batch("healthy").wait(120))
        stalled.unlink()
        killed = batch("killed")
        wait_for(stalled.exists)
        os.kill(int(stalled.read_text()), signal.SIGKILL)
        print("killed", killed.wait(120))
        stalled.unlink()
        alone = batch("alone", stderr=subprocess.PIPE, text=True)
        wait_for(stalled.exists)
        for worker in workers:
            worker.kill()
        print("alone", next(line for line in alone.stderr if "workers" in line).strip())
        print("unreachable", unreachable.wait(120))


if __name__ == "__main__":
    main()
