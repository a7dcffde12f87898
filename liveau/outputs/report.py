"""A self-contained page with which to check one recording: timelines, events, and what could not be measured."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.outputs.events import BLINK, EYES_CLOSED, Event
from liveau.outputs.outcome import Outcome
from liveau.outputs.pages import Html, clock, figures, link, percent, table, tag, write_page
from liveau.outputs.schema import TIME, by_face, seen_intensities
from liveau.outputs.summary import FaceSummary
from liveau.records import Flags, Floats
from liveau.units import DESCRIPTIONS, LEVEL_LETTERS

_BINS, _MOST_FACES, _MOST_EVENTS = 600, 16, 500  # so that an hour of a crowd is still a small page
_HEIGHT, _STRIP = 50, 8  # of a plot, ten to a level, and of the events under it
_ABSENT, _HIDDEN = -2.0, -1.0  # below any intensity
_SEEK = Html("""addEventListener("click", ({target, clientX}) => {
  const video = document.querySelector("video"), plot = target.closest("svg"), cell = target.closest("[data-time]");
  const box = plot?.getBoundingClientRect();
  if (plot) video.currentTime = (clientX - box.left) / box.width * video.duration;
  if (cell) video.currentTime = cell.dataset.time;
});""")


class Timelines:
    """Each face's highest seen intensity in each of a fixed number of spans, so that no blink is averaged away."""

    def __init__(self, units: tuple[str, ...], start: float, end: float, frames: int) -> None:
        self.units, self.start, self.span = units, start, max(end - start, 1e-6)
        self.bins = min(_BINS, frames)
        self.faces: dict[int, Floats] = {}

    def add(self, rows: Floats, durations: Floats) -> None:
        intensities = np.nan_to_num(seen_intensities(rows, self.units), nan=_HIDDEN)
        # A frame fills the spans from its own to the next frame's.
        first = (self.place(rows[:, TIME]) + 0.01).astype(int).clip(0, self.bins - 1)
        last = (self.place(rows[:, TIME] + durations) - 0.99).astype(int).clip(first, self.bins - 1)
        for face, own in by_face(rows):
            peaks = self.faces.setdefault(face, np.full((self.bins, len(self.units)), _ABSENT))
            for step in range(int((last - first)[own].max()) + 1):
                np.maximum.at(peaks, np.minimum(first[own] + step, last[own]), intensities[own])

    def place(self, times: Floats) -> Floats:
        return (times - self.start) / self.span * self.bins


class Report(NamedTuple):
    outcome: Outcome
    timelines: Timelines
    events: Sequence[Event]
    overlay: str | None  # the name of the picture or video beside the page
    about: str


def write_report(path: Path, report: Report) -> None:
    outcome, timelines = report.outcome, report.timelines
    faces = {int(face["face"]): face for face in outcome.faces if face["face"] is not None}
    numbers: dict[str, object] = {"Person": outcome.person} if outcome.person else {}
    numbers |= {"Length": clock(timelines.span), "Frames": outcome.frames, "Faces": len(faces)}
    numbers |= {"Frames lost": percent(outcome.lost), "Occluded": percent(outcome.occluded)}
    parts = [figures(numbers | {"Events": len(report.events)})]
    if concerns := outcome.concerns():
        parts.append(tag("ul", *(tag("li", concern) for concern in concerns), class_="notes"))
    if report.overlay and report.overlay.endswith(".mp4"):
        player = tag("video", src=link(report.overlay), controls="", preload="metadata")
        parts += [tag("div", player, class_="player"), tag("script", _SEEK)]
    elif report.overlay:
        parts.append(Html(tag("img", src=link(report.overlay), alt="The measured faces").removesuffix("</img>")))
    shown = sorted(sorted(faces, key=lambda number: -(faces[number]["frames"] or 0))[:_MOST_FACES])
    if len(faces) > 1:
        parts += [tag("h2", "Faces"), _face_table(faces)]
    if len(faces) > len(shown):
        parts.append(tag("p", f"Timelines follow for the {len(shown)} faces that are present longest.", class_="soft"))
    for number in shown:
        events = [event for event in report.events if event.face == number]
        parts += [tag("h2", f"Face {number}"), _legend(faces[number])]
        parts += [_timelines(timelines, number, faces[number], events), _event_table(events, timelines.start)]
    write_page(path, outcome.source, *parts, tag("p", report.about, class_="soft"))


