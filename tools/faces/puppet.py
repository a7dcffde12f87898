"""A head fitted to one neutral portrait, which then moves and is drawn with the portrait as its skin."""

import copy
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree

from liveau.landmarks import OUTLINES_BY_PART
from liveau.records import Floats, Floats32, Image
from tools.faces.camera import Shot, with_backdrop
from tools.faces.head import EYEBALL, GUMS, RIG_MARKS, SKIN, TEETH, Head
from tools.faces.portraits import Portrait
from tools.faces.raster import rasterise, vertex_normals

_PIVOT = np.array([0, 0, 4.5], np.float32)  # the head turns about a point behind the nose
TEXTURE_ZOOM = 14.0  # pixels per cm
_STUDIO_LIGHT = np.array([0, -0.45, 0.89], np.float32)
# BGR of each part of the head.
_PALETTE = [(0, 0, 0), (22, 18, 48), (70, 70, 115), (85, 80, 160), (180, 200, 215), (160, 165, 180)]
_PUPIL = 12.0
_USUAL_SKIN = 150.0  # the brightness at which the palette is right
_IRIS_CENTRES = 468, 473
CHEEKS_AND_FOREHEAD = [50, 280, 151]


class Picture(NamedTuple):
    """`marks` are where the 478 landmarks truly are."""

    image: Image
    marks: Floats32


