"""Open Sound Control over UDP, for TouchDesigner, Max, Pure Data and game engines."""

import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg

from liveau.errors import OutputError
from liveau.live.message import VERSION, LiveResult
from liveau.live.publishers.address import Address
from liveau.outputs.schema import FACE_COLUMNS, UNIT_SUFFIXES


class OscPublisher:
    """One bundle per face, so that each fits a network packet, then one that ends the frame."""

    def __init__(self, address: Address) -> None:
        try:
            found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_DGRAM)
        except (OSError, UnicodeError) as error:
            raise OutputError(f"cannot publish to {address.shown}: its host is unknown") from error
        # Most OSC programs listen on IPv4 alone, while `localhost` may name IPv6 first.
        family, _, _, _, target = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        self._target = target
        self._socket, self._prefix = socket.socket(family, socket.SOCK_DGRAM), address.path
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, True)  # or a broadcast address gets nothing

    def write(self, result: LiveResult) -> None:
        for slot, face in enumerate(result.message["faces"]):
            about = [(f"{slot}/{column}", [face[column]]) for column in FACE_COLUMNS]
            units = [(f"{slot}/{unit}", [face[unit + suffix] for suffix in UNIT_SUFFIXES]) for unit in result.units]
            self._send(about + units)
        ending = {"version": VERSION, "faces": len(result.faces), "time": result.time, "frame": result.frame}
        self._send((name, [value]) for name, value in ending.items())

    def close(self) -> None:
        self._socket.close()

    def _send(self, messages: Iterable[tuple[str, Sequence[float]]]) -> None:
        bundle = OscBundleBuilder(IMMEDIATELY)  # receivers hold back a bundle that is stamped with a faster clock
        for name, values in messages:
            bundle.add_content(build_msg(f"/{self._prefix}/{name}", list(values)))
        with suppress(OSError):  # UDP promises nothing, and a network that is down may return
            self._socket.sendto(bundle.build().dgram, self._target)
