"""The kernel that runs the face networks, against onnxruntime on the same layers."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from liveau.compiled.lanes import PACKED_PER_LANE
from liveau.errors import ModelError
from liveau.vision.convnet import GOOGLE_NETWORKS, ConvNet, Layer, read_layers
from tests.references.convnet import session


def errors(stages, inputs, draw):
    """For each layer, the largest and the root-mean-square error, as shares of the spread of its values."""
    layers = [layer for stage in stages for layer in stage]
    targets = [layer.target for layer in layers]
    network, reference = ConvNet(stages, inputs, targets), session(layers, inputs, targets)
    results = set(targets) - {name for layer in layers for name in (layer.source, layer.residual)}
    frugal = ConvNet(stages, inputs, results)  # its other maps overwrite each other
    for _ in range(2):  # the second run meets what the first left in memory
        given = {name: draw(side, channels) for name, (side, channels) in inputs.items()}
        for runner in network, frugal:
            for name, values in given.items():
                runner.maps[name][1:-1, 1:-1] = values
            for stage in range(len(stages)):
                runner.run(stage)
    for name in results:
        np.testing.assert_array_equal(frugal.maps[name], network.maps[name])
    expected = reference.run(None, {name: values.transpose(2, 0, 1)[None] for name, values in given.items()})
    found = []
    for layer, (values,) in zip(layers, expected, strict=True):
        error = network.maps[layer.target] - np.pad(values.transpose(1, 2, 0), [(1, 1), (1, 1), (0, -len(values) % 16)])
        spread = np.sqrt(np.mean(values**2))
        found.append((np.abs(error).max() / spread, np.sqrt(np.sum(error**2) / values.size) / spread))
    return np.array(found).T


def in_single_precision(stages):
    return [[layer._replace(limit=0.0) for layer in stage] for stage in stages]


@pytest.mark.parametrize(
    ("name", "darkest", "rounding"),  # the mesh's inner maps are measured, and a detector only places a first window
    [("mesh", 0, 0.005), ("detector_short_range", -255, 0.03), ("detector_full_range", -255, 0.03)],
)
def test_every_layer_of_the_face_networks(name, darkest, rounding, demo_frames):
    (stages, description), random = read_layers(GOOGLE_NETWORKS / f"{name}.npz"), np.random.default_rng(0)
    stages[0][0] = stages[0][0]._replace(filters=stages[0][0].filters / np.float32(255), limit=255.0)

    def draw(side, channels):
        if channels > 3:
            return random.normal(0, 1, (side, side, channels)).astype(np.float32)
        picture = cv2.resize(demo_frames[random.integers(len(demo_frames))], (side, side))[..., ::-1]
        return np.float32(darkest + (1 - darkest / 255) * picture)

    assert errors(in_single_precision(stages), description["inputs"], draw)[0].max() < 2e-4
    assert errors(stages, description["inputs"], draw)[1].max() < rounding


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_whose_sizes_fill_no_tile_or_band(seed):
    random, layers, widths = np.random.default_rng(seed), [], {"in": 3}

    def add(target, source, outputs, size=1, *, depthwise=False, **fields):
        inputs, widths[target] = widths[source], outputs
        filters = random.normal(0, 1 / (size * inputs**0.5), (size, size, inputs, outputs)).astype(np.float32)
        bias, slopes = random.normal(0, 0.3, (2, outputs)).astype(np.float32)
        if depthwise:
            fields |= {"depthwise": random.normal(0, 0.3, (3, 3, inputs)).astype(np.float32), "limit": 16.0}
        layers.append(Layer(source, target, filters, bias, slopes=slopes, **fields))

    side, narrow = 4 * int(random.integers(1, 8 if seed % 3 else 40)), int(random.integers(1, 70))
    wide = narrow + int(random.integers(70))
    stem_side, stem_margin = [(3, 0), (3, 1), (5, 1), (5, 1)][seed % 4]
    add("stem", "in", narrow, stem_side, stride=2, margin=stem_margin)
    layers[0] = layers[0]._replace(filters=layers[0].filters / np.float32(255), limit=255.0)
    add("once", "stem", narrow, depthwise=True, margin=1, residual="stem")
    add("twice", "once", narrow, depthwise=True, margin=1, residual="once")
    add("same", "twice", wide, depthwise=True, margin=1, residual="twice")
    add("pooled", "same", wide, depthwise=True, stride=2, margin=seed % 2, residual="same")
    add("neck", "pooled", 8, depthwise=True, margin=1)
    add("skipped", "neck", wide, depthwise=True, margin=1, residual="pooled")
    add("enlarged", "stem", wide, residual="skipped")
    add("dense", "skipped", 21, side // 4, stride=side // 4)
    stages, inputs = [layers[:2], layers[2:]], {"in": (side, 3)}

    def draw(side, channels):
        return np.float32(random.integers(0, 256, (side, side, channels)))

    assert errors(in_single_precision(stages), inputs, draw)[0].max() < 1e-4
    assert errors(stages, inputs, draw)[0].max() < 0.01


@pytest.mark.skipif(PACKED_PER_LANE == 1, reason="this processor can run its own kernel only")
@pytest.mark.parametrize("features", ["+avx,+avx2,+fma", "+sse4.1"])
def test_the_kernels_of_other_processors(features, tmp_path):
    """Tiles and packing follow the processor. Without AVX2 they are the same as on ARM."""
    settings = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    files = [
        Path(__file__).parent / name
        for name in ("test_convnet.py", "test_dense.py", "test_series.py", "batch/test_sampling.py")
    ]
    command = [sys.executable, "-m", "pytest", "-q", *files, "-k", "not face_networks and not other_processors"]
    subprocess.run(command, env=os.environ | settings, check=True)


def test_an_image_is_shown_with_its_gain_inside_the_border():
    image = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    layer = Layer("in", "out", np.ones((3, 3, 3, 1), np.float32), np.zeros(1, np.float32), stride=2)
    network = ConvNet([[layer]], {"in": (8, 3)}, ["out"])
    network.show("in", image, 2, -255)
    np.testing.assert_array_equal(network.maps["in"], np.pad(2.0 * image - 255, [(1, 1), (1, 1), (0, 0)]))
    with pytest.raises(ValueError, match="does not fit"):
        network.show("in", image[1:])


@pytest.mark.parametrize("damage", ["missing", "empty", "truncated", "zeroed", "text"])
def test_a_damaged_network_is_named_in_one_line(damage, tmp_path):
    whole, path = (GOOGLE_NETWORKS / "detector_short_range.npz").read_bytes(), tmp_path / "network.npz"
    contents = {
        "empty": b"",
        "truncated": whole[:-999],
        "zeroed": whole[:99999] + bytes(99) + whole[100098:],
        "text": b"hello",
    }
    if damage in contents:
        path.write_bytes(contents[damage])
    with pytest.raises(ModelError, match=r"network\.npz is missing or damaged: install liveau again"):
        read_layers(path)
