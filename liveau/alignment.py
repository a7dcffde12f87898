"""The rotation, scale and shift that best carry some of a face's points onto a template."""

import math

import numpy as np

from liveau.compiled import kernel
from liveau.records import Flags, Floats, Floats32, Integers

_SQUARINGS = 24


@kernel
def align(
    points: Floats32, indices: Integers, used: Flags, template: Floats, rotation: Floats, aligned: Floats
) -> bool:
    """Match `points[indices]` to `template` on the rows that `used` marks; no other row is read.

    Fills `rotation` (picture axes to template axes) and those rows of `aligned`. False if they span no shape.
    """
    centres, cross = np.zeros((2, 3)), np.zeros((3, 3))
    count = 0
    for i in range(len(indices)):
        if used[i]:
            count += 1
            for a in range(3):
                centres[0, a] += points[indices[i], a]
                centres[1, a] += template[i, a]
    if count < 3:
        return False
    for a in range(3):
        centres[0, a] /= count
        centres[1, a] /= count
    spread = template_spread = 0.0
    for i in range(len(indices)):
        if used[i]:
            for a in range(3):
                offset = aligned[i, a] = points[indices[i], a] - centres[0, a]
                spread += offset * offset
                template_spread += (template[i, a] - centres[1, a]) ** 2
                for b in range(3):
                    cross[a, b] += offset * (template[i, b] - centres[1, b])
    if not 0 < spread < math.inf:
        return False
    _best_rotation(cross, math.sqrt(spread * template_spread), rotation)
    scale = math.sqrt(template_spread / spread)
    for i in range(len(indices)):
        if used[i]:
            x, y, z = aligned[i, 0], aligned[i, 1], aligned[i, 2]
            for a in range(3):
                aligned[i, a] = scale * (rotation[a, 0] * x + rotation[a, 1] * y + rotation[a, 2] * z) + centres[1, a]
    return True


@kernel
def _best_rotation(cross: Floats, bound: float, rotation: Floats) -> None:
    """Horn's method: the quaternion is the top eigenvector of a 4 x 4 matrix, found here by repeated squaring.

    `bound` is at least the size of any eigenvalue, so adding it leaves none negative.
    """
    matrix, square = np.zeros((4, 4)), np.zeros((4, 4))
    trace = cross[0, 0] + cross[1, 1] + cross[2, 2]
    matrix[0, 0] = bound + trace
    for a in range(3):
        b, c = (a + 1) % 3, (a + 2) % 3
        matrix[0, a + 1] = matrix[a + 1, 0] = cross[b, c] - cross[c, b]
        matrix[b + 1, c + 1] = matrix[c + 1, b + 1] = cross[b, c] + cross[c, b]
        matrix[a + 1, a + 1] = bound + 2 * cross[a, a] - trace
    for _ in range(_SQUARINGS):
        size = matrix[0, 0] + matrix[1, 1] + matrix[2, 2] + matrix[3, 3]
        for a in range(4):
            for b in range(4):
                total = 0.0
                for c in range(4):
                    total += matrix[a, c] * matrix[c, b]
                square[a, b] = total / (size * size)
        matrix, square = square, matrix
        if matrix[0, 0] + matrix[1, 1] + matrix[2, 2] + matrix[3, 3] > 1 - 1e-13:  # one eigenvalue is left
            break
    best = 0
    for a in range(1, 4):
        if matrix[a, a] > matrix[best, best]:
            best = a
    q = matrix[best]
    doubled = 2 / (q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
    for a in range(3):
        b, c = (a + 1) % 3, (a + 2) % 3
        rotation[a, a] = 1 - doubled * (q[b + 1] * q[b + 1] + q[c + 1] * q[c + 1])
        rotation[b, c] = doubled * (q[b + 1] * q[c + 1] - q[0] * q[a + 1])
        rotation[c, b] = doubled * (q[b + 1] * q[c + 1] + q[0] * q[a + 1])
