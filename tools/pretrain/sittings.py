"""Training pictures, in sittings: one person, one way of moving and one camera, at unrelated moments."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from liveau.records import Floats, Floats32
from tools.faces import occluders
from tools.faces.actor import UNITS, Actor, Expression, gesture_shapes, looking_at_camera
from tools.faces.camera import Sensor, SensorKind, Shot, with_backdrop
from tools.faces.coded import Codes
from tools.faces.creases import Creases
from tools.faces.hands import cut_out_hands
from tools.faces.head import Head
from tools.faces.portraits import Portrait, PortraitReader
from tools.faces.puppet import CHEEKS_AND_FOREHEAD, TEXTURE_ZOOM, Picture, Puppet
from tools.faces.relief import Part, Relief, joined
from tools.faces.repertoire import SIDED_UNITS, Repertoire, add_speech, glance, make_lopsided, pose_event
from tools.faces.rigs import PUBLISHED_RIGS, Rigs
from tools.pretrain.subjects import QUARTERS, Subject, list_subjects

FRAMES_PER_SITTING = 12
UPPER_UNITS = 1, 2, 4, 5, 6, 7, 43
_CANVAS, _CLOSE_UP = 224, 1.3
_SENSOR_SHARES: dict[SensorKind, float] = {"studio": 0.27, "webcam": 0.6, "dim": 0.08, "poor": 0.05}
_SMOOTH_SHARE = 0.25  # of faces, which crease little or not at all
_HARD_UNITS = 4, 6, 7, 10, 14, 15, 17, 23, 24
_PARTS_BY_HALF = {"upper": {"brows", "eyes"}, "lower": {"nose", "mouth", "chin"}}
_OTHER_HALF: dict[Part, Part] = {"upper": "lower", "lower": "upper", "left": "right", "right": "left"}
_FRONTAL = 0.33  # radians
_NO_GAZE = np.full((2, 2), np.nan)


class Kind(IntEnum):
    """What a sitting shows."""

    MOVING = 0  # a puppet
    STILL = 1  # a puppet whose head stays put, at rest in the first frame: its changes can be grafted on real faces
    PROFILE = 2  # a puppet turned far to one side
    PHOTO = 3  # a picture as it is
    TURNED_PHOTO = 4  # a picture bent and turned a little
    SMILES = 5  # a portrait, its smiling photo, and parts of one joined to the other
    CLOSE = 6  # a puppet that is plain to see and faces the camera, doing the units that are hardest to read
    JOINED = 7  # in each frame, a picture with one half from someone else's: no region may be read from the other
    COVERED = 8  # a picture behind pieces of other pictures, or behind tinted glasses


_CLEAR_KINDS = Kind.PHOTO, Kind.STILL, Kind.CLOSE, Kind.JOINED
PUPPETS = Kind.MOVING, Kind.STILL, Kind.PROFILE, Kind.CLOSE


class Moment(NamedTuple):
    """A picture and what is known of it. Bounds are equal where a value is known exactly."""

    picture: Picture
    levels: Floats  # (2, 2, UNITS): the lower and upper bounds, on the picture's left and right
    gaze: Floats  # (2, 2): the lower and upper bounds of pitch and yaw
    yaw: float = np.nan  # of the head
    cover: Floats32 | None = None  # how hidden each pixel is
    hidden: frozenset[str] | None = None  # the parts that its codes call hidden, if they are not the subject's


class Sitting(NamedTuple):
    moments: list[Moment]
    is_relative: bool  # the face was reshaped, so it is no longer the subject's


class Likeness:
    """One person, as photographed or mirrored. Each part is made when it is first needed."""

    def __init__(self, subject: Subject, head: Head, reader: PortraitReader, *, mirrored: bool) -> None:
        self.subject, self.mirrored, self._head, self._reader = subject, mirrored, head, reader
        self.portrait = reader.read(subject.photo, subject.box, mirrored=mirrored)

    @cached_property
    def puppet(self) -> Puppet:
        return Puppet(self._head, self.portrait)

    @cached_property
    def relief(self) -> Relief:
        return Relief(self.portrait)

    @cached_property
    def smiles(self) -> list[tuple[Relief, Floats]]:
        """The smiling photo, then its parts joined to the portrait, each with its bounds."""
        path, codes = self.subject.smile
        smiling, bounds = self._reader.read(path, mirrored=self.mirrored), _on_both_sides(codes)
        parts: tuple[Part, ...] = "left", "right", "lower", "upper"
        mixed = [(Relief(joined(self.portrait, smiling, part)), _of_part(bounds, part)) for part in parts]
        return [(Relief(smiling), bounds), *mixed]

    @property
    def is_frontal(self) -> bool:
        return bool(np.hypot(*_turn(self.portrait)) < _FRONTAL)

    @property
    def skin(self) -> Floats:
        return skin_colour(self.portrait)


def skin_colour(portrait: Portrait) -> Floats:
    photo, points = portrait
    columns, rows = points[CHEEKS_AND_FOREHEAD, :2].astype(int).clip(0, np.subtract(photo.shape[1::-1], 1)).T
    return np.asarray(np.median(photo[rows, columns], 0))


class Studio:
    def __init__(self, data: Path) -> None:
        self.head = Head(data)
        self.rigs, self.gestures = Rigs(self.head), gesture_shapes(self.head)
        self.reader, self.repertoire = PortraitReader(), Repertoire(data)
        self._data = data
        self._subjects, self._portrait_of = list_subjects(data), cache(self._read)
        self._hard = Repertoire(data, favoured=_HARD_UNITS)
        self._hands = cut_out_hands(data, for_test=False)

    def likeness(self, subject: Subject, *, mirrored: bool) -> Likeness:
        return Likeness(subject, self.head, self.reader, mirrored=mirrored)

    def sitting(self, likeness: Likeness, kind: Kind, random: np.random.Generator) -> Sitting:
        sensor_kind = random.choice(list(_SENSOR_SHARES), p=list(_SENSOR_SHARES.values()))
        if kind in _CLEAR_KINDS and (sensor_kind in ("dim", "poor") or random.random() < 0.4):
            sensor_kind = "studio"
        shots = _shots(random, kind, _CLOSE_UP if sensor_kind == "studio" else 1.0)
        is_relative = kind == Kind.JOINED or (kind in PUPPETS and random.random() < 0.6)
        if kind == Kind.JOINED:
            moments = (self._joined(likeness, random) for _ in shots)
        elif kind in PUPPETS:
            moments = self._performed(likeness, kind, shots, is_relative, random)
        else:
            moments = _photographed(likeness, kind, shots, random)
        dressed = self._dressed(moments, likeness, kind, random)
        sensor, recorded = Sensor(random, sensor_kind), []
        for moment in dressed:
            moment.picture.image[:] = sensor.record(moment.picture.image, random)
            recorded.append(moment)
        return Sitting(recorded, is_relative)

    def _performed(
        self, likeness: Likeness, kind: Kind, shots: list[Shot], is_relative: bool, random: np.random.Generator
    ) -> Iterator[Moment]:
        puppet, codes = likeness.puppet.varied(random, relative=is_relative), likeness.subject.codes
        smooth = random.random() < _SMOOTH_SHARE * (2 if kind == Kind.CLOSE else 1)
        depth = max(random.uniform(-0.6, 0.4), 0) if smooth else random.lognormal(0, 0.3)
        rigs = [(PUBLISHED_RIGS[0],), (PUBLISHED_RIGS[1],), PUBLISHED_RIGS][random.integers(3)]
        creases = Creases(puppet.flat_marks, TEXTURE_ZOOM, puppet.texture, depth, random)
        actor = Actor(puppet, self.rigs.varied(rigs, random), self.gestures, creases)
        own = _on_both_sides(codes) * [[[0.5]], [[1.0]]]  # what the face in the texture was doing already
        restlessness, meets_camera = random.uniform(0, 1.3), random.random() < 0.6
        for expression, shot in zip(
            self._close_script(random) if kind == Kind.CLOSE else self._script(kind, random), shots, strict=True
        ):
            centre = looking_at_camera(shot) if meets_camera else (0.0, 0.0)
            expression.gaze = (0.0, 0.0) if kind == Kind.STILL else glance(random, restlessness, centre)
            picture, levels, gaze = actor.act(expression, shot)
            bounds = levels + own
            if "sideways" in expression.gestures:  # speech rounds, presses and lowers the lips much as these AUs do
                bounds[1, :, np.isin(UNITS, (16, 18, 23, 24, 28))] += 1.0
            bounds[1, :, UNITS.index(7)] += 0.3 * levels[:, np.isin(UNITS, (6, 9))].max(1)  # which narrow the eyes too
            yield Moment(picture, bounds, np.array([gaze, gaze]) if "camera" in codes.gaze else _NO_GAZE, shot.yaw)

    def _script(self, kind: Kind, random: np.random.Generator) -> Iterator[Expression]:
        """Most sittings vary freely. Some hold an expression throughout, and in some little or nothing happens."""
        style, still = random.random() if kind != Kind.STILL else 0.5, kind == Kind.STILL
        held = self.repertoire.event(random) if style < 0.2 else {}
        busy = 1.0 if still else 0.0 if style < 0.11 or style > 0.93 else 0.8
        talkative = 0 if still else random.choice([0.0, 0.1, 0.6], p=[0.5, 0.3, 0.2] if busy else [0.5, 0.0, 0.5])
        for frame in range(FRAMES_PER_SITTING):
            if still and not frame:
                yield Expression()
                continue
            speaking = random.random() < talkative
            peaks = self.repertoire.event(random, 5.5) if random.random() < busy else {}
            strength = min(random.uniform(0.1, 2.2), 1)  # onsets and offsets, then the apex
            peaks = {unit: peak * strength for unit, peak in peaks.items() if not speaking or unit < 13 or unit == 43}
            expression = pose_event(peaks)
            if random.random() < 0.04:
                expression.levels[43] = random.uniform(2, 7)
            make_lopsided(expression, random)
            holding = pose_event({unit: peak * random.uniform(0.9, 1.1) for unit, peak in held.items()})
            expression.levels |= holding.levels
            expression.gestures["part"] = max(expression.gestures["part"], holding.gestures["part"])
            expression.sides = {unit: shares for unit, shares in expression.sides.items() if unit not in held}
            if speaking:
                add_speech(expression, random)
            yield expression

    def _close_script(self, random: np.random.Generator) -> Iterator[Expression]:
        """A face that rests throughout, holds one expression, or does one after another, often on one side."""
        style = random.random()
        held = self._hard.event(random) if style < 0.15 else {}
        for _ in range(FRAMES_PER_SITTING):
            peaks = held or (self._hard.event(random, 5.5) if style > 0.3 and random.random() < 0.75 else {})
            expression = pose_event(peaks, random.uniform(0.9, 1.1) if held else min(random.uniform(0.3, 2.5), 1))
            if random.random() < (0.25 if peaks.keys() & {6, 7} else 0.05):
                expression.levels[43] = random.uniform(1, 7)
            for _ in range(0 if held else 2):
                make_lopsided(expression, random)
            yield expression

    def _read(self, number: int) -> Portrait:
        return self.reader.read(self._subjects[number].photo, self._subjects[number].box)

    def _stranger(self, likeness: Likeness, random: np.random.Generator) -> tuple[Portrait, Codes]:
        """A picture from the same quarter of the training people, in a like pose. Most move or hide something."""
        numbers, chances = _strangers(self._data, likeness.subject.number % QUARTERS)
        drawn = random.choice(numbers, 7, p=chances).tolist()
        number = min(drawn, key=lambda other: np.hypot(*_turn(self._portrait_of(other)) - _turn(likeness.portrait)))
        return self._portrait_of(number), self._subjects[number].codes

    def _joined(self, likeness: Likeness, random: np.random.Generator) -> Moment:
        (other, theirs), own = self._stranger(likeness, random), likeness.subject.codes
        halves: tuple[Part, ...] = (
            ("upper", "lower") if own.hidden | theirs.hidden else ("upper", "lower", "left", "right")
        )
        half = halves[min(random.integers(len(halves), size=2))]
        tint = (*((likeness.skin + 20) / (skin_colour(other) + 20)).clip(0.5, 2).tolist(), 1)
        photo, points = joined(likeness.portrait, other._replace(photo=cv2.multiply(other.photo, tint)), half)
        bounds = _of_part(_on_both_sides(theirs), half) + _of_part(_on_both_sides(own), _OTHER_HALF[half])
        parts = _PARTS_BY_HALF.get(half, set())
        return Moment(
            Picture(photo, points[:, :2]), bounds, _NO_GAZE, hidden=theirs.hidden & parts | own.hidden - parts
        )

    def _dressed(
        self, moments: Iterator[Moment], likeness: Likeness, kind: Kind, random: np.random.Generator
    ) -> Iterator[Moment]:
        """With glasses, something worn throughout, or things that come and go."""
        wardrobe = occluders.Wardrobe(likeness.skin, likeness.portrait.photo, self._hands)
        if kind == Kind.COVERED:
            for moment in moments:
                borrowed = wardrobe._replace(photo=self._stranger(likeness, random)[0].photo)
                maker = occluders.tinted_glasses if random.random() < 0.3 else occluders.piece_of_photo
                yield moment._replace(cover=occluders.place(moment.picture, maker(random, borrowed)))
            return
        frontal = kind not in (Kind.PHOTO, Kind.JOINED) and (likeness.subject.suits_puppet or kind == Kind.TURNED_PHOTO)
        glasses = occluders.glasses(random, wardrobe) if frontal and random.random() < 0.16 else None
        draw = random.random() if frontal and kind not in _CLEAR_KINDS else 1.0
        worn, occluded_share = occluders.worn(random, wardrobe) if draw < 0.09 else None, 0.6 * (draw < 0.42)
        makers, shares, strays = zip(*occluders.TRAINING_KINDS, strict=True)
        sprite, stray = None, 0.0
        for moment in moments:
            cover = None
            if glasses:
                occluders.place(moment.picture, glasses)
            if worn:
                cover = occluders.place(moment.picture, worn)
            elif random.random() < occluded_share:
                if sprite is None or random.random() < 0.4:
                    chosen = random.choice(len(makers), p=shares)
                    sprite, stray = makers[chosen](random, wardrobe), strays[chosen]
                across, down, turn = random.normal(0, stray, 3).tolist()
                cover = occluders.place(moment.picture, sprite, (across, down), 8 * turn)
            yield moment._replace(cover=cover)


@cache
def open_studio(data: Path) -> Studio:
    """One per process."""
    return Studio(data)


@cache
def _strangers(data: Path, quarter: int) -> tuple[list[int], Floats]:
    """The everyday training pictures of a quarter, and the chance of drawing each."""
    subjects = [s for s in list_subjects(data) if s.number % QUARTERS == quarter and not (s.is_test or s.is_portrait)]
    weights = np.array([1 + np.nansum(s.codes.levels) / 2 + 4 * bool(s.codes.hidden - {"brows"}) for s in subjects])
    return [subject.number for subject in subjects], weights / weights.sum()


def _turn(portrait: Portrait) -> Floats:
    """About the head's yaw and pitch, in radians."""
    sides = portrait.points[[454, 152]] - portrait.points[[234, 10]]
    return np.asarray(sides[:, 2] / np.linalg.norm(sides, axis=1))


