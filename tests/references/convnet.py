"""Fused layers taken apart again into ONNX operators, for onnxruntime to run in single precision."""

import os

import numpy as np
from onnx import TensorProto, helper, numpy_helper

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


def session(layers, inputs, outputs, *, tuned=False):
    """`inputs` maps names to (side, channels). All maps are (1, channels, side, side).

    `tuned` writes PReLU and channel padding as convolutions, which stay in onnxruntime's fast, blocked layout.
    """
    nodes, constants = [], []

    def node(kind, *operands, output=None, **attributes):
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                constants.append(numpy_helper.from_array(np.ascontiguousarray(operand), f"c{len(constants)}"))
            names.append(operand if isinstance(operand, str) else constants[-1].name)
        nodes.append(helper.make_node(kind, names, [output or f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def scaled(value, factors):
        return node("Conv", value, np.float32(factors).reshape(-1, 1, 1, 1), group=len(factors))

    for layer in layers:
        value, (_, _, before, after) = layer.source, layer.filters.shape
        placing = {"strides": [layer.stride] * 2, "auto_pad": "SAME_UPPER" if layer.padded else "VALID"}
        if layer.depthwise is not None:
            value = node("Conv", value, layer.depthwise.transpose(2, 0, 1)[:, None], group=before, **placing)
            placing = {}
        value = node("Conv", value, layer.filters.transpose(3, 2, 0, 1), layer.bias, **placing)
        if layer.residual:
            residual = layer.source
            if layer.stride == 2:
                residual = node("MaxPool", residual, kernel_shape=[2, 2], strides=[2, 2])
            if tuned and after == 2 * before:
                residual = node("Concat", residual, scaled(residual, np.zeros(before)), axis=1)
            elif after > before:
                residual = node("Pad", residual, np.array([0, 0, 0, 0, 0, after - before, 0, 0]))
            value = node("Add", value, residual)
        if layer.slopes is not None and tuned:
            value = node("Add", scaled(node("Relu", scaled(value, -np.ones(after))), 1 - layer.slopes), value)
        elif layer.slopes is not None:
            value = node("PRelu", value, layer.slopes[:, None, None])
        node("Identity", value, output=layer.target)

    given = [helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, c, s, s]) for n, (s, c) in inputs.items()]
    made = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    graph = helper.make_graph(nodes, "reference", given, made, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
