"""The steps from portraits to the shipped model. Each keeps its result in the work folder, so a rerun resumes."""

import argparse
import pickle
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from liveau.engine.features import FeatureTransform, Region
from liveau.engine.model import Model
from liveau.engine.model_file import PRETRAINED, load_model, save_model
from liveau.files import written_whole
from liveau.records import Floats
from liveau.vision.appearance import PRETRAINED_APPEARANCE
from liveau.vision.geometry import MeanFace
from tools.faces.actor import UNITS
from tools.faces.portraits import PortraitReader, list_people
from tools.faces.relief import Relief
from tools.faces.repertoire import PAPER_UNITS
from tools.faces.rigs import PUBLISHED_RIGS
from tools.pretrain import figures
from tools.pretrain.appearance_training import train_appearance
from tools.pretrain.card import write_card
from tools.pretrain.corpus import corpus_files, render_corpus
from tools.pretrain.examples import Examples, load_examples
from tools.pretrain.heads import Rows, feature_rows, fit_heads, fit_rivals
from tools.pretrain.mean_face import mean_face
from tools.pretrain.readings import Readings, read_trials, read_whole, track_file, track_trials
from tools.pretrain.region_training import train_region
from tools.pretrain.regions import PLANS
from tools.pretrain.sittings import ORIGINS, REAL_PHOTOS, smile_labels
from tools.pretrain.trials import FOLDS, render_trials, rig_of
from tools.pretrain.workers import run_jobs

Kept = TypeVar("Kept")
CARD = PRETRAINED.with_name("README.md")
REGION_STEPS, APPEARANCE_STEPS = 12_000, 6000
_FOLDS_WITHOUT_RIG = (0, 1)
_HEADS_STRIDE = 5  # without a rig, every fifth person is kept from the features, for COR and the tree


@dataclass(frozen=True)
class Split:
    """What a model may not learn from: one fold of people, and with them perhaps all but one rig."""

    fold: int | None = None
    rig: str | None = None

    def __str__(self) -> str:
        return "all" if self.fold is None else f"fold{self.fold}{self.rig or ''}"


