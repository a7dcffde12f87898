"""Facial Action Unit intensities from video, in real time, on a CPU.

table = liveau.annotate("clip.mp4")
liveau.events(table), liveau.summary(table), liveau.plot(table)

for result in liveau.stream(0):  # a camera, a URL or a file
    ...

analyzer = liveau.Analyzer()
result = analyzer.process(bgr, time=seconds)
result.faces[0].intensities["AU12"]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from liveau.errors import InputError, LiveauError, ModelError, OutputError
from liveau.landmarks import LANDMARKS_68
from liveau.units import SEEN_THRESHOLD
from liveau.version import __version__

if TYPE_CHECKING:
    from liveau.batch.dataframes import annotate, events, summary
    from liveau.engine.model_file import load_model
    from liveau.live.sinks import LiveResult, Sink
    from liveau.live.stream import Stream, stream
    from liveau.outputs.drawing import draw_faces
    from liveau.outputs.plot import plot
    from liveau.pipeline.analyzer import Analyzer
    from liveau.records import Face, Result
    from liveau.sources.cameras import list_cameras

__all__ = [
    "LANDMARKS_68",
    "SEEN_THRESHOLD",
    "Analyzer",
    "Face",
    "InputError",
    "LiveResult",
    "LiveauError",
    "ModelError",
    "OutputError",
    "Result",
    "Sink",
    "Stream",
    "__version__",
    "annotate",
    "draw_faces",
    "events",
    "list_cameras",
    "load_model",
    "plot",
    "stream",
    "summary",
]

# Imported on first use: `liveau --help` and the engine alone need no OpenCV.
_HOMES = {
    "Analyzer": "pipeline.analyzer",
    "annotate": "batch.dataframes",
    "events": "batch.dataframes",
    "summary": "batch.dataframes",
    "plot": "outputs.plot",
    "load_model": "engine.model_file",
    "Face": "records",
    "Result": "records",
    "draw_faces": "outputs.drawing",
    "LiveResult": "live.sinks",
    "Sink": "live.sinks",
    "Stream": "live.stream",
    "stream": "live.stream",
    "list_cameras": "sources.cameras",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'liveau' has no attribute {name!r}")
    return getattr(import_module(f"liveau.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
