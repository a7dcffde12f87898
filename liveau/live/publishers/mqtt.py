"""MQTT. While the broker is away, results are dropped rather than queued."""

import logging
import socket
from contextlib import suppress
from threading import Event

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from liveau.errors import OutputError
from liveau.live.message import LiveResult
from liveau.live.publishers.address import Address

_log = logging.getLogger("liveau")

_ANSWER_TIME, _KEEPALIVE, _LONGEST_PAUSE = 5.0, 10, 4  # seconds


class MqttPublisher:
    """`write` waits until its message has left, because paho would queue without limit. Run it in a Relay."""

    def __init__(self, address: Address) -> None:
        self._address, self._answered = address, Event()
        self._answer: ReasonCode | None = None
        self._lost = False
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.username_pw_set(address.user, address.password)
        client.reconnect_delay_set(1, _LONGEST_PAUSE)
        if address.scheme == "mqtts":
            client.tls_set()
        try:
            client.connect(address.host, address.port, _KEEPALIVE)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise OutputError(f"cannot reach the broker {address.shown}: {cause}") from error
        client.loop_start()
        self._answered.wait(_ANSWER_TIME)
        if self._answer is None or self._answer.is_failure:
            self.close()
            raise OutputError(f"cannot publish to {address.shown}: {self._answer or 'no MQTT broker answers there'}")

    def write(self, result: LiveResult) -> None:
        if self._client.is_connected():
            with suppress(RuntimeError):  # the connection broke under this message
                sending = self._client.publish(self._address.path, result.json)
                while self._client.is_connected() and not sending.is_published():
                    sending.wait_for_publish(1)

    def close(self) -> None:
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def _connected(self, client: Client, _data: object, _flags: object, answer: ReasonCode, _more: object) -> None:
        if isinstance(connection := client.socket(), socket.socket):  # or a message waits for the last one's receipt
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._lost and not answer.is_failure:
            self._lost = False
            _log.info("The broker %s is back.", self._address.shown)
        self._answer = answer
        self._answered.set()

    def _disconnected(self, *_: object) -> None:
        if self._answer is not None and not self._answer.is_failure and not self._lost:
            self._lost = True
            _log.warning("Lost the broker %s. Reconnecting.", self._address.shown)
        self._answered.set()