@dataclass(frozen=True)
class Recipe:
    data: Path
    work: Path
    seed: int

    def run(self) -> None:
        people = list_people(self.data)
        render_corpus(self.data, self.work / "corpus", self.seed)
        run_jobs("Rendering trials", self.trials, [(number,) for number in range(len(people))])
        self.mean_face()
        folds = [Split(fold) for fold in range(FOLDS)]
        without_rig = [Split(fold, rig) for fold in _FOLDS_WITHOUT_RIG for rig in PUBLISHED_RIGS]
        splits = [Split(), *folds, *without_rig]
        run_jobs("Training features", self._regions, [(split,) for split in splits])
        run_jobs("Training visibility", self.appearance, [(split,) for split in (Split(), *folds)])
        run_jobs("Reading held-out people", self._rows, [(split,) for split in folds])
        by_fold = run_jobs("Cross-validating", self.readings, [(fold,) for fold in range(FOLDS)])
        sitters = [figures.Sitter(person, by_fold[number % FOLDS][number]) for number, person in enumerate(people)]
        (shipped,) = run_jobs("Fitting the shipped model", self._ship, [(figures.passing_extras(sitters),)])
        write_card(CARD, sitters, self._speech(), shipped)

    def _kept(self, name: str, make: Callable[[], Kept]) -> Kept:
        path = self.work / f"{name}.pickle"
        if not path.exists():
            made = make()
            with written_whole(path) as unfinished:
                unfinished.write_bytes(pickle.dumps(made))
        return pickle.loads(path.read_bytes())

    def trials(self, number: int) -> Path:
        person = list_people(self.data)[number]
        folder = self.work / "trials" / person.name
        if not (folder / "labels.npy").exists():
            render_trials(self.data, person, number, self.seed, folder)
        return folder

    def mean_face(self) -> tuple[Floats, MeanFace]:
        return self._kept("mean_face", lambda: mean_face(self.data))

    def _files(self, chosen: Callable[[int], bool], *, poor_too: bool) -> list[tuple[int, Path]]:
        people, files = (
            enumerate(list_people(self.data)),
            partial(corpus_files, self.work / "corpus", poor_too=poor_too),
        )
        return [(number, file) for number, person in people if chosen(number) for file in files(person)]

    def _examples(self, chosen: Callable[[int], bool], rig: str | None) -> Examples:
        examples = load_examples(self._files(chosen, poor_too=False), *self.mean_face(), self.seed)
        return examples.where(np.isin(examples.origin, [ORIGINS.index((rig,)), REAL_PHOTOS])) if rig else examples

    def _regions(self, split: Split) -> list[Region]:
        def train() -> list[Region]:
            examples = self._examples(
                lambda n: n % FOLDS != split.fold and bool(n % _HEADS_STRIDE or not split.rig), split.rig
            )
            steps = REGION_STEPS // 3 if split.rig else REGION_STEPS  # one rig has a third of the sittings
            return [train_region(plan, examples, self.mean_face()[0], steps, self.seed) for plan in PLANS]

        return self._kept(f"regions_{split}", train)

    def appearance(self, split: Split) -> Path:
        path = self.work / f"appearance_{split}.onnx"
        if not path.exists():
            files = self._files(lambda number: number % FOLDS != split.fold, poor_too=True)
            with written_whole(path) as unfinished:
                train_appearance(files, *self.mean_face(), APPEARANCE_STEPS, self.seed, unfinished)
        return path

    def _rows(self, split: Split) -> Rows:
        """The features of the people whom this split's networks were kept from, to fit COR and the tree on."""

        def chosen(number: int) -> bool:
            in_fold = number % FOLDS == split.fold
            return not in_fold and not number % _HEADS_STRIDE if split.rig else in_fold

        transform = FeatureTransform(self._regions(split))
        return self._kept(f"rows_{split}", lambda: feature_rows(transform, self._examples(chosen, split.rig)))

    def _heads_rows(self, split: Split) -> Rows:
        if split.rig:
            return self._rows(split)
        return Rows.joined([self._rows(Split(fold)) for fold in range(FOLDS) if fold != split.fold])

    def model(self, split: Split, units: tuple[int, ...] = UNITS) -> Model:
        return fit_heads(FeatureTransform(self._regions(split)), self._heads_rows(split), units, self.seed)

    def readings(self, fold: int) -> dict[int, Readings]:
        return self._kept(f"readings_fold{fold}", partial(self._read_fold, Split(fold)))

    def _read_fold(self, split: Split) -> dict[int, Readings]:
        model, people, reader = self.model(split), list_people(self.data), PortraitReader()
        rivals = fit_rivals(model, self._heads_rows(split), self.seed)
        one_rig = {
            rig: self.model(Split(split.fold, rig)) for rig in PUBLISHED_RIGS if split.fold in _FOLDS_WITHOUT_RIG
        }
        by_number = {}
        for number, person in list(enumerate(people))[split.fold :: FOLDS]:
            folder = self.trials(number)
            trials = self._kept(f"tracks/{person.name}", partial(track_trials, person, folder, self.appearance(split)))
            readings = by_number[number] = read_trials(trials, model, rivals, self.mean_face()[0])
            readings["truth"] = np.load(folder / "labels.npy")[:, None]
            for rig in one_rig.keys() - {rig_of(number)}:
                readings["unseen_rig"] = read_whole(trials["events"], one_rig[rig])
            if person.smiling:
                photos = (Relief(reader.read(path)) for path in (person.neutral, person.smiling))
                readings["smile_label"] = smile_labels(*photos)[0]
        return by_number

    def _ship(self, extras: list[int]) -> tuple[int, ...]:
        units = tuple(sorted([*PAPER_UNITS, *extras]))
        about = {
            "recipe": "tools.pretrain",
            "seed": self.seed,
            "labels": "rig-defined",
            "people": len(list_people(self.data)),
        }
        save_model(replace(self.model(Split(), units), about=about), PRETRAINED)
        shutil.copyfile(self.appearance(Split()), PRETRAINED_APPEARANCE)
        return units

    def _speech(self) -> list[figures.Figure]:
        model, clips = load_model(), sorted((self.data / "clips").glob("grid_*"))
        values = np.concatenate([read_whole(track_file(clip, PRETRAINED_APPEARANCE), model) for clip in clips])
        return figures.speech_figures(dict(zip(model.units, values[:, figures.INTENSITY].T, strict=True)))


def recipe_from_arguments(description: str) -> Recipe:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds portraits/, rig/, clips/ and peer/")
    parser.add_argument("--work", type=Path, default=Path("build/pretrain"), help="keeps finished steps (about 5 GB)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    return Recipe(arguments.data, arguments.work / f"seed{arguments.seed}", arguments.seed)
