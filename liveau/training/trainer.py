"""From rows to a model: tune and fuse on held-out subjects, then fit again on everyone."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from liveau.choices import METHODS
from liveau.engine.features import Evidence
from liveau.engine.model import Homes, Model
from liveau.errors import InputError
from liveau.records import Flags, Floats, Integers
from liveau.training.adaptation import STRENGTHS, adapt
from liveau.training.choices import STRUCTURE_ROWS, CorVariant, FeatureKind, TreeVariant
from liveau.training.data.dataset import Rows
from liveau.training.featuring import Features, fit_paper_features
from liveau.training.heads import HeadOptions, columns_of, fit_fusion, fit_heads
from liveau.training.metrics import moments, pearson
from liveau.training.reporting import Reporter
from liveau.training.tree import unconnected_labels
from liveau.training.tree_variants import TreeOptions
from liveau.training.tuning import Split, best, held_out, tune_penalty, tune_states
from liveau.version import __version__

FEWEST_ROWS = 10
_FEW_FRAMES, _FEW_SUBJECTS = 50, 3
_MOST_TUNING_ROWS = 20_000


@dataclass(frozen=True)
class Plan:
    """What to train. `base` lends its features where they are "learned", and with `adapt` everything. None is tuned."""

    base: Model
    features: FeatureKind = "learned"
    adapt: bool = False
    cor: CorVariant = "lit"
    tree: TreeVariant = "all"
    penalty: float | None = None
    state_count: int | None = None
    structure_rows: int = STRUCTURE_ROWS
    seed: int = 0

    def fit_features(self, rows: Rows) -> Features:
        if self.features != "learned":
            return fit_paper_features(self.features, rows)
        return Features.all_of(self.base.transform)


class Trained(NamedTuple):
    """A model with its held-out scores.

    `sums` are each method's `moments` on the held-out rows, before the model was fitted to those too.
    """

    model: Model
    sums: dict[str, Floats]
    held_out: str  # in words


def train_model(rows: Rows, plan: Plan, reporter: Reporter) -> Trained:
    """Tune, score and fit a model. Rows for learned features must carry the base model's evidence."""
    rows = _usable(rows, plan, reporter)
    tuning = rows.at_most(_MOST_TUNING_ROWS, plan.seed)
    aside = held_out(tuning.subjects, plan.seed)
    model, trial, split, chosen = (_adapted if plan.adapt else _fresh)(rows, tuning, aside, plan, reporter)

    trial = fit_fusion(trial, split.held_out, split.truth)
    sums: dict[str, Floats] = {m: moments(split.truth, trial.infer(split.held_out, m)[:, 0]) for m in METHODS}
    if plan.adapt:
        sums["before"] = moments(split.truth, plan.base.infer(split.held_out, "fused")[:, 0])
    for column in unconnected_labels(model.tree):
        reporter.warn(
            f"{model.fitted_units[column]} has no path to any landmark in the tree, so LT gives it a constant"
        )
    subjects, others = len(np.unique(rows.subjects)), len(np.unique(tuning.subjects[aside]))
    about = {"trained_by": f"liveau {__version__}", "frames": len(rows), "people": subjects, "seed": plan.seed}
    described = f"{others} of {subjects} subjects" if subjects > 1 else "the last fifth of the frames"
    return Trained(replace(model, fusion=trial.fusion, about=about | chosen, digest=""), sums, described)


def aligned_to(wanted: tuple[str, ...], units: tuple[str, ...], columns: Floats) -> Floats:
    """The `columns` of `units` in the order `wanted`, with NaN for a unit that is not among them."""
    padded = np.column_stack([columns, np.full(len(columns), np.nan)])
    return padded.take([units.index(unit) if unit in units else -1 for unit in wanted], axis=1)


