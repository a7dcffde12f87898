"""The Action Units of FACS that liveau knows, and their intensity scale."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

Side = Literal["left", "right"]  # the person's own, as in FACS
SIDES: tuple[Side, Side] = "left", "right"

LEVEL_LETTERS = "-ABCDE"
LEVEL_COUNT = len(LEVEL_LETTERS)

DESCRIPTIONS = {
    "AU01": "inner brow raiser",
    "AU02": "outer brow raiser",
    "AU04": "brow lowerer",
    "AU05": "upper lid raiser",
    "AU06": "cheek raiser",
    "AU07": "lid tightener",
    "AU09": "nose wrinkler",
    "AU10": "upper lip raiser",
    "AU12": "lip corner puller",
    "AU14": "dimpler",
    "AU15": "lip corner depressor",
    "AU16": "lower lip depressor",
    "AU17": "chin raiser",
    "AU18": "lip pucker",
    "AU20": "lip stretcher",
    "AU23": "lip tightener",
    "AU24": "lip pressor",
    "AU25": "lips part",
    "AU26": "jaw drop",
    "AU28": "lip suck",
    "AU43": "eyes closed",
}

EYES_CLOSED = "AU43"  # the weaker of its sides, so that a wink is not shut eyes

# Below this share of visible evidence, a value is inferred from the rest of the face.
SEEN_THRESHOLD = 0.5

_SIDE = r"(left|right|l|r)?"
_TYPED_UNIT = re.compile(rf"{_SIDE}[\s_-]*(?:au)?[\s_-]*{_SIDE}([0-9]{{1,3}})[\s_.-]*\(?{_SIDE}\)?", re.IGNORECASE)
_OPENFACE_INTENSITY = re.compile(r"AU[0-9]+_r")


class Unit(NamedTuple):
    """An Action Unit, or one side of it. Tables, dictionaries and `Model.units` hold its `name`."""

    number: int
    side: Side | None = None

    @classmethod
    def parse(cls, text: str) -> "Unit":
        """Read a name such as AU12_left, or what people type: au12, 12, AU12_L, R12. Raises ValueError."""
        text = text.strip()
        if _OPENFACE_INTENSITY.fullmatch(text):
            raise ValueError(f"{text} may be OpenFace's intensity or a right side: write {text[:-2]} or {text}ight")
        match = _TYPED_UNIT.fullmatch(text)
        sides = [side.lower() for side in match.group(1, 2, 4) if side] if match else []
        if not match or not int(match[3]) or len(sides) > 1 or text[0] in "-_":
            raise ValueError(f"{text!r} is not an Action Unit, such as AU12 or AU12_left")
        return cls(int(match[3]), next((side for side in SIDES if sides and side.startswith(sides[0])), None))

    @property
    def name(self) -> str:
        return f"AU{self.number:02}" + (f"_{self.side}" if self.side else "")

    @property
    def description(self) -> str:
        """Such as "lip corner puller, left". Empty for a unit that liveau has no words for."""
        words = DESCRIPTIONS.get(self.whole.name, "")
        return f"{words}, {self.side}" if words and self.side else words

    @property
    def whole(self) -> "Unit":
        """The same unit without a side."""
        return Unit(self.number)

    @property
    def mirrored(self) -> "Unit":
        """The same unit on the other side."""
        return Unit(self.number, self.side and SIDES[self.side == "left"])


def unit_name(number: int, side: Side | None = None) -> str:
    return Unit(number, side).name


def mirrored_order(units: Sequence[str]) -> list[int]:
    """For each unit, the place among `units` of its other side, or its own place if it has no side.

    Raises ValueError if a side's counterpart is missing.
    """
    others = [Unit.parse(unit).mirrored.name for unit in units]
    if missing := [other for other in others if other not in units]:
        raise ValueError(f"a mirror image needs both sides of a unit, and the model lacks {missing[0]}")
    return [units.index(other) for other in others]
