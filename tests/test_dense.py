"""The fully connected layer's kernel, against NumPy."""

import numpy as np
import pytest

from liveau.compiled import kernel
from liveau.compiled.dense import dense


@kernel
def run(given, layer, made, rectify):
    dense(given, layer, made, rectify, np.empty(len(given), np.int64))


@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize("width", [1, 15, 16, 30, 64, 65, 96, 170])
def test_any_width_with_or_without_a_bias(width, biased):
    random = np.random.default_rng(width)
    given = random.normal(size=37).astype(np.float32) * (random.random(37) < 0.6)
    layer = random.normal(size=(37 + biased, width)).astype(np.float32)
    expected = given @ layer[:37] + biased * layer[-1]
    for rectify in False, True:
        room = np.full(width + 32, 7, np.float32)
        run(given, layer, room[16:-16], rectify)
        wanted = np.maximum(expected, 0) if rectify else expected
        np.testing.assert_allclose(room, np.pad(wanted, 16, constant_values=7), atol=1e-5)
