"""Sittings passed through the real landmarker, so that its errors are learned too. One file per person and series."""

import math
import zlib
from pathlib import Path

import numpy as np

from liveau.files import written_whole
from liveau.records import POINT_COUNT, Floats32
from liveau.vision.anchors import ANCHOR_CHANNELS, ANCHORS, read_anchors
from liveau.vision.mesh import WINDOW_MARGIN, Mesh
from liveau.vision.window import Window
from tools.faces.portraits import Person, list_people
from tools.pretrain.sittings import SERIES, open_studio
from tools.pretrain.workers import run_jobs

# Every fourth sitting is for the visibility estimator too: it has more occluders, and keeps its anchor features.
VISIBILITY_STRIDE = 4
_OCCLUDED_SHARES, _POOR_OCCLUDED_SHARE = (0.6, 0.1), 0.3


def corpus_files(folder: Path, person: Person, *, poor_too: bool = True) -> list[Path]:
    return [folder / series.name / f"{person.name}.npz" for series in SERIES if poor_too or not series.poor]


def render_corpus(data: Path, folder: Path, seed: int) -> None:
    """Render the files that `folder` lacks."""
    jobs = [
        (data, person, number, seed, target)
        for person in list_people(data)
        for number, target in enumerate(corpus_files(folder, person))
        if not target.exists()
    ]
    run_jobs("Rendering sittings", _render_person, jobs)


def _render_person(data: Path, person: Person, series_number: int, seed: int, target: Path) -> None:
    """Arrays are (sittings, frames, ...), except `origin`. Most portraits are of white people, so others sit more."""
    studio, series = open_studio(data), SERIES[series_number]
    wanted = series.sittings * (1 if person.ethnic_group == "white" else 1.6)
    sittings = VISIBILITY_STRIDE * math.ceil(wanted / VISIBILITY_STRIDE)
    random = np.random.default_rng([seed, zlib.crc32(person.name.encode()), 2 * series_number])
    likenesses = [studio.likeness(person, mirrored=mirrored) for mirrored in (False, True)]
    mesh, origins = Mesh(), []
    columns: dict[str, list[list[np.ndarray]]] = {}
    for number in range(sittings):
        for_visibility = series.poor or number % VISIBILITY_STRIDE == 0
        likeness = likenesses[random.integers(2)]
        occluded_share = _POOR_OCCLUDED_SHARE if series.poor else _OCCLUDED_SHARES[not for_visibility]
        origin, moments = studio.sitting(likeness, series, occluded_share, random)
        origins.append(origin)
        rows = []
        for moment, cover in moments:
            marks = moment.picture.marks
            fit = mesh.fit(moment.picture.image, tracking_window(marks, random))
            covered = np.zeros(POINT_COUNT, bool)
            if cover is not None:
                x, y = fit.points[:, :2].round().astype(int).clip(0, len(cover) - 1).T
                covered = cover[y, x] > 0.5
            miss = np.median(np.linalg.norm(fit.points[:, :2] - marks, axis=1)) / fit.window.side
            row = {"points": fit.points, "covered": covered, "low": moment.low, "high": moment.high}
            row |= {"confidence": np.array(fit.confidence), "miss": np.array(miss)}
            if for_visibility:
                features = np.empty((len(ANCHORS), ANCHOR_CHANNELS), np.float32)
                read_anchors(mesh, features)
                row["anchors"] = features.astype(np.float16)
            rows.append(row)
        for name in rows[0]:
            columns.setdefault(name, []).append([row[name] for row in rows])
    with written_whole(target) as unfinished, unfinished.open("wb") as file:
        np.savez(file, origin=np.array(origins), **{name: np.array(values) for name, values in columns.items()})


def tracking_window(marks: Floats32, random: np.random.Generator) -> Window:
    """About where tracking would look, had the face moved a little since the last frame."""
    low, high = marks.min(0), marks.max(0)
    side = WINDOW_MARGIN * float((high - low).max())
    across, down = marks[263] - marks[33]
    x, y, growth, turn = random.normal(0, [0.012 * side, 0.012 * side, 0.03, 0.025]).tolist()
    centre_x, centre_y = ((low + high) / 2).tolist()
    return Window(centre_x + x, centre_y + y, side * math.exp(growth), math.atan2(down, across) + turn)
