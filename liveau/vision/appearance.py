"""liveau's own small network on the mesh network's features: what is covered, and who this is."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from liveau.files import MODELS, sha256_of
from liveau.records import Floats32
from liveau.vision.anchors import read_anchors
from liveau.vision.geometry import MeanFace
from liveau.vision.mesh import Mesh
from liveau.vision.network import Network

PRETRAINED_APPEARANCE = MODELS / "appearance.onnx"


class Appearance:
    def __init__(self, path: Path) -> None:
        self._network = Network(path)
        self.mean_face = MeanFace._make(map(np.array, json.loads(self._network.metadata["mean_face"])))

    def read(self, mesh: Mesh) -> tuple[Floats32, Floats32]:
        """For the face that `mesh` fitted last: the chance that each landmark is covered, and a unit-length descriptor.

        Descriptors tell apart the few people in one recording. They are not fit for recognising anyone.
        """
        read_anchors(mesh, self._network.input)
        self._network.run()
        return self._network.outputs["covered"].copy(), self._network.outputs["descriptor"].copy()


@cache
def appearance_digest() -> str:
    """Names the network behind `appearance` and `descriptor`. Stored values mean nothing beside another network's."""
    return sha256_of(PRETRAINED_APPEARANCE)
