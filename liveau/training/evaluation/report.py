"""Scores as tables to read in a terminal or on a page, and as one long CSV table."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from liveau.errors import OutputError
from liveau.files import writing, written_whole
from liveau.outputs.pages import Html, is_page, notes, table, tag, write_page
from liveau.records import Floats
from liveau.training.evaluation.conditions import CLEAN
from liveau.training.evaluation.published import Published
from liveau.training.evaluation.scores import SIGNIFICANCE, Scores
from liveau.training.metrics import METRICS
from liveau.training.trainer import Trained
from liveau.units import Unit

_TITLES = {"icc": "ICC(3,1)", "r": "Pearson r", "mse": "MSE"}
_MEANINGS = {
    _TITLES["icc"]: "Agreement with the codes: 1 is perfect and 0 is none. A dash means that the codes never vary.",
    _TITLES["r"]: "Correlation with the codes, whatever the scale.",
    _TITLES["mse"]: "The mean squared error, in levels: lower is better.",
}
_COLUMNS = "metric", "method", "condition", "unit", "value", "p", "published"

Cells = tuple[str, Sequence[float], Sequence[float]]  # a row's name, values and p-values


def score_tables(scores: Scores, published: Published | None = None, metrics: Sequence[str] = tuple(METRICS)) -> str:
    """A table per metric. A star marks a significant difference from the first method."""
    return "\n\n".join(_as_text(*own) for own in _tables(scores, published, metrics))


def _tables(
    scores: Scores, published: Published | None, metrics: Sequence[str]
) -> Iterator[tuple[str, Sequence[str], Sequence[Cells]]]:
    """Each table's title, columns and rows."""
    names = [*scores.units, "mean"]
    for metric in metrics:
        rows: list[Cells] = []
        for method in scores.methods:
            rows.append((method, list(scores.overall(metric, method)), list(scores.p_values(metric, method))))
            theirs = (published or {}).get((metric, method, str(CLEAN)), {})
            rows += _published_row([theirs.get(name, np.nan) for name in names])
        yield _TITLES[metric], names, rows
    for kind in dict.fromkeys(condition.kind for condition in scores.conditions if condition != CLEAN):
        conditions = [condition for condition in scores.conditions if condition.kind in (kind, CLEAN.kind)]
        rows = []
        for method in scores.methods:
            values, tests = (
                [find("r", method, c)[-1] for c in conditions] for find in (scores.overall, scores.p_values)
            )
            means = [(published or {}).get(("r", method, str(c)), {}).get("mean", np.nan) for c in conditions]
            rows += [(method, values, tests), *_published_row(means)]
        yield f"Mean r, {kind}", [f"{condition.percent}%" for condition in conditions], rows


def held_out_table(trained: Trained) -> str:
    """ICC for the units that were coded."""
    coded = trained.sums["fused"][0] > 0
    units = tuple(unit for unit, is_coded in zip(trained.model.units, coded, strict=True) if is_coded)
    scores = Scores(units, {(name, CLEAN): sums[:, None, coded] for name, sums in trained.sums.items()}, pooled=True)
    heading = f"On {trained.held_out}, held out from fitting but used for tuning:"
    return f"{heading}\n\n{score_tables(scores, metrics=['icc', 'mse'])}"


def check_score_target(path: Path) -> None:
    """Refuse a path whose file must not be replaced.

    Only an earlier table of scores may be replaced: the labels are a CSV table too.
    """
    with writing(path):
        is_scores = path.is_file() and (is_page(path) or path.read_bytes().startswith(",".join(_COLUMNS).encode()))
        if path.exists() and not is_scores:
            raise OutputError(f"{path} exists and is not a table of liveau's scores: name another file")


def write_scores(path: Path, scores: Scores, published: Published) -> None:
    with written_whole(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([_COLUMNS, *_long_rows(scores, published)])


def write_score_page(
    path: Path, title: str, scores: Scores, published: Published, about: Sequence[str], warnings: Sequence[str]
) -> None:
    """The tables with a row for each unit, so that they fit however many there are."""
    parts = [*(tag("p", line) for line in about), notes(warnings)]
    for name, columns, methods in _tables(scores, published, tuple(METRICS)):
        rows = []
        for place, column in enumerate(columns):
            words = Unit.parse(column).description if column in scores.units else ""
            rows.append([column, words, *(_shown(name, values[place], tests[place]) for _, values, tests in methods)])
        header = "", "", *(method for method, _, _ in methods)
        parts += [tag("h2", name), tag("p", _MEANINGS.get(name, ""), class_="soft"), table(header, rows)]
    with written_whole(path) as partial:
        write_page(partial, title, *parts)


def _shown(title: str, value: float, p: float) -> Html:
    """A score, with a bar if its scale ends at 1."""
    has_bar = title != _TITLES["mse"] and not np.isnan(value)
    return tag("span", *[tag("meter", value=f"{value:.2f}", class_="short")] * has_bar, " ", _number(value, p))


def _number(value: float, p: float) -> str:
    return ("-" if np.isnan(value) else f"{value:z.2f}") + ("*" if p < SIGNIFICANCE else " ")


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


def _as_text(title: str, columns: Sequence[str], rows: Sequence[Cells]) -> str:
    lines = [(title, [f"{column} " for column in columns])]
    lines += [(name, list(map(_number, values, tests))) for name, values, tests in rows]
    first, widths = max(len(name) for name, _ in lines), [max(len(column) + 2, 7) for column in columns]
    return "\n".join((name.ljust(first) + "".join(map(str.rjust, cells, widths))).rstrip() for name, cells in lines)
