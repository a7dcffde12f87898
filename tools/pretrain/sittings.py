"""Training pictures, in sittings: one person, one way of moving and one camera, at unrelated moments."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.records import Floats
from tools.faces import occluders
from tools.faces.actor import GAP_AT_LEVEL_5, UNITS, Actor, Expression, gesture_shapes
from tools.faces.camera import Sensor, Shot
from tools.faces.head import Head
from tools.faces.portraits import Person, PortraitReader
from tools.faces.puppet import Picture, Puppet
from tools.faces.relief import Relief
from tools.faces.repertoire import Repertoire, add_speech, glance, pose_event
from tools.faces.rigs import PUBLISHED_RIGS, Rigs

FRAMES_PER_SITTING = 16
# Where a sitting's movements come from. Its index here is stored with it.
ORIGINS = (("ict",), ("rocketbox",), PUBLISHED_RIGS, ())
REAL_PHOTOS = ORIGINS.index(())
_ORIGIN_SHARES = (0.27, 0.22, 0.39, 0.12)
_CANVAS = 224
_CHEEKS_AND_FOREHEAD = [50, 280, 151]
_CORNER_TRAVEL_AT_LEVEL_5 = 1.0  # cm that the landmarks move, up and outwards


class Moment(NamedTuple):
    """Each AU's intensity lies between `low` and `high`. They differ where a label is only partly known."""

    picture: Picture
    low: Floats
    high: Floats


class Series(NamedTuple):
    """A batch of sittings per person. `worn_share` of them keep one half of the face covered throughout."""

    name: str
    sittings: int
    enlargement: float
    worn_share: float
    poor: bool = False  # too poor a picture to learn expressions from, but it must not pass for a covered face


SERIES = Series("webcam", 112, 1.0, 0.0), Series("close", 36, 1.35, 0.6), Series("distant", 8, 1.0, 0.0, poor=True)


@dataclass
class Likeness:
    """One person, as photographed or mirrored."""

    puppet: Puppet
    neutral: Relief
    smiling: Relief | None


class Studio:
    def __init__(self, data: Path) -> None:
        self.head = Head(data)
        self.rigs = Rigs(self.head)
        self.gestures = gesture_shapes(self.head)
        self._repertoire = Repertoire(data)
        self._reader = PortraitReader()

    def likeness(self, person: Person, *, mirrored: bool) -> Likeness:
        portrait = self._reader.read(person.neutral, mirrored=mirrored)
        smiling = Relief(self._reader.read(person.smiling, mirrored=mirrored)) if person.smiling else None
        return Likeness(Puppet(self.head, portrait), Relief(portrait), smiling)

    def sitting(
        self, likeness: Likeness, series: Series, occluded_share: float, random: np.random.Generator
    ) -> tuple[int, list[tuple[Moment, np.ndarray | None]]]:
        """The origin, and each moment with a map of how hidden its pixels are, if any is."""
        origin = int(random.choice(len(ORIGINS), p=_ORIGIN_SHARES))
        if origin == REAL_PHOTOS:
            moments = _photographed(likeness, series, random)
        else:
            actor = Actor(likeness.puppet.relative(random), self.rigs.varied(ORIGINS[origin], random), self.gestures)
            moments = (
                _performed(actor, *both) for both in zip(self._script(random), _shots(random, series, 1), strict=True)
            )
        wardrobe = occluders.Wardrobe(likeness.puppet.colour_at(_CHEEKS_AND_FOREHEAD), likeness.puppet.texture)
        glasses = occluders.glasses(random, wardrobe) if random.random() < (0.35 if series.poor else 0.2) else None
        makers, shares, strays = zip(*occluders.TRAINING_KINDS, strict=True)
        sensor, recorded, sprite, stray = Sensor(random, poor=series.poor), [], None, 0.0
        worn = occluders.worn(random, wardrobe) if series.worn_share and random.random() < series.worn_share else None
        for moment in moments:
            cover = None
            if glasses:
                occluders.place(moment.picture, glasses)
            if worn:
                cover = occluders.place(moment.picture, worn)
            elif random.random() < occluded_share:
                if sprite is None or random.random() < 0.5:
                    kind = random.choice(len(makers), p=shares)
                    sprite, stray = makers[kind](random, wardrobe), strays[kind]
                across, down, turn = random.normal(0, stray, 3).tolist()
                cover = occluders.place(moment.picture, sprite, (across, down), 8 * turn)
            moment.picture.image[:] = sensor.record(moment.picture.image, random)
            recorded.append((moment, cover))
        return origin, recorded

    def _script(self, random: np.random.Generator) -> Iterator[Expression]:
        """Most sittings vary freely. Some hold an expression throughout, and in some little or nothing happens."""
        kind = random.random()
        held = self._repertoire.event(random) if kind < 0.22 else {}
        if kind < 0.06:
            held = {12: random.uniform(1.5, 5), 6: random.uniform(0, 4), 25: random.uniform(0, 5)}
        busy = 0.0 if 0.03 < kind < 0.13 or kind > 0.9 else 0.78
        talkative = random.choice([0.0, 0.1, 0.6], p=[0.5, 0.3, 0.2] if busy else [0.5, 0.0, 0.5])
        restlessness = random.uniform(0, 1.3)
        for _ in range(FRAMES_PER_SITTING):
            speaking = random.random() < talkative
            peaks = self._repertoire.event(random, 5.5) if random.random() < busy else {}
            strength = min(random.uniform(0.1, 2.2), 1)  # onsets and offsets, then the apex
            peaks = {unit: peak * strength for unit, peak in peaks.items() if not speaking or unit < 13 or unit == 43}
            expression = pose_event(peaks | {unit: peak * random.uniform(0.85, 1.1) for unit, peak in held.items()})
            expression.gaze = glance(random, restlessness)
            if speaking:
                add_speech(expression, random)
            if random.random() < 0.03:
                expression.levels[43] = random.uniform(2, 7)
            yield expression


