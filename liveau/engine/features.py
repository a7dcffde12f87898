"""Feature transforms: a track's rows and a neutral face become the evidence that COR and the latent tree read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from liveau.engine.archive import LANDMARK_SCHEME
from liveau.engine.region import RegionNetwork, RegionNetworks, SkinSummary, View
from liveau.engine.shape import Describer, ShapeModel, describe_into, describer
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


class Evidence(NamedTuple):
    """Three (N, features) arrays. A feature is NaN where it is missing."""

    features: Floats
    variances: Floats
    seen: Floats


@dataclass(slots=True)
class Neutral:
    """What is known of one person's neutral face: running sums, which a FeatureTransform lays out."""

    pools: Floats
    totals: Floats
    resting: Floats | None = None  # if the user called these frames neutral: the features that they still have
    descriptors: Floats32 = field(default_factory=lambda: np.zeros(DESCRIPTOR_SIZE, np.float32))  # whose face it is

    @property
    def given(self) -> bool:
        return self.resting is not None

    def merge(self, other: "Neutral") -> None:
        """Count in the frames that `other` has seen of the same person."""
        self.pools += other.pools
        self.totals += other.totals
        self.descriptors += other.descriptors


class FeatureTransform(Protocol):
    """How a model reads faces. `RegionTransform` has the learned features, and `PaperTransform` the papers'."""

    scheme: str  # of the landmarks that it reads
    point_shape: tuple[int, int]
    feature_count: int
    reads_texture: bool
    takes_neutral: bool

    def view(self, rows: Track) -> View:
        """What each row shows by itself, from its `points`, `visible`, `appearance` and `texture`.

        Hidden points are never read. `appearance` is NaN, and `texture` empty or zero, where it is absent.
        """

    def learn(self, view: View, neutral: Neutral) -> None:
        """Count one person's rows into their neutral face."""

    def evidence(self, view: View, neutral: Neutral) -> Evidence:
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
        networks = [network for _, network in self.regions] + [network for _, network in self.skins]
        self._networks = RegionNetworks(networks, [summary for summary, _ in self.skins])
        self.feature_count = self._networks.feature_count

    @cached_property
    def _describers(self) -> list[tuple[Describer, tuple[int, int]]]:
        """Each region's, with the columns at which its inputs and its features start."""
        starts = self._networks.places[["inputs", "features"]].tolist()
        return [*zip([describer(shape) for shape, _ in self.regions], starts, strict=False)]

    def unknown_neutral(self) -> Neutral:
        return Neutral(np.zeros(self._networks.pool_size), np.zeros(self._networks.total_size))

    def given_neutral(self, rows: Track) -> Neutral:
        """The neutral face in these rows. It reads zero, even where the networks take it for an expression."""
        neutral, view = self.unknown_neutral(), self.view(rows)
        self.learn(view, neutral)
        neutral.resting = np.zeros(self.feature_count)
        for feature, course in enumerate(self.evidence(view, neutral).features.T):
            if len(seen := course[~np.isnan(course)]):
                neutral.resting[feature] = np.quantile(seen, _CALM_SHARE)
        return neutral

    def distance(self, first: Neutral, second: Neutral) -> float:
        """How unlike two people's shapes are, over the regions known of both."""
        squares = []
        for (_, network), place in zip(self.regions, self._networks.places, strict=False):
            a, b = (neutral.totals[place["totals"] : place["totals_end"]] for neutral in (first, second))
            if a[0] > 0 and b[0] > 0:
                squares.append(np.mean(((a[1:] / a[0] - b[1:] / b[0]) @ network.likeness) ** 2))
        return float(np.mean(squares or [np.inf]))

    def view(self, rows: Track) -> View:
        points, visible, appearance = (
            copy_column(rows, "points"),
            copy_column(rows, "visible"),
            copy_column(rows, "appearance"),
        )
        if self.appearance_network != appearance_digest():
            appearance[:] = np.nan
        encoded, size = np.zeros((len(rows), self._networks.encoding_size), np.float32), (len(rows), self.feature_count)
        view = View(encoded, np.empty(size, np.float32), np.zeros(size))
        for shape, (first_input, first_feature) in self._describers:
            describe_into(shape, points, visible, encoded, first_input, view.variances, first_feature)
        self._networks.encode(appearance, visible, view)
        return view

    def learn(self, view: View, neutral: Neutral) -> None:
        self._networks.add(view, neutral.pools, neutral.totals)

    def evidence(self, view: View, neutral: Neutral) -> Evidence:
        joined = self._networks.read(view, neutral.pools, given=neutral.given)
        features = joined[0] if neutral.resting is None else np.maximum(joined[0] - neutral.resting, 0)
        return Evidence(features, joined[1], joined[2])
