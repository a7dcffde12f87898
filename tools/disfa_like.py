"""Render a data set in DISFA's layout: `python -m tools.disfa_like DATA FOLDER [--subjects N] [--frames N]`.

Each subject is a portrait with a way of moving of their own. The labels are the rig's levels, rounded.
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from rich.progress import track
from scipy.io import savemat

from liveau.engine.paper_features import MESH_66
from liveau.training.data.disfa import DISFA_SUBJECTS, DISFA_UNITS
from tools.faces.actor import UNITS, Actor, Expression
from tools.faces.camera import Shot
from tools.faces.clip import play, swayed
from tools.faces.portraits import Person, PortraitReader, list_people
from tools.faces.puppet import Puppet
from tools.faces.repertoire import Repertoire, glance
from tools.faces.rigs import PUBLISHED_RIGS
from tools.pretrain.sittings import open_studio

RATE = 10  # half of DISFA's, so that few frames hold many events
_UNLABELLED_UNITS = 7, 10  # as in DISFA, faces also do things that nobody coded
_BLINK_CHANCE, _GLANCE_CHANCE = 0.03, 0.1  # per frame
_POINT_NOISE = 0.5  # pixels


def render_subject(data: Path, person: Person, name: str, frames: int, random: np.random.Generator, root: Path) -> None:
    studio = open_studio(data)
    puppet = Puppet(studio.head, PortraitReader().read(person.neutral))
    actor = Actor(puppet, studio.rigs.varied(PUBLISHED_RIGS, random), studio.gestures)
    shot, phase = Shot(384, 288, random.uniform(8, 10)), random.uniform(0, 7)
    videos, labels = root / "Videos_LeftCamera", root / "ActionUnit_Labels" / name
    points = root / "Landmark_Points" / name / "tmp_frame_lm"
    for folder in videos, labels, points:
        folder.mkdir(parents=True, exist_ok=True)

    video = cv2.VideoWriter(str(videos / f"LeftVideo{name}_comp.avi"), cv2.VideoWriter.fourcc(*"XVID"), RATE, shot[:2])
    levels = []
    for frame, expression in enumerate(islice(_script(data, random), frames)):
        picture, shown = actor.perform(expression, swayed(shot, frame / RATE, phase))
        video.write(picture.image)
        marks = picture.marks[MESH_66] + random.normal(0, _POINT_NOISE, (len(MESH_66), 2))
        savemat(points / f"{name}_{frame:04}_lm.mat", {"pts": marks})
        levels.append(shown.round())
    video.release()
    for unit in DISFA_UNITS:
        rows = np.column_stack([1 + np.arange(frames), np.array(levels)[:, UNITS.index(unit)]])
        np.savetxt(labels / f"{name}_au{unit}.txt", rows, fmt="%d", delimiter=",")


def _script(data: Path, random: np.random.Generator) -> Iterator[Expression]:
    repertoire, gaze = Repertoire(data, DISFA_UNITS + _UNLABELLED_UNITS), (0.0, 0.0)
    events = iter(lambda: (random.uniform(0.1, 0.7), random.uniform(0.5, 1.0), repertoire.event(random)), None)
    for expression in play(events, RATE):
        expression.gaze = gaze = glance(random) if random.random() < _GLANCE_CHANCE else gaze
        if not expression.levels.get(5) and random.random() < _BLINK_CHANCE:
            expression.levels[43] = 5.0
        yield expression


def render_set(data: Path, root: Path, subjects: int, frames: int, seed: int) -> None:
    people = list_people(data)
    chosen = np.random.default_rng(seed).permutation(len(people))
    for number, pick in track(list(zip(DISFA_SUBJECTS[:subjects], chosen, strict=False)), "Rendering"):
        render_subject(data, people[pick], f"SN{number:03}", frames, np.random.default_rng([seed, number]), root)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the portraits and rigs")
    parser.add_argument("root", type=Path, metavar="folder")
    parser.add_argument("--subjects", type=int, default=len(DISFA_SUBJECTS))
    parser.add_argument("--frames", type=int, default=400, help="for each subject")
    parser.add_argument("--seed", type=int, default=0)
    render_set(**vars(parser.parse_args()))
