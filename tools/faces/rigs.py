"""How each Action Unit moves the head at level 5, according to two published rigs and a sketch of our own."""

import numpy as np

from liveau.records import Floats32
from tools.faces.head import EYE_SOCKET, Head

# AU25 has no shape: it is the gap between the lips, whatever opened them.
MOVED_UNITS = (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 16, 17, 18, 20, 23, 24, 26, 28, 43)
UNITS = tuple(sorted((*MOVED_UNITS, 25)))
PUBLISHED_RIGS = ("ict", "rocketbox")

# The rigs disagree threefold on how far their full weight goes. These weights bring level 5 near one size.
_ICT: dict[int, dict[str, float]] = {
    1: {"browInnerUp": 1.1}, 2: {"browOuterUp": 1.0}, 4: {"browDown": 1.3}, 5: {"eyeWide": 1.0},
    6: {"cheekSquint": 1.0, "cheekRaiser": 0.5}, 7: {"eyeSquint": 1.2}, 9: {"noseSneer": 0.85},
    10: {"mouthUpperUp": 0.7}, 12: {"mouthSmile": 0.95}, 14: {"mouthDimple": 1.0}, 15: {"mouthFrown": 1.1},
    16: {"mouthLowerDown": 0.8}, 17: {"mouthShrugLower": 1.0, "mouthShrugUpper": 0.4}, 18: {"mouthPucker": 1.0},
    20: {"mouthStretch": 1.0}, 23: {"mouthPress": 0.4, "mouthPucker": 0.5, "mouthRollUpper": 0.3},
    24: {"mouthPress": 1.0}, 26: {"jawOpen": 0.45}, 28: {"mouthRollLower": 1.0, "mouthRollUpper": 1.0},
    43: {"eyeBlink": 1.0},
}  # fmt: skip
_ROCKETBOX = {
    1: 0.95, 2: 1.0, 4: 0.6, 5: 1.1, 6: 1.3, 7: 2.6, 9: 1.6, 10: 2.2, 12: 1.9, 14: 1.0, 15: 1.1, 16: 0.5, 17: 0.95,
    18: 0.8, 20: 0.85, 23: 0.6, 24: 0.9, 26: 1.35, 28: 0.8, 43: 1.0,
}  # fmt: skip

# The sketch follows the FACS descriptions. Each pull is a spot on the picture-left half of the skin (x, y), its
# reach (x, y) and its movement (x, y, z), in cm; the other half mirrors it.
_SKETCH = {
    1: [((-1.3, -6.3), (1.7, 1.7), (0.0, -0.62, 0.0))],
    2: [((-4.7, -6.2), (1.7, 1.6), (-0.05, -0.8, -0.1))],
    4: [((-1.5, -5.9), (1.3, 1.3), (0.5, 0.55, 0.1)), ((-3.6, -6.0), (1.3, 1.1), (0.25, 0.3, 0.1))],
    6: [((-4.1, -1.5), (1.7, 1.15), (0.05, -0.55, 0.2)), ((-3.4, 0.8), (1.3, 1.4), (-0.1, -0.25, 0.1))],
    9: [((-1.3, 0.2), (1.1, 1.9), (0.0, -0.5, 0.0)), ((-1.0, -5.4), (1.3, 1.1), (0.1, 0.35, 0.05))],
    12: [((-2.9, 3.2), (1.35, 1.9), (-0.9, -0.8, -0.6)), ((-3.8, 0.0), (1.4, 1.3), (-0.1, -0.2, 0.2))],
    14: [((-2.8, 3.5), (0.9, 1.0), (-0.4, -0.15, -0.6))],
    15: [((-2.7, 3.9), (1.1, 1.5), (-0.05, 0.6, -0.1))],
    17: [((-0.6, 6.2), (1.7, 2.2), (0.0, -0.5, 0.2))],
    18: [((-2.4, 3.5), (1.3, 1.5), (0.75, 0.0, 0.6))],
    20: [((-2.8, 4.1), (1.4, 1.7), (-0.8, 0.2, -0.5))],
}
# A unit, another whose movement it shares in real faces, and the largest share.
_BORROWED = (6, 7, 0.45), (7, 43, 0.25), (9, 7, 0.4), (9, 10, 0.4), (9, 4, 0.25), (4, 43, 0.1), (17, 15, 0.15)


