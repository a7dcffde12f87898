"""`liveau obs`."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from liveau.choices import LIVE_FACES
from liveau.cli.messages import say, say_logs
from liveau.cli.options import MaxFacesOption, MethodOption, MirroredOption, ModelOption, NeutralOption, positive
from liveau.cli.signals import on_ending_signals


def _print_script(asked: bool) -> None:
    if asked:
        from liveau_obs import SCRIPT

        print(SCRIPT)
        raise typer.Exit


def obs(
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="The OBS source to measure. [default: the scene's camera]")
    ] = None,
    rules: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file or a table that turns expressions into actions.")
    ] = None,
    overlay: Annotated[
        Literal["full", "bars", "mesh", "none"], typer.Option(case_sensitive=False, help="What is drawn in the scene.")
    ] = "full",
    rate: Annotated[float, typer.Option(metavar="FPS", callback=positive, help="Pictures measured a second.")] = 30,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where OBS runs.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port of OBS's WebSocket server.")] = 4455,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for OBS and the camera, if they are not there.")] = False,
    script: Annotated[
        bool,
        typer.Option(
            "--script",
            callback=_print_script,
            is_eager=True,
            help="Print the path of the script for OBS's Tools > Scripts.",
        ),
    ] = False,
    managed: Annotated[bool, typer.Option("--managed", hidden=True, help="Stop when standard input ends.")] = False,
    neutral: NeutralOption = None,
    model: ModelOption = None,
    method: MethodOption = "fused",
    max_faces: MaxFacesOption = LIVE_FACES,
    mirrored: MirroredOption = False,
) -> None:
    """Draw Action Units over the camera in OBS Studio, and turn expressions into actions. Ctrl-C stops.

    OBS's WebSocket password is asked for, or taken from LIVEAU_OBS_PASSWORD.
    """
    from liveau.live.websocket import is_loopback

    if overlay == "none" and rules is None:
        raise typer.BadParameter("without --rules there would be nothing to do", param_hint="--overlay none")
    if overlay != "none" and not is_loopback(host):
        raise typer.BadParameter("the overlay stays on this machine: add --overlay none", param_hint="--host")
    on_ending_signals(signal.default_int_handler)  # until there is a loop to stop
    import cv2
    from liveau_obs.client import PASSWORD_VARIABLE, Server
    from liveau_obs.plugin import Options, Plugin
    from liveau_obs.rules import read_rules

    from liveau import Analyzer

    say_logs()
    cv2.setNumThreads(1)  # the other cores are OBS's
    analyzer = Analyzer(model=model, method=method, neutral=neutral, max_faces=max_faces, mirrored=mirrored)
    options = Options(source, overlay in ("full", "mesh"), overlay in ("full", "bars"), rate, wait)
    server = Server(host, port, os.environ.get(PASSWORD_VARIABLE))
    plugin = Plugin(server, analyzer, read_rules(rules, analyzer.units) if rules else [], options)
    terminal = sys.stdin is not None and sys.stdin.isatty()

    def start() -> None:
        analyzer.warm_up()  # before listening: on Windows, a library that loads while a thread reads a pipe can hang
        on_ending_signals(lambda *_: plugin.stop())
        if managed:
            plugin.listen_to_input(stop_at_end=True)
        elif terminal:
            say("Enter takes the last second as your neutral face, and c with Enter clears it. Ctrl-C stops.")
            plugin.listen_to_input(stop_at_end=False)

    if managed:  # it must hear its input end while it waits for OBS
        start()
        plugin.run()
    else:
        plugin.run(_ask_password if terminal else None, start)


def _ask_password() -> str:
    return str(typer.prompt("OBS's WebSocket password", hide_input=True, err=True))
