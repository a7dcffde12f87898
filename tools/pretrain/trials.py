"""Test material of the people who were kept from training: rendered H.264 clips, and pictures made from real photos."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from liveau.records import Image
from tools.faces import occluders
from tools.faces.actor import Actor, Expression, Performance, looking_at_camera
from tools.faces.camera import Shot
from tools.faces.clip import play, swayed, write_video
from tools.faces.creases import Creases
from tools.faces.hands import cut_out_hands
from tools.faces.puppet import TEXTURE_ZOOM, Picture
from tools.faces.relief import joined
from tools.faces.repertoire import SIDED_UNITS, glance, make_lopsided, pose_event
from tools.faces.rigs import PUBLISHED_RIGS
from tools.pretrain.sittings import Likeness, Studio, open_studio
from tools.pretrain.subjects import list_subjects

RATE, _SECONDS, HELD_SECONDS, _TURN_SECONDS = 15, 20, 60, 9
# Where the cloth lies and how large it is, in cm.
COVERS = {"mouth_covered": ((0.0, 4.6), (13.0, 6.0)), "eyes_covered": ((0.0, -4.6), (15.0, 5.2))}
HELD = {"smile": {12: 3.5, 6: 2.0}, "frown": {4: 3.0, 7: 3.0}, "sad face": {1: 3.0, 4: 3.0, 15: 3.0, 17: 3.0}}
# Units that real training pictures hardly show. Each is drawn at these levels, after one picture at rest.
RARE_UNITS, RARE_LEVELS = (9, 15, 17, 20), (1.5, 3.0, 4.5)
_FINGER_PICTURES = 10


def render_trials(data: Path, number: int, place: int, seed: int, folder: Path) -> None:
    """For subject `number`, the `place`-th test puppet. A file's name is its trial's; `truth.npz` comes last."""
    folder.mkdir(parents=True, exist_ok=True)
    subject, studio = list_subjects(data)[number], open_studio(data)
    random, likeness = (
        np.random.default_rng([seed, zlib.crc32(subject.name.encode()), 1]),
        studio.likeness(subject, mirrored=False),
    )
    puppet, shapes = likeness.puppet, studio.rigs.published(PUBLISHED_RIGS[place % 2], int(random.integers(2)))
    creased = Actor(
        puppet, shapes, studio.gestures, Creases(puppet.flat_marks, TEXTURE_ZOOM, puppet.texture, 1, random)
    )
    shot = Shot(640, 480, random.uniform(9, 13))
    rare = [Expression(), *(Expression({unit: level}) for unit in RARE_UNITS for level in RARE_LEVELS)]
    _write_pictures(folder / "rare", (creased.act(each, Shot(320, 320, 10)).picture.image for each in rare))
    truth = {}
    if subject.is_portrait:
        truth = _render_clips(creased, Actor(puppet, shapes, studio.gestures), shot, data, place, random, folder)
        _alter_photos(likeness, studio, data, random, folder)
    np.savez(folder / "truth.npz", **truth)


def _render_clips(
    creased: Actor, smooth: Actor, shot: Shot, data: Path, place: int, random: np.random.Generator, folder: Path
) -> dict[str, np.ndarray]:
    """Everyone performs events. A third also turn and are covered, and a fifth hold expressions."""
    phase = random.uniform(0, 7)

    def perform(actor: Actor, expressions: Iterable[Expression]) -> list[Performance]:
        return [actor.act(each, swayed(shot, frame / RATE, phase)) for frame, each in enumerate(expressions)]

    def write(name: str, performed: Iterable[Performance]) -> None:
        write_video(folder / f"{name}.mp4", (each.picture.image for each in performed), RATE)

    repertoire = open_studio(data).repertoire
    events = iter(lambda: (random.uniform(0.2, 1), random.uniform(1, 1.5), repertoire.event(random)), None)
    script = list(islice(play(events, RATE), _SECONDS * RATE))
    write("events", performed := perform(creased, script))
    write("smooth", perform(smooth, script))
    write("lopsided", lopsided := list(_lopsided(creased, shot, random)))
    if place % 3 == 0:
        for name, (centre, size) in COVERS.items():
            cloth = occluders.checked_cloth(random, centre, size)
            write_video(folder / f"{name}.mp4", (_wearing(each.picture, cloth) for each in performed), RATE)
        write_video(folder / "turning.mp4", _turning(smooth, shot), RATE)
        write_video(folder / "mirrored.mp4", (cv2.flip(each.picture.image, 1) for each in lopsided), RATE)
    for name, levels in HELD.items() if place % 5 == 0 else ():
        held = perform(creased, [pose_event(levels)] * 3 * RATE)
        write(f"held {name}", islice(cycle(held + held[::-1]), HELD_SECONDS * RATE))
    return {
        "events": np.array([each.levels for each in performed]),
        "lopsided": np.array([each.levels for each in lopsided]),
        "gaze": np.array([each.gaze for each in lopsided]),
    }


def _lopsided(actor: Actor, shot: Shot, random: np.random.Generator) -> Iterator[Performance]:
    """Each unit that has sides, on one or both, with a new glance, while the head turns by up to 25 degrees."""
    frame = 0
    for number, unit in enumerate(random.permutation([*SIDED_UNITS, 12, 43]).tolist()):
        apex, direction = pose_event({unit: random.uniform(2.5, 5)}), np.array(glance(random))
        for _ in range(5):
            make_lopsided(apex, random)
        for expression in play([(0.3, 1.0, apex.levels)], RATE):
            turned = shot._replace(yaw=23 * np.sin(0.8 * frame / RATE), pitch=9 * np.sin(0.5 * frame / RATE))
            gaze = (direction + np.multiply(looking_at_camera(turned), number % 2)).clip([-1.1, -0.6], [1.1, 0.9])
            expression.sides, expression.gaze, frame = apex.sides, tuple(gaze), frame + 1
            yield actor.act(expression, turned)


def _turning(actor: Actor, shot: Shot) -> Iterator[Image]:
    """At rest, the head turns 30 degrees to each side; then it drops by 20, and the eyes look down."""
    for progress in np.linspace(0, 3 * np.pi, _TURN_SECONDS * RATE):
        wave = float(np.sin(progress))
        yaw, down = (30 * wave, 0.0) if progress < 2 * np.pi else (0.0, wave)
        yield actor.perform(Expression(gaze=(0, 0.7 * down)), shot._replace(yaw=yaw, pitch=-20 * down))[0].image


def _alter_photos(likeness: Likeness, studio: Studio, data: Path, random: np.random.Generator, folder: Path) -> None:
    """The real portrait as it is, with glasses, with a hand at its lips, and with parts of its smile."""
    portrait, smile = likeness.portrait, likeness.subject.smile
    picture = Picture(portrait.photo, portrait.points[:, :2])
    wardrobe = occluders.Wardrobe(likeness.skin, portrait.photo, cut_out_hands(data, for_test=True))
    fingers = (occluders.fingertips(random, wardrobe, occluders.LIP_CORNER) for _ in range(_FINGER_PICTURES))
    _write_pictures(folder / "neutral", [portrait.photo])
    _write_pictures(folder / "glasses", [_wearing(picture, occluders.glasses(random, wardrobe))])
    _write_pictures(folder / "fingers", (_wearing(picture, sprite) for sprite in fingers))
    if smile:
        smiling = studio.reader.read(smile[0])
        _write_pictures(folder / "smile", [smiling.photo])
        _write_pictures(folder / "smiling mouth", [joined(portrait, smiling, "lower").photo])
        _write_pictures(folder / "half smiles", [joined(portrait, smiling, part).photo for part in ("left", "right")])


def _wearing(picture: Picture, sprite: occluders.Sprite) -> Image:
    worn = Picture(picture.image.copy(), picture.marks)
    occluders.place(worn, sprite)
    return worn.image


def _write_pictures(folder: Path, images: Iterable[Image]) -> None:
    folder.mkdir(exist_ok=True)
    for number, image in enumerate(images):
        cv2.imwrite(str(folder / f"{number:02}.jpg"), image)
