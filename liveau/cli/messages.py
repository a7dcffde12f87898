"""What commands tell the user on standard error."""

import logging
import sys


def say(message: str) -> None:
    """Print a message on one line of standard error, whatever a file name in it holds."""
    print("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in message), file=sys.stderr)


def complain(error: Exception) -> None:
    say(f"liveau: {error}")


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def say_logs() -> None:
    """Print what the library logs, such as a lost camera, on standard error."""
    logger = logging.getLogger("liveau")
    logger.handlers = [_Saying()]
    logger.setLevel(logging.INFO)
