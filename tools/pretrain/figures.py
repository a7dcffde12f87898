"""The model card's tables, from the readings of people whom the model never saw."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from liveau.records import NO_FACE, Floats, Track
from liveau.training.heads import NINETY_PERCENT
from liveau.training.metrics import icc
from liveau.units import SEEN_THRESHOLD, SIDES, Unit, mirrored_order
from tools.faces.repertoire import PAPER_UNITS
from tools.faces.rigs import UNITS
from tools.pretrain.heads import MODEL_UNITS
from tools.pretrain.readings import Readings
from tools.pretrain.regions import bounds_of
from tools.pretrain.sittings import UPPER_UNITS
from tools.pretrain.subjects import Subject
from tools.pretrain.trials import HELD, HELD_SECONDS, RARE_LEVELS, RARE_UNITS, RATE

INTENSITY, LEVEL, SD, SEEN = range(4)
COMMON_UNITS = 1, 2, 4, 5, 6, 7, 12, 25, 26, 43  # those that everyday pictures show often enough to score
_LOWER_UNITS = tuple(unit for unit in PAPER_UNITS if unit not in UPPER_UNITS)
_WHOLE_UNITS = sorted(unit.number for unit in MODEL_UNITS if not unit.side)
_SIDED_UNITS = [unit.number for unit in MODEL_UNITS if unit.side == "left"]
_AGES = {
    "under 10": ("0-2", "3-9"),
    "10 to 59": ("10-19", "20-29", "30-39", "40-49", "50-59"),
    "60 and over": ("60-69", "70+"),
}
_FEWEST_CODED, _RESAMPLES, _CLEAR_SMILE = 5, 300, 2
_BEGIN, _END = "<!-- figures: written by tools.pretrain -->", "<!-- end of figures -->"


def _of(values: Floats, row: int, numbers: Iterable[int], side: str | None = None) -> Floats:
    return values[:, row][:, [MODEL_UNITS.index(Unit(number, side)) for number in numbers]]


def _lead(values: Floats, numbers: Sequence[int]) -> Floats:
    """Left less right."""
    return np.subtract(*(_of(values, INTENSITY, numbers, side) for side in SIDES))


def _coverage(values: Floats, truth: Floats, numbers: Sequence[int]) -> float:
    """How often the 90% interval holds the truth, where either it or the estimate is 1 or more."""
    estimate = _of(values, INTENSITY, numbers)
    return float(
        (np.abs(estimate - truth) <= NINETY_PERCENT * _of(values, SD, numbers))[np.maximum(estimate, truth) >= 1].mean()
    )


class Pictures(NamedTuple):
    """Coded everyday pictures. A face that was not found reads 0, and is unseen."""

    subjects: list[Subject]
    rows: Track
    values: Floats

    def where(self, chosen: Sequence[bool] | np.ndarray) -> "Pictures":
        places = np.arange(len(self.subjects))[chosen]
        return Pictures([self.subjects[place] for place in places], self.rows[places], self.values[places])

    def codes(self, numbers: Sequence[int]) -> Floats:
        return np.array([subject.codes.levels for subject in self.subjects])[:, list(map(UNITS.index, numbers))]

    def iccs(self, numbers: Sequence[int] = COMMON_UNITS) -> Floats:
        return icc(self.codes(numbers), _of(self.values, INTENSITY, numbers))

    def false_alarms(self, numbers: Sequence[int] = PAPER_UNITS) -> float:
        return float((_of(self.values, INTENSITY, numbers) >= 1)[self.codes(numbers) == 0].mean())

    def unseen(self, numbers: Sequence[int]) -> np.ndarray:
        return _of(self.values, SEEN, numbers) < SEEN_THRESHOLD

    def gaze_auc(self, word: str, axis: int, sign: int) -> float:
        away, ahead = (np.array([name in subject.codes.gaze for subject in self.subjects]) for name in (word, "camera"))
        return float(roc_auc_score(away[away | ahead], sign * np.nan_to_num(self.rows["gaze"][away | ahead, axis])))


class Trials(NamedTuple):
    """Each test puppet's readings, and what was rendered for them."""

    readings: list[Readings]
    truths: list[dict[str, Floats]]

    def having(self, name: str) -> "Trials":
        return Trials(*zip(*((r, t) for r, t in zip(*self, strict=True) if name in r), strict=True))

    def values(self, name: str, start: int = 0) -> Floats:
        return np.concatenate([readings[name][start:] for readings in self.readings if name in readings])

    def read(self, name: str, numbers: Sequence[int], row: int = INTENSITY) -> Floats:
        return _of(self.values(name), row, numbers)

    def truth(self, name: str, script: str = "events", start: int = 0) -> Floats:
        """(frames, 1, units), for those who have the trial `name`."""
        levels = np.concatenate([truth[script][start:] for truth in self.having(name).truths])
        return bounds_of(levels[:, None], MODEL_UNITS)

    def iccs(self, name: str, numbers: Sequence[int] = PAPER_UNITS, start: int = 0) -> Floats:
        return icc(
            *(_of(each, INTENSITY, numbers) for each in (self.truth(name, start=start), self.values(name, start)))
        )


