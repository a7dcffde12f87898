"""Train a region's networks: the encoder and the reader together, through the pooling between them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from liveau.engine.region import (
    HIDDEN_PENALTY,
    HIGHEST_FEATURE,
    LOG_VARIANCE_LIMIT,
    POOL_COUNT,
    SCORE_LIMIT,
    RegionNetwork,
)
from liveau.engine.shape import VIEW_COUNT, ShapeModel, describe
from liveau.records import Flags, Floats32
from liveau.units import SEEN_THRESHOLD
from liveau.vision.appearance import PER_ANCHOR, PER_CELL
from tools.pretrain.batches import Batches, RegionData
from tools.pretrain.corpus import COMPONENTS
from tools.pretrain.examples import Examples, site_components
from tools.pretrain.optimiser import Descent, as_layer, quick_products
from tools.pretrain.regions import MODE_COUNT, RegionPlan, bounds_of

_ENCODER_WIDTHS, _READER_WIDTHS, _PROPOSAL_WIDTH, _SKIN_WIDTH = (128, 64), (160, 96), 15, 128
_VIEW_GAIN = 4.0  # brings the view's spread near the code's
# Noise on the shape code. A sitting's stands for people unlike any subject, and makes the reader lean on the pooled
# neutral face; photos have none to lean on, so they get less.
_PERSON_NOISE, _PHOTO_NOISE, _FRAME_NOISE = 0.25, 0.2, 0.03
_STRANGER = 0.3  # how much of someone else's shape a face gets too
_SITE_NOISE, _SITE_DROPOUT, _SKIN_DROPOUT = 0.8, 0.1, 0.15
_EASY_FRAME_BIAS = 0.25  # the power of the precision by which a frame is weighted
# Active units are few, so a plain fit would read them too low. A rendered level is exact, and counts more than a code.
_ACTIVE_WEIGHT, _CODED_ACTIVE_WEIGHT = 2.0, 1.3
_SIDES_WEIGHT = 1.5  # of the error in left less right
_LEARNING_RATE, _DECAY = 2.5e-3, 0.15


class TrainedSkin(NamedTuple):
    """What a region adds to read appearance."""

    at_anchors: Floats32  # (anchors, COMPONENTS, PER_ANCHOR.appearance)
    at_cells: Floats32
    summariser: Floats32  # from those, the anchors first


class SiteLayer(nn.Module):
    """A small linear map of each site's own. In training, it acts as if its inputs were noisy."""

    def __init__(self, spreads: Floats32, width: int, noise: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(len(spreads), COMPONENTS, width) * 0.5 / COMPONENTS**0.5)
        self._variances = torch.from_numpy((noise / spreads[..., None]) ** 2)

    def forward(self, sites: Tensor) -> Tensor:
        """From (N, sites, COMPONENTS) to (N, sites, width)."""
        sites = sites if torch.is_autocast_enabled("cpu") else sites.float()
        made = (sites.transpose(0, 1).contiguous() @ self.weight).transpose(0, 1)
        if self.training:
            made = torch.addcmul(made, (self.weight**2 * self._variances).sum(1).sqrt(), _quick_noise(made.shape))
        return made


class TrainableSkin(nn.Module):
    """The vision stage's projection of a region's sites, and the engine's layer that sums them up."""

    def __init__(self, plan: RegionPlan, spreads: Floats32) -> None:
        super().__init__()
        self._anchor_count, spreads = len(plan.anchors), spreads[plan.sites]
        self.at_anchors = SiteLayer(spreads[: len(plan.anchors)], PER_ANCHOR.appearance, _SITE_NOISE)
        self.at_cells = SiteLayer(spreads[len(plan.anchors) :], PER_CELL.appearance, _SITE_NOISE)
        size = len(plan.anchors) * PER_ANCHOR.appearance + len(plan.cells) * PER_CELL.appearance
        self.summariser = nn.Linear(size, _SKIN_WIDTH)

    def forward(self, sites: Tensor, open_sites: Tensor) -> Tensor:
        kept = functional.dropout(open_sites.flatten(0, 1).float(), _SITE_DROPOUT, self.training)[..., None]
        sites, count = sites.flatten(0, 1), self._anchor_count
        parts = self.at_anchors(sites[:, :count]) * kept[:, :count], self.at_cells(sites[:, count:]) * kept[:, count:]
        summary = self.summariser(torch.cat([part.flatten(1) for part in parts], 1)).relu()
        return functional.dropout(summary, _SKIN_DROPOUT, self.training).unflatten(0, open_sites.shape[:2])

    def export(self) -> TrainedSkin:
        weights = (layer.weight.detach().numpy().copy() for layer in (self.at_anchors, self.at_cells))
        return TrainedSkin(*weights, as_layer(self.summariser))


