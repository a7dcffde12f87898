"""HTML pages that load nothing from outside: their frame, tables and escaping, and the index of a study."""

import os
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from liveau.outputs.summary import Outcome
from liveau.outputs.table import printable

_STYLE = Path(__file__).with_name("pages.css")
_VOID = {"br", "img", "input", "link", "meta"}  # elements without an end tag


class Html(str):
    """Markup. Any other string is text, and is escaped."""


def text(content: object) -> Html:
    return content if isinstance(content, Html) else Html(escape(printable(str(content))))


def tag(name: str, /, *content: object, **attributes: object) -> Html:
    """An element. An attribute `data_start` is written `data-start`, and `class_` is `class`."""
    listed = "".join(f' {key.rstrip("_").replace("_", "-")}="{text(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{listed}>" + ("" if name in _VOID else f"{''.join(map(text, content))}</{name}>"))


def embedded(name: str, file: Path) -> Html:
    """One of our own scripts or style sheets, within the page."""
    return tag(name, Html(file.read_text("utf-8")))


def link(relative: str) -> str:
    return quote(os.fsencode(relative))


def links(named: Mapping[str, str]) -> Html:
    return tag("nav", *(tag("a", name, href=link(relative)) for name, relative in named.items()))


def table(header: Sequence[object], rows: Iterable[Sequence[object]], **attributes: object) -> Html:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body, **attributes), class_="scroll")


def figures(named: Mapping[str, object]) -> Html:
    """A row of headline numbers."""
    return tag("dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in named.items()))


def notes(lines: Sequence[str]) -> Html:
    return tag("ul", *(tag("li", line) for line in lines), class_="notes") if lines else Html()


def percent(share: float | None) -> str:
    """A share as a percentage, which is never 0% or 100% unless it is exactly that."""
    if share is None:
        return ""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def clock(seconds: float, places: int = 1) -> str:
    minutes, rest = divmod(round(max(seconds, 0), places), 60)
    return f"{minutes:.0f}:{rest:0{2 + bool(places) + places}.{places}f}"


def write_page(path: Path, title: str, *content: Html) -> None:
    head = [tag("meta", charset="utf-8"), tag("meta", name="generator", content="liveau")]
    head += [tag("meta", name="viewport", content="width=device-width,initial-scale=1")]
    head += [tag("link", rel="icon", href="data:,"), tag("title", title), embedded("style", _STYLE)]
    page = tag("html", tag("head", *head), tag("body", tag("main", tag("h1", title), *content)), lang="en")
    path.write_text(f"<!doctype html>\n{page}\n", "utf-8")


def is_page(path: Path) -> bool:
    """Whether `write_page` wrote this file."""
    with path.open("rb") as file:
        return b'<meta name="generator" content="liveau">' in file.read(200)


class Listed(NamedTuple):
    """One input in the index. `report` is the way from the index to its report, if it has one."""

    outcome: Outcome
    cells: Mapping[str, str] = {}  # from the table of people
    report: str = ""
    status: str = "measured"


class Index(NamedTuple):
    listed: Sequence[Listed]
    faults: Sequence[str]  # of folders and other inputs that are no recording
    warnings: Sequence[str]
    left_out: Sequence[Path]
    tables: Mapping[str, str]
    methods: str


def write_index(path: Path, index: Index) -> None:
    """The page that accounts for every input of a study, and points to those that need a look."""
    doubtful = sorted((item for item in index.listed if item.outcome.concerns()), key=lambda i: not i.outcome.fault)
    failed = sum(bool(item.outcome.fault) for item in index.listed) + len(index.faults)
    numbers = {"Recordings": len(index.listed), "Need a look": len(doubtful), "Failed": failed}
    parts = [links(index.tables), figures(numbers | {"Files left out": len(index.left_out)})]
    parts.append(notes([*index.faults, *index.warnings]))
    if doubtful:
        reasons = ((_name(item), "; ".join(item.outcome.concerns())) for item in doubtful)
        parts += [tag("h2", "Need a look"), table(("Recording", "Why"), reasons)]
    titles = list(dict.fromkeys(title for item in index.listed for title in item.cells))
    rows = ((_name(item), *(item.cells.get(title, "") for title in titles), *_numbers(item)) for item in index.listed)
    header = "Recording", *titles, "Status", "Frames", "Faces", "Lost", "Occluded"
    meanings = "Lost: frames without any face. Occluded: frames in which a unit is hidden. A name opens its report."
    parts += [tag("h2", "All recordings"), tag("p", meanings, class_="soft"), table(header, rows)]
    if index.left_out:
        parts += [tag("h2", "Left out"), table(["Neither video nor photo"], ([file] for file in index.left_out))]
    write_page(path, "liveau study", *parts, tag("h2", "Methods"), *(tag("p", p) for p in index.methods.split("\n\n")))


def _name(item: Listed) -> Html:
    return tag("a", item.outcome.source, href=link(item.report)) if item.report else tag("span", item.outcome.source)


def _numbers(item: Listed) -> tuple[object, ...]:
    outcome = item.outcome
    if not outcome.frames:
        return "failed", "", "", "", ""
    return item.status, outcome.frames, outcome.face_count, percent(outcome.lost), percent(outcome.occluded)
