"""Scores as tables to read, and as one long CSV table."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from liveau.errors import OutputError
from liveau.files import writing, written_whole
from liveau.records import Floats
from liveau.training.evaluation.conditions import CLEAN
from liveau.training.evaluation.published import Published
from liveau.training.evaluation.scores import SIGNIFICANCE, Scores
from liveau.training.metrics import METRICS
from liveau.training.trainer import Trained

_TITLES = {"icc": "ICC(3,1)", "r": "Pearson r", "mse": "MSE"}
_COLUMNS = "metric", "method", "condition", "unit", "value", "p", "published"

Cells = tuple[str, Sequence[float], Sequence[float]]  # a row's name, values and p-values


def score_tables(scores: Scores, published: Published | None = None, metrics: Sequence[str] = tuple(METRICS)) -> str:
    """A table per metric. A star marks a significant difference from the first method."""
    names, tables = [*scores.units, "mean"], []
    for metric in metrics:
        rows: list[Cells] = []
        for method in scores.methods:
            rows.append((method, list(scores.overall(metric, method)), list(scores.p_values(metric, method))))
            theirs = (published or {}).get((metric, method, str(CLEAN)), {})
            rows += _published_row([theirs.get(name, np.nan) for name in names])
        tables.append(_table(_TITLES[metric], names, rows))
    for kind in dict.fromkeys(condition.kind for condition in scores.conditions if condition != CLEAN):
        conditions = [condition for condition in scores.conditions if condition.kind in (kind, CLEAN.kind)]
        rows = []
        for method in scores.methods:
            values, tests = (
                [find("r", method, c)[-1] for c in conditions] for find in (scores.overall, scores.p_values)
            )
            means = [(published or {}).get(("r", method, str(c)), {}).get("mean", np.nan) for c in conditions]
            rows += [(method, values, tests), *_published_row(means)]
        tables.append(_table(f"Mean r, {kind}", [f"{condition.percent}%" for condition in conditions], rows))
    return "\n\n".join(tables)


def held_out_table(trained: Trained) -> str:
    """ICC for the units that were coded."""
    coded = trained.sums["fused"][0] > 0
    units = tuple(unit for unit, is_coded in zip(trained.model.units, coded, strict=True) if is_coded)
    scores = Scores(units, {(name, CLEAN): sums[:, None, coded] for name, sums in trained.sums.items()}, pooled=True)
    heading = f"On {trained.held_out}, held out from fitting but used for tuning:"
    return f"{heading}\n\n{score_tables(scores, metrics=['icc', 'mse'])}"


def check_score_target(path: Path) -> None:
    """Only an earlier table of scores may be replaced: the labels are a CSV table too."""
    with writing(path):
        if path.exists() and not (path.is_file() and path.read_bytes().startswith(",".join(_COLUMNS).encode())):
            raise OutputError(f"{path} exists and is not a table of liveau's scores: name another file")


def write_scores(path: Path, scores: Scores, published: Published) -> None:
    with written_whole(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([_COLUMNS, *_long_rows(scores, published)])


def _long_rows(scores: Scores, published: Published) -> Iterator[Sequence[str]]:
    for metric in METRICS:
        for method, condition in scores.sums:
            theirs = published.get((metric, method, str(condition)), {})
            found: tuple[Floats, ...] = (
                scores.overall(metric, method, condition),
                scores.p_values(metric, method, condition),
            )
            for unit, *numbers in zip([*scores.units, "mean"], *found, strict=True):
                cells = ("" if np.isnan(number) else f"{number:.6g}" for number in (*numbers, theirs.get(unit, np.nan)))
                yield metric, method, str(condition), unit, *cells


def _published_row(values: list[float]) -> list[Cells]:
    return [] if np.isnan(values).all() else [("  published", values, [np.nan] * len(values))]


def _table(title: str, columns: Sequence[str], rows: Sequence[Cells]) -> str:
    lines = [(title, [f"{column} " for column in columns])]
    for name, values, tests in rows:
        pairs = zip(values, tests, strict=True)
        lines.append(
            (name, [("-" if np.isnan(v) else f"{v:z.2f}") + ("*" if p < SIGNIFICANCE else " ") for v, p in pairs])
        )
    width = max(len(name) for name, _ in lines)
    return "\n".join((name.ljust(width) + "".join(cell.rjust(7) for cell in cells)).rstrip() for name, cells in lines)