class Puppet:
    def __init__(self, head: Head, portrait: Portrait) -> None:
        self.head = head
        vertices, scale, shift = _fit(head, portrait.points[RIG_MARKS, :2] @ [1, 1j])
        # The texture is the portrait, levelled and scaled so that its pixel (u, v) lies over the head's (x, y).
        size, origin = int(34 * TEXTURE_ZOOM), 17 * TEXTURE_ZOOM
        step = scale / TEXTURE_ZOOM
        corner = shift - step * origin * (1 + 1j)
        matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
        photo = cv2.GaussianBlur(portrait.photo, (0, 0), 0.3 * abs(step))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        self.texture = cv2.warpAffine(photo, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        self._uv = vertices[:, :2] * np.float32(TEXTURE_ZOOM) + np.float32(origin)
        marks = (portrait.points[:, :2] @ [1, 1j] - shift) / scale
        self.flat_marks = np.column_stack([marks.real, marks.imag])
        self.vertices = vertices - _PIVOT
        normals = vertex_normals(vertices, head.triangles)
        self._rest_shade = _shade(normals)
        front = np.flatnonzero((head.parts == SKIN) & (normals[:, 2] > -0.1) & (vertices[:, 2] > 2))
        self.mark_vertices = front[KDTree(vertices[front, :2]).query(self.flat_marks)[1]]
        self._eyeballs = np.flatnonzero(head.parts == EYEBALL)
        self._inner = np.flatnonzero((head.parts == GUMS) | (head.parts == TEETH))
        behind_teeth = vertices[self._inner, 2].max() - vertices[self._inner, 2]
        self._inner_light = np.exp(-behind_teeth / 2.2)
        exposure = np.clip(np.sqrt(self.colour_at(CHEEKS_AND_FOREHEAD).mean() / _USUAL_SKIN), 0.5, 1)
        self._palette = np.array(_PALETTE, np.float32) * np.float32(exposure)
        self._iris_radius = self._find_irises()[1]
        self._eyes = self._painted_eyes(photographed=False)
        self._lid_shadow = 0.25
        self._background = self._without_head()

    def colour_at(self, marks: list[int]) -> Floats:
        return self._colour_under(self.flat_marks[marks])

    def varied(self, random: np.random.Generator, *, relative: bool) -> "Puppet":
        """With other eyes, teeth and surroundings. A `relative` has other proportions too, and perhaps a beard."""
        other = copy.copy(self)
        other._palette = self._palette * np.exp(random.normal(-0.03, 0.16, (len(_PALETTE), 1))).astype(np.float32)
        photographed = bool(random.random() < 0.7)
        other._eyes = other._painted_eyes(photographed=photographed)
        other._lid_shadow = random.uniform(0, 0.2 if photographed else 0.6)
        if relative:
            modes = random.normal(0, random.uniform(0.2, 0.7), 60).astype(np.float32)
            other.vertices = self.vertices + np.tensordot(modes, self.head.identity[:60], 1)
            if random.random() < 0.1:
                other.texture = self._bearded(random)
        if random.random() < 0.5:
            other._background = self.texture
        if random.random() < 0.5:
            other._background = with_backdrop(other._background, self._pixels(self.flat_marks), random)
        return other

    def draw(
        self, offsets: Floats32, shot: Shot, gaze: tuple[float, float] = (0.0, 0.0), skin: Image | None = None
    ) -> Picture:
        """`gaze` moves the irises right and down, in iris radii. `skin` takes the place of the texture."""
        head, vertices = self.head, self.vertices + offsets
        normals = vertex_normals(vertices, head.triangles)
        light = np.clip(_shade(normals) / self._rest_shade, 0.7, 1.12)
        light[self._inner] = self._inner_light * (0.6 + 0.4 * np.abs(normals[self._inner, 2]))
        below_lid = vertices[self._eyeballs, 1] - vertices[head.landmarks[[37, 38, 43, 44]], 1].mean()
        light[self._eyeballs] = 1 - self._lid_shadow * np.exp(-below_lid.clip(0) / 0.3)
        light *= np.maximum(1 + normals @ (np.array([*shot.side_light, 0]) @ shot.rotation).astype(np.float32), 0.15)
        uv = self._uv.copy()
        uv[self._eyeballs] -= np.multiply(gaze, self._iris_radius * TEXTURE_ZOOM)
        matrix = cv2.getRotationMatrix2D((0, 0), -shot.roll, shot.zoom / TEXTURE_ZOOM)
        matrix[:, 2] = shot.centre - matrix[:, :2].sum(1) * len(self.texture) / 2
        image = cv2.warpAffine(self._background, matrix, (shot.width, shot.height), borderMode=cv2.BORDER_REPLICATE)
        screen = shot.view(vertices)
        skin = self.texture if skin is None else skin
        rasterise(image, screen, head.triangles, head.parts, uv, light, skin, self._eyes, self._palette)
        return Picture(image, screen[self.mark_vertices, :2])

    def _pixels(self, flat: Floats) -> NDArray[np.int32]:
        return np.asarray((flat * TEXTURE_ZOOM + len(self.texture) / 2).round(), np.int32)

    def _colour_under(self, flat: Floats) -> Floats:
        columns, rows = self._pixels(flat).T
        return np.asarray(np.median(self.texture[rows, columns], 0))

    def _find_irises(self) -> tuple[Floats, float, Floats]:
        """Their centres and radius in cm, and their colour."""
        centres = self.flat_marks[list(_IRIS_CENTRES)]
        rims = np.stack([self.flat_marks[first + 1 : first + 5] for first in _IRIS_CENTRES]) - centres[:, None]
        colour = self._colour_under((centres[:, None] + 0.62 * rims[:, [0, 2, 3]]).reshape(-1, 2))
        return centres, float(np.linalg.norm(rims, axis=2).mean()), colour

    def _painted_eyes(self, *, photographed: bool) -> Image:
        """A texture for the eyeballs. If `photographed`, it keeps what the portrait shows of them between its lids."""
        centres, radius, iris = self._find_irises()
        middle, half = self._pixels(centres.mean(0)), round(2.2 * TEXTURE_ZOOM)
        band = np.s_[middle[1] - half : middle[1] + half]
        rows, columns = (np.indices(self.texture.shape[:2])[:, band] - len(self.texture) / 2) / TEXTURE_ZOOM
        reach = np.min([np.hypot(columns - x, rows - y) for x, y in centres], 0)[..., None] / radius
        white, shown = self._palette[EYEBALL], np.zeros(self.texture.shape[:2], np.float32)
        if photographed:
            cv2.fillPoly(shown, [self._pixels(self.flat_marks[lids]) for lids in OUTLINES_BY_PART["eyes"]], 1)
            shown = cv2.blur(cv2.erode(shown, np.ones((3, 5))), (3, 3))
            if len(beside := self.texture[band][(shown[band] > 0.5) & (reach[..., 0] > 1.1)]):
                white = np.quantile(beside, 0.7, axis=0)
        coloured = _PUPIL + _ramp(reach, 0.33, 0.47) * ((1 - 0.35 * _ramp(reach, 0.7, 0.95)) * iris - _PUPIL)
        painted = coloured + _ramp(reach, 0.92, 1.08) * (white - coloured)
        eyes = self.texture.copy()
        eyes[band] = (painted + shown[band, :, None] * (eyes[band] - painted)).clip(0, 255)
        return eyes

    def _without_head(self) -> Image:
        """The portrait with its face painted over from outside, so that no second face shows behind a turned head."""
        outside = np.ones(self.texture.shape[:2], np.float32)
        outline = cv2.convexHull(self._pixels(self.flat_marks))
        cv2.fillConvexPoly(outside, outline, 0)
        outside = cv2.erode(outside, np.ones((9, 9)))[..., None]
        spread = cv2.blur(self.texture * outside, (41, 41)) + 1e-3 * self.colour_at([234, 454])
        filled = spread / (cv2.blur(outside, (41, 41))[..., None] + 1e-3)
        return np.where(outside > 0, self.texture, filled.clip(0, 255)).astype(np.uint8)

    def _bearded(self, random: np.random.Generator) -> Image:
        size = len(self.texture)
        pixels = self._pixels(self.flat_marks)
        cover = np.zeros((size, size), np.float32)
        full = [93, 58, 136, 149, 152, 378, 365, 288, 323, 411, 423, 2, 203, 187]
        goatee = [216, 210, 149, 152, 378, 430, 436, 2]
        cv2.fillPoly(cover, [pixels[full if random.random() < 0.7 else goatee]], 1)
        cover = cv2.blur(cover, (9, 9))
        cv2.fillPoly(cover, [pixels[[61, 39, 37, 0, 267, 269, 291, 321, 314, 17, 84, 91]]], 0)
        strands = cv2.blur(random.normal(0, 1, (size, size)).astype(np.float32), (1, 4))
        cover = (cv2.blur(cover, (3, 3)) * (random.uniform(0.4, 1.0) + 0.35 * strands)).clip(0, 1)[..., None]
        hair = np.array([0.7, 0.8, 1.0]) ** random.uniform(0, 2) * random.uniform(4.5, 13) ** 2
        return (self.texture * (1 - cover) + cover * hair * (1 + 0.4 * strands[..., None])).clip(0, 255).astype("u1")


def _ramp(values: Floats, start: float, end: float) -> Floats:
    return ((values - start) / (end - start)).clip(0, 1)


def _shade(normals: Floats32) -> Floats32:
    return np.asarray(0.45 + 0.55 * (normals @ _STUDIO_LIGHT).clip(0, 1))


def _fit(head: Head, target: np.ndarray) -> tuple[Floats32, complex, complex]:
    """Vertices whose 68 landmarks, as complex numbers times `scale` plus `shift`, fall on `target`."""
    trust = np.where(np.arange(68) < 27, 0.3, 1.0)  # the mesh and the rig place jaw and brows differently
    generic, modes = head.neutral[head.landmarks, :2] @ [1, 1j], head.identity[:, head.landmarks, :2] @ [1, 1j]
    weighted = modes * trust
    normal_matrix = (weighted @ weighted.conj().T).real + 0.02 * np.eye(len(modes))
    identity = np.zeros(len(modes))
    for _ in range(6):
        scale, shift = np.polyfit(generic + identity @ modes, target, 1, w=trust)
        wanted = (target - shift) / scale
        identity = np.linalg.solve(normal_matrix, (weighted.conj() @ ((wanted - generic) * trust)).real)
    vertices = head.neutral + np.tensordot(identity.astype(np.float32), head.identity, 1)
    # Nose, lids and lips must lie exactly on the photo's, or their texture would slide when they move.
    exact = np.arange(27, 65)
    placed = vertices[head.landmarks[exact], :2]
    miss = np.column_stack([wanted.real, wanted.imag])[exact] - placed
    vertices[:, :2] += RBFInterpolator(placed, miss, kernel="gaussian", epsilon=0.9, degree=-1, smoothing=0.02)(
        vertices[:, :2]
    )
    return vertices, complex(scale), complex(shift)
