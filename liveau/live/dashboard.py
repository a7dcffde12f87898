"""The page on which a person sees their own face measured, and the overlay for streaming software.

The page reads results from /ws like any subscriber. /control carries the status, the pictures and the buttons.
"""

import asyncio
import base64
import hashlib
import json
import re
from contextlib import suppress
from http import HTTPStatus
from importlib.resources import files
from typing import Any, Protocol
from urllib.parse import parse_qs

import cv2
import numpy as np
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Response

from liveau.choices import MOST_FACES
from liveau.errors import OutputError
from liveau.live.following import Subject
from liveau.live.sinks import FRESH, LiveResult
from liveau.live.websocket import WRONG_TOKEN, Access, WebSocketServer
from liveau.outputs.drawing import draw_faces
from liveau.units import LEVEL_LETTERS, SEEN_THRESHOLD, SIDES, Unit, unit_name

USUAL_PORT = 8420
_STATUS_PERIOD, _PICTURE_PERIOD = 0.25, 0.025  # seconds
_RESULTS_FIRST = 0.002  # seconds that a picture waits for the publishers
_WIDEST, _QUALITY = 960, 80  # of a picture
_SCRIPTS = "charts.js", "page.js"
_TOKEN_FORM = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>liveau</title>
<p>This address has no token, or one that has expired. Open the address that liveau printed, or enter the token that
you gave it.</p>
<form><label>Token <input name="token" type="password" autofocus required></label> <button>Open</button></form>
"""
# One unit in a list that is separated by commas, spaces or both.
_LISTED_UNIT = re.compile(r"(?:au\s+)?[^\s,;]+(?:\s+(?:left|right|l|r)(?![^\s,;]))?", re.IGNORECASE)


class Panel(Protocol):
    """What stands behind the page's buttons."""

    def status(self) -> dict[str, Any]: ...
    def set_neutral(self, face: int | None = None) -> list[int]: ...
    def clear_neutral(self, face: int | None = None) -> None: ...
    def record(self, on: bool) -> None: ...


class Dashboard(WebSocketServer):
    """Serves /, /overlay and /ws. Without a `port` it takes the usual one, or else any that is free."""

    def __init__(self, panel: Panel, units: tuple[str, ...], host: str, port: int | None, token: str | None) -> None:
        self._panel, self._units, (self._html, self._policy) = panel, units, _build_page()
        self._newest: LiveResult | None = None
        self._viewers: set[asyncio.Event] = set()
        self._pictures: dict[bool, tuple[int, asyncio.Future[bytes]]] = {}  # by mirroring; viewers share them
        # Kept here and not in the page, because streaming software reloads a page whenever it likes.
        self._main, self._numbered = Subject(), [Subject(number) for number in range(MOST_FACES)]
        self._main_track: int | None = None
        try:
            super().__init__(host, USUAL_PORT if port is None else port, Access(host, token))
        except OutputError:
            if port is not None:
                raise
            super().__init__(host, 0, Access(host, token))

    def write(self, result: LiveResult) -> None:
        main = self._main.find_or_stand_in(result.faces, result.time)
        self._main_track = main.landmarks.track if main else self._main.track
        taken: list[int | None] = []
        for subject in self._numbered:
            subject.find(result.faces, result.time, taken)
            taken.append(subject.track)
        super().write(result)

    def _offer(self, result: LiveResult) -> None:
        super()._offer(result)
        self._newest = result
        for news in self._viewers:
            news.set()

    def _refuse(self, connection: ServerConnection, reason: str) -> Response:
        request = connection.request
        if reason == WRONG_TOKEN and request and "Upgrade" not in request.headers:
            return self._respond(connection, HTTPStatus.FORBIDDEN, _TOKEN_FORM)
        return super()._refuse(connection, reason)

    def _page(self, connection: ServerConnection, path: str) -> Response | None:
        if path in ("/ws", "/control"):
            return None
        if path not in ("/", "/overlay"):
            return connection.respond(HTTPStatus.NOT_FOUND, "liveau serves /, /overlay and /ws.\n")
        return self._respond(connection, HTTPStatus.OK, self._html)

    def _respond(self, connection: ServerConnection, status: HTTPStatus, html: str) -> Response:
        response = connection.respond(status, html)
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
                    await self._obey(json.loads(text), wishes)
        finally:
            self._viewers.remove(news)
            reporting.cancel()
            showing.cancel()

    async def _obey(self, command: object, wishes: asyncio.Queue[bool]) -> None:
        match command:
            case {"command": "picture", "mirror": bool(mirror)}:
                wishes.put_nowait(mirror)
            case {"command": "neutral", "face": int(face)}:
                await asyncio.to_thread(self._panel.set_neutral, face)
            case {"command": "clear", "face": int(face)}:
                await asyncio.to_thread(self._panel.clear_neutral, face)
            case {"command": "record", "on": bool(on)}:
                await asyncio.to_thread(self._panel.record, on)

    async def _report(self, connection: ServerConnection) -> None:
        """Send the status, which is also how the page knows that liveau and the link are alive."""
        assert connection.request
        layout = _layout(self._units, connection.request.path.partition("?")[2])
        with suppress(ConnectionClosed):
            await connection.send(json.dumps({"layout": layout}))
            while True:
                followed = {"main": self._main_track, "numbered": [subject.track for subject in self._numbered]}
                await connection.send(json.dumps(followed | self._panel.status()))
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
                    drawing = self._loop.run_in_executor(None, _render_picture, result, mirror)
                    self._pictures[mirror] = result.frame, drawing
                await connection.send(await asyncio.shield(self._pictures[mirror][1]))


