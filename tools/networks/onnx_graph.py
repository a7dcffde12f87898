"""Write a TensorFlow Lite graph as ONNX that stays in onnxruntime's fast, channel-blocked layout."""

from typing import Any

import numpy as np
import onnx
import tflite
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from tools.networks.tflite_graph import TfliteGraph


class OnnxGraph:
    """Converts on demand, so it holds only what its outputs need. Pictures are NCHW inside."""

    def __init__(self, source: TfliteGraph) -> None:
        self._source = source
        self._names = {source.input: "picture"}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def add_output(self, name: str, tensor: int) -> None:
        """An output in TensorFlow Lite's order."""
        self._nodes.append(helper.make_node("Identity", [self._channels_last(tensor)], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, self._source.shape(tensor)))

    def serialise(self) -> bytes:
        _, height, width, channels = self._source.shape(self._source.input)
        picture = helper.make_tensor_value_info("picture", onnx.TensorProto.FLOAT, [1, channels, height, width])
        graph = helper.make_graph(self._nodes, "liveau", [picture], self._outputs, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.checker.check_model(model, full_check=True)
        return model.SerializeToString()

    def _node(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(value), name))
        return name

    def _channels_last(self, tensor: int) -> str:
        if len(self._source.shape(tensor)) < 4:
            return self._value(tensor)
        return self._node("Transpose", self._value(tensor), perm=[0, 2, 3, 1])

    def _value(self, tensor: int) -> str:
        if tensor not in self._names:
            value = self._convert(tensor)
            fused = getattr(self._source.producers[tensor].options, "FusedActivationFunction", int)()
            if fused not in (tflite.ActivationFunctionType.NONE, tflite.ActivationFunctionType.RELU):
                raise NotImplementedError(f"fused activation {fused}")
            self._names[tensor] = self._node("Relu", value) if fused else value
        return self._names[tensor]

    def _convert(self, tensor: int) -> str:
        kind, inputs, options = self._source.producers[tensor]
        first, shape = inputs[0], self._source.shape(tensor)
        match kind:
            case "CONV_2D" | "DEPTHWISE_CONV_2D":
                return self._convolution(tensor)
            case "RELU":
                return self._node("Relu", self._value(first))
            case "ADD":
                return self._node("Add", *map(self._value, inputs))
            case "MAX_POOL_2D":
                window = [options.FilterHeight(), options.FilterWidth()]
                strides = [options.StrideH(), options.StrideW()]
                return self._node("MaxPool", self._value(first), kernel_shape=window, strides=strides)
            case "PAD":  # of channels: an identity convolution keeps the blocked layout, which Pad leaves
                identity = np.eye(shape[3], self._source.shape(first)[3], dtype=np.float32)
                return self._node("Conv", self._value(first), identity[:, :, None, None])
            case "RESIZE_BILINEAR":
                zoom = shape[1] / self._source.shape(first)[1]
                return self._node("Resize", self._value(first), "", np.array([1, 1, zoom, zoom], "f4"), mode="linear")
            case "DEPTH_TO_SPACE":
                return self._node("DepthToSpace", self._value(first), blocksize=options.BlockSize())
            case "RESHAPE":
                return self._node("Reshape", self._channels_last(first), np.array(shape, np.int64))
            case "CONCATENATION":
                return self._node("Concat", *map(self._value, inputs), axis=1)
        raise NotImplementedError(kind)

    def _convolution(self, tensor: int) -> str:
        kind, (source, filters, offsets), options = self._source.producers[tensor]
        depthwise = kind == "DEPTHWISE_CONV_2D"
        weights = self._source.constant(filters).transpose((3, 0, 1, 2) if depthwise else (0, 3, 1, 2))
        bias = self._source.constant(offsets)
        strides = np.array([options.StrideH(), options.StrideW()])
        before = after = np.zeros(2, int)
        producer = self._source.producers.get(source)
        if options.Padding() == tflite.Padding.SAME:
            size = np.array(self._source.shape(source)[1:3])
            total = np.maximum((-(-size // strides) - 1) * strides + weights.shape[2:] - size, 0)
            before, after = total // 2, total - total // 2
        elif producer and producer.kind == "PAD":
            source, margins = producer.inputs
            before, after = self._source.constant(margins)[1:3].T.astype(int)
        layout = {"strides": strides.tolist(), "pads": [*before.tolist(), *after.tolist()]}
        return self._node("Conv", self._value(source), weights, bias, group=len(bias) if depthwise else 1, **layout)
