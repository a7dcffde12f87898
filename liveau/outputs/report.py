"""A self-contained page with which to check one recording: every frame's values, every event and every gap.

The page holds the numbers, compressed. report.js draws them with uPlot.
"""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from liveau.outputs.events import Event
from liveau.outputs.pages import Html, clock, embedded, figures, link, links, notes, percent, table, tag, write_page
from liveau.outputs.schema import FRAME, TIME, by_face, seen_intensities
from liveau.outputs.summary import FaceSummary, Outcome
from liveau.records import Floats
from liveau.units import EYES_CLOSED, LEVEL_LETTERS, SEEN_THRESHOLD, Unit

_SCRIPT, _UPLOT = Path(__file__).with_name("report.js"), Path(__file__).parents[1] / "vendor" / "uplot"
_HIDDEN = -1  # in place of an intensity
_MOST_FINE_VALUES = 3_000_000  # beyond these, sides are left out and values kept to a tenth, so that the page is small
_SCALE = (
    "Intensities run from 0 to 5. FACS calls the levels A (trace), B (slight), C (marked), D (severe) and E (maximum)."
)
_HOW = (
    "Click a timeline or an event to go to that frame, and step with the arrow keys. "
    "Drag over a stretch, or Ctrl+scroll, to zoom. Drag the time axis, or Shift+scroll, to pan."
)


class Timelines:
    """Gathers each face's seen intensities, in hundredths, as rows stream past."""

    def __init__(self, units: tuple[str, ...]) -> None:
        self.units = units
        self.frames: list[Floats] = []  # number, time, duration
        self.faces: dict[int, list[tuple[Floats, NDArray[np.int16]]]] = {}  # frame numbers, with their values

    def add(self, rows: Floats, durations: Floats) -> None:
        self.frames.append(np.column_stack([rows[:, FRAME], rows[:, TIME], durations]))
        values = np.nan_to_num(100 * seen_intensities(rows, self.units), nan=_HIDDEN).round().astype(np.int16)
        for face, own in by_face(rows):
            self.faces.setdefault(face, []).append((rows[own, FRAME], values[own]))


class Report(NamedTuple):
    outcome: Outcome
    timelines: Timelines
    events: Sequence[Event]
    faces: Sequence[FaceSummary]
    names: Mapping[int, str]  # of the faces whose person is known
    markers: Sequence[tuple[str, float, float]]
    overlay: str  # the way from the page to its picture or video, if there is one
    links: Mapping[str, str]
    about: str


def write_report(path: Path, report: Report) -> None:
    outcome, is_photo = report.outcome, report.outcome.frames == 1
    frames = _frames(report.timelines)
    numbers: dict[str, object] = {"Faces": outcome.face_count}
    if not is_photo:
        numbers = {"Length": clock(frames[-1, 1:].sum() - frames[0, 1]), "Frames": outcome.frames} | numbers
        numbers |= {"Frames lost": percent(outcome.lost), "Occluded": percent(outcome.occluded)}
        numbers["Events"] = len(report.events)
    content = _photo(report) if is_photo else _video(report, frames)
    heading = links(report.links), figures(numbers), notes(outcome.concerns())
    write_page(path, outcome.source, *heading, *content, tag("p", report.about, class_="soft"))


def _name(report: Report, face: int) -> str:
    return f"Face {face}" + (f": {report.names[face]}" if report.names.get(face) else "")


def _photo(report: Report) -> list[Html]:
    parts = [tag("img", src=link(report.overlay), alt="The measured faces", class_="photo")] * report.overlay.endswith(
        ".jpg"
    )
    parts.append(tag("p", _SCALE, class_="soft"))
    for face, ((_, values),) in report.timelines.faces.items():
        rows = [
            (unit.name, unit.description, *_bar(value))
            for unit, value in zip(map(Unit.parse, report.timelines.units), values[0].tolist(), strict=True)
            if not unit.side
        ]
        parts += [tag("h2", _name(report, face)), table(("Unit", "", "Intensity", ""), sorted(rows))]
    return parts


def _bar(hundredths: int) -> tuple[str, Html]:
    if hundredths == _HIDDEN:
        return "hidden", Html()
    return f"{hundredths / 100:.2f}", tag("meter", min=0, max=500, value=hundredths)


