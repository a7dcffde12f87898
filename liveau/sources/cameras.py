"""Cameras, through FFmpeg's driver for each system. Unlike OpenCV's, it gives names, timestamps and causes."""

import errno
import logging
import struct
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from liveau.errors import InputError
from liveau.sources.feed import DroppedError, Shot
from liveau.sources.streams import decode

# isort: split
import av
from av.container import InputContainer

_log = logging.getLogger("liveau")

USUAL_SIZE, USUAL_RATE = (1280, 720), 30.0
_OTHER_RATES = 29.97, 25, 60, 59.94, 50, 24, 20, 15, 10, 7.5, 5
_DRIVER = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")
_ADDRESSES = {"avfoundation": "{}:none", "dshow": "video={}", "v4l2": "{}"}
_LINUX_NODES = 256
# VIDIOC_QUERYCAP fills a v4l2_capability: of it, the name and what the whole device and this node can do.
_QUERY_CAPABILITY, _CAPABILITY, _CAPTURES_VIDEO = 0x80685600, struct.Struct("16x32s36xII12x"), 0x1001
_OLDEST_TIMESTAMP = 1.0  # seconds; a driver whose timestamps are older uses another clock

_CLOSE_OTHERS = "close the program that uses it"
_ALLOW = {
    "avfoundation": "allow your terminal in System Settings > Privacy & Security > Camera",
    "dshow": "allow desktop apps in Settings > Privacy & security > Camera",
    "v4l2": "run `sudo usermod -aG video $USER`, then log in again",
}[_DRIVER]


@dataclass(frozen=True)
class Device:
    index: int  # on Linux the N of /dev/videoN, as in OpenCV
    name: str
    address: str


def list_cameras() -> list[Device]:
    """The cameras, by index."""
    if _DRIVER == "v4l2":
        return [device for index in range(_LINUX_NODES) if (device := _linux_camera(index))]
    try:
        found = av.enumerate_input_devices(_DRIVER)
    except av.FFmpegError:  # no camera at all is an error on Windows
        return []
    # macOS lists its screens as cameras, and nobody means those.
    cameras = [d for d in found if "video" in d.media_types and not d.description.startswith("Capture screen")]
    return [Device(index, d.description, d.name) for index, d in enumerate(cameras)]


def _linux_camera(index: int) -> Device | None:
    """The camera at /dev/video of this index, if that is one.

    FFmpeg's own list has each webcam twice, with its metadata node, and omits one that the user may not open.
    """
    import fcntl

    node = f"/dev/video{index}"
    try:
        with Path(node).open("rb", buffering=0) as device:
            card, whole, own = _CAPABILITY.unpack(fcntl.ioctl(device, _QUERY_CAPABILITY, bytes(_CAPABILITY.size)))
    except PermissionError:
        return Device(index, node, node)
    except OSError:
        return None
    name = card.partition(b"\0")[0].decode(errors="replace").strip() or node
    return Device(index, name, node) if (own or whole) & _CAPTURES_VIDEO else None


def find_cameras(wanted: int | str | None) -> list[Device]:
    """The cameras to try, in order: all, the one with this index, or those with this text in their name."""
    listed = list_cameras()
    if isinstance(wanted, str):
        exact = [d for d in listed if wanted.casefold() in (d.name.casefold(), d.address)]
        return exact or [d for d in listed if wanted.casefold() in d.name.casefold()]
    return [device for device in listed if wanted in (None, device.index)]


