"""Feature transforms: a track's rows and a neutral face become the evidence that COR and the latent tree read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from liveau.engine.archive import LANDMARK_SCHEME
from liveau.engine.region import RegionNetwork, SkinSummary, add_appearance, add_to_pools, encode, read
from liveau.engine.shape import ShapeModel, describe
from liveau.files import appearance_digest
from liveau.records import DESCRIPTOR_SIZE, POINT_COUNT, Floats, Floats32, Track, copy_column

_CALM_SHARE = 0.25  # of a neutral clip's frames; in the rest the person may blink or speak


class Region(NamedTuple):
    """A part of the face that is aligned and read on its own, so that covering another part cannot disturb it."""

    shape: ShapeModel
    network: RegionNetwork


class Skin(NamedTuple):
    """A region's second network, which reads its appearance beside its shape."""

    summary: SkinSummary
    network: RegionNetwork


class RegionView(NamedTuple):
    """One region of N faces, before any neutral face is considered."""

    encoded: Floats32
    hidden_shares: Floats32  # (N, F)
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
    totals: list[Floats]
    resting: Floats | None = None  # if the user called these frames neutral: the features that they still have
    descriptors: Floats32 = field(default_factory=lambda: np.zeros(DESCRIPTOR_SIZE, np.float32))  # whose face it is

    @property
    def given(self) -> bool:
        return self.resting is not None

    def add(self, views: Sequence[RegionView]) -> None:
        """Count in these frames. A transform that takes no neutral face has no pools, so nothing is added."""
        for view, pools, totals in zip(views, self.pools, self.totals, strict=False):
            add_to_pools(view.encoded, view.hidden_shares, pools, totals)

    def merge(self, other: "Neutral") -> None:
        """Count in the frames that `other` has seen of the same person."""
        for own, others in zip(self.pools + self.totals, other.pools + other.totals, strict=True):
            own += others
        self.descriptors += other.descriptors


class FeatureTransform(Protocol):
    """How a model reads faces. `RegionTransform` has the learned features, and `PaperTransform` the papers'."""

    scheme: str  # of the landmarks that it reads
    point_shape: tuple[int, int]
    feature_count: int
    reads_texture: bool
    takes_neutral: bool

    def view(self, rows: Track) -> list[RegionView]:
        """What each row shows by itself, from its `points`, `visible`, `appearance` and `texture`.

        Hidden points are never read. `appearance` is NaN, and `texture` empty or zero, where it is absent.
        """

    def evidence(self, views: Sequence[RegionView], neutral: Neutral) -> Evidence:
        """The features of one person's rows, against their neutral face."""

    def unknown_neutral(self) -> Neutral:
        """A neutral face that has seen no frame yet."""

    def given_neutral(self, rows: Track) -> Neutral:
        """The neutral face in rows that the user says show it."""

    def distance(self, first: Neutral, second: Neutral) -> float:
        """How unlike two people's shapes are."""


class RegionTransform:
    """The FeatureTransform that gives the learned features: those of each region's shape, then those of its skin."""

    scheme = LANDMARK_SCHEME
    point_shape = POINT_COUNT, 3
    reads_texture, takes_neutral = False, True

    def __init__(self, regions: Sequence[Region], skins: Sequence[Skin] = (), appearance_network: str = "") -> None:
        """Every region has a skin, or none has. They read only the appearance that the named network makes."""
        self.regions, self.skins, self.appearance_network = tuple(regions), tuple(skins), appearance_network
        self.shapes = [shape for shape, _ in regions] * (2 if skins else 1)  # of each network
        self._networks: list[RegionNetwork] = [network for _, network in self.regions] + [
            network for _, network in self.skins
        ]
        self.feature_count = sum(len(shape.evidence) for shape in self.shapes)

    def unknown_neutral(self) -> Neutral:
        totals = [np.zeros(1 + shape.input_count) for shape, _ in self.regions] + [np.zeros(1) for _ in self.skins]
        return Neutral([np.zeros(network.pool_shape) for network in self._networks], totals)

    def given_neutral(self, rows: Track) -> Neutral:
        """The neutral face in these rows. It reads zero, even where the networks take it for an expression."""
        neutral, views = self.unknown_neutral(), self.view(rows)
        neutral.add(views)
        neutral.resting = np.zeros(self.feature_count)
        for feature, course in enumerate(self.evidence(views, neutral).features.T):
            if len(seen := course[~np.isnan(course)]):
                neutral.resting[feature] = np.quantile(seen, _CALM_SHARE)
        return neutral

    def distance(self, first: Neutral, second: Neutral) -> float:
        """How unlike two people's shapes are, over the regions known of both."""
        squares = [
            np.mean(((a[1:] / a[0] - b[1:] / b[0]) @ network.likeness) ** 2)
            for (_, network), a, b in zip(self.regions, first.totals, second.totals, strict=False)
            if a[0] > 0 and b[0] > 0
        ]
        return float(np.mean(squares or [np.inf]))

    def view(self, rows: Track) -> list[RegionView]:
        points, visible = copy_column(rows, "points"), copy_column(rows, "visible")
        views, described = [], [describe(shape, points, visible) for shape, _ in self.regions]
        for (shape, network), (inputs, variances) in zip(self.regions, described, strict=True):
            hidden_shares = np.ascontiguousarray(inputs[:, -len(shape.evidence) :])
            views.append(RegionView(encode(network, inputs), hidden_shares, variances))
        appearance = copy_column(rows, "appearance")
        if self.appearance_network != appearance_digest():
            appearance[:] = np.nan
        for skin, (inputs, variances), (_, hidden_shares, _) in zip(self.skins, described, views, strict=False):
            joined, present = add_appearance(skin.summary, inputs, appearance, visible)
            shares = hidden_shares if present.all() else np.where(present[:, None], hidden_shares, np.float32(1))
            views.append(RegionView(encode(skin.network, joined), shares, variances))
        return views

    def evidence(self, views: Sequence[RegionView], neutral: Neutral) -> Evidence:
        """Against a given neutral face that has no appearance, as in a version 1 profile, appearance is missing."""
        joined, start = np.empty((3, len(views[0].encoded), self.feature_count)), 0
        for place, (network, view, pools) in enumerate(zip(self._networks, views, neutral.pools, strict=True)):
            if neutral.given and neutral.pools[place % len(self.regions)][0, 0] > 0 == pools[0, 0]:
                view = view._replace(hidden_shares=np.ones_like(view.hidden_shares))
            read(*network[3:6], *view, pools, neutral.given, joined, start)
            start += view.hidden_shares.shape[1]
        features = joined[0] if neutral.resting is None else np.maximum(joined[0] - neutral.resting, 0)
        return Evidence(features, joined[1], joined[2])