def _video(report: Report, frames: Floats) -> list[Html]:
    if report.overlay:
        player = tag("video", src=link(report.overlay), controls="", preload="auto")
    else:
        player = tag("p", "Run liveau annotate with --overlay too, to see each frame here.", class_="soft")
    filters = tag(
        "div",
        tag("label", "Event ", tag("select", id="kind")),
        tag("label", "Face ", tag("select", id="whose")),
        tag("label", "Level ", tag("select", id="least")),
        tag("span", id="count", class_="soft"),
        class_="bar",
    )
    events = table(("Event", "Face", "Onset", "Apex", "Length", "Peak"), (), id="events")
    buttons = {"zoom-in": "Zoom in", "zoom-out": "Zoom out", "whole": "Show all"}
    controls = tag(
        "div",
        tag("select", id="face", aria_label="Face"),
        *(tag("button", name, id=key) for key, name in buttons.items()),
        tag("label", tag("input", type="checkbox", id="sides"), " Left and right"),
        tag("output", id="moment"),
        class_="bar",
    )
    axis = tag("div", tag("span", "Unit"), tag("div", id="axis"), tag("span", "Value"), class_="lanes soft")
    lanes = tag("div", tag("div", id="units"), tag("div", id="plot"), tag("div", id="values"), class_="lanes")
    meanings = {"seen": "intensity", "event": "event", "hidden": "hidden", "absent": "face not found"}
    legend = [part for kind, meaning in meanings.items() for part in (tag("span", " ■ ", class_=kind), meaning)]
    timelines = tag("section", tag("div", controls, tag("div", *legend, class_="soft"), axis, class_="pinned"), lanes)
    packed = json.dumps(_data(report, frames), separators=(",", ":")).replace("<", "\\u003c")
    return [
        tag("p", _HOW, tag("br"), _SCALE, class_="soft"),
        tag("div", tag("aside", player, filters, events), timelines, class_="check"),
        *([tag("h2", "Faces"), _face_table(report)] if report.outcome.face_count else []),
        tag("p", f"A unit is hidden while under {SEEN_THRESHOLD:.0%} of its evidence is visible.", class_="soft"),
        embedded("style", _UPLOT / "uPlot.min.css"),
        tag("script", Html(packed), type="application/json", id="data"),
        Html(f"<!-- uPlot\n{(_UPLOT / 'LICENSE').read_text('utf-8')}-->"),
        embedded("script", _UPLOT / "uPlot.iife.min.js"),
        embedded("script", _SCRIPT),
    ]


def _face_table(report: Report) -> Html:
    rows = (
        (
            _name(report, int(face["face"] or 0)),
            *(clock(face[name] or 0) for name in ("first_time", "last_time")),
            *(percent(face[name]) for name in ("found", "usable")),
            f"{face['width']:.0f} px",
            "" if face["blinks_per_minute"] is None else f"{face['blinks_per_minute']:.1f}",
            "given" if face["neutral_given"] else "learned",
        )
        for face in report.faces
    )
    return table(("Face", "From", "To", "Found", "Wholly seen", "Width", "Blinks a minute", "Neutral face"), rows)


def _frames(timelines: Timelines) -> Floats:
    """Each frame's number, time and duration. Where numbers jump, as over damage, the first one missing is added."""
    rows = np.concatenate(timelines.frames)
    frames = rows[np.diff(rows[:, 0], prepend=-np.inf) != 0]
    frames[:, 1] = np.maximum.accumulate(frames[:, 1])
    jumps = np.flatnonzero(np.diff(frames[:, 0]) > 1)
    steps = frames[jumps + 1] - frames[jumps]
    return np.asarray(np.insert(frames, jumps + 1, frames[jumps] + steps / steps[:, :1], 0))


def _data(report: Report, frames: Floats) -> dict[str, Any]:
    """What report.js reads."""
    timelines, units = report.timelines, list(map(Unit.parse, report.timelines.units))
    fine = sum(values.size for own in timelines.faces.values() for _, values in own) <= _MOST_FINE_VALUES
    step, kept = 1 if fine else 10, [place for place, unit in enumerate(units) if fine or not unit.side]
    faces = []
    for summary in (face for face in report.faces if face["face"] is not None):
        number = int(summary["face"] or 0)
        numbers, values = map(np.concatenate, zip(*timelines.faces[number], strict=True))
        codes = np.where(values == _HIDDEN, _HIDDEN, (values + step // 2) // step)[:, kept]
        faces.append(
            {
                "number": number,
                "name": _name(report, number),
                "places": _packed(np.searchsorted(frames[:, 0], numbers)),
                "values": _packed(codes.T),
                "means": [summary[f"{units[place].name}_mean"] for place in kept],
            }
        )
    names = sorted({event.name for event in report.events})
    listed = [
        (names.index(e.name), e.face, *np.searchsorted(frames[:, 0], (e.first_frame, e.last_frame)),
         np.searchsorted(frames[:, 1], e.apex), round(100 * e.peak), e.level)
        for e in report.events
    ]  # fmt: skip
    edges = np.append(frames[:, 1], frames[-1, 1] + max(frames[-1, 2], 1e-3))
    return {
        "units": [{"name": units[i].name, "words": units[i].description, "whole": units[i].whole.name} for i in kept],
        "step": step / 100,
        "letters": LEVEL_LETTERS,
        "start": edges[0],
        "edges": _packed((1e4 * (edges - edges[0])).round()),
        "numbers": _packed(frames[:, 0]),
        "faces": faces,
        "kinds": [{"name": name, "unit": name if name in timelines.units else EYES_CLOSED} for name in names],
        "events": _packed(np.array(listed, int).T),
        "markers": report.markers,
    }


def _packed(numbers: NDArray[Any]) -> str:
    """Whole numbers as 32-bit differences with the sign in the lowest bit, byte plane by byte plane, deflated."""
    steps = np.diff(numbers.astype("<i4").ravel(), prepend=np.int32(0))
    planes = ((steps << 1) ^ (steps >> 31)).view(np.uint8).reshape(-1, 4).T
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    return base64.b64encode(packer.compress(planes.tobytes()) + packer.flush()).decode()
