"""The OBS source that is measured: which one, where it is, and its pictures."""

import logging
from base64 import b64decode
from dataclasses import replace
from time import monotonic
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from liveau_obs.client import Client
from liveau_obs.errors import MissingError, RefusedError, choices, quoted
from liveau_obs.placement import Placement, place
from liveau_obs.scenes import Item, current_scene, input_kinds, items_of

_log = logging.getLogger("liveau")

# "Video Capture Device" on Linux, Windows and macOS. Kinds also come with suffixes, such as _v2 and -fast.
_CAMERA_KINDS = "v4l2_input", "pipewire-camera-source", "dshow_input", "av_capture_input", "macos-avcapture"
_LONGEST_SIDE, _QUALITY = 960, 85
_NARROWEST, _WIDEST = 8, 4096  # what OBS accepts
_RETRY_INTERVAL = 1.0  # seconds; each failed screenshot is an error in OBS's log


class Picture(NamedTuple):
    bgr: NDArray[np.uint8]
    scale: float  # its pixels per pixel of the source


def choose_camera(client: Client, wanted: str | None) -> str:
    """The source of that name, or else the current scene's one camera."""
    scene = current_scene(client)
    if wanted is not None:
        if wanted not in (sources := input_kinds(client)):
            raise MissingError(f"OBS has no video source {quoted(wanted)}: {choices(wanted, sources)}")
        return wanted
    items = [item for item in items_of(client, scene) if item.kind]
    cameras = [item for item in items if item.kind and item.kind.startswith(_CAMERA_KINDS)]
    names = {item.source for item in cameras if item.shown} or {item.source for item in cameras}
    if len(names) == 1:
        return names.pop()
    others = ", ".join(map(quoted, sorted(names or {item.source for item in items})))
    advice = f"choose one of {others} with --source" if others else "add a Video Capture Device to it"
    raise MissingError(f"the scene {quoted(scene)} has {len(names) or 'no'} cameras: {advice}")


class Camera:
    def __init__(self, client: Client, name: str) -> None:
        self.name, self._client = name, client
        self.item: Item | None = None  # in the current scene
        self.placement: Placement | None = None  # there, or where it was last
        self._screenshot_size: tuple[int, int] | None = None
        self._dark, self._next_try = False, 0.0

    def locate(self, items: list[Item]) -> None:
        """Find the camera in a scene. Of several appearances, the top visible one counts."""
        own = [item for item in items if item.source == self.name]
        self.item = max(reversed(own), key=lambda item: item.shown, default=None)
        if self.item is None and self.name not in input_kinds(self._client):
            raise MissingError(f"the source {quoted(self.name)} has been renamed or removed")
        video, before = self._client.request("GetVideoSettings"), self.placement
        now = self.item and place(self.item, (video["baseWidth"], video["baseHeight"]))
        self.placement = now or (before and replace(before, shown=False))
        if now and not (before and before.size == now.size):
            self._screenshot_size = None

    def take_picture(self) -> Picture | None:
        """What viewers see of the source, upright. None while it has no picture."""
        if monotonic() < self._next_try:
            return None
        try:
            picture = self._take_picture()
        except RefusedError:
            picture, self._screenshot_size, self._next_try = None, None, monotonic() + _RETRY_INTERVAL
        if self._dark != (picture is None):
            self._dark = picture is None
            _log.info("%s has %s", quoted(self.name), "no picture" if self._dark else "a picture again")
        return picture

    def _take_picture(self) -> Picture | None:
        # When a filter resizes the source, older versions put it in the corner of a screenshot of its first size.
        if self._screenshot_size is None:
            height, width = self._screenshot().shape[:2]
            self._screenshot_size = width, height
        whole = self._screenshot_size[0]
        longest = max(self.placement.size if self.placement else self._screenshot_size)
        width = min(max(round(whole * min(_LONGEST_SIDE / longest, 1)), _NARROWEST), _WIDEST)
        bgr, scale = self._screenshot(imageWidth=width), width / whole
        if self.placement:
            bgr = np.ascontiguousarray(self.placement.upright(bgr, scale))
        return Picture(bgr, scale) if bgr.size else None

    def _screenshot(self, **size: int) -> NDArray[np.uint8]:
        fields = {"sourceName": self.name, "imageFormat": "jpg", "imageCompressionQuality": _QUALITY} | size
        data = self._client.request("GetSourceScreenshot", **fields)["imageData"].partition(",")[2]
        return np.asarray(cv2.imdecode(np.frombuffer(b64decode(data), np.uint8), cv2.IMREAD_COLOR), np.uint8)
