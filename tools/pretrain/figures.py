"""The model card's figures, from the readings of people whom the reading model never saw."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from liveau.records import Floats
from liveau.training.metrics import icc
from liveau.units import SEEN_THRESHOLD, unit_name
from tools.faces.actor import UNITS
from tools.faces.portraits import Person
from tools.faces.repertoire import EXTRA_UNITS, PAPER_UNITS
from tools.pretrain.heads import NINETY_PERCENT
from tools.pretrain.readings import Readings
from tools.pretrain.trials import POSED, RATE

INTENSITY, LEVEL, SD, SEEN = range(4)
MOST_ACTIVE_AT_REST = 0.05
_LEAST_EXTRA_ICC = 0.5
_RESAMPLES = 200
_UPPER, _LOWER = (1, 2, 4, 5, 6, 7, 43), (9, 10, 12, 15, 17, 20, 25, 26)


class Sitter(NamedTuple):
    """`readings` also holds "truth", the events' labels in the place of their intensities."""

    person: Person
    readings: Readings


class Figure(NamedTuple):
    """It meets its target when `low <= value <= high`."""

    name: str
    value: float
    low: float = -np.inf
    high: float = np.inf
    share: bool = False


def pooled(
    sitters: Sequence[Sitter], name: str, row: int, units: Sequence[int] = PAPER_UNITS, start: int = 0
) -> Floats:
    """(frames, units) of everyone who has this trial."""
    columns = [UNITS.index(unit) for unit in units]
    return np.concatenate([s.readings[name][start:, row][:, columns] for s in sitters if name in s.readings])


def having(sitters: Sequence[Sitter], name: str) -> list[Sitter]:
    return [sitter for sitter in sitters if name in sitter.readings]


def iccs(sitters: Sequence[Sitter], name: str = "events", units: Sequence[int] = PAPER_UNITS, start: int = 0) -> Floats:
    return icc(*(pooled(having(sitters, name), trial, INTENSITY, units, start) for trial in ("truth", name)))


def icc_interval(sitters: Sequence[Sitter], units: Sequence[int], summary: Callable[[Floats], Floats]) -> Floats:
    """The 95% interval of a summary of the units' ICCs, from resampling people."""
    random = np.random.default_rng(0)
    draws = (random.integers(len(sitters), size=len(sitters)) for _ in range(_RESAMPLES))
    scores = [summary(iccs([sitters[i] for i in draw], units=units)) for draw in draws]
    return np.asarray(np.percentile(scores, [2.5, 97.5], axis=0))


def active_at_rest(sitters: Sequence[Sitter], units: Sequence[int] = PAPER_UNITS) -> Floats:
    return np.asarray((pooled(sitters, "real_neutral", INTENSITY, units) >= 1).mean(0))


def unseen_share(sitters: Sequence[Sitter], *names: str) -> float:
    return float(np.mean(np.concatenate([pooled(sitters, name, SEEN) for name in names]) < SEEN_THRESHOLD))


def coverage(sitters: Sequence[Sitter], name: str, units: Sequence[int] = PAPER_UNITS) -> float:
    """How often the 90% interval holds the truth, where the estimate is 1 or more."""
    sitters = having(sitters, name)
    estimate, sd = (pooled(sitters, name, row, units) for row in (INTENSITY, SD))
    inside = np.abs(estimate - pooled(sitters, "truth", INTENSITY, units)) <= NINETY_PERCENT * sd
    return float(inside[estimate >= 1].mean())


def passing_extras(sitters: Sequence[Sitter]) -> list[int]:
    scores = zip(EXTRA_UNITS, iccs(sitters, units=EXTRA_UNITS), active_at_rest(sitters, EXTRA_UNITS), strict=True)
    return [unit for unit, score, active in scores if score >= _LEAST_EXTRA_ICC and active <= MOST_ACTIVE_AT_REST]


