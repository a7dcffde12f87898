"""A model: features, COR and a latent tree, and how their answers are fused."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from liveau.choices import METHODS, Method
from liveau.compiled import inner_kernel, kernel
from liveau.engine import cor, tree
from liveau.engine.archive import LANDMARK_SCHEME
from liveau.engine.features import Evidence, FeatureTransform, Neutral
from liveau.engine.shape import BETTER_SIDE_WEIGHT, led_mean
from liveau.errors import InputError, ModelError
from liveau.records import Estimate, Floats, Integers, Track, summed_descriptors, track_of_points
from liveau.units import EYES_CLOSED, SEEN_THRESHOLD, SIDES

WIDEST_SD = 2.5  # no distribution on 0 to 5 spreads more


class Homes(NamedTuple):
    """Where each unit's evidence lies. Its `seen` is a weighted mean of two features', or one feature's twice."""

    features: Integers  # (Q, 2)
    lead_shares: Floats  # (Q,) the weight of whichever is seen better

    @classmethod
    def single(cls, features: Integers) -> "Homes":
        return cls(np.column_stack([features, features]), np.ones(len(features)))


class Fusion(NamedTuple):
    """Learned on held-out people, for each of the model's `fitted_units`."""

    cor_shares: Floats  # (Q,) COR's weight in the fused intensity; the tree has the rest
    sd_scales: Floats  # (methods, Q) makes each method's 90% interval cover 90%
    sd_limit: float = WIDEST_SD  # scaling widens no deviation beyond this


class Inputs(NamedTuple):
    """The feature behind each of COR's weights and each of the tree's leaves. A tree per unit repeats features."""

    cor: Integers
    tree: Integers


@dataclass(frozen=True, eq=False)
class Model:
    """Estimates `units`. COR and the tree give the `fitted_units`, and a unit that has both sides follows from them."""

    units: tuple[str, ...]
    transform: FeatureTransform
    cor: cor.CorParameters
    tree: tree.TreeParameters
    fusion: Fusion
    homes: Homes
    about: dict[str, Any] = field(default_factory=dict)  # how it was trained
    digest: str = ""  # SHA-256 of the file that it came from
    inputs: Inputs | None = None  # None where both read every feature in order

    def __repr__(self) -> str:
        return f"<liveau model of {' '.join(self.units)}>"

    @cached_property
    def fitted_units(self) -> tuple[str, ...]:
        return fitted_units(self.units)

    @cached_property
    def sources(self) -> Integers:
        """(units, 2): the places among `fitted_units` of each unit's two sides, or twice its own."""
        fitted = self.fitted_units
        names = ([unit] * 2 if unit in fitted else [f"{unit}_{side}" for side in SIDES] for unit in self.units)
        return np.array([list(map(fitted.index, pair)) for pair in names], np.int64)

    @cached_property
    def _eyes_closed(self) -> int:
        return self.units.index(EYES_CLOSED) if EYES_CLOSED in self.units else -1

    def home_of(self, unit: str) -> tuple[Integers, float]:
        """The two features and the lead share that give this unit's `seen`, as in Homes."""
        first, second = self.sources[self.units.index(unit)]
        if first == second:
            return self.homes.features[first], float(self.homes.lead_shares[first])
        return self.homes.features[[first, second], 0], BETTER_SIDE_WEIGHT

    @property
    def columns(self) -> Inputs:
        """`inputs`, spelled out even where both read every feature."""
        everything = np.arange(self.transform.feature_count)
        return self.inputs or Inputs(everything, everything)

    def estimate(
        self,
        points: ArrayLike,
        visible: ArrayLike | None = None,
        *,
        neutral: ArrayLike | None = None,
        method: Method = "fused",
    ) -> Estimate:
        """One face from its (478, 3) MediaPipe mesh points, with x, y and z on one scale, such as pixels.

        Points that `visible` marks False, or that are NaN, are integrated out. `neutral` is the same person's points
        at rest; without it the face is judged against the population. A model trained on a data set's own points
        takes those instead, as (66, 2) or (49, 2). Points have no appearance, so that is integrated out too.
        """
        transform = self.transform
        views = transform.view(_checked(transform, points, visible))
        known = transform.unknown_neutral()
        if neutral is not None:
            self.check_takes_neutral()
            known = self.given_neutral(_checked(transform, neutral, None))
        return Estimate(self.units, self.infer(transform.evidence(views, known), method)[0])

    def check_takes_neutral(self) -> None:
        if not self.transform.takes_neutral:
            raise ModelError("this model has the papers' features, which use no neutral face: leave that out")

    def check_reads_video(self) -> None:
        if self.transform.scheme != LANDMARK_SCHEME:
            raise ModelError(
                f"this model was trained on a data set's own {self.transform.scheme} landmarks, so it cannot read "
                "videos or photos: train it again with --landmarks tracker"
            )

    def given_neutral(self, rows: Track) -> Neutral:
        """The neutral face in these rows of a track, which the user says show it."""
        neutral = self.transform.given_neutral(rows)
        neutral.descriptors = summed_descriptors(rows)
        return neutral

    def infer(self, evidence: Evidence, method: Method) -> Floats:
        """(N, 4, units): intensity, level, standard deviation and seen."""
        check_method(method)
        features, variances, _ = evidence
        leaves = features
        if self.inputs is not None:
            leaves = features.take(self.inputs.tree, axis=1)
            features, variances = features.take(self.inputs.cor, axis=1), variances.take(self.inputs.cor, axis=1)
        # A method that runs alone is fused with itself.
        first = tree.infer(self.tree, leaves) if method == "lt" else cor.infer(self.cor, features, variances)
        second = tree.infer(self.tree, leaves) if method == "fused" else first
        shares, scales, limit = self.fusion
        values, sides = np.empty((len(features), 4, len(self.units))), (self.sources, self._eyes_closed)
        fusion = shares, scales[METHODS.index(method)], limit
        fuse(*first, second[0], second[1], *fusion, evidence.seen, *self.homes, *sides, values)
        return values


