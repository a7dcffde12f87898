"""Landmarks become estimates as they arrive, from the past alone."""

from collections.abc import Sequence

import numpy as np

from liveau.engine.features import Neutral
from liveau.engine.smoothing import LiveSmoother
from liveau.pictures import Picture
from liveau.pipeline.neutrals import Neutrals
from liveau.pipeline.settings import Settings
from liveau.pipeline.textures import add_textures, textures_of
from liveau.records import Face, Observation
from liveau.vision.identity import MEMORY


class LiveEstimator:
    def __init__(self, settings: Settings) -> None:
        self._model, self._method = settings.model, settings.method
        self._neutrals = Neutrals(settings.model.transform, settings.neutral)
        self._smoothers: dict[int, LiveSmoother] = {}
        self._chosen: dict[int, Neutral] = {}

    def estimate(self, faces: list[Observation], time: float, picture: Picture | None = None) -> list[Face]:
        model, transform = self._model, self._model.transform
        if transform.reads_texture and picture is not None:
            add_textures(faces, picture)
        views = [transform.view(face.points[None], face.visible[None], textures_of([face])) for face in faces]
        for face, view in zip(faces, views, strict=True):
            if face.track not in self._smoothers:
                self._welcome(face.track, time)
            self._neutrals.learned(face.track).add(view)
        self._neutrals.seen_together([face.track for face in faces])
        measured = []
        for face, view in zip(faces, views, strict=True):
            evidence = transform.evidence(view, self._chosen.get(face.track) or self._neutrals.of(face.track))
            self._smoothers[face.track].smooth(evidence, time, face.continuous)
            measured.append(Face(model.units, model.infer(evidence, self._method)[0], face))
        return measured

    def set_neutral(self, track: int, at_rest: Sequence[Observation]) -> None:
        points, visible = np.array([face.points for face in at_rest]), np.array([face.visible for face in at_rest])
        self._chosen[track] = self._model.given_neutral(points, visible)

    def _welcome(self, track: int, time: float) -> None:
        """Each arrival clears out those whom the tracker has forgotten, so memory stays flat."""
        for gone in [number for number, smoother in self._smoothers.items() if abs(time - smoother.time) > MEMORY]:
            del self._smoothers[gone]
            self._neutrals.forget(gone)
            self._chosen.pop(gone, None)
        self._smoothers[track] = LiveSmoother(self._model.transform.feature_count, time)
