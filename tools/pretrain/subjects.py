"""Everyone in the data, and who is kept from training."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.records import Box
from tools.faces.coded import Codes, list_coded_faces, smile_codes
from tools.faces.portraits import list_people
from tools.faces.rigs import UNITS

QUARTERS = 4  # the training people are split by their numbers, to read some with networks trained on the others
_TEST_STRIDE = 4  # of the portraits
_AT_REST = Codes(np.zeros(len(UNITS)), "0", frozenset(), frozenset({"camera"}))


class Subject(NamedTuple):
    """One person, with a studio portrait at rest or with an everyday picture and its codes."""

    number: int  # its place in `list_subjects`
    name: str
    is_test: bool
    photo: Path
    codes: Codes
    suits_puppet: bool
    box: Box | None = None  # None for a portrait
    smile: tuple[Path, Codes] | None = None
    groups: tuple[str, ...] = ()  # a portrait's gender and ethnic group; an everyday picture's kind and age band

    @property
    def is_portrait(self) -> bool:
        return self.box is None


@cache
def list_subjects(data: Path) -> list[Subject]:
    """The portraits, then the everyday pictures."""
    smiles, subjects = smile_codes(data), []
    for place, (name, gender, ethnic_group, neutral, smiling) in enumerate(list_people(data)):
        smile, is_test = (smiling, smiles[name]) if smiling else None, place % _TEST_STRIDE == 0
        subjects.append(Subject(place, name, is_test, neutral, _AT_REST, True, None, smile, (gender, ethnic_group)))
    for path, is_test, is_generated, age, box, suits_puppet, codes in list_coded_faces(data):
        groups = "generated" if is_generated else "photo", age
        subjects.append(Subject(len(subjects), path.stem, is_test, path, codes, suits_puppet, box, None, groups))
    return subjects
