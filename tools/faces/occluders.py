"""Things in front of a face: photographed hands, and others drawn from noise and simple shapes.

Each is a sprite in the face's own frame: a square of SPAN cm around the nose, with x right and y down.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from liveau.records import Floats, Floats32, Image
from tools.faces.hands import CutOut
from tools.faces.puppet import Picture

_SIZE, _SPAN = 224, 28.0
_ZOOM = _SIZE / _SPAN
_Y, _X = ((np.indices((_SIZE, _SIZE)) - _SIZE / 2) / _ZOOM).astype(np.float32)
MOUTH, EYES, LIP_CORNER = (0.0, 3.6), (0.0, -4.2), (2.5, 3.5)
_RESTING_SPOTS = LIP_CORNER, LIP_CORNER, (0.8, 3.2), (1.0, 5.0), (0.3, -5.3), (3.5, -5.8)
_BLINDING = 0.6  # the share of a lens's light that is reflection, beyond which the eye cannot be read
# Landmarks that carry a sprite along with the head, and where they are on the generic head.
_CARRIERS = [33, 263, 168, 2, 152]
_CARRIER_PLACES = np.array([[-4.46, -3.43], [4.46, -3.43], [0, -3.74], [0, 1.2], [0, 7.57]])


class Sprite(NamedTuple):
    colour: Floats32
    alpha: Floats32
    hiding: Floats32 | None = None  # where it hides the face, if not wherever it is opaque


class Wardrobe(NamedTuple):
    """What sprites borrow from the person: their skin's BGR, and a photo to cut textures from."""

    skin: Floats
    photo: Image
    hands: Sequence[CutOut] = ()


Maker = Callable[[np.random.Generator, Wardrobe], Sprite]


def place(picture: Picture, sprite: Sprite, shift: tuple[float, float] = (0.0, 0.0), turn: float = 0.0) -> Floats32:
    """Draw the sprite onto the picture, moved by `shift` cm and `turn` degrees. Returns how hidden each pixel is."""
    to_picture = np.linalg.lstsq(np.c_[_CARRIER_PLACES, np.ones(5)], picture.marks[_CARRIERS], rcond=None)[0].T
    to_face = np.vstack([cv2.getRotationMatrix2D((0, 0), turn, 1 / _ZOOM), [0, 0, 1]])
    to_face[:2, 2] = shift - to_face[:2, :2].sum(1) * _SIZE / 2
    matrix, size = to_picture @ to_face, picture.image.shape[1::-1]
    alpha = cv2.warpAffine(sprite.alpha, matrix, size)
    colour = cv2.warpAffine(cv2.convertScaleAbs(sprite.colour), matrix, size, borderMode=cv2.BORDER_REPLICATE)
    image = picture.image
    if sprite.hiding is None:
        shadow = 0.3 * cv2.blur(np.roll(alpha, 4, 0), (9, 9))
        image = cv2.blendLinear(image, np.zeros_like(image), 1 - shadow, shadow)
    picture.image[:] = cv2.blendLinear(image, colour, 1 - alpha, alpha)
    return alpha if sprite.hiding is None else cv2.warpAffine(sprite.hiding, matrix, size)


def _noise(random: np.random.Generator, across: int, down: int | None = None) -> Floats32:
    coarse = random.standard_normal((down or across, across), np.float32)
    return np.asarray(cv2.resize(coarse, (_SIZE, _SIZE), interpolation=cv2.INTER_CUBIC))


def _edge(depth: Floats32) -> Floats32:
    """Alpha from the distance inside a shape, in cm."""
    return np.clip(depth * _ZOOM + 0.5, 0, 1).astype(np.float32)


def _paint(colour: Floats, shade: Floats32) -> Floats32:
    return cv2.merge([np.maximum(shade, 0).astype(np.float32) * float(channel) for channel in colour])


