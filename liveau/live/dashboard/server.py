"""Serves the page. The page reads results from /ws like any subscriber, and gets the rest from /control."""

import asyncio
import base64
import hashlib
import json
from contextlib import suppress
from http import HTTPStatus
from importlib.resources import files
from typing import Any, Protocol

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Response

from liveau.errors import OutputError
from liveau.live.access import Access
from liveau.live.dashboard.picture import render_picture
from liveau.live.message import LiveResult
from liveau.live.websocket import WebSocketServer
from liveau.units import DESCRIPTIONS, LEVEL_LETTERS, SEEN_THRESHOLD

USUAL_PORT = 8420
_STATUS_PERIOD, _PICTURE_PERIOD = 0.25, 0.025  # seconds
_RESULTS_FIRST = 0.002  # seconds that a picture waits for the publishers
_SCRIPTS = "bars.js", "timeline.js", "pose.js", "page.js"


class Panel(Protocol):
    """What stands behind the page's buttons."""

    def status(self) -> dict[str, Any]: ...
    def set_neutral(self, face: int | None = None) -> None: ...
    def record(self, on: bool) -> None: ...


class Dashboard(WebSocketServer):
    def __init__(self, panel: Panel, units: tuple[str, ...], host: str, port: int | None, token: str | None) -> None:
        self._panel, (self._html, self._policy) = panel, _build_page()
        named = [[unit, DESCRIPTIONS.get(unit, "")] for unit in units]
        self._scale = {"units": named, "letters": LEVEL_LETTERS, "seenThreshold": SEEN_THRESHOLD}
        self._newest: LiveResult | None = None
        self._viewers: set[asyncio.Event] = set()
        self._pictures: dict[bool, tuple[int, asyncio.Future[bytes]]] = {}  # by mirroring; viewers share them
        try:
            super().__init__(host, USUAL_PORT if port is None else port, Access(host, token))
        except OutputError:
            if port is not None:
                raise
            super().__init__(host, 0, Access(host, token))

    def _offer(self, result: LiveResult) -> None:
        super()._offer(result)
        self._newest = result
        for news in self._viewers:
            news.set()

    def _page(self, connection: ServerConnection, path: str) -> Response | None:
        if path in ("/ws", "/control"):
            return None
        if path not in ("/", "/overlay"):
            return connection.respond(HTTPStatus.NOT_FOUND, "liveau serves /, /overlay and /ws.\n")
        response = connection.respond(HTTPStatus.OK, self._html)
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = "text/html; charset=utf-8"
        response.headers["Content-Security-Policy"] = self._policy
        response.headers["Referrer-Policy"] = "no-referrer"
        response.headers["Cache-Control"] = "no-store"
        return response

    async def _converse(self, connection: ServerConnection, path: str) -> None:
        if path != "/control":
            return await super()._converse(connection, path)
        news, reporting = asyncio.Event(), asyncio.create_task(self._report(connection))
        wishes: asyncio.Queue[bool] = asyncio.Queue(1)
        showing = asyncio.create_task(self._show(connection, wishes, news))
        self._viewers.add(news)
        try:
            async for text in connection:
                with suppress(ValueError, RecursionError, asyncio.QueueFull):
                    self._obey(json.loads(text), wishes)
        finally:
            self._viewers.remove(news)
            reporting.cancel()
            showing.cancel()

    def _obey(self, command: object, wishes: asyncio.Queue[bool]) -> None:
        match command:
            case {"command": "picture", "mirror": bool(mirror)}:
                wishes.put_nowait(mirror)
            case {"command": "neutral", "face": int() | None as face}:
                self._panel.set_neutral(face)
            case {"command": "record", "on": bool(on)}:
                self._panel.record(on)

    async def _report(self, connection: ServerConnection) -> None:
        with suppress(ConnectionClosed):
            while True:
                await connection.send(json.dumps(self._scale | self._panel.status()))
                await asyncio.sleep(_STATUS_PERIOD)

    async def _show(self, connection: ServerConnection, wishes: asyncio.Queue[bool], news: asyncio.Event) -> None:
        """A page asks for each picture, so a slow phone gets no backlog and a hidden tab costs nothing."""
        shown = -_PICTURE_PERIOD
        with suppress(ConnectionClosed):
            while True:
                mirror = await wishes.get()
                while (result := self._newest) is None or result.clock < shown + _PICTURE_PERIOD:
                    news.clear()
                    await news.wait()
                shown = result.clock
                await asyncio.sleep(_RESULTS_FIRST)
                if mirror not in self._pictures or self._pictures[mirror][0] != result.frame:
                    drawing = self._loop.run_in_executor(None, render_picture, result, mirror)
                    self._pictures[mirror] = result.frame, drawing
                await connection.send(await asyncio.shield(self._pictures[mirror][1]))


def _build_page() -> tuple[str, str]:
    """One response holds everything, so that the token guards it all. Returns it with its security policy."""
    folder = files(__package__)
    style = (folder / "page.css").read_text("utf-8")
    script = "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    html = (folder / "page.html").read_text("utf-8").replace("/*style*/", style).replace("/*script*/", script)
    style_hash, script_hash = (base64.b64encode(hashlib.sha256(t.encode()).digest()).decode() for t in (style, script))
    allowed = f"style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; img-src data:; connect-src 'self'"
    return html, f"default-src 'none'; {allowed}; frame-ancestors 'none'"
