"""Train the network that says which landmarks are covered, and whose face this is."""

import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from liveau.records import Floats
from liveau.vision.anchors import ANCHOR_CHANNELS, ANCHORS
from liveau.vision.geometry import MeanFace
from tools.pretrain.mean_face import anchor_weights
from tools.pretrain.optimiser import Descent

_COVER_WIDTH, _PERSON_WIDTH, _PER_ANCHOR, _CONTEXT, _DESCRIPTOR = 32, 16, 8, 96, 48
_SITTINGS_PER_STEP, _FRAMES_PER_SITTING = 32, 3
_TEMPERATURE = 0.12


class AppearanceNetwork(nn.Module):
    """One layer shared by all anchors, one of each anchor's own, then layers that see the whole face."""

    def __init__(self, sample: Tensor, mean_points: Floats) -> None:
        super().__init__()
        count = len(ANCHORS)
        self.register_buffer("centre", sample.mean(0))
        self.register_buffer("gain", 1 / (sample - sample.mean(0)).std((0, 1)).clamp(min=1e-3))
        self.register_buffer("spread", torch.from_numpy(anchor_weights(mean_points)))
        self.shared = nn.Linear(ANCHOR_CHANNELS, _COVER_WIDTH + _PERSON_WIDTH, bias=False)
        self.anchor_bias = nn.Parameter(torch.zeros(count, _COVER_WIDTH + _PERSON_WIDTH))
        self.own = nn.Parameter(torch.randn(count, _COVER_WIDTH, _PER_ANCHOR) / _COVER_WIDTH**0.5)
        self.nearby = nn.Linear(_COVER_WIDTH, 1)
        self.context = nn.Sequential(nn.Linear(count * _PER_ANCHOR, _CONTEXT), nn.ReLU(), nn.Linear(_CONTEXT, count))
        self.person = nn.Linear(count * _PERSON_WIDTH, _DESCRIPTOR)

    def at_anchors(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each anchor's logit of being covered, and the descriptor."""
        weights = (self.shared.weight * self.gain).T
        hidden = features @ weights + (self.anchor_bias - self.centre @ weights)
        cover, person = hidden[..., :_COVER_WIDTH].relu(), hidden[..., _COVER_WIDTH:]
        own = (cover.transpose(0, 1) @ self.own).transpose(0, 1).relu()
        logits = self.nearby(cover)[..., 0] + self.context(own.flatten(1))
        person = person * (-logits.detach()).sigmoid()[..., None]
        return logits, functional.normalize(self.person(functional.dropout(person.flatten(1), 0.2, self.training)))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        logits, descriptor = self.at_anchors(features)
        return logits.sigmoid() @ self.spread, descriptor


def train_appearance(
    files: list[tuple[int, Path]], mean_points: Floats, face: MeanFace, steps: int, seed: int, target: Path
) -> None:
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    features, covered, people = _load(files)
    network = AppearanceNetwork(features[::2, 0].float(), mean_points)
    descent = Descent(network, steps, 4e-3, 0.1)
    for _ in range(steps):
        sittings = random.choice(len(features), _SITTINGS_PER_STEP, replace=False).repeat(_FRAMES_PER_SITTING)
        frames = random.integers(features.shape[1], size=len(sittings))
        logits, descriptors = network.at_anchors(features[sittings, frames].float())
        truth = covered[sittings, frames]
        loss = functional.binary_cross_entropy_with_logits(logits, truth)
        descent.step(loss + 0.03 * _contrast(descriptors, people[sittings]))

    with warnings.catch_warnings(action="ignore"):  # the tracing exporter is deprecated, but needs no further package
        names = {"input_names": ["anchors"], "output_names": ["covered", "descriptor"]}
        torch.onnx.export(network.eval(), (features[0, :1].float(),), target, dynamo=False, opset_version=17, **names)
    model = onnx.load(target)
    for output, width in zip(model.graph.output, (len(mean_points), _DESCRIPTOR), strict=True):
        output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, [1, width]))
    onnx.helper.set_model_props(model, {"mean_face": json.dumps([array.round(4).tolist() for array in face])})
    onnx.save(model, target)


def _load(files: list[tuple[int, Path]]) -> tuple[Tensor, Tensor, Tensor]:
    features, covered, people = [], [], []
    for person, file in files:
        with np.load(file) as stored:
            features.append(stored["anchors"])
            stride = len(stored["origin"]) // len(features[-1])
            covered.append(stored["covered"][::stride][..., ANCHORS].astype(np.float32))
        people.append(np.full(len(features[-1]), person))
    return tuple(torch.from_numpy(np.concatenate(arrays)) for arrays in (features, covered, people))


def _contrast(descriptors: Tensor, people: Tensor) -> Tensor:
    """Low when each face is nearer to the same person's other faces than to anyone else's."""
    others = ~torch.eye(len(people), dtype=torch.bool)
    logits = (descriptors @ descriptors.T / _TEMPERATURE).masked_fill(~others, -1e4).log_softmax(1)
    return -logits[(people[:, None] == people) & others].mean()
