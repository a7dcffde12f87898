"""The vision stage's loop: follow known faces, look for others, and say which landmarks are missing."""

from pathlib import Path

from liveau.files import PRETRAINED_APPEARANCE
from liveau.landmarks import OUTLINES_BY_PART
from liveau.pictures import Picture
from liveau.records import Observation
from liveau.vision.identity import SAME_PERSON, Identities, Person, Sighting, remember
from liveau.vision.landmarker import COVERED, Landmarker, MediaPipeLandmarker, MeshLandmarker
from liveau.vision.search import Scene, Search
from liveau.vision.window import SAME_FACE, Window

_SURE_OF_NEWCOMER = 0.95
_PART_OF_FACE = 0.6  # of a face's size
# Patterns that fool the detectors look like faces covered all over, or at least in both eyes and the mouth.
_MOST_COVERED_NEWCOMER, _PLAIN_TO_SEE = 0.65, 0.2
_EYES_AND_MOUTH = [*OUTLINES_BY_PART["eyes"], OUTLINES_BY_PART["lips"][0]]
_LOOK_FOR_LOST = 1.0  # seconds
_STAYS_COVERED = 0.3  # a point that was covered returns only when it is clearly free


class Tracker:
    """After `update`, `crowded` says that a face beyond `max_faces` was seen since the last cut.

    A `thorough` tracker spends more on finding small faces in large pictures.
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
        self._max_faces = max_faces
        self._landmarker: Landmarker = MediaPipeLandmarker(task, appearance) if task else MeshLandmarker(appearance)
        self._search = Search(thorough)
        self.reset()

    def reset(self) -> None:
        """Begin another recording, without loading the networks again."""
        self._search.reset()
        self._scene, self._identities = Scene(), Identities()
        self.crowded = False

    @property
    def followed(self) -> list[Person]:
        """The people in the last frame."""
        return self._identities.present

    def update(self, picture: Picture, time: float) -> list[Observation]:
        """The faces in this frame, by track number."""
        scene = self._scene
        scene.advance(picture, time)
        self.crowded &= not scene.cut
        sightings = self._follow(picture)
        self._add_newcomers(picture, time, sightings)
        self._identities.assign(sightings, time, scene.new_shot)
        for person, sighting in zip(self.followed, sightings, strict=True):
            face = sighting.face
            face.track, face.continuous = person.number, sighting.origin is person
            sighting.uncovered = sighting.covered < COVERED
            if face.continuous and person.last.uncovered is not None:
                sighting.uncovered &= person.last.uncovered | (sighting.covered < _STAYS_COVERED)
                face.visible &= sighting.uncovered
            remember(person, sighting, time)
        return sorted((sighting.face for sighting in sightings), key=lambda face: face.track)

    def _follow(self, picture: Picture) -> list[Sighting]:
        sightings: list[Sighting] = []
        for person in self.followed:
            last, cut = person.last, self._scene.cut
            # The same picture through the same window gives the same numbers.
            window, settled = (last.found_in, last.settled) if self._scene.frozen else (last.window, not cut)
            if found := self._look(picture, window, None if cut else person, settled=settled):
                sightings.append(found)
        if len(sightings) < 2:
            return sightings
        # When one face passes behind another, both windows end on the front one. The one whom it resembles keeps it.
        distinct: list[Sighting] = []
        for sighting in sorted(sightings, key=lambda s: -s.origin.likeness(s) if s.origin else 0):
            if not _taken(sighting.window, distinct):
                distinct.append(sighting)
        return distinct

    def _add_newcomers(self, picture: Picture, time: float, sightings: list[Sighting]) -> None:
        since = max(time - _LOOK_FOR_LOST, self._scene.shot_start)  # a place in one shot says nothing about the next
        recent = (person for person in self._identities.people if since <= person.time <= time)
        origins = [sighting.origin for sighting in sightings]
        just_lost = [person.last.window for person in recent if person not in origins]
        followed = [sighting.window for sighting in sightings]
        candidates = self._search.candidates(picture, time, self._scene, followed, just_lost[: self._max_faces])
        if len(candidates) > self._max_faces - len(sightings):  # the nearest faces get the free places
            candidates.sort(key=lambda window: -window.side)
        for window in candidates:
            if _taken(window, sightings):
                continue
            found = self._look(picture, window, None, settled=False)
            if found and _is_convincing(found) and not _taken(found.window, sightings):
                sightings[:] = [known for known in sightings if not _is_explained_by(known, found)]
                if len(sightings) == self._max_faces:
                    self.crowded = True
                    return
                sightings.append(found)

    def _look(self, picture: Picture, window: Window, origin: Person | None, *, settled: bool) -> Sighting | None:
        face = self._landmarker.observe(picture, window, settled=settled)
        return None if face is None else Sighting(face, origin, window, settled)


def _is_convincing(newcomer: Sighting) -> bool:
    covered, sure = newcomer.covered, newcomer.face.confidence >= _SURE_OF_NEWCOMER
    clearest = min(covered[part].mean() for part in _EYES_AND_MOUTH)
    return bool(sure and covered.mean() < _MOST_COVERED_NEWCOMER and clearest < _PLAIN_TO_SEE)


def _is_explained_by(known: Sighting, newcomer: Sighting) -> bool:
    """After a jump cut in a fixed shot, the mesh can cling for some frames to the place that someone has left."""
    person, doubtful = known.origin, known.face.confidence < _SURE_OF_NEWCOMER
    jumped = person is not None and doubtful and person.likeness(newcomer) >= max(SAME_PERSON, person.likeness(known))
    return jumped or _is_part_of(known.window, newcomer)


def _taken(window: Window, sightings: list[Sighting]) -> bool:
    return any(window.offset(s.window) < SAME_FACE or _is_part_of(window, s) for s in sightings)


def _is_part_of(window: Window, whole: Sighting) -> bool:
    """Seen from close by, an eye or an ear can pass for a face."""
    box = whole.face.box
    inside = 0 < window.x - box.x < box.width and 0 < window.y - box.y < box.height
    return inside and window.side < _PART_OF_FACE * whole.window.side
