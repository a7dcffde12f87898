"""The URLs that name publishers. Checking one imports no library and opens nothing."""

from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from liveau.choices import MOST_FACES
from liveau.text import masked

_PORTS = {"ws": 8765, "osc": 9000, "mqtt": 1883, "mqtts": 8883, "lsl": 0}
_PARAMETERS = {"ws": {"token", "origin"}, "lsl": {"faces"}}
_EXAMPLES = "-, ws://127.0.0.1:8765, osc://127.0.0.1:9000, lsl://liveau or mqtt://127.0.0.1/liveau"


class Address(NamedTuple):
    scheme: str  # "-" for standard output
    shown: str = "standard output"
    host: str = ""  # for LSL, the stream's name
    port: int = 0
    path: str = ""
    user: str | None = None
    password: str | None = None
    token: str = ""  # that a WebSocket's subscribers must give
    origins: tuple[str, ...] = ()  # web pages that may subscribe
    faces: int = 1  # LSL streams


def parse_address(url: str) -> Address:
    """Raises ValueError for a URL that no publisher could use."""
    if url == "-":
        return Address("-")
    shown, scheme = masked(url), url.partition("://")[0].lower()
    if "://" not in url or scheme not in _PORTS:
        raise ValueError(f"cannot publish to {shown}: use a URL such as {_EXAMPLES}")
    try:
        parts = urlsplit(url)
        port = _PORTS[scheme] if scheme == "lsl" or parts.port is None else parts.port
    except ValueError:  # its text may quote a part of the password
        raise ValueError(f"cannot publish to {shown}: its host or port is malformed") from None
    host = (unquote(parts.netloc) or "liveau") if scheme == "lsl" else (parts.hostname or "127.0.0.1")
    user, password = (text and unquote(text) for text in (parts.username, parts.password))
    path, parameters = unquote(parts.path).strip("/") or "liveau", parse_qs(parts.query)
    if unknown := set(parameters) - _PARAMETERS.get(scheme, set()):
        raise ValueError(f"cannot publish to {shown}: {scheme} has no parameter {min(unknown)}")
    token, faces = parameters.get("token", [""])[0], parameters.get("faces", ["1"])[0]
    origins = tuple(origin.rstrip("/") for origin in parameters.get("origin", ()))
    if faces not in map(str, range(1, MOST_FACES + 1)):
        raise ValueError(f"cannot publish to {shown}: faces must lie between 1 and {MOST_FACES}")
    if user is not None and not scheme.startswith("mqtt"):
        raise ValueError(f"cannot publish to {shown}: {scheme} takes no user or password")
    if not port and scheme not in ("ws", "lsl"):
        raise ValueError(f"cannot publish to {shown}: the port cannot be 0")
    if "#" in url or set(path) & set("+#" if scheme != "osc" else " #*,?[]{}"):
        raise ValueError(f"cannot publish to {shown}: it holds a wildcard or another character that {scheme} reserves")
    return Address(scheme, shown, host, port, path, user, password, token, origins, int(faces))