def _face_table(faces: dict[int, FaceSummary]) -> Html:
    rows = (
        (
            number,
            *(clock(face[name] or 0) for name in ("first_time", "last_time")),
            *(percent(face[name]) for name in ("found", "usable")),
            f"{face['width']:.0f} px",
        )
        for number, face in faces.items()
    )
    return table(("Face", "From", "To", "Found", "Usable", "Width"), rows)


def _legend(face: FaceSummary) -> Html:
    neutral = "given" if face["neutral_given"] else "learned from this recording"
    said = f"Found in {percent(face['found'])} of frames, wholly seen in {percent(face['usable'])}."
    meanings = {"seen": "intensity, 0 to 5", "event": "event", "hidden": "occluded", "absent": "not found"}
    keys = [part for kind, meaning in meanings.items() for part in (tag("span", " ■ ", class_=kind), meaning)]
    return tag("p", f"{said} Neutral face: {neutral}.", Html("<br>"), *keys, class_="soft")


def _timelines(timelines: Timelines, number: int, face: FaceSummary, events: list[Event]) -> Html:
    places = 0 if timelines.span > 40 else 1
    ticks = (tag("span", clock(timelines.start + timelines.span * step / 4, places)) for step in range(5))
    rows: list[Sequence[object]] = []
    for unit, peaks in zip(timelines.units, timelines.faces[number].T, strict=True):
        own = [event for event in events if unit == (EYES_CLOSED if event.name == BLINK else event.name)]
        mean, count = face[f"{unit}_mean"], face[f"{unit}_events"]
        name = tag("span", f"{unit} ", tag("span", DESCRIPTIONS.get(unit, ""), class_="soft"))
        counted = "" if count is None else f"{count:.0f}"
        counted += f", blinks: {face['blinks']:.0f}" if unit == EYES_CLOSED and face["blinks"] else ""
        plot = _plot(timelines, unit, peaks, own)
        rows.append((name, plot, "" if mean is None else f"{mean:.2f}", percent(face[f"{unit}_active"]), counted))
    header = ("Unit", tag("div", *ticks, class_="axis"), "Mean", "Active", "Events")
    return tag("div", table(header, rows), class_="timelines")


def _plot(timelines: Timelines, unit: str, peaks: Floats, events: list[Event]) -> Html:
    heights = (peaks.clip(0) * 10).round().astype(int)
    changes = np.flatnonzero(np.diff(heights, prepend=-1))
    area = "".join(f"H{place}V{_HEIGHT - heights[place]}" for place in changes) + f"H{len(peaks)}V{_HEIGHT}z"
    during = np.zeros(len(peaks), bool)
    for event in events:
        start, stop = timelines.place(np.array([event.onset, event.offset])).round().astype(int)
        during[start : max(stop, start + 1)] = True
    shapes = {"absent": _bands(peaks == _ABSENT, 0, _HEIGHT), "hidden": _bands(peaks == _HIDDEN, 0, _HEIGHT)}
    shapes |= {"seen": f"M0 {_HEIGHT}{area}", "event": _bands(during, _HEIGHT + 2, _STRIP - 2)}
    paths = (tag("path", d=shape, class_=kind) for kind, shape in shapes.items() if shape)
    box = f"0 0 {len(peaks)} {_HEIGHT + _STRIP}"
    return tag("svg", *paths, viewBox=box, preserveAspectRatio="none", role="img", aria_label=f"{unit} over time")


def _bands(marked: Flags, top: int, height: int) -> str:
    runs = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    return "".join(f"M{start} {top}H{stop}v{height}H{start}z" for start, stop in runs)


def _event_table(events: list[Event], start: float) -> Html:
    listed = sorted(sorted(events, key=lambda event: -event.peak)[:_MOST_EVENTS], key=lambda event: event.onset)
    rows = (
        (
            f"{event.name} {DESCRIPTIONS.get(event.name, '')}",
            *(tag("span", clock(t, 2), data_time=f"{t - start:.3f}") for t in (event.onset, event.apex, event.offset)),
            f"{event.peak:.1f} {LEVEL_LETTERS[event.level]}",
        )
        for event in listed
    )
    title = f"Events: {len(events)}" + (f", the strongest {len(listed)} listed" if len(listed) < len(events) else "")
    return tag("details", tag("summary", title), table(("Event", "Onset", "Apex", "Offset", "Peak"), rows))
