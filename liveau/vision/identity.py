"""Which known person each face in a frame is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from liveau.records import Flags, Floats32, Observation
from liveau.vision.mesh import window_around
from liveau.vision.window import Window

MEMORY = 60.0  # seconds for which someone who left keeps their number
_MOST_REMEMBERED = 256
# A match needs this much: the cosine between descriptors, plus what its place and time add.
SAME_PERSON = 0.72
_SAME_PLACE_BONUS, _SAME_PLACE_SECONDS = 0.25, 2.0
# A followed face gets a little, and more for what explains a change of look: covering, uncovering and moving.
_FOLLOWED_BONUS, _PER_COVERED, _PER_CHANGE_OF_COVER, _PER_MOVEMENT = 0.04, 0.5, 3.0, 2.0
_STAYING_LEAD = 0.3  # over other people that would match too
_LEARNING_FRAMES = 50
# Whoever comes out from behind a face is most likely the one who went behind it, though half hidden they look odd.
_BEHIND, _BESIDE, _BEHIND_BONUS, _BEHIND_SECONDS = 0.9, 1.3, 0.5, 3.0


@dataclass(slots=True, eq=False)
class Person:
    number: int
    last: "Sighting"
    time: float
    descriptor: Floats32  # a running mean
    experience: float = 0.0
    behind: "Person | None" = None  # the face at which it was lost

    def likeness(self, sighting: "Sighting") -> float:
        return float(sighting.descriptor @ self.descriptor)


@dataclass(eq=False)
class Sighting:
    """A face in the current frame. `origin` is the person whose window led to it, if no cut lies between."""

    face: Observation
    origin: Person | None
    found_in: Window  # with `settled`, what the landmarker was given
    settled: bool
    frame: int = 0  # as the tracker counts them
    uncovered: Flags | None = None

    def __post_init__(self) -> None:
        self.window = window_around(self.face.points)
        self.covered, self.descriptor = cast(Floats32, self.face.covered), cast(Floats32, self.face.descriptor)


class Identities:
    def __init__(self) -> None:
        self.people: list[Person] = []
        self._count = 0
        self.present: list[Person] = []

    def assign(self, sightings: Sequence[Sighting], time: float, new_shot: bool) -> None:
        """Fill `present` with one person per sighting, best matches first. Whoever matches nobody gets a new number."""
        self.people = [person for person in self.people[-_MOST_REMEMBERED:] if abs(time - person.time) <= MEMORY]
        scored = [(_score(person, seen, time, new_shot), person, seen) for person in self.people for seen in sightings]
        matched: dict[Sighting, Person] = {}
        for score, person, sighting in sorted(scored, key=lambda entry: -entry[0]):
            if score >= SAME_PERSON and sighting not in matched and person not in matched.values():
                matched[sighting] = person
        for sighting in sorted(sightings, key=lambda new: new.window.x):
            if sighting not in matched:
                matched[sighting] = Person(self._count, sighting, time, sighting.descriptor)
                self.people.append(matched[sighting])
                self._count += 1
        for lost in (person for person in self.present if person not in matched.values()):
            near = (person for seen, person in matched.items() if lost.last.window.offset(seen.window) < _BEHIND)
            lost.behind = None if new_shot else next((person for person in near if person in self.present), None)
        self.present = [matched[sighting] for sighting in sightings]


def remember(person: Person, sighting: Sighting, time: float) -> None:
    """A clear view counts for more than a covered one."""
    weight = (1 - float(sighting.covered.sum()) / len(sighting.covered)) ** 4 + 1e-3
    person.experience = min(person.experience + weight, _LEARNING_FRAMES)
    descriptor = person.descriptor + np.float32(weight / person.experience) * (sighting.descriptor - person.descriptor)
    person.descriptor = descriptor / np.float32(math.sqrt(descriptor @ descriptor) or 1)
    sighting.origin = None  # or every person would hold on to all that came before it
    person.last, person.time, person.behind = sighting, time, None


def is_followed(before: Sighting, after: Sighting) -> bool:
    """Whether the window on a face, taken to the next frame, is still on the same person."""
    after.origin = Person(0, before, 0.0, before.descriptor)
    return _score(after.origin, after, 0.0, False) >= SAME_PERSON


def _score(person: Person, sighting: Sighting, time: float, new_shot: bool) -> float:
    if sighting.origin is person:
        last = person.last
        score = max(person.likeness(sighting), float(sighting.descriptor @ last.descriptor)) + _FOLLOWED_BONUS
        if score < SAME_PERSON:
            score += _PER_COVERED * float(sighting.covered.mean())
            score += _PER_CHANGE_OF_COVER * float(np.abs(sighting.covered - last.covered).mean())
            score += _PER_MOVEMENT * last.window.offset(sighting.window)
        return score + _STAYING_LEAD * (score >= SAME_PERSON)
    if new_shot:  # a place in one shot says nothing about the next
        return person.likeness(sighting)
    absence, window = time - person.time, sighting.window
    front = person.behind if sighting.origin is None and abs(absence) < _BEHIND_SECONDS else None
    emerges = front is not None and front.last.window.offset(window) < _BESIDE
    return _return_score(person.likeness(sighting), absence, person.last.window, window) + _BEHIND_BONUS * emerges


def _return_score(likeness: float, absence: float, left: Window, came: Window) -> float:
    return likeness + _SAME_PLACE_BONUS * math.exp(-abs(absence) / _SAME_PLACE_SECONDS - 2 * left.offset(came))


def return_margin(likeness: float, absence: float, left: Window, came: Window) -> float:
    """Zero or more if a face that comes is taken for the one that left `absence` seconds ago."""
    return _return_score(likeness, absence, left, came) - SAME_PERSON if abs(absence) <= MEMORY else -math.inf