def fitted_units(units: tuple[str, ...]) -> tuple[str, ...]:
    """The units, less those of which both sides are among them."""
    return tuple(unit for unit in units if not all(f"{unit}_{side}" in units for side in SIDES))


def check_method(method: str) -> None:
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")


def _checked(transform: FeatureTransform, points: ArrayLike, visible: ArrayLike | None) -> Track:
    given = np.array(points, np.float64)
    if given.shape != transform.point_shape:
        kind = "MediaPipe's mesh with irises" if transform.scheme == LANDMARK_SCHEME else transform.scheme
        raise InputError(f"points must be {kind}, shape {transform.point_shape}, not {given.shape}")
    flags = np.ones(len(given), bool) if visible is None else np.asarray(visible) >= 0.5
    if flags.shape != (len(given),):
        raise InputError(f"visible must have one flag per point, shape ({len(given)},), not {flags.shape}")
    flags &= np.isfinite(given).all(1)
    given[~flags] = 0
    if flags.any():  # single precision then serves any origin and any scale
        given /= np.abs(given).max() or 1
        given[flags] -= given[flags].mean(0)
    return track_of_points(given.astype(np.float32)[None], flags[None])


@kernel
def fuse(
    mean: Floats,
    variance: Floats,
    levels: Integers,
    other_mean: Floats,
    other_variance: Floats,
    shares: Floats,
    sd_scales: Floats,
    sd_limit: float,
    seen: Floats,
    homes: Integers,
    lead_shares: Floats,
    sources: Integers,
    weaker: int,
    values: Floats,
) -> None:
    """The moments of a mixture, so the deviation grows where the two models disagree. Then `_join_sides`."""
    fitted = np.empty((len(values), 4, len(shares)))
    for face in range(len(values)):
        for unit in range(len(shares)):
            share, gap = shares[unit], mean[face, unit] - other_mean[face, unit]
            spread = share * variance[face, unit] + (1 - share) * (other_variance[face, unit] + share * gap * gap)
            sd = math.sqrt(spread)
            fitted[face, 0, unit] = other_mean[face, unit] + share * gap
            fitted[face, 1, unit] = levels[face, unit]
            fitted[face, 2, unit] = min(sd_scales[unit] * sd, max(sd_limit, sd), WIDEST_SD)
            fitted[face, 3, unit] = led_mean(seen[face, homes[unit, 0]], seen[face, homes[unit, 1]], lead_shares[unit])
    _join_sides(fitted, sources, weaker, values)


@inner_kernel
def _join_sides(fitted: Floats, sources: Integers, weaker: int, values: Floats) -> None:
    """Give each unit its stronger side, or its weaker if its place is `weaker`. An unseen side does not count."""
    for face in range(len(values)):
        for unit in range(len(sources)):
            one, other, sign = (
                fitted[face, :, sources[unit, 0]],
                fitted[face, :, sources[unit, 1]],
                1 - 2 * (unit == weaker),
            )
            alike = (one[3] >= SEEN_THRESHOLD) == (other[3] >= SEEN_THRESHOLD)
            if (sign * other[0] > sign * one[0]) if alike else (other[3] > one[3]):
                one, other = other, one
            values[face, 0, unit], values[face, 2, unit] = one[0], one[2]
            values[face, 1, unit] = sign * max(sign * one[1], sign * other[1]) if alike else one[1]
            values[face, 3, unit] = led_mean(one[3], other[3], BETTER_SIDE_WEIGHT)
