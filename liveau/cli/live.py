"""`liveau live` and `liveau cameras`."""

import gc
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from liveau.choices import LIVE_FACES, TABLE_SUFFIXES
from liveau.cli.messages import say, say_logs
from liveau.cli.options import (
    InferredOption,
    LandmarkerOption,
    MaxFacesOption,
    MethodOption,
    MirroredOption,
    ModelOption,
    NeutralOption,
    SizeOption,
    parse_size,
    positive,
)
from liveau.cli.signals import on_ending_signals
from liveau.errors import InputError


def _publishers(urls: list[str] | None) -> list[str] | None:
    if not urls:
        return urls
    from liveau.live.publishers import parse_address

    try:
        for url in urls:
            parse_address(url)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return urls


def _table(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in TABLE_SUFFIXES:
        raise typer.BadParameter(f"a recording is a table: its name ends in one of {', '.join(TABLE_SUFFIXES)}")
    return path


_SOURCE_HELP = "A camera's index or name, a stream URL, or a file played in real time. [default: the first camera]"
_PUBLISH_HELP = "Send each result to - (JSON Lines), ws://, osc://, vmc://, lsl:// or mqtt://. May be repeated."
_TOKEN_HELP = "The dashboard's token. [default: none on loopback, otherwise a new one]"


def live(
    source: Annotated[str | None, typer.Argument(metavar="SOURCE", help=_SOURCE_HELP)] = None,
    publish: Annotated[list[str] | None, typer.Option(metavar="URL", callback=_publishers, help=_PUBLISH_HELP)] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", callback=_table, help="Write a table: .csv, .parquet or .jsonl.")
    ] = None,
    inferred: InferredOption = False,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", callback=positive, help="Stop this long after the first frame.")
    ] = None,
    size: SizeOption = None,
    rate: Annotated[
        float | None, typer.Option(metavar="FPS", callback=positive, help="The camera's frame rate. [default: 30]")
    ] = None,
    loop: Annotated[bool, typer.Option("--loop", help="Play a file again and again.")] = False,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Open no browser, and show bars in the terminal.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The dashboard's port. [default: 8420, or a free one]")
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where the dashboard listens.")] = "127.0.0.1",
    token: Annotated[str | None, typer.Option(envvar="LIVEAU_TOKEN", help=_TOKEN_HELP)] = None,
    neutral: NeutralOption = None,
    model: ModelOption = None,
    method: MethodOption = "fused",
    max_faces: MaxFacesOption = LIVE_FACES,
    landmarker: LandmarkerOption = "onnx",
    mirrored: MirroredOption = False,
) -> None:
    """Measure a camera or a stream as it happens, with a dashboard in the browser. Ctrl-C stops."""
    wanted_size = parse_size(size)
    on_ending_signals(signal.default_int_handler)  # until there is a loop to stop
    import cv2
    from rich.console import Console

    from liveau.live.stream import Stream
    from liveau.live.terminal import TerminalBars

    say_logs()
    browser, console = not no_browser and _has_screen(), Console(stderr=True, highlight=False)
    bars = not browser and console.is_terminal and not ("-" in (publish or ()) and sys.stdout.isatty())
    with Stream(
        source,
        size=wanted_size,
        rate=rate,
        loop=loop,
        duration=duration,
        publish=publish or (),
        record=record,
        inferred=inferred,
        sinks=[TerminalBars(console)] if bars else [],
        dashboard=True,
        host=host,
        port=port,
        token=token,
        model=model,
        method=method,
        neutral=neutral,
        max_faces=max_faces,
        landmarker=landmarker,
        mirrored=mirrored,
    ) as stream:
        on_ending_signals(lambda *_: stream.stop())
        say(f"Measuring {stream.name}. Dashboard: {stream.invitation}")
        if browser and stream.url:
            _open_browser(stream.url)
        # This process is ours: no collection may walk the libraries' objects, and no thread may hold a frame up long.
        gc.freeze()
        cv2.setNumThreads(1)
        sys.setswitchinterval(0.0005)
        for _ in stream:
            pass


def cameras() -> None:
    """List the cameras, with the index and name that SOURCE takes."""
    from liveau.sources.cameras import list_cameras

    if not (devices := list_cameras()):
        raise InputError("no camera found: plug one in")
    for device in devices:
        print(f"{device.index}  {device.name}")


def _has_screen() -> bool:
    if sys.platform in ("darwin", "win32"):
        return "SSH_CONNECTION" not in os.environ
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _open_browser(url: str) -> None:
    """Open the dashboard in a browser, from a process apart.

    A browser may block, print into `--publish -`, or be ended by our Ctrl-C.
    """
    command, nowhere = [sys.executable, "-I", "-m", "webbrowser", "-t", url], subprocess.DEVNULL
    subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
