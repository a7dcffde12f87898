"""The URLs that `--publish` takes, and the publishers for standard output, LSL and MQTT."""

import errno
import logging
import math
import socket
import sys
from contextlib import suppress
from threading import Event
from time import perf_counter
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from liveau.choices import MOST_FACES
from liveau.errors import OutputError
from liveau.live.avatars import SHAPE_SETS, AvatarPublisher, FlatOsc, Vmc
from liveau.live.osc import OscPublisher, OscSocket
from liveau.live.sinks import VERSION, LiveResult, Relay, Sink
from liveau.live.websocket import Access, WebSocketServer
from liveau.outputs.schema import number_columns
from liveau.text import masked

_log = logging.getLogger("liveau")

_PORTS = {"ws": 8765, "osc": 9000, "vmc": 39539, "mqtt": 1883, "mqtts": 8883, "lsl": 0}
_PARAMETERS = {"ws": {"token", "origin"}, "lsl": {"faces"}, "osc": {"style"}, "vmc": {"shapes"}}
_EXAMPLES = (
    "-, ws://127.0.0.1:8765, osc://127.0.0.1:9000, vmc://127.0.0.1:39539, lsl://liveau or mqtt://127.0.0.1/liveau"
)
_ANSWER_TIME, _KEEPALIVE, _LONGEST_PAUSE = 5.0, 10, 4  # seconds, for MQTT
_LSL_BUFFER = 30  # hundreds of samples, kept for an inlet that falls behind
# A channel's type and unit, by its column or, for an Action Unit, by the column's ending.
_LSL_CHANNELS = {
    "frame": ("FrameNumber", "count"),
    "time": ("Time", "seconds"),
    "face": ("FaceNumber", "count"),
    "confidence": ("Confidence", "normalized"),
    "x": ("PositionX", "pixels"),
    "y": ("PositionY", "pixels"),
    "width": ("Width", "pixels"),
    "height": ("Height", "pixels"),
    "pitch": ("OrientationP", "degrees"),
    "yaw": ("OrientationH", "degrees"),
    "roll": ("OrientationR", "degrees"),
    "gaze_pitch": ("GazePitch", "degrees"),
    "gaze_yaw": ("GazeYaw", "degrees"),
    "level": ("Level", "FACS levels"),
    "sd": ("StandardDeviation", "FACS levels"),
    "seen": ("Visibility", "normalized"),
}
_LSL_INTENSITY = "Intensity", "FACS levels"


class Address(NamedTuple):
    """A publisher's URL, in parts."""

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
    flat: bool = False  # OSC with one value an address
    shapes: tuple[str, ...] = ()  # VMC's sets of blend shapes


def parse_address(url: str) -> Address:
    """Check a publisher's URL, and open nothing. Raises ValueError for one that no publisher could use."""
    if url == "-":
        return Address("-")
    try:
        return _parse_url(url)
    except ValueError as error:
        raise ValueError(f"cannot publish to {masked(url)}: {error}") from None


def _parse_url(url: str) -> Address:
    scheme = url.partition("://")[0].lower()
    if "://" not in url or scheme not in _PORTS:
        raise ValueError(f"use a URL such as {_EXAMPLES}")
    try:
        parts = urlsplit(url)
        port = _PORTS[scheme] if scheme == "lsl" or parts.port is None else parts.port
    except ValueError:  # its text may quote a part of the password
        raise ValueError("its host or port is malformed") from None
    host = (unquote(parts.netloc) or "liveau") if scheme == "lsl" else (parts.hostname or "127.0.0.1")
    user, password = (text and unquote(text) for text in (parts.username, parts.password))
    path = unquote(parts.path).strip("/") or "liveau"
    parameters = parse_qs(parts.query.replace("+", "%2B"))  # nobody who types a + in a token means a space
    if unknown := set(parameters) - _PARAMETERS.get(scheme, set()):
        secret = "token" in parameters or "@" in url  # then it may be the rest of a secret
        raise ValueError(
            f"{scheme} has no {'such parameter; write & as %26' if secret else f'parameter {min(unknown)}'}"
        )
    token, faces, style, shapes = (parameters.get(name, [""])[0] for name in ("token", "faces", "style", "shapes"))
    origins = tuple(origin.rstrip("/") for origin in parameters.get("origin", ()))
    if faces not in ["", *map(str, range(1, MOST_FACES + 1))]:
        raise ValueError(f"faces must lie between 1 and {MOST_FACES}")
    if style.lower() not in ("", "flat"):
        raise ValueError("the only style is flat")
    if shapes.lower() not in ("", *SHAPE_SETS):
        raise ValueError(f"shapes must be {' or '.join(SHAPE_SETS)}")
    if user is not None and not scheme.startswith("mqtt"):
        raise ValueError(f"{scheme} takes no user or password")
    if not port and scheme not in ("ws", "lsl"):
        raise ValueError("the port cannot be 0")
    if "#" in url or set(path) & set("+#" if scheme != "osc" else " #*,?[]{}"):
        raise ValueError(f"it holds a wildcard or another character that {scheme} reserves; write # as %23")
    shown = masked(url if token else url.partition("?")[0]) + (f"?{parts.query}" if parts.query and not token else "")
    sets = (shapes.lower(),) if shapes else tuple(SHAPE_SETS)
    return Address(scheme, shown, host, port, path, user, password, token, origins, int(faces or 1), bool(style), sets)


