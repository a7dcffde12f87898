"""Each track's neutral face: the one learned from its frames, or the one that the user gave."""

from collections.abc import Collection

from liveau.engine.features import FeatureTransform, Neutral

# Nine in ten recordings are this near to their person's photo, and one stranger's in a hundred.
_SAME_PERSON = 1.8


class Neutrals:
    def __init__(self, transform: FeatureTransform, given: Neutral | None) -> None:
        self._transform, self._given = transform, given
        self._learned: dict[int, Neutral] = {}
        self._companions: dict[int, set[int]] = {}
        self._distances: dict[int, float] = {}  # from the given face

    def learned(self, track: int) -> Neutral:
        """For the caller to add to."""
        self._distances.pop(track, None)
        if track not in self._learned:
            self._learned[track] = self._transform.unknown_neutral()
        return self._learned[track]

    def seen_together(self, tracks: Collection[int]) -> None:
        """These are different people, so the given face is at most one of them."""
        if self._given and len(tracks) > 1:
            for track in tracks:
                self._companions.setdefault(track, set()).update(tracks)

    def of(self, track: int) -> Neutral:
        """The given face goes to the track that fits it best, and to others that could be that person come back.

        On anyone else it would show the difference between two faces as an expression.
        """
        own = self._learned.get(track) or self.learned(track)
        if self._given is None or len(self._learned) == 1:
            return self._given or own
        for other in self._learned.keys() - self._distances.keys():
            self._distances[other] = self._transform.distance(self._given, self._learned[other])
        rivals = self._companions.get(track, {track}) if self._distances[track] <= _SAME_PERSON else self._distances
        best = min(rivals, key=lambda rival: (self._distances[rival], rival))
        return self._given if best == track else own

    def forget(self, track: int) -> None:
        self._learned.pop(track, None)
        self._distances.pop(track, None)
        for companion in self._companions.pop(track, set()) - {track}:
            self._companions[companion].discard(track)
