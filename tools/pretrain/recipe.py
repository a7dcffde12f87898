"""The steps from the data to the shipped model and its card. Each keeps its result, so a rerun resumes."""

import argparse
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from liveau.engine.features import Region, RegionTransform, Skin
from liveau.engine.model_file import PRETRAINED, load_model, save_model
from liveau.engine.region import SkinSummary
from liveau.engine.shape import ShapeModel
from liveau.files import PRETRAINED_APPEARANCE, sha256_of, written_whole
from liveau.records import NO_FACE, Flags, Floats, Track
from liveau.vision.appearance import save_appearance
from liveau.vision.geometry import MeanFace
from tools.pretrain import appearance_training, figures, readings
from tools.pretrain.corpus import SiteBasis, fit_site_basis, load_corpus, render_corpus
from tools.pretrain.examples import Examples, as_examples, visibility
from tools.pretrain.heads import RidgeModel, Rows, feature_rows, fit_heads
from tools.pretrain.mean_face import mean_face
from tools.pretrain.region_training import TrainableRegion, region_data, train_region
from tools.pretrain.regions import PLANS, bounds_of, fit_likeness, fit_shape
from tools.pretrain.sittings import FRAMES_PER_SITTING, Kind
from tools.pretrain.subjects import QUARTERS, list_subjects
from tools.pretrain.trials import render_trials
from tools.pretrain.workers import run_jobs

Kept = TypeVar("Kept")
CARD = PRETRAINED.with_name("README.md")
# Networks trained without a quarter of the people give its features: the first for COR and the tree, then for fusion.
_FOLDS = 1, 2
_SHAPE_STEPS, _SKIN_STEPS = 8000, 16_000
_VISION_PARTS = {
    "cover": (appearance_training.train_cover, 12_000),
    "descriptor": (appearance_training.train_descriptor, 10_000),
    "gaze": (appearance_training.train_gaze, 16_000),
}
_SHAPE_FACES = 30_000