def open_publisher(address: Address, units: tuple[str, ...], *, alone: bool = False, mirrored: bool = False) -> Sink:
    """A sink whose `write` never waits for a reader. `alone` says that results go nowhere else."""
    publisher: Sink
    shown = address.shown
    if address.scheme == "-":
        return Relay(StandardOutput(alone))
    if address.scheme == "ws":
        access = Access(address.host, address.token, address.origins)
        publisher = server = WebSocketServer(address.host, address.port, access)
        shown = server.invitation("ws")
    elif address.scheme == "lsl":
        publisher = LslPublisher(address, units)
    elif address.scheme.startswith("mqtt"):
        publisher = Relay(MqttPublisher(address))
    else:
        target = OscSocket(address.host, address.port)
        if address.scheme == "vmc":
            publisher = AvatarPublisher(Vmc(target, address.shapes, mirrored))
        elif address.flat:
            publisher = AvatarPublisher(FlatOsc(target, address.path, units))
        else:
            publisher = Relay(OscPublisher(target, address.path))
    _log.info("Publishing to %s", shown)
    return publisher


class ReaderLeftError(OutputError):
    """The only reader has had enough, as `head` does. This ends a run well."""


class StandardOutput:
    """JSON Lines on standard output."""

    def __init__(self, alone: bool) -> None:
        # Not sys.stdout itself: Python aborts at exit if a stalled reader holds that object's lock.
        self._file = open(sys.stdout.fileno(), "wb", closefd=False)  # noqa: SIM115
        self._alone = alone

    def write(self, result: LiveResult) -> None:
        if self._file.closed:
            return
        try:
            self._file.write(f"{result.json}\n".encode())
            self._file.flush()
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows reports a closed pipe as EINVAL
                raise OutputError(f"cannot write to standard output: {error.strerror}") from error
            if self._alone:
                raise ReaderLeftError from error
            _log.warning("The reader of standard output has left. The other outputs go on.")
            self.close()

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()


class LslPublisher:
    """Lab Streaming Layer: one stream per place for a face, and one sample per frame in each. It never waits."""

    def __init__(self, address: Address, units: tuple[str, ...]) -> None:
        try:
            import pylsl
        except (ImportError, RuntimeError) as error:  # RuntimeError: pylsl without its native library
            raise OutputError("publishing to LSL needs pylsl and liblsl: pip install 'liveau[lsl]'") from error
        self._clock, self._outlets = pylsl.local_clock, []
        columns = number_columns(units)
        self._nobody = [math.nan] * (len(columns) - columns.index("face"))
        kinds = [_LSL_CHANNELS.get(name) or _LSL_CHANNELS.get(name.split("_")[-1], _LSL_INTENSITY) for name in columns]
        for slot in range(address.faces):
            name = f"{address.host}-{slot}" if slot else address.host
            # No nominal rate, or readers would respace the timestamps. By its source id an inlet finds a restart.
            identity = f"liveau:{socket.gethostname()}:{name}"
            info = pylsl.StreamInfo(name, "FACS", len(columns), pylsl.IRREGULAR_RATE, "double64", identity)
            info.set_channel_labels(columns)
            info.set_channel_types([kind for kind, _ in kinds])
            info.set_channel_units([unit for _, unit in kinds])
            info.desc().append_child_value("version", str(VERSION))
            try:
                self._outlets.append(pylsl.StreamOutlet(info, max_buffered=_LSL_BUFFER))
            except RuntimeError as error:
                raise OutputError(f"cannot publish to {address.shown}: LSL found no network or free port") from error

    def write(self, result: LiveResult) -> None:
        captured, rows = self._clock() - (perf_counter() - result.clock), result.rows
        for slot, outlet in enumerate(self._outlets):
            outlet.push_sample(rows[slot] if slot < len(rows) else rows[0][:2] + self._nobody, captured)

    def close(self) -> None:
        self._outlets.clear()  # pylsl ends an outlet when it is collected


class MqttPublisher:
    """JSON to a broker's topic. While the broker is away, results are dropped rather than queued.

    `write` waits until its message has left, because paho would queue without limit. Run it in a Relay.
    """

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
