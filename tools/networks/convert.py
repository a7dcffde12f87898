"""The three files that liveau runs, from MediaPipe's three networks."""

from tools.networks.layers import LayerFile
from tools.networks.onnx_graph import OnnxGraph
from tools.networks.tflite_graph import TfliteGraph

# Tensors of the attention mesh: the ends of its 24 x 24 and 12 x 12 stages, which the visibility estimator reads.
_MIDDLE_FEATURES, _COARSE_FEATURES = 83, 113
_REFINED_PARTS = ("lips", "left_eye", "right_eye", "left_iris", "right_iris")


def convert_detector(content: bytes) -> bytes:
    source = TfliteGraph(content)
    graph = OnnxGraph(source)
    scores, boxes = sorted(source.outputs.values(), key=lambda tensor: source.shape(tensor)[-1])
    graph.add_output("scores", scores)
    graph.add_output("boxes", boxes)
    return graph.serialise()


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
    file = LayerFile(source)
    file.add_stage({"picture": source.input}, trunk)
    file.add_stage({f"patch {index}": patch for index, patch in enumerate(patches)}, parts)
    windows = [source.producers[source.producers[patch].inputs[1]].options for patch in patches]
    return file.serialise(windows=windows, parts=list(parts))
