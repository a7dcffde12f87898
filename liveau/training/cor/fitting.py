"""The paper's four fits: SOR, Full, LD and LIT (Section 2.4)."""

from collections.abc import Sequence
from functools import partial
from typing import get_args

import numpy as np
from scipy.linalg import block_diag

from liveau.engine.cor import CorParameters, validate
from liveau.engine.tree.inference import encode_labels
from liveau.engine.tree.messages import UNCODED
from liveau.records import Floats, Integers
from liveau.training.choices import CorVariant
from liveau.training.cor.features import StandardFeatures
from liveau.training.cor.graph import complete_graph, label_correlations, lasso_graph
from liveau.training.cor.likelihood import Marginal, Unit, bounded_theta, composite_loss, edge_loss, unit_loss
from liveau.training.cor.minimise import minimise

PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
VALIDATION_SHARE = 0.2
MOST_ROUNDS = 5
# In nats, for each unit. Half a nat is one standard error in one parameter, whatever the number of rows.
TOLERANCE = 0.005
SEARCH_TOLERANCE = 0.1
ROUND_TOLERANCE = 0.5


def fit_cor(
    features: Floats,
    labels: Floats,
    *,
    variances: Floats | None = None,
    variant: CorVariant = "lit",
    level_count: int = 6,
    penalty: float | Sequence[float] = PENALTIES,
    gamma: float | None = None,
    lasso_penalty: float = 0.1,
    balance: bool = False,
    seed: int = 0,
) -> CorParameters:
    """Fit COR to `features` (N, D) and `labels` (N, Q), whole numbers below `level_count`. NaN is missing in both.

    variances: (N, D), the independent uncertainty of each observed feature.
    variant: "sor" has no edges, "full" all of them and "ld" the lasso's, each fitted in one piece. "lit" fits the
        lasso's graph by block descent.
    penalty: on the squared weights of standardised features, against the log-likelihood summed over rows. Of several,
        a validation split picks one: for each unit in "sor" and "lit", for all together in "full" and "ld".
    gamma: the weight of pair terms. By default units / edges, so that both kinds of term weigh the same in all.
    lasso_penalty: larger gives fewer edges.
    balance: in "lit", thin each unit's level 0 as the paper does. That favours active levels, and inflates
        intensities.
    """
    features, labels = np.asarray(features, np.float64), np.asarray(labels, np.float64)
    variances = None if variances is None else np.asarray(variances, np.float64)
    penalties = np.sort(np.asarray(penalty, np.float64).ravel())[::-1]
    _check_data(features, labels, variances, level_count)
    _check_options(variant, penalties, gamma, lasso_penalty)

    columns, random = list(encode_labels(labels.T, level_count)), np.random.default_rng(seed)
    standard = StandardFeatures(features, variances)
    own_rows = [_thin(column, random) for column in columns] if variant == "lit" and balance else columns
    units, vectors = _fit_marginals(standard, own_rows, level_count, penalties, variant in ("full", "ld"), random)

    correlations = label_correlations(labels)
    if variant == "sor":
        edges = np.empty((0, 2), np.int64)
    else:
        edges = complete_graph(len(units)) if variant == "full" else lasso_graph(correlations, lasso_penalty)
    gamma = len(units) / max(len(edges), 1) if gamma is None else float(gamma)
    raw_theta = np.sign(correlations[edges[:, 0], edges[:, 1]])
    if len(edges) and variant == "lit":
        vectors, raw_theta = _descend_by_blocks(units, columns, edges, gamma, vectors, raw_theta)
    elif len(edges):
        vectors, raw_theta = _descend_jointly(units, edges, gamma, vectors, raw_theta)

    weights, thresholds = zip(*map(Unit.split, units, vectors), strict=True)
    scale = standard.feature_scale
    parameters = CorParameters(
        weights=np.column_stack(weights) / scale[:, None],
        thresholds=np.vstack(thresholds),
        edges=edges,
        theta=bounded_theta(raw_theta),
        gamma=gamma,
        feature_mean=standard.feature_mean,
        feature_precision=standard.precision / np.outer(scale, scale),
    )
    validate(parameters, features.shape[1], len(units))
    return parameters


