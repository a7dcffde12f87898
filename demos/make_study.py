"""Make up the small study of docs/study.md in a new folder: `python demos/make_study.py comedy`.

Eight "participants" each rest for a second, then watch two comedy clips and two documentary clips. All are the
synthetic face of liveau's demo, played into its smile and out again: further for comedy, and further for some people.
"""

import sys
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

PARTICIPANTS, RATE, SIZE = 8, 10, (320, 240)
REST_SECONDS, TRIAL_SECONDS = 1, 2
AT_REST, FULL_SMILE = 20, 32  # frames of the demo clip
USUAL_SMILE = {"documentary": 0.35, "comedy": 0.7}  # shares of the way between those frames

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "comedy")
if folder.exists():
    sys.exit(f"{folder} exists already: name a new folder.")
folder.mkdir(parents=True)

clip = cv2.VideoCapture(str(files("liveau") / "models" / "demo.mp4"))
pictures = [cv2.resize(clip.read()[1], SIZE, interpolation=cv2.INTER_AREA) for _ in range(FULL_SMILE + 1)]
rise_and_fall = np.minimum(1, 2 * np.sin(np.linspace(0, np.pi, TRIAL_SECONDS * RATE)))
random = np.random.default_rng(0)
people, markers = ["source,person,neutral_start,neutral_end"], ["source,label,onset,offset"]

for number in range(1, PARTICIPANTS + 1):
    name, expressiveness = f"p{number:02}.mp4", random.normal(0, 0.12)
    people.append(f"{name},P{number:02},0,{REST_SECONDS}")
    smiles = [0.0] * (REST_SECONDS * RATE)
    for label in random.permutation(2 * list(USUAL_SMILE)):
        onset = len(smiles) / RATE
        markers.append(f"{name},{label},{onset:g},{onset + TRIAL_SECONDS:g}")
        smiles += list(rise_and_fall * np.clip(USUAL_SMILE[label] + expressiveness + random.normal(0, 0.07), 0, 1))
    video = cv2.VideoWriter(str(folder / name), cv2.VideoWriter_fourcc(*"mp4v"), RATE, SIZE)
    for smile in smiles:
        video.write(pictures[round(AT_REST + smile * (FULL_SMILE - AT_REST))])
    video.release()

for name, lines in ("people.csv", people), ("markers.csv", markers):
    (folder / name).write_text("\n".join(lines) + "\n")
print(f"Wrote {PARTICIPANTS} videos, people.csv and markers.csv to {folder}")
