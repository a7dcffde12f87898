"""Scoring a finished model on every subject, and cross-validating methods on folds of subjects."""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from liveau.batch.workers import Steps, WorkerDiedError, Workers, one, run_all
from liveau.choices import METHODS
from liveau.engine.model import Model
from liveau.errors import InputError
from liveau.records import Floats
from liveau.training.choices import MethodName
from liveau.training.data.dataset import Rows
from liveau.training.evaluation.conditions import CLEAN, Condition, spoiled
from liveau.training.evaluation.methods import Fitting, fit_method
from liveau.training.evaluation.scores import Scores
from liveau.training.metrics import moments
from liveau.training.reporting import Reporter
from liveau.training.trainer import FEWEST_ROWS, aligned_to
from liveau.training.tuning import subject_folds


@dataclass(frozen=True)
class Experiment:
    methods: tuple[MethodName, ...]
    fitting: Fitting
    folds: int
    conditions: tuple[Condition, ...] = (CLEAN,)
    most_rows: int | None = None  # to train on, in each fold
    pooled: bool = True


def shared_units(rows: Rows, model: Model, reporter: Reporter) -> Rows:
    units = [unit for unit in rows.units if unit in model.units]
    if lacking := [unit for unit in rows.units if unit not in units]:
        reporter.warn(f"the model does not measure {' '.join(lacking)}")
    if not len(shared := rows.with_units(units)):
        raise InputError(f"no frame is coded for any of the model's units, {' '.join(model.units)}")
    return shared


def score_model(model: Model, rows: Rows) -> Scores:
    """Score a finished model. `rows` carry this model's evidence, and only its units. Each subject is a group."""
    sums = {}
    for method in METHODS:
        estimates = aligned_to(rows.units, model.units, model.infer(rows.evidence, method)[:, 0])
        subjects = (rows.subjects == subject for subject in np.unique(rows.subjects))
        sums[str(method), CLEAN] = np.stack([moments(rows.labels[own], estimates[own]) for own in subjects], axis=1)
    return Scores(rows.units, sums, pooled=True)


def cross_validate(rows: Rows, experiment: Experiment, workers: Workers, reporter: Reporter) -> Scores:
    seed, methods, folds = experiment.fitting.plan.seed, experiment.methods, range(experiment.folds)
    fold_of = subject_folds(rows.subjects, experiment.folds, seed)
    if (fewest := len(rows) - np.bincount(fold_of).max()) < FEWEST_ROWS:
        raise InputError(f"each fold needs {FEWEST_ROWS} frames or more to train on, and one would have {fewest}")
    results: dict[tuple[MethodName, int], list[Floats]] = {}
    with reporter.stage("Cross-validating", len(methods) * len(folds)) as advance:

        def steps(method: MethodName, fold: int) -> Steps[None]:
            training, test = rows[fold_of != fold].at_most(experiment.most_rows, seed), rows[fold_of == fold]
            try:
                results[method, fold] = yield from one(partial(run_fold, method, training, test, experiment))
            except WorkerDiedError as error:
                raise InputError(f"fitting {method} ran out of memory or crashed: lower --jobs or --rows") from error
            advance()

        run_all(workers, (steps(*pair) for pair in product(methods, folds)))
    sums = {
        (str(method), condition): np.stack([results[method, fold][place] for fold in folds], axis=1)
        for method in methods
        for place, condition in enumerate(experiment.conditions)
    }
    return Scores(rows.units, sums, experiment.pooled)


def run_fold(method: MethodName, training: Rows, test: Rows, experiment: Experiment) -> list[Floats]:
    """The `moments` under each condition. Nothing that fits, features included, is given the `test` rows."""
    plan = experiment.fitting.plan
    features = plan.fit_features(training)
    evidence = features.read(training)
    predict = fit_method(method, training, features, evidence, experiment.fitting)
    tests = (spoiled(condition, features, test, evidence.features, plan.seed) for condition in experiment.conditions)
    return [moments(test.labels, predict(damaged)) for damaged in tests]
