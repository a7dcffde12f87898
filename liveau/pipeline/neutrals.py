"""Each track's neutral face: the one learned from its frames, or the one that the user gave."""

from collections.abc import Collection

from liveau.engine.features import FeatureTransform, Neutral


class Neutrals:
    def __init__(self, transform: FeatureTransform, given: Neutral | None) -> None:
        self._transform, self._given = transform, given
        self._learned: dict[int, Neutral] = {}
        self._companions: dict[int, set[int]] = {}

    def learned(self, track: int) -> Neutral:
        if track not in self._learned:
            self._learned[track] = self._transform.unknown_neutral()
        return self._learned[track]

    def seen_together(self, tracks: Collection[int]) -> None:
        """These are different people, so the given face is at most one of them."""
        if self._given and len(tracks) > 1:
            for track in tracks:
                self._companions.setdefault(track, set()).update(tracks)

    def of(self, track: int) -> Neutral:
        """The given face, unless someone who was seen beside this track fits it better."""
        if (given := self._given) is None:
            return self.learned(track)
        rivals = sorted(self._companions.get(track, ()))
        best = min(rivals, key=lambda rival: self._transform.distance(given, self.learned(rival)), default=track)
        return given if best == track else self.learned(track)

    def forget(self, track: int) -> None:
        self._learned.pop(track, None)
        for companion in self._companions.pop(track, set()) - {track}:
            self._companions[companion].discard(track)
