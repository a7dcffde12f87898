"""From an address to a running publisher. Each protocol's library is imported only when it is used."""

import logging

from liveau.live.publishers.address import Address
from liveau.live.relay import Relay, Sink
from liveau.text import masked

_log = logging.getLogger("liveau")


def open_publisher(address: Address, units: tuple[str, ...], *, alone: bool = False) -> Sink:
    """Its `write` never waits for a reader. `alone` says that results go nowhere else."""
    publisher: Sink
    shown = address.shown
    if address.scheme == "-":
        from liveau.live.publishers.stdout import StandardOutput

        return Relay(StandardOutput(alone))
    if address.scheme == "ws":
        from liveau.live.access import Access
        from liveau.live.websocket import WebSocketServer

        access = Access(address.host, address.token, address.origins)
        publisher = server = WebSocketServer(address.host, address.port, access)
        shown = masked(server.url()) if address.token else server.url()  # a chosen token is a password
    elif address.scheme == "osc":
        from liveau.live.publishers.osc import OscPublisher

        publisher = Relay(OscPublisher(address))
    elif address.scheme == "lsl":
        from liveau.live.publishers.lsl import LslPublisher

        publisher = LslPublisher(address, units)
    else:
        from liveau.live.publishers.mqtt import MqttPublisher

        publisher = Relay(MqttPublisher(address))
    _log.info("Publishing to %s", shown)
    return publisher
