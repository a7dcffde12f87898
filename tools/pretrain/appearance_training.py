"""Train the vision stage's network: what is covered, how far the head is turned, where the eyes look, and who it is."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from liveau.records import DESCRIPTOR_SIZE, Flags, Floats, Floats32, Integers
from liveau.vision.appearance import (
    ANCHORS,
    CELL_CHANNELS,
    CELL_COUNT,
    DEGREES,
    GAZE_POINTS,
    PER_ANCHOR,
    PER_CELL,
    TOO_DARK,
    AppearanceNetwork,
)
from tools.faces.rigs import UNITS
from tools.pretrain.corpus import COMPONENTS, SiteBasis
from tools.pretrain.examples import Examples
from tools.pretrain.mean_face import anchor_weights
from tools.pretrain.optimiser import Descent, as_layer, quick_products
from tools.pretrain.region_training import SiteLayer, TrainedSkin
from tools.pretrain.regions import PLANS
from tools.pretrain.sittings import FRAMES_PER_SITTING, Kind

_COUNT = len(ANCHORS)
_EYE_ANCHORS = [ANCHORS.tolist().index(landmark) for landmark in (159, 386)]
_FIRST_EYE_CELL = 16
_BATCH = 256
_PEOPLE_PER_STEP, _SITTINGS_PER_PERSON, _TEMPERATURE = 128, 2, 0.1
_CHANGED_SHARE = 0.6
_SHUT = 3.3  # the level of AU43 from which there is no gaze


class Cover(nn.Module):
    def __init__(self, spreads: Floats32) -> None:
        super().__init__()
        self.at_anchors = SiteLayer(spreads[:_COUNT], PER_ANCHOR.cover, 0.25)
        self.at_cells = SiteLayer(spreads[_COUNT:], PER_CELL.cover, 0.25)
        self.anchor_bias = nn.Parameter(torch.zeros(_COUNT, PER_ANCHOR.cover))
        self.first = nn.Linear(_COUNT * PER_ANCHOR.cover + CELL_COUNT * PER_CELL.cover, 128)
        self.last = nn.Linear(128, _COUNT + 1)
        self.nearby = nn.Parameter(torch.zeros(_COUNT, PER_ANCHOR.cover))

    def forward(self, sites: Tensor) -> tuple[Tensor, Tensor]:
        """Each anchor's logit of being covered, and the head's yaw."""
        anchors = (self.at_anchors(sites[:, :_COUNT]) + self.anchor_bias).relu()
        hidden = self.first(torch.cat([anchors.flatten(1), self.at_cells(sites[:, _COUNT:]).relu().flatten(1)], 1))
        made = self.last(functional.dropout(hidden.relu(), 0.1, self.training))
        return made[:, :-1] + (anchors * self.nearby).sum(2), made[:, -1]


class Descriptor(nn.Module):
    def __init__(self, spreads: Floats32) -> None:
        super().__init__()
        self.at_anchors = SiteLayer(spreads[:_COUNT], PER_ANCHOR.other, 0.4)
        self.last = nn.Linear(_COUNT * PER_ANCHOR.other, DESCRIPTOR_SIZE)

    def forward(self, anchors: Tensor, covered: Tensor) -> Tensor:
        uncovered = functional.dropout(1 - covered, 0.1, self.training)[..., None]
        return functional.normalize(self.last((self.at_anchors(anchors) * uncovered).flatten(1)))


class EyeReader(nn.Module):
    def __init__(self, spreads: Floats32, sample: Tensor) -> None:
        """`sample` is (N, GAZE_POINTS, 3). Their main modes about their centre are scaled to a unit spread."""
        super().__init__()
        centring = torch.kron(torch.eye(len(GAZE_POINTS)) - 1 / len(GAZE_POINTS), torch.eye(3))
        variances, modes = torch.linalg.eigh((sample.flatten(1) @ centring).T.cov())
        self.whitening, self.centre = centring @ modes / (variances + 0.03).sqrt(), sample.flatten(1).mean(0)
        self.at_cells = SiteLayer(spreads[_COUNT + _FIRST_EYE_CELL :], PER_CELL.other, 0.6)
        self.first = nn.Linear((CELL_COUNT - _FIRST_EYE_CELL) * PER_CELL.other + len(self.centre), 128)
        self.second, self.last = nn.Linear(128, 64), nn.Linear(64, 3)

    def forward(self, eye_cells: Tensor, points: Tensor) -> Tensor:
        modes = (points.flatten(1) - self.centre) @ self.whitening
        inputs = torch.cat(
            [self.at_cells(eye_cells).relu().flatten(1), modes + 0.15 * self.training * torch.randn_like(modes)], 1
        )
        return self.last(self.second(self.first(inputs).relu()).relu())

    def first_layer(self) -> Floats32:
        """For all the cells, and the points as they are."""
        layer, count = as_layer(self.first), len(self.centre)
        on_points = self.whitening.numpy() @ layer[-1 - count : -1]
        lips = np.zeros((_FIRST_EYE_CELL * PER_CELL.other, layer.shape[1]), np.float32)
        return np.vstack([lips, layer[: -1 - count], on_points, layer[-1] - self.centre.numpy() @ on_points])


def train_cover(examples: Examples, chosen: Flags, spreads: Floats32, steps: int, seed: int) -> Cover:
    random, network = _seeded(seed), Cover(spreads)
    covered, yaws = (torch.from_numpy(examples.column(name)).float() for name in ("covered", "yaw"))
    lit, is_photo = chosen & (examples.column("brightness") > TOO_DARK), examples.kind == Kind.PHOTO
    any_cover, fitted = (covered > 0).any(1).numpy(), examples.column("fitted")
    # Real sunglasses, fringes and hands are few, and worth more than drawn ones.
    lent, turned = np.isin(examples.kind, (Kind.JOINED, Kind.COVERED)), examples.kind == Kind.PROFILE
    blurred = lit & (examples.kind == Kind.TURNED_PHOTO) & ~any_cover  # a poor camera or clear glasses hide nothing
    groups = (
        (0.22, lit),
        (0.12, blurred),
        (0.22, lit & any_cover),
        (0.16, lit & is_photo),
        (0.04, lit & is_photo & any_cover),
    )
    mixture = _Mixture([*groups, (0.15, lit & lent & any_cover), (0.09, lit & turned & fitted)], random)
    descent = Descent(network, steps, 4e-3, 0.1)
    for _ in range(steps):
        places = mixture.draw()
        with quick_products():
            logits, yaw = (output.float() for output in network(_sites(examples, places, slice(None))))
        truth, turn = covered[places], yaws[places] / DEGREES
        misses = functional.binary_cross_entropy_with_logits(logits, truth.nan_to_num(), reduction="none")
        turn_misses = functional.smooth_l1_loss(yaw, turn.nan_to_num(), reduction="none", beta=0.3)
        descent.step((misses * ~truth.isnan()).mean() + 0.15 * (turn_misses * ~turn.isnan()).mean())
    return network.eval()


def train_descriptor(examples: Examples, chosen: Flags, spreads: Floats32, steps: int, seed: int) -> Descriptor:
    """Each face should be nearest to the same person in another sitting.

    Most people have one picture only, so someone else's change of expression is added to many of the faces.
    """
    random, network = _seeded(seed), Descriptor(spreads)
    covered = torch.from_numpy(examples.column("covered")).float().nan_to_num()
    usable = chosen & ~examples.is_relative & examples.column("fitted") & (covered.mean(1) < 0.5).numpy()
    places = np.flatnonzero(usable & (examples.column("brightness") > 2 * TOO_DARK))
    places = places[np.argsort(examples.subject[places], kind="stable")]
    _, starts, counts = np.unique(examples.subject[places], return_index=True, return_counts=True)
    steady = chosen & examples.clear & examples.clear[::FRAMES_PER_SITTING].repeat(FRAMES_PER_SITTING)
    kinds = {Kind.STILL: 0.5, Kind.SMILES: 0.5}
    changes = _Mixture([(share, steady & (examples.kind == kind)) for kind, share in kinds.items()], random)
    descent, chances = Descent(network, steps, 4e-3, 0.1), np.sqrt(counts) / np.sqrt(counts).sum()
    for _ in range(steps):
        people = random.choice(len(starts), _PEOPLE_PER_STEP, replace=False, p=chances).repeat(_SITTINGS_PER_PERSON)
        drawn = places[starts[people] + random.integers(counts[people])]
        anchors, after = _sites(examples, drawn, slice(_COUNT)), random.permutation(changes.draw())
        before = after - after % FRAMES_PER_SITTING
        change = _sites(examples, after, slice(_COUNT)) - _sites(examples, before, slice(_COUNT))
        anchors += change * (torch.rand(len(drawn), 1, 1) < _CHANGED_SHARE)
        with quick_products():
            descriptors = network(anchors, covered[drawn]).float()
        descent.step(_contrast(descriptors, torch.from_numpy(people)))
    return network.eval()


def train_gaze(examples: Examples, chosen: Flags, spreads: Floats32, steps: int, seed: int) -> EyeReader:
    random = _seeded(seed)
    points = torch.from_numpy(examples.frames["points"].take(GAZE_POINTS, axis=2)).flatten(0, 1)
    bounds, angles = torch.from_numpy(examples.column("gaze")) / DEGREES, torch.from_numpy(examples.column("angle"))
    low, high = torch.from_numpy(examples.column("levels")[..., UNITS.index(43)]).amin(2).unbind(1)
    usable = chosen & examples.visible[:, ANCHORS[_EYE_ANCHORS]].any(1)
    network = EyeReader(spreads, points[usable][::10])
    known, is_photo = usable & ~bounds.isnan().any((1, 2)).numpy(), examples.kind == Kind.PHOTO
    low[known & is_photo] = high[known & is_photo] = 0  # eyes that look far down are often coded AU43
    away = (bounds[:, 0] * bounds[:, 1] > 0).any(1).numpy()
    groups = (0.12, usable), (0.58, known & ~is_photo), (0.2, known & is_photo), (0.1, known & is_photo & away)
    mixture, descent = _Mixture(groups, random), Descent(network, steps, 3e-3, 0.1)
    for _ in range(steps):
        places = mixture.draw()
        up, right, shut = network(_sites(examples, places, slice(_COUNT + _FIRST_EYE_CELL, None)), points[places]).T
        cos, sin = angles[places].cos(), angles[places].sin()
        gaze = torch.stack([cos * up - sin * right, cos * right + sin * up], 1)
        nearest = gaze.detach().clamp(*bounds[places].nan_to_num().unbind(1))
        counts = (high[places] < _SHUT) & torch.from_numpy(known[places])
        misses = functional.smooth_l1_loss(gaze, nearest, reduction="none", beta=0.3).sum(1) * counts
        is_shut = low[places] >= _SHUT
        lids = functional.binary_cross_entropy_with_logits(shut, is_shut.float(), reduction="none")
        descent.step((misses + lids * (is_shut | (high[places] < _SHUT))).mean())
    return network.eval()


@torch.no_grad()
def assemble(
    skins: Sequence[TrainedSkin], cover: Cover, person: Descriptor, eyes: EyeReader, basis: SiteBasis, points: Floats
) -> AppearanceNetwork:
    """One network from the parts. `points` are the mean face's."""
    anchors = np.zeros((_COUNT, COMPONENTS, PER_ANCHOR.appearance), np.float32)
    cells, gaze = (np.zeros((CELL_COUNT, COMPONENTS, width), np.float32) for width in PER_CELL[::2])
    for plan, skin in zip(PLANS, skins, strict=True):
        anchors[plan.sites[: len(plan.anchors)]], cells[plan.cells] = skin.at_anchors, skin.at_cells
    gaze[_FIRST_EYE_CELL:] = eyes.at_cells.weight.numpy()
    anchors = np.dstack([anchors, cover.at_anchors.weight.numpy(), person.at_anchors.weight.numpy()])
    at_anchors = basis.folded(np.arange(_COUNT), anchors)
    at_anchors[:, -1, PER_ANCHOR.appearance : -PER_ANCHOR.other] += cover.anchor_bias.numpy()
    at_cells = basis.folded(_COUNT + np.arange(CELL_COUNT), np.dstack([cells, cover.at_cells.weight.numpy(), gaze]))
    layers = (
        at_anchors,
        at_cells[:, [*range(CELL_CHANNELS), -1]],
        *map(as_layer, (cover.first, cover.last)),
        cover.nearby.numpy(),
        np.pad(anchor_weights(points), [(0, 1), (0, 0)]),
        as_layer(person.last),
        eyes.first_layer(),
        *map(as_layer, (eyes.second, eyes.last)),
    )
    return AppearanceNetwork._make(np.ascontiguousarray(layer, np.float32) for layer in layers)


class _Mixture:
    """Draws batches of frames, with a fixed share from each group."""

    def __init__(self, groups: Sequence[tuple[float, Flags]], random: np.random.Generator) -> None:
        self._groups = [(round(share * _BATCH), np.flatnonzero(members)) for share, members in groups]
        self._random = random

    def draw(self) -> Integers:
        return np.concatenate([places[self._random.integers(len(places), size=n)] for n, places in self._groups])


def _seeded(seed: int) -> np.random.Generator:
    torch.manual_seed(seed)
    return np.random.default_rng(seed)


def _sites(examples: Examples, places: Integers, sites: slice) -> Tensor:
    return torch.from_numpy(examples.frames["sites"][*np.divmod(places, FRAMES_PER_SITTING), sites]).float()


def _contrast(descriptors: Tensor, people: Tensor) -> Tensor:
    """Low when each face is nearer to the same person's other faces than to anyone else's."""
    others = ~torch.eye(len(people), dtype=torch.bool)
    logits = (descriptors @ descriptors.T / _TEMPERATURE).masked_fill(~others, -1e4).log_softmax(1)
    return -logits[(people[:, None] == people) & others].mean()