def _check_data(features: Floats, labels: Floats, variances: Floats | None, level_count: int) -> None:
    if features.ndim != 2 or labels.ndim != 2 or len(features) != len(labels) or 0 in features.shape + labels.shape:
        raise ValueError(f"features and labels must be (N, D) and (N, Q), not {features.shape} and {labels.shape}")
    if np.isinf(features).any():
        raise ValueError("features must be finite, or NaN where missing")
    if level_count < 2:
        raise ValueError(f"level_count must be 2 or more, not {level_count}")
    if (uncoded := np.isnan(labels).all(axis=0)).any():
        raise ValueError(f"label column {uncoded.argmax()} has no coded row")
    if variances is None:
        return
    if variances.shape != features.shape:
        raise ValueError(f"variances must have the features' shape {features.shape}, not {variances.shape}")
    if not (np.isnan(features) | (np.isfinite(variances) & (variances >= 0))).all():
        raise ValueError("variances of observed features must be finite and 0 or more")


def _check_options(variant: str, penalties: Floats, gamma: float | None, lasso_penalty: float) -> None:
    if variant not in get_args(CorVariant):
        raise ValueError(f"variant must be one of {', '.join(get_args(CorVariant))}, not {variant!r}")
    if len(penalties) == 0 or not (np.isfinite(penalties) & (penalties >= 0)).all():
        raise ValueError("penalty must be one or more finite numbers, 0 or more")
    if gamma is not None and not 0 < gamma < np.inf:
        raise ValueError(f"gamma must be positive and finite, not {gamma}")
    if not 0 <= lasso_penalty < np.inf:
        raise ValueError(f"lasso_penalty must be finite and 0 or more, not {lasso_penalty}")


def _thin(labels: Integers, random: np.random.Generator) -> Integers:
    """Leave as many rows at level 0 as the commonest active level has, which is usually level 1."""
    active = labels[labels > 0]
    thinned = labels.copy()
    if len(active):
        thinned[random.permutation(np.flatnonzero(labels == 0))[np.bincount(active).max() :]] = UNCODED
    return thinned


def _fit_unit(
    unit: Unit, start: Floats, tolerance: float, neighbours: Sequence[tuple[float, Marginal]] = (), gamma: float = 0.0
) -> tuple[Floats, float]:
    weight = 1.0 + gamma * len(neighbours)
    objective = partial(unit_loss, unit, list(neighbours), gamma)
    return minimise(objective, lambda vector: weight * Marginal(unit, vector).curvature(), start, weight * tolerance)


def _fit_marginals(
    standard: StandardFeatures,
    columns: list[Integers],
    level_count: int,
    penalties: Floats,
    share_penalty: bool,
    random: np.random.Generator,
) -> tuple[list[Unit], list[Floats]]:
    """Each unit fitted alone, under the penalty that predicts held-out rows best."""
    paths, scores = zip(
        *(_penalty_path(standard, column, level_count, penalties, random) for column in columns), strict=True
    )
    picks = np.full(len(columns), np.sum(scores, axis=0).argmax()) if share_penalty else np.argmax(scores, axis=1)
    units = [Unit(standard, column, float(penalties[pick])) for column, pick in zip(columns, picks, strict=True)]
    return units, [
        _fit_unit(unit, path[pick], TOLERANCE)[0] for unit, path, pick in zip(units, paths, picks, strict=True)
    ]


