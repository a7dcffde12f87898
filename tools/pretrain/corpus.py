"""Sittings passed through the real landmarker, so that its errors are learned too."""

import math
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liveau.files import written_whole
from liveau.records import POINT_COUNT, Floats32, join_tracks
from liveau.vision.appearance import ANCHOR_CHANNELS, ANCHORS, CELL_CHANNELS, CELL_COUNT, empty_sites, read_sites
from liveau.vision.mesh import WINDOW_MARGIN, Mesh
from liveau.vision.window import Window
from tools.faces.rigs import UNITS
from tools.pretrain.sittings import FRAMES_PER_SITTING, Kind, Moment, open_studio
from tools.pretrain.subjects import Subject, list_subjects
from tools.pretrain.workers import run_jobs

SITE_COUNT, COMPONENTS = len(ANCHORS) + CELL_COUNT, 64
_LARGEST_MISS = 0.05  # of the window's side; beyond it the mesh has lost the face
_SUBJECTS_PER_FILE, _PILOT_STRIDE = 16, 6

# Series of sittings, each in files of its own. For each kind: how many of a portrait, how many of an everyday picture
# that suits a puppet, and how many of any other.
_SERIES = (
    {Kind.MOVING: (34, 14, 0), Kind.STILL: (12, 4, 0), Kind.PROFILE: (2, 1, 0), Kind.PHOTO: (4, 2, 2),
     Kind.TURNED_PHOTO: (4, 2, 2), Kind.SMILES: (12, 0, 0)},
    {Kind.CLOSE: (26, 10, 0), Kind.PROFILE: (3, 1, 0), Kind.JOINED: (0, 3, 3), Kind.COVERED: (1, 1, 1)},
)  # fmt: skip

# For each part that a code can call hidden: the anchors on it, and those beside it, of which the code says nothing.
_PARTS = {
    "brows": ([70, 300, 105, 334, 107, 336], [9, 168, 159, 386, 33, 263, 193, 417]),
    "eyes": ([33, 263, 159, 386, 133, 362, 145, 374],
             [9, 168, 70, 300, 105, 334, 107, 336, 193, 417, 230, 450, 111, 340]),
    "nose": ([195, 4, 2, 98, 327], [168, 164, 198, 420, 203, 423, 193, 417]),
    "mouth": ([0, 13, 17, 61, 291, 39, 269, 181, 405],
              [4, 2, 164, 98, 327, 203, 423, 216, 436, 210, 430, 213, 433, 200]),
    "chin": ([200, 175, 32, 262], [17, 181, 405, 210, 430]),
}  # fmt: skip
_UNCODED_ANCHORS = [151, 69, 299, 68, 298, 162, 389, 234, 454, 172, 397]  # where hair and collars may lie

FRAME = np.dtype([
    ("points", "f4", (POINT_COUNT, 3)),  # in the crop
    ("sites", "f2", (SITE_COUNT, COMPONENTS)),
    ("covered", "f2", len(ANCHORS)),  # 0 or 1; NaN where unknown
    ("levels", "f4", (2, 2, len(UNITS))), ("gaze", "f4", (2, 2)), ("yaw", "f4"),  # as in Moment
    ("angle", "f4"), ("brightness", "f4"),  # of the crop
    ("fitted", "?"),  # the mesh found the face where it is
], align=True)  # fmt: skip
SITTING = np.dtype(
    [("frames", FRAME, FRAMES_PER_SITTING), ("subject", "i4"), ("kind", "i4"), ("is_relative", "?")], align=True
)


class SiteBasis(NamedTuple):
    """Each site's main components, of unit variance. The corpus keeps only these, a third of the size."""

    centre: Floats32  # (sites, channels); a cell's spare channels are zero
    axes: Floats32  # (sites, channels, COMPONENTS)
    spreads: Floats32  # (sites, COMPONENTS) before they were scaled, with each channel's as 1

    def components(self, features: Floats32) -> Floats32:
        """From (N, sites, channels)."""
        return np.asarray(((features - self.centre).swapaxes(0, 1) @ self.axes).swapaxes(0, 1))

    def folded(self, sites: NDArray[np.int64], weights: Floats32) -> Floats32:
        """Weights on these sites' components as weights on their channels, with a last row for the bias."""
        direct = self.axes[sites] @ weights
        return np.concatenate([direct, -self.centre[sites, None] @ direct], axis=1)


def fit_site_basis(data: Path, seed: int) -> SiteBasis:
    studio, mesh, random, features = open_studio(data), Mesh(), np.random.default_rng([seed, 1]), []
    for subject in [subject for subject in list_subjects(data) if not subject.is_test][::_PILOT_STRIDE]:
        likeness = studio.likeness(subject, mirrored=False)
        for kind in [Kind.MOVING] * 3 if subject.suits_puppet else [Kind.TURNED_PHOTO]:
            features += [_measure(mesh, moment, random)[1] for moment in studio.sitting(likeness, kind, random).moments]
    stacked = np.array(features)
    centre, scale = stacked.mean(0), stacked.std(0) + 0.1 * stacked.std(0).mean()
    standard = np.ascontiguousarray(((stacked - centre) / scale).swapaxes(0, 1))
    variances, axes = (part[..., : -COMPONENTS - 1 : -1] for part in np.linalg.eigh(standard.mT @ standard))
    spreads = np.sqrt(variances / len(stacked))
    return SiteBasis(centre, axes / scale[..., None] / spreads[:, None], spreads)


