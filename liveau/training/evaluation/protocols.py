"""Each paper's experiment: its frames, levels, features, folds and baselines, and what it claims."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from liveau.errors import InputError
from liveau.records import Floats
from liveau.training.choices import FeatureKind, MethodName, ProtocolName
from liveau.training.data.dataset import DataSet, Rows
from liveau.training.evaluation.scores import SIGNIFICANCE, Scores
from liveau.training.metrics import paired_p


class Protocol(NamedTuple):
    methods: tuple[MethodName, ...]  # the first is the paper's own
    features: FeatureKind
    level_count: int
    fewest_active: int  # units in a frame
    rivals: tuple[MethodName, ...]  # that the paper's own method is said to beat
    noise: tuple[int, ...] = ()  # percent

    def select(self, rows: Rows, dataset: DataSet) -> Rows:
        labels = np.minimum(
            rows.labels, [1 if unit in dataset.binary_units else self.level_count - 1 for unit in rows.units]
        )
        if not (chosen := (labels > 0).sum(1) >= self.fewest_active).any():
            raise InputError(f"the protocol uses frames with {self.fewest_active} active AUs, and there are none")
        return replace(rows, labels=labels)[chosen]


PROTOCOLS: dict[ProtocolName, Protocol] = {
    "cor": Protocol(("cor-lit", "cor-ld", "cor-full", "sor", "svm", "mlr", "lt-all"), "points49", 5, 2, ("sor",)),
    "lt": Protocol(
        ("lt-all", "lt-sep", "lt-single", "svm", "svr", "blt"),
        "points66",
        6,
        0,
        ("lt-sep", "lt-single"),
        (10, 20, 50, 80),
    ),
}


def fold_count(protocol: ProtocolName | None, subjects: int) -> int:
    """The LT paper has three subjects to a fold, and so 9 folds for DISFA's 27 and 8 for UNBC-McMaster's 25."""
    return max(round(subjects / 3) if protocol == "lt" else min(subjects, 5), 2)


def verdicts(protocol: Protocol, scores: Scores) -> list[str]:
    """A sentence on each of the paper's claims whose methods were run."""
    own, said = protocol.methods[0], []
    if own not in scores.methods:
        return []
    for rival in protocol.rivals:
        if rival in scores.methods:
            ours, theirs = (scores.by_group("icc", method)[:, -1] for method in (own, rival))
            said.append(f"{own} over {rival}, by mean ICC: {_verdict(ours, theirs)}")
    for kind in "noise", "missing":
        damaged = [condition for condition in scores.conditions if condition.kind == kind]
        if damaged and "svr" in scores.methods:
            kept = []
            for method in own, "svr":
                clean = scores.by_group("r", method)[:, -1]
                mean = np.mean([scores.by_group("r", method, condition)[:, -1] for condition in damaged], axis=0)
                kept.append(mean / np.where(clean > 0, clean, np.nan))
            how = "noise" if kind == "noise" else "missing landmarks (the paper has no such test)"
            said.append(f"{own} degrades more slowly than svr under {how}, by share of r kept: {_verdict(*kept)}")
    return said


def _verdict(ours: Floats, theirs: Floats) -> str:
    known = ~np.isnan(ours - theirs)
    if known.sum() < 2:
        return "too few folds to say"
    p, mine, other = paired_p(ours, theirs), ours[known].mean(), theirs[known].mean()
    outcome = "no clear difference" if p >= SIGNIFICANCE else "holds" if mine > other else "the opposite holds"
    return f"{outcome} ({mine:.3f} against {other:.3f}, p = {p:.2g})"
