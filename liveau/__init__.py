"""Facial Action Unit intensities from video, in real time, on a CPU.

table = liveau.annotate("clip.mp4")

for result in liveau.stream(0):  # a camera, a URL or a file
    ...

analyzer = liveau.Analyzer()
result = analyzer.process(bgr, time=seconds)
result.faces[0].intensities["AU12"]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from liveau.errors import InputError, LiveauError, ModelError, OutputError
from liveau.landmarks68 import LANDMARKS_68
from liveau.units import SEEN_THRESHOLD

if TYPE_CHECKING:
    from liveau.engine.model_file import load_model
    from liveau.pipeline.analyzer import Analyzer
    from liveau.pipeline.batch import annotate
    from liveau.pipeline.stream import Stream, stream
    from liveau.records import Face, Result
    from liveau.sinks.drawing import draw_faces
    from liveau.sinks.message import LiveResult
    from liveau.sinks.relay import Sink
    from liveau.sources.cameras import list_cameras

__version__ = "0.1.0"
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
    "annotate",
    "draw_faces",
    "list_cameras",
    "load_model",
    "stream",
]

# Imported on first use: `liveau --help` and the engine alone need neither OpenCV nor onnxruntime.
_HOMES = {
    "Analyzer": "pipeline.analyzer",
    "annotate": "pipeline.batch",
    "load_model": "engine.model_file",
    "Face": "records",
    "Result": "records",
    "draw_faces": "sinks.drawing",
    "LiveResult": "sinks.message",
    "Sink": "sinks.relay",
    "Stream": "pipeline.stream",
    "stream": "pipeline.stream",
    "list_cameras": "sources.cameras",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'liveau' has no attribute {name!r}")
    return getattr(import_module(f"liveau.{_HOMES[name]}"), name)
