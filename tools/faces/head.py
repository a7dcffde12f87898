"""The ICT head: its surface, its identity modes and its named shapes. Centimetres; x right, y down, z to the camera."""

from pathlib import Path

import numpy as np

from liveau.records import Floats, Floats32

SKIN, MOUTH, EYE_SOCKET, GUMS, TEETH, EYEBALL = range(6)
_PART_ENDS = [11248, 13294, 14062, 17039, 21451]
_Y_DOWN = np.array([1, -1, 1], np.float32)

# The mesh points that the rig's 68 landmarks are fitted to: jaw, brows, nose, eyes, outer and inner lips.
# Some differ from `liveau.landmarks`, and a change here changes every rendered face.
RIG_MARKS = np.array([
    127, 234, 93, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 323, 454, 356,
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300, 168, 197, 5, 4, 75, 97, 2, 326, 305,
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,
    61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87,
])  # fmt: skip


class Head:
    def __init__(self, data: Path) -> None:
        with np.load(data / "rig" / "ict_face_model.npz") as ict:
            self.neutral: Floats32 = ict["neutral"] * _Y_DOWN
            self.identity: Floats32 = ict["identity"] * _Y_DOWN
            self._shapes = dict(zip(ict["expression_names"].tolist(), ict["expression"] * _Y_DOWN, strict=True))
            self.landmarks = np.concatenate([ict["jawline17"], ict["landmarks68"][17:]])
            triangles = ict["triangles"].astype(np.uint32)
        with np.load(data / "rig" / "rocketbox_aus.npz") as rocketbox:
            by_unit = np.swapaxes(rocketbox["offsets"] * _Y_DOWN, 0, 1)
            self.rocketbox = dict(zip(rocketbox["aus"].tolist(), by_unit, strict=True))
        self.parts = np.searchsorted(_PART_ENDS, np.arange(len(self.neutral)), side="right")
        blend = np.where(self.neutral[:, 1:2] < -1.5, 0.6, 1.4)  # cm: the eyes part cleanly, but the lips are one
        self._rightness = (np.tanh(self.neutral[:, :1] / blend) / 2 + 0.5).astype(np.float32)
        # The back of the head, of the eyes and of the teeth never face the camera.
        depth = self.neutral[triangles, 2].max(1)
        self.triangles = triangles[depth > np.array([-3.0, 0.0, 7.0, 7.0, 7.5, 8.0])[self.parts[triangles[:, 0]]]]

    def shape(self, **weights: float) -> Floats32:
        """A sum of ICT shapes. A name without its _L or _R stands for both sides."""
        offsets = np.zeros_like(self.neutral)
        for wanted, weight in weights.items():
            names = [wanted] if wanted in self._shapes else [f"{wanted}_L", f"{wanted}_R"]
            for name in names:
                offsets += np.float32(weight) * self._shapes[name]
        return offsets

    def lip_gap(self, vertices: Floats32) -> float:
        return float(vertices[self.landmarks[66], 1] - vertices[self.landmarks[62], 1])

    def eye_openings(self, vertices: Floats32) -> Floats:
        """The gap between the lids, on the picture's left and right."""
        lower, upper = self.landmarks[[40, 41, 46, 47]], self.landmarks[[37, 38, 43, 44]]
        return np.asarray((vertices[lower, 1] - vertices[upper, 1]).reshape(2, 2).mean(1), float)

    def by_side(self, weights: Floats) -> Floats32:
        """A factor for the vertices: the first weight on the picture's left, and the second on its right."""
        left, right = weights.astype(np.float32)
        return np.asarray(left if left == right else left + (right - left) * self._rightness)
