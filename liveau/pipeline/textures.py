"""What a model with LBP features needs of the picture, kept with each face's landmarks."""

from collections.abc import Sequence

import numpy as np

from liveau.engine.points import MESH_66
from liveau.engine.texture import Textures, read_texture
from liveau.pictures import Picture, as_image
from liveau.records import Observation


def add_textures(faces: Sequence[Observation], picture: Picture) -> None:
    if faces:
        image = as_image(picture)
        for face in faces:
            face.texture = read_texture(image, face.points[MESH_66, :2])


def textures_of(faces: Sequence[Observation]) -> Textures | None:
    """Of faces that all have one, or that all lack it."""
    return None if faces[0].texture is None else np.array([face.texture for face in faces])
