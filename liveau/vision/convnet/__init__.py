"""Run a convolutional network on one core.

`layers` says what a network computes. `layout` works out beforehand where every value and weight lies, and makes a
STEP of each layer. `kernels` carries out those steps, and so has no edge cases.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from liveau.compiled.lanes import VECTOR, aligned
from liveau.records import Image
from liveau.vision.convnet.kernels import STEP, fill, run_steps
from liveau.vision.convnet.layers import GOOGLE_NETWORKS, Layer, read_layers
from liveau.vision.convnet.layout import Table, make_step, place_maps

__all__ = ["GOOGLE_NETWORKS", "ConvNet", "Layer", "read_layers"]


class ConvNet:
    """Runs a convolutional network.

    Fill the inputs among `maps`, `run` a stage, read its outputs there. The next run overwrites them.

    A map is (side + 2, side + 2, channels): it has a border of zeros, which must stay, and spare channels up to a line.
    """

    def __init__(
        self, stages: Sequence[Sequence[Layer]], inputs: Mapping[str, tuple[int, int]], outputs: Collection[str]
    ) -> None:
        """`inputs` gives the side and the channels of each map that no layer makes. `outputs` are kept too."""
        layers, kept = [layer for stage in stages for layer in stage], {*inputs, *outputs}
        maps, size = place_maps(layers, inputs, kept)
        places, weights = Table(), Table()
        self._stages = [
            np.array([make_step(layer, maps, places, weights) for layer in stage], STEP) for stage in stages
        ]
        self._places, self._weights = places.joined(np.int32), weights.joined(np.float32)
        self._memory = aligned(np.zeros(size, np.float32), writeable=True)
        self.maps = {name: maps[name].view(self._memory) for name in kept}

    def show(self, name: str, image: Image, gain: float = 1.0, offset: float = 0.0) -> None:
        """Fill an input with gain * image + offset."""
        target = self.maps[name]
        side, _, channels = target.shape
        if image.shape != (side - 2, side - 2, channels) or (side - 2) * channels < VECTOR:
            raise ValueError(f"an image of shape {image.shape} does not fit the input {name}")
        fill(target, np.ascontiguousarray(image), float(gain), float(offset))

    def run(self, stage: int = 0) -> None:
        run_steps(self._stages[stage], self._places, self._weights, self._memory)
