"""Facial Action Unit intensities from video, in real time, on a CPU.

table = liveau.annotate("clip.mp4")

analyzer = liveau.Analyzer()
result = analyzer.process(bgr, time=seconds)
result.faces[0].intensities["AU12"]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from liveau.errors import InputError, LiveauError, ModelError, OutputError

if TYPE_CHECKING:
    from liveau.engine.model_file import load_model
    from liveau.pipeline.analyzer import Analyzer
    from liveau.pipeline.batch import annotate

__version__ = "0.1.0"
__all__ = ["Analyzer", "InputError", "LiveauError", "ModelError", "OutputError", "annotate", "load_model"]

# Imported on first use: `liveau --help` and the engine alone need neither OpenCV nor onnxruntime.
_HOMES = {"Analyzer": "pipeline.analyzer", "annotate": "pipeline.batch", "load_model": "engine.model_file"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'liveau' has no attribute {name!r}")
    return getattr(import_module(f"liveau.{_HOMES[name]}"), name)
