"""The kernel that runs the mesh network, against onnxruntime on the same layers."""

import numpy as np
import pytest

from liveau.vision.convnet import ConvNet, Layer, read_layers
from liveau.vision.mesh import MESH_NETWORK
from tests.references.convnet import session


def assert_same_as_onnxruntime(stages, inputs, random, **options):
    layers = [layer for stage in stages for layer in stage]
    network, reference = ConvNet(stages, inputs), session(layers, inputs, [layer.target for layer in layers], **options)
    for _ in range(2):  # the second run meets what the first left in memory
        given = {name: random.random((side, side, channels), np.float32) for name, (side, channels) in inputs.items()}
        for name, values in given.items():
            network.maps[name][1:-1, 1:-1] = values
        for stage in range(len(stages)):
            network.run(stage)
        expected = reference.run(None, {name: values.transpose(2, 0, 1)[None] for name, values in given.items()})
        for layer, (values,) in zip(layers, expected, strict=True):
            bordered = np.pad(values.transpose(1, 2, 0), [(1, 1), (1, 1), (0, -len(values) % 16)])
            np.testing.assert_allclose(network.maps[layer.target], bordered, atol=2e-5 * np.abs(values).max())


@pytest.mark.parametrize("tuned", [False, True])
def test_every_layer_of_the_mesh_network(tuned):
    stages, description = read_layers(MESH_NETWORK)
    assert_same_as_onnxruntime(stages, description["inputs"], np.random.default_rng(0), tuned=tuned)


@pytest.mark.parametrize("seed", range(8))
def test_random_networks_whose_sizes_fill_no_tile_or_band(seed):
    random = np.random.default_rng(seed)

    def weights(*shape):
        return random.normal(0, 0.3, shape).astype(np.float32)

    side, channels = 4 * int(random.integers(1, 8)), 16 * int(random.integers(1, 3))
    layers = [Layer("in", "0", 2, True, False, weights(3, 3, 3, channels), weights(channels), None, weights(channels))]
    for place, stride in enumerate(random.permutation([1, 1, 2]).tolist(), 1):
        wider = channels + 16 * int(random.integers(2))
        arrays = weights(1, 1, channels, wider), weights(wider), weights(3, 3, channels), weights(wider)
        layers.append(Layer(layers[-1].target, str(place), stride, True, True, *arrays))
        channels = wider
    layers.append(Layer("3", "out", side // 4, False, False, weights(side // 4, side // 4, channels, 21), weights(21)))

    assert_same_as_onnxruntime([layers[:2], layers[2:]], {"in": (side, 3)}, random)
