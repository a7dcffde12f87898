"""When a rule begins and ends."""

from collections.abc import Sequence

from liveau import Face
from liveau_obs.rules import Rule


class Trigger:
    """Active once one face has met every condition for `hold` seconds, until none has for `linger` seconds."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.active = False
        self._met_since: dict[int, float] = {}  # by track
        self._last_met = 0.0

    def update(self, faces: Sequence[Face], time: float) -> None:
        rule = self.rule
        meeting = [face for face in faces if all(each.holds(face, active=self.active) for each in rule.conditions)]
        self._met_since = {face.landmarks.track: self._met_since.get(face.landmarks.track, time) for face in meeting}
        if meeting:
            self._last_met = time
            self.active = self.active or time - min(self._met_since.values()) >= rule.hold
        elif time - self._last_met >= rule.linger:
            self.active = False
