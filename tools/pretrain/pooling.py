"""Which frames of a sitting the neutral face is pooled from, mixed as users' recordings are."""

import numpy as np

from liveau.records import Flags, Floats32

_AT_REST = 0.4
# A whole recording; the first moments; mostly the same expression; a neutral face that the user gave.
_WHOLE, _FEW, _ALIKE, _GIVEN = range(4)
_SHARES = (0.68, 0.12, 0.07, 0.13)
_PHOTO_SHARE = 0.14


def draw_pools(labels: Floats32, usable: Flags, random: np.random.Generator) -> tuple[Floats32, Flags, Flags]:
    """For `labels` (sittings, frames, units): each frame's weight on every frame, whether those count as given,
    and whether a sitting's frames stand alone, as photos do.
    """
    sittings, frames, _ = labels.shape
    mode = random.choice(len(_SHARES), (sittings, frames, 1), p=_SHARES)
    chance, itself = random.random((sittings, frames, frames), np.float32), np.eye(frames, dtype=bool)
    durations = np.exp(random.standard_normal((sittings, 1, frames), np.float32))
    alike = labels @ labels.transpose(0, 2, 1) > 2
    resting = (labels.max(2) < _AT_REST)[:, None] & usable[:, None] & ~itself
    chosen = resting & (chance < random.random((sittings, frames, 1)) + 0.15)
    alone = random.random((sittings, 1, 1)) < _PHOTO_SHARE
    given = (mode == _GIVEN) & ~alone & chosen.any(2, keepdims=True)
    weights = np.select(
        [given, alone, mode == _FEW, mode == _ALIKE],
        [chosen | (chance < 0.02), itself, itself | (chance < 0.15), np.where(alike | itself, 1, 0.01)],
        durations,
    )
    return weights.astype(np.float32), given[..., 0], alone
