"""A client for obs-websocket 5: the handshake, and requests one at a time."""

import json
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import count
from typing import Any

from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync import client as websocket

from liveau_obs.errors import MissingError, ObsError, PasswordError, RefusedError, UnavailableError

Json = dict[str, Any]

PASSWORD_VARIABLE = "LIVEAU_OBS_PASSWORD"
_SETTINGS = "Tools > WebSocket Server Settings"
_HELLO, _IDENTIFY, _IDENTIFIED, _EVENT, _REQUEST, _RESPONSE = 0, 1, 2, 5, 6, 7
_GENERAL_AND_CONFIG_EVENTS = 0b11
_WRONG_PASSWORD, _KICKED = 4009, 4011
_NOT_READY = 207
_PATIENCE = 20.0  # seconds


@dataclass
class Server:
    host: str = "127.0.0.1"
    port: int = 4455
    password: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Client:
    """A connection to OBS's WebSocket server, for one thread."""

    def __init__(self, connection: websocket.ClientConnection, server: Server) -> None:
        self._connection, self._server = connection, server
        self._ids = count()
        self._busy = self._outdated = False
        self.version = ""

    def request(self, kind: str, **fields: object) -> Json:
        self._notice_events()
        number = str(next(self._ids))
        self._send(_REQUEST, requestType=kind, requestId=number, requestData=fields)
        while (answer := self._receive(_RESPONSE))["requestId"] != number:
            pass  # the answer to a request that was interrupted
        status = answer["requestStatus"]
        if status["code"] == _NOT_READY:
            raise MissingError("OBS is still loading")
        if not status["result"]:
            raise RefusedError(f"OBS refused {kind}: {status.get('comment', status['code'])}")
        return answer.get("responseData") or {}

    def identify(self) -> None:
        proof = {}
        if asked := self._receive(_HELLO).get("authentication"):
            if not self._server.password:
                where = f"set {PASSWORD_VARIABLE}, or the script's Password,"
                raise PasswordError(f"OBS asks for a password: {where} to the one in {_SETTINGS}")
            proof["authentication"] = _digest(_digest(self._server.password + asked["salt"]) + asked["challenge"])
        self._send(_IDENTIFY, rpcVersion=1, eventSubscriptions=_GENERAL_AND_CONFIG_EVENTS, **proof)
        self._receive(_IDENTIFIED)
        self.version = self.request("GetVersion")["obsVersion"]

    def _notice_events(self) -> None:
        """Take in OBS's events.

        A request can crash OBS while it closes or changes its scene collection, so none is sent then.
        """
        with self._explaining_loss():
            with suppress(TimeoutError):
                while True:
                    self._read(0)
            while self._busy:
                self._read(_PATIENCE)
        if self._outdated:  # for good: clearing up after the old collection must not touch the new one
            raise UnavailableError("OBS has changed its scene collection")

    def _send(self, operation: int, **fields: object) -> None:
        with self._explaining_loss():
            self._connection.send(json.dumps({"op": operation, "d": fields}))

    def _receive(self, operation: int) -> Json:
        with self._explaining_loss():
            while (message := self._read(_PATIENCE))[0] != operation:
                pass
        return message[1]

    def _read(self, timeout: float) -> tuple[int, Json]:
        text = self._connection.recv(timeout)
        try:
            message = json.loads(text)
            operation, fields = message["op"], dict(message["d"])
        except (ValueError, KeyError, TypeError):
            raise ObsError(f"what answers at {self._server} is not obs-websocket 5") from None
        if operation == _EVENT:
            if fields["eventType"] in ("ExitStarted", "CurrentSceneCollectionChanging"):
                self._busy = self._outdated = True
            elif fields["eventType"] == "CurrentSceneCollectionChanged":
                self._busy = False
        return operation, fields

    @contextmanager
    def _explaining_loss(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise UnavailableError(f"OBS does not answer at {self._server}") from None
        except ConnectionClosed as closed:
            code = closed.rcvd and closed.rcvd.code
            if code == _WRONG_PASSWORD:
                raise PasswordError(f"OBS refused the password: the right one is in {_SETTINGS}") from None
            if code == _KICKED:  # the protocol forbids coming back unasked
                raise ObsError(f"OBS has ended liveau's session, from {_SETTINGS}") from None
            raise UnavailableError("OBS has closed the connection") from None


@contextmanager
def connect(server: Server) -> Iterator[Client]:
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(
                websocket.connect(
                    f"ws://{server}",
                    proxy=None,
                    compression=None,
                    max_size=None,
                    max_queue=None,
                    ping_interval=None,
                    close_timeout=1,
                )
            )
        except (OSError, WebSocketException, ValueError):
            raise UnavailableError(f"no OBS at {server}: start it, and enable the server in {_SETTINGS}") from None
        client = Client(connection, server)
        client.identify()
        yield client


def _digest(text: str) -> str:
    return b64encode(sha256(text.encode(errors="replace")).digest()).decode()