def _penalty_path(
    standard: StandardFeatures, labels: Integers, level_count: int, penalties: Floats, random: np.random.Generator
) -> tuple[list[Floats], list[float]]:
    """A vector and its held-out log-likelihood for each penalty. Each fit starts from the one before."""
    vector = Unit(standard, labels, penalties[0]).first_guess(level_count)
    if len(penalties) == 1:
        return [vector], [0.0]
    # Split each level apart, so that a rare one is never wholly held out.
    training, held_out = labels.copy(), np.full_like(labels, UNCODED)
    for level in range(level_count):
        rows = random.permutation(np.flatnonzero(labels == level))
        rows = rows[: round(VALIDATION_SHARE * len(rows))]
        training[rows], held_out[rows] = UNCODED, level
    vectors, scores = [], []
    for penalty in penalties:
        vector, _ = _fit_unit(Unit(standard, training, penalty), vector, SEARCH_TOLERANCE)
        vectors.append(vector)
        scores.append(Marginal(Unit(standard, held_out, 0.0), vector).log_likelihood)
    return vectors, scores


def _fit_theta(raw_theta: float, first: Marginal, second: Marginal) -> tuple[float, float]:
    """One edge's raw theta with its marginals held fixed, and the loss saved."""
    curvature = np.empty((1, 1))

    def objective(vector: Floats) -> tuple[float, Floats]:
        loss, slope, curvature[0, 0] = edge_loss(vector[0], first, second)
        return loss, np.array([slope])

    vector, gain = minimise(objective, lambda _: curvature, np.array([raw_theta]), TOLERANCE)
    return float(vector[0]), gain


def _descend_by_blocks(
    units: list[Unit], columns: list[Integers], edges: Integers, gamma: float, vectors: list[Floats], raw_theta: Floats
) -> tuple[list[Floats], Floats]:
    """Algorithm 1. A unit is refitted on its own rows, which may be thinned; its edges see all of `columns`."""
    vectors, raw_theta = list(vectors), raw_theta.copy()
    unthinned = [unit._replace(labels=column) for unit, column in zip(units, columns, strict=True)]
    marginals = list(map(Marginal, unthinned, vectors))
    for _ in range(MOST_ROUNDS):
        saved = 0.0
        for edge, (first, second) in enumerate(edges):
            raw_theta[edge], gain = _fit_theta(raw_theta[edge], marginals[first], marginals[second])
            saved += gamma * gain
        for index, unit in enumerate(units):
            incident, side = np.nonzero(edges == index)
            neighbours = [
                (raw_theta[e], marginals[other]) for e, other in zip(incident, edges[incident, 1 - side], strict=True)
            ]
            vectors[index], gain = _fit_unit(unit, vectors[index], TOLERANCE, neighbours, gamma)
            marginals[index] = Marginal(unthinned[index], vectors[index])
            saved += gain
        if saved < ROUND_TOLERANCE * len(units):
            break
    return vectors, raw_theta


def _descend_jointly(
    units: list[Unit], edges: Integers, gamma: float, vectors: list[Floats], raw_theta: Floats
) -> tuple[list[Floats], Floats]:
    """Minimise over all parameters at once."""
    boundary = sum(map(len, vectors))
    weights = 1.0 + gamma * np.bincount(edges.ravel(), minlength=len(units))

    def curvature(vector: Floats) -> Floats:
        marginals = list(map(Marginal, units, np.split(vector[:boundary], len(units))))
        pairs = [
            edge_loss(raw, marginals[r], marginals[s]) for raw, (r, s) in zip(vector[boundary:], edges, strict=True)
        ]
        blocks = [weight * marginal.curvature() for weight, marginal in zip(weights, marginals, strict=True)]
        matrix: Floats = block_diag(*blocks, np.diag([gamma * pair[2] for pair in pairs]))
        return matrix

    start = np.concatenate([*vectors, raw_theta])
    vector, _ = minimise(partial(composite_loss, units, edges, gamma), curvature, start, TOLERANCE * weights.sum())
    return np.split(vector[:boundary], len(units)), vector[boundary:]
