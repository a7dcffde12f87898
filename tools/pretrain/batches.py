"""What a region's networks see in one step: real and rendered faces, grafts of one on the other, and their pools.

Coded pictures hold almost no AU9, 15, 17, 20 or 24, so a network could learn that real faces never do these. A graft
closes that shortcut: a rendered change, added to a real face's inputs. Coded pictures have no neutral face either, so
they are given one, by taking away the mean effect of their codes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from liveau.engine.shape import VIEW_COUNT
from liveau.records import Flags, Floats32, Integers
from liveau.units import SEEN_THRESHOLD
from tools.faces.rigs import UNITS
from tools.pretrain.examples import Examples
from tools.pretrain.regions import MODE_COUNT
from tools.pretrain.sittings import FRAMES_PER_SITTING, Kind

_AT_REST = 0.4
_REAL = Kind.PHOTO, Kind.TURNED_PHOTO
# Rows of a batch, each of FRAMES_PER_SITTING frames: whole sittings, and as many unrelated photos.
_SITTING_ROWS = {"rendered": 5, "close": 4, "smiles": 2, "real": 3, "graft": 4}
_PHOTO_ROWS = {"rendered": 1, "close": 2, "joined": 2, "real": 6, "graft": 3}
# A whole recording; the first moments; mostly the same expression; a neutral face that the user gave.
_WHOLE, _FEW, _ALIKE, _GIVEN = range(4)
_POOL_SHARES = (0.55, 0.12, 0.11, 0.22)
_FRONTAL = 0.35  # the sine of the head's turn, for a face to take a graft
_RIDGE = 60.0  # frames' worth of shrinkage of a unit's mean effect


class RegionData(NamedTuple):
    """One region of some frames."""

    inputs: Tensor  # (..., I) as shape.describe gives them
    variances: Tensor  # (..., F) from hidden points
    sites: Tensor  # (..., S, components); S is 0 where only shape is read
    open_sites: Tensor  # (..., S): not covered

    @property
    def codes(self) -> Tensor:
        return self.inputs[..., :MODE_COUNT]

    @property
    def view(self) -> Tensor:
        return self.inputs[..., MODE_COUNT : MODE_COUNT + VIEW_COUNT]

    @property
    def hidden_shares(self) -> Tensor:
        return self.inputs[..., MODE_COUNT + VIEW_COUNT :]


class Batch(NamedTuple):
    """Every array begins (rows, frames)."""

    regions: list[RegionData]
    levels: Tensor  # (..., 2, 2, UNITS), as in the corpus
    pool_weights: Tensor  # (..., frames): each frame's weight on every frame of its row
    given: Tensor  # 1 where a frame's pool counts as given by the user
    alone: Tensor  # the frame is a photo, unrelated to the rest of its row
    is_real: Flags  # a coded picture as it was


class Batches:
    def __init__(
        self,
        regions: Sequence[RegionData],
        examples: Examples,
        chosen: Flags,
        random: np.random.Generator,
        units: Sequence[int] = UNITS,
    ) -> None:
        """Draws on the `chosen` frames only. A face is at rest when `units` are."""
        self._regions, self._random, self._units = regions, random, np.isin(UNITS, units)
        self._levels, kind = torch.from_numpy(examples.column("levels")), examples.kind
        at_rest = examples.clear & (self._levels[:, 1].numpy()[..., self._units].max((1, 2)) < _AT_REST)
        real, frontal = chosen & np.isin(kind, _REAL), regions[0].view.norm(dim=1).numpy() < _FRONTAL
        self._sittings = {
            "rendered": examples.sittings(chosen & np.isin(kind, (Kind.MOVING, Kind.STILL))),
            "close": examples.sittings(chosen & (kind == Kind.CLOSE)),
            "joined": examples.sittings(chosen & np.isin(kind, (Kind.JOINED, Kind.COVERED))),
            "smiles": examples.sittings(chosen & (kind == Kind.SMILES)),
            "real": examples.sittings(real),
            "graft": examples.sittings(real & frontal & at_rest),
        }
        # For each frame that can be grafted, the first of its sitting that is at rest; for the others, itself.
        places, resting = np.arange(len(kind)), at_rest.reshape(-1, FRAMES_PER_SITTING)
        usable = chosen & np.isin(kind, (Kind.STILL, Kind.CLOSE)) & resting.any(1).repeat(FRAMES_PER_SITTING)
        first_at_rest = places - places % FRAMES_PER_SITTING + resting.argmax(1).repeat(FRAMES_PER_SITTING)
        self._changes, self._before = examples.sittings(usable), np.where(examples.clear, first_at_rest, places)
        coded = np.flatnonzero(chosen & examples.clear & (kind == Kind.PHOTO))[::3]
        self._effects = [_mean_effects(data, coded, _coded_levels(self._levels[coded])) for data in regions]

    def strangers(self) -> Tensor:
        """How the first region's shape differs between real faces at rest."""
        codes = self._regions[0].codes[self._sittings["graft"][:, 0]]
        return codes - codes.mean(0)

    def draw(self) -> Batch:
        random, sources = self._random, np.array([*_rows(_SITTING_ROWS), *_rows(_PHOTO_ROWS)])
        alone = np.arange(len(sources)) >= sum(_SITTING_ROWS.values())
        places = np.array([self._row(self._sittings[name], lone) for name, lone in zip(sources, alone, strict=True)])
        regions = [RegionData._make(_take(array, places) for array in data) for data in self._regions]
        levels, is_real = _take(self._levels, places), (sources == "real")[:, None].repeat(FRAMES_PER_SITTING, 1)

        grafted = np.flatnonzero(sources == "graft")
        after = np.array([self._row(self._changes, lone) for lone in alone[grafted]])
        before = self._before[after]
        levels[grafted] += _take(self._levels, after) * torch.from_numpy(after != before)[..., None, None, None]

        eased = np.flatnonzero((sources == "real") & ~alone & (random.random(len(sources)) < 0.6))
        is_real[eased] = random.random((len(eased), FRAMES_PER_SITTING)) < 0.5
        taken = torch.from_numpy(~is_real[eased, :, None]) * _coded_levels(levels[eased])
        levels[eased] *= (taken == 0)[:, :, None, None]

        for drawn, data, (on_codes, on_sites) in zip(regions, self._regions, self._effects, strict=True):
            drawn.codes[grafted] += _take(data.codes, after) - _take(data.codes, before)
            drawn.view[grafted] += _take(data.view, after) - _take(data.view, before)
            drawn.sites[grafted] += _take(data.sites, after) - _take(data.sites, before)
            drawn.codes[eased] -= taken @ on_codes
            drawn.sites[eased] -= (taken.bfloat16() @ on_sites).view(*taken.shape[:2], *drawn.sites.shape[2:])

        seen = (regions[0].hidden_shares <= 1 - SEEN_THRESHOLD).all(-1).numpy()
        middles = levels.mean(2).amax(2).numpy()[..., self._units]
        weights, given = map(torch.from_numpy, _draw_pools(middles, seen, alone[:, None, None], random))
        return Batch(regions, levels, weights, given.float(), torch.from_numpy(alone[:, None]), is_real)

    def _row(self, sittings: Integers, unrelated: bool) -> Integers:
        if unrelated:
            return np.asarray(sittings.ravel()[self._random.integers(sittings.size, size=FRAMES_PER_SITTING)])
        return np.asarray(sittings[self._random.integers(len(sittings))])


