"""Measure how well face numbers follow people: `python -m tools.identity_trials DATA`.

The trials use the real clips, the portraits that the descriptor was not trained on, and the test split of the everyday
faces. `--training` takes the other portraits and faces instead, for choosing thresholds.
"""

import argparse
import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, permutations
from pathlib import Path

import cv2
import numpy as np

import liveau
from liveau.pipeline.estimation import Neutrals
from liveau.pipeline.tracking import track_whole
from liveau.records import NO_FACE, Frame, Image, Track, track_of_points
from liveau.sources.files import read_frames
from liveau.vision.tracker import Tracker

SIZE, FACE_WIDTH, RATE, AWAY = 320, 130, 25, 65.0  # pixels, pixels, frames a second, seconds
SOLO_CLIPS = "grid_*", "intel_sign_*", "intel_smile*", "intel_head_turn*", "pyfeat_smile*"
Clip = list[Image]


class Studio:
    """Shows faces in one place, with a camera's shake and noise."""

    def __init__(self) -> None:
        self.random, self._tracker = np.random.default_rng(0), Tracker(2)
        self._noise = self.random.integers(0, 5, (7, SIZE, SIZE, 3), np.uint8)

    def framed(self, images: Sequence[Image]) -> Clip:
        """Cut so that the first picture's face is in the middle, at the usual size."""
        x, y, width, height = self.track([images[0]])["box"][0]
        zoom = min(FACE_WIDTH / width, 1.6)
        small = [cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA) for image in images]
        centre = zoom * (x + width / 2), zoom * (y + height / 2)
        return [cv2.getRectSubPix(image, (SIZE, SIZE), centre) for image in small]

    def filmed(self, clip: Clip, count: int) -> Clip:
        frames = []
        for number in range(count):
            shake = np.eye(2, 3) + self.random.normal(0, 0.5, (2, 3)) * [0, 0, 1]
            image = cv2.warpAffine(clip[number % len(clip)], shake, (SIZE, SIZE), borderMode=cv2.BORDER_REPLICATE)
            frames.append(cv2.add(image, self._noise[number % len(self._noise)]))
        return frames

    def relit(self, clip: Clip) -> Clip:
        """Under another lamp: brighter or dimmer, tinted, and from one side."""
        slope = np.linspace(-1, 1, SIZE)[:, None] * self.random.uniform(-0.5, 0.5)
        gain = self.random.uniform(0.5, 1.2) * self.random.uniform(0.85, 1.15, 3) * (1 + slope)
        return [(image * gain).clip(0, 255).astype(np.uint8) for image in clip]

    def moved(self, clip: Clip) -> Clip:
        """Elsewhere, at another size and tilt."""
        turn = cv2.getRotationMatrix2D(
            (SIZE / 2, SIZE / 2), self.random.uniform(-15, 15), self.random.uniform(0.7, 1.1)
        )
        turn[:, 2] += self.random.uniform(-40, 40, 2)
        return [cv2.warpAffine(image, turn, (SIZE, SIZE), borderMode=cv2.BORDER_REPLICATE) for image in clip]

    def track(self, images: Clip, after_a_minute: Sequence[Image] = ()) -> Track:
        timed = [(image, n / RATE) for n, image in enumerate(images)]
        if after_a_minute:
            timed += [(np.full_like(images[0], 128), len(images) / RATE + second) for second in (0, AWAY - 0.04)]
            timed += [(image, (len(images) + n) / RATE + AWAY) for n, image in enumerate(after_a_minute)]
        self._tracker.reset()
        return track_whole((Frame(image, n, time) for n, (image, time) in enumerate(timed)), self._tracker)


def numbers(track: Track) -> list[int]:
    """The face numbers in the order in which they take turns."""
    seen = track["track"][track["track"] != NO_FACE]
    return seen[np.diff(seen, prepend=-1) != 0].tolist()


def take_turns(studio: Studio, pairs: Iterable[tuple[Clip, Clip]], count: int) -> Iterator[bool]:
    for first, second in pairs:
        shown = studio.filmed(first, count) + studio.filmed(second, count) + studio.filmed(first[::-1], count)
        yield numbers(studio.track(shown)) == [0, 1, 0]