class TrainableRegion(nn.Module):
    """liveau.engine.region with gradients, for whole sittings."""

    def __init__(self, input_count: int, feature_count: int, skin: TrainableSkin | None = None) -> None:
        super().__init__()
        self.gains = torch.ones(input_count)
        self.gains[MODE_COUNT : MODE_COUNT + VIEW_COUNT] = _VIEW_GAIN
        self.skin, input_count = skin, input_count + (_SKIN_WIDTH if skin else 0)
        known = input_count + _ENCODER_WIDTHS[1]
        self.encoder_first = nn.Linear(input_count, _ENCODER_WIDTHS[0])
        self.encoder_second = nn.Linear(*_ENCODER_WIDTHS)
        self.proposer = nn.Linear(known, POOL_COUNT * (1 + _PROPOSAL_WIDTH))
        self.reader_first = nn.Linear(known + 2 * POOL_COUNT * _PROPOSAL_WIDTH + 1, _READER_WIDTHS[0])
        self.reader_second = nn.Linear(*_READER_WIDTHS)
        self.reader_last = nn.Linear(_READER_WIDTHS[1], 2 * feature_count)

    def forward(self, data: RegionData, pool_weights: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
        hidden_shares, inputs = data.hidden_shares, data.inputs * self.gains
        if self.skin:
            inputs = torch.cat([inputs, self.skin(data.sites, data.open_sites)], -1)
        known = torch.cat([inputs, self.encoder_second(self.encoder_first(inputs).relu()).relu()], -1)
        proposed = self.proposer(known).unflatten(-1, (POOL_COUNT, -1))
        scores = SCORE_LIMIT * (proposed[..., :1] / SCORE_LIMIT).tanh()
        votes = (1 - hidden_shares.amin(-1) >= SEEN_THRESHOLD) * (-HIDDEN_PENALTY * hidden_shares.mean(-1)).exp()
        own, weights = proposed[..., 1:], scores.exp() * votes[..., None, None]
        sums = (pool_weights @ torch.cat([weights, weights * own], -1).flatten(2)).unflatten(-1, (POOL_COUNT, -1))
        pooled = sums[..., 1:] / (sums[..., :1] + 1e-12)
        joined = torch.cat([known, pooled.flatten(2), (pooled - own).flatten(2), given[..., None]], -1)
        return self.reader_last(self.reader_second(self.reader_first(joined).relu()).relu()).chunk(2, -1)

    def export(self, likeness: Floats32 | None = None) -> RegionNetwork:
        layers = {name: as_layer(getattr(self, name)) for name in RegionNetwork._fields[:-1]}
        for name in ("encoder_first", "proposer", "reader_first"):
            layers[name][: len(self.gains)] *= self.gains.numpy()[:, None]
        no_likeness = np.empty((self.encoder_first.in_features, 0), np.float32)
        return RegionNetwork(**layers, likeness=no_likeness if likeness is None else likeness)


def region_data(plan: RegionPlan, shape: ShapeModel, examples: Examples, *, with_sites: bool) -> RegionData:
    inputs, variances = describe(shape, examples.column("points"), examples.visible)
    count = len(plan.sites) if with_sites else 0
    sites, open_sites = site_components(examples, plan.sites[:count]), examples.visible[:, plan.gates[:count]]
    arrays = inputs, variances.astype(np.float32), sites, open_sites
    data = RegionData._make(torch.from_numpy(np.ascontiguousarray(array)) for array in arrays)
    return data._replace(sites=data.sites.bfloat16())


def train_region(
    plan: RegionPlan, data: RegionData, examples: Examples, chosen: Flags, spreads: Floats32, steps: int, seed: int
) -> TrainableRegion:
    """A network trained on the `chosen` frames. It reads appearance too if `data` has sites."""
    torch.manual_seed(seed)
    batches = Batches([data], examples, chosen, np.random.default_rng(seed), list(plan.evidence))
    skin, strangers = TrainableSkin(plan, spreads) if data.sites.numel() else None, batches.strangers()
    network = TrainableRegion(data.inputs.shape[1], len(plan.features), skin)
    descent, features = Descent(network, steps, _LEARNING_RATE, _DECAY), plan.features
    lefts = torch.tensor([place for place, feature in enumerate(features) if feature.side == "left"])
    for _ in range(steps):
        (drawn,), levels, pool_weights, given, alone, is_real = batches.draw()
        _disturb(drawn.codes, alone[..., None], strangers)
        bounds = torch.from_numpy(bounds_of(levels.numpy(), features))
        with quick_products():
            outputs = network(drawn, pool_weights, given)
        descent.step(_loss(*(output.float() for output in outputs), drawn, bounds, torch.from_numpy(is_real), lefts))
    return network.eval()


def _disturb(codes: Tensor, alone: Tensor, strangers: Tensor) -> None:
    strangeness = torch.where(alone, _PHOTO_NOISE, _PERSON_NOISE) * (0.4 * torch.randn(*codes.shape[:2], 1)).exp()
    stranger = _STRANGER * torch.randn(*codes.shape[:2], 1) * strangers[torch.randint(len(strangers), codes.shape[:2])]
    own = strangeness * _quick_noise(codes.shape) + stranger
    codes += torch.where(alone, own, own[:, :1]) + _FRAME_NOISE * _quick_noise(codes.shape)


def _loss(
    features: Tensor, log_variances: Tensor, data: RegionData, bounds: Tensor, is_real: Tensor, lefts: Tensor
) -> Tensor:
    """`lefts` are the features of left sides, each of which the right side follows."""
    low, high = bounds.unbind(-2)
    # Below 0 and just above 5, a feature is as right as at the scale's end.
    floors, ceilings = torch.where(low > 0, low, -torch.inf), torch.where(high < 5, high, HIGHEST_FEATURE)
    squares = (features - features.detach().clamp(floors, ceilings)) ** 2
    variances = log_variances.clamp(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT).exp() + data.variances + 0.01
    weights = torch.where(low > 0.5, torch.where(is_real[..., None], _CODED_ACTIVE_WEIGHT, _ACTIVE_WEIGHT), 1.0)
    # The variance is learned beside the mean: under a plain likelihood, hard frames would go unfitted.
    fit = weights * squares * (variances.detach() + 0.1) ** -_EASY_FRAME_BIAS
    seen = 1 - data.hidden_shares >= SEEN_THRESHOLD
    each_side = (fit + 0.03 * (squares.detach() / variances + variances.log())) * seen

    true_lead = low[..., lefts] - low[..., lefts + 1]
    lead = features[..., lefts].clamp(min=0) - features[..., lefts + 1].clamp(min=0)
    between = (lead - true_lead) ** 2 * (1 + 2 * (true_lead != 0)) * (seen[..., lefts] & seen[..., lefts + 1])
    return (each_side.sum() + _SIDES_WEIGHT * between.sum()) / each_side.numel()


_NOISE = torch.randn(2**21, generator=torch.Generator().manual_seed(0))


def _quick_noise(shape: torch.Size) -> Tensor:
    """A stretch of stored noise, since drawing it afresh costs as much as the rest of a step."""
    start = int(torch.randint(len(_NOISE) - shape.numel(), ()))
    return _NOISE[start : start + shape.numel()].view(shape)