def _shots(random: np.random.Generator, kind: Kind, enlargement: float) -> list[Shot]:
    distance = float(np.exp(random.uniform(np.log(35), np.log(400)))) if kind in PUPPETS else 400.0
    usual, sway = random.normal(0, [9, 10, 3]), random.uniform(0.15, 1.6) * np.array([7, 13, 3])
    freedom = {Kind.MOVING: 1.0, Kind.PROFILE: 1.0, Kind.STILL: 0.5, Kind.CLOSE: 0.5, Kind.PHOTO: 0.0}.get(kind, 0.45)
    angles = usual + (kind != Kind.STILL) * random.normal(0, sway, (FRAMES_PER_SITTING, 3))
    angles = freedom * angles.clip([-35, -50, -15], [35, 50, 15])
    if kind == Kind.PROFILE:
        angles[:, 1] = random.uniform(35, 92, FRAMES_PER_SITTING) * random.choice([-1, 1], FRAMES_PER_SITTING)
    light = random.normal(0, random.uniform(0, 0.35) * (kind != Kind.PHOTO), 2)
    zoom, side = random.uniform(7.8, 8.8) * (1 - 5 / distance) * enlargement, round(_CANVAS * enlargement)
    return [Shot(side, side, zoom, distance, *turn, (light[0], light[1])) for turn in angles.tolist()]


