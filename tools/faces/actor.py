"""A puppet with a way of moving: an Expression goes in, and a picture comes out with its labels."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from liveau.records import Floats, Floats32
from tools.faces.camera import Shot
from tools.faces.creases import Creases
from tools.faces.head import EYEBALL, Head
from tools.faces.puppet import Picture, Puppet
from tools.faces.rigs import MOVED_UNITS
from tools.faces.rigs import UNITS as UNITS

# Coders' levels are not evenly spaced. These follow the coded pictures of the training split, from level 0 to 6.
_LIP_GAPS = 0.0, 0.25, 0.7, 1.3, 2.2, 3.2, 4.2  # cm, for AU25
_RIG_WEIGHTS = {12: (0.0, 0.24, 0.54, 0.82, 1.1, 1.36, 1.55), 26: (0.0, 0.2, 0.42, 0.76, 1.3, 1.8, 2.1)}
_EYE_RADIUS = 2.05  # in iris radii
_EYES = np.array([0, -3.5, 4.0])  # cm from the head's pivot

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
    "pulled_left": {"mouthRight": 1.0},  # in the picture
    "pulled_right": {"mouthLeft": 1.0},
}


@dataclass
class Expression:
    """`levels` by AU number, on the 0 to 5 scale; `gaze` right and down, in iris radii.

    `sides` gives a unit's share of its level on the picture's left and right, where the two differ.
    """

    levels: dict[int, float] = field(default_factory=dict)
    gestures: dict[str, float] = field(default_factory=dict)
    gaze: tuple[float, float] = (0.0, 0.0)
    sides: dict[int, tuple[float, float]] = field(default_factory=dict)


class Performance(NamedTuple):
    picture: Picture
    levels: Floats  # (2, UNITS): on the picture's left and right
    gaze: tuple[float, float]  # pitch and yaw in degrees from the camera


def gesture_shapes(head: Head) -> dict[str, Floats32]:
    shapes = {name: head.shape(**weights) for name, weights in _GESTURES.items()}
    return shapes | {"part": (head.rocketbox[25].mean(0) + shapes["lips_apart"]) / 2}


def whole_face(levels: Floats) -> Floats:
    """From (..., 2, UNITS) to (..., UNITS): the stronger side, and for AU43 the weaker."""
    return np.where(np.equal(UNITS, 43), levels.min(-2), levels.max(-2))


def looking_at_camera(shot: Shot) -> tuple[float, float]:
    """The `gaze` with which a head in this shot meets the camera."""
    right, down, _ = _EYE_RADIUS * shot.rotation.T @ _towards_camera(shot)
    return float(right), float(down)


class Actor:
    def __init__(
        self, puppet: Puppet, shapes: Floats32, gestures: dict[str, Floats32], creases: Creases | None = None
    ) -> None:
        self.puppet, self._creases = puppet, creases
        head = puppet.head
        self._shapes = dict(zip(MOVED_UNITS, shapes, strict=True))
        self._gestures = dict(gestures)
        self._opening = max(head.eye_openings(puppet.vertices).mean(), 0.3)
        closing = head.eye_openings(self._shapes[43]).mean()
        self._shapes[43] = self._shapes[43] * np.float32(-1.03 * self._opening / closing)
        eye_size = np.float32(self._opening / head.eye_openings(head.neutral).mean())
        self._gestures["lids_down"] = gestures["lids_down"] * eye_size

    def perform(self, expression: Expression, shot: Shot) -> tuple[Picture, Floats]:
        """The picture, and the intensity of each of UNITS in it."""
        picture, levels, _ = self.act(expression, shot)
        return picture, whole_face(levels)

    def act(self, expression: Expression, shot: Shot) -> Performance:
        """The picture, with the intensities on each side and the gaze."""
        head, down = self.puppet.head, expression.gaze[1]
        levels = {u: level * np.array(expression.sides.get(u, (1.0, 1.0))) for u, level in expression.levels.items()}
        closure = np.minimum(levels.pop(43, np.zeros(2)) / 5, 1.0)
        levels[5] = levels.get(5, 0.0) * (1 - closure)
        pull = 0.07 * float(np.diff(levels.get(12, 0) + 0.6 * levels.get(14, np.zeros(2)))[0])
        gestures = {**expression.gestures, "lids_down": 0.9 * max(down, 0), "lids_up": 1.2 * max(-down, 0)}
        gestures["pulled_right" if pull > 0 else "pulled_left"] = abs(pull)  # one lip corner drags the mouth along
        offsets = np.zeros_like(head.neutral)
        for unit, level in levels.items():
            if level.any():
                weights = np.interp(level, range(7), _RIG_WEIGHTS[unit]) if unit in _RIG_WEIGHTS else level / 5
                offsets += head.by_side(weights) * self._shapes[unit]
        for name, weight in gestures.items():
            if weight:
                offsets += np.float32(weight) * self._gestures[name]
        if closure.any():  # close what the other movements left open
            left_open = np.maximum(1 + head.eye_openings(offsets) / self._opening, 0)
            offsets += head.by_side(closure * left_open) * self._shapes[43]
            behind = head.by_side(0.5 * closure) * (head.parts == EYEBALL)[:, None]
            offsets[:, 2:] -= behind  # some rigs' lids would cut through the eye
        levels[43], levels[25] = 5 * closure, np.full(2, np.interp(head.lip_gap(offsets), _LIP_GAPS, range(7)))
        labels = np.clip([levels.get(unit, np.zeros(2)) for unit in UNITS], 0, 5).T
        skin = self._creases.drawn(levels) if self._creases else None
        return Performance(self.puppet.draw(offsets, shot, expression.gaze, skin), labels, _gaze(expression, shot))


def _towards_camera(shot: Shot) -> Floats:
    line = np.array([0, 0, shot.distance]) - shot.rotation @ _EYES
    return np.asarray(line / np.linalg.norm(line))


def _gaze(expression: Expression, shot: Shot) -> tuple[float, float]:
    in_head = np.divide(expression.gaze, _EYE_RADIUS)
    x, y, z = np.array([shot.rotation @ [*in_head, np.sqrt(1 - in_head @ in_head)], _towards_camera(shot)]).T
    pitches, yaws = np.degrees([np.arcsin(-y), np.arctan2(x, z)])
    return float(pitches[0] - pitches[1]), float(yaws[0] - yaws[1])
