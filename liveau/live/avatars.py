"""One person's face as an avatar's controls: the Virtual Motion Capture (VMC) protocol, and flat OSC.

An avatar keeps the last values that it got. So whatever is hidden or lost eases to rest, also when no results come.
"""

import math
from collections.abc import Callable, Collection
from threading import Event, Thread
from time import perf_counter
from typing import Protocol

import numpy as np

from liveau.live.following import Subject
from liveau.live.osc import Message, OscSocket
from liveau.live.sinks import FRESH, PATIENCE, Backlog, LiveResult
from liveau.records import Face, Pose, quaternion_of
from liveau.units import LEVEL_COUNT, SEEN_THRESHOLD, SIDES, Side, Unit, unit_name

Controls = dict[str, float]  # by name; at rest each is 0, or absent
Weights = Callable[[int], float]  # from an Action Unit's number to its weight, 0 to 1


def _open(au: Weights) -> float:
    return max(au(26), 0.4 * au(25))


def _wide(au: Weights) -> float:
    return max(au(20), au(12) * au(25))


# Each blend shape's weight. A name with {Side} or {S} is two shapes, which read the person's own left and right.
# ARKit's names begin with a capital, as in Unity and on "Perfect Sync" avatars. The presets have VRM 0's names,
# which the protocol asks of every sender.
SHAPE_SETS: dict[str, dict[str, Callable[[Weights], float]]] = {
    "arkit": {
        "BrowInnerUp": lambda au: au(1),
        "BrowOuterUp{Side}": lambda au: au(2),
        "BrowDown{Side}": lambda au: au(4),
        "EyeWide{Side}": lambda au: au(5),
        "CheekSquint{Side}": lambda au: au(6),
        "EyeSquint{Side}": lambda au: au(7),
        "EyeBlink{Side}": lambda au: au(43),
        "NoseSneer{Side}": lambda au: au(9),
        "MouthUpperUp{Side}": lambda au: max(0.7 * au(10), 0.35 * au(25)),
        "MouthSmile{Side}": lambda au: au(12),
        "MouthDimple{Side}": lambda au: au(14),
        "MouthFrown{Side}": lambda au: au(15),
        "MouthLowerDown{Side}": lambda au: max(au(16), 0.7 * au(25)),
        "MouthShrugLower": lambda au: au(17),
        "MouthShrugUpper": lambda au: 0.4 * au(17),
        "MouthPucker": lambda au: au(18),
        "MouthStretch{Side}": lambda au: au(20),
        "MouthPress{Side}": lambda au: max(au(24), 0.4 * au(23)),
        "JawOpen": lambda au: 0.6 * au(26),  # ARKit's full weight is a yawn, which FACS calls AU27
        "MouthRollLower": lambda au: au(28),
        "MouthRollUpper": lambda au: au(28),
    },
    "vrm": {
        "Blink_{S}": lambda au: au(43),
        "A": lambda au: _open(au) * (1 - au(18)) * (1 - _wide(au)),
        "I": lambda au: (1 - _open(au)) * (1 - au(18)) * _wide(au),
        "U": lambda au: (1 - _open(au)) * au(18),
        "E": lambda au: _open(au) * (1 - au(18)) * _wide(au),
        "O": lambda au: _open(au) * au(18),
    },
}
_AT_REST, _AT_FULL = 0.25, 4.5  # intensities that give weights of 0 and 1, so that the avatar rests and its eyes shut
_FULL_LOOK = 30.0  # degrees of the eye in the head that give an EyeLook shape its full weight
_EYE_BONE_SHARE = 0.5  # of that angle; a drawn eye that turns as far as a real one leaves its socket
# Metres from each bone's parent, in a typical avatar. The protocol has no rotation without a position.
_BONE_POSITIONS = {"Head": (0.0, 0.075, 0.01), "LeftEye": (-0.02, 0.06, 0.02), "RightEye": (0.02, 0.06, 0.02)}

