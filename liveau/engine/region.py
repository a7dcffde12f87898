"""The learned features of one facial region: its shape and appearance, set against the person's neutral face.

An encoder looks at one frame. It proposes what the neutral face might be, and scores how far the proposal should be
trusted. The neutral face is the score-weighted mean of all proposals so far. A held smile proposes the same face in
every frame, the one guessed from a single photo of it, so it never turns neutral.

A reader then sees the frame and that mean, and gives one feature per AU, with a variance.

A region has two such networks. One reads its shape alone, and the other its appearance too, where that is known.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liveau.compiled import inner_kernel, kernel
from liveau.compiled.dense import Layers, dense, pack_layers, widest
from liveau.engine.archive import check_array
from liveau.records import APPEARANCE_SIZE, POINT_COUNT, Flags, Floats, Floats32, Integers
from liveau.units import SEEN_THRESHOLD

POOL_COUNT = 4  # each with its own scores: the frame with the calmest brows need not have the calmest lids
SCORE_LIMIT = 5.0
HIDDEN_PENALTY = 10.0  # log-weight lost by a frame whose evidence is all hidden
HIGHEST_FEATURE = 6.0
LOG_VARIANCE_LIMIT = 7.0


class RegionNetwork(NamedTuple):
    """Each layer is (inputs + 1, outputs), its last row the bias."""

    encoder_first: Floats32  # inputs -> hidden
    encoder_second: Floats32  # hidden -> summary
    proposer: Floats32  # inputs and summary -> pools x (score, proposal)
    reader_first: Floats32  # inputs, summary, pooled, pooled less the frame's own, whether given -> hidden
    reader_second: Floats32
    reader_last: Floats32  # -> features, then their log variances
    likeness: Floats32  # inputs -> what differs between people and stays put within one; it has no bias

    @property
    def pool_shape(self) -> tuple[int, int]:
        """Per pool: the sum of weights, then the weighted sums of proposals."""
        return POOL_COUNT, self.proposer.shape[1] // POOL_COUNT


class SkinSummary(NamedTuple):
    """The layer that sums up a region's appearance."""

    places: Integers  # (A,) in a face's appearance
    gates: Integers  # (A,) the landmark that must be visible for each to count
    summariser: Floats32  # those -> what a network gets after the shape's inputs


class View(NamedTuple):
    """What N faces show by themselves, before any neutral face is considered."""

    encoded: Floats32
    hidden_shares: Floats32  # (N, F)
    variances: Floats  # (N, F) from hidden points


def validate(network: RegionNetwork, input_count: int, feature_count: int) -> None:
    for name, layer in network._asdict().items():
        check_array(f"region {name}", layer, np.float32, None, None)
    known = input_count + network.encoder_second.shape[1]
    pools, width = network.pool_shape
    expected = {
        "encoder_first": (input_count + 1, None),
        "encoder_second": (network.encoder_first.shape[1] + 1, None),
        "proposer": (known + 1, pools * max(width, 1)),
        "reader_first": (known + 2 * pools * (width - 1) + 2, None),
        "reader_second": (network.reader_first.shape[1] + 1, None),
        "likeness": (input_count, None),
        "reader_last": (network.reader_second.shape[1] + 1, 2 * feature_count),
    }
    for name, layer in network._asdict().items():
        check_array(f"region {name}", layer, np.float32, *expected[name])


def validate_skin(skin: SkinSummary, network: RegionNetwork, shape_input_count: int, feature_count: int) -> None:
    check_array("skin places", skin.places, np.int64, None)
    check_array("skin gates", skin.gates, np.int64, len(skin.places))
    check_array("skin summariser", skin.summariser, np.float32, len(skin.places) + 1, None)
    for name, indices, count in ("places", skin.places, APPEARANCE_SIZE), ("gates", skin.gates, POINT_COUNT):
        if ((indices < 0) | (indices >= count)).any():
            raise ValueError(f"skin {name} must lie between 0 and {count - 1}")
    validate(network, shape_input_count + skin.summariser.shape[1], feature_count)


