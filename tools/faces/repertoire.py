"""What rendered faces do: single AUs, published and arbitrary combinations, speech and glances."""

import json
from pathlib import Path

import numpy as np

from tools.faces.actor import Expression
from tools.faces.rigs import MOVED_UNITS

PAPER_UNITS = (1, 2, 4, 5, 6, 7, 9, 10, 12, 15, 17, 20, 25, 26, 43)
EXTRA_UNITS = (14, 16, 18, 23, 24, 28)
SIDED_UNITS = (1, 2, 4, 5, 6, 7, 10, 12, 14, 15, 20, 43)  # those that a face can do on one side
_ONE_SIDED_CHANCES = {2: 0.3, 12: 0.3, 14: 0.4, 43: 0.35, 10: 0.3}
# Faces that the published tables lack: laughing, crying, wincing, frowning and sulking.
_EVERYDAY = [
    [6, 12, 25], [6, 7, 12, 25, 26], [12, 25], [12, 25, 26], [1, 4, 6, 7, 15, 17], [4, 6, 7, 10, 20, 25, 26, 43],
    [1, 4, 15, 25], [4, 6, 7, 9, 43], [4, 7], [1, 4], [15, 17], [4, 15, 17], [4, 7, 9, 17], [4, 7, 9, 10, 25],
    [4, 7, 17, 24], [4, 7, 17, 23], [6, 7], [1, 4, 5, 20, 25],
]  # fmt: skip
_OPPOSED = [
    {5, 43}, {12, 15}, {12, 18}, {12, 20}, {12, 14}, {18, 20}, {18, 14}, {18, 23}, {18, 28}, {16, 17}, {23, 20},
    *({closing, opening} for closing in (23, 24, 28) for opening in (10, 16, 25)), {24, 26}, {24, 28}, {23, 28},
]  # fmt: skip
# Mouth shapes of speech: the jaw's level, and gestures at their fullest.
_VISEMES: list[tuple[float, dict[str, float]]] = [
    (2.9, {"lips_apart": 0.3}),
    (2.0, {"lips_apart": 0.55, "spread": 0.25, "teeth": 0.12}),
    (0.8, {"lips_apart": 0.6, "spread": 0.3, "teeth": 0.18}),
    (2.2, {"funnel": 0.5, "round": 0.45}),
    (1.0, {"funnel": 0.3, "round": 0.7}),
    (0.4, {"funnel": 0.6, "lips_apart": 0.4, "teeth": 0.2}),
    (0.5, {"lip_to_teeth": 0.45, "teeth": 0.2}),
    (0.0, {"press": 0.5}),
    (1.2, {"lips_apart": 0.3}),
]


class Repertoire:
    def __init__(
        self, data: Path, units: tuple[int, ...] = PAPER_UNITS + EXTRA_UNITS, favoured: tuple[int, ...] = PAPER_UNITS
    ) -> None:
        """`favoured` units come up about twice as often as the other `units`."""
        self._units = units
        often = np.array([1.0 if unit in favoured else 0.45 for unit in units])
        self._chances = often / often.sum()
        self._published: list[list[list[int]]] = []  # per table and entry, its variants
        for table in json.loads((data / "rig" / "emotion_au_tables.json").read_text(encoding="utf-8")).values():
            for entry in table.values():
                variants = entry.values() if isinstance(entry, dict) else [entry]
                self._published.append([sorted({int(name[2:4]) for name in names}) for names in variants])

    def event(self, random: np.random.Generator, highest: float = 5.0) -> dict[int, float]:
        """Peak levels: half of the events are one AU, half a combination. Level 25 asks for parted lips."""
        kind = random.random()
        if kind > 0.88:
            wanted = _EVERYDAY[random.integers(len(_EVERYDAY))]
        elif 0.5 < kind < 0.72:
            variants = self._published[random.integers(len(self._published))]
            wanted = [26 if unit == 27 else unit for unit in variants[random.integers(len(variants))]]
        else:
            count = 1 if kind <= 0.5 else random.integers(2, 5)
            wanted = random.choice(self._units, count, replace=False, p=self._chances).tolist()
        chosen: list[int] = []
        for unit in random.permutation(wanted).tolist():
            if unit in self._units and not any({unit, other} in _OPPOSED for other in chosen):
                chosen.append(unit)
        return {unit: random.uniform(1.5, highest) for unit in chosen}


def pose_event(peaks: dict[int, float], strength: float = 1.0) -> Expression:
    levels = {unit: peak * strength for unit, peak in peaks.items() if unit in MOVED_UNITS}
    return Expression(levels, {"part": 0.18 * strength * peaks.get(25, 0.0)})


def add_speech(expression: Expression, random: np.random.Generator) -> None:
    """One moment between two mouth shapes."""
    effort, share = random.uniform(0.35, 1.15), random.random()
    for index, weight in zip(random.integers(len(_VISEMES), size=2), (share, 1 - share), strict=True):
        jaw, gestures = _VISEMES[index]
        expression.levels[26] = expression.levels.get(26, 0.0) + effort * weight * jaw
        for name, amount in gestures.items():
            amount *= effort * weight * random.uniform(0.6, 1.4)
            expression.gestures[name] = expression.gestures.get(name, 0.0) + amount
    expression.gestures |= {"sideways": random.normal(0, 0.06), "jaw_forward": random.normal(0, 0.12)}


def make_lopsided(expression: Expression, random: np.random.Generator) -> None:
    """Confine some of the units to one side, wholly or in part. A wink brings in its cheek and the other eye."""
    acting = int(random.integers(2))

    def shares(weaker: float) -> tuple[float, float]:
        return (weaker, 1.0) if acting else (1.0, weaker)

    all_alike = random.random() < 0.06  # as in a palsy
    for unit in SIDED_UNITS:
        if unit in expression.levels and (all_alike or random.random() < _ONE_SIDED_CHANCES.get(unit, 0.16)):
            expression.sides[unit] = shares(max(random.uniform(-0.7, 0.8), 0))
    if 43 in expression.sides and random.random() < 0.7:
        expression.levels[43] *= 1.5
        expression.sides[43] = shares(max(random.uniform(-0.15, 0.25), 0))
        for unit, weaker in (6, 0.3), (7, 0.7), (12, 0.3), (4, 0.5):
            if unit not in expression.levels and random.random() < (0.7 if unit in (6, 7) else 0.3):
                expression.levels[unit], expression.sides[unit] = (
                    random.uniform(0.5, 3),
                    shares(random.uniform(0, weaker)),
                )


def glance(
    random: np.random.Generator, restlessness: float = 1.0, centre: tuple[float, float] = (0.0, 0.0)
) -> tuple[float, float]:
    """A gaze around `centre`, which now and then drops to a desk."""
    across, down = centre + random.normal(0, [0.4, 0.18]) * restlessness
    if random.random() < 0.12 * restlessness:
        down = random.uniform(0.3, 1.0)
    return float(np.clip(across, -1.15, 1.15)), float(np.clip(down, -0.6, 1.0))
