"""The learned features of one facial region: its shape and appearance, set against the person's neutral face.

An encoder looks at one frame. It proposes what the neutral face might be, and scores how far the proposal should be
trusted. The neutral face is the score-weighted mean of all proposals so far. A held smile proposes the same face in
every frame, the one guessed from a single photo of it, so it never turns neutral.

A reader then sees the frame and that mean, and gives one feature per AU, with a variance.

A region has two such networks. One reads its shape alone, and the other its appearance too, where that is known.
"""

import math
from typing import NamedTuple

import numpy as np

from liveau.compiled import kernel
from liveau.compiled.dense import dense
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


def add_appearance(skin: SkinSummary, inputs: Floats32, appearance: Floats32, visible: Flags) -> tuple[Floats32, Flags]:
    """The inputs of a region's shape followed by a summary of its uncovered appearance, and which faces have any."""
    joined = np.zeros((len(inputs), inputs.shape[1] + skin.summariser.shape[1]), np.float32)
    present = np.empty(len(inputs), np.bool_)
    _add_appearance(*skin, inputs, appearance, visible, joined, present)
    return joined, present


@kernel
def _add_appearance(
    places: Integers,
    gates: Integers,
    summariser: Floats32,
    inputs: Floats32,
    appearance: Floats32,
    visible: Flags,
    joined: Floats32,
    present: Flags,
) -> None:
    shown, rows = np.empty(len(places), np.float32), np.empty(len(summariser), np.int64)
    for face in range(len(inputs)):
        total = np.float32(0)
        for i in range(len(places)):
            total += appearance[face, places[i]]
            shown[i] = appearance[face, places[i]] if visible[face, gates[i]] else 0
        present[face] = math.isfinite(total)
        if present[face]:
            for i in range(inputs.shape[1]):
                joined[face, i] = inputs[face, i]
            dense(shown, summariser, joined[face, inputs.shape[1] :], True, rows)


def encode(network: RegionNetwork, inputs: Floats32) -> Floats32:
    """Per face: its inputs, their summary, and each pool's score and proposal."""
    known = inputs.shape[1] + network.encoder_second.shape[1]
    encoded = np.empty((len(inputs), known + network.proposer.shape[1]), np.float32)
    _encode(network.encoder_first, network.encoder_second, network.proposer, inputs, encoded)
    return encoded


@kernel
def _encode(first: Floats32, second: Floats32, proposer: Floats32, inputs: Floats32, encoded: Floats32) -> None:
    hidden = np.empty(first.shape[1], np.float32)
    input_count, known = inputs.shape[1], len(proposer) - 1
    rows = np.empty(len(second) + known, np.int64)
    for face in range(len(inputs)):
        row = encoded[face]
        for i in range(input_count):
            row[i] = inputs[face, i]
        dense(inputs[face], first, hidden, True, rows)
        dense(hidden, second, row[input_count:known], True, rows)
        dense(row[:known], proposer, row[known:], False, rows)


@kernel
def add_to_pools(encoded: Floats32, hidden_shares: Floats32, pools: Floats, totals: Floats) -> None:
    """Let these faces vote on the neutral face, each as far as it is visible and looks neutral.

    `totals` gains their weight, then their weighted inputs, by visibility alone.
    """
    width = pools.shape[1]
    for face in range(len(encoded)):
        least_hidden, mean_hidden = 1.0, 0.0
        for share in hidden_shares[face]:
            least_hidden, mean_hidden = min(least_hidden, share), mean_hidden + share / hidden_shares.shape[1]
        if 1 - least_hidden < SEEN_THRESHOLD:
            continue
        clarity = math.exp(-HIDDEN_PENALTY * mean_hidden)
        totals[0] += clarity
        for i in range(1, len(totals)):
            totals[i] += clarity * encoded[face, i - 1]
        for pool in range(POOL_COUNT):
            start = encoded.shape[1] - (POOL_COUNT - pool) * width
            score = SCORE_LIMIT * math.tanh(encoded[face, start] / SCORE_LIMIT)
            weight = clarity * math.exp(score)
            pools[pool, 0] += weight
            for i in range(1, width):
                pools[pool, i] += weight * encoded[face, start + i]


@kernel
def read(
    first: Floats32,
    second: Floats32,
    last: Floats32,
    encoded: Floats32,
    hidden_shares: Floats32,
    hidden_variances: Floats,
    pools: Floats,
    given: bool,
    evidence: Floats,
    start: int,
) -> None:
    """Fill the columns of `evidence` (3, N, features) from `start` on: values, NaN if too hidden, variances and seen.

    `given` says that the pools hold a face that the user called neutral. With empty pools a face stands alone.
    """
    width, feature_count = pools.shape[1], hidden_shares.shape[1]
    known, pooled_count = encoded.shape[1] - POOL_COUNT * width, POOL_COUNT * (width - 1)
    joined = np.empty(len(first) - 1, np.float32)
    hidden, deeper = np.empty(first.shape[1], np.float32), np.empty(second.shape[1], np.float32)
    outputs, rows = np.empty(2 * feature_count, np.float32), np.empty(len(first) + len(second) + len(last), np.int64)
    for face in range(len(encoded)):
        for i in range(known):
            joined[i] = encoded[face, i]
        for pool in range(POOL_COUNT):
            for i in range(1, width):
                own, place = encoded[face, known + pool * width + i], known + pool * (width - 1) + i - 1
                joined[place] = pools[pool, i] / pools[pool, 0] if pools[pool, 0] > 0 else own
                joined[place + pooled_count] = joined[place] - own
        joined[-1] = given and pools[0, 0] > 0
        dense(joined, first, hidden, True, rows)
        dense(hidden, second, deeper, True, rows)
        dense(deeper, last, outputs, False, rows)
        for feature in range(feature_count):
            seen, value = np.float32(1) - hidden_shares[face, feature], min(max(outputs[feature], 0.0), HIGHEST_FEATURE)
            log_variance = min(max(outputs[feature_count + feature], -LOG_VARIANCE_LIMIT), LOG_VARIANCE_LIMIT)
            variance = hidden_variances[face, feature] + math.exp(log_variance)
            usable = seen >= SEEN_THRESHOLD and math.isfinite(variance)  # odd weights in a model file can overflow
            evidence[0, face, start + feature], evidence[1, face, start + feature] = (
                value if usable else math.nan,
                variance,
            )
            evidence[2, face, start + feature] = seen
