"""Fit COR-LIT and LT-all at DISFA's size, 130,000 frames of 12 AUs: time, memory, and how they grow with the rows.

    python -m benchmarks.fitting [--rows 32500 65000 130000]

The frames are simulated: 66 points, which the tree reads as 132 coordinates and COR as 20 principal components, as in
the papers. Every option is at its default. Each fit has a process of its own and one thread. Times are CPU time after
compilation; memory is the process's peak, data and libraries included. Accuracy is on 10,000 further frames.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

from liveau.engine import cor, tree
from liveau.training.cor import fit_cor
from liveau.training.metrics import icc
from liveau.training.tree import fit_tree

UNITS = 1, 2, 4, 5, 6, 9, 12, 15, 17, 20, 25, 26
EXPRESSIONS = (1, 2, 5, 26), (6, 12, 25), (4, 9, 17), (1, 4, 15, 17), (20, 25, 26)  # units that tend to come together
UNIT_COUNT, POINT_COUNT, COMPONENT_COUNT = len(UNITS), 66, 20
TEST_ROWS = 10_000


def simulate(rows):
    """Coordinates (rows, 132) and levels (rows, 12). The face is the same whatever the number of rows.

    Units are at rest in about 85% of frames. Each moves the points near it, identity and pose move them all smoothly,
    and the tracker adds noise.
    """
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (POINT_COUNT, 2))

    def fields(count, reach):
        distances = np.linalg.norm(points - points[random.choice(POINT_COUNT, count, replace=False), None], axis=2)
        directions = random.standard_normal((count, 1, 2))
        directions /= np.linalg.norm(directions, axis=2, keepdims=True)
        return (np.exp(-((distances / reach) ** 2))[..., None] * directions).reshape(count, -1)

    actions, nuisances = fields(UNIT_COUNT, 0.35), fields(20, 0.7)
    mixing = np.eye(UNIT_COUNT, UNIT_COUNT + len(EXPRESSIONS))
    for column, units in enumerate(EXPRESSIONS, UNIT_COUNT):
        mixing[np.isin(UNITS, units), column] = random.uniform(0.8, 2, len(units))
    drive = random.standard_normal((rows, mixing.shape[1])) @ mixing.T / np.linalg.norm(mixing, axis=1)
    intensities = np.clip(3.2 * (drive - 0.88), 0, 5)
    coordinates = intensities @ actions + 0.3 * random.standard_normal((rows, len(nuisances))) @ nuisances
    return coordinates + 0.1 * random.standard_normal(coordinates.shape), intensities.round()


def principal_components(coordinates, training_rows):
    return PCA(COMPONENT_COUNT, random_state=0).fit(coordinates[:training_rows]).transform(coordinates)


def measure(method, rows):
    threadpool_limits(1)
    features, labels = simulate(rows + TEST_ROWS)
    if method == "COR-LIT":
        features = principal_components(features, rows)
    fit = fit_cor if method == "COR-LIT" else fit_tree
    fit(features[:200, :2], labels[:200, [0, 1]])

    start = time.process_time()
    model = fit(features[:rows], labels[:rows])
    seconds = time.process_time() - start
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    unseen = np.ascontiguousarray(features[rows:])
    if method == "COR-LIT":
        size, intensity = f"{len(model.edges)} edges", cor.infer(model, unseen, np.zeros_like(unseen))[0]
    else:
        size, intensity = f"{len(model.parents)} hidden nodes", tree.infer(model, unseen)[0]
    linear = LinearRegression().fit(features[:rows], labels[:rows]).predict(unseen)
    scores = [f"{icc(labels[rows:], estimate).mean():.3f}" for estimate in (intensity, linear)]
    costs = f"{seconds:.1f}", f"{1e6 * seconds / rows:.0f}", f"{peak_bytes / 1e9:.2f}"
    return method, f"{rows:,}", *costs, size, *scores


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[32_500, 65_000, 130_000])
    sizes = parser.parse_args().rows
    header = "Fit", "Rows", "Seconds", "Microseconds per row", "Peak GB", "Model", "ICC(3,1)", "Least squares' ICC"
    print_row(*header)
    print_row(*["---"] * len(header))
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for method in "COR-LIT", "LT-all":
            for rows in sizes:
                print_row(*pool.submit(measure, method, rows).result())


if __name__ == "__main__":
    main()
