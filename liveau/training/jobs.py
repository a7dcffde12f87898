"""What `liveau train` and `liveau evaluate` do, from a path to a result."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.engine.archive import LANDMARK_SCHEME
from liveau.engine.features import FeatureTransform
from liveau.engine.model import Model
from liveau.errors import InputError, ModelError
from liveau.training.choices import FeatureKind, MethodName, ProtocolName, usual_features
from liveau.training.data.dataset import DataSet, Rows
from liveau.training.data.loading import Landmarking, load_rows
from liveau.training.data.opening import open_dataset
from liveau.training.evaluation.conditions import conditions_for
from liveau.training.evaluation.methods import Fitting
from liveau.training.evaluation.protocols import PROTOCOLS, fold_count, verdicts
from liveau.training.evaluation.published import Published, published_figures
from liveau.training.evaluation.running import Experiment, cross_validate, score_model, shared_units
from liveau.training.evaluation.scores import SIGNIFICANCE, Scores
from liveau.training.featuring import needs_textures
from liveau.training.reporting import Reporter
from liveau.training.trainer import Plan, Trained, train_model
from liveau.training.tuning import subject_folds


@dataclass(frozen=True)
class Data:
    """A data set's path, and how to read it. `first_frame` and `rate` are for label tables."""

    path: Path
    landmarking: Landmarking
    first_frame: int = 0
    rate: float | None = None
    mirrored: bool = False

    def open(self, reporter: Reporter) -> DataSet:
        return open_dataset(
            self.path, reporter.warn, first_frame=self.first_frame, rate=self.rate, mirrored=self.mirrored
        )


class Comparison(NamedTuple):
    """The choices of a cross-validation. What is None follows the protocol, or without one `liveau train`."""

    protocol: ProtocolName | None = None
    methods: tuple[MethodName, ...] | None = None
    features: FeatureKind | None = None
    folds: int | None = None
    noise: tuple[int, ...] | None = None
    most_rows: int | None = None


class Evaluation(NamedTuple):
    heading: str
    scores: Scores
    notes: list[str]
    published: Published


def train(data: Data, plan: Plan, reporter: Reporter) -> Trained:
    dataset = data.open(reporter)
    trained = train_model(_rows_to_fit(dataset, data, plan, reporter), plan, reporter)
    return trained._replace(model=replace(trained.model, about=trained.model.about | {"data": dataset.layout}))


def evaluate_model(data: Data, model: Model, reporter: Reporter) -> Evaluation:
    dataset = data.open(reporter)
    rows = shared_units(_rows_for(model.transform, dataset, data, reporter), model, reporter)
    notes = [_star_note("fused", "subjects")] * (len(np.unique(rows.subjects)) > 1)
    if "trained_by" in model.about:
        notes.append("These scores flatter the model if it was trained on any of these subjects.")
    return Evaluation(_size(rows), score_model(model, rows), notes, {})


def compare_methods(data: Data, comparison: Comparison, plan: Plan, reporter: Reporter) -> Evaluation:
    """Cross-validate some methods by subject. `plan` gives the base model and the seed."""
    protocol, dataset = PROTOCOLS[comparison.protocol] if comparison.protocol else None, data.open(reporter)
    usual = protocol.features if protocol else usual_features(data.landmarking.own)
    plan = replace(plan, features=comparison.features or usual)
    methods = comparison.methods or (protocol.methods if protocol else ("fused",))
    needs_base = bool({"pretrained", "adapted"} & set(methods))
    if needs_base and plan.features != "learned":
        raise InputError("the methods pretrained and adapted need --features learned")
    subjects = np.array([recording.subject for recording in dataset.recordings])
    subject_folds(subjects, comparison.folds or 2, plan.seed)  # refuse before the long wait for landmarks

    rows = _rows_to_fit(dataset, data, plan, reporter)
    rows = shared_units(rows, plan.base, reporter) if needs_base else rows
    rows = protocol.select(rows, dataset) if protocol else rows
    folds = comparison.folds or fold_count(comparison.protocol, len(np.unique(rows.subjects)))
    noise = protocol.noise if protocol and comparison.noise is None else comparison.noise or ()
    fitting = Fitting(plan, protocol.level_count, as_published=True) if protocol else Fitting(plan)
    experiment = Experiment(methods, fitting, folds, conditions_for(noise), comparison.most_rows, not protocol)
    scores = cross_validate(rows, experiment, data.landmarking.workers, reporter)

    averaging = "averaged over" if protocol else "pooled over"
    heading = f"{_size(rows)}, features {plan.features}, {averaging} {folds} folds of subjects"
    notes = [_star_note(methods[0], "folds")] * (len(methods) > 1)
    if comparison.protocol is None:
        return Evaluation(heading, scores, notes, {})
    published = published_figures(comparison.protocol, dataset, plan.features)
    if not published:
        notes.append("The paper has no figures for this data set with these features.")
    elif not data.landmarking.own:
        notes.append("The published figures come from the set's own landmarks: pass --landmarks own to use them.")
    return Evaluation(heading, scores, notes + verdicts(PROTOCOLS[comparison.protocol], scores), published)


def _rows_to_fit(dataset: DataSet, data: Data, plan: Plan, reporter: Reporter) -> Rows:
    if plan.features == "learned":
        return _rows_for(plan.base.transform, dataset, data, reporter)
    return load_rows(dataset, data.landmarking, reporter, textured=needs_textures(plan.features))


def _rows_for(transform: FeatureTransform, dataset: DataSet, data: Data, reporter: Reporter) -> Rows:
    """A model for a set's own points is given them unasked."""
    own = transform.scheme != LANDMARK_SCHEME
    if own and transform.scheme != dataset.own_scheme:
        raise ModelError(f"the model is for {transform.scheme} landmarks, which {dataset.path} does not have")
    if data.landmarking.own and not own:
        raise ModelError("the model's features need the tracker's landmarks: leave out --landmarks own")
    landmarking = replace(data.landmarking, own=own)
    return load_rows(dataset, landmarking, reporter, transform=transform, textured=transform.reads_texture)


def _size(rows: Rows) -> str:
    return f"{len(rows)} frames of {len(np.unique(rows.subjects))} subject(s)"


def _star_note(first: str, groups: str) -> str:
    return f"* differs from {first} in a paired t-test over {groups}, p < {SIGNIFICANCE}."
