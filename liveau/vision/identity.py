"""Which known person each face in a frame is.

Likeness is the cosine between two descriptors. `python -m tools.identity_trials` measures the rules here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import cast

import numpy as np

from liveau.records import POINT_COUNT, Flags, Floats32, Observation, likeness
from liveau.vision.mesh import window_around
from liveau.vision.window import Window

MEMORY = 1800.0  # seconds for which someone who left keeps their number
_MOST_REMEMBERED = 256
SURE = 0.95  # the confidence that a face needs to get a number
# A face is someone known from this likeness on. The more people it is compared with, the likelier a look-alike is
# among them, so each doubling of their number raises the bar. A face that takes another's place from one frame to the
# next is seen in the same light, and must clear a higher one.
SAME_PERSON, _PER_DOUBLING, _HIGHEST_BAR, _AT_ONCE = 0.66, 0.04, 0.86, 0.78
_NEXT_FRAME = 0.5  # seconds, at most
STRANGER = 0.6  # under this, clear views of two faces are of two people
_SAME_PLACE_BONUS, _SAME_PLACE_SECONDS = 0.25, 2.0  # for a face that was lost and is found again
# From frame to frame, a face's descriptor may move this far (1 - likeness), and further for what explains a change.
_STEP, _PER_RESTLESSNESS, _PER_UNCLEAR, _PER_CHANGE_OF_COVER, _PER_TURN = 0.14, 3.0, 0.7, 3.0, 0.004
_FAMILIAR = 0.7  # a followed face that is this like its person is compared with nobody else
_STAYING_LEAD, _DRIFTED, _WELL_KNOWN = 0.3, 0.4, 10.0
_LEARNING_FRAMES = 50
_MOST_VIEWS, _NEW_VIEW, _VIEW_PENALTY = 12, 0.88, 0.05  # single views are noisier than the mean
# Whoever comes out from behind a face is the one who went behind it, though half hidden they look like nobody.
_BEHIND, BESIDE, _BEHIND_BONUS, _BEHIND_SECONDS = 0.9, 1.3, 1.0, 3.0
# A new number is given up for an old one if, within this time, the face turns out to be someone known.
_ON_TRIAL_SECONDS, _ON_TRIAL_FRAMES = 3.0, 100
_EQUAL_SHARES = np.full(POINT_COUNT, 1 / POINT_COUNT, np.float32)


@dataclass(eq=False)
class Sighting:
    """A face in the current frame. `origin` is the person whose window led to it, if no cut lies between."""

    face: Observation
    origin: "Person | None"
    found_in: Window  # with `settled`, what the landmarker was given
    settled: bool
    frame: int = 0  # as the tracker counts them
    uncovered: Flags | None = None
    overlapped: bool = False  # by another face, or over one

    def __post_init__(self) -> None:
        face = self.face
        self.window = window_around(face.points)
        self.covered, self.descriptor = cast(Floats32, face.covered), cast(Floats32, face.descriptor)
        self.covered_share = float(self.covered @ _EQUAL_SHARES)  # quicker than a mean
        self._frontal = max(math.cos(math.radians(face.pose.yaw)), 0.0) ** 2 * (face.confidence >= SURE)

    @property
    def clarity(self) -> float:
        """How far its descriptor can be trusted, from 0 to 1."""
        return (1 - self.covered_share) ** 4 * self._frontal * (0.1 if self.overlapped else 1.0)


@dataclass(slots=True, eq=False)
class Person:
    number: int
    last: Sighting
    time: float  # of the last sighting
    descriptor: Floats32  # a running mean
    views: list[Floats32] = field(default_factory=list)  # descriptors that differ from the mean and from each other
    experience: float = 0.0  # the summed clarity behind the mean
    restlessness: float = 0.02  # how far the descriptor has lately moved from frame to frame
    behind: "Person | None" = None  # the face at which it was lost
    arrival: tuple[float, int] = (0.0, 0)  # the time and frame of the first sighting

    def likeness(self, descriptor: Floats32) -> float:
        """A descriptor's likeness to the mean, or to the nearest remembered view if that is clearly nearer."""
        mean = float(descriptor @ self.descriptor)
        return max(mean, float(np.dot(self.views, descriptor).max()) - _VIEW_PENALTY) if self.views else mean

    def remember(self, sighting: Sighting, time: float) -> None:
        """Learn from the newest sighting. A clear view counts for more than a covered or turned one."""
        seen, weight = sighting.descriptor, sighting.clarity + 1e-3
        if sighting.origin is self:
            self.restlessness += 0.25 * (1 - float(seen @ self.last.descriptor) - self.restlessness)
        alike = float(seen @ self.descriptor)
        if alike < _NEW_VIEW and sighting.clarity > 0.2 and self.likeness(seen) < _NEW_VIEW - _VIEW_PENALTY:
            self.views = [*self.views[1 - _MOST_VIEWS :], seen]
        self.experience = min(self.experience + weight, _LEARNING_FRAMES)
        share = weight / self.experience * (1 if alike >= _FAMILIAR or self.experience < _WELL_KNOWN else 0.2)
        length = math.sqrt(max((1 - share) ** 2 + share**2 + 2 * share * (1 - share) * alike, 1e-12))
        self.descriptor = np.float32((1 - share) / length) * self.descriptor + np.float32(share / length) * seen
        sighting.origin = None  # or every person would hold on to all that came before it
        self.last, self.time, self.behind = sighting, time, None