def rendered_figures(sitters: Sequence[Sitter]) -> list[Figure]:
    whole, settled = iccs(sitters), 5 * RATE
    one_side, turned = iccs(sitters, "one_side").mean(), pooled(sitters, "turning", INTENSITY)
    held = pooled(sitters, "held_smile_live", INTENSITY, [12]).reshape(-1, 60, RATE).mean(2)
    live_loss = iccs(sitters, start=settled).mean() - iccs(sitters, "live", start=settled).mean()
    level_gap = np.abs(pooled(sitters, "events", LEVEL) - pooled(sitters, "events", INTENSITY))
    return [
        Figure("Mean ICC(3,1), people left out", whole.mean(), 0.80),
        Figure(f"Lowest ICC ({unit_name(PAPER_UNITS[whole.argmin()])})", whole.min(), 0.55),
        Figure("Mean ICC, COR alone", iccs(sitters, "cor").mean(), 0.78),
        Figure("Mean ICC, Latent Trees alone", iccs(sitters, "lt").mean(), 0.68),
        Figure("Mean ICC lost in live mode, after 5 s", live_loss, high=0.05),
        Figure("Mean ICC, people and rig left out", iccs(sitters, "unseen_rig").mean(), 0.65),
        Figure(
            "Head turning or looking down: frames with every AU under 1", (turned < 1).all(1).mean(), 0.95, share=True
        ),
        Figure(
            "Smile held 60 s, live: AU12 in the last second over the first, worst person",
            (held[:, -1] / held[:, 0]).min(),
            0.8,
            share=True,
        ),
        *_cover_figures(sitters, "mouth_covered", (12, 25, 26), _UPPER, "upper"),
        *_cover_figures(sitters, "eyes_covered", (1, 2, 4, 5, 7, 43), _LOWER, "lower"),
        Figure(
            "Nothing covered: values with `_seen` under 0.5", unseen_share(sitters, "events"), high=0.02, share=True
        ),
        Figure("The same with clear glasses", unseen_share(sitters, "glasses"), high=0.02, share=True),
        Figure("One side missing: mean ICC lost", whole.mean() - one_side, high=0.08),
        Figure(
            "One side missing: mean ICC gained over mean filling", one_side - iccs(sitters, "one_side_filled").mean(), 0
        ),
        Figure("90% interval holds the truth", coverage(sitters, "events"), 0.85, 0.97, True),
        Figure("The same with one side missing", coverage(sitters, "one_side"), 0.85, 0.97, True),
        Figure("`_level` within 1 of the intensity", (level_gap <= 1).mean(), 0.99, share=True),
    ]


def _cover_figures(
    sitters: Sequence[Sitter], trial: str, hidden: Sequence[int], rest: Sequence[int], part: str
) -> list[Figure]:
    sitters, title = having(sitters, trial), trial.replace("_", " ").capitalize()
    flagged = (pooled(sitters, trial, SEEN, hidden) < SEEN_THRESHOLD).all(1).mean()
    shift = np.abs(pooled(sitters, trial, INTENSITY, rest) - pooled(sitters, "events", INTENSITY, rest)).mean()
    loss = iccs(sitters, units=rest).mean() - iccs(sitters, trial, rest).mean()
    return [
        Figure(
            f"{title}: frames with `_seen` under 0.5 for AU {', '.join(map(str, hidden))}", flagged, 0.9, share=True
        ),
        Figure(f"{title}: mean shift of {part}-face intensities", shift, high=0.1),
        Figure(f"{title}: their mean ICC lost", loss, high=0.05),
        Figure(f"{title}: 90% interval holds the truth", coverage(sitters, trial), 0.85, 0.97, True),
    ]


def photo_figures(sitters: Sequence[Sitter]) -> list[Figure]:
    def auc(among: Sequence[Sitter], resting: str, posed: str, unit: int) -> float:
        scores = [pooled(among, name, INTENSITY, [unit])[:, 0] for name in (resting, posed)]
        return float(roc_auc_score(np.repeat([0, 1], len(among)), np.concatenate(scores)))

    smilers = having(sitters, "real_smile")
    smile = auc(smilers, "real_neutral", "real_smile", 12)
    posed = {
        name: float(np.mean([auc(sitters, "rest", name, unit) for unit in units])) for name, units in POSED.items()
    }
    broad = [sitter for sitter in smilers if sitter.readings["smile_label"][UNITS.index(12)] >= 4]
    return [
        Figure(
            "Real neutral photos: values of 1 or more",
            active_at_rest(sitters).mean(),
            high=MOST_ACTIVE_AT_REST,
            share=True,
        ),
        Figure(
            "Real photos: values with `_seen` under 0.5",
            unseen_share(sitters, "real_neutral", "real_smile"),
            high=0.02,
            share=True,
        ),
        Figure(f"Real smiles against neutral photos ({len(smilers)} people): AUC of AU12", smile, 0.92),
        *(Figure(f"Rendered {name}: AUC", score) for name, score in posed.items()),
        Figure("Mean of those five AUCs", float(np.mean([smile, *posed.values()])), 0.95),
        Figure(
            f"The {len(broad)} broadest real smiles: lowest AU12", pooled(broad, "real_smile", INTENSITY, [12]).min(), 3
        ),
        Figure("All real smiles: mean AU12", pooled(smilers, "real_smile", INTENSITY, [12]).mean()),
    ]


def speech_figures(intensities: dict[str, Floats]) -> list[Figure]:
    """`intensities` by AU name, over all frames of the real speech clips."""
    quiet = np.array([intensities[unit_name(unit)] for unit in PAPER_UNITS if unit not in (25, 26, 43)])
    return [
        Figure("Real speech: frames with AU25 of 1 or more", (intensities["AU25"] >= 1).mean(), 0.15, share=True),
        Figure(
            "Real speech: values of 1 or more, apart from AU25, 26 and 43", (quiet >= 1).mean(), high=0.03, share=True
        ),
    ]
