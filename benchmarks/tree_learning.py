"""Time Latent Tree learning and inference on simulated faces, and compare its accuracy with a linear regressor's.

    OMP_NUM_THREADS=1 python benchmarks/tree_learning.py [landmarks] [evidence]

`landmarks` has the paper's size: 132 coordinates, 12 labels, 4,000 rows. `evidence` has two noisy readings of each
unit: 40 features, 21 labels, 40,000 rows. All times are CPU time of this process, after compilation.
"""

import argparse
import time

import numpy as np

from liveau.engine.tree import infer
from liveau.training.tree import fit_tree, unconnected_labels

TEST_ROWS = 10_000


def simulate_intensities(rng, rows, units):
    """Continuous intensities, about 85% of them at rest, with units that come in co-occurring groups."""
    groups = rng.standard_normal((rows, 6))[:, np.arange(units) % 6]
    loading = rng.uniform(0.3, 0.85, units)
    drive = loading * groups + np.sqrt(1 - loading**2) * rng.standard_normal((rows, units))
    return np.clip(3.2 * (drive - 0.88), 0, 5)


def simulate_landmarks(rng, rows):
    """66 points, moved locally by 12 units and smoothly by identity and pose, with tracking noise."""
    intensities = simulate_intensities(rng, rows, 12)
    points = rng.uniform(-1, 1, (66, 2))

    def fields(count, reach):
        distances = np.linalg.norm(points - points[rng.choice(66, count, replace=False), None], axis=2)
        directions = rng.standard_normal((count, 1, 2))
        directions /= np.linalg.norm(directions, axis=2, keepdims=True)
        return (np.exp(-((distances / reach) ** 2))[..., None] * directions).reshape(count, -1)

    features = intensities @ fields(12, 0.35) + 0.3 * rng.standard_normal((rows, 20)) @ fields(20, 0.7)
    return features + 0.1 * rng.standard_normal(features.shape), intensities.round()


def simulate_evidence(rng, rows):
    """A left and a right reading of 20 of 21 units. Noise is shared by both sides and grows with the intensity."""
    intensities = simulate_intensities(rng, rows, 21)
    seen = intensities[:, :20, None]
    shared = rng.standard_t(5, (rows, 20, 1)) + 0.5 * rng.standard_normal((rows, 1, 1))
    noise = 0.55 * shared + 0.7 * rng.standard_normal((rows, 20, 2))
    features = seen + noise * (0.15 + 0.75 * np.sqrt(seen))
    features[rng.random(rows) < 0.1, :, 0] = np.nan
    features[rng.random(rows) < 0.1, :, 1] = np.nan
    return features.reshape(rows, -1), intensities.round()


def linear_prediction(features, labels, unseen):
    """Least squares, fitted anew for each pattern of missing features."""
    prediction = np.empty((len(unseen), labels.shape[1]))
    for pattern in np.unique(~np.isnan(unseen), axis=0):
        usable = ~np.isnan(features[:, pattern]).any(axis=1)
        design = np.c_[features[usable][:, pattern], np.ones(usable.sum())]
        weights = np.linalg.lstsq(design, labels[usable])[0]
        rows = (np.isnan(unseen) != pattern).all(axis=1)
        prediction[rows] = unseen[rows][:, pattern] @ weights[:-1] + weights[-1]
    return prediction


def mean_icc(truth, prediction):
    covariance = ((truth - truth.mean(axis=0)) * (prediction - prediction.mean(axis=0))).mean(axis=0)
    return (2 * covariance / (truth.var(axis=0) + prediction.var(axis=0))).mean()


def measure(simulate, rows):
    features, labels = simulate(np.random.default_rng(0), rows + TEST_ROWS)
    unseen, truth, features, labels = features[rows:], labels[rows:], features[:rows], labels[:rows]
    infer(fit_tree(features[:50, :2], labels[:50, :1]), unseen[:1, :2])

    start = time.process_time()
    tree = fit_tree(features, labels)
    print(
        f"  learning {features.shape[1]} + {labels.shape[1]} leaves, {rows} rows: {time.process_time() - start:.1f} s"
    )
    print(f"  {len(tree.parents)} hidden nodes, unconnected labels: {unconnected_labels(tree)}")

    frames = list(unseen[:, None])
    start = time.process_time()
    for frame in frames:
        infer(tree, frame)
    middle = time.process_time()
    intensity, _, _ = infer(tree, unseen)
    alone, batched = 1e6 * (middle - start) / TEST_ROWS, 1e6 * (time.process_time() - middle) / TEST_ROWS
    print(f"  inference per row: {alone:.1f} microseconds alone, {batched:.1f} in a batch")
    linear = linear_prediction(features, labels, unseen)
    print(f"  held-out ICC(3,1): tree {mean_icc(truth, intensity):.3f}, linear {mean_icc(truth, linear):.3f}")


def main():
    cases = {"landmarks": (simulate_landmarks, 4000), "evidence": (simulate_evidence, 40_000)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", help="default: both")
    for name in parser.parse_args().cases or cases:
        if name not in cases:
            parser.error(f"no case is called {name}")
        print(name)
        measure(*cases[name])


if __name__ == "__main__":
    main()
