"""The feature transform of models trained on the papers' features. As in the papers, it knows no neutral face."""

from collections.abc import Sequence

import numpy as np

from liveau.engine.archive import LANDMARK_SCHEME
from liveau.engine.features import Evidence, FeatureTransform, Neutral, RegionView
from liveau.engine.points import INNER_COUNT, MESH_66, Components, Coordinates
from liveau.engine.texture import TEXTURE_SHAPE, Patterns, Textures
from liveau.records import POINT_COUNT, Flags, Floats32

Block = Components | Coordinates | Patterns

# The points that come with data sets. Our tracker does not reproduce them, so their models cannot read video.
AAM_SCHEME, DISFA_PLUS_SCHEME = "aam-66", "disfa-plus-49"
POINT_SHAPES = {LANDMARK_SCHEME: (POINT_COUNT, 3), AAM_SCHEME: (len(MESH_66), 2), DISFA_PLUS_SCHEME: (INNER_COUNT, 2)}


class _NoNeutral(Neutral):
    def add(self, views: Sequence[RegionView]) -> None:
        pass


class PaperTransform(FeatureTransform):
    """The features of its `blocks`, side by side."""

    def __init__(self, blocks: Sequence[Block], scheme: str) -> None:
        super().__init__([])
        self.blocks, self.scheme, self.point_shape = tuple(blocks), scheme, POINT_SHAPES[scheme]
        self.feature_count = sum(block.feature_count for block in blocks)
        self.reads_texture = any(isinstance(block, Patterns) for block in blocks)

    def unknown_neutral(self) -> Neutral:
        return _NoNeutral([], [])

    def view(self, points: Floats32, visible: Flags, textures: Textures | None = None) -> list[RegionView]:
        features, variances, seen = self.read(*flat_points(points, visible), textures)
        return [RegionView(features.astype(np.float32), (1 - seen).astype(np.float32), variances)]

    def evidence(self, views: Sequence[RegionView], neutral: Neutral) -> Evidence:
        features, hidden_shares, variances = views[0]
        return Evidence(features.astype(np.float64), variances.copy(), 1 - hidden_shares.astype(np.float64))

    def read(self, points: Floats32, visible: Flags, textures: Textures | None = None) -> Evidence:
        """From (N, 66, 2) or (N, 49, 2) points. Without `textures`, their features are missing."""
        textures = np.zeros((len(points), *TEXTURE_SHAPE), np.uint8) if textures is None else textures
        parts = [b.read(textures, visible) if isinstance(b, Patterns) else b.read(points, visible) for b in self.blocks]
        return Evidence(*np.ascontiguousarray(np.concatenate(parts, axis=2)))


def flat_points(points: Floats32, visible: Flags) -> tuple[Floats32, Flags]:
    """The papers' points among a mesh's, without depth. A data set's own points stay as they are."""
    return (points[:, MESH_66, :2], visible[:, MESH_66]) if points.shape[1] == POINT_COUNT else (points, visible)