def write_card(path: Path, pictures: Pictures, trials: Trials, speech: Floats, half_blinks: Floats) -> None:
    """Write the figures between the card's two markers."""
    tables = {
        "Everyday pictures": _table(["Measure", "Result"], _picture_figures(pictures)),
        "Real portraits and clips": _table(["Measure", "Result"], _real_figures(trials, speech, half_blinks)),
        "Rendered faces": _table(["Measure", "Result"], _rendered_figures(trials)),
        "When evidence is missing": _missing_evidence(trials),
        "By Action Unit": _by_unit(pictures, trials),
    }
    before, rest = path.read_text(encoding="utf-8").split(_BEGIN)
    sections = [f"### {title}\n\n{table}" for title, table in tables.items()]
    path.write_text("\n\n".join([before + _BEGIN, *sections, _END + rest.split(_END)[1]]), encoding="utf-8")


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def _each(values: Iterable[float], form: str = ".2f") -> str:
    return ", ".join(format(value, form) for value in values)


def _picture_figures(pictures: Pictures) -> Iterable[tuple[str, str]]:
    subjects, random = pictures.subjects, np.random.default_rng(0)
    draws = (pictures.where(random.integers(len(subjects), size=len(subjects))) for _ in range(_RESAMPLES))
    low, high = np.nanpercentile([drawn.iccs().mean() for drawn in draws], [2.5, 97.5])
    title = f"Mean ICC(3,1) over AU {_each(COMMON_UNITS, 'd')}, on {len(subjects)} faces (95% interval)"
    yield title, f"{pictures.iccs().mean():.2f} ({low:.2f} to {high:.2f})"
    kinds = [pictures.where([subject.groups[0] == kind for subject in subjects]) for kind in ("photo", "generated")]
    counts = [len(kind.subjects) for kind in kinds]
    yield (
        f"The same on the {counts[0]} real photos, and the {counts[1]} generated faces",
        _each(k.iccs().mean() for k in kinds),
    )
    yield "Absent units of the papers' 15 that read 1 or more", f"{pictures.false_alarms():.1%}"
    bands = (pictures.where([subject.groups[1] in ages for subject in subjects]) for ages in _AGES.values())
    yield f"The same in real photos, by age: {', '.join(_AGES)}", _each((band.false_alarms() for band in bands), ".1%")
    covered = _coverage(pictures.values, pictures.codes(_WHOLE_UNITS), _WHOLE_UNITS)
    yield "The 90% interval holds the code, where the code or the estimate is 1 or more", f"{covered:.1%}"
    yield "Faces not found", f"{(pictures.rows['track'] == NO_FACE).mean():.1%}"
    for part, unit in ("eyes", 43), ("mouth", 25):
        hidden = pictures.where([part in subject.codes.hidden for subject in subjects]).unseen([unit])
        yield f"Coded as hidden {part}: AU{unit} is unseen", f"{hidden.sum()} of {len(hidden)}"
    clear = pictures.where([not subject.codes.hidden for subject in subjects])
    yield "Nothing coded as hidden: faces with a whole unit unseen", f"{clear.unseen(_WHOLE_UNITS).any(1).mean():.1%}"
    aucs = [pictures.gaze_auc(*direction) for direction in (("left", 1, -1), ("right", 1, 1), ("down", 0, -1))]
    yield "Gaze: AUC of left, right and down against looking at the camera", _each(aucs)


