"""What the report pages share: a frame that loads nothing from outside, tables, and escaping."""

import os
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from liveau.outputs.table import printable

_STYLE = Path(__file__).with_name("report.css")


class Html(str):
    """Markup. Any other string is text, and is escaped."""


def text(content: object) -> Html:
    return content if isinstance(content, Html) else Html(escape(printable(str(content))))


def tag(name: str, *content: object, **attributes: object) -> Html:
    """An attribute `data_start` is written `data-start`, and `class_` is `class`."""
    listed = "".join(f' {key.rstrip("_").replace("_", "-")}="{text(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{listed}>{''.join(map(text, content))}</{name}>")


def link(relative: str) -> str:
    return quote(os.fsencode(relative))


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), class_="scroll")


def figures(named: dict[str, object]) -> Html:
    return tag("dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in named.items()))


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def clock(seconds: float, places: int = 1) -> str:
    minutes, rest = divmod(round(max(seconds, 0), places), 60)
    return f"{minutes:.0f}:{rest:0{2 + bool(places) + places}.{places}f}"


def write_page(path: Path, title: str, *content: Html) -> None:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">'
    head += '<link rel="icon" href="data:,">' + tag("title", title) + tag("style", Html(_STYLE.read_text("utf-8")))
    page = tag("html", tag("head", Html(head)), tag("body", tag("main", tag("h1", title), *content)), lang="en")
    path.write_text(f"<!doctype html>\n{page}\n", "utf-8")