@cache
def open_studio(data: Path) -> Studio:
    """One per process."""
    return Studio(data)


def _shots(random: np.random.Generator, series: Series, freedom: float) -> Iterator[Shot]:
    """`freedom` scales how far the head turns."""
    distance = float(np.exp(random.uniform(np.log(35), np.log(400))))
    usual, sway = random.normal(0, [9, 10, 3]), random.uniform(0.15, 1.6) * np.array([7, 13, 3])
    light = random.normal(0, random.uniform(0, 0.35), 2)
    zoom = random.uniform(7.8, 8.8) * (1 - 5 / distance) * series.enlargement
    side = round(_CANVAS * series.enlargement)
    for _ in range(FRAMES_PER_SITTING):
        pitch, yaw, roll = (freedom * np.clip(usual + random.normal(0, sway), [-35, -50, -15], [35, 50, 15])).tolist()
        yield Shot(side, side, zoom, distance, pitch, yaw, roll, (light[0], light[1]))


def _performed(actor: Actor, expression: Expression, shot: Shot) -> Moment:
    picture, labels = actor.perform(expression, shot)
    high = labels.copy()
    if "sideways" in expression.gestures:  # speech rounds, presses and lowers the lips much as these AUs do
        high[[UNITS.index(unit) for unit in (16, 18, 23, 24, 28)]] += 1.0
    return Moment(picture, labels, high)


def _photographed(likeness: Likeness, series: Series, random: np.random.Generator) -> Iterator[Moment]:
    waves = random.normal(0, [0.3, 0.35, 0.09, 0.09], (6, 4)) * [1, 1, *[random.random()] * 2]
    smiling_share = random.choice([0.0, 0.5, 0.85, 1.0], p=[0.15, 0.45, 0.2, 0.2])
    for shot in _shots(random, series, 0.45):
        if likeness.smiling and random.random() < smiling_share:
            yield Moment(likeness.smiling.draw(shot, waves), *smile_labels(likeness.neutral, likeness.smiling))
        else:
            yield Moment(likeness.neutral.draw(shot, waves), np.zeros(len(UNITS)), np.zeros(len(UNITS)))


def smile_labels(neutral: Relief, smiling: Relief) -> tuple[Floats, Floats]:
    """Model-labelled bounds: AU12 and AU25 from how far the lips moved, loose ones for what may come with a smile."""
    moved = smiling.centimetres - neutral.centimetres
    outwards, upwards = (moved[291, 0] - moved[61, 0]) / 2, -(moved[291, 1] + moved[61, 1]) / 2
    smile = 5 * (outwards + upwards) / np.sqrt(2) / _CORNER_TRAVEL_AT_LEVEL_5
    parted = 5 * (moved[14, 1] - moved[13, 1]) / GAP_AT_LEVEL_5
    bounds = {
        6: (0.5 * (smile - 1.5), smile), 7: (0, 0.6 * smile), 10: (0, 0.3 * parted), 12: (smile, 1.2 * smile),
        14: (0, 0.5), 16: (0, 0.2 * parted), 25: (parted, parted), 26: (0, 0.5 * parted),
    }  # fmt: skip
    low, high = np.clip([bounds.get(unit, (0, 0)) for unit in UNITS], 0, 5).T
    return low, high
