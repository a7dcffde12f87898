"""The vision stage's loop: follow known faces, examine what the search finds, and number the people."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from liveau.files import PRETRAINED_APPEARANCE
from liveau.landmarks import OUTLINES_BY_PART
from liveau.pictures import Picture
from liveau.records import Observation
from liveau.vision.identity import SAME_PERSON, SURE, Identities, Person, Sighting, is_followed
from liveau.vision.landmarker import COVERED, Landmarker, MediaPipeLandmarker, MeshLandmarker
from liveau.vision.mesh import window_around
from liveau.vision.search import Candidate, Scene, Search, View
from liveau.vision.window import SAME_FACE, Window

_PART_OF_FACE = 0.6  # of a face's size
# Patterns that fool the detectors look like faces covered all over, or at least in both eyes and the mouth.
_MOST_COVERED_NEWCOMER, _PLAIN_TO_SEE = 0.65, 0.2
_EYES_AND_MOUTH = [*OUTLINES_BY_PART["eyes"], OUTLINES_BY_PART["lips"][0]]
_LOOK_FOR_LOST = 1.0  # seconds
_STAYS_COVERED = 0.3  # a point that was covered returns only when it is clearly free

# The mesh also fits an upright face onto one that is upside down, but with lower log odds: 99 in 100 such fits stay
# under _RIGHT_WAY_UP. Below that, the other rolls are tried, and one wins if it is better by _CLEARLY_BETTER.
_ROLLS = 0.0, math.pi, math.pi / 2, -math.pi / 2
_RIGHT_WAY_UP, _CLEARLY_BETTER, _SUDDEN_FALL = 19.0, 3.0, 8.0
_OVERTURNS_UPRIGHT, _SURE_OF_TURNED = 16.0, 8.0
_CONFIRMING_VIEWS = (0.0, 1.0), (math.pi, 1.7)  # roll and size; a face that is upside down gets too small a box
# Under these log odds, the full-range detector must see a newcomer too.
_BEYOND_DOUBT = 12.0

# In a live stream, the search is spread over frames. A frame at the usual rate takes one routine look, and so much
# work for each face, counted in runs of the mesh.
_WORK_PER_FACE, _USUAL_RATE = 3, 30
_NEAR_LOOK, _FAR_LOOK, _EXAMINATION = 1, 2, 2  # no step may cost more than following leaves over
_FRAMES_PER_LOOK = 2  # after which a look on the other thread is read, however soon it ends, so that results repeat
_MANY_LOOKS = 8  # with more than these due, or with no face, it is read after one frame
# A first frame, which may be a photo, gets no finer tiles than these if all it shows is one face this large.
_PORTRAIT_LEVELS, _PORTRAIT_SHARE = 1, 0.2

Steps = Iterator[int | Sighting]  # each step first yields its cost. The last may yield a face.


class Tracker:
    """Finds and follows the faces in one recording. `crowded_at` is when a face beyond `max_faces` was first seen.

    A `thorough` tracker, for files, finds smaller faces in large pictures and never puts a look off.
    With a `task`, that Face Landmarker places the points; finding, following and visibility stay as they are.
    """

    def __init__(
        self,
        max_faces: int,
        appearance: Path = PRETRAINED_APPEARANCE,
        *,
        thorough: bool = False,
        task: Path | None = None,
    ) -> None:
        self._max_faces, self._thorough = max_faces, thorough
        self._landmarker: Landmarker = MediaPipeLandmarker(task, appearance) if task else MeshLandmarker(appearance)
        self._search = Search(thorough)
        self.reset()

    def reset(self) -> None:
        """Begin another recording, without loading the networks again."""
        self._search.collect()
        self.scene, self._identities = Scene(), Identities()
        self._sightings: list[Sighting] = []
        self._waiting = deque[tuple[int, Steps]]()  # examinations, each with the cost of its next step
        self._frame, self._frames_to_wait = 0, 0.0
        self.crowded_at: float | None = None

    def update(self, picture: Picture, time: float, *, last: bool = False) -> list[Observation]:
        """The faces in this frame, by number. In a recording's `last` frame, no look is left for later."""
        scene, identities = self.scene, self._identities
        scene.advance(picture, time)
        self._frame += 1
        self._picture, self._time = picture, time
        self._work = self._looks = math.inf
        if scene.streaming and not (self._thorough or last):
            self._looks = max(round(scene.step * _USUAL_RATE), 1)
            self._work = _WORK_PER_FACE * max(len(identities.present), 1) * self._looks
        if scene.cut:
            self._search.collect()
            self._waiting.clear()
        self._follow()
        self._find_lost()
        self._find_newcomers(last)
        identities.assign(self._sightings, time, scene.new_shot)
        for person, sighting in zip(identities.present, self._sightings, strict=True):
            face = sighting.face
            face.track, face.continuous = person.number, sighting.origin is person
            sighting.uncovered = sighting.covered < COVERED
            if face.continuous and person.last.uncovered is not None:
                sighting.uncovered &= person.last.uncovered | (sighting.covered < _STAYS_COVERED)
                face.visible &= sighting.uncovered
            person.remember(sighting, time)
        return sorted((sighting.face for sighting in self._sightings), key=lambda face: face.track)

    @property
    def corrected(self) -> dict[int, int]:
        """Numbers that were given lately and that the last frame took back, each with the one in its place."""
        return self._identities.corrected

    def follow_back(self, picture: Picture, later: Observation, others: Sequence[Observation]) -> Observation | None:
        """The face `later` in the frame before its own, unless it is not there or is among that frame's `others`."""
        known = [Sighting(face, None, window_around(face.points), True) for face in (later, *others)]
        window = known[0].window
        if len(others) >= self._max_faces or any(face.track == later.track for face in others):
            return None
        face = None if _taken(window, known[1:]) else self._landmarker.observe(picture, window, settled=True)
        if face is None or face.confidence < SURE:
            return None
        found = Sighting(face, None, window, True)
        if _taken(found.window, known[1:]) or found.covered_share >= _MOST_COVERED_NEWCOMER:
            return None
        face.track = later.track
        return face if is_followed(known[0], found) else None

    def _follow(self) -> None:
        """Look for each face of the last frame where it was."""
        cut, sightings = self.scene.cut, []
        self._sightings = []
        for person in self._identities.present:
            last = person.last
            # The same picture through the same window gives the same numbers.
            window, settled = (last.found_in, last.settled) if self.scene.frozen else (last.window, not cut)
            found = self._look(window, None if cut else person, settled=settled)
            self._work -= 1 if settled or not found else _EXAMINATION
            if found and _log_odds(found) < min(_RIGHT_WAY_UP, math.inf if cut else _log_odds(last) - _SUDDEN_FALL):
                steps = self._best_roll(window, found)
                if cut and self._work < math.inf:
                    self._queue(steps)
                    continue
                found = next((step for step in steps if isinstance(step, Sighting)), found)
            if found:
                sightings.append(found)
        # When one face passes behind another, both windows end on the front one. The one whom it resembles keeps it.
        if len(sightings) > 1:
            sightings.sort(key=lambda s: -s.origin.likeness(s.descriptor) if s.origin else 0)
        for sighting in sightings:
            if not _taken(sighting.window, self._sightings):
                self._sightings.append(sighting)

    def _find_lost(self) -> None:
        """Look closely at where faces were lately lost. A place in one shot says nothing about the next."""
        if self.scene.cut or self._waiting:
            return
        since, origins = max(self._time - _LOOK_FOR_LOST, self.scene.shot_start), [s.origin for s in self._sightings]
        lost = [one.last for one in self._identities.people if since <= one.time <= self._time and one not in origins]
        for last in lost[: self._max_faces]:
            frames_since = self._frame - last.frame
            if self._work < math.inf and frames_since > 2 and frames_since % 2:  # leaves room for the other looks
                continue
            self._work -= _NEAR_LOOK
            for window in self._search.look_closely(self._picture, last.window):
                if not _taken(window, self._sightings):
                    self._work -= _EXAMINATION
                    if (found := self._look(window, None, settled=False)) or frames_since == 1:
                        self._queue(self._best_roll(window, found))

    def _find_newcomers(self, last: bool) -> None:
        """Take the looks that are due and examine what they find, as far as this frame's work allows."""
        search, hurried = self._search, self._work < math.inf
        search.advance(
            self._picture, self._time, self.scene, [sighting.window for sighting in self._sightings], last=last
        )
        due, self._frames_to_wait = list[View](), self._frames_to_wait - self._looks
        if self._frames_to_wait <= 0 or not self._sightings:
            self._consider(search.collect())
            if not (hurried and self.scene.cut and self._sightings):  # or finding those again has taken all the time
                due = search.due()
        self._examine()
        found: list[Candidate] = []
        for view, following in pairwise([*due, None]):
            if view is None or (view.window.angle and self._sightings):
                continue
            if view.far and not view.level and following and due[-1].level and self._is_portrait():
                continue  # the tiles show all that this view would
            aside = view.far and self._looks == 1  # a frame's last look, if it is a long one
            cost = _FAR_LOOK if view.far and not aside else _NEAR_LOOK
            if self._waiting or cost > self._work or not self._looks:
                break
            if view.level > _PORTRAIT_LEVELS and self._is_portrait():
                break
            self._work, self._looks = self._work - cost, self._looks - 1
            if aside:
                search.look_later(self._picture, view)
                self._frames_to_wait = _FRAMES_PER_LOOK if len(due) <= _MANY_LOOKS else 1
                break
            found += search.look(self._picture, view)
            if hurried or not (following and view.level and following.level == view.level):
                self._consider(found)
                self._examine()
                found = []

    def _is_portrait(self) -> bool:
        sides = [sighting.window.side for sighting in self._sightings]
        return self.scene.cut and len(sides) == 1 and sides[0] >= _PORTRAIT_SHARE * max(self.scene.size)

    def _consider(self, candidates: list[Candidate]) -> None:
        if len(candidates) > self._max_faces - len(self._sightings):  # the nearest faces get the free places
            candidates.sort(key=lambda candidate: -candidate.window.side)
        for candidate in sorted(candidates, key=lambda candidate: candidate.weak):
            self._queue(self._examination(candidate))

    def _queue(self, steps: Steps) -> None:
        self._waiting.append((0, steps))

    def _examine(self) -> None:
        """Go on with the waiting examinations, and admit the faces that they end in."""
        while self._waiting and self._waiting[0][0] <= max(self._work, 0):
            cost, steps = self._waiting.popleft()
            self._work -= cost
            step = next(steps, None)
            if isinstance(step, int):
                self._waiting.appendleft((step, steps))
            elif step and _is_convincing(step) and not _taken(step.window, self._sightings):
                self._sightings = [known for known in self._sightings if not _is_explained_by(known, step)]
                if len(self._sightings) < self._max_faces:
                    self._sightings.append(step)
                else:
                    self.crowded_at = self._time if self.crowded_at is None else self.crowded_at
                    self._waiting.clear()

    def _examination(self, candidate: Candidate) -> Steps:
        window = candidate.window
        if candidate.weak and not _taken(window, self._sightings):
            for roll, zoom in _CONFIRMING_VIEWS:
                yield _NEAR_LOOK
                if closer := self._closer(window._replace(side=zoom * window.side, angle=roll)):
                    break
            else:
                return
            window = closer
        if not _taken(window, self._sightings):
            yield _EXAMINATION
            for step in self._best_roll(window, self._look(window, None, settled=False)):
                if isinstance(step, int) or _log_odds(step) >= _BEYOND_DOUBT:
                    yield step
                elif _is_convincing(step):
                    yield _FAR_LOOK
                    if self._search.confirms(self._picture, step.window):
                        yield from self._as_of_now(step)

    def _best_roll(self, window: Window, found: Sighting | None) -> Steps:
        """The face in this window, the right way up. `found` is what the window gave at its own roll."""
        best = found
        for roll in _ROLLS:
            if best and (_log_odds(best) >= _RIGHT_WAY_UP or _is_near(best.window.angle, roll)):
                continue
            yield _NEAR_LOOK
            if closer := self._closer(window._replace(angle=roll)):
                yield _EXAMINATION
                other = self._look(closer, None, settled=False)
                if not other or _log_odds(other) <= _odds_to_beat(best):
                    continue
                if _log_odds(other) < _RIGHT_WAY_UP and not _is_near(other.window.angle, 0.0):
                    yield _FAR_LOOK
                    if not self._search.confirms(self._picture, other.window):
                        continue
                best = other
        if best:
            yield from self._as_of_now(best)

    def _as_of_now(self, sighting: Sighting) -> Steps:
        """A face that may have been seen some frames ago, in the present one."""
        if sighting.frame == self._frame:
            yield sighting
        else:
            yield _EXAMINATION
            yield from filter(None, [self._look(sighting.window, None, settled=True)])

    def _closer(self, window: Window) -> Window | None:
        return min(self._search.look_closely(self._picture, window), key=window.offset, default=None)

    def _look(self, window: Window, origin: Person | None, *, settled: bool) -> Sighting | None:
        face = self._landmarker.observe(self._picture, window, settled=settled)
        return None if face is None else Sighting(face, origin, window, settled, self._frame)


