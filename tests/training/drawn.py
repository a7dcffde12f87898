"""Faces of 66 points whose AUs are known, and the published data sets' layouts, built from their descriptions."""

import cv2
import numpy as np
from scipy.io import savemat

from liveau.engine.features import Evidence
from liveau.engine.paper_features import REFERENCE_SHAPE
from liveau.training.data.dataset import Rows
from liveau.training.reporting import Reporter

DISFA_AUS = (1, 2, 4, 5, 6, 9, 12, 15, 17, 20, 25, 26)
# The points that each AU lifts, by a unit per level. AU1 and AU12 go together, and AU26 is its own.
MOVED = {1: [20, 21, 22, 23], 12: [48, 49, 53, 54], 26: [55, 56, 57, 58, 59, 63, 64, 65]}


class Listener(Reporter):
    def __init__(self):
        self.warnings = []

    def warn(self, message):
        self.warnings.append(message)


def perform(random, frames):
    """One person's points (frames, 66, 2) at changing places and angles, and their levels of MOVED."""
    shared, own = random.integers(-2, 6, (2, frames))
    levels = np.column_stack([shared, shared + random.integers(-1, 2, frames), own]).clip(0, 5)
    points = REFERENCE_SHAPE + random.normal(0, 0.1, (66, 2)) + random.normal(0, 0.15, (frames, 66, 2))
    for moved, level in zip(MOVED.values(), levels.T, strict=True):
        points[:, moved, 1] -= level[:, None]
    turns = np.exp(random.normal(0.7, 0.1, (frames, 1)) + 1j * random.normal(0, 0.15, (frames, 1)))
    placed = points @ [1, 1j] * turns + random.uniform(50, 150, (frames, 1)) * (1 + 1j)
    return np.stack([placed.real, placed.imag], axis=2).astype(np.float32), levels.astype(float)


def drawn_rows(subjects=4, frames=60, seed=0):
    random = np.random.default_rng(seed)
    points, labels = map(np.concatenate, zip(*(perform(random, frames) for _ in range(subjects)), strict=True))
    people, count = np.repeat(np.arange(subjects), frames), subjects * frames
    arrays = people, labels, points, np.ones((count, 66), bool), np.empty((count, 0, 0), np.uint8)
    return Rows(("AU01", "AU12", "AU26"), "aam-66", *arrays, Evidence(*np.empty((3, count, 0))))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8", newline="")
    return path


def write_mat(path, **variables):
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, variables)


def write_picture(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), image)


def write_video(path, images, rate=20):
    path.parent.mkdir(parents=True, exist_ok=True)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), rate, images[0].shape[1::-1])
    for image in images:
        video.write(image)
    video.release()
    return path


def disfa_levels(levels):
    every = np.zeros((len(levels), len(DISFA_AUS)), int)
    every[:, [DISFA_AUS.index(unit) for unit in MOVED]] = levels
    return every


def write_disfa(root, subject, points, levels, name="{subject}_{frame:04}_lm.mat", first=0):
    for unit, column in zip(DISFA_AUS, disfa_levels(levels).T, strict=True):
        lines = "".join(f"{frame},{level}\r\n" for frame, level in enumerate(column, 1))
        write(root / "ActionUnit_Labels" / subject / f"{subject}_au{unit}.txt", lines)
    for frame, marks in enumerate(points, first):
        file = name.format(subject=subject, frame=frame)
        write_mat(root / "Landmark_Points" / subject / "tmp_frame_lm" / file, pts=marks)


def write_disfa_plus(root, subject, trial, points, levels, images=()):
    """`subject` may be doubled, as in SN001/SN001."""
    for unit, column in zip(DISFA_AUS, disfa_levels(levels).T, strict=True):
        lines = "".join(f"{frame:03}.jpg     {level}\n" for frame, level in enumerate(column))
        write(root / "Labels" / subject / trial / f"AU{unit}.txt", lines)
    entries = np.empty((1, len(points)), object)  # a cell array of structs
    for frame, marks in enumerate(points):
        entries[0, frame] = {"imgID": f"{frame:03}.jpg", "ImgCropped": np.zeros((2, 2)), "LndPntCropped": marks[17:]}
    write_mat(root / "FaceLandmarks" / subject / f"{trial}_FaceCropped.mat", FaceImg_CropResize=entries)
    for frame, image in enumerate(images):
        write_picture(root / "Images" / subject / trial / f"{frame:03}.jpg", image)


def write_unbc(root, subject, sequence, points, codes, images=()):
    """`codes` holds each frame's active AUs and their levels."""
    for frame, (marks, active) in enumerate(zip(points, codes, strict=True), 1):
        stem = f"{subject}/{sequence}/{sequence}{frame:03}"
        lines = "".join(f"   {unit:.7e}   {level:.7e}   {0:.7e}   {0:.7e}\n" for unit, level in active.items())
        write(root / "Frame_Labels" / "FACS" / f"{stem}_facs.txt", lines)
        write(root / "AAM_landmarks" / f"{stem}_aam.txt", "".join(f"   {x:.7e}   {y:.7e}\n" for x, y in marks))
    for frame, image in enumerate(images, 1):
        write_picture(root / "Images" / subject / sequence / f"{sequence}{frame:03}.png", image)
