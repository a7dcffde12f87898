"""RTSP, RTMP and HTTP streams, and the prompt decoding that they share with cameras."""

import errno
import ssl
from collections.abc import Generator, Iterator
from contextlib import suppress
from threading import Event
from time import perf_counter
from typing import Any

import cv2  # noqa: F401 (before av, or a user's own OpenCV windows hang)

# isort: split
import av
from av.container import InputContainer

from liveau.errors import InputError
from liveau.sources.conversion import Converter
from liveau.sources.feed import DroppedError, Shot, paced
from liveau.text import masked

SILENCE = 5.0  # seconds without data, after which a source counts as gone
_POLL, _NO_WAIT = 0.002, 0.0005  # seconds
_LONGEST_QUEUE = 32  # frames
SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
_TIMEOUTS = 10.0, SILENCE  # to open, and to read
_OPTIONS = {
    "protocol_whitelist": ",".join([*SCHEMES, "rtp", "tcp", "udp", "tls", "crypto", "httpproxy"]),  # never `file`
    "rtsp_flags": "prefer_tcp",  # UDP tears pictures, and stops at firewalls
    "allowed_media_types": "video",
    "analyzeduration": "300000",  # microseconds; by default RTMP waits five seconds for sound that may never come
    "fpsprobesize": "0",
    "tls_verify": "1",
}

Packets = Iterator["av.Packet[av.VideoStream]"]


class NetworkStream:
    """A stream, or a video file on a web server. Its `name` holds none of the URL's secrets."""

    can_wait = False

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        self.name, self._url = masked(url), f"{scheme.lower()}://{rest}"
        if scheme.lower() not in SCHEMES:
            raise InputError(f"cannot read {self.name}: a stream's URL starts with one of {', '.join(SCHEMES)}")

    def shots(self, stop: Event) -> Iterator[Shot]:
        # The FFmpeg in PyAV's wheels looks for certificates where the machine that built it kept them.
        authorities = ssl.get_default_verify_paths().cafile
        options = _OPTIONS | ({"ca_file": authorities} if authorities else {})
        finite = False
        try:
            with av.open(self._url, "r", options=options, timeout=_TIMEOUTS, metadata_errors="replace") as container:
                finite = self._url.startswith("http") and bool(container.duration)
                shots: Iterator[Shot] = decode(container, stop)
                if finite or container.format.name == "hls":  # these arrive in bursts, as fast as the network allows
                    shots = paced((shot[:2] for shot in shots), stop)
                yield from shots if finite else (Shot(shot.image, shot.clock, shot.clock) for shot in shots)
        except (OSError, av.FFmpegError) as error:
            cause = "it does not answer" if isinstance(error, av.error.ExitError) else error.strerror
            if error.errno == errno.EIO and self._url.partition(":")[0].endswith("s"):  # all that FFmpeg says of TLS
                cause = "the secure connection failed; to trust its own certificate, name that file in SSL_CERT_FILE"
            # Not chained, because FFmpeg's error holds the password.
            raise (InputError if finite else DroppedError)(f"cannot read {self.name}: {cause}") from None
        if not finite:
            raise DroppedError(f"{self.name} has stopped")


def decode(container: InputContainer, stop: Event, *, camera: bool = False) -> Generator[Shot, None, None]:
    """Each picture as soon as it is whole, with its timestamp and when its data arrived.

    Raises OSError or FFmpegError.
    """
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or not stream.codec_context:
        raise OSError(0, "it holds no video")
    stream.thread_type = "SLICE"  # frame threads would each hold a frame back
    converter = Converter(stream, threads=1)
    packets = _packets(container, stream, stop)
    for packet in _fresh_copies(packets, stream.codec_context.codec.intra_only) if camera else packets:
        arrival, frames = perf_counter(), []
        with suppress(av.FFmpegError):  # torn frames are ordinary on USB, and when joining a stream midway
            frames = stream.decode(packet)
        for frame in frames:
            time = arrival if frame.pts is None else float(frame.pts * (stream.time_base or 0))
            yield Shot(converter.image(frame), time, arrival)


def _packets(container: InputContainer, stream: av.VideoStream, stop: Event) -> Packets:
    heard = perf_counter()
    while not stop.is_set():
        try:
            for packet in container.demux(stream):
                yield packet
                del packet  # or a traceback would keep a driver's buffer
                heard = perf_counter()
                if stop.is_set():
                    break
            return
        except BlockingIOError:  # how macOS says that the next frame is not there yet
            if perf_counter() - heard > SILENCE:
                raise TimeoutError(0, "it delivers no frames") from None
            stop.wait(_POLL)


def _fresh_copies(packets: Packets, may_skip: bool) -> Packets:
    """Copies of the packets that have just arrived.

    A packet that came without a wait was lying in the driver's queue, and is passed over for a fresh one.

    Copied, because nothing may refer to a driver's buffer once the camera has closed.
    """
    asked, skipped = perf_counter(), 0
    for packet in packets:
        queued = may_skip and skipped < _LONGEST_QUEUE and perf_counter() - asked < _NO_WAIT
        skipped = skipped + 1 if queued else 0
        if packet.size and not queued:
            copy: av.Packet[Any] = av.Packet(packet.size)
            copy.update(bytes(packet))
            copy.pts, copy.time_base = packet.pts, packet.time_base
            yield copy
        del packet
        asked = perf_counter()
