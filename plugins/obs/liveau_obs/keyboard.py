"""Standard input as a remote control, for a terminal's user and for the script in OBS."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Thread


def listen(on_line: Callable[[], None], on_end: Callable[[], None] | None) -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # or reading would suspend `liveau obs &`

    def read() -> None:
        with suppress(OSError):
            while typed := os.read(0, 1024):  # unbuffered, so that this thread holds no lock when Python exits
                if b"\n" in typed:
                    on_line()
        if on_end:
            on_end()

    Thread(target=read, name="liveau keyboard", daemon=True).start()
