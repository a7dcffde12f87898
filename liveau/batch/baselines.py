"""Which face is whom, and the baseline that each person's intensities are judged against."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.batch.job import WHOLE, Job
from liveau.batch.tracking import track_piece
from liveau.engine.features import FeatureTransform, Neutral
from liveau.engine.model import Model
from liveau.errors import InputError
from liveau.files import state_of
from liveau.pipeline.calibration import clear_rows, read_neutral
from liveau.pipeline.estimation import Neutrals, seen_together
from liveau.pipeline.tracking import read_track
from liveau.records import Floats, Floats32, Track, join_tracks, likeness, rows_by_face, summed_descriptors
from liveau.sources.footage import Footage, survey
from liveau.sources.people import AtRest
from liveau.vision.identity import SAME_PERSON, are_strangers

ANYONE = "any"  # stands for the `face` of `--neutral`, which goes to whomever it fits
_CLEAR_LEAD = 2.0  # how many times more of the screen a person takes than the next, to be the one who is meant
_PASSING = 0.1  # of the main person's frames; someone who is there for less is not one of a pair
_MOST_RESTING_ROWS = 128


@dataclass(eq=False)
class Baseline:
    """A neutral face: the one that is given `at_rest`, or else one learned from all recordings of the `person`.

    `neutral` is None until it has been read or learned. A study sets `key`, which changes when the baseline does.
    """

    person: str
    at_rest: AtRest | None
    neutral: Neutral | None = None
    key: str = ""

    @property
    def kind(self) -> str:
        return "person" if self.at_rest is None else "given" if self.at_rest.start is None else "stretch"

    @property
    def is_to_be_learned(self) -> bool:
        return self.at_rest is None and self.neutral is None


Baselines = dict[str, Baseline]  # of one recording, by the `face` of its rows of people


def baselines_of(jobs: Iterable[Job]) -> dict[Job, Baselines]:
    """Each recording's baselines. The recordings of one person share the same Baseline object."""
    shared: dict[tuple[str, AtRest | None], Baseline] = {}
    found: dict[Job, Baselines] = {}
    for job in jobs:
        wanted = {row.face: (row.person, row.neutral) for row in job.participants if row.person or row.neutral}
        if job.neutral and not (job.participants and all(row.neutral for row in job.participants)):
            wanted[ANYONE] = "", AtRest(job.neutral)
        found[job] = {face: shared.setdefault(named, Baseline(*named)) for face, named in wanted.items()}
    return found


def linked(baselines: Mapping[Job, Baselines]) -> list[dict[Job, Baselines]]:
    """The groups of recordings that must be tracked before any of them is estimated, as they share a baseline."""
    members: dict[Baseline, list[Job]] = {}
    for job, own in baselines.items():
        for baseline in own.values():
            members.setdefault(baseline, []).extend([job] * baseline.is_to_be_learned)
    groups, placed = [], set[Job]()
    for first in baselines:
        group = [first] * (first not in placed)
        placed.add(first)
        for job in group:  # which grows meanwhile
            for baseline in baselines[job].values():
                others = dict.fromkeys(other for other in members.pop(baseline, ()) if other not in placed)
                group += others
                placed.update(others)
        groups += [{job: baselines[job] for job in group}] * bool(group)
    return groups


@dataclass
class Cast:
    """The faces of a recording: how large each is, where, and whom it looks like."""

    sums: dict[int, Floats] = field(default_factory=dict)  # of 1, the box's centre x and its area, over frames
    looks: dict[int, Floats32] = field(default_factory=dict)
    together: set[tuple[int, ...]] = field(default_factory=set)

    def add(self, track: Track) -> None:
        x, _, width, height = track["box"].T
        measures = np.column_stack([np.ones(len(track)), x + width / 2, width * height])
        for number, places in rows_by_face(track).items():
            self._count(number, measures[places].sum(0), summed_descriptors(track.take(places)))
        self.together |= seen_together(track)

    def merge(self, piece: "Cast", numbers: Mapping[int, int]) -> None:
        """Count in a piece, whose own face numbers stand for these."""
        for own in piece.sums.keys() & numbers.keys():
            self._count(numbers[own], piece.sums[own], piece.looks[own])
        self.together |= {tuple(numbers[own] for own in group if own in numbers) for group in piece.together}

    def _count(self, number: int, sums: Floats, looks: Floats32) -> None:
        self.sums[number], self.looks[number] = self.sums.get(number, 0) + sums, self.looks.get(number, 0) + looks

    def people(self) -> list[list[int]]:
        """The numbers of each person, the most prominent first. Someone who was away for long has several."""
        beside: dict[int, set[int]] = {number: set() for number in self.sums}
        for group in self.together:
            for number in group:
                beside[number].update(group)
        people: list[list[int]] = []
        for number in sorted(self.sums, key=lambda number: -self.sums[number][2]):
            free = (own for own in people if beside[number].isdisjoint(own))
            if same := next((o for o in free if likeness(self.looks[number], self.looks[o[0]]) >= SAME_PERSON), None):
                same.append(number)
            else:
                people.append([number])
        return sorted(people, key=lambda own: -self._total(own)[2])

    def meant_by(self, face: str) -> list[int]:
        """The numbers of the person whom a row of people is about. None at all if that is not clear."""
        people = self.people()
        if face.isdecimal():
            return next((own for own in people if int(face) in own), [])
        if len(people) < 2:
            return people[0] if people and face == WHOLE else []
        frames, xs, areas = np.array([self._total(own) for own in people]).T
        if face == WHOLE:
            return people[0] if areas[0] >= _CLEAR_LEAD * areas[1] else []
        main = np.flatnonzero((_CLEAR_LEAD * areas >= areas[1]) & (frames >= _PASSING * frames[0]))
        left, *others = (people[place] for place in main[np.argsort((xs / frames)[main])])
        if not others or not any(set(left) & set(group) and set(others[-1]) & set(group) for group in self.together):
            return []
        return left if face == "left" else others[-1]

    def _total(self, numbers: Sequence[int]) -> Floats:
        return np.asarray(np.sum([self.sums[number] for number in numbers], 0))