def _any_colour(random: np.random.Generator) -> Floats:
    return np.asarray(random.uniform(15, 250) * (1 - random.random() * random.random(3)))


def _turned(x: float, y: float, angle: float) -> tuple[Floats32, Floats32]:
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return (_X - float(x)) * cos + (_Y - float(y)) * sin, (_Y - float(y)) * cos - (_X - float(x)) * sin


def _target(random: np.random.Generator) -> tuple[float, float]:
    kind = random.random()
    centre, spread = (MOUTH, 1.3) if kind < 0.45 else (EYES, 2.0) if kind < 0.7 else ((0.0, 1.0), 4.5)
    x, y = centre + random.normal(0, spread, 2)
    return float(x), float(y)


def drawn_hand(random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    """A palm, a forearm and five jointed fingers, flat, spread, pointing or curled, as a lit height field."""
    along, across = _turned(*_target(random), random.normal(-np.pi / 2, 1.2))
    scale = random.uniform(0.85, 1.3)
    along, across = along / scale + random.uniform(0, 5), across / scale * float(random.choice([-1, 1]))
    limbs = [((-16, 0), (-8, 0), 2.7, -1.0), ((-6, -1.2), (-2, -1.6), 2.4, -0.8), ((-6, 1.2), (-2, 1.5), 2.4, -0.8)]
    spread, curled = random.uniform(0, 0.5) ** 2, random.random() < 0.4
    for finger, length in enumerate([7.0, 7.8, 7.2, 5.8, 5.5]):
        joint = np.array([-0.8, 1.8 * finger - 2.7] if finger < 4 else [-5.0, -3.0])
        angle = spread * (finger - 1.5) if finger < 4 else -random.uniform(0.2, 1.1)
        if curled and (finger or random.random() < 0.5):
            length *= random.uniform(0.3, 0.6)
        for radius in (1.0, 0.92, 0.84):
            angle += random.normal(0, 0.07)
            tip = joint + length / 3 * np.array([np.cos(angle), np.sin(angle)])
            limbs.append((joint, tip, radius, random.uniform(0, 0.25)))
            joint = tip
    height, inside = np.full((2, _SIZE, _SIZE), -2, np.float32)
    for start, end, radius, lift in limbs:
        (x, y), (dx, dy) = map(float, start), map(float, np.subtract(end, start))
        progress = (((along - x) * dx + (across - y) * dy) / (dx * dx + dy * dy)).clip(0, 1)
        distance = np.hypot(along - x - progress * dx, across - y - progress * dy)
        bulge = np.sqrt((radius**2 - distance**2).clip(0)) + float(lift)
        height, inside = (
            np.where(distance < radius, np.maximum(height, bulge), height),
            np.maximum(inside, radius - distance),
        )
    slope_y, slope_x = np.gradient(cv2.GaussianBlur(height.clip(-0.3), (0, 0), random.uniform(0.6, 2)) * _ZOOM)
    light = random.normal([0, 0.3], 0.4).tolist()
    lit = (1 + light[0] * slope_x + light[1] * slope_y) / np.sqrt(1 + slope_x**2 + slope_y**2)
    relief = random.uniform(0.15, 0.7)
    shade = (1 - relief + relief * lit) * (1 + 0.04 * _noise(random, 12) + 0.02 * _noise(random, 70))
    skin = wardrobe.skin * np.exp(random.normal(0.02, 0.13) + random.normal(0, 0.03, 3))
    return Sprite(_paint(skin, shade), cv2.GaussianBlur(_edge(inside), (0, 0), random.uniform(0.3, 1.6)))


def real_hand(random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    """A photographed hand in the person's own colour, with its fingers or its palm over the face."""
    return _laid_on(_target(random), random.uniform(1, 9), random.normal(0, 1.1), random, wardrobe)


def fingertips(random: np.random.Generator, wardrobe: Wardrobe, spot: tuple[float, float] | None = None) -> Sprite:
    """A photographed hand whose longest finger rests at `spot`, by default near the lips or the brows."""
    x, y = spot or _RESTING_SPOTS[random.integers(len(_RESTING_SPOTS))]
    x, y = random.normal([x * random.choice([-1, 1]), y], 0.5)
    lean = np.sign(x) * random.normal(1.3 if y < 0 else 0.4, 0.5)
    return _laid_on((x, y), random.uniform(0.3, 2), lean, random, wardrobe)


def _laid_on(
    spot: tuple[float, float], inset: float, lean: float, random: np.random.Generator, wardrobe: Wardrobe
) -> Sprite:
    """The hand's point `inset` cm below its tip lies on `spot`. At a `lean` of 0 it comes from below."""
    hand = wardrobe.hands[random.integers(len(wardrobe.hands))]
    zoom = hand.length / random.uniform(17, 23)
    across, down = _turned(*spot, -lean)
    columns, rows = hand.tip[0] + across * zoom * float(random.choice([-1, 1])), hand.tip[1] + (down + inset) * zoom
    maps = columns.astype(np.float32), rows.astype(np.float32)
    shade, alpha = (cv2.remap(layer, *maps, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE) for layer in hand[:2])
    skin = wardrobe.skin * np.exp(random.normal(0.02, 0.15) + random.normal(0, 0.03, 3))
    colour = cv2.pow(shade.clip(0.02), random.uniform(0.5, 1.2)) * skin.astype(np.float32)
    return Sprite(colour * (1 + 0.02 * _noise(random, 90))[..., None], (2.5 * alpha - 1.1).clip(0, 1))


def face_mask(random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    top = random.uniform(-2.2, 1.8) + random.uniform(0.0, 0.05) * _X**2
    inside = np.minimum(_Y - top, 7.6 - np.hypot(_X, np.maximum(_Y - 2, 0)))
    pleats = random.uniform(0, 0.12) * np.sin((_Y + 0.03 * _X**2) * random.uniform(2, 6))
    colour = np.array([225, 200, 160]) * random.uniform(0.8, 1.1) if random.random() < 0.3 else _any_colour(random)
    return Sprite(_paint(colour, 1 + pleats + 0.06 * _noise(random, 9) - 0.005 * _X**2), _edge(inside))


def cup(random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    across, down = _turned(random.normal(0, 1), random.uniform(0.5, 3.4), random.normal(0, 0.2))
    radius = random.uniform(2.8, 4.5) - 0.07 * down
    below_rim = down - 0.04 * across**2 * random.uniform(-1, 1)
    shade = 1 - 0.4 * (across / radius - random.normal(0, 0.3)) ** 2 + 0.2 * np.exp(-8 * (below_rim - 0.3) ** 2)
    shade = shade * np.where(_noise(random, 16) > random.uniform(0.5, 3), 0.5, 1)
    return Sprite(_paint(_any_colour(random), shade), _edge(np.minimum(radius - np.abs(across), below_rim)))


def hair(random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    """A fringe, or a lock that falls over one side."""
    across, down = _turned(0, 0, random.normal(0, 0.3))
    tips = _noise(random, 60, 2) * random.uniform(0.1, 0.6)
    if random.random() < 0.5:
        inside = random.uniform(-5.5, -2) - down + tips
    else:
        inside = across * float(random.choice([-1, 1])) - random.uniform(0, 3.5) - 0.15 * down + tips
    inside = np.minimum(inside, 9 - np.hypot(_X, 0.62 * _Y))
    colour = np.array([0.6, 0.78, 1.0]) ** random.uniform(0, 1.6) * random.uniform(4, 14.5) ** 2
    return Sprite(_paint(colour, 1 + 0.22 * _noise(random, 130, 5) + 0.15 * _noise(random, 10, 5)), _edge(inside / 3))


def _lenses(random: np.random.Generator) -> tuple[Floats32, Floats32]:
    """Alpha of the lenses, and of the frame."""
    wide, tall, power = random.uniform(2.3, 2.9), random.uniform(1.25, 2.4), random.uniform(2, 4)
    level, thickness = random.uniform(-3.5, -2.8), random.uniform(0.05, 0.24)
    reach = (np.abs((np.abs(_X) - 3.4) / wide) ** power + np.abs((_Y - level) / tall) ** power) ** (1 / power)
    inside = (1 - reach) * tall
    bar = np.minimum(np.minimum(thickness - np.abs(_Y - level + 0.4 * tall), -inside), 7.3 - np.abs(_X))
    return _edge(inside), _edge(np.maximum(thickness - np.abs(inside), bar))


def sunglasses(random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    lenses, frame = _lenses(random)
    glare = 1 + _noise(random, 14).clip(0) * random.uniform(0, 1.2)
    tint = _paint(_any_colour(random) * random.uniform(0.2, 0.7) ** 2, glare * (1 - frame))
    colour = tint + _paint(_any_colour(random) * random.random() ** 2, frame)
    return Sprite(colour, np.maximum(lenses * random.uniform(0.93, 1), frame))


def tinted_glasses(random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    """Sunglasses through which the eyes show faintly, and which mirror the photo."""
    lenses, frame = _lenses(random)
    mirrored = random.uniform(0, 0.7) ** 2 * _piece(random, wardrobe)
    tint = (mirrored + _any_colour(random) * random.uniform(0.1, 0.7) ** 2) * (1 - frame)[..., None]
    colour = tint.astype(np.float32) + _paint(_any_colour(random) * random.random(), frame)
    return Sprite(colour, np.maximum(lenses * random.uniform(0.75, 0.97), frame), lenses)


def piece_of_photo(random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    """Real hair, cloth or scenery: a small thing held at the mouth, or something large that rises over it."""
    if random.random() < 0.5:
        across, down = _turned(*random.normal(MOUTH, 0.7), random.normal(0, 0.8))
        inside = 2 * (1 - np.hypot(across / random.uniform(1.8, 4), down / random.uniform(1.2, 4)))
    else:
        across, down = _turned(random.normal(0, 2), random.normal(2.2, 1.6), random.normal(0, 0.4))
        inside = down - random.uniform(0, 0.1) * across**2
    alpha = _edge(inside + random.uniform(0, 0.5) * _noise(random, 14))
    return Sprite(_piece(random, wardrobe), cv2.GaussianBlur(alpha, (0, 0), random.uniform(0.4, 2.5)))


def _piece(random: np.random.Generator, wardrobe: Wardrobe) -> Floats32:
    """A piece from the photo's rim, where no face is."""
    rim = np.rot90(wardrobe.photo, int(random.integers(4)))
    side = int(min(rim.shape[:2]) * random.uniform(0.15, 0.28))
    left = random.integers(rim.shape[1] - side)
    return cv2.resize(np.ascontiguousarray(rim[:side, left : left + side]), (_SIZE, _SIZE)).astype(np.float32)


def glasses(random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    lenses, frame = _lenses(random)
    glare = lenses * (random.uniform(0, 0.13) * (1 + _noise(random, 16))).clip(0, 0.4)
    colour = _paint(_any_colour(random) * random.random() ** 2, frame) + _paint(np.full(3, 215), 1 - frame)
    return Sprite(colour, np.maximum(frame, glare), np.zeros_like(frame))


def glaring_glasses(random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    """Lenses that reflect a window or a screen. They hide the eyes where the reflection outshines them."""
    lenses, frame = _lenses(random)
    unevenness = random.choice([0.0, 0.15, 0.5]) * _noise(random, int(random.integers(6, 24)))
    glare = lenses * (random.uniform(0.15, 1.1) + unevenness).clip(0, 1).astype(np.float32)
    light = random.uniform(170, 255) * (1 - 0.25 * random.random() * random.random(3))
    colour = _paint(_any_colour(random) * random.random() ** 2, frame) + _paint(light, 1 - frame)
    return Sprite(colour, np.maximum(frame, glare), (glare > _BLINDING).astype(np.float32))


def patch(random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    """Any outline, with any filling."""
    across, down = _turned(*_target(random), random.normal(0, 0.9))
    wide, tall, power = random.uniform(2.5, 9), random.uniform(1.5, 5), random.uniform(1.5, 6)
    reach = (np.abs(across / wide) ** power + np.abs(down / tall) ** power) ** (1 / power)
    alpha = _edge((1 - reach) * tall + random.uniform(0, 0.7) * _noise(random, 10))
    return _filled(alpha, random, wardrobe)


def worn(random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    """Something that stays over the mouth or over the eyes: a mask, sunglasses, a resting hand or a wide band."""
    if (kind := random.random()) < 0.45:
        return (face_mask if kind < 0.18 else sunglasses if kind < 0.33 else real_hand)(random, wardrobe)
    over_mouth = random.random() < 0.55
    across, down = _turned(random.normal(0, 0.5), random.normal(5 if over_mouth else -4.6, 0.5), random.normal(0, 0.08))
    wide, tall = random.uniform(5, 9), random.uniform(2.3, 4) if over_mouth else random.uniform(1.8, 3.2)
    reach = (np.abs(across / wide) ** 6 + np.abs(down / tall) ** 6) ** (1 / 6)
    return _filled(_edge((1 - reach) * tall + random.uniform(0, 0.3) * _noise(random, 10)), random, wardrobe)


def _filled(alpha: Floats32, random: np.random.Generator, wardrobe: Wardrobe) -> Sprite:
    """With skin, a pattern, or a piece of the photo's neck, hair and clothes."""
    kind = random.random()
    if kind < 0.3:
        side = len(wardrobe.photo)
        left, top = int(random.uniform(0.2, 0.55) * side), int(random.choice([0.03, 0.75]) * side)
        piece = np.rot90(wardrobe.photo[top : top + side // 4, left : left + side // 4], int(random.integers(4)))
        return Sprite(cv2.resize(np.ascontiguousarray(piece), (_SIZE, _SIZE)).astype(np.float32), alpha)
    first = wardrobe.skin * random.uniform(0.75, 1.2) if kind < 0.55 else _any_colour(random)
    second = first * random.uniform(0.6, 1) if random.random() < 0.6 else _any_colour(random)
    mix = (0.5 + random.uniform(0, 1) ** 2 * _noise(random, *random.integers(3, 70, 2).tolist())).clip(0, 1)
    return Sprite(_paint(first, mix) + _paint(second, 1 - mix), alpha)


def checked_cloth(random: np.random.Generator, centre: tuple[float, float], size: tuple[float, float]) -> Sprite:
    """A band of woven checks. For tests only: nothing is trained on it."""
    across, down = _turned(*centre, random.normal(0, 0.04))
    period = random.uniform(2, 6)
    checks = ((np.sin(across * period) > 0) * 0.5 + (np.sin(down * period) > 0) * 0.5).astype(np.float32)
    colour = _paint(_any_colour(random), checks) + _paint(_any_colour(random), 1 - checks)
    return Sprite(colour, _edge(np.minimum(size[0] / 2 - np.abs(across), size[1] / 2 - np.abs(down))))


# Each kind that training sees, its share, and how far it strays between frames, in cm.
TRAINING_KINDS: list[tuple[Maker, float, float]] = [
    (real_hand, 0.2, 1.4), (fingertips, 0.24, 0.5), (drawn_hand, 0.06, 1.6), (patch, 0.17, 1.6), (face_mask, 0.06, 0.3),
    (cup, 0.05, 0.8), (hair, 0.07, 0.6), (sunglasses, 0.06, 0.15), (glaring_glasses, 0.09, 0.15),
]  # fmt: skip
