"""The engine side by side with its peers: COR's decoding, and Latent Tree inference.

    python -m benchmarks.engine [--frames 1000]

Models are fitted to the simulated frames of benchmarks/fitting.py. Contestants take turns, with one frame per call and
one thread, and are timed in CPU time, the clock's own cost included.

COR (12 AUs, 6 levels) meets AD3, the paper's decoder, and toulbar2. liveau starts from the features and builds its own
tables; the peers are handed finished ones. A frame is exact if no contestant scored higher.

The tree (132 + 12 leaves, K = 10) runs after the landmark network in every frame, as it does in use, so on cold caches.

toulbar2 comes with the test extra. AD3 is left out unless installed, and `pip install ad3` fails on Python 3.11 and
later. It builds once its C++ is regenerated:

    pip install cython setuptools wheel
    pip download --no-deps --no-binary :all: --no-build-isolation ad3 && tar xzf ad3-2.2.1.tar.gz && cd ad3-2.2.1
    cython --cplus -2 -I python/ad3 python/ad3/{base,factor_graph,extensions}.pyx
    pip install --no-build-isolation --no-deps .
"""

import argparse
import time
from importlib.util import find_spec

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.fitting import principal_components, print_row, simulate
from liveau.engine import cor, tree
from liveau.files import DEMO_CLIP
from liveau.sources.files import read_frames
from liveau.training.cor import fit_cor
from liveau.training.tree import fit_tree
from liveau.vision.mesh import Mesh
from liveau.vision.window import Window
from tests.references import cor as reference

TRAINING_ROWS = 4000
DECODER_TURN = 50  # frames
SAME_SCORE = 1e-6


def take_turns(contestants, frame_count, turn):
    """For each function of a frame's number: its microseconds and its answers, frame by frame."""
    times, answers = {name: [] for name in contestants}, {name: [] for name in contestants}
    for run in contestants.values():
        run(0)
    for first in range(0, frame_count, turn):
        for name, run in contestants.items():
            for frame in range(first, min(first + turn, frame_count)):
                start = time.thread_time_ns()
                answer = run(frame)
                times[name].append((time.thread_time_ns() - start) / 1000)
                answers[name].append(answer)
    return times, answers


def print_times(work, name, times, *verdicts):
    print_row(work, name, f"{np.mean(times):.1f}", f"{np.percentile(times, 99):.1f}", *verdicts)


def peer_decoders(unary, pair, edges):
    peers = {"toulbar2": lambda frame: reference.toulbar2(unary[frame], pair[frame], edges)}
    if find_spec("ad3"):
        from ad3 import general_graph

        def ad3(frame, exact):
            return general_graph(unary[frame], edges, pair[frame], verbose=0, n_iterations=4000, exact=exact)[0]

        peers["AD3, relaxed and rounded"] = lambda frame: ad3(frame, exact=False).argmax(axis=1)
        peers["AD3, exact"] = lambda frame: ad3(frame, exact=True).argmax(axis=1)
    return peers


def compare_decoders(features, labels, variant):
    model = fit_cor(features[:TRAINING_ROWS], labels[:TRAINING_ROWS], variant=variant)
    features = np.ascontiguousarray(features[TRAINING_ROWS:])
    marginals = cor.distributions(cor.without_edges(model), features, np.zeros_like(features))
    smallest = np.finfo(float).tiny
    unary = np.log(marginals.clip(smallest))
    pair = model.gamma * np.log(cor.joint_tables(model, marginals).clip(smallest))

    frames, no_variance = list(features[:, None]), np.zeros_like(features[:1])
    contestants = {
        "liveau": lambda frame: cor.decode(model, frames[frame], no_variance)[0],
        "liveau, intensities too": lambda frame: cor.infer(model, frames[frame], no_variance)[2],
    }
    times, answers = take_turns(contestants | peer_decoders(unary, pair, model.edges), len(frames), DECODER_TURN)
    scores = {
        name: [reference.total_score(unary[i], pair[i], model.edges, levels.ravel()) for i, levels in enumerate(found)]
        for name, found in answers.items()
    }
    best = np.max(list(scores.values()), axis=0)
    for name, own in times.items():
        ratio = "" if name.startswith("liveau") else f"{np.mean(own) / np.mean(times['liveau']):.1f} times as fast"
        exact = f"{np.sum(best - scores[name] < SAME_SCORE)} of {len(best)}"
        print_times(f"COR decoding, {len(model.edges)} edges", name, own, ratio, exact)


def compare_tree(coordinates, labels):
    model = fit_tree(coordinates[:TRAINING_ROWS], labels[:TRAINING_ROWS])
    frames = list(coordinates[TRAINING_ROWS:, None])
    mesh, picture = Mesh(), next(read_frames(DEMO_CLIP)).image
    contestants = {
        "landmark network": lambda _: mesh.fit(picture, Window(320, 240, 380, 0)),
        "liveau": lambda frame: tree.infer(model, frames[frame]),
    }
    times, _ = take_turns(contestants, len(frames), turn=1)
    share = np.mean(times["liveau"]) / np.mean(times["landmark network"])
    work = f"LT inference, {len(model.parents)} hidden nodes"
    print_times(work, "liveau", times["liveau"], "", "")
    print_times(work, "landmark network", times["landmark network"], f"{share:.2%} of its time", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=1000)
    coordinates, labels = simulate(TRAINING_ROWS + parser.parse_args().frames)
    threadpool_limits(1)
    if not find_spec("ad3"):
        print("AD3 is not installed: --help says how to build it.\n")
    header = "Work", "Contestant", "Mean, microseconds", "99th percentile", "liveau against it", "Exact frames"
    print_row(*header)
    print_row(*["---"] * len(header))
    for variant in "lit", "full":
        compare_decoders(principal_components(coordinates, TRAINING_ROWS), labels, variant)
    compare_tree(coordinates, labels)


if __name__ == "__main__":
    main()