class Seating(NamedTuple):
    """Which face is whose in one recording.

    `roles` gives each face that a row of people is about that row's `face`. `given` are neutral faces, by number.
    """

    roles: dict[int, str]
    given: dict[int, Neutral]
    warnings: list[str]


def seat(job: Job, cast: Cast, learned: Mapping[int, Neutral], baselines: Baselines) -> Seating:
    """Match a recording's faces to its rows of people, and say where they do not match."""
    transform, seating = job.settings().model.transform, Seating({}, {}, [])

    def give(baseline: Baseline, numbers: Iterable[int]) -> list[int]:
        assert baseline.at_rest
        assert baseline.neutral
        candidates = {number: learned[number] for number in numbers if number not in seating.given}
        fitting = _fitted_by(baseline.neutral, candidates, cast, transform)
        seating.given.update(dict.fromkeys(fitting, baseline.neutral))
        if candidates and not fitting:
            seating.warnings.append(
                f"the neutral face {baseline.at_rest.path.name} is someone else's, and was not used"
            )
        return fitting

    for row in job.participants if learned else ():
        numbers = cast.meant_by(row.face)
        if row.neutral:  # where the row names no face, its neutral face tells who is meant
            fitting = give(baselines[row.face], learned if row.face == WHOLE else numbers)
            numbers = fitting if row.face == WHOLE and fitting else numbers
        if not numbers or not seating.roles.keys().isdisjoint(numbers):
            place = "its row" if row.face == WHOLE else f"face {row.face}"
            seating.warnings.extend(
                [f"no face is clearly {row.person} ({place}), so none has that name"] * bool(row.person)
            )
        else:
            seating.roles.update(dict.fromkeys(numbers, row.face))
    if ANYONE in baselines:
        give(baselines[ANYONE], learned)
    named = sum(bool(row.person) for row in job.participants)
    if named and (shown := len(cast.people())) > named:
        advice = "name each in the table of people, with a column face"
        seating.warnings.append(f"it shows {shown} people, and the table names {named}: {advice}")
    return seating


def unlike_the_others(looks: Mapping[Job, Floats32]) -> list[Job]:
    """Of one person's recordings, with the sum of that face's descriptors in each: those that show someone else."""
    units = {job: own / (np.linalg.norm(own) or 1) for job, own in looks.items()}
    total = np.sum(list(units.values()), 0)
    return [job for job, own in units.items() if len(units) > 1 and are_strangers(own, total - own)]


def _fitted_by(given: Neutral, learned: Mapping[int, Neutral], cast: Cast, transform: FeatureTransform) -> list[int]:
    neutrals = Neutrals(transform, given)
    for number, own in learned.items():
        neutrals.learned(number).merge(own)
    for group in cast.together:
        neutrals.seen_together([number for number in group if number in learned])
    return [number for number in learned if neutrals.of(number) is given]


def read_at_rest(job: Job, at_rest: AtRest) -> Neutral:
    """The neutral face that the user gave."""
    model = job.settings().model
    model.check_takes_neutral()
    if at_rest.start is None:
        return _read_file(model, at_rest.path.absolute(), job.options.task, state_of(at_rest.path))
    return model.given_neutral(_stretch(job, at_rest))


@lru_cache(maxsize=4)
def _read_file(model: Model, path: Path, task: Path | None, state: tuple[int, int]) -> Neutral:
    """Read a neutral face's file. It is cached, since one clip may serve many recordings."""
    return model.given_neutral(read_neutral(path, task))


def _stretch(job: Job, at_rest: AtRest) -> Track:
    """One face's rows in a part of a clip. To have the table's numbers, faces are followed from where that begins."""
    path, start, end, face = at_rest.path, at_rest.start or 0.0, at_rest.end or math.inf, at_rest.face
    footage = Footage(path)
    plan = survey(footage, min(job.options.start or 0.0, start) if face.isdecimal() else start, end)
    piece = plan.pieces[0]._replace(end=end, is_last=True)
    tracked = track_piece(replace(job, footage=footage, work=job.work / "at rest"), 0, piece)
    if tracked.fault:
        raise InputError(tracked.fault)
    stride, cast, kept = max(int((end - start) * plan.rate) // _MOST_RESTING_ROWS, 1), Cast(), []
    for block in read_track(tracked.spool):
        if len(within := block.compress((block["time"] >= start) & (block["time"] < end))):
            cast.add(within)
            kept.append(clear_rows(within.compress(within["frame"] % stride == 0)))
    rows, people = join_tracks(kept), cast.people()
    numbers = people[0] if len(people) == 1 else cast.meant_by(face)
    if not len(rows := rows.compress(np.isin(rows["track"], numbers))):
        trouble = "several people: add a column face" if len(people) > 1 and not face else "no clear view of that face"
        raise InputError(f"the neutral stretch of {path}, from {start:g} to {end:g} s, shows {trouble}")
    return rows