def _usable(rows: Rows, plan: Plan, reporter: Reporter) -> Rows:
    units = []
    for unit, column in zip(rows.units, rows.labels.T, strict=True):
        frames, subjects = int((column > 0).sum()), len(np.unique(rows.subjects[column > 0]))
        if np.isnan(column).all():
            reporter.warn(f"{unit} is left out: no frame with a face is coded for it")
        elif plan.adapt and unit not in plan.base.units:
            reporter.warn(f"{unit} is left out: the model that is adapted lacks it. Train without --adapt to have it")
        else:
            units.append(unit)
            if frames < _FEW_FRAMES or (subjects < _FEW_SUBJECTS and not plan.adapt):
                reporter.warn(f"{unit} has too few examples to trust: {frames} active frames, of {subjects} subject(s)")
    rows = rows.with_units(units)
    if len(rows) < FEWEST_ROWS:
        raise InputError(f"training needs {FEWEST_ROWS} coded frames with a face or more, and there are {len(rows)}")
    if len(np.unique(rows.subjects)) == 1:
        reporter.warn("there is one subject, so the held-out scores say nothing about other people")
    return rows


_Fitted = tuple[Model, Model, Split, dict[str, Any]]  # the final model, the one without held-out rows, the choices


def _fresh(rows: Rows, tuning: Rows, aside: Flags, plan: Plan, reporter: Reporter) -> _Fitted:
    def fit(features: Features, evidence: Evidence, labels: Floats) -> Model:
        homes = _homes(rows.units, evidence, labels, plan, features)
        return fit_heads(rows.units, features, evidence, labels, homes, options, plan.seed)

    with reporter.stage("Tuning and fitting", 4) as advance:
        features = plan.fit_features(tuning[~aside])
        evidence = features.read(tuning)
        for_cor, for_tree = (Split.of(columns_of(evidence, at), tuning.labels, aside) for at in features.inputs)
        penalty = tune_penalty(for_cor, plan.seed) if plan.penalty is None else plan.penalty
        advance()
        tree = TreeOptions(plan.tree, structure_rows=plan.structure_rows)
        states = plan.state_count or tune_states(for_tree, tree, plan.seed)
        advance()
        options = HeadOptions(plan.cor, penalty, tree._replace(state_count=states))
        split = Split.of(evidence, tuning.labels, aside)
        trial = fit(features, split.training, split.labels)
        advance()
        features = plan.fit_features(rows)
        model = fit(features, features.read(rows), rows.labels)
        advance()
    chosen = {"features": plan.features, "cor": plan.cor, "penalty": penalty, "tree": plan.tree, "states": states}
    return model, trial, split, chosen


def _adapted(rows: Rows, tuning: Rows, aside: Flags, plan: Plan, reporter: Reporter) -> _Fitted:
    base = plan.base
    split = Split.of(tuning.evidence, aligned_to(base.units, rows.units, tuning.labels), aside)
    with reporter.stage("Adapting", len(STRENGTHS) + 1) as advance:
        trials = {}
        for strength in STRENGTHS:
            trials[strength] = adapt(base, split.training, split.labels, strength)
            advance()
        strength = best(STRENGTHS, lambda choice: trials[choice].infer(split.held_out, "fused")[:, 0], split.truth)
        model = adapt(base, rows.evidence, aligned_to(base.units, rows.units, rows.labels), strength)
        advance()
    chosen = {"adapted_from": base.digest, "adapted_units": list(rows.units), "prior_strength": strength}
    return model, trials[strength], split, chosen


def _homes(units: tuple[str, ...], evidence: Evidence, labels: Floats, plan: Plan, features: Features) -> Homes:
    """The base model's where it has the unit and the features, and otherwise the feature that follows the unit best."""
    candidates = evidence.features[:, features.inputs.tree]

    def home(unit: str, column: Floats) -> tuple[Integers, float]:
        if plan.features == "learned" and unit in plan.base.units:
            return plan.base.home_of(unit)
        truth = np.where(np.isnan(candidates), np.nan, column[:, None])
        return np.full(2, features.inputs.tree[np.nan_to_num(np.abs(pearson(truth, candidates))).argmax()]), 1.0

    return Homes(*map(np.array, zip(*map(home, units, labels.T), strict=True)))
