"""The fully connected layers' kernel, against NumPy."""

import numpy as np
import pytest

from liveau.compiled import kernel
from liveau.compiled.dense import dense, pack_layers, widest


@kernel
def run(layers, index, given, made, rectify):
    dense(layers, index, given, made, rectify, np.full(widest(layers), np.nan, np.float32))


@pytest.mark.parametrize("inputs", [0, 1, 8, 37])
@pytest.mark.parametrize("width", [1, 15, 16, 30, 64, 65, 96, 170])
def test_a_layer_of_any_size_is_within_the_rounding_of_its_weights(width, inputs):
    random = np.random.default_rng(width)
    sizes = 10 ** random.uniform(-4, 4, inputs + 1)  # inputs on unlike scales lose nothing to each other
    given = np.float32(random.normal(size=inputs) / sizes[:-1])
    layer = np.float32(random.normal(size=(inputs + 1, width)) * np.append(sizes[:-1], 1)[:, None])
    layers = pack_layers([np.ones((4, 3), np.float32), layer, np.zeros((3, 20), np.float32)])
    expected = given.astype(float) @ layer[:-1] + layer[-1]
    rounding = np.abs(given) @ np.abs(layer[:-1]).max(1, initial=0) / 2**16
    for rectify in False, True:
        room = np.full(width + 32, 7, np.float32)
        run(layers, 1, given, room[16:], rectify)
        wanted = np.maximum(expected, 0) if rectify else expected
        np.testing.assert_allclose(room, np.pad(wanted, 16, constant_values=7), atol=rounding + 1e-6)
