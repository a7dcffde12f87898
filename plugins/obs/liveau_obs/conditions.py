"""A rule's `when`: reading it from text, and judging it frame by frame."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from liveau import SEEN_THRESHOLD, Face
from liveau.live.following import EyeStates
from liveau.outputs.events import BLINK, EYE_EVENTS, WINKS, event_names
from liveau.units import LEVEL_COUNT, LEVEL_LETTERS, Unit
from liveau_obs.errors import quoted

Readings = dict[str, float]  # what is known of one face in one frame, by the names that conditions use

AWAY = "away"
_NOBODY = -1  # the track under which `away` is read
_TOP = LEVEL_COUNT - 1
_ANGLES = "pitch", "yaw", "roll", "gaze_pitch", "gaze_yaw"
_DEFAULT_MARGIN, _ANGLE_MARGIN = 0.5, 5.0
_CONNECTIVE = re.compile(r"([()]|\b(?:and|or)\b)", re.IGNORECASE)
_COMPARISON = re.compile(r"([^<>=]+)(>=|<=|==|[<>=])\s*([-+]?(?:\d+[.,]?\d*|[.,]\d+)|[a-e])\s*°?", re.IGNORECASE)
_SPELLINGS = str.maketrans({"≥": ">=", "≤": "<=", "\N{MINUS SIGN}": "-"})
_EXAMPLES = '"AU12 >= 2.5", "yaw < -20", "wink_left" or "away"'


class MarginError(ValueError):
    """The fault lies in the rule's `margin`, and not in its `when`."""


class Comparison(NamedTuple):
    name: str
    direction: int  # 1 for above the level, -1 for below it
    inclusive: bool
    level: float
    margin: float

    def holds(self, readings: Readings, *, active: bool) -> bool:
        """Whether a face meets this condition.

        What was not seen meets no condition. An active rule holds until `margin` back past the level.
        """
        excess = self.direction * (readings.get(self.name, math.nan) - self.level) + self.margin * active
        return excess >= 0 if self.inclusive else excess > 0

    def names(self) -> set[str]:
        return {self.name}


class Combination(NamedTuple):
    combine: Callable[[Iterable[bool]], bool]  # all or any
    parts: Sequence["Condition"]

    def holds(self, readings: Readings, *, active: bool) -> bool:
        return self.combine(part.holds(readings, active=active) for part in self.parts)

    def names(self) -> set[str]:
        return {name for part in self.parts for name in part.names()}


Condition = Comparison | Combination


def is_momentary(condition: Condition) -> bool:
    """Whether it asks for a blink or a wink, which is over too soon to be held."""
    return not condition.names().isdisjoint(EYE_EVENTS)


