"""Run after the recipe: fits the adapter of `--landmarker mediapipe`, and scores it on the test pictures."""

import zlib
from pathlib import Path

import numpy as np

from liveau.records import Floats, Floats32
from liveau.vision.landmarker import PRETRAINED_ADAPTER, Adapter, FaceLandmarker, in_face_axes
from liveau.vision.mesh import Mesh
from tools.pretrain.corpus import tracking_window
from tools.pretrain.recipe import Recipe, recipe_from_arguments
from tools.pretrain.sittings import Kind, open_studio
from tools.pretrain.subjects import list_subjects

_MODE_COUNT = 20
_AGREEING_SHARE = 0.97  # in the rest, one of the two networks has failed


def paired_points(recipe: Recipe, task: Path) -> list[tuple[Floats32, Floats32]]:
    """The Face Landmarker's points and the mesh's, on the same training pictures."""
    studio, landmarker, mesh, pairs = open_studio(recipe.data), FaceLandmarker(task), Mesh(), []
    for number, subject in enumerate(subject for subject in list_subjects(recipe.data) if not subject.is_test):
        random = np.random.default_rng([recipe.seed, zlib.crc32(subject.name.encode()), 3])
        likeness, kind = (
            studio.likeness(subject, mirrored=bool(number % 2)),
            Kind.MOVING if subject.is_portrait else Kind.PHOTO,
        )
        for picture, *_, cover in studio.sitting(likeness, kind, random).moments[: None if subject.is_portrait else 1]:
            fit = mesh.fit(picture.image, tracking_window(picture.marks, random))
            if cover is None and (theirs := landmarker.locate(picture.image, fit.window)) is not None:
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
    task = recipe.data / "peer" / "face_landmarker.task"
    adapter = fit_adapter(paired_points(recipe, task), recipe.mean_face[0])
    np.savez(PRETRAINED_ADAPTER, **{name: array.astype(np.float32) for name, array in adapter._asdict().items()})
    default, other = (recipe.read_pictures(each).iccs().mean() for each in (None, task))
    print(f"Mean ICC on the test pictures: {default:.3f} by default, {other:.3f} with mediapipe")


if __name__ == "__main__":
    main(recipe_from_arguments(__doc__))
