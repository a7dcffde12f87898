"""JSON Lines on standard output."""

import errno
import logging
import sys
from contextlib import suppress

from liveau.errors import OutputError
from liveau.live.message import LiveResult

_log = logging.getLogger("liveau")


class ReaderLeftError(OutputError):
    """The only reader has had enough, as `head` does. This ends a run well."""


class StandardOutput:
    def __init__(self, alone: bool) -> None:
        # Not sys.stdout itself: Python aborts at exit if a stalled reader holds that object's lock.
        self._file = open(sys.stdout.fileno(), "wb", closefd=False)  # noqa: SIM115
        self._alone = alone

    def write(self, result: LiveResult) -> None:
        if self._file.closed:
            return
        try:
            self._file.write(f"{result.json}\n".encode())
            self._file.flush()
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows reports a closed pipe as EINVAL
                raise OutputError(f"cannot write to standard output: {error.strerror}") from error
            if self._alone:
                raise ReaderLeftError from error
            _log.warning("The reader of standard output has left. The other outputs go on.")
            self.close()

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
