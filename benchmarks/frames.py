"""One frame at a time: `Analyzer.process` and MediaPipe take turns on the same frames, a second's worth each."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from time import perf_counter

import numpy as np

import liveau
from benchmarks.network import bare_network
from benchmarks.peer import Peer
from benchmarks.scenes import RATE, Sitter, scene
from liveau.pipeline.estimation import LiveEstimator
from liveau.pipeline.settings import Settings
from liveau.vision.convnet import ConvNet, read_layers
from liveau.vision.mesh import MESH_NETWORK
from liveau.vision.tracker import Tracker

# Size, faces, what happens, and the least ratio that is aimed at.
_SCENES = [
    ("480p", 1, "", 3.5), ("1080p", 1, "", 3), ("4K", 1, "", None), ("480p", 4, "", 3), ("1080p", 8, "", None),
    ("480p", 0, "", None), ("480p", 1, "covered", None), ("480p", 1, "cuts", None),
]  # fmt: skip


def take_turns(contenders, images, seconds):
    """Each contender's milliseconds and answers per frame. The first second, in which faces are found, is left out."""
    times, answers = defaultdict(list), defaultdict(list)
    for second in range(seconds + 1):
        block = list(enumerate(islice(images, RATE), second * RATE))
        for name, contender in contenders.items():
            for frame, image in block:
                began = perf_counter()
                answer = contender(image, frame / RATE)
                times[name].append(1000 * (perf_counter() - began))
                answers[name].append(answer)
    return [{name: np.array(values[RATE:]) for name, values in found.items()} for found in (times, answers)]


def against_mediapipe(sitters: Sequence[Sitter], task: Path, seconds: int) -> None:
    print("| Scene | liveau ms | p99 | p99 / median | MediaPipe ms | p99 | Times as fast | Target | Faces found |")
    print("|---" * 9 + "|")
    for size, faces, event, target in _SCENES:
        times, counts = defaultdict(list), defaultdict(list)
        for turn in range(len(sitters)):  # everyone sits in front once
            analyzer = liveau.Analyzer(max_faces=max(faces, 4))
            analyzer.warm_up()
            images = scene(
                [*sitters[turn:], *sitters[:turn]], size, faces, covered=event == "covered", cuts=event == "cuts"
            )
            with closing(Peer(task, max(faces, 1))) as peer:
                both = {"ours": lambda *frame, a=analyzer: len(a.process(*frame).faces), "peer": peer.count_faces}
                for totals, part in zip((times, counts), take_turns(both, images, seconds), strict=True):
                    for name in both:
                        totals[name].extend(part[name])
        ours, theirs = np.array(times["ours"]), np.array(times["peer"])
        slow, their_slow = np.percentile([ours, theirs], 99, axis=1)
        print(
            f"| {size}, {faces} face{'s' * (faces != 1)}{event and ', ' + event} | {ours.mean():.2f} | {slow:.1f} "
            f"| {slow / np.median(ours):.1f} | {theirs.mean():.2f} | {their_slow:.1f} "
            f"| {theirs.mean() / ours.mean():.2f} | {target or ''} "
            f"| {np.mean(counts['ours']):.2f} and {np.mean(counts['peer']):.2f} |",
            flush=True,
        )


def against_the_network(sitters: Sequence[Sitter], seconds: int) -> None:
    """The engine runs between the vision stage's frames, so its caches are as cold as in use."""
    analyzer, random = liveau.Analyzer(), np.random.default_rng(0)
    analyzer.warm_up()
    settings = Settings.load(None, "fused", None, 4)
    stages, description = read_layers(MESH_NETWORK)
    own = ConvNet(stages, description["inputs"])
    own.maps["picture"][1:-1, 1:-1] = random.random(3)

    def engine(masked):
        tracker, estimator = Tracker(4), LiveEstimator(settings)

        def run(image, time):
            faces = tracker.update(image, time)
            for face in faces if masked else ():  # all on one side of a random line, up to half of the points
                height = face.points[:, :2] @ random.normal(size=2)
                face.visible = height > np.quantile(height, random.uniform(0.05, 0.5))
            began = perf_counter()
            estimator.estimate(faces, time)
            return 1000 * (perf_counter() - began)

        return run

    contenders = {
        "bare": bare_network(),
        "published": bare_network(tuned=False),
        "own": lambda *_: [own.run(stage) for stage in range(len(stages))],
        "whole": lambda *frame: len(analyzer.process(*frame).faces),
        "clear": engine(False),
        "masked": engine(True),
    }
    times, answers = take_turns(contenders, scene(sitters, "480p"), seconds * len(sitters))
    bare, whole, clear, masked = (
        ms.mean() for ms in (times["bare"], times["whole"], answers["clear"], answers["masked"])
    )
    print("| Work | ms | Against | ms | Ratio | Target |\n" + "|---" * 6 + "|")
    for work, time, against, other, target in [
        ("The network in liveau's kernel", times["own"].mean(), "the bare landmark network", bare, ""),
        ("The network as published, on onnxruntime", times["published"].mean(), "the bare landmark network", bare, ""),
        ("`Analyzer.process`", whole, "the bare landmark network", bare, "at most 1.35"),
        ("Features, COR and LT", clear, "`Analyzer.process`", whole, "under 0.10"),
        ("The same with a new mask each frame", masked, "the bare landmark network", bare, "under 0.12"),
    ]:
        print(f"| {work} | {time:.3f} | {against} | {other:.2f} | {time / other:.3f} | {target} |")
