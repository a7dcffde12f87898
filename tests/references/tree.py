"""Latent trees the slow and obvious way, by listing every joint state. A model is a dict of arrays."""

import itertools

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm


def make_model(parents, transitions, feature_parents, means, deviations, label_parents, label_tables):
    return {
        "parents": np.array(parents, np.int64),
        "transitions": np.array(transitions, float),
        "feature_parents": np.array(feature_parents, np.int64),
        "means": np.array(means, float),
        "precisions": np.array(deviations, float) ** -2,
        "log_peaks": norm.logpdf(0, scale=deviations),
        "label_parents": np.array(label_parents, np.int64),
        "label_tables": np.array(label_tables, float),
    }


def random_model(rng, parents, feature_count, label_count, state_count=3, level_count=4):
    """Leaves hang from random nodes, so some nodes have none."""
    return make_model(
        parents,
        rng.dirichlet(np.ones(state_count), (len(parents), state_count)),
        rng.integers(len(parents), size=feature_count),
        rng.normal(0, 1.5, (feature_count, state_count)),
        rng.uniform(0.4, 1.5, (feature_count, state_count)),
        rng.integers(len(parents), size=label_count),
        rng.dirichlet(np.ones(level_count), (label_count, state_count)),
    )


def sample(model, rng, rows):
    def draw(probabilities):
        return rng.multinomial(1, probabilities).argmax(axis=1)

    states = np.zeros((len(model["parents"]), rows), int)
    for node, parent in enumerate(model["parents"]):
        states[node] = draw(model["transitions"][node, states[parent] if parent >= 0 else np.zeros(rows, int)])
    features = [
        rng.normal(model["means"][leaf, states[node]], model["precisions"][leaf, states[node]] ** -0.5)
        for leaf, node in enumerate(model["feature_parents"])
    ]
    labels = [draw(model["label_tables"][leaf, states[node]]) for leaf, node in enumerate(model["label_parents"])]
    return np.column_stack(features), np.column_stack(labels).astype(float)


def hide(values, rng, share):
    return np.where(rng.random(values.shape) < share, np.nan, values)


def enumerate_states(model, features, labels):
    """Every joint state (S, H), its posterior in each row (N, S), and each row's log-likelihood (N,)."""
    node_count, state_count, _ = model["transitions"].shape
    states = np.array(list(itertools.product(range(state_count), repeat=node_count)))
    joint = np.zeros((len(features), len(states)))
    for node, parent in enumerate(model["parents"]):
        joint += np.log(model["transitions"][node, states[:, parent] if parent >= 0 else 0, states[:, node]])
    for leaf, node in enumerate(model["feature_parents"]):
        seen, state = ~np.isnan(features[:, leaf]), states[:, node]
        deviations = model["precisions"][leaf, state] ** -0.5
        joint[seen] += norm.logpdf(features[seen, leaf, None], model["means"][leaf, state], deviations)
    for leaf, node in enumerate(model["label_parents"]):
        seen = ~np.isnan(labels[:, leaf])
        joint[seen] += np.log(model["label_tables"][leaf, states[:, node]][:, labels[seen, leaf].astype(int)]).T
    likelihood = logsumexp(joint, axis=1)
    return states, np.exp(joint - likelihood[:, None]), likelihood


def posteriors(model, features, labels):
    """Posteriors of the nodes (N, H, K) and the labels (N, Q, L), and the log-likelihood (N,)."""
    states, weights, likelihood = enumerate_states(model, features, labels)
    _, state_count, level_count = model["label_tables"].shape
    nodes = np.einsum("ns,shk->nhk", weights, np.eye(state_count)[states])

    # A label's posterior is the likelihood with that level filled in, over the likelihood without.
    levels = np.zeros((*labels.shape, level_count))
    for leaf, level in itertools.product(range(labels.shape[1]), range(level_count)):
        filled = labels.copy()
        filled[:, leaf] = level
        possible = np.isnan(labels[:, leaf]) | (labels[:, leaf] == level)
        levels[possible, leaf, level] = np.exp((enumerate_states(model, features, filled)[2] - likelihood)[possible])
    return nodes, levels, likelihood


def em_step(model, features, labels, pseudo_count):
    """The textbook update, in which a leaf learns only from the rows that have it."""
    states, weights, _ = enumerate_states(model, features, labels)
    _, state_count, level_count = model["label_tables"].shape
    new = {name: array.copy() for name, array in model.items()}

    for node, parent in enumerate(model["parents"]):
        counts = np.full((state_count, state_count), pseudo_count / state_count)
        for joint_state, weight in zip(states, weights.sum(axis=0), strict=True):
            counts[joint_state[parent] if parent >= 0 else 0, joint_state[node]] += weight
        new["transitions"][node] = counts / counts.sum(axis=1, keepdims=True)

    for state in range(state_count):
        for leaf, node in enumerate(model["feature_parents"]):
            seen = ~np.isnan(features[:, leaf])
            values, share = features[seen, leaf], weights[seen][:, states[:, node] == state].sum(axis=1)
            mean = np.average(values, weights=share)
            variance = (share @ (values - mean) ** 2 + pseudo_count * values.var()) / (share.sum() + pseudo_count)
            new["means"][leaf, state], new["precisions"][leaf, state] = mean, 1 / variance
            new["log_peaks"][leaf, state] = norm.logpdf(0, scale=variance**0.5)
        for leaf, node in enumerate(model["label_parents"]):
            share = weights[:, states[:, node] == state].sum(axis=1)
            counts = np.array([share[labels[:, leaf] == level].sum() for level in range(level_count)])
            new["label_tables"][leaf, state] = (counts + pseudo_count / level_count) / (counts.sum() + pseudo_count)
    return new