class Camera:
    can_wait = False

    def __init__(self, device: Device, size: tuple[int, int] | None, rate: float | None) -> None:
        self.name = device.name
        self._device, self._size, self._rate = device, size, rate
        self._worked = False

    def shots(self, stop: Event) -> Iterator[Shot]:
        try:
            with self._open() as container, closing(decode(container, stop, camera=True)) as shots:
                for image, stamp, arrival in shots:
                    if not self._worked:
                        self._worked = True
                        self._report_mode((image.shape[1], image.shape[0]), container)
                    # V4L2 stamps frames on perf_counter's clock, before they cross the cable.
                    clock = stamp if _DRIVER == "v4l2" and 0 <= arrival - stamp < _OLDEST_TIMESTAMP else arrival
                    yield Shot(image, clock, clock)
        except (OSError, av.FFmpegError) as error:
            raise DroppedError(self._explain(error)) from error
        raise DroppedError(f"the camera {self.name} stopped delivering frames")

    def _open(self) -> InputContainer:
        """Open the camera in the first mode that it accepts.

        Plain `options` would reach the decoder too, and tell it a size that the camera may have refused.
        """
        address = _ADDRESSES[_DRIVER].format(self._current_address())
        *preferred, plainest = self._modes()
        for options in preferred:
            try:
                return av.open(address, "r", format=_DRIVER, container_options=options)
            except av.FFmpegError as error:
                if error.errno not in (errno.EINVAL, errno.EIO):  # anything but an unsupported mode
                    raise
        return av.open(address, "r", format=_DRIVER, container_options=plainest)

    def _current_address(self) -> str:
        """The camera's address now, found by its name.

        A camera that is plugged in again may get another address, and another camera may get its old one.
        """
        if not self._worked:
            return self._device.address
        namesakes = [device.address for device in list_cameras() if device.name == self.name]
        if not namesakes:
            raise DroppedError(f"the camera {self.name} is unplugged")
        return self._device.address if self._device.address in namesakes else namesakes[0]

    def _modes(self) -> list[dict[str, str]]:
        """The options with which to try opening the camera, the best first.

        Linux picks the nearest size and rate itself; the others refuse what they do not have.
        """
        size = {"video_size": "{}x{}".format(*self._size or USUAL_SIZE)}
        rate = {"framerate": f"{self._rate or USUAL_RATE:g}"}
        if _DRIVER == "v4l2":  # uncompressed, 720p crosses USB 2 at only 10 fps
            return [size | rate | {"input_format": "mjpeg"}, size | rate]
        # DirectShow has a default rate. AVFoundation must be told one that the camera has, to 0.01 fps.
        usual = [{"framerate": f"{other:g}"} for other in (USUAL_RATE, *_OTHER_RATES)]
        rates = [rate, *(other for other in (usual if _DRIVER == "avfoundation" else [{}]) if other != rate)]
        return [size | each for each in rates] + rates

    def _report_mode(self, size: tuple[int, int], container: InputContainer) -> None:
        rate = float(container.streams.video[0].average_rate or 0)
        if self._size not in (None, size):
            _log.warning("%s has no size of %dx%d, and gives %dx%d.", self.name, *self._size or (), *size)
        if self._rate and rate and abs(rate - self._rate) > 0.5:
            _log.warning("%s has no rate of %g fps at this size, and gives %.4g.", self.name, self._rate, rate)

    def _explain(self, error: OSError | av.FFmpegError) -> str:
        if error.errno == errno.EBUSY:
            return f"the camera {self.name} is busy: {_CLOSE_OTHERS}"
        if error.errno in (errno.EACCES, errno.EPERM):
            return f"no permission to use the camera {self.name}: {_ALLOW}"
        if self._worked and error.errno in (errno.ENODEV, errno.ENOENT):
            return f"the camera {self.name} is unplugged"
        # macOS and Windows give one error for a busy camera, a forbidden one and an unusual mode.
        elsewhere = f"{_CLOSE_OTHERS}, give a --size and --rate that it has, or {_ALLOW}"
        advice = "`liveau cameras` lists the cameras" if _DRIVER == "v4l2" else elsewhere
        return f"cannot use the camera {self.name} ({error.strerror}): {advice}"


def silent_camera(name: str) -> InputError:
    advice = "check its cable, signal and shutter" + ("" if _DRIVER == "v4l2" else f", or {_ALLOW}")
    return InputError(f"the camera {name} delivers no frames: {advice}")
