"""The outputs that a study makes from its store, each with a key that says whether the file on disk is up to date."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple

from liveau.batch.job import MEASURED_WITH, Extras, Options
from liveau.batch.record import Record, suffixed
from liveau.batch.store import OPENFACE_PREFIX, Entry, Rows, digest_of
from liveau.choices import SUFFIXES, TABLE_SUFFIXES
from liveau.files import writing
from liveau.outputs.elan import write_elan
from liveau.outputs.events import event_columns, event_rows
from liveau.outputs.openface import OpenFace
from liveau.outputs.report import Report, Timelines, write_report
from liveau.outputs.schema import Columns, number_columns, table_columns
from liveau.outputs.summary import Epochs, epoch_columns, summary_columns, summary_rows
from liveau.outputs.table import Texts, open_rows, without_inferred
from liveau.records import Floats
from liveau.text import counted
from liveau.units import SEEN_THRESHOLD
from liveau.version import __version__

Kind = Literal["rows", "events", "summary", "epochs"]
_SIDE_SUFFIXES = ".overlay.jpg", ".overlay.mp4", ".report.html", ".eaf", ".new.eaf"
_PART_FRAMES, _PART_RECORDINGS = 20_000, 250  # of a combined table, for one worker to write


class Output(NamedTuple):
    """A file. Each of `parts` writes to the path that it is given, and those files are joined end to end.

    If someone has edited a file that is `editable`, it stays, and a newer version is written beside it.
    """

    path: Path
    key: str
    parts: Sequence[Callable[[Path], None]]
    editable: bool = False


class Shape(NamedTuple):
    """What all rows of a table share. `texts` are the titles of its text columns."""

    kind: Kind
    units: tuple[str, ...]
    texts: tuple[str, ...]
    format: str
    landmarks: bool = False
    inferred: bool = False

    def columns(self) -> Columns:
        if self.kind == "events":
            return event_columns(self.texts)
        if self.kind == "summary":
            return summary_columns(self.units, self.texts)
        if self.kind == "epochs":
            return epoch_columns(self.units, self.texts)
        if self.format.startswith("openface"):
            return OpenFace(self.units, (0, 0), (), spaced=self.format != "openface").columns(self.texts)
        return table_columns(self.units, self.texts, landmarks=self.landmarks)


@dataclass(frozen=True)
class Outputs:
    """Names and describes a study's files. `output` is its one table, or its folder.

    A file that an earlier run wrote is kept up to date, whether or not this run asks for it.
    """

    output: Path
    store: Path
    options: Options
    extras: Extras
    labels: tuple[str, ...] = ("source",)  # the text columns that every table begins with
    has_files: bool = False  # whether any recording is a folder of frames

    @cached_property
    def combined(self) -> bool:
        return self.output.suffix.lower() in TABLE_SUFFIXES

    @cached_property
    def home(self) -> Path:
        return self.output.parent if self.combined else self.output

    @property
    def base(self) -> Path:
        """The base name of the record that lists the files about the whole study."""
        return self.output.with_suffix("") if self.combined else self.output / "summary"

    def of_study(self, name: str) -> Path:
        return suffixed(self.base, f".{name}") if self.combined else self.output / name

    def of_recording(self, entry: Entry, suffix: str) -> Path:
        return suffixed(self.home / entry.base, suffix)

    def table_of(self, entry: Entry) -> Path:
        return self.output if self.combined else self.of_recording(entry, SUFFIXES[self.options.format])

    def overlay_of(self, entry: Entry) -> Path:
        return self.of_recording(entry, ".overlay.jpg" if entry.footage.is_photo else ".overlay.mp4")

    def all_files_of(self, entry: Entry) -> list[Path]:
        tables = [] if self.combined else [kind + suffix for kind in ("", ".events") for suffix in TABLE_SUFFIXES]
        return [self.of_recording(entry, suffix) for suffix in (*_SIDE_SUFFIXES, *tables)]

    def own_outputs(self, entry: Entry, record: Record, has_overlay: bool) -> list[Output]:
        """The files that are about one recording."""
        rows, table, outputs = Rows(self.store, entry), self.table_of(entry), []
        if not self.combined:
            outputs += self._tables(table, [entry], record)
        elan, report = (self.of_recording(entry, suffix) for suffix in (".eaf", ".report.html"))
        if not entry.footage.is_photo and (self.extras.events or record.knows(elan)):
            key = f"{entry.key} {digest_of(entry.path)}"
            outputs.append(Output(elan, key, [partial(_write_elan, rows, elan.parent)], editable=True))
        if self.extras.report or record.knows(report):
            index = self.of_study("index.html")
            beside = {"All recordings": index} if self.home / entry.base != self.base else {}
            beside |= {"Table": table}
            events = self._events_beside(table)
            beside |= {"Events": events} if self.extras.events or record.knows(events) else {}
            links = {name: _way(path, report) for name, path in beside.items()}
            overlay = self.overlay_of(entry).name * has_overlay
            key = f"{entry.key} {digest_of(__version__, _shown(entry), entry.markers, entry.notes, links, overlay)}"
            outputs.append(Output(report, key, [partial(_write_report, rows, overlay, links)]))
        return outputs

    def study_outputs(self, entries: Sequence[Entry], record: Record) -> list[Output]:
        """The files that are about all recordings, but for the index."""
        outputs = self._tables(self.output, entries, record) if self.combined else []
        suffix = SUFFIXES[self.options.format]
        summary, epochs = self.of_study(f"summary{suffix}"), self.of_study(f"epochs{suffix}")
        if self.extras.summary or record.knows(summary):
            outputs.append(self._table(summary, "summary", entries))
        if any(entry.markers for entry in entries) or record.knows(epochs):
            outputs.append(self._table(epochs, "epochs", entries))
        text = methods_of(entries, inferred=self.options.inferred)
        return [*outputs, Output(self.of_study("methods.txt"), digest_of(text), [partial(_write_text, text)], True)]

    def _events_beside(self, table: Path) -> Path:
        return table.with_suffix(f".events{table.suffix.lower()}")

    def _tables(self, table: Path, entries: Sequence[Entry], record: Record) -> list[Output]:
        events = self._events_beside(table)
        wanted = self.extras.events or record.knows(events)
        return [self._table(table, "rows", entries), *([self._table(events, "events", entries)] if wanted else [])]

    def _table(self, path: Path, kind: Kind, entries: Sequence[Entry]) -> Output:
        options, mixed = self.options, len({entry.measured_with for entry in entries}) > 1
        widest_first = sorted({entry.units: None for entry in entries}, key=len, reverse=True)
        units = tuple(dict.fromkeys(unit for own in widest_first for unit in own))
        shape = Shape(kind, units, (*self.labels, *[MEASURED_WITH] * mixed), SUFFIXES[options.format])
        if kind == "rows":
            texts = (*shape.texts, *["file"] * self.has_files)
            if options.openface and len(entries) == 1:  # its readers expect `frame` to come first
                texts = ()
            shape = Shape(kind, units, texts, options.format, options.landmarks, options.inferred)
        facts = [(_shown(entry), entry.markers * (kind == "epochs")) for entry in entries]
        batches = [entries] if options.format == "parquet" else list(_in_batches(entries))
        parts = [
            partial(write_table, shape, [Rows(self.store, entry) for entry in batch], header=not place)
            for place, batch in enumerate(batches)
        ]
        return Output(path, f"{entries[0].key} {digest_of(__version__, shape, facts)}", parts)


def _shown(entry: Entry) -> tuple[object, ...]:
    """All that a recording's rows show."""
    return entry.key, entry.source, entry.cells, entry.pictures