class Identities:
    """The people of one recording.

    After `assign`, `present` has a person for each sighting, and `corrected` maps a number that was given lately to
    the older one that the same person turns out to have.
    """

    def __init__(self) -> None:
        self.people: list[Person] = []
        self.present: list[Person] = []
        self.corrected: dict[int, int] = {}
        self._count = 0

    def assign(self, sightings: Sequence[Sighting], time: float, new_shot: bool) -> None:
        """Match the sightings with people, the best matches first. Whoever matches nobody gets a new number."""
        for first, second in combinations(sightings, 2):
            if first.window.offset(second.window) < _BEHIND:  # one face over another does not count as cover
                first.overlapped = second.overlapped = True
        matched = {seen: seen.origin for seen in sightings if seen.origin and self._stays(seen.origin, seen)}
        if unmatched := [seen for seen in sightings if seen not in matched]:
            self._identify(unmatched, matched, time, new_shot)
        for lost in (person for person in self.present if person not in matched.values()):
            near = (person for seen, person in matched.items() if lost.last.window.offset(seen.window) < _BEHIND)
            lost.behind = None if new_shot else next((person for person in near if person in self.present), None)
        self.corrected = {}
        self.present = [self._reconsidered(matched[seen], seen, time, matched) for seen in sightings]

    def _stays(self, person: Person, seen: Sighting) -> bool:
        """Whether a window that was on this person in the last frame still is."""
        if seen.face.confidence < SURE:
            return True
        if not is_followed(person.last, seen, person.restlessness):
            return False
        if (own := float(seen.descriptor @ person.descriptor)) >= _FAMILIAR or seen.clarity < 0.7:
            return True
        # In a dissolve, or where one face slides over another, no single step is large.
        if own < _DRIFTED and person.experience >= _WELL_KNOWN and person.restlessness < 0.05:
            person.views.clear()  # the latest are of the other face
            return False
        rival = max((other.likeness(seen.descriptor) for other in self.people if other is not person), default=0.0)
        return rival < max(_HIGHEST_BAR, own + _STAYING_LEAD)

    def _identify(
        self, sightings: list[Sighting], matched: dict[Sighting, Person], time: float, new_shot: bool
    ) -> None:
        self.people = sorted((p for p in self.people if abs(time - p.time) <= MEMORY), key=lambda person: person.time)
        del self.people[:-_MOST_REMEMBERED]
        free = [person for person in self.people if person not in matched.values()]
        margins = [
            (self._margin(one, seen, time, new_shot, len(free)), one, seen) for one in free for seen in sightings
        ]
        for margin, person, sighting in sorted(margins, key=lambda entry: -entry[0]):
            if margin >= 0 and sighting not in matched and person not in matched.values():
                matched[sighting] = person
        for sighting in sorted(sightings, key=lambda new: new.window.x):
            if sighting not in matched:
                matched[sighting] = Person(self._count, sighting, time, sighting.descriptor)
                matched[sighting].arrival = time, sighting.frame
                self.people.append(matched[sighting])
                self._count += 1

    def _margin(self, person: Person, seen: Sighting, time: float, new_shot: bool, rivals: int) -> float:
        """Zero or more if a face that was not followed here is this person."""
        alike, absence, left = person.likeness(seen.descriptor), time - person.time, person.last.window
        if person in self.present and (seen.origin is person or left.offset(seen.window) < _BEHIND / 2):
            if seen.overlapped and not new_shot:
                return alike + _BEHIND_BONUS - _bar(rivals)
            unclear = 1 - min(seen.clarity, person.last.clarity)
            return (
                alike
                - max(_bar(rivals), _AT_ONCE if 0 <= absence <= _NEXT_FRAME and not new_shot else SAME_PERSON)
                + max(_SAME_PLACE_BONUS * unclear, unclear**4)
            )
        if new_shot or seen.origin:  # a place in another shot, or one that was another's until now, says nothing
            return alike - _bar(rivals)
        emerges = person.behind is not None and person.behind.last.window.offset(seen.window) < BESIDE
        return return_margin(alike, absence, left, seen.window, rivals, emerges=emerges)

    def _reconsidered(self, person: Person, seen: Sighting, time: float, matched: dict[Sighting, Person]) -> Person:
        """The person, or the known one whom a newcomer has come to resemble, as after a first view from the side."""
        (arrived, first_frame), absent = person.arrival, self.people
        frames = seen.frame - first_frame
        if not (0 < frames <= _ON_TRIAL_FRAMES and time - arrived <= _ON_TRIAL_SECONDS and len(absent) > 1):
            return person
        # Those who have been seen beside it, or whose place it took at once, are known to be others.
        absent = [one for one in absent if one.last.frame < first_frame - 1 and one not in matched.values()]
        known = max(absent, key=lambda one: one.likeness(person.descriptor), default=None)
        if known is None or known.likeness(person.descriptor) < _bar(len(absent)):
            return person
        self.people.remove(person)
        self.corrected[person.number], matched[seen] = known.number, known
        known.last, known.restlessness, seen.origin = person.last, person.restlessness, seen.origin and known
        return known


