"""Whom a recording is of, where several people appear in it."""

from collections import defaultdict
from collections.abc import Collection

from liveau.records import Observation

_CLEAR_LEAD = 2.0


class Prominence:
    """Each track's area on screen, summed over frames."""

    def __init__(self) -> None:
        self._areas = defaultdict[int, float](float)

    def add(self, face: Observation) -> None:
        self._areas[face.track] += face.box.width * face.box.height

    def ranked(self) -> list[int]:
        """The tracks, the most prominent first."""
        return sorted(self._areas, key=self._areas.__getitem__, reverse=True)

    def stands_out(self, tracks: Collection[int]) -> bool:
        """Whether the person with these tracks is clearly ahead of any other track."""
        rival = max((area for track, area in self._areas.items() if track not in tracks), default=0.0)
        return sum(self._areas[track] for track in tracks) >= _CLEAR_LEAD * rival