def render_corpus(data: Path, folder: Path, basis: SiteBasis, seed: int) -> None:
    """Render the files that `folder` lacks, of everyone but the test people."""
    numbers = [number for number, subject in enumerate(list_subjects(data)) if not subject.is_test]
    count = len(numbers) // _SUBJECTS_PER_FILE
    jobs = [
        (data, numbers[first::count], series, basis, seed, folder / f"{series * count + first:03}.npy")
        for series in range(len(_SERIES))
        for first in range(count)
    ]
    run_jobs("Rendering sittings", _render_file, [job for job in jobs if not job[-1].exists()])


def load_corpus(folder: Path) -> NDArray[np.void]:
    """Every SITTING, mapped from one file so that processes share it."""
    whole = folder.with_suffix(".npy")
    if not whole.exists():
        with written_whole(whole) as unfinished, unfinished.open("wb") as file:
            np.save(file, join_tracks([np.load(part, "r") for part in sorted(folder.glob("*.npy"))]))
    return np.asarray(np.load(whole, "r"))


def _render_file(data: Path, numbers: list[int], series: int, basis: SiteBasis, seed: int, target: Path) -> None:
    studio, mesh, sittings = open_studio(data), Mesh(), []
    for number in numbers:
        subject = list_subjects(data)[number]
        random = np.random.default_rng([seed + series * 2**20, zlib.crc32(subject.name.encode())])
        likenesses = [studio.likeness(subject, mirrored=mirrored) for mirrored in (False, True)]
        for kind, count in _sitting_counts(subject, series).items():
            for repeat in range(count if kind != Kind.JOINED or likenesses[0].is_frontal else 0):
                moments, is_relative = studio.sitting(likenesses[(repeat + number) % 2], kind, random)
                frames, features = map(np.array, zip(*(_measure(mesh, each, random) for each in moments), strict=True))
                frames["sites"] = basis.components(features)
                frames["covered"] = [
                    _with_coded_cover(*pair, subject) for pair in zip(frames["covered"], moments, strict=True)
                ]
                sittings.append((frames, number, kind, is_relative))
    with written_whole(target) as unfinished, unfinished.open("wb") as file:
        np.save(file, np.array(sittings, SITTING))


def _sitting_counts(subject: Subject, series: int) -> dict[Kind, int]:
    group = 0 if subject.is_portrait else 1 if subject.suits_puppet else 2
    return {kind: counts[group] for kind, counts in _SERIES[series].items() if subject.smile or kind != Kind.SMILES}


def _measure(mesh: Mesh, moment: Moment, random: np.random.Generator) -> tuple[NDArray[np.void], Floats32]:
    """The FRAME without its sites, and the features at them."""
    marks, window = moment.picture.marks, tracking_window(moment.picture.marks, random)
    fit, features = mesh.fit(moment.picture.image, window), np.zeros((SITE_COUNT, ANCHOR_CHANNELS), np.float32)
    if abs(moment.yaw) > 40:  # the mesh does not follow a far side that it cannot see
        window = tracking_window(fit.points[:, :2], random) if fit.confidence > 0.5 else window
        fit = mesh.fit(moment.picture.image, window)
    read_sites(mesh.crop_points, *mesh.feature_maps, *(sites := empty_sites()))
    features[: len(ANCHORS)], features[len(ANCHORS) :, :CELL_CHANNELS] = sites
    covered = np.zeros(len(ANCHORS))
    if moment.cover is not None:
        columns, rows = fit.points[ANCHORS, :2].round().astype(int).clip(0, len(moment.cover) - 1).T
        covered = moment.cover[rows, columns] > 0.5
    miss = np.median(np.linalg.norm(fit.points[:, :2] - marks, axis=1)) / fit.window.side
    fitted = fit.confidence > 0.5 and miss < _LARGEST_MISS * (2 if abs(moment.yaw) > 40 else 1)
    frame = mesh.crop_points, 0, covered, moment.levels, moment.gaze, moment.yaw, window.angle, mesh.brightness, fitted
    return np.array(frame, FRAME), features


def _with_coded_cover(covered: Floats32, moment: Moment, subject: Subject) -> Floats32:
    """Add what hides the face in the subject's own picture."""
    own = np.where(np.isin(ANCHORS, _UNCODED_ANCHORS) & (not subject.is_portrait), np.nan, 0.0)
    hidden = subject.codes.hidden if moment.hidden is None else moment.hidden
    for value, listed in (np.nan, 1), (1.0, 0):
        own[np.isin(ANCHORS, [anchor for part in hidden for anchor in _PARTS[part][listed]])] = value
    return np.where(covered > 0, 1, own).astype(np.float32)


def tracking_window(marks: Floats32, random: np.random.Generator) -> Window:
    """About where tracking would look, had the face moved a little since the last frame."""
    low, high = marks.min(0), marks.max(0)
    side = WINDOW_MARGIN * float((high - low).max())
    across, down = marks[263] - marks[33]
    x, y, growth, turn = random.normal(0, [0.012 * side, 0.012 * side, 0.03, 0.025]).tolist()
    centre_x, centre_y = ((low + high) / 2).tolist()
    return Window(centre_x + x, centre_y + y, side * math.exp(growth), math.atan2(down, across) + turn)
