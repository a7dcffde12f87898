"""How the commands that run until they are stopped hear of it."""

import signal
from collections.abc import Callable

_ENDING_SIGNALS = "SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"  # each system has some of them


def on_ending_signals(handler: Callable[..., object]) -> None:
    for name in _ENDING_SIGNALS:
        number = getattr(signal, name, None)
        if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):  # as under nohup
            signal.signal(number, handler)
