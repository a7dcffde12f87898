"""Train a region's encoder and reader together, through the pooling between them."""

import numpy as np
import torch
from torch import Tensor, nn

from liveau.engine.features import Region
from liveau.engine.region import (
    HIDDEN_PENALTY,
    HIGHEST_FEATURE,
    LOG_VARIANCE_LIMIT,
    POOL_COUNT,
    SCORE_LIMIT,
    RegionNetwork,
)
from liveau.engine.shape import VIEW_COUNT, describe
from liveau.records import POINT_COUNT, Flags, Floats, Floats32
from liveau.units import SEEN_THRESHOLD
from tools.pretrain.examples import Examples
from tools.pretrain.optimiser import Descent
from tools.pretrain.pooling import draw_pools
from tools.pretrain.regions import MODE_COUNT, RegionPlan, fit_likeness, fit_shape

_ENCODER_WIDTHS, _READER_WIDTHS, _PROPOSAL_WIDTH = (160, 96), (192, 96), 15
_SITTINGS_PER_STEP = 24
_SHAPE_FACES = 30_000
_VIEW_GAIN = 4.0  # brings the view's spread near the code's
# Noise on the shape code. A sitting's stands for people unlike any portrait, and makes the reader lean on the pooled
# neutral face; photos have none to lean on, so they get less.
_PERSON_NOISE, _PHOTO_NOISE, _FRAME_NOISE = 0.25, 0.2, 0.03
_OTHER_PERSON = 0.4  # how much of someone else's shape a sitting gets too
# A face that never moves is far more often at rest than holding an expression. The corpus has both alike.
_CALM, _CALM_WEIGHT, _HELD_WEIGHT = 0.4, 3.0, 0.6
_EASY_FRAME_BIAS = 0.25  # the power of the precision by which a frame is weighted
_LEARNING_RATE, _DECAY = 3e-3, 0.1