def _rows(counts: dict[str, int]) -> list[str]:
    return [name for name, count in counts.items() for _ in range(count)]


def _take(array: Tensor, places: Integers) -> Tensor:
    return array.index_select(0, torch.from_numpy(places.ravel())).unflatten(0, places.shape)


def _coded_levels(levels: Tensor) -> Tensor:
    """(..., UNITS): the level of each unit that is surely active in a coded picture, and 0 for the others."""
    low, high = levels[..., 0, :].unbind(-2)
    return (low > 0) * (low + high) / 2


def _mean_effects(data: RegionData, places: Integers, levels: Tensor) -> tuple[Tensor, Tensor]:
    """What one level of each unit does to real faces' shape codes and sites, by ridge regression."""
    causes = torch.cat([levels, data.view[places]], 1)
    causes = causes - causes.mean(0)
    solver = torch.linalg.solve(causes.T @ causes + _RIDGE * torch.eye(causes.shape[1]), causes.T)[: len(UNITS)]
    return solver @ data.codes[places], (solver @ _take(data.sites, places).flatten(1).float()).bfloat16()


def _draw_pools(levels: Floats32, seen: Flags, alone: Flags, random: np.random.Generator) -> tuple[Floats32, Flags]:
    """Which frames each frame's neutral face is pooled from, mixed as users' recordings are, and if it is given."""
    rows, frames, _ = levels.shape
    mode = random.choice(len(_POOL_SHARES), (rows, frames, 1), p=_POOL_SHARES)
    chance, itself = random.random((rows, frames, frames), np.float32), np.eye(frames, dtype=bool)
    durations = np.exp(random.standard_normal((rows, 1, frames), np.float32))
    alike = levels @ levels.transpose(0, 2, 1) > 2
    resting = (levels.max(2) < _AT_REST)[:, None] & seen[:, None] & ~itself
    chosen = resting & (chance < random.random((rows, frames, 1)) + 0.15)
    given = (mode == _GIVEN) & ~alone & chosen.any(2, keepdims=True)
    weights = np.select(
        [given, alone, mode == _FEW, mode == _ALIKE],
        [chosen | (chance < 0.02), itself, itself | (chance < 0.15), np.where(alike | itself, 1, 0.01)],
        durations,
    )
    return weights.astype(np.float32), given[..., 0]
