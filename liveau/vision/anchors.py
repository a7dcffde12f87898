"""What the mesh network saw at 64 landmarks spread over the face. Visibility and identity are read from it."""

import numpy as np

from liveau.compiled import kernel
from liveau.records import Floats32, Integers
from liveau.vision.attention import sample_features
from liveau.vision.mesh import CROP_SIZE, Mesh

# The midline from the forehead down, then pairs from the left and right of the picture.
ANCHORS = np.array([
    151, 9, 168, 195, 4, 2, 164, 0, 13, 17, 200, 175,
    70, 300, 105, 334, 107, 336, 69, 299, 68, 298, 162, 389, 193, 417, 33, 263, 159, 386, 133, 362, 145, 374, 230, 450,
    111, 340, 198, 420, 98, 327, 203, 423, 50, 280, 234, 454, 213, 433, 61, 291, 39, 269, 181, 405, 216, 436, 210, 430,
    32, 262, 172, 397,
], np.int64)  # fmt: skip
ANCHOR_CHANNELS = 64 + 128


def read_anchors(mesh: Mesh, features: Floats32) -> None:
    """Fill `features` (anchors, channels) for the face that `mesh` fitted last."""
    _sample(mesh.crop_points, ANCHORS, *mesh.feature_maps, features)


@kernel
def _sample(points: Floats32, anchors: Integers, middle: Floats32, coarse: Floats32, features: Floats32) -> None:
    for i in range(len(anchors)):
        first = 0
        for layer in (middle, coarse):
            last, zoom = len(layer) - 3.0, (len(layer) - 2) / CROP_SIZE  # without its border
            # Each strided layer pads only its far edge, so a cell looks at its own far corner rather than its centre.
            x = min(max(points[anchors[i], 0] * zoom - 0.75, 0.0), last)
            y = min(max(points[anchors[i], 1] * zoom - 0.75, 0.0), last)
            sample_features(layer, x, y, features[i, first : first + layer.shape[2]])
            first += layer.shape[2]