def is_followed(before: Sighting, after: Sighting, restlessness: float = 0.02) -> bool:
    """Whether two sightings in one place, a frame apart, look like one person."""
    step, allowed = 1 - float(before.descriptor @ after.descriptor), _STEP + _PER_RESTLESSNESS * restlessness
    if step <= allowed:
        return True
    turn = math.dist(before.face.pose[:2], after.face.pose[:2])
    allowed += _PER_UNCLEAR * (1 - min(before.clarity, after.clarity)) ** 2 + _PER_TURN * turn * (restlessness > 0.03)
    return step <= allowed + _PER_CHANGE_OF_COVER * float(np.abs(after.covered - before.covered).mean())


def _bar(rivals: int) -> float:
    """The likeness that a match needs where this many people might be meant."""
    return min(SAME_PERSON + _PER_DOUBLING * math.log2(max(rivals, 1)), _HIGHEST_BAR)


def return_margin(alike: float, absence: float, left: Window, came: Window, rivals: int, *, emerges: bool) -> float:
    """Zero or more if a face that comes is taken for the one, among `rivals`, that left `absence` seconds ago.

    It `emerges` if it comes out beside a face behind which that one went.
    """
    if abs(absence) > MEMORY:
        return -math.inf
    bonus = _SAME_PLACE_BONUS * math.exp(-abs(absence) / _SAME_PLACE_SECONDS - 2 * left.offset(came))
    return alike + bonus + _BEHIND_BONUS * (emerges and abs(absence) < _BEHIND_SECONDS) - _bar(rivals)


def are_strangers(first: Floats32, second: Floats32) -> bool:
    """Whether two sums of descriptors are clearly of different people. An empty sum says nothing."""
    return likeness(first, second) < STRANGER
