"""What a model reads in the test material, through the pipeline that users run."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.choices import MOST_FACES, Method
from liveau.engine.model import Model
from liveau.pipeline.estimation import estimate_causally, estimate_track
from liveau.pipeline.settings import Settings
from liveau.pipeline.tracking import fresh_tracker, track_whole
from liveau.records import NO_FACE, Box, Floats, Frame, Track, frame_starts, join_tracks
from liveau.sources.files import read_raw_frames
from liveau.vision.landmarker import in_face_axes
from tools.faces.portraits import Portrait
from tools.faces.relief import joined
from tools.pretrain.trials import RATE

# By trial, (frames, 4, units) as in Estimate.values. A frame without a face is all zeros.
Readings = dict[str, Floats]

_SEGMENT_FRAMES = 2 * RATE
_SHUT, _OPEN = 0.3, 0.85  # of the usual gap between the lids, in a real clip


class Reader(NamedTuple):
    model: Model
    plain: Model  # a regressor on the same features, to compare with
    mean_points: Floats

    def whole(self, track: Track, method: Method = "fused", *, plain: bool = False) -> Floats:
        settings = Settings(self.plain if plain else self.model, method, None, MOST_FACES)
        return np.nan_to_num(estimate_track(track, settings))

    def live(self, track: Track) -> Floats:
        return np.nan_to_num(estimate_causally(track, Settings(self.model, "fused", None, MOST_FACES)))

    def photos(self, rows: Track) -> Floats:
        """Each row by itself."""
        return np.concatenate([self.whole(rows[place : place + 1]) for place in range(len(rows))])

    def trials(self, folder: Path, resting_face: Track) -> Readings:
        """One person's trials under the defaults, then some in other ways. `resting_face` takes their grafts."""
        pictures = {path.name: track_photos(sorted(path.iterdir())) for path in folder.iterdir() if path.is_dir()}
        clips = {path.stem: track_clip(path) for path in folder.glob("*.mp4")}
        pictures["grafts"] = self._grafted(resting_face, pictures["rare"])
        readings = {name: self.photos(rows) for name, rows in pictures.items()}
        readings |= {name: self.whole(track) for name, track in clips.items()}
        readings |= {f"{name} live": self.live(track) for name, track in clips.items() if name.startswith("held")}
        if (events := clips.get("events")) is None:
            return readings
        one_side, points_only = events.copy(), events.copy()
        one_side["visible"] &= self.mean_points[:, 0] < 0.2  # the picture's left, with the midline
        points_only["appearance"] = np.nan
        clips |= {"one_side": one_side, "points_only": points_only}
        for name in {"events", "one_side", "points_only", "mouth_covered", "eyes_covered"} & clips.keys():
            readings |= {f"{name} {method}": self.whole(clips[name], method) for method in ("cor", "lt")}
            readings |= {name: self.whole(clips[name]), f"{name} plain": self.whole(clips[name], plain=True)}
        segments = np.split(events, range(_SEGMENT_FRAMES, len(events), _SEGMENT_FRAMES))
        readings |= {"live": self.live(events), "segments": np.concatenate(list(map(self.whole, segments)))}
        return readings | {"gaze": clips["lopsided"]["gaze"]}

    def _grafted(self, face: Track, rendered: Track) -> Track:
        """The real face, with each rendered row's change from the first added to its points and its appearance."""
        grafts, (_, to_picture) = face.repeat(len(rendered)), in_face_axes(face["points"][0].copy(), self.mean_points)
        shapes = np.array([in_face_axes(points.copy(), self.mean_points)[0][:-2] for points in rendered["points"]])
        grafts["points"] += (shapes - shapes[0]).reshape(len(rendered), -1, 3) @ to_picture
        grafts["appearance"] += rendered["appearance"] - rendered["appearance"][0]
        return grafts


def track_clip(path: Path) -> Track:
    """The first face of each frame."""
    track = track_whole(read_raw_frames(path))
    return track[frame_starts(track)]


def track_photos(paths: Sequence[Path], boxes: Sequence[Box] | None = None, task: Path | None = None) -> Track:
    """A row for each photo: the face in its box, or else its first."""
    rows = []
    for path, box in zip(paths, boxes or [None] * len(paths), strict=True):
        track = track_whole(read_raw_frames(path), fresh_tracker(task=task))
        if box:
            offsets = np.hypot(
                *(track["box"][:, :2] + track["box"][:, 2:] / 2 - np.add(box[:2], np.divide(box[2:], 2))).T
            )
            track["track"][~(offsets < box.width / 2)] = NO_FACE
            track = track[np.argsort(offsets)]
        rows.append(track[:1])
    return join_tracks(rows)


def track_half_blinks(clips: Sequence[Path]) -> Track:
    """For each real frame with shut eyes: its left half on the nearest frame with open eyes, then its right half."""
    rows = []
    for clip in clips:
        frames, points = [frame.converted() for frame in read_raw_frames(clip)], track_clip(clip)["points"]
        gaps = np.linalg.norm(points[:, [159, 386]] - points[:, [145, 374]], axis=2).mean(1)
        wide = np.flatnonzero(gaps > _OPEN * np.nanmedian(gaps))
        for shut in np.flatnonzero(gaps < _SHUT * np.nanmedian(gaps)):
            pair = [Portrait(frames[at].image, points[at]) for at in (wide[np.abs(wide - shut).argmin()], shut)]
            rows += [track_whole([Frame(joined(*pair, part).photo, 0, 0.0)])[:1] for part in ("left", "right")]
    return join_tracks(rows)
