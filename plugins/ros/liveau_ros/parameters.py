"""The node's parameters, and the checks that both versions of ROS leave to the node."""

import math
import re
from dataclasses import dataclass, field, fields
from typing import Any

_LARGEST_CROP = 4096
_KINDS = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}


def _described(default: Any, description: str) -> Any:
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class Parameters:
    """The node's parameters. Raises ValueError, naming the parameter. The Analyzer checks its own choices."""

    model: str = _described("", "A model file. Empty for the pretrained model.")
    method: str = _described("fused", "fused, cor or lt.")
    neutral: str = _described("", "A photo, a clip or a saved profile of the person at rest.")
    max_faces: int = _described(4, "The most faces to follow.")
    mirrored: bool = _described(False, "The images are mirror images.")
    camera_info: str = _described("", "The CameraInfo topic. Empty for the one beside the image topic.")
    compressed: bool = _described(False, "The topic is a CompressedImage, although it does not end in /compressed.")
    best_effort: bool = _described(False, "Never ask for lost images again, even if the camera offers it.")
    id_prefix: str = _described("", "A face's id is this and its number. Empty for four random letters.")
    crop_width: int = _described(128, "Pixels across a cropped face.")
    crop_height: int = _described(128, "Pixels down a cropped face.")
    face_timeout: float = _described(0.5, "Seconds for which a lost face keeps its topics.")
    image_timeout: float = _described(2.0, "Seconds without a usable image after which all faces are dropped.")

    def __post_init__(self) -> None:
        for parameter in fields(self):
            kind, given = type(parameter.default), type(getattr(self, parameter.name))
            self._check(parameter.name, given is kind or (kind, given) == (float, int), _KINDS[kind])
        for side in "crop_width", "crop_height":
            self._check(side, 1 <= getattr(self, side) <= _LARGEST_CROP, f"between 1 and {_LARGEST_CROP}")
        self._check("face_timeout", 0 <= self.face_timeout < math.inf, "0 or more")
        self._check("image_timeout", self.image_timeout > 0, "more than 0")
        # Ids become part of topic names.
        is_name = re.fullmatch(r"([A-Za-z](_?[A-Za-z0-9])*_?)?", self.id_prefix) is not None
        self._check("id_prefix", is_name, "a letter, followed by letters, digits and single underscores")

    def _check(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise ValueError(f"{name} must be {rule}, not {getattr(self, name)!r}")