# Where one network's parts begin and end: among the packed layers, and in the arrays that all networks share.
_PLACES = np.dtype([(name, np.int64) for name in (
    "layers",
    "region",  # the place of the network that reads this region's shape: its own, unless it reads a skin
    "gates", "gates_end",  # a skin's
    "inputs", "skin", "summary", "proposals", "end",  # in a face's encoding
    "features", "features_end",
    "pools", "totals", "totals_end",  # in a neutral face
)])  # fmt: skip
_ENCODER_FIRST, _ENCODER_SECOND, _PROPOSER, _READER_FIRST, _READER_SECOND, _READER_LAST, _SUMMARISER = range(7)


class RegionNetworks:
    """Runs all of a model's networks: those of the regions' shapes, then those of their skins, if they have any.

    A face's encoding holds, for each network: its inputs, their summary, and each pool's score and proposal.
    A neutral face holds each network's pools, and its totals: their weight, then for a shape the weighted inputs.
    """

    def __init__(self, networks: Sequence[RegionNetwork], skins: Sequence[SkinSummary]) -> None:
        region_count, layers, rows = len(networks) - len(skins), list[Floats32](), []
        gates = end = features = pools = totals = 0
        for at, (network, skin) in enumerate(zip(networks, [None] * region_count + list(skins), strict=True)):
            summary = end + len(network.encoder_first) - 1
            proposals = summary + network.encoder_second.shape[1]
            skin_start = summary - (skin.summariser.shape[1] if skin else 0)
            rows.append((
                len(layers), at % region_count,
                gates, gates := gates + (len(skin.gates) if skin else 0),
                end, skin_start, summary, proposals, end := proposals + network.proposer.shape[1],
                features, features := features + network.reader_last.shape[1] // 2,
                pools, totals, totals := totals + (1 if skin else len(network.encoder_first)),
            ))  # fmt: skip
            pools += network.proposer.shape[1]
            layers += [*network[:_SUMMARISER], *([skin.summariser] if skin else [])]
        self.places, self._layers = np.array(rows, _PLACES), pack_layers(layers)
        self._gates = np.hstack([np.zeros((2, 0), np.int64), *(np.stack(skin[:2]) for skin in skins)])
        self.encoding_size, self.feature_count, self.pool_size, self.total_size = end, features, pools, totals

    def encode(self, appearance: Floats32, visible: Flags, view: View) -> None:
        """Complete a view in which the shapes' inputs and variances are filled in."""
        _encode(self.places, self._layers, self._gates, appearance, visible, *view)

    def add(self, view: View, pools: Floats, totals: Floats) -> None:
        """Let these faces vote on the neutral face, each as far as it is visible and looks neutral."""
        _add(self.places, view.encoded, view.hidden_shares, pools, totals)

    def read(self, view: View, pools: Floats, *, given: bool) -> Floats:
        """(3, N, features): values, which are NaN if too hidden, variances and seen.

        `given` says that the pools hold a face that the user called neutral. With empty pools a face stands alone.
        """
        evidence = np.empty((3, len(view.encoded), self.feature_count))
        _read(self.places, self._layers, *view, pools, given, evidence)
        return evidence


@kernel
def _encode(
    places: NDArray[np.void],
    layers: Layers,
    gates: Integers,
    appearance: Floats32,
    visible: Flags,
    encoded: Floats32,
    hidden_shares: Floats32,
    variances: Floats,
) -> None:
    work, values = np.empty(widest(layers), np.float32), np.empty(widest(layers), np.float32)
    for number, own in enumerate(places):
        region, feature_count = places[own.region], own.features_end - own.features
        for face in range(len(encoded)):
            row, present = encoded[face], True
            if number != own.region:
                present = _uncovered(gates[:, own.gates : own.gates_end], appearance[face], visible[face], values)
                dense(layers, own.layers + _SUMMARISER, values, row[own.skin :], True, work)
                for i in range(own.skin - own.inputs):
                    row[own.inputs + i] = row[region.inputs + i]
            for feature in range(feature_count):
                share = row[region.summary - feature_count + feature]  # a shape's inputs end with these
                hidden_shares[face, own.features + feature] = share if present else 1
                variances[face, own.features + feature] = variances[face, region.features + feature]
            dense(layers, own.layers + _ENCODER_FIRST, row[own.inputs :], values, True, work)
            dense(layers, own.layers + _ENCODER_SECOND, values, row[own.summary :], True, work)
            dense(layers, own.layers + _PROPOSER, row[own.inputs :], row[own.proposals :], False, work)


