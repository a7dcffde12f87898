"""Open Sound Control over UDP, for TouchDesigner, Max, Pure Data and game engines."""

import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg

from liveau.errors import OutputError
from liveau.live.sinks import VERSION, LiveResult
from liveau.outputs.schema import FACE_COLUMNS, UNIT_SUFFIXES

Message = tuple[str, Sequence[float | str]]  # an address and its arguments

_LARGEST_BUNDLE = 1452  # bytes: what one Ethernet packet holds, over IPv6 too
_BUNDLE_HEADER, _SIZE_FIELD = 16, 4  # bytes


class OscSocket:
    """Sends messages to one receiver. UDP promises nothing, so a network that is down is no error: it may return."""

    def __init__(self, host: str, port: int) -> None:
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        except (OSError, UnicodeError) as error:
            raise OutputError(f"cannot publish to {host}: no host has that name") from error
        # Most OSC programs listen on IPv4 alone, while `localhost` may name IPv6 first.
        family, _, _, _, target = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        self._target = target
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, True)  # or a broadcast address gets nothing

    def send_singly(self, messages: Iterable[Message]) -> None:
        for address, arguments in messages:
            self._send(build_msg(address, list(arguments)).dgram)

    def send_bundled(self, messages: Iterable[Message]) -> None:
        """In order, and in as few bundles as fit a network packet each."""
        bundles: list[OscBundleBuilder] = []
        room = 0
        for address, arguments in messages:
            message = build_msg(address, list(arguments))
            if _SIZE_FIELD + message.size > room:
                bundles.append(OscBundleBuilder(IMMEDIATELY))  # receivers hold back one stamped by a faster clock
                room = _LARGEST_BUNDLE - _BUNDLE_HEADER
            bundles[-1].add_content(message)
            room -= _SIZE_FIELD + message.size
        for bundle in bundles:
            self._send(bundle.build().dgram)

    def close(self) -> None:
        self._socket.close()

    def _send(self, datagram: bytes) -> None:
        with suppress(OSError):
            self._socket.sendto(datagram, self._target)


class OscPublisher:
    """Each face's columns under its place in the result, and then a bundle that ends the frame."""

    def __init__(self, target: OscSocket, path: str) -> None:
        self._target, self._path = target, path

    def write(self, result: LiveResult) -> None:
        for slot, face in enumerate(result.message["faces"]):
            prefix = f"/{self._path}/{slot}"
            # An unknown gaze is left out: many receivers cannot read OSC's nil, and NaN would spread through a patch.
            about = [(f"{prefix}/{column}", [face[column]]) for column in FACE_COLUMNS if face[column] is not None]
            units = [(f"{prefix}/{unit}", [face[unit + suffix] for suffix in UNIT_SUFFIXES]) for unit in result.units]
            self._target.send_bundled(about + units)
        ending = {"version": VERSION, "faces": len(result.faces), "time": result.time, "frame": result.frame}
        self._target.send_bundled((f"/{self._path}/{name}", [value]) for name, value in ending.items())

    def close(self) -> None:
        self._target.close()