def _real_figures(trials: Trials, speech: Floats, half_blinks: Floats) -> Iterable[tuple[str, str]]:
    neutral, smilers = trials.read("neutral", PAPER_UNITS), trials.having("smile")
    yield f"{len(neutral)} portraits at rest: values of 1 or more", f"{(neutral >= 1).mean():.1%}"
    lost = [(trials.read(name, _WHOLE_UNITS, SEEN) < SEEN_THRESHOLD).mean() for name in ("neutral", "glasses")]
    yield "The same: values that are unseen, without and with clear glasses drawn on", _each(lost, ".1%")
    smile, seen = (trials.read("fingers", [12], row) for row in (INTENSITY, SEEN))
    yield (
        "A real hand laid at a lip corner: AU12 is seen and 1 or more",
        f"{((smile >= 1) & (seen >= SEEN_THRESHOLD)).mean():.1%}",
    )
    resting, smiling, pasted = (smilers.read(name, [12, 6]) for name in ("neutral", "smile", "smiling mouth"))
    auc = roc_auc_score(np.repeat([0, 1], len(smiling)), np.r_[resting[:, 0], smiling[:, 0]])
    yield f"{len(smiling)} smiles against the same people at rest: AUC of AU12", f"{auc:.2f}"
    share = (pasted - resting)[:, 1].sum() / (smiling - resting)[:, 1].sum()
    yield "A smiling mouth under resting eyes: its share of the whole smile's AU6", f"{share:.0%}"
    yield (
        "Whole smiles whose sides differ by over 1",
        f"{(np.abs(_lead(smilers.values('smile'), [12])) > 1).mean():.0%}",
    )
    # The half on the picture's left comes first, and is the person's right.
    halves = (_lead(smilers.values("half smiles"), [12]).reshape(-1, 2) * (-1, 1))[smiling[:, 0] >= _CLEAR_SMILE]
    yield (
        f"Half of a smile of AU12 {_CLEAR_SMILE} or more, on the resting face: that side leads by 1",
        f"{(halves >= 1).sum()} of {halves.size}",
    )
    halves = _lead(half_blinks, [43]).reshape(-1, 2) * (-1, 1)
    yield "Half of a blink, on the open eyes: that side leads by 1", f"{(halves >= 1).sum()} of {halves.size}"
    yield "Speech: frames with AU25 of 1 or more", f"{(_of(speech, INTENSITY, [25]) >= 1).mean():.1%}"
    quiet = _of(speech, INTENSITY, set(PAPER_UNITS) - {25, 26, 43})
    yield "Speech: values of 1 or more, apart from AU25, 26 and 43", f"{(quiet >= 1).mean():.1%}"


def _rendered_figures(trials: Trials) -> Iterable[tuple[str, str]]:
    people, settled = len(trials.having("events").readings), 5 * RATE
    means = [trials.iccs(name).mean() for name in ("events", "smooth")]
    yield f"Mean ICC of the papers' 15 on {people} people, with and without creases", _each(means, ".3f")
    lost = trials.iccs("events", start=settled).mean() - trials.iccs("live", start=settled).mean()
    yield "Mean ICC lost in live mode, after 5 s", f"{lost:.3f}"
    whole, parts = (trials.read(name, PAPER_UNITS) for name in ("events", "segments"))
    yield (
        "Segments of 2 s against the whole clip: mean gap where either is 1 or more",
        f"{np.abs(whole - parts)[np.maximum(whole, parts) >= 1].mean():.2f}",
    )
    for name, levels in HELD.items():
        ends = [
            trials.read(f"held {name}{mode}", levels).reshape(-1, HELD_SECONDS * RATE, len(levels))[:, -RATE:].mean(1)
            for mode in ("", " live")
        ]
        units, lowest = _each(levels, "d"), np.min(ends, 0)
        title = f"A {name} held for {HELD_SECONDS} s, AU {units} at {_each(levels.values(), 'g')}: at its end; lowest"
        yield title, f"{_each(lowest.mean(0), '.1f')}; {_each(lowest.min(0), '.1f')}"
    for name, title in ("rare", "puppets"), ("grafts", "grafts on real faces"):
        read = trials.read(name, RARE_UNITS).reshape(len(trials.readings), -1, len(RARE_UNITS)).mean(0)
        steps = read[1:].reshape(len(RARE_UNITS), len(RARE_LEVELS), -1)
        slopes = [np.polyfit([0, *RARE_LEVELS], [read[0, u], *steps[u, :, u]], 1)[0] for u in range(len(RARE_UNITS))]
        yield (
            f"Photos of {len(trials.readings)} {title}: slope of reading on level, AU {_each(RARE_UNITS, 'd')}",
            _each(slopes),
        )
    yield (
        "Head turning or looking down: frames with every AU under 1",
        f"{(trials.read('turning', PAPER_UNITS) < 1).all(1).mean():.1%}",
    )
    yield from _cover_figures(trials, "mouth_covered", (12, 25, 26), UPPER_UNITS)
    yield from _cover_figures(trials, "eyes_covered", (1, 2, 4, 5, 7, 43), _LOWER_UNITS)
    names = "events", "mouth_covered", "eyes_covered", "one_side"
    held = [_coverage(trials.values(name), _of(trials.truth(name), 0, PAPER_UNITS), PAPER_UNITS) for name in names]
    yield "The 90% interval holds the truth: clear, mouth covered, eyes covered, one side missing", _each(held, ".0%")
    yield (
        "Nothing covered: values that are unseen",
        f"{(trials.read('events', PAPER_UNITS, SEEN) < SEEN_THRESHOLD).mean():.1%}",
    )
    yield (
        "`_level` within 1 of the intensity",
        f"{(np.abs(trials.read('events', PAPER_UNITS, LEVEL) - whole) <= 1).mean():.1%}",
    )
    swapped = trials.values("mirrored")[:, INTENSITY, mirrored_order([unit.name for unit in MODEL_UNITS])]
    gaps = np.abs(swapped - trials.having("mirrored").values("lopsided")[:, INTENSITY])[:, len(_WHOLE_UNITS) :]
    yield "A mirrored clip with its sides swapped back: mean gap", f"{gaps.mean():.2f}"
    errors = np.hypot(
        *(trials.values("gaze") - np.concatenate([truth["gaze"] for truth in trials.having("gaze").truths])).T
    )
    yield (
        "Gaze, with the head within 25 degrees: mean error; frames without one",
        f"{np.nanmean(errors):.1f} degrees; {np.isnan(errors).mean():.0%}",
    )


