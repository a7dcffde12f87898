"""Triangles to pixels, with a depth buffer."""

import math

import numpy as np
from numpy.typing import NDArray

from liveau.compiled import kernel
from liveau.records import Floats, Floats32, Image, Integers
from tools.faces.head import EYEBALL, SKIN

Triangles = NDArray[np.uint32]
IRIS, PUPIL = 6, 7  # rows of a palette, after one for each part of the head


@kernel
def vertex_normals(vertices: Floats32, triangles: Triangles) -> Floats32:
    normals = np.zeros_like(vertices)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        for k in range(3):
            i, j = (k + 1) % 3, (k + 2) % 3
            component = (vertices[c, i] - vertices[a, i]) * (vertices[b, j] - vertices[a, j])
            component -= (vertices[c, j] - vertices[a, j]) * (vertices[b, i] - vertices[a, i])
            normals[a, k] += component
            normals[b, k] += component
            normals[c, k] += component
    for v in range(len(normals)):
        inverse = 1 / (math.sqrt(normals[v, 0] ** 2 + normals[v, 1] ** 2 + normals[v, 2] ** 2) + np.float32(1e-9))
        for k in range(3):
            normals[v, k] *= inverse
    return normals


@kernel
def project(vertices: Floats32, rotation: Floats, distance: float, zoom: float, x: float, y: float) -> Floats32:
    """Turn about the origin, then view from `distance` cm. `zoom` is pixels per cm at the origin."""
    screen = np.empty_like(vertices)
    for v in range(len(vertices)):
        a, b, c = vertices[v, 0], vertices[v, 1], vertices[v, 2]
        depth = rotation[2, 0] * a + rotation[2, 1] * b + rotation[2, 2] * c
        scale = zoom * distance / (distance - depth)
        screen[v, 0] = x + scale * (rotation[0, 0] * a + rotation[0, 1] * b + rotation[0, 2] * c)
        screen[v, 1] = y + scale * (rotation[1, 0] * a + rotation[1, 1] * b + rotation[1, 2] * c)
        screen[v, 2] = depth
    return screen


@kernel
def rasterise(
    image: Image,
    screen: Floats32,
    triangles: Triangles,
    parts: Integers,
    uv: Floats32,
    light: Floats32,
    texture: Image,
    palette: Floats32,
) -> None:
    """Skin takes `texture` at `uv`. An eyeball's `uv` is in iris radii from its pupil. The rest take their colour."""
    height, width = image.shape[:2]
    depth = np.full((height, width), -np.inf, np.float32)
    colour = np.zeros(3, np.float32)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, ay, bx, by, cx, cy = screen[a, 0], screen[a, 1], screen[b, 0], screen[b, 1], screen[c, 0], screen[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        left, right = max(0, math.ceil(min(ax, bx, cx))), min(width - 1, math.floor(max(ax, bx, cx)))
        if left > right or abs(area) < 1e-9:
            continue
        inverse = np.float32(1) / area
        for y in range(max(0, math.ceil(min(ay, by, cy))), min(height - 1, math.floor(max(ay, by, cy))) + 1):
            for x in range(left, right + 1):
                across, down = np.float32(x) - ax, np.float32(y) - ay
                wb = (across * (cy - ay) - (cx - ax) * down) * inverse
                wc = ((bx - ax) * down - across * (by - ay)) * inverse
                wa = np.float32(1) - wb - wc
                z = wa * screen[a, 2] + wb * screen[b, 2] + wc * screen[c, 2]
                if min(wa, wb, wc) < -1e-4 or z <= depth[y, x]:
                    continue
                depth[y, x] = z
                u, v = wa * uv[a, 0] + wb * uv[b, 0] + wc * uv[c, 0], wa * uv[a, 1] + wb * uv[b, 1] + wc * uv[c, 1]
                if parts[a] == SKIN:
                    u, v = min(max(u, 0.0), texture.shape[1] - 1.001), min(max(v, 0.0), texture.shape[0] - 1.001)
                    column, row = int(u), int(v)
                    for k in range(3):
                        upper = _between(texture[row, column, k], texture[row, column + 1, k], u - column)
                        lower = _between(texture[row + 1, column, k], texture[row + 1, column + 1, k], u - column)
                        colour[k] = _between(upper, lower, v - row)
                elif parts[a] == EYEBALL:
                    _eye(math.hypot(u, v), palette, colour)
                else:
                    for k in range(3):
                        colour[k] = palette[parts[a], k]
                brightness = wa * light[a] + wb * light[b] + wc * light[c]
                for k in range(3):
                    image[y, x, k] = min(255.0, colour[k] * brightness + 0.5)


@kernel
def _between(first: float, second: float, share: float) -> float:
    return first * (1 - share) + second * share


@kernel
def _eye(radius: float, palette: Floats32, colour: Floats32) -> None:
    outside_pupil, outside_iris = min(max((radius - 0.33) / 0.14, 0.0), 1.0), min(max((radius - 0.92) / 0.16, 0.0), 1.0)
    rim = 1 - 0.35 * min(max((radius - 0.7) / 0.25, 0.0), 1.0)
    for k in range(3):
        inner = palette[PUPIL, k] + outside_pupil * (rim * palette[IRIS, k] - palette[PUPIL, k])
        colour[k] = inner + outside_iris * (palette[EYEBALL, k] - inner)