class ConditionParser:
    """Reads comparisons and states, joined by `and`, `or` and brackets. `and` binds first. Raises ValueError.

    `units` are the model's. `margin` replaces the default hysteresis of intensities.
    """

    def __init__(self, units: tuple[str, ...], margin: float | None) -> None:
        self._units, self._margin = units, margin
        self._words: list[str] = []  # those still to be read, the next one last

    def parse(self, text: str) -> Condition:
        self._words = [word.strip() for word in reversed(_CONNECTIVE.split(text.translate(_SPELLINGS))) if word.strip()]
        try:
            condition = self._either()
        except RecursionError:
            raise ValueError("it has too many brackets") from None
        if self._words:
            raise ValueError(f'{quoted(self._words[-1])} is out of place; join conditions with "and" or "or"')
        return condition

    def _either(self) -> Condition:
        return self._joined("or", any, lambda: self._joined("and", all, self._single))

    def _joined(self, word: str, combine: Callable[[Iterable[bool]], bool], read: Callable[[], Condition]) -> Condition:
        parts = [read()]
        while self._takes(word):
            parts.append(read())
        return Combination(combine, parts) if len(parts) > 1 else parts[0]

    def _takes(self, word: str) -> bool:
        return bool(self._words and self._words[-1].lower() == word and self._words.pop())

    def _single(self) -> Condition:
        if self._takes("("):
            inner = self._either()
            if not self._takes(")"):
                raise ValueError("a bracket is never closed")
            return inner
        if not self._words:
            raise ValueError(f"it ends where a condition should be, such as {_EXAMPLES}")
        text = self._words.pop()
        if not (found := _COMPARISON.fullmatch(text)):
            return self._state(text)
        name, sign, value = _plain_name(found[1]), found[2], found[3].upper().replace(",", ".")
        if name not in _ANGLES:
            return self._intensity(text, self._unit(found[1]), sign, value)
        if value.isalpha() or sign[0] == "=" or abs(float(value)) >= 180:
            raise ValueError(f'{quoted(text)} must compare with degrees below 180, as in "{name} < -20"')
        return Comparison(name, 1 if sign[0] == ">" else -1, "=" in sign, float(value), _ANGLE_MARGIN)

    def _state(self, text: str) -> Condition:
        name = _plain_name(text)
        names = {"wink": WINKS, **{state: (state,) for state in (BLINK, *WINKS, AWAY)}}.get(name)
        if names is None:
            raise ValueError(f"{quoted(text)} is not a condition such as {_EXAMPLES}")
        if name != AWAY and names[0] not in event_names(self._units):
            raise ValueError(
                f"the model cannot see a {name}: that takes {'AU43' if name == BLINK else 'sides of AU43'}"
            )
        return Combination(any, [Comparison(each, 1, True, 1, 0) for each in names])

    def _unit(self, text: str) -> str:
        try:
            unit = Unit.parse(text).name
        except ValueError as error:
            raise ValueError(f"{error}, nor one of {', '.join(_ANGLES)}") from None
        if unit not in self._units:
            raise ValueError(f"the model has no {unit}, only {' '.join(self._units)}")
        return unit

    def _intensity(self, text: str, unit: str, sign: str, value: str) -> Condition:
        """The condition on a unit's intensity.

        A letter, an end of the scale or an equality means a level of FACS, which reaches half a step each way.
        """
        level = float(LEVEL_LETTERS.index(value) if value.isalpha() else value)
        if value.isalpha() or level in (0, _TOP) or sign[0] == "=":
            low, high = level - 0.5, level + 0.5
            by_sign = {">=": [(1, low)], ">": [(1, high)], "<=": [(-1, high)], "<": [(-1, low)]}
            bounds = by_sign.get(sign) or [bound for bound in ((1, low), (-1, high)) if 0 < bound[1] < _TOP]
            tests = [(direction, direction > 0, bound) for direction, bound in bounds]
        else:
            tests = [(1 if sign[0] == ">" else -1, "=" in sign, level)]
        if not tests or not all(0 < bound < _TOP for *_, bound in tests):
            raise ValueError(f"the level in {quoted(text)} makes it always or never true: intensities are 0 to {_TOP}")
        parts = []
        for direction, inclusive, bound in tests:
            room = bound if direction > 0 else _TOP - bound
            if (margin := min(_DEFAULT_MARGIN, room / 2) if self._margin is None else self._margin) >= room:
                raise MarginError(f"must be below {room:g}, or {quoted(text)} would never end")
            parts.append(Comparison(unit, direction, inclusive, bound, margin))
        return Combination(all, parts) if len(parts) > 1 else parts[0]


def _plain_name(text: str) -> str:
    return "_".join(re.split(r"[\s_-]+", text.strip().lower()))


class Observer:
    """Turns each frame's faces into readings, by track."""

    def __init__(self) -> None:
        self._eyes, self._has_seen_someone = EyeStates(), False

    def read(self, faces: Sequence[Face] | None, time: float) -> dict[int, Readings]:
        """The readings of one frame.

        `faces` is None while there is no picture. Then nobody counts as away, nor before anyone has come.
        """
        self._eyes.follow(faces or [], time)
        if not faces:
            return {_NOBODY: {AWAY: 1}} if faces is not None and self._has_seen_someone else {}
        self._has_seen_someone = True
        return {face.landmarks.track: self._readings(face) for face in faces}

    def _readings(self, face: Face) -> Readings:
        eyes, seen = self._eyes[face.landmarks.track], face.seen
        readings = {unit: value for unit, value in face.intensities.items() if seen[unit] >= SEEN_THRESHOLD}
        readings |= zip(_ANGLES, (*face.landmarks.pose, *eyes.gaze), strict=True)
        return readings | ({eyes.event: 1} if eyes.event else {})


class Trigger:
    """Active once one face has met the condition for `hold` seconds, until none has for `linger` seconds."""

    def __init__(self, condition: Condition, hold: float, linger: float) -> None:
        self.active = False
        self._condition, self._hold, self._linger = condition, hold, linger
        self._met_since: dict[int, float] = {}  # by track
        self._last_met = 0.0

    def update(self, readings: dict[int, Readings], time: float) -> None:
        meeting = [track for track, own in readings.items() if self._condition.holds(own, active=self.active)]
        self._met_since = {track: self._met_since.get(track, time) for track in meeting}
        if meeting:
            self._last_met = time
            self.active = self.active or time - min(self._met_since.values()) >= self._hold
        elif time - self._last_met >= self._linger:
            self.active = False
