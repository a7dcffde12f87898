"""One frame at a time: `Analyzer.process` and MediaPipe take turns on the same frames, a second's worth each."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from itertools import islice, product
from pathlib import Path
from time import perf_counter, sleep

import cv2
import numpy as np

import liveau
from benchmarks.peer import Peer
from benchmarks.scenes import RATE, SIZES, Sitter, scene
from liveau.pipeline.estimation import LiveEstimator
from liveau.pipeline.settings import Settings
from liveau.pipeline.tracking import track_whole
from liveau.sources.files import read_raw_frames
from liveau.vision.convnet import ConvNet
from liveau.vision.tracker import Tracker

clock = perf_counter
# Size, faces, and what happens.
USUAL_SCENES = [("480p", 1, ""), ("1080p", 1, ""), ("480p", 4, ""), ("480p", 0, "busy"), ("480p", 1, "cuts")]
FURTHER_SCENES = [("4K", 1, ""), ("1080p", 8, ""), ("480p", 1, "covered"), ("1080p", 1, "cuts")]
PACED_SCENES = [("480p", 1, "paced"), ("480p", 0, "busy, paced"), ("480p", 1, "cuts, paced")]


def take_turns(contenders, images, seconds, *, paced=False):
    """Each contender's milliseconds and answers per frame. The first second, in which faces are found, is left out.

    If `paced`, frames come at a camera's rate, and the processor's caches cool down between them.
    """
    times, answers = defaultdict(list), defaultdict(list)
    for second in range(seconds + 1):
        block = list(enumerate(islice(images, RATE), second * RATE))
        for name, contender in contenders.items():
            for frame, image in block:
                if paced:
                    sleep(-perf_counter() % (1 / RATE))
                began = clock()
                answer = contender(image, frame / RATE)
                times[name].append(1000 * (clock() - began))
                answers[name].append(answer)
    return [{name: np.array(values[RATE:]) for name, values in found.items()} for found in (times, answers)]


def against_mediapipe(sitters: Sequence[Sitter], task: Path, seconds: int, scenes) -> None:
    print("| Scene | liveau ms | median | p99 | MediaPipe ms | p99 | Times as fast | Faces found |")
    print("|---" * 8 + "|")
    for size, faces, event in scenes:
        times, counts = defaultdict(list), defaultdict(list)
        for turn in range(len(sitters)):  # everyone sits in front once
            analyzer = liveau.Analyzer(max_faces=max(faces, 4))
            analyzer.warm_up()
            happening = {name: name in event for name in ("covered", "cuts", "busy")}
            images = scene([*sitters[turn:], *sitters[:turn]], size, faces, **happening)
            with closing(Peer(task, max(faces, 1))) as peer:
                both = {"ours": lambda *frame, a=analyzer: len(a.process(*frame).faces), "peer": peer.count_faces}
                for totals, part in zip(
                    (times, counts), take_turns(both, images, seconds, paced="paced" in event), strict=True
                ):
                    for name in both:
                        totals[name].extend(part[name])
        ours, theirs = np.array(times["ours"]), np.array(times["peer"])
        slow, their_slow = np.percentile([ours, theirs], 99, axis=1)
        print(
            f"| {size}, {faces} face{'s' * (faces != 1)}{event and ', ' + event} | {ours.mean():.2f} "
            f"| {np.median(ours):.2f} | {slow:.1f} | {theirs.mean():.2f} | {their_slow:.1f} "
            f"| {theirs.mean() / ours.mean():.1f} "
            f"| {np.mean(counts['ours']):.2f} and {np.mean(counts['peer']):.2f} |",
            flush=True,
        )


def stages(sitters: Sequence[Sitter], seconds: int) -> None:
    """The parts of `Analyzer.process`, each timed between the others, so that its caches are as cold as in use."""
    spent, random, run_network = defaultdict(list), np.random.default_rng(0), ConvNet.run

    def timed(name, function, *arguments):
        began = clock()
        result = function(*arguments)
        spent[name].append(1000 * (clock() - began))
        return result

    liveau.Analyzer().warm_up()
    frames = RATE * seconds * len(sitters)
    print("| Scene | Networks ms | Rest of vision | Features, COR and tree | Their share |\n" + "|---" * 5 + "|")
    for name, masked in ("480p, one face", False), ("The same with up to half the face newly hidden each frame", True):
        tracker, estimator = Tracker(4), LiveEstimator(Settings.load(None, "fused", None, 4))
        ConvNet.run = lambda *arguments: timed("networks", run_network, *arguments)
        totals = []
        for frame, image in enumerate(islice(scene(sitters, "480p"), RATE + frames)):
            spent.clear()
            faces = timed("vision", tracker.update, image, frame / RATE)
            for face in faces if masked else ():  # all on one side of a random line
                height = face.points[:, :2] @ random.normal(size=2)
                face.visible = height > np.quantile(height, random.uniform(0.05, 0.5))
            timed("engine", estimator.estimate, faces, frame / RATE)
            totals.append([sum(spent[part]) for part in ("networks", "vision", "engine")])
        ConvNet.run = run_network
        networks, vision, engine = np.median(totals[RATE:], axis=0)
        print(
            f"| {name} | {networks:.2f} | {vision - networks:.2f} | {engine:.2f} | {engine / (vision + engine):.0%} |"
        )


def jitter(sitters: Sequence[Sitter], seconds: int) -> None:
    """How much the results vary in stills from each clip, which only a sensor's noise changes. The median still."""
    random, spreads = np.random.default_rng(0), []
    for sitter, frame in product(sitters, range(0, 60, 10)):
        analyzer, still = liveau.Analyzer(), sitter.picture(frame, *SIZES["480p"])
        noisy = (cv2.add(still, random.normal(0, 3, still.shape), dtype=cv2.CV_8U) for _ in range(RATE * (seconds + 1)))
        faces = [analyzer.process(image, number / RATE).faces[0] for number, image in enumerate(noisy)][RATE:]
        parts = zip(
            *((face.landmarks.points[:, :2], face.values[0], face.landmarks.pose) for face in faces), strict=True
        )
        spreads.append([np.std(part, axis=0).mean() for part in parts])
    print("| Standard deviation of | Landmarks, pixels | Intensities | Pose, degrees |\n" + "|---" * 4 + "|")
    print("| A still face | {:.4f} | {:.5f} | {:.4f} |".format(*np.median(spreads, axis=0)))


def photos(sitters: Sequence[Sitter], task: Path, folder: Path) -> None:
    """From a JPEG file to its faces, each photo searched afresh. liveau's second pass is in the `outputs` part."""
    print("| Photo | liveau ms | MediaPipe ms | Ratio | Faces found |\n" + "|---" * 5 + "|")
    for name, faces in ("1080p portrait", 1), ("1080p, eight people", 8):
        paths = [folder / f"{number}.jpg" for number in range(20)]
        for path, image in zip(paths, islice(scene(sitters, "1080p", faces, cuts=True), 0, None, 6), strict=False):
            cv2.imwrite(str(path), image)
        with closing(Peer(task, faces, video=False)) as peer:
            both = {
                "ours": lambda path, _: int((track_whole(read_raw_frames(path))["track"] >= 0).sum()),
                "peer": lambda path, _: peer.count_faces(cv2.imread(str(path))),
            }
            times, counts = take_turns(both, iter(paths * 3), 1)
        ours, theirs = times["ours"].mean(), times["peer"].mean()
        found = f"{counts['ours'].mean():.1f} and {counts['peer'].mean():.1f}"
        print(f"| {name} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.1f} | {found} |", flush=True)
