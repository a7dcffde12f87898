"""The four ONNX files that liveau runs, from MediaPipe's three networks."""

import json

from tools.networks.onnx_graph import OnnxGraph
from tools.networks.tflite_graph import TfliteGraph

# Tensors of the attention mesh: the ends of its 24 x 24 and 12 x 12 stages, which the visibility estimator reads.
_MIDDLE_FEATURES, _COARSE_FEATURES = 83, 113
_REFINED_PARTS = ("lips", "left_eye", "right_eye", "left_iris", "right_iris")


def convert_detector(content: bytes) -> bytes:
    source = TfliteGraph(content)
    graph = OnnxGraph(source)
    graph.add_picture_input("picture")
    scores, boxes = sorted(source.outputs.values(), key=lambda tensor: source.shape(tensor)[-1])
    graph.add_output("scores", scores)
    graph.add_output("boxes", boxes)
    return graph.serialise()


def convert_mesh(content: bytes) -> tuple[bytes, bytes]:
    """The trunk and the refining heads. The custom operators between them are in liveau.vision.attention."""
    source = TfliteGraph(content)
    parts = [source.upstream(source.outputs[f"output_{part}"], "CONV_2D") for part in _REFINED_PARTS]
    patches = [source.upstream(part, "TransformTensorBilinear") for part in parts[:3]]
    windows = [source.producers[source.producers[patch].inputs[1]].options for patch in patches]

    trunk = OnnxGraph(source)
    trunk.add_picture_input("picture")
    trunk.add_output("mesh", source.upstream(source.outputs["output_mesh_identity"], "CONV_2D"))
    trunk.add_output("presence", source.outputs["conv_faceflag"])
    trunk.add_output("fine", source.producers[patches[0]].inputs[0])
    trunk.add_output("middle", _MIDDLE_FEATURES)
    trunk.add_output("coarse", _COARSE_FEATURES)

    heads = OnnxGraph(source)
    heads.add_feature_input("patches", *patches)
    heads.add_output("parts", *parts)
    return trunk.serialise(), heads.serialise({"windows": json.dumps(windows)})
