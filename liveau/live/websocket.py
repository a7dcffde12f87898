"""A WebSocket server that sends each result to each subscriber. The dashboard is built on it."""

import asyncio
import logging
import os
import socket
from contextlib import suppress
from http import HTTPStatus
from threading import Thread
from urllib.parse import quote

from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from liveau.errors import OutputError
from liveau.live.access import Access
from liveau.live.message import LiveResult
from liveau.live.relay import PATIENCE, Backlog

_LARGEST_REQUEST = 4096
_SEND_BUFFER = 32768  # bytes; left alone, the system would hoard minutes of old results for a stalled subscriber

# websockets logs a traceback for each browser that connects and says nothing.
_quiet = logging.getLogger("liveau.websockets")
_quiet.setLevel(logging.CRITICAL)


class WebSocketServer:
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
        host = socket.gethostname() if self._host in ("0.0.0.0", "::") else self._host
        query = f"?token={quote(token, safe='')}" if (token := self._access.token) else ""
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{self.port}{path}{query}"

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
            return connection.respond(HTTPStatus.FORBIDDEN, refusal + "\n")
        return self._page(connection, _path_of(request))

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
