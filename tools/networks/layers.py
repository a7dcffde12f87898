"""Write part of a TensorFlow Lite graph as the fused layers that liveau.vision.convnet reads."""

import io
import json
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from tools.networks.tflite_graph import TfliteGraph


class LayerFile:
    """Converts on demand, so it holds only what its outputs need."""

    def __init__(self, source: TfliteGraph) -> None:
        self._source = source
        self._names: dict[int, str] = {}
        self._inputs: dict[str, list[int]] = {}
        self._stages: list[list[dict[str, Any]]] = []
        self._weights: list[NDArray[np.float32]] = []

    def add_stage(self, inputs: dict[str, int], outputs: dict[str, int]) -> None:
        """The layers that lead from these tensors to those."""
        self._names |= {tensor: name for name, tensor in (inputs | outputs).items()}
        self._inputs |= {name: self._source.shape(tensor)[2:] for name, tensor in inputs.items()}
        layers: dict[int, dict[str, Any]] = {}
        for tensor in outputs.values():
            chain = {}
            while tensor not in layers and tensor not in inputs.values():
                chain[tensor], tensor = self._fuse(tensor)
            layers |= reversed(chain.items())
        self._stages.append(list(layers.values()))

    def serialise(self, **metadata: Any) -> bytes:
        description, file = json.dumps({"stages": self._stages, "inputs": self._inputs, **metadata}), io.BytesIO()
        np.savez(file, description=description, weights=np.concatenate(self._weights, axis=None))
        return file.getvalue()

    def _fuse(self, target: int) -> tuple[dict[str, Any], int]:
        """PReLU(convolution(depthwise(source)) + padded(pooled(source))) or a part of it, and that source."""
        constant, producers = self._source.constant, self._source.producers
        tensor, residual, arrays = target, None, {}
        if producers[tensor].kind == "PRELU":
            tensor, slopes = producers[tensor].inputs
            arrays["slopes"] = constant(slopes).ravel()
        if producers[tensor].kind == "ADD":
            residual, tensor = sorted(producers[tensor].inputs, key=lambda term: producers[term].kind == "CONV_2D")
        _, (tensor, filters, bias), options = producers[tensor]
        arrays["filters"], arrays["bias"] = constant(filters).transpose(1, 2, 3, 0), constant(bias)
        if tensor in producers and producers[tensor].kind == "DEPTHWISE_CONV_2D":
            _, (tensor, depthwise, bias), options = producers[tensor]
            arrays["depthwise"] = constant(depthwise)[0]
            arrays["bias"] += constant(bias) @ arrays["filters"][0, 0]
        return {
            "source": self._names.get(tensor, str(tensor)),
            "target": self._names.get(target, str(target)),
            "stride": options.StrideH(),
            "padded": options.Padding() == tflite.Padding.SAME,
            "residual": residual is not None,
            "arrays": {name: self._keep(array) for name, array in arrays.items()},
        }, tensor

    def _keep(self, array: NDArray[np.float32]) -> tuple[int, tuple[int, ...]]:
        start = sum(kept.size for kept in self._weights)
        self._weights.append(array)
        return start, array.shape
