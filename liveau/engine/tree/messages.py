"""The inside-outside algorithm: the one kernel behind prediction, EM and structure scoring."""

import math

from liveau.compiled import kernel
from liveau.compiled.series import decay_and_mean
from liveau.engine.tree.parameters import ROOT, TreeParameters
from liveau.records import Floats, Integers

# How far the two passes reach at a node. A whole tree may be skipped; a node needs its parent's posterior for its own.
SKIP, UPWARD, BOTH_WAYS = 0, 1, 2

# Planes of the (3, H, K) work array.
INSIDE, MESSAGE, POSTERIOR = 0, 1, 2

UNCODED = -1

# Larger features, infinity included, would overflow when squared. They count as missing, like NaN.
MAX_FEATURE = 1e100

_NEGLIGIBLE_GAP = 600.0  # below a node's peak, in logarithms
_SMALLEST_SCALE = 1e-200


@kernel
def pass_messages(
    tree: TreeParameters, features: Floats, codes: Integers, row: int, reach: Integers, work: Floats
) -> float:
    """Return the log-likelihood of one row of `features` (N, D) and `codes` (N, Q), or (N, 0) for no labels.

    Fills `work` (3, H, K) as far as `reach` (H,) asks:
    INSIDE, proportional to p(leaves below the node | its state), Eq. 10;
    MESSAGE, the same given its parent's state;
    POSTERIOR, p(state | all leaves), Eq. 9.

    Unlike in the paper, Gaussians are multiplied as logarithms and each product is rescaled, so outliers cannot
    underflow a whole node. Tables are positive, so a message is never zero and the downward pass can divide by it
    instead of multiplying the siblings' messages (Eq. 11).
    """
    parents, transitions, feature_parents, means, precisions, log_peaks, label_parents, label_tables = tree
    node_count, state_count, _ = transitions.shape

    for node in range(node_count):
        for state in range(state_count):
            work[INSIDE, node, state] = 0.0
    for leaf in range(len(feature_parents)):
        node = feature_parents[leaf]
        value = features[row, leaf]
        if reach[node] != SKIP and abs(value) <= MAX_FEATURE:
            for state in range(state_count):
                gap = value - means[leaf, state]
                work[INSIDE, node, state] += log_peaks[leaf, state] - 0.5 * precisions[leaf, state] * gap * gap

    log_scale = 0.0
    for node in range(node_count):
        if reach[node] == SKIP:
            continue
        peak = work[INSIDE, node, 0]
        for state in range(state_count):
            value = work[INSIDE, node, state]
            peak = value if value > peak else peak
        log_scale += peak
        for state in range(state_count):
            work[INSIDE, node, state] = peak - work[INSIDE, node, state]
    inside = work[INSIDE].ravel()
    for i in range(len(inside)):
        inside[i] = decay_and_mean(inside[i])[0] if inside[i] < _NEGLIGIBLE_GAP else 0.0

    # Labels and hidden nodes send messages alike. Labels go first, then nodes from the last to the first.
    scale = 1.0
    for sender in range(node_count + codes.shape[1] - 1, -1, -1):
        total = 0.0
        if sender >= node_count:
            leaf = sender - node_count
            parent = label_parents[leaf]
            level = codes[row, leaf]
            if level == UNCODED or reach[parent] == SKIP:
                continue
            for state in range(state_count):
                work[INSIDE, parent, state] *= label_tables[leaf, state, level]
                total += work[INSIDE, parent, state]
        else:
            if reach[sender] == SKIP:
                continue
            parent = parents[sender]
            for above in range(1 if parent == ROOT else state_count):
                message = 0.0
                for state in range(state_count):
                    message += transitions[sender, above, state] * work[INSIDE, sender, state]
                work[MESSAGE, sender, above] = message
                if parent != ROOT:
                    message *= work[INSIDE, parent, above]
                    work[INSIDE, parent, above] = message
                total += message
        if parent != ROOT:
            rescale = 1.0 / total
            for state in range(state_count):
                work[INSIDE, parent, state] *= rescale
        scale *= total
        if not _SMALLEST_SCALE < scale < 1.0 / _SMALLEST_SCALE:
            log_scale += math.log(scale)
            scale = 1.0

    for node in range(node_count):
        if reach[node] != BOTH_WAYS:
            continue
        parent = parents[node]
        for state in range(state_count):
            work[POSTERIOR, node, state] = 0.0
        for above in range(1 if parent == ROOT else state_count):
            outside = (1.0 if parent == ROOT else work[POSTERIOR, parent, above]) / work[MESSAGE, node, above]
            for state in range(state_count):
                work[POSTERIOR, node, state] += outside * transitions[node, above, state]
        for state in range(state_count):
            work[POSTERIOR, node, state] *= work[INSIDE, node, state]

    return log_scale + math.log(scale)
