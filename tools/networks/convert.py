"""Write MediaPipe's three networks as the fused layers that liveau.vision.convnet reads."""

import io
import json
import math
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from tools.networks.tflite_graph import TfliteGraph

# Tensors of the attention mesh: the ends of its 24 x 24 and 12 x 12 stages.
_MIDDLE_FEATURES, _COARSE_FEATURES = 83, 113
_REFINED_PARTS = ("lips", "left_eye", "right_eye", "left_iris", "right_iris")
_CONVOLUTIONS = "CONV_2D", "DEPTHWISE_CONV_2D"
# Limits for 16-bit layers. On photos, products reach about half of this in the mesh, and 212 in the detectors.
_MESH_LIMIT, _DETECTOR_LIMIT = 64.0, 256.0
# Smaller layers stay in single precision. They cost nothing, and the mesh's points magnify their errors tenfold.
_FEWEST_ROUNDED_VALUES = 300


def convert_detector(content: bytes) -> bytes:
    """Each grid of anchors gets two maps, "scores N" and "boxes N"."""
    source = TfliteGraph(content)
    outputs = {}
    by_width = sorted(source.outputs.values(), key=lambda tensor: source.shape(tensor)[-1])
    for name, tensor in zip(("scores", "boxes"), by_width, strict=True):
        kind, inputs, _ = source.producers[tensor]
        grids = inputs if kind == "CONCATENATION" else [tensor]
        outputs |= {f"{name} {index}": source.upstream(grid, *_CONVOLUTIONS) for index, grid in enumerate(grids)}
    file = LayerFile(source, _DETECTOR_LIMIT)
    file.add_stage({"picture": source.input}, outputs)
    return file.serialise()


def convert_mesh(content: bytes) -> bytes:
    """The trunk and the refining heads. The custom operators between them are in liveau.vision.attention."""
    source = TfliteGraph(content)
    parts = {part: source.upstream(source.outputs[f"output_{part}"], "CONV_2D") for part in _REFINED_PARTS}
    patches = [source.upstream(parts[part], "TransformTensorBilinear") for part in _REFINED_PARTS[:3]]
    trunk = {
        "fine": source.producers[patches[0]].inputs[0],
        "middle": _MIDDLE_FEATURES,
        "coarse": _COARSE_FEATURES,
        "mesh": source.upstream(source.outputs["output_mesh_identity"], "CONV_2D"),
        "presence": source.outputs["conv_faceflag"],
    }
    file = LayerFile(source, _MESH_LIMIT)
    file.add_stage({"picture": source.input}, trunk)
    file.add_stage({f"patch {index}": patch for index, patch in enumerate(patches)}, parts)
    windows = [source.producers[source.producers[patch].inputs[1]].options for patch in patches]
    return file.serialise(windows=windows, parts=list(parts))


class LayerFile:
    """Converts on demand, so it holds only what its outputs need."""

    def __init__(self, source: TfliteGraph, limit: float) -> None:
        self._source, self._limit = source, limit
        self._names: dict[int, str] = {}
        self._made: set[int] = set()
        self._inputs: dict[str, list[int]] = {}
        self._stages: list[list[dict[str, Any]]] = []
        self._weights: list[NDArray[np.float32]] = []

    def add_stage(self, inputs: dict[str, int], outputs: dict[str, int]) -> None:
        """The layers that lead from these tensors to those."""
        self._names |= {tensor: name for name, tensor in (inputs | outputs).items()}
        self._inputs |= {name: self._source.shape(tensor)[2:] for name, tensor in inputs.items()}
        self._made |= set(inputs.values())
        self._stages.append([])
        for tensor in outputs.values():
            self._map(tensor)

    def serialise(self, **metadata: Any) -> bytes:
        description, file = json.dumps({"stages": self._stages, "inputs": self._inputs, **metadata}), io.BytesIO()
        np.savez(file, description=description, weights=np.concatenate(self._weights, axis=None))
        return file.getvalue()

    def _map(self, tensor: int) -> str:
        """The name of this tensor's map, once the layers that make it are in the stage."""
        name = self._names.get(tensor, str(tensor))
        if tensor not in self._made:
            self._made.add(tensor)
            layer = self._fuse(tensor)
            self._stages[-1].append({"target": name, **layer})
        return name

    def _fuse(self, tensor: int) -> dict[str, Any]:
        """PReLU(convolution(depthwise(source)) + residual), or a part of it, read backwards from its result."""
        graph, kind = self._source, self._source.kind
        large = math.prod(graph.shape(tensor)) >= _FEWEST_ROUNDED_VALUES
        channels, residual, arrays = graph.shape(tensor)[-1], None, {}
        if kind(tensor) in ("PRELU", "RELU"):
            tensor, *slopes = graph.producers[tensor].inputs
            arrays["slopes"] = graph.constant(*slopes).ravel() if slopes else np.zeros(channels, np.float32)
        rectified = graph.is_rectified(tensor)
        if kind(tensor) == "ADD":
            residual, tensor = sorted(graph.producers[tensor].inputs, key=self._is_fusable)
            while kind(residual) in ("PAD", "MAX_POOL_2D", "RESIZE_BILINEAR"):  # the kernel does these by itself
                residual = graph.producers[residual].inputs[0]
        if rectified or graph.is_rectified(tensor):
            arrays["slopes"] = np.zeros(channels, np.float32)

        arrays["filters"], arrays["bias"] = np.eye(channels, dtype=np.float32)[None, None], np.zeros(channels, "f")
        if convolved := kind(tensor) == "CONV_2D":
            _, (tensor, filters, bias), options = graph.producers[tensor]
            arrays["filters"], arrays["bias"] = graph.constant(filters).transpose(1, 2, 3, 0), graph.constant(bias)
        if filtered := kind(tensor) == "DEPTHWISE_CONV_2D":
            _, (tensor, depthwise, bias), options = graph.producers[tensor]
            arrays["depthwise"] = graph.constant(depthwise)[0]
            arrays["bias"] += graph.constant(bias) @ arrays["filters"][0, 0]

        stride, margin = options.StrideH(), 0
        if options.Padding() == tflite.Padding.SAME:
            margin = max(len(arrays.get("depthwise", arrays["filters"])) - stride, 0) // 2
        if kind(tensor) == "PAD":
            tensor, margins = graph.producers[tensor].inputs
            margin = int(graph.constant(margins)[1, 0])
        return {
            "residual": None if residual is None else self._map(residual),
            "source": self._map(tensor),
            "stride": stride,
            "margin": margin,
            "limit": self._limit if convolved and filtered and large else 0.0,
            "arrays": {name: self._keep(array) for name, array in arrays.items()},
        }

    def _is_fusable(self, term: int) -> tuple[bool, int]:
        """Orders the terms of a sum so that the layer's own convolution comes last."""
        return self._source.kind(term) == "CONV_2D", term

    def _keep(self, array: NDArray[np.float32]) -> tuple[int, tuple[int, ...]]:
        start = sum(kept.size for kept in self._weights)
        self._weights.append(array)
        return start, array.shape