class Rigs:
    def __init__(self, head: Head) -> None:
        self._head = head
        self._ict = np.stack([head.shape(**_ICT[unit]) for unit in MOVED_UNITS])
        self._rocketbox = np.stack([head.rocketbox[unit] * np.float32(_ROCKETBOX[unit]) for unit in MOVED_UNITS], 1)
        self._soft = (head.parts <= EYE_SOCKET) / (1 + np.exp(3.0 - head.neutral[:, 2]))

    def published(self, name: str, avatar: int = 0) -> Floats32:
        """(units, vertices, 3) offsets, as the rig has them."""
        return self._ict if name == "ict" else self._rocketbox[avatar]

    def varied(self, names: tuple[str, ...], random: np.random.Generator) -> Floats32:
        """A new way of moving: per unit, a blend of the named rigs and the sketch, with its own gain and asymmetry."""
        sources = [self.published(name, int(random.integers(2))) for name in names]
        side = np.tanh(self._head.neutral[:, :1] / 1.5)
        height = np.sin(self._head.neutral[:, 1:2] / 1.5 + np.float32(random.uniform(0, 7)))
        outwardness = np.cos(self._head.neutral[:, :1] * 0.9)
        shapes = np.empty_like(self._ict)
        for index, unit in enumerate(MOVED_UNITS):
            options = [source[index] for source in sources]
            if unit in _SKETCH and random.random() < 0.5:
                options.append(self._sketch(unit, random))
            shares = random.dirichlet(np.full(len(options), 0.5)).astype(np.float32)
            shapes[index] = sum(share * option for share, option in zip(shares, options, strict=True))
            if unit not in (26, 43):  # the jaw is rigid, and lids must meet
                gain, lopsided, upright, outward = random.normal(0, [0.08, 0.08, 0.1, 0.1]).astype(np.float32)
                shapes[index] *= 1 + gain + lopsided * side + upright * height + outward * outwardness
                shapes[index] *= np.exp(random.normal(0, [0.2, 0.06, 0.25])).astype(np.float32)
        for unit, partner, most in _BORROWED:
            shapes[MOVED_UNITS.index(unit)] += (
                np.float32(random.uniform(0, most)) * self._ict[MOVED_UNITS.index(partner)]
            )
        if random.random() < 0.55:  # the nose wrinkles while the lips stay together
            wrinkle, lower_lip = shapes[MOVED_UNITS.index(9)], self._ict[MOVED_UNITS.index(16)]
            wrinkle -= np.float32(self._head.lip_gap(wrinkle) / self._head.lip_gap(lower_lip)) * lower_lip
        shapes[MOVED_UNITS.index(4)] *= np.float32(random.uniform(0.6, 1.1))  # real frowns show more in the skin
        return shapes

    def _sketch(self, unit: int, random: np.random.Generator) -> Floats32:
        flat, offsets = self._head.neutral[:, :2], np.zeros_like(self._head.neutral)
        for spot, reach, movement in _SKETCH[unit]:
            x, y = (spot + random.normal(0, 0.2, 2)).tolist()
            wide, tall = (reach * np.exp(random.normal(0, 0.15, 2))).tolist()
            moved = (movement + random.normal(0, 0.12 * np.linalg.norm(movement), 3)).astype(np.float32)
            band = np.exp(-0.5 * ((flat[:, 1] - y) / tall) ** 2) * self._soft.astype(np.float32)
            left, right = (band * np.exp(-0.5 * ((flat[:, 0] - centre) / wide) ** 2) for centre in (x, -x))
            offsets[:, 0] += (left - right) * moved[0]
            offsets[:, 1:] += (left + right)[:, None] * moved[1:]
        return offsets
