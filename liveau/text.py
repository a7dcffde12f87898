"""Times as people type them, and URLs as they may be shown."""

import re

# pathlib leaves one slash of a URL's two, and on Windows turns it round.
_URL = re.compile(r"\s*([a-z][a-z\d+.-]+):[/\\]{1,2}(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r"(\[[\da-f:.]*\]|[\w.%-]*)(:\d{1,5})?(?=[/?#]|$)", re.IGNORECASE)
# A part of a path that someone chose as a name, such as cam1, Streaming or index.m3u8, and no key or password field.
_PLAIN_NAME = re.compile(r"(?=.{0,16}$)([A-Za-z]?[a-z]*\d{0,4}([._-]|$))*([a-z\d]{1,4})?")


def masked(text: str) -> str:
    """A URL with *** for every part that may be a secret: the password, the query, and keys in the path.

    Other text, such as a file's name, loses only what reads as `user:password@` or as a query.
    """
    if not (url := _URL.fullmatch(text)):
        return re.sub(r"\?[^/\\]*=.*", "?***", re.sub(r"^([^:/\\]*:)(?![/\\]).*@", r"\1***@", text))
    scheme, (login, _, rest) = url[1], url[2].replace("\\", "/").rpartition("@")
    host = _HOST.match(rest)
    if not host or set(login) & set("/?#"):  # either side of the @ may be a part of a password
        return f"{scheme}://***"
    user, colon, _ = login.partition(":")
    shown = f"{scheme}://{login and (f'{user}:***@' if colon else '***@')}{host[0]}"
    path, *query = re.split(r"[?#]", rest[host.end() :], maxsplit=1)
    for depth, name in enumerate(path.split("/")[1:]):
        is_stream_key = depth > 0 and scheme.lower().startswith("rtmp")
        if is_stream_key or not _PLAIN_NAME.fullmatch(name):
            return f"{shown}/***"
        shown += f"/{name}"
    return f"{shown}?***" if query else shown


def read_seconds(text: str) -> float:
    """The seconds in a time such as 90.5, 1:30.5 or 0:01:30.5."""
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?|\d*[.,]\d+)([eE][-+]?\d\d?)?", text):
        raise ValueError(f"{text!r} is not a time such as 90.5, 1:30.5 or 0:01:30.5")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(text.replace(",", ".").split(":"))))


def counted(count: int, noun: str) -> str:
    """Such as "1 input" or "2 inputs"."""
    return f"{count} {noun}{'s' * (count != 1)}"
