"""The tree run backwards: features and labels that would go with some evidence (Sec. 5.6)."""

import numpy as np

from liveau.compiled import kernel
from liveau.engine.tree.inference import checked_evidence, posteriors
from liveau.engine.tree.messages import INSIDE, MAX_FEATURE, MESSAGE, UNCODED, UPWARD, pass_messages
from liveau.engine.tree.parameters import ROOT, TreeParameters
from liveau.records import Floats, Integers


def expected_features(parameters: TreeParameters, features: Floats, labels: Floats | None = None) -> Floats:
    """`features` (N, D) with each missing one at its mean, given the others and any known `labels` (N, Q)."""
    nodes = posteriors(parameters, features, labels).nodes
    return _completed(features, np.einsum("ndk,dk->nd", nodes[:, parameters.feature_parents], parameters.means))


def sample(
    parameters: TreeParameters, features: Floats, labels: Floats | None, random: np.random.Generator
) -> tuple[Floats, Integers]:
    """`features` (N, D) and `labels` (N, Q), with all that a row lacks drawn jointly, given the rest of that row."""
    features, codes = checked_evidence(parameters, features, labels)
    node_count, state_count, _ = parameters.transitions.shape
    states = np.empty((len(features), node_count), np.int64)
    reach, work = np.full(node_count, UPWARD, np.int64), np.empty((3, node_count, state_count))
    _draw_states(parameters, features, codes, reach, work, random.random(states.shape), states)

    gaussians = np.arange(features.shape[1]), states[:, parameters.feature_parents]
    drawn = random.normal(parameters.means[gaussians], parameters.precisions[gaussians] ** -0.5)
    below = parameters.label_tables.cumsum(axis=2)[np.arange(codes.shape[1]), states[:, parameters.label_parents], :-1]
    levels = (below <= random.random((*codes.shape, 1))).sum(axis=2)
    return _completed(features, drawn), np.where(codes == UNCODED, levels, codes)


def _completed(features: Floats, fillers: Floats) -> Floats:
    return np.where(np.abs(features) <= MAX_FEATURE, features, fillers)


@kernel
def _draw_states(
    tree: TreeParameters,
    features: Floats,
    codes: Integers,
    reach: Integers,
    work: Floats,
    uniforms: Floats,
    states: Integers,
) -> None:
    """Pass upward, then draw each node in proportion to p(state | parent's state) p(leaves below | state)."""
    parents, transitions = tree.parents, tree.transitions
    node_count, state_count, _ = transitions.shape
    for row in range(len(features)):
        pass_messages(tree, features, codes, row, reach, work)
        for node in range(node_count):
            above = 0 if parents[node] == ROOT else states[row, parents[node]]
            remaining = uniforms[row, node] * work[MESSAGE, node, above]
            for state in range(state_count):
                weight = transitions[node, above, state] * work[INSIDE, node, state]
                if weight > 0.0:  # whatever the rounding, an impossible state is never drawn
                    states[row, node] = state
                    remaining -= weight
                    if remaining < 0.0:
                        break
