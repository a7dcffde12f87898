"""Who may connect. A web site in the user's browser can reach loopback too, so listening there is not enough."""

import hmac
import secrets
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import parse_qs, urlsplit

from websockets.http11 import Request


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


class Access:
    """Beyond loopback there is always a token. `origins` are web pages that may connect, beside the server's own."""

    def __init__(self, host: str, token: str | None = None, origins: Collection[str] = ()) -> None:
        self._local, self._origins = is_loopback(host), origins
        self.token = token or (None if self._local else secrets.token_urlsafe(16))

    def refusal(self, request: Request) -> str | None:
        hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
        try:
            (host,) = hosts
            name, query = urlsplit(f"//{host}").hostname or "", urlsplit(request.path).query
        except ValueError:
            return "The request is malformed."
        # A site can point its own name at 127.0.0.1. The port is free, so that SSH tunnels work.
        if self._local and not is_loopback(name):
            return "liveau answers only as localhost."
        if not set(origins) <= {f"http://{host}", f"https://{host}", *self._origins}:
            return "Pages from other sites may not connect to liveau."
        given = parse_qs(query).get("token", [""])[0]
        if self.token and not hmac.compare_digest(given.encode(), self.token.encode()):
            return "The token is missing or wrong. Use the whole address that liveau printed."
        return None
