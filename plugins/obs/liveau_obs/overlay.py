"""The overlay in OBS: one media source for each camera, kept over it, and what is drawn in it."""

import logging
import math
from contextlib import closing, nullcontext, suppress
from itertools import count
from time import monotonic

import numpy as np

from liveau import Face, draw_faces
from liveau_obs.camera import Camera
from liveau_obs.client import Client, Json
from liveau_obs.errors import MissingError, ObsError, quoted
from liveau_obs.feed import Feed
from liveau_obs.placement import Placement
from liveau_obs.scenes import Item, input_kinds, scene_names

_log = logging.getLogger("liveau")

_KIND, _NAME = "ffmpeg_source", "liveau overlay"
_MARK = "liveau_camera"  # a setting that only our sources have, so that they are known under any name
_SETTINGS = {
    "is_local_file": False,
    "input_format": "nut",
    "ffmpeg_options": "probesize=32 analyzeduration=0",
    "buffering_mb": 0,
    "reconnect_delay_sec": 1,
    "restart_on_activate": False,
    "close_when_inactive": False,
    "clear_on_media_end": True,
}
_MOST_PIXELS = 1280 * 720
_READER_PATIENCE = 15  # seconds


class Overlay:
    """The source in OBS that shows liveau's drawing over one camera.

    With `join_scene`, an overlay that OBS already has is also added to the first scene that has the camera.
    """

    def __init__(self, client: Client, camera: Camera, *, mesh: bool, bars: bool, join_scene: bool) -> None:
        self._client, self._camera, self._mesh, self._bars = client, camera, mesh, bars
        self._name = self._find_own()
        self._to_add = join_scene or self._name is None
        self._feed: Feed | None = None
        self._reader_due = math.inf
        self._scale = 1.0
        self.shown = False

    def follow(self, scene: str, items: list[Item]) -> None:
        """Lie over the camera in this scene, which holds these items."""
        camera, placement = self._camera.item, self._camera.placement
        self.shown = False
        if self._feed:
            self._check_feed(self._feed)
        if camera is None or placement is None:
            return
        own = [item for item in items if item.source == self._name]
        if self._to_add and not own:
            self._add(scene, above=camera.lineage[0])
            return
        self._to_add = False
        if own:
            self._start_feed(placement)
        for item in own:
            wanted = placement.transform_for(item, self._scale)
            if not _agree(wanted, item.transform):
                self._client.request("SetSceneItemTransform", **item.address, sceneItemTransform=wanted)
        self.shown = placement.shown and any(item.shown for item in own)

    def draw(self, faces: list[Face], scale: float) -> None:
        """Draw these faces and send the picture to OBS.

        `scale` is that of the picture in which the faces were measured.
        """
        placement, frame = self._camera.placement, None
        if not (self._feed and placement):
            return
        if faces and self.shown:
            # Drawn as viewers see it and then turned back, so that text reads properly and bars stay inside the crop.
            frame = self._feed.new_frame()
            seen = placement.upright(frame, self._scale)[:, :: -1 if placement.mirrored else 1]
            bgra = np.zeros((*seen.shape, 4), np.uint8)
            draw_faces(
                bgra, faces, mesh=self._mesh, bars=self._bars, scale=self._scale / scale, mirror=placement.mirrored
            )
            seen[...] = bgra.view(np.uint32)[..., 0]
        self._feed.show(frame)

    def close(self) -> None:
        """Empty the overlay. Its source stays, so that its place in the scenes is kept."""
        if self._feed:
            with closing(self._feed), suppress(ObsError):  # or OBS would keep calling a port that is no longer ours
                if self._name and self._settings(self._name).get("input") == self._feed.url:
                    self._client.request("SetInputSettings", inputName=self._name, inputSettings={"input": ""})

    def _find_own(self) -> str | None:
        """This camera's overlay, or else one whose camera has been renamed or removed."""
        kinds = input_kinds(self._client)
        marks = {name: self._settings(name).get(_MARK) for name, kind in kinds.items() if kind == _KIND}
        if marks.get(self._camera.name):
            raise ObsError(f"{quoted(self._camera.name)} is liveau's own overlay: choose the camera with --source")
        own = [name for name, mark in marks.items() if mark == self._camera.name]
        orphans = [name for name, mark in marks.items() if mark and mark not in kinds]
        return next(iter(own + orphans), None)

    def _add(self, scene: str, above: Item) -> None:
        client = self._client
        if self._name:
            added = client.request("CreateSceneItem", sceneName=scene, sourceName=self._name)
        else:
            taken = {*input_kinds(client), *scene_names(client), *client.request("GetGroupList")["groups"]}
            names = (f"{_NAME} {number}" if number > 1 else _NAME for number in count(1))
            self._name = next(name for name in names if name not in taken)
            settings = _SETTINGS | {_MARK: self._camera.name}
            added = client.request(
                "CreateInput", sceneName=scene, inputName=self._name, inputKind=_KIND, inputSettings=settings
            )
            client.request("SetInputMute", inputName=self._name, inputMuted=True)  # every media source is in the mixer
        self._to_add = False
        address = {"sceneName": scene, "sceneItemId": added["sceneItemId"]}
        client.request("SetSceneItemIndex", **address, sceneItemIndex=above.index + 1)
        client.request("SetSceneItemLocked", **address, sceneItemLocked=True)  # clicks then reach the camera
        _log.info("Added %s to the scene %s", quoted(self._name), quoted(scene))

    def _start_feed(self, placement: Placement) -> None:
        """Start the stream that OBS reads. A stream has one size, so a camera that changes its own needs a new one."""
        self._scale = math.sqrt(min(math.prod(placement.canvas), _MOST_PIXELS) / math.prod(placement.size))
        width, height = (math.ceil(side * self._scale) for side in placement.size)
        if self._feed and self._feed.size == (width, height):
            return
        old, self._feed, self._reader_due = self._feed, Feed((width, height)), monotonic() + _READER_PATIENCE
        settings = _SETTINGS | {_MARK: self._camera.name, "input": self._feed.url}
        with closing(old) if old else nullcontext():
            self._client.request("SetInputSettings", inputName=self._name, inputSettings=settings)

    def _check_feed(self, feed: Feed) -> None:
        if self._name is None or self._name not in input_kinds(self._client):
            raise MissingError("the overlay has been renamed or removed")
        if self._settings(self._name).get("input") != feed.url:
            raise ObsError(f"another liveau has taken over {quoted(self._name)}, or its input was changed")
        if not feed.has_had_reader and monotonic() > self._reader_due:
            self._reader_due = math.inf
            _log.warning("OBS has not opened the overlay. It must run on this machine, and be let through to 127.0.0.1")

    def _settings(self, name: str) -> Json:
        settings: Json = self._client.request("GetInputSettings", inputName=name)["inputSettings"]
        return settings


def _agree(wanted: Json, present: Json) -> bool:
    """Whether OBS has the wanted transform. It keeps single precision, and since OBS 31 positions in half pixels."""
    return all(
        math.isclose(value, present[key], rel_tol=1e-5, abs_tol=0.26 if key.startswith("position") else 1e-3)
        if isinstance(value, float)
        else value == present[key]
        for key, value in wanted.items()
    )
