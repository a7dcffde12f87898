"""Read a TensorFlow Lite file as plain operators and constants."""

from typing import Any, NamedTuple

import numpy as np
import tflite
from flatbuffers import flexbuffers
from numpy.typing import NDArray

_DTYPES = {tflite.TensorType.FLOAT32: "<f4", tflite.TensorType.FLOAT16: "<f2", tflite.TensorType.INT32: "<i4"}
_OPTIONS = {
    "ADD": tflite.AddOptions,
    "CONV_2D": tflite.Conv2DOptions,
    "DEPTHWISE_CONV_2D": tflite.DepthwiseConv2DOptions,
}
_INDEX_VECTORS = {
    tflite.SparseIndexVector.Int32Vector: tflite.Int32Vector,
    tflite.SparseIndexVector.Uint16Vector: tflite.Uint16Vector,
    tflite.SparseIndexVector.Uint8Vector: tflite.Uint8Vector,
}


class Operator(NamedTuple):
    kind: str
    inputs: list[int]
    options: Any


class TfliteGraph:
    """Tensors are numbers. Each is a constant, the input, or the output of one operator."""

    def __init__(self, content: bytes) -> None:
        self._model = tflite.Model.GetRootAs(content)
        self._graph = self._model.Subgraphs(0)
        self.input = int(self._graph.Inputs(0))
        self.outputs = {self._graph.Tensors(t).Name().decode(): int(t) for t in self._graph.OutputsAsNumpy()}
        operators = (self._graph.Operators(i) for i in range(self._graph.OperatorsLength()))
        self.producers = {int(operator.Outputs(0)): self._describe(operator) for operator in operators}

    def shape(self, tensor: int) -> list[int]:
        return [int(size) for size in self._graph.Tensors(tensor).ShapeAsNumpy()]

    def kind(self, tensor: int) -> str:
        """The operator that makes a tensor, if any."""
        return self.producers[tensor].kind if tensor in self.producers else ""

    def is_rectified(self, tensor: int) -> bool:
        """Whether the operator that makes a tensor ends in a ReLU of its own."""
        activation = getattr(self.producers[tensor].options, "FusedActivationFunction", int)()
        return bool(activation == tflite.ActivationFunctionType.RELU)

    def upstream(self, tensor: int, *kinds: str) -> int:
        """The nearest tensor made by an operator of one of these kinds, following first inputs."""
        while self.kind(tensor) not in kinds:
            tensor = self.producers[tensor].inputs[0]
        return tensor

    def constant(self, tensor: int) -> NDArray[np.float32]:
        while tensor in self.producers:  # DEQUANTIZE and DENSIFY only change how weights are stored
            tensor = self.producers[tensor].inputs[0]
        stored = self._graph.Tensors(tensor)
        values = self._model.Buffers(stored.Buffer()).DataAsNumpy().view(_DTYPES[stored.Type()]).astype(np.float32)
        shape, sparsity = self.shape(tensor), stored.Sparsity()
        if sparsity is None:
            return values.reshape(shape)
        compressed = sparsity.DimMetadata(len(shape) - 1)
        row_starts = _index_vector(compressed.ArraySegmentsType(), compressed.ArraySegments())
        columns = _index_vector(compressed.ArrayIndicesType(), compressed.ArrayIndices())
        dense = np.zeros((len(row_starts) - 1, shape[-1]), np.float32)
        dense[np.repeat(np.arange(len(dense)), np.diff(row_starts)), columns] = values
        return dense.reshape(shape)

    def _describe(self, operator: Any) -> Operator:
        code = self._model.OperatorCodes(operator.OpcodeIndex())
        kind = code.CustomCode().decode() if code.CustomCode() else tflite.opcode2name(code.BuiltinCode())
        options = None
        if operator.CustomOptionsLength():
            options = flexbuffers.Loads(operator.CustomOptionsAsNumpy().tobytes())
        elif kind in _OPTIONS and (table := operator.BuiltinOptions()):
            options = _OPTIONS[kind]()
            options.Init(table.Bytes, table.Pos)
        return Operator(kind, operator.InputsAsNumpy().tolist(), options)


def _index_vector(kind: int, table: Any) -> NDArray[np.int64]:
    vector = _INDEX_VECTORS[kind]()
    vector.Init(table.Bytes, table.Pos)
    return np.asarray(vector.ValuesAsNumpy(), np.int64)
