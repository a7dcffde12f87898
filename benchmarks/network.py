"""The bare landmark network, which several targets are measured against."""

import numpy as np

from liveau.vision.convnet import read_layers
from liveau.vision.mesh import MESH_NETWORK
from tests.references.convnet import session


def bare_network():
    """A function that runs it once on onnxruntime, on one thread."""
    stages, description = read_layers(MESH_NETWORK)
    inputs, random = description["inputs"], np.random.default_rng(0)
    layers = [layer for stage in stages for layer in stage]
    network = session(layers, inputs, ["mesh", "presence", *description["parts"]])
    given = {name: random.random((1, channels, side, side), np.float32) for name, (side, channels) in inputs.items()}
    binding = network.io_binding()
    for name, values in given.items():
        binding.bind_cpu_input(name, values)
    for output in network.get_outputs():
        binding.bind_output(output.name)
    return lambda *_: network.run_with_iobinding(binding)
