"""Run after the recipe: fits the adapter of `--landmarker mediapipe`, and scores it on people left out."""

import zlib
from pathlib import Path

import numpy as np

from liveau.records import Floats, Floats32
from liveau.sources.files import read_raw_frames
from liveau.vision.adapter import PRETRAINED_ADAPTER, Adapter, in_face_axes
from liveau.vision.landmarker import FaceLandmarker
from liveau.vision.mesh import Mesh
from liveau.vision.tracker import Tracker
from tools.faces.portraits import Person, list_people
from tools.one_piece import track
from tools.pretrain import figures
from tools.pretrain.corpus import tracking_window
from tools.pretrain.readings import read_whole
from tools.pretrain.recipe import Recipe, Split, recipe_from_arguments
from tools.pretrain.sittings import Series, open_studio
from tools.pretrain.trials import FOLDS

_SERIES = Series("adapter", 3, 1.35, 0.0)
_MODE_COUNT, _SCORED_FOLD = 20, 1
_AGREEING_SHARE = 0.97  # in the rest, one of the two networks has failed


def paired_points(recipe: Recipe, people: list[Person], task: Path) -> list[tuple[Floats32, Floats32]]:
    """The Face Landmarker's points and the mesh's, on the same training pictures."""
    studio, landmarker, mesh, pairs = open_studio(recipe.data), FaceLandmarker(task), Mesh(), []
    for number, person in enumerate(people):
        random = np.random.default_rng([recipe.seed, zlib.crc32(person.name.encode()), 3])
        likeness = studio.likeness(person, mirrored=bool(number % 2))
        for _ in range(_SERIES.sittings):
            for (picture, *_), _ in studio.sitting(likeness, _SERIES, 0.0, random)[1]:
                fit = mesh.fit(picture.image, tracking_window(picture.marks, random))
                if (theirs := landmarker.locate(picture.image, fit.window)) is not None:
                    pairs.append((theirs, fit.points))
    return pairs


def fit_adapter(pairs: list[tuple[Floats32, Floats32]], template: Floats) -> Adapter:
    inputs, to_pictures = map(np.array, zip(*(in_face_axes(theirs, template) for theirs, _ in pairs), strict=True))
    shifts = (np.array([ours - theirs for theirs, ours in pairs]) @ np.linalg.inv(to_pictures)).reshape(len(pairs), -1)
    agreeing = shifts.std(1) <= np.quantile(shifts.std(1), _AGREEING_SHARE)
    inputs, shifts = inputs[agreeing], shifts[agreeing]
    centre, modes = inputs.mean(0), np.linalg.eigh(np.cov(inputs.T))[1][:, -_MODE_COUNT:]
    codes = np.c_[(inputs - centre) @ modes, np.ones(len(inputs))]
    return Adapter(template, centre, modes, np.linalg.lstsq(codes, shifts, rcond=None)[0])


def main(recipe: Recipe) -> None:
    people, task = list_people(recipe.data), recipe.data / "peer" / "face_landmarker.task"
    scored, split = range(_SCORED_FOLD, len(people), FOLDS), Split(_SCORED_FOLD)
    pairs = paired_points(recipe, [person for number, person in enumerate(people) if number not in scored], task)
    adapter = fit_adapter(pairs, recipe.mean_face()[0])
    np.savez(PRETRAINED_ADAPTER, **{name: array.astype(np.float32) for name, array in adapter._asdict().items()})

    model, tracker, sitters = recipe.model(split), Tracker(1, recipe.appearance(split), task=task), []
    readings = recipe.readings(_SCORED_FOLD)
    for number in scored:
        tracker.reset()
        theirs = read_whole(list(track(read_raw_frames(recipe.trials(number) / "events.mp4"), tracker)), model)
        sitters.append(figures.Sitter(people[number], readings[number] | {"mediapipe": theirs}))
    default, other = (figures.iccs(sitters, name).mean() for name in ("events", "mediapipe"))
    print(f"Mean ICC on {len(sitters)} people left out: {default:.3f} by default, {other:.3f} with mediapipe")


if __name__ == "__main__":
    main(recipe_from_arguments(__doc__))