def _odds_to_beat(best: Sighting | None) -> float:
    """The log odds that another roll needs. Most faces are upright, so an upright fit gets the benefit of the doubt."""
    if best is None:
        return 0.0
    return max(_log_odds(best) + _CLEARLY_BETTER, _OVERTURNS_UPRIGHT * _is_near(best.window.angle, 0.0))


def _is_near(roll: float, other: float) -> bool:
    return math.cos(roll - other) > math.cos(math.pi / 4)


def _log_odds(sighting: Sighting) -> float:
    confidence = sighting.face.confidence
    return math.log(max(confidence, 1e-15) / max(1 - confidence, 1e-15))


def _is_convincing(newcomer: Sighting) -> bool:
    covered, sure = newcomer.covered, newcomer.face.confidence >= SURE
    sure &= _is_near(newcomer.window.angle, 0.0) or _log_odds(newcomer) >= _SURE_OF_TURNED
    clearest = min(covered[part].mean() for part in _EYES_AND_MOUTH)
    return bool(sure and newcomer.covered_share < _MOST_COVERED_NEWCOMER and clearest < _PLAIN_TO_SEE)


def _is_explained_by(known: Sighting, newcomer: Sighting) -> bool:
    """Whether a followed face is really the newcomer, or a part of them.

    After a jump cut in a fixed shot, the mesh can cling for some frames to the place that someone has left.
    """
    person, doubtful = known.origin, known.face.confidence < SURE
    if (
        person
        and doubtful
        and person.likeness(newcomer.descriptor) >= max(SAME_PERSON, person.likeness(known.descriptor))
    ):
        return True
    return _is_part_of(known.window, newcomer)


def _taken(window: Window, sightings: list[Sighting]) -> bool:
    return any(window.offset(s.window) < SAME_FACE or _is_part_of(window, s) for s in sightings)


def _is_part_of(window: Window, whole: Sighting) -> bool:
    """Whether a window holds only a part of this face. Seen from close by, an eye or an ear can pass for a face."""
    box = whole.face.box
    inside = 0 < window.x - box.x < box.width and 0 < window.y - box.y < box.height
    return inside and window.side < _PART_OF_FACE * whole.window.side
