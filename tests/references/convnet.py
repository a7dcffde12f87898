"""Fused layers taken apart again into ONNX operators, for onnxruntime to run in single precision."""

import os

import numpy as np
from onnx import TensorProto, helper, numpy_helper

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


def session(layers, inputs, outputs):
    """`inputs` maps names to (side, channels). All maps are (1, channels, side, side)."""
    shapes = dict(inputs)
    nodes, constants = [], []

    def node(kind, *operands, output=None, **attributes):
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                constants.append(numpy_helper.from_array(np.ascontiguousarray(operand), f"c{len(constants)}"))
            names.append(operand if isinstance(operand, str) else constants[-1].name)
        nodes.append(helper.make_node(kind, names, [output or f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    for layer in layers:
        value, (size, _, before, after) = layer.source, layer.filters.shape
        side, size = shapes[layer.source][0] // layer.stride, size if layer.depthwise is None else 3
        shapes[layer.target] = side, after
        beyond = max((side - 1) * layer.stride + size - layer.margin - shapes[layer.source][0], 0)
        placing = {"strides": [layer.stride] * 2, "pads": [layer.margin, layer.margin, beyond, beyond]}
        if layer.depthwise is not None:
            value = node("Conv", value, layer.depthwise.transpose(2, 0, 1)[:, None], group=before, **placing)
            placing = {}
        value = node("Conv", value, layer.filters.transpose(3, 2, 0, 1), layer.bias, **placing)
        residual, (other_side, channels) = layer.residual, shapes.get(layer.residual, (0, after))
        if channels < after:
            residual = node("Pad", residual, np.array([0, 0, 0, 0, 0, after - channels, 0, 0]))
        if other_side > side:
            residual = node("MaxPool", residual, kernel_shape=[2, 2], strides=[2, 2])
        if other_side >= side:
            value = node("Add", value, residual)
        if layer.slopes is not None:
            value = node("PRelu", value, layer.slopes[:, None, None])
        if 0 < other_side < side:
            value = node("Add", value, node("Resize", residual, "", np.float32([1, 1, 2, 2]), mode="linear"))
        node("Identity", value, output=layer.target)

    given = [helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, c, s, s]) for n, (s, c) in inputs.items()]
    made = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    graph = helper.make_graph(nodes, "reference", given, made, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
