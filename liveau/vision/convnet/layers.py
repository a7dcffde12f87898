"""What a network is made of, and the files in which Google's are installed."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from liveau.errors import ModelError
from liveau.records import Floats32

GOOGLE_NETWORKS = Path(__file__).parents[1] / "networks"


class Layer(NamedTuple):
    """PReLU(convolution(depthwise(source)) + residual), or a part of that.

    `stride` and `margin`, the zeros before the first row and column, belong to the depthwise filter if there is one.

    A residual of twice the target's side is max-pooled. One of half its side is enlarged, and added after the PReLU.

    A `limit` lets the convolution use 16-bit integers. After a depthwise filter, no input times a weight should exceed
    it, and no sum four times it. Without one, the layer takes a picture of whole numbers up to it, at a stride of 2.
    """

    source: str
    target: str
    filters: Floats32  # (side, side, inputs, outputs)
    bias: Floats32
    depthwise: Floats32 | None = None  # (3, 3, inputs)
    slopes: Floats32 | None = None
    stride: int = 1
    margin: int = 0
    residual: str | None = None
    limit: float = 0.0


def read_layers(path: Path) -> tuple[list[list[Layer]], dict[str, Any]]:
    """The stages of a file that tools.networks wrote, and the rest of its description."""

    def layer(arrays: dict[str, tuple[int, list[int]]], **fields: Any) -> Layer:
        found = {name: weights[at : at + math.prod(shape)].reshape(shape) for name, (at, shape) in arrays.items()}
        return Layer(**fields, **found)

    try:
        with path.open("rb") as stored, np.load(stored) as file:
            description, weights = json.loads(file["description"].item()), file["weights"]
        return [[layer(**fields) for fields in stage] for stage in description.pop("stages")], description
    except (OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError, NotImplementedError) as error:
        advice = "install liveau again with pip, or in a checkout run: python -m tools.networks"
        raise ModelError(f"the face network {path} is missing or damaged: {advice}") from error