def stay_one(studio: Studio, people: Iterable[tuple[Clip, Clip]], rounds: int) -> Iterator[bool]:
    """The light changes during the first clip. The second comes a minute later, elsewhere and under a third light."""
    for first, second in people:
        for _ in range(rounds):
            shown = studio.filmed(first, max(len(first), 12))
            shown[len(shown) // 2 :] = studio.relit(shown[len(shown) // 2 :])
            later = studio.relit(studio.moved(studio.filmed(second, max(len(second), 8))))
            yield numbers(studio.track(shown, later)) == [0]


def neutral_applied(given: Sequence[Track], shown: Sequence[Track]) -> np.ndarray:
    """For each given face and each recording, whether it is applied."""
    model, applied = liveau.load_model(), np.zeros((len(given), len(shown)), bool)
    for row, rows in enumerate(given):
        neutral = model.given_neutral(rows)
        for column, track in enumerate(shown):
            neutrals = Neutrals(model.transform, neutral)
            neutrals.learn(track)
            applied[row, column] = neutrals.of(0) is neutral
    return applied


def report(title: str, outcomes: Iterable[bool]) -> None:
    passed = list(outcomes)
    print(f"| {title} | {sum(passed)} of {len(passed)} | {np.mean(passed):.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--training", action="store_true")
    options = parser.parse_args()
    data, studio = options.data, Studio()

    def photo(path: Path) -> Clip:
        return studio.framed([frame.image for frame in read_frames(path)])

    with (data / "portraits" / "people.csv").open() as file:
        names = [row["person"] for row in csv.DictReader(file)][int(options.training) :: 4]
    with (data / "faces" / "codes.csv").open() as file:
        split = "train" if options.training else "test"
        files = [row["file"] for row in csv.DictReader(file) if (row["split"], row["at_rest_frontal"]) == (split, "1")]
    resting = {name: photo(data / "portraits" / "neutral" / f"{name}.jpg") for name in names}
    smiling = {n: photo(path) for n in names if (path := data / "portraits" / "smiling" / f"{n}.jpg").exists()}
    everyday = [photo(data / "faces" / name) for name in files[:20]]
    paths = [path for pattern in SOLO_CLIPS for path in sorted((data / "clips").glob(pattern))]
    clips = [photo(path) for path in paths]
    speakers = [clip for path, clip in zip(paths, clips, strict=True) if path.name.startswith("grid")]

    print("| Trial | Right | Share |\n|---|---|---|")
    report("A, B, A in one place: GRID speakers", take_turns(studio, permutations(speakers, 2), 15))
    report("A, B, A in one place: portraits", take_turns(studio, combinations(resting.values(), 2), 5))
    report("A, B, A in one place: everyday faces", take_turns(studio, combinations(everyday, 2), 5))
    in_turn = studio.track([image for clip in resting.values() for image in studio.filmed(clip, 5)])
    report("Portraits in turn that get a number of their own", np.arange(len(resting)) < len(set(numbers(in_turn))))
    halves = [(clip[: len(clip) // 2], clip[len(clip) // 2 :]) for clip in clips]
    report("One person, new light and a minute away: clips", stay_one(studio, halves, 4))
    report("The same, back with a smile: portraits", stay_one(studio, ((resting[n], smiling[n]) for n in smiling), 3))

    given = [studio.track(resting[name]) for name in smiling]
    shown = [studio.track(studio.relit(studio.moved(studio.filmed(clip, 3)))) for clip in smiling.values()]
    bare = [track_of_points(rows["points"], rows["visible"]) for rows in given]
    for kind, faces in ("neutral photo", given), ("profile from 0.1.0", bare):
        applied = neutral_applied(faces, shown)
        report(f"A {kind} is applied to its person's smile in new light", applied.diagonal())
        report(f"A {kind} is kept from a stranger", ~applied[~np.eye(len(applied), dtype=bool)])


if __name__ == "__main__":
    main()
