"""A puppet with a way of moving: an Expression goes in, and a picture comes out with its AU labels."""

from dataclasses import dataclass, field

import numpy as np

from liveau.records import Floats, Floats32
from tools.faces.camera import Shot
from tools.faces.head import EYEBALL, Head
from tools.faces.puppet import Picture, Puppet
from tools.faces.rigs import MOVED_UNITS

UNITS = tuple(sorted((*MOVED_UNITS, 25)))
GAP_AT_LEVEL_5 = 1.5  # cm between the lips

# Movements that are no Action Unit of ours, as ICT shapes.
_GESTURES = {
    "lids_down": {"eyeLookDown": 1.0},
    "lids_up": {"eyeLookUp": 1.0},
    "lips_apart": {"mouthLowerDown": 0.8, "mouthUpperUp": 0.2},
    "funnel": {"mouthFunnel": 1.0},
    "round": {"mouthPucker": 1.0},
    "spread": {"mouthStretch": 0.5, "mouthSmile": 0.5},
    "teeth": {"mouthUpperUp": 1.0},
    "lip_to_teeth": {"mouthRollLower": 1.0, "mouthShrugLower": 0.3},
    "press": {"mouthPress": 0.7, "mouthRollLower": 0.3, "mouthRollUpper": 0.3},
    "lips_over_jaw": {"mouthClose": 1.0},
    "sideways": {"mouthLeft": 0.7, "jawLeft": 0.4},
    "jaw_forward": {"jawForward": 1.0},
}


@dataclass
class Expression:
    """`levels` by AU number, on the 0 to 5 scale; `gaze` right and down, in iris radii."""

    levels: dict[int, float] = field(default_factory=dict)
    gestures: dict[str, float] = field(default_factory=dict)
    gaze: tuple[float, float] = (0.0, 0.0)


def gesture_shapes(head: Head) -> dict[str, Floats32]:
    shapes = {name: head.shape(**weights) for name, weights in _GESTURES.items()}
    return shapes | {"part": (head.rocketbox[25].mean(0) + shapes["lips_apart"]) / 2}


class Actor:
    def __init__(self, puppet: Puppet, shapes: Floats32, gestures: dict[str, Floats32]) -> None:
        self.puppet = puppet
        head = puppet.head
        self._shapes = dict(zip(MOVED_UNITS, shapes, strict=True))
        self._gestures = dict(gestures)
        self._opening = max(head.eye_opening(puppet.vertices), 0.3)
        self._shapes[43] = self._shapes[43] * np.float32(-1.03 * self._opening / head.eye_opening(self._shapes[43]))
        eye_size = np.float32(self._opening / head.eye_opening(head.neutral))
        self._gestures["lids_down"] = gestures["lids_down"] * eye_size

    def perform(self, expression: Expression, shot: Shot) -> tuple[Picture, Floats]:
        """The picture, and the intensity of each of UNITS in it."""
        head, levels = self.puppet.head, dict(expression.levels)
        closure, down = min(levels.pop(43, 0.0) / 5, 1.0), expression.gaze[1]
        levels[5] = levels.get(5, 0.0) * (1 - closure)
        gestures = {**expression.gestures, "lids_down": 0.9 * max(down, 0), "lids_up": 1.2 * max(-down, 0)}
        offsets = np.zeros_like(head.neutral)
        for unit, level in levels.items():
            if level:
                offsets += np.float32(level / 5) * self._shapes[unit]
        for name, weight in gestures.items():
            if weight:
                offsets += np.float32(weight) * self._gestures[name]
        if closure:  # close what the other movements left open
            left_open = max(1 + head.eye_opening(offsets) / self._opening, 0)
            offsets += np.float32(closure * left_open) * self._shapes[43]
            offsets[head.parts == EYEBALL, 2] -= 0.5 * closure  # some rigs' lids would cut through the eye
        levels[43], levels[25] = 5 * closure, 5 * head.lip_gap(offsets) / GAP_AT_LEVEL_5
        labels = np.clip([levels.get(unit, 0.0) for unit in UNITS], 0, 5)
        return self.puppet.draw(offsets, shot, expression.gaze), labels
