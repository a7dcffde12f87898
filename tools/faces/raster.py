"""Triangles to pixels, with a depth buffer."""

import math

import numpy as np
from numpy.typing import NDArray

from liveau.compiled import inner_kernel, kernel
from liveau.records import Floats, Floats32, Image, Integers
from tools.faces.head import EYEBALL, SKIN

Triangles = NDArray[np.uint32]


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
    skin: Image,
    eyes: Image,
    palette: Floats32,
) -> None:
    """The skin and the eyeballs take their textures at `uv`. The other parts take their colour in `palette`."""
    height, width = image.shape[:2]
    depth = np.full((height, width), -np.inf, np.float32)
    colour, zero = np.zeros(3, np.float32), np.float32(0)
    last, bottom = np.float32(skin.shape[1] - 1.001), np.float32(skin.shape[0] - 1.001)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, ay, bx, by, cx, cy = screen[a, 0], screen[a, 1], screen[b, 0], screen[b, 1], screen[c, 0], screen[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        left, right = max(0, math.ceil(min(ax, bx, cx))), min(width - 1, math.floor(max(ax, bx, cx)))
        if left > right or abs(area) < 1e-9:
            continue
        inverse, texture = np.float32(1) / area, eyes if parts[a] == EYEBALL else skin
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
                if parts[a] == SKIN or parts[a] == EYEBALL:
                    u, v = min(max(u, zero), last), min(max(v, zero), bottom)
                    column, row = np.uint32(u), np.uint32(v)
                    u, v = u - np.float32(column), v - np.float32(row)
                    for k in range(3):
                        upper = _between(texture[row, column, k], texture[row, column + 1, k], u)
                        lower = _between(texture[row + 1, column, k], texture[row + 1, column + 1, k], u)
                        colour[k] = _between(upper, lower, v)
                else:
                    for k in range(3):
                        colour[k] = palette[parts[a], k]
                brightness = wa * light[a] + wb * light[b] + wc * light[c]
                for k in range(3):
                    image[y, x, k] = min(np.float32(255), colour[k] * brightness + np.float32(0.5))


@inner_kernel
def _between(first: float, second: float, share: float) -> float:
    return np.float32(first) + (np.float32(second) - np.float32(first)) * share
