"""Write part of a TensorFlow Lite graph as ONNX that stays in onnxruntime's fast, channel-blocked layout."""

from typing import Any

import numpy as np
import onnx
import tflite
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from tools.networks.tflite_graph import TfliteGraph

# The matching tensors of parallel branches. They lie side by side along the channels of one ONNX tensor, and each
# layer is one grouped convolution: on small pictures the cost of calling an operator outweighs its arithmetic.
Branches = tuple[int, ...]


class OnnxGraph:
    """Converts on demand, so it holds only what its outputs need. Pictures are NCHW inside."""

    def __init__(self, source: TfliteGraph) -> None:
        self._source = source
        self._names: dict[Branches, str] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def add_picture_input(self, name: str) -> None:
        _, height, width, channels = self._source.shape(self._source.input)
        self._inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, channels, height, width]))
        self._names[self._source.input,] = name

    def add_feature_input(self, name: str, *tensors: int) -> None:
        """An input in NHWC order that stands for inner tensors."""
        shape = self._shape(tensors)
        self._inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        planes = self._node("Transpose", name, perm=[0, 3, 1, 2])
        self._names[tensors] = self._scaled(planes, np.ones(shape[3]))  # enters the blocked layout once

    def add_output(self, name: str, *tensors: int) -> None:
        """An output in TensorFlow Lite's order. Branches with fewer channels than the widest are padded to it."""
        self._nodes.append(helper.make_node("Identity", [self._channels_last(tensors)], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, self._shape(tensors)))

    def serialise(self, metadata: dict[str, str] | None = None) -> bytes:
        graph = helper.make_graph(self._nodes, "liveau", self._inputs, self._outputs, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        helper.set_model_props(model, metadata or {})
        onnx.checker.check_model(model, full_check=True)
        return model.SerializeToString()

    def _shape(self, tensors: Branches) -> list[int]:
        *leading, channels = max(map(self._source.shape, tensors))
        return [*leading, channels * len(tensors)]

    def _operand(self, tensors: Branches, position: int) -> Branches:
        return tuple(self._source.producers[tensor].inputs[position] for tensor in tensors)

    def _weights(self, tensors: Branches, position: int) -> list[NDArray[np.float32]]:
        return [self._source.constant(tensor) for tensor in self._operand(tensors, position)]

    def _node(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(value), name))
        return name

    def _scaled(self, value: str, factors: NDArray[Any]) -> str:
        return self._node("Conv", value, factors.astype(np.float32).reshape(-1, 1, 1, 1), group=factors.size)

    def _channels_last(self, tensors: Branches) -> str:
        if len(self._shape(tensors)) < 4:
            return self._value(tensors)
        return self._node("Transpose", self._value(tensors), perm=[0, 2, 3, 1])

    def _value(self, tensors: Branches) -> str:
        if tensors not in self._names:
            forked = len(set(tensors)) < len(tensors)
            self._names[tensors] = self._fork(tensors) if forked else self._activated(tensors)
        return self._names[tensors]

    def _fork(self, tensors: Branches) -> str:
        distinct = tuple(dict.fromkeys(tensors))
        channels = np.arange(self._shape(distinct)[3], dtype=np.int64).reshape(len(distinct), -1)
        picked = channels[[distinct.index(tensor) for tensor in tensors]].ravel()
        return self._scaled(self._node("Gather", self._value(distinct), picked, axis=1), np.ones(picked.size))

    def _activated(self, tensors: Branches) -> str:
        value = self._convert(tensors)
        fused = getattr(self._source.producers[tensors[0]].options, "FusedActivationFunction", int)()
        if fused not in (tflite.ActivationFunctionType.NONE, tflite.ActivationFunctionType.RELU):
            raise NotImplementedError(f"fused activation {fused}")
        return self._node("Relu", value) if fused else value

    def _convert(self, tensors: Branches) -> str:
        kind, inputs, options = self._source.producers[tensors[0]]
        first, shape = self._operand(tensors, 0), self._shape(tensors)
        match kind:
            case "CONV_2D" | "DEPTHWISE_CONV_2D":
                return self._convolution(tensors)
            case "PRELU":
                # onnxruntime leaves its blocked layout for PRelu; x + (1 - a) relu(-x) is two fused convolutions.
                slope = np.ravel(self._weights(tensors, 1))
                negative_part = self._node("Relu", self._scaled(self._value(first), -np.ones_like(slope)))
                return self._node("Add", self._scaled(negative_part, 1 - slope), self._value(first))
            case "RELU":
                return self._node("Relu", self._value(first))
            case "ADD":
                return self._node("Add", self._value(first), self._value(self._operand(tensors, 1)))
            case "MAX_POOL_2D":
                window = [options.FilterHeight(), options.FilterWidth()]
                strides = [options.StrideH(), options.StrideW()]
                return self._node("MaxPool", self._value(first), kernel_shape=window, strides=strides)
            case "PAD":
                return self._padded_channels(first, shape[3])
            case "RESIZE_BILINEAR":
                zoom = shape[1] / self._shape(first)[1]
                return self._node("Resize", self._value(first), "", np.array([1, 1, zoom, zoom], "f4"), mode="linear")
            case "DEPTH_TO_SPACE":
                return self._node("DepthToSpace", self._value(first), blocksize=options.BlockSize())
            case "RESHAPE":
                return self._node("Reshape", self._channels_last(first), np.array(shape, np.int64))
            case "CONCATENATION":
                return self._node("Concat", *(self._value((tensor,)) for tensor in inputs), axis=1)
        raise NotImplementedError(kind)

    def _padded_channels(self, tensors: Branches, channels: int) -> str:
        """Both forms keep the blocked layout, which Pad leaves. The first is cheaper."""
        value, present, count = self._value(tensors), self._shape(tensors)[3], len(tensors)
        if count == 1 and channels == 2 * present:
            return self._node("Concat", value, self._scaled(value, np.zeros(present)), axis=1)
        identity = np.eye(channels // count, present // count, dtype=np.float32)
        return self._node("Conv", value, np.tile(identity, (count, 1))[:, :, None, None], group=count)

    def _convolution(self, tensors: Branches) -> str:
        kind, _, options = self._source.producers[tensors[0]]
        depthwise, source = kind == "DEPTHWISE_CONV_2D", self._operand(tensors, 0)
        width = self._shape(tensors)[3] // len(tensors)
        filters = [w.transpose((3, 0, 1, 2) if depthwise else (0, 3, 1, 2)) for w in self._weights(tensors, 1)]
        weights, bias = _side_by_side(filters, width), _side_by_side(self._weights(tensors, 2), width)
        strides = np.array([options.StrideH(), options.StrideW()])
        before = after = np.zeros(2, int)
        producer = self._source.producers.get(source[0])
        if options.Padding() == tflite.Padding.SAME:
            size = np.array(self._shape(source)[1:3])
            total = np.maximum((-(-size // strides) - 1) * strides + weights.shape[2:] - size, 0)
            before, after = total // 2, total - total // 2
        elif producer and producer.kind == "PAD":
            before, after = self._weights(source, 1)[0][1:3].T.astype(int)
            source = self._operand(source, 0)
        layout = {"strides": strides.tolist(), "pads": [*before.tolist(), *after.tolist()]}
        groups = len(bias) if depthwise else len(tensors)
        return self._node("Conv", self._value(source), weights, bias, group=groups, **layout)


def _side_by_side(arrays: list[NDArray[np.float32]], width: int) -> NDArray[np.float32]:
    return np.concatenate([np.pad(a, [(0, width - len(a))] + [(0, 0)] * (a.ndim - 1)) for a in arrays])
