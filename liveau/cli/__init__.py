"""The entry to the `liveau` command. It imports next to nothing, so that it answers Ctrl-C from the first moment."""

import signal
import sys

_INTERRUPTED = 130


def main() -> None:
    interrupts = []

    def interrupt(number: int, frame: object) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        _run()
    except (KeyboardInterrupt, Exception):
        if not interrupts:  # a library that is stopped while it loads may raise any error
            raise
        sys.exit(_INTERRUPTED)
    finally:
        if signal.getsignal(signal.SIGINT) is interrupt:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _run() -> None:
    from liveau.cli.commands import app
    from liveau.cli.messages import complain
    from liveau.errors import LiveauError

    try:
        app(prog_name="liveau")
    except LiveauError as error:
        complain(error)
        sys.exit(1)
