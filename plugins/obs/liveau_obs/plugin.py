"""The run loop: a picture from OBS, through an Analyzer, to the overlay and the rules. It outlasts OBS."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from math import inf
from threading import Thread
from time import monotonic, sleep

from liveau import Analyzer
from liveau_obs.actions import Actions, check_names
from liveau_obs.camera import Camera, choose_camera
from liveau_obs.client import Client, Server, connect
from liveau_obs.errors import MissingError, ObsError, PasswordError, UnavailableError, quoted
from liveau_obs.overlay import Overlay
from liveau_obs.rules import Rule
from liveau_obs.scenes import current_scene, input_kinds, items_of

_log = logging.getLogger("liveau")

_LAYOUT_INTERVAL, _RETRY_INTERVAL = 0.1, 1.0  # seconds
_OLDEST_REQUEST = 1.5  # seconds; later, the face is no longer the one that its owner had relaxed


@dataclass(frozen=True)
class Options:
    source: str | None = None
    mesh: bool = True
    bars: bool = True
    rate: float = 30.0
    wait: bool = False  # for OBS and the camera, when they are not there at the start


class Plugin:
    def __init__(self, server: Server, analyzer: Analyzer, rules: Sequence[Rule], options: Options) -> None:
        self._server, self._analyzer, self._options = server, analyzer, options
        self._actions = Actions(rules)
        self._camera_name: str | None = None  # once it has been measured
        self._stopping = False
        self._neutral_request: tuple[bool, float] | None = None  # to set or else to clear, and when it was made
        self._trouble = ""

    def stop(self) -> None:
        """End `run`. Safe from any thread, and in a signal handler."""
        self._stopping = True

    def listen_to_input(self, *, stop_at_end: bool) -> None:
        """Take orders on standard input, from a terminal or from the script in OBS.

        A line sets the neutral face from the last second, but one that begins with c clears it.
        """
        if sys.platform != "win32":
            signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # or reading would suspend `liveau obs &`

        def read() -> None:
            with suppress(OSError):
                while typed := os.read(0, 1024):  # unbuffered, so that this thread holds no lock when Python exits
                    if b"\n" in typed:
                        self._neutral_request = not typed.lower().startswith(b"c"), monotonic()
            if stop_at_end:
                self.stop()

        Thread(target=read, name="liveau keyboard", daemon=True).start()

    def run(self, ask_password: Callable[[], str] | None = None, on_start: Callable[[], None] | None = None) -> None:
        """Measure the camera until `stop`.

        `on_start` is called once, when OBS has been found in order and before it is changed.
        """
        while not self._stopping:
            try:
                with connect(self._server) as client:
                    self._use(client, on_start)
            except PasswordError:
                if self._server.password or ask_password is None:
                    raise
                self._server.password, ask_password = ask_password(), None
            except UnavailableError as error:
                self._wait(error)

    def _use(self, client: Client, on_start: Callable[[], None] | None) -> None:
        """Work through one connection.

        One connection serves through any change in the scenes, since OBS announces every new one to its user.
        """
        while not self._stopping:
            try:
                name, first = self._choose_camera(client), self._camera_name is None
                if first:
                    check_names(client, self._actions.rules)
                self._camera_name, self._trouble = name, ""
                if first and on_start:
                    on_start()
                self._measure(client, name, first)
            except MissingError as error:
                self._wait(error)

    def _choose_camera(self, client: Client) -> str:
        current_scene(client)  # OBS has one once it has loaded
        if self._camera_name and self._camera_name in input_kinds(client):
            return self._camera_name
        return choose_camera(client, self._options.source)

    def _wait(self, error: UnavailableError) -> None:
        if self._camera_name is None and not self._options.wait:
            raise error
        if self._trouble != str(error):
            self._trouble = str(error)
            _log.warning("Waiting: %s", error)
        self._sleep_until(monotonic() + _RETRY_INTERVAL)

    def _measure(self, client: Client, name: str, first: bool) -> None:
        options, camera, overlay = self._options, Camera(client, name), None
        with ExitStack() as stack:
            if options.mesh or options.bars:
                overlay = Overlay(client, camera, mesh=options.mesh, bars=options.bars, join_scene=first)
                stack.enter_context(closing(overlay))
            self._actions.enter(client)
            stack.callback(self._undo_rules, client)
            _log.info("Measuring %s in OBS %s", quoted(name), client.version)
            due, laid_out = monotonic(), -inf
            while not self._stopping:
                if due - laid_out >= _LAYOUT_INTERVAL:
                    laid_out, scene = due, current_scene(client)
                    camera.locate(items := items_of(client, scene))
                    if overlay:
                        overlay.follow(scene, items)
                self._step(client, camera, overlay)
                due = max(due + 1 / options.rate, monotonic())
                self._sleep_until(due)

    def _step(self, client: Client, camera: Camera, overlay: Overlay | None) -> None:
        time, watched = monotonic(), self._actions.rules or (overlay and overlay.shown)
        picture = camera.take_picture() if watched else None
        faces = self._analyzer.process(picture.bgr, time).faces if picture else None
        if overlay:
            overlay.draw(faces or [], picture.scale if picture else 1)
        self._actions.update(client, faces, time)
        if request := self._neutral_request:
            self._neutral_request, (wanted, asked) = None, request
            if not wanted:
                self._analyzer.clear_neutral()
                _log.info("Neutral face cleared")
            elif faces and time - asked < _OLDEST_REQUEST and self._analyzer.set_neutral():
                _log.info("Neutral face set")
            else:
                _log.info("Neutral face not set: no face was in clear view")

    def _undo_rules(self, client: Client) -> None:
        with suppress(ObsError):
            self._actions.undo(client)

    def _sleep_until(self, moment: float) -> None:
        """Sleep in short slices, because a signal handler may not take the lock of an Event."""
        while not self._stopping and (left := moment - monotonic()) > 0:
            sleep(min(left, 0.1))
