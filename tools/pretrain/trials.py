"""The rendered test: H.264 clips and single pictures of each person, moved by a published rig as it is."""

import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from liveau.records import Floats, Image
from tools.faces import occluders
from tools.faces.actor import Actor, Expression
from tools.faces.camera import Shot
from tools.faces.clip import play, swayed, write_video
from tools.faces.portraits import Person, PortraitReader
from tools.faces.puppet import Picture, Puppet
from tools.faces.repertoire import Repertoire, pose_event
from tools.faces.rigs import PUBLISHED_RIGS
from tools.pretrain.sittings import open_studio

FOLDS = 4
RATE, _SECONDS, _HELD_SECONDS, _TURN_SECONDS = 15, 20, 60, 9
# Where the cloth lies and how large it is, in cm.
COVERS = {"mouth_covered": ((0.0, 4.6), (13.0, 6.0)), "eyes_covered": ((0.0, -4.6), (15.0, 5.2))}
POSED = {"raised brows": (1, 2), "wide eyes": (5,), "open jaw": (26,), "shut eyes": (43,)}


def rig_of(number: int) -> str:
    """Both rigs occur in every fold."""
    return PUBLISHED_RIGS[number // FOLDS % 2]


def render_trials(data: Path, person: Person, number: int, seed: int, folder: Path) -> None:
    """Everyone performs events and poses. A third also turn and are covered, and a few hold a smile."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng([seed, zlib.crc32(person.name.encode()), 1])
    studio, place_in_fold = open_studio(data), number // FOLDS
    puppet = Puppet(studio.head, PortraitReader().read(person.neutral))
    actor = Actor(puppet, studio.rigs.published(rig_of(number), int(random.integers(2))), studio.gestures)
    shot, phase = Shot(640, 480, random.uniform(9, 13)), random.uniform(0, 7)

    def perform(expressions: Iterator[Expression], seconds: int) -> Iterator[tuple[Picture, Floats]]:
        for frame, expression in enumerate(islice(expressions, seconds * RATE)):
            yield actor.perform(expression, swayed(shot, frame / RATE, phase))

    repertoire = Repertoire(data)
    events = iter(lambda: (random.uniform(0.2, 1), random.uniform(1, 1.5), repertoire.event(random)), None)
    pictures, labels = zip(*perform(play(events, RATE), _SECONDS), strict=True)
    write_video(folder / "events.mp4", (picture.image for picture in pictures), RATE)
    if place_in_fold % 3 == 0:
        for name, (centre, size) in COVERS.items():
            cloth = occluders.checked_cloth(random, centre, size)
            write_video(folder / f"{name}.mp4", (_wearing(picture, cloth) for picture in pictures), RATE)
        write_video(folder / "turning.mp4", _turning(actor, shot), RATE)
    if place_in_fold % 15 == 0:
        smile = perform(iter(lambda: pose_event({12: 3.5, 6: 2.0}), None), _HELD_SECONDS)
        write_video(folder / "held_smile.mp4", (picture.image for picture, _ in smile), RATE)

    for name, units in {"rest": (), **POSED}.items():
        peaks = {unit: 5.0 if unit == 43 else random.uniform(3, 5) for unit in units}
        cv2.imwrite(str(folder / f"{name}.jpg"), actor.perform(pose_event(peaks), shot)[0].image)
    glasses = occluders.glasses(random, occluders.Wardrobe(np.zeros(3), puppet.texture))
    cv2.imwrite(str(folder / "glasses.jpg"), _wearing(pictures[0], glasses))
    np.save(folder / "labels.npy", labels)  # last, since it marks the folder as complete


def _wearing(picture: Picture, sprite: occluders.Sprite) -> Image:
    worn = Picture(picture.image.copy(), picture.marks)
    occluders.place(worn, sprite)
    return worn.image


def _turning(actor: Actor, shot: Shot) -> Iterator[Image]:
    """At rest, the head turns 30 degrees to each side; then it drops by 20, and the eyes look down."""
    for progress in np.linspace(0, 3 * np.pi, _TURN_SECONDS * RATE):
        wave = float(np.sin(progress))
        yaw, down = (30 * wave, 0.0) if progress < 2 * np.pi else (0.0, wave)
        yield actor.perform(Expression(gaze=(0, 0.7 * down)), shot._replace(yaw=yaw, pitch=-20 * down))[0].image
