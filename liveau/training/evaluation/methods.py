"""Every method that can be cross-validated: each is fitted on training rows, and gives a predictor."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, cast

from liveau.engine import cor, tree
from liveau.engine.features import Evidence
from liveau.records import Floats
from liveau.training.choices import WHOLE_MODELS, CorVariant, MethodName, TreeVariant
from liveau.training.cor import fit_cor
from liveau.training.data.dataset import Rows
from liveau.training.evaluation.baselines import fit_baseline
from liveau.training.evaluation.binary_tree import fit_binary_tree
from liveau.training.featuring import Features
from liveau.training.heads import columns_of, fit_calibrated_cor, fittable
from liveau.training.reporting import Reporter
from liveau.training.trainer import Plan, aligned_to, train_model
from liveau.training.tree_variants import TreeOptions, fit_forest
from liveau.training.tuning import Split, held_out, tune_penalty
from liveau.units import LEVEL_COUNT

Predictor = Callable[[Evidence], Floats]

_PAPER_PENALTIES = tuple(10.0**power for power in range(-4, 5))


class Fitting(NamedTuple):
    """How a fold fits its methods.

    With `as_published`, COR thins level 0 in LIT, tunes each unit's penalty on a fifth of the rows, and gives its
    decoded levels. Otherwise it is fitted as `liveau train` fits it, and gives intensities.
    """

    plan: Plan
    level_count: int = LEVEL_COUNT
    as_published: bool = False


class _Silent(Reporter):
    def warn(self, message: str) -> None:
        """Drop a warning, since each fold would repeat it."""


def fit_method(name: MethodName, rows: Rows, features: Features, evidence: Evidence, fitting: Fitting) -> Predictor:
    """Fit the method with this name. `features` were fitted on these `rows`, and read `evidence` from them."""
    plan = fitting.plan
    if name in WHOLE_MODELS:
        own = replace(plan, adapt=name == "adapted")
        model = plan.base if name == "pretrained" else train_model(rows, own, _Silent()).model
        return lambda new: aligned_to(rows.units, model.units, model.infer(new, "fused")[:, 0])
    columns = features.inputs.tree if name.startswith("lt") or name in ("svr", "blt") else features.inputs.cor
    predict = _fit_plain(name, rows, columns_of(evidence, columns), fitting)
    return lambda new: predict(columns_of(new, columns))


def _fit_plain(name: MethodName, rows: Rows, evidence: Evidence, fitting: Fitting) -> Predictor:
    plan, labels = fitting.plan, fittable(rows.labels)
    if name.startswith("cor") or name == "sor":
        return _fit_cor(cast(CorVariant, name.removeprefix("cor-")), rows, evidence, fitting)
    if name.startswith("lt"):
        options = TreeOptions(cast(TreeVariant, name.removeprefix("lt-")), structure_rows=plan.structure_rows)
        forest, leaves = fit_forest(evidence.features, labels, options, fitting.level_count, plan.seed)
        return lambda new: tree.infer(forest, new.features[:, leaves])[0]
    if name == "blt":
        predict = fit_binary_tree(evidence.features, labels, plan.seed).predict
        return lambda new: predict(new.features)
    baseline = fit_baseline(name, evidence.features, labels, rows.subjects, plan.seed)
    return lambda new: baseline(new.features)


def _fit_cor(variant: CorVariant, rows: Rows, evidence: Evidence, fitting: Fitting) -> Predictor:
    seed = fitting.plan.seed
    if fitting.as_published:
        published = fit_cor(
            evidence.features,
            fittable(rows.labels),
            variances=evidence.variances,
            variant=variant,
            level_count=fitting.level_count,
            penalty=_PAPER_PENALTIES,
            balance=True,
            seed=seed,
        )
        return lambda new: cor.infer(published, *new[:2])[2].astype(float)
    penalty = tune_penalty(Split.of(evidence, rows.labels, held_out(rows.subjects, seed)), seed)
    calibrated = fit_calibrated_cor(evidence, rows.labels, variant, penalty, seed)
    return lambda new: cor.infer(calibrated, *new[:2])[0]
