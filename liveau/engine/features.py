"""The one feature transform: landmarks and a neutral face become the evidence that COR and the latent tree read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liveau.engine.region import RegionNetwork, add_to_pools, encode, read
from liveau.engine.shape import ShapeModel, describe
from liveau.records import Flags, Floats, Singles


class Region(NamedTuple):
    """A part of the face that is aligned and read on its own, so that covering another part cannot disturb it."""

    shape: ShapeModel
    network: RegionNetwork


class RegionView(NamedTuple):
    """One region of N faces, before any neutral face is considered."""

    encoded: Singles
    hidden_shares: Singles  # (N, F)
    variances: Floats  # (N, F) from hidden points


class Evidence(NamedTuple):
    """Three (N, features) arrays. A feature is NaN where it is missing."""

    features: Floats
    variances: Floats
    seen: Floats


@dataclass(slots=True)
class Neutral:
    """What is known of one person's neutral face: running sums, one array per region."""

    pools: list[Floats]
    given: bool = False  # the user called these frames neutral

    def add(self, views: Sequence[RegionView]) -> None:
        for view, pools in zip(views, self.pools, strict=True):
            add_to_pools(view.encoded, view.hidden_shares, pools)

    def distance(self, other: "Neutral") -> float:
        """How unlike two people's neutral faces are, over the regions known of both."""
        pairs = [(a, b) for a, b in zip(self.pools, other.pools, strict=True) if a[0, 0] > 0 and b[0, 0] > 0]
        return float(np.mean([((a / a[:, :1] - b / b[:, :1]) ** 2).mean() for a, b in pairs] or [np.inf]))


class FeatureTransform:
    def __init__(self, regions: Sequence[Region]) -> None:
        self.regions = tuple(regions)
        self.feature_count = sum(len(region.shape.evidence) for region in regions)

    def unknown_neutral(self) -> Neutral:
        return Neutral([np.zeros(region.network.pool_shape) for region in self.regions])

    def view(self, points: Singles, visible: Flags) -> list[RegionView]:
        """`points` is (N, 478, 3) and `visible` (N, 478). Hidden points are never read."""
        views = []
        for shape, network in self.regions:
            inputs, variances = describe(shape, points, visible)
            hidden_shares = np.ascontiguousarray(inputs[:, -len(shape.evidence) :])
            views.append(RegionView(encode(network, inputs), hidden_shares, variances))
        return views

    def evidence(self, views: Sequence[RegionView], neutral: Neutral) -> Evidence:
        parts = []
        for (_, network), view, pools in zip(self.regions, views, neutral.pools, strict=True):
            part = np.empty((3, *view.variances.shape))
            part[1], part[2] = view.variances, 1 - view.hidden_shares
            read(*network[3:], view.encoded, view.hidden_shares, pools, neutral.given, part[0], part[1])
            parts.append(part)
        joined = np.concatenate(parts, axis=2)
        return Evidence(joined[0], joined[1], joined[2])