def _way(target: Path, page: Path) -> str:
    return Path(os.path.relpath(target, page.parent)).as_posix()


def _in_batches(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    batch, frames = list[Entry](), 0
    for entry in entries:
        if frames >= _PART_FRAMES or len(batch) == _PART_RECORDINGS:
            yield batch
            batch, frames = [], 0
        batch.append(entry)
        frames += entry.outcome.frames
    yield batch


def join_parts(parts: Sequence[Path]) -> Path:
    """Append the others to the first."""
    with writing(parts[0]), parts[0].open("ab") as joined:
        for path in parts[1:]:
            with path.open("rb") as part:
                shutil.copyfileobj(part, joined)
            path.unlink()
    return parts[0]


def write_table(shape: Shape, recordings: Sequence[Rows], path: Path, *, header: bool = True) -> None:
    columns = shape.columns()
    read = {"rows": _frame_rows, "events": _event_rows, "summary": _summary_rows, "epochs": _epoch_rows}[shape.kind]
    with open_rows(path, columns, header=header) as table:
        for rows in recordings:
            for texts, numbers in read(shape, columns, rows):
                table.write_rows(texts, numbers)


Blocks = Iterator[tuple[Texts, Floats]]


def _frame_rows(shape: Shape, columns: Columns, stored: Rows) -> Blocks:
    labels = stored.entry.labels
    if not shape.format.startswith("openface"):
        for rows, _ in stored.blocks(tuple(columns.numbers)):
            yield labels.of_rows(shape.texts, rows), rows if shape.inferred else without_inferred(rows, shape.units)
        return
    # Without landmarks in the store, the columns that come from them were stored in their place.
    entry, (_, events, held) = stored.entry, stored.findings()
    openface = OpenFace(entry.units, entry.size if all(entry.size) else (1, 1), events, inferred=shape.inferred)
    own, names = table_columns(entry.units, landmarks=True).numbers, openface.columns(()).numbers
    kept = {OPENFACE_PREFIX + name: place for place, name in enumerate(names) if OPENFACE_PREFIX + name in held}
    for rows, _ in stored.blocks((*own, *kept)):
        converted = openface.convert(rows[:, : len(own)])
        converted[:, list(kept.values())] = rows[:, len(own) :]
        yield labels.of_rows(shape.texts, rows), converted


def _event_rows(shape: Shape, columns: Columns, stored: Rows) -> Blocks:
    events, labels = stored.findings()[1], stored.entry.labels
    yield [(*labels.of(shape.texts, event.face), event.name) for event in events], event_rows(events)


def _summary_rows(shape: Shape, columns: Columns, stored: Rows) -> Blocks:
    faces, labels = stored.findings()[0], stored.entry.labels
    yield [labels.of(shape.texts, face["face"]) for face in faces], summary_rows(faces, columns)


def _epoch_rows(shape: Shape, columns: Columns, stored: Rows) -> Blocks:
    if (entry := stored.entry).markers:
        epochs, (faces, events, _) = Epochs(entry.units, entry.markers), stored.findings()
        for block in stored.blocks(tuple(number_columns(entry.units))):
            epochs.add(*block)
        rows = epochs.rows(events, faces)
        texts = [(*entry.labels.of(shape.texts, face["face"]), label) for label, face in rows]
        yield texts, summary_rows([face for _, face in rows], columns)


def _write_elan(rows: Rows, home: Path, path: Path) -> None:
    entry = rows.entry
    with writing(path):
        video = entry.footage.path if entry.footage.is_video else None
        write_elan(path, rows.findings()[1], video, home, entry.measured_with, entry.offset)


def _write_report(rows: Rows, overlay: str, links: dict[str, str], path: Path) -> None:
    entry, (faces, events, _) = rows.entry, rows.findings()
    timelines = Timelines(entry.units)
    for block in rows.blocks(tuple(number_columns(entry.units))):
        timelines.add(*block)
    names = {face: entry.labels.of(("person",), face)[0] for face in entry.roles}
    found = entry.reported(), timelines, events, faces, names, entry.markers
    with writing(path):
        write_report(path, Report(*found, overlay, links, entry.measured_with))


def _write_text(text: str, path: Path) -> None:
    with writing(path):
        path.write_text(f"{text}\n", "utf-8")


_METHODS = {"fused": "Copula Ordinal Regression and Latent Trees, fused", "cor": "Copula Ordinal Regression"}
_METHODS["lt"] = "Latent Trees"
_LANDMARKERS = {
    "onnx": "landmarks from MediaPipe's face mesh network, run by liveau",
    "mediapipe": "landmarks from MediaPipe's Face Landmarker",
}
_BASELINES = {
    "person": "one neutral face per person, learned from that person's recordings",
    "stretch": "the person's face during a stated stretch at rest",
    "given": "a photo, clip or profile of the person at rest",
    "recording": "a neutral face learned from the recording itself",
}


def methods_of(entries: Sequence[Entry], *, inferred: bool) -> str:
    """A paragraph for a paper on each set of recordings that were measured alike."""
    sets: dict[str, list[Entry]] = {}
    for entry in entries:
        sets.setdefault(digest_of(entry.settings), []).append(entry)
    hidden = "keep the values that were inferred for them" if inferred else "leave them empty"
    paragraphs = [_paragraph(alike) for alike in sets.values()]
    paragraphs.append(
        f"A unit counted as unseen while under {SEEN_THRESHOLD:.0%} of its evidence was visible. "
        f"Events and summaries leave such frames out, and the tables of frames {hidden}."
    )
    return "\n\n".join(paragraphs)


def _paragraph(entries: Sequence[Entry]) -> str:
    settings, frames = entries[0].settings, sum(entry.outcome.frames for entry in entries)
    kinds = Counter(kind for entry in entries for kind in _kinds_of_baseline(entry))
    baselines = [
        _BASELINES[kind] + f" ({counted(n, 'recording')})" * (len(kinds) > 1) for kind, n in kinds.most_common()
    ]
    choices = [_LANDMARKERS[settings["landmarker"].split()[0]], f"at most {settings['max_faces']} faces a frame"]
    choices += [f"{word} {settings[key]:g} s" for word, key in (("from", "start"), ("up to", "end")) if settings[key]]
    choices += [f"folders of pictures read at {settings['fps']:g} frames a second"] if settings["fps"] else []
    choices += ["sides swapped back for mirror images"] if settings.get("mirrored") else []
    return (
        f"Facial Action Unit intensities, from 0 to 5, were estimated in {frames:,} frames of "
        f"{counted(len(entries), 'recording')} with liveau {settings['liveau']} "
        f"(model SHA-256 {settings['model_sha256']}) "
        f"by {_METHODS[settings['method']]}. Settings: {'; '.join(choices)}. "
        f"Intensities were judged against {', or '.join(baselines)}."
    )


def _kinds_of_baseline(entry: Entry) -> set[str]:
    """The kinds of baseline that were applied to these recordings, in words."""
    kinds = {entry.baselines[role][0] for role in entry.roles.values() if role in entry.baselines} & {"person"}
    given = {kind for kind, _, _ in entry.baselines.values()} - {"person", "recording"}
    kinds |= given if entry.given_neutral else set()
    return kinds or {"recording"}