def _cover_figures(trials: Trials, name: str, hidden: Sequence[int], rest: Sequence[int]) -> Iterable[tuple[str, str]]:
    trials, title = trials.having(name), name.replace("_", " ").capitalize()
    flagged = (trials.read(name, hidden, SEEN) < SEEN_THRESHOLD).all(1).mean()
    yield f"{title}: frames in which AU {_each(hidden, 'd')} are unseen", f"{flagged:.1%}"
    shift = np.abs(trials.read(name, rest) - trials.read("events", rest)).mean()
    lost = trials.iccs("events", rest).mean() - trials.iccs(name, rest).mean()
    yield f"{title}: mean shift of AU {_each(rest, 'd')}, and their mean ICC lost", _each([shift, lost], ".3f")


def _missing_evidence(trials: Trials) -> str:
    titles = {
        "events": "Nothing",
        "points_only": "Appearance",
        "one_side": "One side",
        "mouth_covered": "The mouth",
        "eyes_covered": "The eyes",
    }
    ways = {"": "Fused", " cor": "COR", " lt": "LT", " plain": "Ridge regression"}
    rows = ([title, *(f"{trials.iccs(name + way).mean():.3f}" for way in ways)] for name, title in titles.items())
    return "Mean ICC of the papers' 15 on the rendered clips.\n\n" + _table(["Missing", *ways.values()], rows)


def _by_unit(pictures: Pictures, trials: Trials) -> str:
    coded, real = (pictures.codes(_WHOLE_UNITS) >= 1).sum(0), pictures.iccs(_WHOLE_UNITS)
    creased, smooth = (trials.iccs(name, _WHOLE_UNITS) for name in ("events", "smooth"))
    leads = (_lead(each, _SIDED_UNITS) for each in (trials.truth("lopsided", "lopsided"), trials.values("lopsided")))
    sides = dict(zip(_SIDED_UNITS, icc(*leads), strict=True))
    rows = (
        [
            f"{Unit(number).name} {Unit(number).description}",
            coded[place],
            f"{real[place]:.2f}" if coded[place] >= _FEWEST_CODED else "",
            f"{pictures.false_alarms([number]):.1%}",
            f"{creased[place]:.2f}",
            f"{smooth[place]:.2f}",
            f"{sides[number]:.2f}" if number in sides else "",
        ]
        for place, number in enumerate(_WHOLE_UNITS)
    )
    header = [
        "AU",
        "Pictures coded with it",
        "ICC on pictures",
        "False alarms",
        "ICC rendered",
        "Without creases",
        "ICC of left less right, rendered",
    ]
    return _table(header, rows)
