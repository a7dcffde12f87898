"""RTSP, RTMP and HTTP streams."""

import errno
import ssl
from collections.abc import Iterator
from threading import Event

from liveau.errors import InputError
from liveau.sources.capture import DroppedError, Shot, paced
from liveau.sources.decoding import SILENCE, decode
from liveau.text import masked

# isort: split
import av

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


class NetworkStream:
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