_HEAD_ANGLES, _GAZE_ANGLES = ("pitch", "yaw", "roll"), ("gaze_pitch", "gaze_yaw")
_PRESENT = "present"
# Seconds. A control that is no longer seen holds, which bridges a blink, and then fades. One that returns fades in.
_HOLD, _FADE_OUT, _FADE_IN = 0.2, 0.5, 0.15
_STEADYING = 0.04  # seconds over which angles are averaged; the engine has already smoothed the units
_IDLE_STEP = 1 / 30  # seconds between updates while no results come


class Avatar(Protocol):
    """A receiver's protocol."""

    target: OscSocket

    def read(self, face: Face) -> Controls:
        """The controls that can be seen in this face."""

    def send(self, controls: Controls) -> None: ...


class Easing:
    """Follows each control while it is seen, and fades it to rest while it is not."""

    def __init__(self) -> None:
        self._values: Controls = {}
        self._weights: Controls = {}
        self._unseen_for: Controls = {}

    def step(self, seen: Controls, elapsed: float) -> Controls:
        """All controls, `elapsed` seconds after the last step. One that is seen for the first time does not fade in."""
        for name, value in seen.items():
            if name in self._values and name.endswith(_HEAD_ANGLES):
                value += math.exp(-elapsed / _STEADYING) * math.remainder(self._values[name] - value, 360)
            self._values[name], self._unseen_for[name] = value, 0.0
            self._weights[name] = min(self._weights.get(name, 1.0) + elapsed / _FADE_IN, 1.0)
        for name in self._values.keys() - seen.keys():
            self._unseen_for[name] += elapsed
            faded = (self._unseen_for[name] - _HOLD) / _FADE_OUT
            self._weights[name] = max(min(self._weights[name], 1 - faded), 0.0)
        return {name: self._values[name] * weight**2 * (3 - 2 * weight) for name, weight in self._weights.items()}


class AvatarPublisher:
    """A sink that drives an avatar from its own thread, and leaves it at rest when it closes."""

    def __init__(self, avatar: Avatar) -> None:
        self._avatar, self._backlog = avatar, Backlog()
        self._news, self._closing = Event(), False
        self._thread = Thread(target=self._run, name="liveau avatar", daemon=True)
        self._thread.start()

    def write(self, result: LiveResult) -> None:
        self._backlog.add(result)
        self._news.set()

    def close(self) -> None:
        self._closing = True
        self._news.set()
        self._thread.join(PATIENCE)

    def _run(self) -> None:
        avatar, subject, easing = self._avatar, Subject(), Easing()
        patience: float | None = None
        last = -math.inf
        while self._backlog or not self._closing:
            if not self._news.wait(patience):
                avatar.send(easing.step({}, _IDLE_STEP))
                patience = _IDLE_STEP
                continue
            self._news.clear()
            while result := self._backlog.take():
                face = subject.find_or_stand_in(result.faces, result.time)
                elapsed, last = result.time - last if patience == FRESH else _IDLE_STEP, result.time
                avatar.send(easing.step(avatar.read(face) | {_PRESENT: 1.0} if face else {}, elapsed))
                patience = FRESH
        avatar.send({})
        avatar.target.close()


def _seen_intensities(face: Face) -> Controls:
    seen = face.seen
    return {unit: intensity for unit, intensity in face.intensities.items() if seen[unit] >= SEEN_THRESHOLD}


class FlatOsc:
    """One number from 0 to 1 at each address, unbundled, as VRChat reads its parameters."""

    def __init__(self, target: OscSocket, path: str, units: tuple[str, ...]) -> None:
        self.target, self._path, self._units = target, path, units

    def read(self, face: Face) -> Controls:
        angles = zip(_HEAD_ANGLES + _GAZE_ANGLES, (*face.landmarks.pose, *face.landmarks.gaze), strict=True)
        return _seen_intensities(face) | {name: angle for name, angle in angles if math.isfinite(angle)}

    def send(self, controls: Controls) -> None:
        values = {unit: controls.get(unit, 0.0) / (LEVEL_COUNT - 1) for unit in self._units}
        values |= {name: 0.5 + controls.get(name, 0.0) / 180 for name in _HEAD_ANGLES + _GAZE_ANGLES}
        values[_PRESENT] = controls.get(_PRESENT, 0.0)
        self.target.send_singly((f"/{self._path}/{name}", [_clipped(value)]) for name, value in values.items())