def _layout(units: tuple[str, ...], query: str) -> dict[str, Any]:
    """What a page with this query shows: its bars, its face, and what is wrong with the query."""
    asked = {name.lower(): ",".join(values) for name, values in parse_qs(query).items()}
    wanted, mistakes = [], []
    for text in _LISTED_UNIT.findall(asked.get("units", "")):
        try:
            unit = Unit.parse(text)
            if unit.name not in units:
                raise ValueError(f"the model has no {unit.name}")
            wanted.append(unit)
        except ValueError as error:
            mistakes.append(f"units: {error}")
    if not (face := re.fullmatch(r"\s*([0-9]{1,9})?\s*", asked.get("face", ""))):
        mistakes.append("face: give a face's number, such as 0")
    bars = []
    for unit in dict.fromkeys(wanted) or sorted(unit for unit in map(Unit.parse, units) if not unit.side):
        sides = [name for side in SIDES if not unit.side and (name := unit_name(unit.number, side)) in units]
        bars.append({"unit": unit.name, "name": unit.description, "sides": sides if len(sides) == 2 else []})
    return {
        "bars": bars,
        "face": int(face[1]) if face and face[1] else None,
        "mistakes": mistakes,
        "letters": LEVEL_LETTERS,
        "seenThreshold": SEEN_THRESHOLD,
        "fresh": FRESH,
    }


def _render_picture(result: LiveResult, mirror: bool) -> bytes:
    """A JPEG with the faces drawn on. It is mirrored before the drawing, so that their numbers stay readable."""
    height, width = result.image.shape[:2]
    scale = _WIDEST / max(width, height)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    image = np.asarray(cv2.resize(result.image, size), np.uint8)
    if mirror:
        cv2.flip(image, 1, image)
    draw_faces(image, result.faces, bars=False, scale=scale, mirror=mirror)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()


def _build_page() -> tuple[str, str]:
    """The page and its security policy. One response holds everything, so that the token guards it all."""
    folder = files(__package__) / "page"
    style = (folder / "page.css").read_text("utf-8")
    script = "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    html = (folder / "page.html").read_text("utf-8").replace("/*style*/", style).replace("/*script*/", script)
    style_hash, script_hash = (base64.b64encode(hashlib.sha256(t.encode()).digest()).decode() for t in (style, script))
    allowed = f"style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; img-src data:; connect-src 'self'"
    return html, f"default-src 'none'; {allowed}; frame-ancestors 'none'"