def _photographed(likeness: Likeness, kind: Kind, shots: list[Shot], random: np.random.Generator) -> Iterator[Moment]:
    codes, as_it_is = likeness.subject.codes, kind == Kind.PHOTO
    waves = random.normal(0, [0.3, 0.35, 0.07, 0.07], (6, 4)) * [1, 1, *[random.random() * (not as_it_is)] * 2]
    relief, bounds = likeness.relief.bent(waves), _on_both_sides(codes)
    gaze = codes.gaze_bounds(mirrored=likeness.mirrored) if as_it_is else _NO_GAZE
    if kind == Kind.TURNED_PHOTO and random.random() < 0.6:
        relief.texture = with_backdrop(relief.texture, relief.pixels, random)
    smiling_share = random.choice([0.5, 0.8, 1.0], p=[0.5, 0.3, 0.2]) if kind == Kind.SMILES else 0.0
    for shot in shots:
        if random.random() < smiling_share:
            smile, smile_bounds = likeness.smiles[random.choice(5, p=[0.4, 0.15, 0.15, 0.22, 0.08])]
            yield Moment(smile.bent(waves).draw(shot), smile_bounds, _NO_GAZE)
        else:
            yield Moment(relief.draw(shot), bounds, gaze)


def _on_both_sides(codes: Codes) -> Floats:
    return np.repeat(np.array(codes.bounds())[:, None], 2, axis=1)


def _of_part(bounds: Floats, part: Part) -> Floats:
    """What is left of a picture's bounds when only this half of it is joined to a face at rest."""
    kept = bounds.copy()
    if part in ("left", "right"):
        kept[:, int(part == "left"), np.isin(UNITS, SIDED_UNITS)] = 0
        kept[0, :, ~np.isin(UNITS, SIDED_UNITS)] = 0
    else:
        kept[..., np.isin(UNITS, UPPER_UNITS) != (part == "upper")] = 0
    return kept