class TrainableRegion(nn.Module):
    """liveau.engine.region with gradients, for whole sittings."""

    def __init__(self, input_count: int, feature_count: int) -> None:
        super().__init__()
        known = input_count + _ENCODER_WIDTHS[1]
        self.encoder_first, self.encoder_second = (
            nn.Linear(input_count, _ENCODER_WIDTHS[0]),
            nn.Linear(*_ENCODER_WIDTHS),
        )
        self.proposer = nn.Linear(known, POOL_COUNT * (1 + _PROPOSAL_WIDTH))
        self.reader_first = nn.Linear(known + 2 * POOL_COUNT * _PROPOSAL_WIDTH + 1, _READER_WIDTHS[0])
        self.reader_second = nn.Linear(*_READER_WIDTHS)
        self.reader_last = nn.Linear(_READER_WIDTHS[1], 2 * feature_count)
        self.gains = torch.ones(input_count)
        self.gains[MODE_COUNT : MODE_COUNT + VIEW_COUNT] = _VIEW_GAIN

    def forward(self, inputs: Tensor, pool_weights: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
        hidden_shares = inputs[..., MODE_COUNT + VIEW_COUNT :]
        inputs = inputs * self.gains
        known = torch.cat([inputs, self.encoder_second(self.encoder_first(inputs).relu()).relu()], -1)
        proposed = self.proposer(known).unflatten(-1, (POOL_COUNT, -1))
        scores = SCORE_LIMIT * (proposed[..., :1] / SCORE_LIMIT).tanh()
        votes = (1 - hidden_shares.amin(-1) >= SEEN_THRESHOLD) * (-HIDDEN_PENALTY * hidden_shares.mean(-1)).exp()
        own, weights = proposed[..., 1:], scores.exp() * votes[..., None, None]
        sums = (pool_weights @ torch.cat([weights, weights * own], -1).flatten(2)).unflatten(-1, (POOL_COUNT, -1))
        pooled = sums[..., 1:] / (sums[..., :1] + 1e-12)
        joined = torch.cat([known, pooled.flatten(2), (pooled - own).flatten(2), given[..., None]], -1)
        return self.reader_last(self.reader_second(self.reader_first(joined).relu()).relu()).chunk(2, -1)

    def export(self, likeness: Floats32) -> RegionNetwork:
        layers = {}
        for name, layer in self.named_children():
            layers[name] = torch.cat([layer.weight.T, layer.bias[None]]).detach().numpy().copy()
        for name in ("encoder_first", "proposer", "reader_first"):
            layers[name][: len(self.gains)] *= self.gains.numpy()[:, None]
        return RegionNetwork(**layers, likeness=likeness)


def train_region(plan: RegionPlan, examples: Examples, mean_points: Floats, steps: int, seed: int) -> Region:
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    low, high = examples.bounds(list(plan.evidence))
    sample = tuple(random.permutation(np.argwhere(examples.clear))[:_SHAPE_FACES].T)
    shape = fit_shape(plan, mean_points, examples.points[sample], low[sample])
    described = describe(shape, examples.points.reshape(-1, POINT_COUNT, 3), examples.visible.reshape(-1, POINT_COUNT))
    inputs, known_variances = (torch.from_numpy(part.astype("f4")).unflatten(0, low.shape[:2]) for part in described)
    seen = 1 - inputs[..., MODE_COUNT + VIEW_COUNT :] >= SEEN_THRESHOLD
    # Below 0 and just above 5, a feature is as right as at the scale's end.
    floors, ceilings = np.where(low > 0, low, -np.inf), np.where(high < 5, high, HIGHEST_FEATURE)
    floors, ceilings = torch.from_numpy(floors), torch.from_numpy(ceilings)

    others, chances = _resting_shapes(inputs, (high.max(2) < _CALM) & examples.clear), _sitting_chances(low).cumsum()

    network = TrainableRegion(shape.input_count, len(plan.evidence))
    descent = Descent(network, steps, _LEARNING_RATE, _DECAY)
    for _ in range(steps):
        batch = np.searchsorted(chances[:-1], random.random(_SITTINGS_PER_STEP))
        pool_weights, given, alone = map(torch.from_numpy, draw_pools(low[batch], seen[batch].all(-1).numpy(), random))
        noisy = inputs[batch]
        strangeness = torch.where(alone, _PHOTO_NOISE, _PERSON_NOISE) * (0.4 * torch.randn(alone.shape)).exp()
        noisy[..., :MODE_COUNT] += strangeness * torch.randn(len(batch), 1, MODE_COUNT)
        other = others[random.integers(len(others), size=len(batch))]
        noisy[..., :MODE_COUNT] += _OTHER_PERSON * torch.randn(len(batch), 1, 1) * other[:, None]
        noisy[..., :MODE_COUNT] += _FRAME_NOISE * torch.randn(*noisy.shape[:2], MODE_COUNT)
        features, log_variances = network(noisy, pool_weights, given.float())
        squares = (features - features.detach().clamp(floors[batch], ceilings[batch])) ** 2
        variances = log_variances.clamp(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT).exp() + known_variances[batch] + 0.01
        # The variance is learned beside the mean: under a plain likelihood, hard frames would go unfitted.
        loss = squares * (variances.detach() + 0.1) ** -_EASY_FRAME_BIAS + 0.03 * (
            squares.detach() / variances + variances.log()
        )
        descent.step((loss * seen[batch]).mean())
    return Region(shape, network.export(fit_likeness(inputs.numpy(), examples.clear)))


def _resting_shapes(inputs: Tensor, calm: Flags) -> Tensor:
    """How each sitting's face at rest differs from the average one."""
    frames = torch.from_numpy(calm)[..., None]
    shapes = ((inputs[..., :MODE_COUNT] * frames).sum(1) / frames.sum(1))[calm.sum(1) > 2]
    return shapes - shapes.mean(0)


def _sitting_chances(labels: Floats32) -> Floats:
    calm, held = np.median(labels.max(2), 1) < _CALM, np.quantile(labels, 0.2, 1).max(1) > 1
    weights = np.where(calm, _CALM_WEIGHT, 1) * np.where(held, _HELD_WEIGHT, 1)
    return weights / weights.sum()
