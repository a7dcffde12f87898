"""The vision stage's loop: follow known faces, look for others, and say which landmarks are missing."""

from pathlib import Path

from liveau.landmarks import OUTLINES_BY_PART
from liveau.pictures import Picture
from liveau.records import Floats32, Observation
from liveau.vision.adapter import Adapter
from liveau.vision.appearance import PRETRAINED_APPEARANCE, Appearance
from liveau.vision.geometry import find_pose
from liveau.vision.identity import SAME_PERSON, Identities, Sighting, Track, remember
from liveau.vision.landmarker import FaceLandmarker
from liveau.vision.mesh import Mesh, MeshFit
from liveau.vision.scene import Scene
from liveau.vision.search import Search
from liveau.vision.window import SAME_FACE, Window

_LEAST_CONFIDENCE, _SURE_OF_NEWCOMER = 0.5, 0.95
_SMALLEST_WINDOW = 20.0  # pixels
_OFF_CENTRE = 0.1  # the offset from its own window beyond which the mesh looks again
_PART_OF_FACE = 0.6  # of a face's size
# Patterns that fool the detectors look like faces covered all over, or at least in both eyes and the mouth.
_MOST_COVERED_NEWCOMER, _PLAIN_TO_SEE = 0.65, 0.2
_EYES_AND_MOUTH = [*OUTLINES_BY_PART["eyes"], OUTLINES_BY_PART["lips"][0]]
_LOOK_FOR_LOST = 1.0  # seconds
# A point is hidden once it is more likely covered than not, and returns only when it is clearly free.
_BECOMES_COVERED, _STAYS_COVERED = 0.5, 0.3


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
        self._mesh, self._appearance, self._search = Mesh(), Appearance(appearance), Search(thorough)
        self._second = (FaceLandmarker(task), Adapter.load()) if task else None
        self.reset()

    def reset(self) -> None:
        """Begin another recording, without loading the networks again."""
        self._search.reset()
        self._scene, self._identities = Scene(), Identities()
        self.crowded = False

    @property
    def followed(self) -> list[Track]:
        """The last frame's tracks."""
        return self._identities.present

    def update(self, picture: Picture, time: float) -> list[Observation]:
        """The faces in this frame, by track number."""
        scene = self._scene
        scene.advance(picture, time)
        self.crowded &= not scene.cut
        sightings = self._follow(picture)
        self._add_newcomers(picture, time, sightings)
        self._identities.assign(sightings, time, scene.new_shot)
        faces = []
        for track, sighting in zip(self.followed, sightings, strict=True):
            continuous = sighting.origin is track
            sighting.uncovered = sighting.covered < _BECOMES_COVERED
            if continuous and track.last.uncovered is not None:
                sighting.uncovered &= track.last.uncovered | (sighting.covered < _STAYS_COVERED)
            fit, visible = sighting.fit, sighting.uncovered.copy()
            points = self._points(picture, fit)
            pose = find_pose(self._appearance.mean_face, points, visible, *scene.size)
            faces.append(Observation(track.number, fit.confidence, fit.box, pose, points, visible, continuous))
            remember(track, sighting, time)
        return sorted(faces, key=lambda face: face.track)

    def _points(self, picture: Picture, fit: MeshFit) -> Floats32:
        if not self._second:
            return fit.points
        landmarker, adapter = self._second
        theirs = landmarker.locate(picture, fit.window)
        return fit.points if theirs is None else adapter.adapt(theirs)

    def _follow(self, picture: Picture) -> list[Sighting]:
        sightings: list[Sighting] = []
        for track in self.followed:
            # The same picture through the same window gives the same numbers.
            window = track.last.window if self._scene.frozen else track.last.fit.window
            if found := self._look(picture, window, None if self._scene.cut else track, settled=not self._scene.cut):
                sightings.append(found)
        if len(sightings) < 2:
            return sightings
        # When one face passes behind another, both windows end on the front one. Its own track keeps it.
        distinct: list[Sighting] = []
        for sighting in sorted(sightings, key=lambda s: -s.origin.likeness(s) if s.origin else 0):
            if not _taken(sighting.fit.window, distinct):
                distinct.append(sighting)
        return distinct

    def _add_newcomers(self, picture: Picture, time: float, sightings: list[Sighting]) -> None:
        since = max(time - _LOOK_FOR_LOST, self._scene.shot_start)  # a place in one shot says nothing about the next
        recent = (track for track in self._identities.tracks if since <= track.time <= time)
        origins = [sighting.origin for sighting in sightings]
        just_lost = [track.last.fit.window for track in recent if track not in origins]
        followed = [sighting.fit.window for sighting in sightings]
        candidates = self._search.candidates(picture, time, self._scene, followed, just_lost[: self._max_faces])
        if len(candidates) > self._max_faces - len(sightings):  # the nearest faces get the free places
            candidates.sort(key=lambda window: -window.side)
        for window in candidates:
            if _taken(window, sightings):
                continue
            found = self._look(picture, window, None, settled=False)
            if found and _is_convincing(found) and not _taken(found.fit.window, sightings):
                sightings[:] = [known for known in sightings if not _is_explained_by(known, found)]
                if len(sightings) == self._max_faces:
                    self.crowded = True
                    return
                sightings.append(found)

    def _look(self, picture: Picture, window: Window, origin: Track | None, *, settled: bool) -> Sighting | None:
        """The mesh is accurate only in a window that it chose itself, so an unsettled one is looked through twice."""
        fit = self._mesh.fit(picture, window)
        if fit.confidence >= _LEAST_CONFIDENCE and (not settled or window.offset(fit.window) > _OFF_CENTRE):
            window = fit.window
            fit = self._mesh.fit(picture, window)
        (width, height), (x, y, side, _) = self._scene.size, fit.window
        if not (fit.confidence >= _LEAST_CONFIDENCE and side >= _SMALLEST_WINDOW and 0 < x < width and 0 < y < height):
            return None
        return Sighting(fit, window, *self._appearance.read(self._mesh), origin)


def _is_convincing(newcomer: Sighting) -> bool:
    covered, sure = newcomer.covered, newcomer.fit.confidence >= _SURE_OF_NEWCOMER
    clearest = min(covered[part].mean() for part in _EYES_AND_MOUTH)
    return bool(sure and covered.mean() < _MOST_COVERED_NEWCOMER and clearest < _PLAIN_TO_SEE)


def _is_explained_by(known: Sighting, newcomer: Sighting) -> bool:
    """After a jump cut in a fixed shot, the mesh can cling for some frames to the place that someone has left."""
    track, doubtful = known.origin, known.fit.confidence < _SURE_OF_NEWCOMER
    jumped = track is not None and doubtful and track.likeness(newcomer) >= max(SAME_PERSON, track.likeness(known))
    return jumped or _is_part_of(known.fit.window, newcomer.fit)


def _taken(window: Window, sightings: list[Sighting]) -> bool:
    return any(window.offset(s.fit.window) < SAME_FACE or _is_part_of(window, s.fit) for s in sightings)


def _is_part_of(window: Window, face: MeshFit) -> bool:
    """Seen from close by, an eye or an ear can pass for a face."""
    box = face.box
    inside = 0 < window.x - box.x < box.width and 0 < window.y - box.y < box.height
    return inside and window.side < _PART_OF_FACE * face.window.side