@dataclass(frozen=True)
class Recipe:
    data: Path
    work: Path
    seed: int

    def __getstate__(self) -> dict[str, Any]:
        """Workers map the corpus for themselves."""
        return {"data": self.data, "work": self.work, "seed": self.seed}

    def run(self) -> None:
        self.train()
        self.evaluate()

    def train(self) -> None:
        """Write the pretrained model and the vision stage's network."""
        render_corpus(self.data, self.work / "corpus", self._basis, self.seed)
        shapes = self._shapes
        jobs = [
            (fold, skin, region) for fold in (*_FOLDS, None) for skin in (True, False) for region in range(len(PLANS))
        ]
        run_jobs("Training features", self._network, jobs)
        parts = run_jobs("Training visibility, descriptor and gaze", self._vision_part, [(n,) for n in _VISION_PARTS])
        fitting, for_fusion = run_jobs("Reading held-out people", self._rows, [(fold,) for fold in _FOLDS])

        points, face = self.mean_face
        of_shape, of_skin = (
            [self._network(None, skin, region) for region in range(len(PLANS))] for skin in (False, True)
        )
        trained = [network.skin.export() for network in of_skin]
        save_appearance(PRETRAINED_APPEARANCE, appearance_training.assemble(trained, *parts, self._basis, points), face)
        regions, skins, moving = [], [], self._examples.clear & (self._examples.kind == Kind.MOVING)
        for plan, shape, shape_network, skin_network, skin in zip(
            PLANS, shapes, of_shape, of_skin, trained, strict=True
        ):
            inputs = region_data(plan, shape, self._examples, with_sites=False).inputs.numpy()
            by_sitting = (each.reshape(-1, FRAMES_PER_SITTING, *each.shape[1:]) for each in (inputs, moving))
            regions.append(Region(shape, shape_network.export(fit_likeness(*by_sitting))))
            skins.append(Skin(SkinSummary(*plan.appearance_places(), skin.summariser), skin_network.export()))
        transform = RegionTransform(regions, skins, sha256_of(PRETRAINED_APPEARANCE))
        model = self._kept("heads", lambda: fit_heads(transform, fitting, for_fusion, self.seed))
        people = len(np.unique(self._examples.subject))
        about = {
            "recipe": "tools.pretrain",
            "seed": self.seed,
            "labels": "rig-defined and model-labelled",
            "people": people,
        }
        save_model(replace(model, transform=transform, about=about), PRETRAINED)

    def evaluate(self) -> None:
        """Read the test people with the pretrained model, and write the figures into its card."""
        subjects, speech = list_subjects(self.data), sorted((self.data / "clips").glob("grid_*"))
        coded, rows, _ = pictures = self.read_pictures()
        resting = rows[[s.suits_puppet and not s.codes.levels.any() for s in coded] & (rows["track"] != NO_FACE)]
        puppets = [number for number, subject in enumerate(subjects) if subject.is_test and subject.suits_puppet]
        jobs = [(number, place, resting[[place % len(resting)]]) for place, number in enumerate(puppets)]
        trials = figures.Trials(*zip(*run_jobs("Reading trials", self._read_trials, jobs), strict=True))
        reader = self._reader
        spoken = np.concatenate([reader.whole(readings.track_clip(clip)) for clip in speech])
        figures.write_card(CARD, pictures, trials, spoken, reader.photos(readings.track_half_blinks(speech)))

    def read_pictures(self, task: Path | None = None) -> figures.Pictures:
        """The test split of the coded pictures. With a `task`, Google's Face Landmarker places the points."""
        coded = [subject for subject in list_subjects(self.data) if subject.is_test and not subject.is_portrait]
        rows = readings.track_photos([subject.photo for subject in coded], [subject.box for subject in coded], task)
        return figures.Pictures(coded, rows, self._reader.photos(rows))

    def trials(self, number: int, place: int) -> Path:
        folder = self.work / "trials" / list_subjects(self.data)[number].name
        if not (folder / "truth.npz").exists():
            render_trials(self.data, number, place, self.seed, folder)
        return folder

    def _read_trials(self, number: int, place: int, resting_face: Track) -> tuple[readings.Readings, dict[str, Floats]]:
        folder = self.trials(number, place)
        with np.load(folder / "truth.npz") as truth:
            return self._reader.trials(folder, resting_face), dict(truth)

    def _kept(self, name: str, make: Callable[[], Kept]) -> Kept:
        path = self.work / f"{name}.pickle"
        if not path.exists():
            made = make()
            with written_whole(path) as unfinished:
                unfinished.write_bytes(pickle.dumps(made))
        return pickle.loads(path.read_bytes())

    @cached_property
    def mean_face(self) -> tuple[Floats, MeanFace]:
        return self._kept("mean_face", lambda: mean_face(self.data))

    @cached_property
    def _basis(self) -> SiteBasis:
        return self._kept("site_basis", lambda: fit_site_basis(self.data, self.seed))

    @cached_property
    def _examples(self) -> Examples:
        corpus = load_corpus(self.work / "corpus")
        return as_examples(corpus, self._kept("visibility", lambda: visibility(corpus, *self.mean_face, self.seed)))

    @cached_property
    def _shapes(self) -> list[ShapeModel]:
        def fit() -> list[ShapeModel]:
            places = np.random.default_rng(self.seed).permutation(np.flatnonzero(self._examples.clear))[:_SHAPE_FACES]
            points, levels = (
                self._examples.frames[name][np.divmod(places, FRAMES_PER_SITTING)] for name in ("points", "levels")
            )
            return [
                fit_shape(plan, self.mean_face[0], points, bounds_of(levels, plan.features)[:, 0]) for plan in PLANS
            ]

        return self._kept("shapes", fit)

    @cached_property
    def _reader(self) -> readings.Reader:
        model = load_model()
        return readings.Reader(model, RidgeModel.beside(model, self._rows(_FOLDS[0])), self.mean_face[0])

    def _in_fold(self, fold: int | None) -> Flags:
        return np.asarray(self._examples.subject % QUARTERS == fold)

    def _network(self, fold: int | None, skin: bool, region: int) -> TrainableRegion:
        """Of a region's shape or its skin, trained on everyone but the people of `fold`."""

        def train() -> TrainableRegion:
            plan, examples, steps = PLANS[region], self._examples, _SKIN_STEPS if skin else _SHAPE_STEPS
            data = region_data(plan, self._shapes[region], examples, with_sites=skin)
            return train_region(plan, data, examples, ~self._in_fold(fold), self._basis.spreads, steps, self.seed)

        return self._kept(f"{'skin' if skin else 'shape'}{region}_without_{fold}", train)

    def _vision_part(self, name: str) -> Any:
        train, steps = _VISION_PARTS[name]
        return self._kept(
            name, lambda: train(self._examples, ~self._in_fold(None), self._basis.spreads, steps, self.seed)
        )

    def _rows(self, fold: int) -> Rows:
        def read() -> Rows:
            regions = [
                region_data(*pair, self._examples, with_sites=True) for pair in zip(PLANS, self._shapes, strict=True)
            ]
            networks = [self._network(fold, skin, region) for skin in (False, True) for region in range(len(PLANS))]
            return feature_rows(regions, networks, self._examples, self._in_fold(fold), self.seed)

        return self._kept(f"rows_{fold}", read)


def recipe_from_arguments(description: str) -> Recipe:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data", type=Path, help="the folder that holds portraits/, faces/, hands/, rig/, clips/ and peer/"
    )
    parser.add_argument("--work", type=Path, default=Path("build/pretrain"), help="keeps finished steps (about 10 GB)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    return Recipe(arguments.data, arguments.work / f"seed{arguments.seed}", arguments.seed)