@inner_kernel
def _uncovered(gates: Integers, appearance: Floats32, visible: Flags, shown: Floats32) -> bool:
    """Fill `shown` with a region's appearance, and zero where it is covered. False if it is absent."""
    present = True
    for i in range(gates.shape[1]):
        value = appearance[np.uintp(gates[0, i])]
        present &= math.isfinite(value)
        shown[i] = value if visible[np.uintp(gates[1, i])] and math.isfinite(value) else 0
    return present


@kernel
def _add(places: NDArray[np.void], encoded: Floats32, hidden_shares: Floats32, pools: Floats, totals: Floats) -> None:
    for own in places:
        width = (own.end - own.proposals) // POOL_COUNT
        for face in range(len(encoded)):
            shares, least_hidden, mean_hidden = hidden_shares[face, own.features : own.features_end], 1.0, 0.0
            for share in shares:
                least_hidden, mean_hidden = min(least_hidden, share), mean_hidden + share / len(shares)
            if 1 - least_hidden < SEEN_THRESHOLD:
                continue
            clarity, sums = math.exp(-HIDDEN_PENALTY * mean_hidden), totals[own.totals : own.totals_end]
            sums[0] += clarity
            for i in range(1, len(sums)):
                sums[i] += clarity * encoded[face, own.inputs + i - 1]
            for start in range(0, POOL_COUNT * width, width):
                pool, proposal = pools[own.pools + start :], encoded[face, own.proposals + start :]
                weight = clarity * math.exp(SCORE_LIMIT * math.tanh(proposal[0] / SCORE_LIMIT))
                pool[0] += weight
                for i in range(1, width):
                    pool[i] += weight * proposal[i]


@kernel
def _read(
    places: NDArray[np.void],
    layers: Layers,
    encoded: Floats32,
    hidden_shares: Floats32,
    hidden_variances: Floats,
    pools: Floats,
    given: bool,
    evidence: Floats,
) -> None:
    work, values = np.empty(widest(layers), np.float32), np.empty(widest(layers), np.float32)
    for own in places:
        width, feature_count = (own.end - own.proposals) // POOL_COUNT, own.features_end - own.features
        known, pooled_count = own.proposals - own.inputs, POOL_COUNT * (width - 1)
        # Against a given face that has no appearance, as in a version 1 profile, appearance is missing.
        missing = given and pools[own.pools] == 0 and pools[places[own.region].pools] > 0
        for face in range(len(encoded)):
            row = encoded[face, own.inputs :]
            for i in range(known):
                values[i] = row[i]
            for number in range(POOL_COUNT):
                pool, proposal = pools[own.pools + number * width :], row[known + number * width :]
                for i in range(1, width):
                    place = known + number * (width - 1) + i - 1
                    values[place] = pool[i] / pool[0] if pool[0] > 0 else proposal[i]
                    values[place + pooled_count] = values[place] - proposal[i]
            values[known + 2 * pooled_count] = given and pools[own.pools] > 0
            for layer in range(_READER_FIRST, _READER_LAST + 1):
                dense(layers, own.layers + layer, values, values, layer < _READER_LAST, work)
            for i in range(feature_count):
                feature, value = own.features + i, min(max(values[i], 0.0), HIGHEST_FEATURE)
                seen = np.float32(0) if missing else np.float32(1) - hidden_shares[face, feature]
                log_variance = min(max(values[feature_count + i], -LOG_VARIANCE_LIMIT), LOG_VARIANCE_LIMIT)
                variance = hidden_variances[face, feature] + math.exp(log_variance)
                usable = seen >= SEEN_THRESHOLD and math.isfinite(variance)  # odd weights in a model file can overflow
                evidence[0, face, feature] = value if usable else math.nan
                evidence[1, face, feature], evidence[2, face, feature] = variance, seen
