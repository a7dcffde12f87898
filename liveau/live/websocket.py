"""A WebSocket server that sends each result to each subscriber. The dashboard is built on it."""

import asyncio
import hmac
import logging
import os
import secrets
import socket
from collections.abc import Collection
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address
from threading import Thread
from urllib.parse import quote, unquote_to_bytes, urlsplit

import ifaddr
from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from liveau.errors import OutputError
from liveau.live.sinks import PATIENCE, Backlog, LiveResult

WRONG_TOKEN = "The token is missing, wrong or of an earlier run. The address needs ?token= with the present one."
_EVERY_INTERFACE = {"": 4, "0.0.0.0": 4, "::": 6}  # such hosts, and their version of IP
_LARGEST_REQUEST = 4096
_SEND_BUFFER = 32768  # bytes; left alone, the system would hoard minutes of old results for a stalled subscriber

# websockets logs a traceback for each browser that connects and says nothing.
_quiet = logging.getLogger("liveau.websockets")
_quiet.setLevel(logging.CRITICAL)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _own_addresses(version: int) -> list[str]:
    """Where another device may reach this machine. Its name would not do: a phone can seldom look that up."""
    ips = [ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips]
    found = [ip_address(ip if isinstance(ip, str) else ip[0]) for ip in ips]
    return [str(ip) for ip in found if ip.version == version and not (ip.is_loopback or ip.is_link_local)]


class Access:
    """Who may connect. A web site in the user's browser can reach loopback too, so listening there is not enough.

    Beyond loopback there is always a token. `origins` are web pages that may connect, beside the server's own.
    """

    def __init__(self, host: str, token: str | None = None, origins: Collection[str] = ()) -> None:
        self._local, self._origins = is_loopback(host), origins
        self.is_chosen = bool(token)
        self.token = os.fsencode(token or ("" if self._local else secrets.token_urlsafe(16)))

    def refusal(self, request: Request) -> str | None:
        """Why this request is refused, if it is."""
        hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
        try:
            (host,) = hosts
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return "The request is malformed."
        # A site can point its own name at 127.0.0.1. The port is free, so that SSH tunnels work.
        if self._local and not is_loopback(name):
            return "liveau answers only as localhost."
        if not set(origins) <= {f"http://{host}", f"https://{host}", *self._origins}:
            return "Pages from other sites may not connect to liveau."
        return WRONG_TOKEN if self.token and not self._has_token(request.path) else None

    def _has_token(self, target: str) -> bool:
        """Whether a request carries the token.

        A token may be encoded by a form or by a program, or be typed as it is, with its & + and %.
        """
        query = b"&" + target.partition("?")[2].encode(errors="surrogateescape") + b"&"
        typed, wanted = query.partition(b"&token=")[2], self.token + b"&"
        readings = typed, unquote_to_bytes(typed), unquote_to_bytes(typed.replace(b"+", b" "))
        return any(hmac.compare_digest(reading[: len(wanted)], wanted) for reading in readings)


class WebSocketServer:
    """A sink that serves on a thread of its own. A slow subscriber skips results, and holds up nobody."""

    def __init__(self, host: str, port: int, access: Access) -> None:
        self._host, self._access = host, access
        self._subscribers: dict[asyncio.Event, Backlog] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="liveau web", daemon=True)
        self._thread.start()
        try:
            self._server = asyncio.run_coroutine_threadsafe(self._listen(port), self._loop).result()
        except (OSError, UnicodeError) as error:
            self._end_loop()
            code = getattr(error, "errno", None) or 0
            cause = os.strerror(code) if code > 0 else "it is no address of this machine"
            raise OutputError(f"cannot listen on {host}, port {port}: {cause}") from error
        self.port: int = self._server.sockets[0].getsockname()[1]

    def url(self, scheme: str = "ws", path: str = "/") -> str:
        """Where to connect, with the token if there is one."""
        return self._urls(scheme, path, with_token=True)[0]

    def invitation(self, scheme: str) -> str:
        """Every address, to be printed. A token that the user chose is a password, and is left out."""
        urls = " or ".join(self._urls(scheme, "/", with_token=not self._access.is_chosen))
        advice = "it asks for your token" if scheme == "http" else "add ?token= and your token"
        return f"{urls} ({advice})" if self._access.is_chosen else urls

    def _urls(self, scheme: str, path: str, *, with_token: bool) -> list[str]:
        version = _EVERY_INTERFACE.get(self._host)
        hosts = (_own_addresses(version) or ["localhost"]) if version else [self._host]
        query = f"?token={quote(self._access.token, safe='')}" if with_token and self._access.token else ""
        return [f"{scheme}://{f'[{host}]' if ':' in host else host}:{self.port}{path}{query}" for host in hosts]

    def write(self, result: LiveResult) -> None:
        if self._subscribers:
            self._loop.call_soon_threadsafe(self._offer, result)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._end_loop()

    def _end_loop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self, port: int) -> Server:
        return await serve(
            self._attend,
            self._host,
            port,
            process_request=self._admit,
            compression=None,
            max_size=_LARGEST_REQUEST,
            close_timeout=PATIENCE,
            server_header=None,
            logger=_quiet,
        )

    async def _shut_down(self) -> None:
        await asyncio.sleep(0)  # the last result goes out first
        self._server.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._server.wait_closed(), PATIENCE)
        stalled = asyncio.all_tasks() - {asyncio.current_task()}
        for task in stalled:
            task.cancel()
        await asyncio.gather(*stalled, return_exceptions=True)

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        if refusal := self._access.refusal(request):
            return self._refuse(connection, refusal)
        return self._page(connection, _path_of(request))

    def _refuse(self, connection: ServerConnection, reason: str) -> Response:
        return connection.respond(HTTPStatus.FORBIDDEN, reason + "\n")

    def _page(self, connection: ServerConnection, path: str) -> Response | None:
        """The answer to a plain HTTP request, or None where the path is a WebSocket."""
        return None

    async def _attend(self, connection: ServerConnection) -> None:
        try:
            with suppress(ConnectionClosed):
                assert connection.request  # the handshake is over
                await self._converse(connection, _path_of(connection.request))
        except asyncio.CancelledError:
            connection.transport.abort()
            raise

    async def _converse(self, connection: ServerConnection, path: str) -> None:
        connection.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
        news = asyncio.Event()
        self._subscribers[news] = backlog = Backlog()
        sending = asyncio.create_task(self._send(connection, news, backlog))
        try:
            async for _ in connection:  # a subscriber has nothing to say, but reading is how its leaving is noticed
                pass
        finally:
            del self._subscribers[news]
            sending.cancel()

    async def _send(self, connection: ServerConnection, news: asyncio.Event, backlog: Backlog) -> None:
        with suppress(ConnectionClosed):
            while await news.wait():
                news.clear()
                while result := backlog.take():
                    await connection.send(result.json)

    def _offer(self, result: LiveResult) -> None:
        for news, backlog in self._subscribers.items():
            backlog.add(result)
            news.set()


def _path_of(request: Request) -> str:
    return request.path.partition("?")[0]
