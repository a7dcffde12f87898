"""A model: features, COR and a latent tree, and how their answers are fused."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from liveau.choices import METHODS, Method
from liveau.compiled import kernel
from liveau.engine import cor, tree
from liveau.engine.archive import LANDMARK_SCHEME
from liveau.engine.features import Evidence, FeatureTransform, Neutral
from liveau.errors import InputError, ModelError
from liveau.records import Estimate, Floats, Integers, Track, summed_descriptors, track_of_points

_WIDEST_SD = 2.5  # no distribution on 0 to 5 spreads more


class Fusion(NamedTuple):
    """Learned on held-out people, apart from `home_features`."""

    cor_shares: Floats  # (Q,) COR's weight in the fused intensity; the tree has the rest
    sd_scales: Floats  # (methods, Q) makes each method's 90% interval cover 90%
    home_features: Integers  # (Q,) the feature whose `seen` is the unit's


class Inputs(NamedTuple):
    """The feature behind each of COR's weights and each of the tree's leaves. A tree per unit repeats features."""

    cor: Integers
    tree: Integers


@dataclass(frozen=True, eq=False)
class Model:
    units: tuple[str, ...]
    transform: FeatureTransform
    cor: cor.CorParameters
    tree: tree.TreeParameters
    fusion: Fusion
    about: dict[str, Any] = field(default_factory=dict)  # how it was trained
    digest: str = ""  # SHA-256 of the file that it came from
    inputs: Inputs | None = None  # None where both read every feature in order

    def __repr__(self) -> str:
        return f"<liveau model of {' '.join(self.units)}>"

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
        takes those instead, as (66, 2) or (49, 2).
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
        shares, scales, home_features = self.fusion
        values = np.empty((len(evidence.seen), 4, len(self.units)))
        fuse(*first, second[0], second[1], shares, scales[METHODS.index(method)], evidence.seen, home_features, values)
        return values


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
    seen: Floats,
    home_features: Integers,
    values: Floats,
) -> None:
    """The moments of a mixture, so the deviation grows where the two models disagree."""
    for face in range(len(values)):
        for unit in range(len(shares)):
            share, gap = shares[unit], mean[face, unit] - other_mean[face, unit]
            spread = share * variance[face, unit] + (1 - share) * (other_variance[face, unit] + share * gap * gap)
            values[face, 0, unit] = other_mean[face, unit] + share * gap
            values[face, 1, unit] = levels[face, unit]
            values[face, 2, unit] = min(sd_scales[unit] * math.sqrt(spread), _WIDEST_SD)
            values[face, 3, unit] = seen[face, home_features[unit]]