class Vmc:
    """A VMC performer: blend shapes, and the head and eye bones. The avatar's left is the person's left.

    Unity's axes (to the avatar's right, up, forward) are those of the picture reversed, so a rotation has the same
    matrix in both.
    """

    def __init__(self, target: OscSocket, shape_sets: Collection[str], mirrored: bool) -> None:
        self.target, self._shape_sets, self._start = target, shape_sets, perf_counter()
        self._handedness = -1 if mirrored else 1

    def read(self, face: Face) -> Controls:
        """A side that is hidden, or that the model lacks, follows the whole unit."""
        seen = _seen_intensities(face)
        wholes = [unit for unit in map(Unit.parse, seen) if not unit.side]
        controls = {unit_name(unit.number, side): seen[unit.name] for unit in wholes for side in SIDES} | seen
        pose, gaze = face.landmarks.pose, face.landmarks.gaze
        controls |= {"pitch": pose.pitch, "yaw": self._handedness * pose.yaw, "roll": self._handedness * pose.roll}
        if math.isfinite(gaze.yaw):
            right, down, away = pose.rotation().T @ gaze.direction()
            controls["eye_pitch"] = math.degrees(math.atan2(-down, math.hypot(right, away)))
            controls["eye_yaw"] = self._handedness * math.degrees(math.atan2(right, -away))
        return controls

    def send(self, controls: Controls) -> None:
        up, left = np.clip([controls.get("eye_pitch", 0.0), controls.get("eye_yaw", 0.0)], -_FULL_LOOK, _FULL_LOOK)
        head = Pose(*(controls.get(name, 0.0) for name in _HEAD_ANGLES))
        eye = Pose(_EYE_BONE_SHARE * up, _EYE_BONE_SHARE * left, 0.0)
        shapes = self._expression(controls)
        if "arkit" in self._shape_sets:
            looks = {"UpLeft": up, "UpRight": up, "DownLeft": -up, "DownRight": -up}
            looks |= {"OutLeft": left, "InRight": left, "InLeft": -left, "OutRight": -left}
            shapes |= {f"EyeLook{name}": angle / _FULL_LOOK for name, angle in looks.items()}
        loaded, calibrated, normal_mode, tracking = 1, 3, 0, int(controls.get(_PRESENT, 0.0) > 0)
        messages: list[Message] = [
            ("/VMC/Ext/OK", [loaded, calibrated, normal_mode, tracking]),
            ("/VMC/Ext/T", [perf_counter() - self._start]),
        ]
        for bone, position in _BONE_POSITIONS.items():
            rotation = quaternion_of((head if bone == "Head" else eye).rotation())
            messages.append(("/VMC/Ext/Bone/Pos", [bone, *position, *rotation]))
        messages += [("/VMC/Ext/Blend/Val", [name, _clipped(weight)]) for name, weight in shapes.items()]
        self.target.send_bundled([*messages, ("/VMC/Ext/Blend/Apply", [])])

    def _expression(self, controls: Controls) -> Controls:
        shapes = {}
        for chosen in self._shape_sets:
            for name, formula in SHAPE_SETS[chosen].items():
                for side in SIDES if "{" in name else [None]:
                    label = (side or "").capitalize()
                    shapes[name.format(Side=label, S=label[:1])] = formula(_weights(controls, side))
        return shapes


def _weights(controls: Controls, side: Side | None) -> Weights:
    return lambda number: _clipped((controls.get(unit_name(number, side), 0.0) - _AT_REST) / (_AT_FULL - _AT_REST))


def _clipped(value: float) -> float:
    return min(max(float(value), 0.0), 1.0)
