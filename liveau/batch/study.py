"""One run of `liveau annotate`: plan, measure what the store lacks, and bring the outputs up to date."""

import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from uuid import uuid4

import numpy as np

from liveau.batch.baselines import ANYONE, Baselines, linked
from liveau.batch.exporting import Output, Outputs, join_parts, methods_of
from liveau.batch.job import Job, Request, StoredModel, label_titles
from liveau.batch.measuring import Measured, crashed, measure, read_baseline, write_overlay
from liveau.batch.planning import Item, Planner, another_recording, name_outputs
from liveau.batch.progress import Progress
from liveau.batch.record import Record
from liveau.batch.store import OPENFACE_PREFIX, STORE_SUFFIX, Entry, Rows, Store, digest_of
from liveau.batch.takeover import shows_the_same, take_over
from liveau.batch.workers import ClusterError, Steps, WorkerDiedError, Workers, each, one, run_all
from liveau.choices import TABLE_SUFFIXES
from liveau.engine.model_file import load_model
from liveau.errors import LiveauError, OutputError
from liveau.files import writing
from liveau.outputs.openface import OpenFace
from liveau.outputs.pages import Index, Listed, write_index
from liveau.outputs.schema import number_columns, table_columns
from liveau.outputs.summary import FaceSummary, Outcome
from liveau.records import Floats
from liveau.sources.discovery import Found
from liveau.sources.footage import Footage


class Study:
    """One run of a batch into an output.

    Making one checks all that can be checked without decoding, so a refusal comes while the user still watches.

    `output` is one table if it has a table's suffix, and otherwise a folder. Close it to let other runs in.
    """

    def __init__(self, request: Request, found: Found, output: Path, workers: Workers, model: Path | None) -> None:
        self._request, self._workers, self.model = request, workers, load_model(model)
        self.model.check_reads_video()
        self.found = found
        output = output.absolute() if workers.remote else output
        combined = output.suffix.lower() in TABLE_SUFFIXES
        folder = output.with_name(f".{output.name}{STORE_SUFFIX}") if combined else output / STORE_SUFFIX
        self.outputs = Outputs(output, folder, request.options, request.extras)
        self.failures: list[Outcome] = []
        self.written: list[Path] = []
        self.news: list[str] = []  # what the user should know of files that were left as they are
        self.outdated: list[Path] = []
        self.entries: list[Entry] = []
        self.shared: list[Path] = []  # the outputs that are about all recordings
        self._delivered: set[str] = set()
        self._files: dict[Path, tuple[Path, str]] = {}  # that wait for the study's record
        self._read = [path for path in (model, request.people, request.markers, request.neutral) if path]
        self._store = Store(folder, output)
        try:
            self._make_plan(StoredModel(model and model.absolute(), self.model.digest))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._workers.close()
        self._store.close()

    def _make_plan(self, model: StoredModel) -> None:
        request, store, outputs = self._request, self._store, self.outputs
        self._record = Record(outputs.base)
        if not store.entries:
            take_over(store, outputs.output, combined=outputs.combined, warn=self.found.warnings.append)
        if not (self.found.footage or store.entries):  # a study whose videos are all archived still has outputs
            raise self.found.faults[0]
        template = Job("", Footage(Path()), model, request.options, neutral=request.neutral)
        planner = Planner(request, self.found, store, self.model, template, self._lacks_overlay)
        self.plan = plan = planner.make(outputs.output, self._was_deleted, remote=self._workers.remote)
        self.failures += plan.failures
        for item in plan.named if outputs.combined and len(plan.named) == 1 else ():
            if len(plan.held) == bool(item.old):  # the only recording's files are named after the table
                item.new.base = item.new.base or outputs.base.name
        name_outputs(plan, request.inputs, outputs.home, f"{outputs.base.name}_files" if outputs.combined else "")
        final = {entry.key: entry for entry in plan.held}
        for item in plan.pending.values():
            final[(item.old or item.new).key] = item.new
        self.outputs = replace(
            outputs,
            labels=label_titles([entry.cells for entry in sorted(final.values(), key=lambda entry: entry.place)]),
            has_files=any(entry.pictures for entry in final.values()),
        )
        self._check_targets(sorted(final.values(), key=lambda entry: entry.place))
        self.progress = Progress(list(plan.pending), 1 + request.extras.overlay)
        self._of_0_1_0: dict[str, list[Entry]] = {}  # by file name: entries that may turn out to be a new input's
        claimed = {item.old.key for item in plan.named if item.old}
        for entry in (entry for entry in plan.held if not entry.content and entry.key not in claimed):
            self._of_0_1_0.setdefault(Path(entry.path).name, []).append(entry)

    def _record_of(self, entry: Entry) -> Record:
        return self._record if self.outputs.combined else Record(self.outputs.home / entry.base)

    def _was_deleted(self, entry: Entry) -> bool:
        """Whether the user deleted a recording's table and its record, and so means to start afresh."""
        record = self._record_of(entry).path
        return entry.delivered and not any(map(os.path.lexists, (record, self.outputs.table_of(entry))))

    def _waiting_overlay(self, entry: Entry) -> Path:
        """Where an overlay lies from its drawing until it is published."""
        return self._store.folder / (entry.key + self.outputs.overlay_of(entry).suffix)

    def _has_overlay(self, entry: Entry, record: Record) -> bool:
        return record.key_of(self.outputs.overlay_of(entry)) == entry.key or self._waiting_overlay(entry).exists()

    def _lacks_overlay(self, entry: Entry) -> bool:
        return self._request.extras.overlay and not self._has_overlay(entry, self._record_of(entry))

    def _check_targets(self, final: Sequence[Entry]) -> None:
        """Refuse to begin if a file that this run must write is an input, a folder or someone's own."""
        planned: list[tuple[Record, list[Output]]] = []
        for item in self.plan.pending.values():
            record, overlay = self._record_of(item.new), Output(self.outputs.overlay_of(item.new), item.new.key, ())
            own = self.outputs.own_outputs(item.new, record, False)
            planned.append((record, own + [overlay] * (self._request.extras.overlay and item.named)))
        if final:
            shared = self.outputs.study_outputs(final, self._record)
            planned.append((self._record, shared + [Output(path, "", ()) for path in self._index_path(final)]))
        resting = (own.at_rest.path for every in self.plan.baselines.values() for own in every.values() if own.at_rest)
        inputs = set(map(os.path.realpath, (*self._read, *resting, *(item.footage.path for item in self.plan.named))))
        for record, outputs in planned:
            for target in (output.path for output in outputs):
                if os.path.realpath(target) in inputs or os.path.isdir(target):  # noqa: PTH112 - as closed to us
                    what = "an input" if os.path.realpath(target) in inputs else "a folder"
                    raise OutputError(f"{target} is {what}: name another output")
            if not self._request.overwrite:
                record.check_replaceable(o.path for o in outputs if not o.editable and record.key_of(o.path) != o.key)

    def run(self, tick: Callable[[], None] = lambda: None) -> None:
        """Measure what is pending, and write the outputs.

        An input's failure is noted in `failures`. Only what ends the whole batch is raised.
        """
        plan, store = self.plan, self._store
        shared = next(((job, own[ANYONE]) for job, own in plan.baselines.items() if ANYONE in own), None)
        if shared and plan.pending:  # if --neutral is useless, it is so for every input
            run_all(self._workers, [read_baseline(*shared)])
        for entry in plan.dropped:
            self._remove_outputs(entry)
        store.commit(plan.held, plan.dropped)
        run_all(self._workers, map(self._measure, linked({job: plan.baselines[job] for job in plan.pending})), tick)
        self.entries = store.in_order()
        if self.entries:
            others = (self._deliver(entry) for entry in self.entries if entry.key not in self._delivered)
            run_all(self._workers, others, tick)
            run_all(self._workers, [self._deliver_study()], tick)
            store.commit(replace(entry, delivered=True) for entry in self.entries)

    def _remove_outputs(self, entry: Entry) -> None:
        record = self._record_of(entry)
        edited = record.remove(self.outputs.all_files_of(entry))
        self.news += [f"Kept {path}, which was edited" for path in edited]
        if not self.outputs.combined and not record.foreign:
            record.delete()

    def _measure(self, group: dict[Job, Baselines]) -> Steps[None]:
        """Measure recordings that share baselines.

        A person's recordings and their baseline enter the store together.
        """
        results = yield from measure(group, self._finish, self.progress)
        added, replaced = [], []
        for job, result in results.items():
            item = self.plan.pending[job]
            if isinstance(result, Exception):
                self._fail(job.source, result)
            elif loss := self._loss(item, result):
                self.failures.append(Outcome(job.source, loss))
            else:
                added.append(replace(result, base=item.old.base) if item.old else result)
                replaced += [item.old] if item.old else []
        baselines = (own for every in group.values() for own in every.values() if own.kind != "given")
        self._store.commit(added, replaced, {own.key: own.neutral for own in baselines if own.neutral})
        for entry in () if self.outputs.combined else added:
            yield from self._deliver(entry)

    def _finish(self, job: Job, measured: Measured) -> Steps[Entry]:
        item = self.plan.pending[job]
        entry = yield from one(partial(_keep_rows, Rows(self._store.folder, item.new), measured))
        if self._request.extras.overlay and item.named:
            try:
                yield from write_overlay(job, measured, drawn := job.work / self._waiting_overlay(entry).name)
                drawn.replace(self._waiting_overlay(entry))
            except (ClusterError, OutputError):
                raise
            except Exception as error:  # the measurements are good without it
                self._fail(job.source, error, " has no overlay")
        return entry

    def _loss(self, item: Item, entry: Entry) -> str:
        """Why these rows must not take the place of the recording's earlier ones, if they must not."""
        rows, forced = self._store.rows, self._request.overwrite or self._request.prune
        if item.old is None:
            namesakes = self._of_0_1_0.get(Path(entry.path).name, [])
            alike = [old for old in namesakes if old.outcome.frames == entry.outcome.frames]
            # One box says little of a photo, so its path must be gone too.
            alike = [old for old in alike if not (old.footage.is_photo and os.path.lexists(old.path))]
            if old := next((old for old in alike if shows_the_same(rows(old), rows(entry))), None):
                item.old = namesakes.pop(namesakes.index(old))
        elif not item.old.content and not forced and not shows_the_same(rows(item.old), rows(entry)):
            return another_recording(entry.source)
        elif entry.outcome.frames < item.old.outcome.frames and not forced:
            cause = entry.outcome.fault or f"{entry.source} gave {entry.outcome.frames} frames"
            return f"{cause}, so its {item.old.outcome.frames} earlier frames are kept"
        return ""

    def _fail(self, source: str, error: Exception, what: str = "") -> None:
        if isinstance(error, OutputError) and str(error).startswith(f"cannot write {self._store.folder}"):
            raise OutputError(f"cannot write {self.outputs.output}: {str(error).rpartition(': ')[2]}") from error
        if isinstance(error, ClusterError):
            raise error
        cause = crashed(source) if isinstance(error, WorkerDiedError) else str(error) or type(error).__name__
        if not isinstance(error, LiveauError | WorkerDiedError):
            log = self.outputs.of_study("errors.log")
            with suppress(OSError), log.open("a", encoding="utf-8", errors="replace") as file:
                print(source, *traceback.format_exception(error), sep="\n", file=file)
                cause += f" (for a bug report, see {log})"
        named = isinstance(error, LiveauError | WorkerDiedError) and source in cause
        self.failures.append(Outcome(source, cause if named else f"{source}{what}: {cause}"))

    def _deliver(self, entry: Entry) -> Steps[None]:
        """Bring one recording's own files up to date."""
        self._delivered.add(entry.key)
        record, waiting, overlay = self._record_of(entry), self._waiting_overlay(entry), self.outputs.overlay_of(entry)
        outputs = self.outputs.own_outputs(entry, record, self._has_overlay(entry, record))
        try:
            files = yield from self._make(outputs, record)
            if waiting.exists():
                files[overlay] = waiting, entry.key
            if self.outputs.combined:
                self._files |= files
            elif files:
                self._publish(record, self.outputs.table_of(entry), [entry], files)
        except Exception as error:
            self._fail(entry.source, error)
            return
        others = set(self.outputs.all_files_of(entry)) - {*files, *(output.path for output in outputs)}
        earlier = (path for path in sorted(others) if record.knows(path) and path.suffix != ".eaf")
        self.outdated += [path for path in earlier if not (record.key_of(path) or "").startswith(entry.key)]

    def _deliver_study(self) -> Steps[None]:
        outputs = self.outputs.study_outputs(self.entries, self._record)
        for path in self._index_path(self.entries):
            index = self._index([output.path for output in outputs])
            outputs.append(Output(path, digest_of(repr(index)), [partial(_write_index, index)]))
        self.shared = [output.path for output in outputs]
        try:
            files = self._files | (yield from self._make(outputs, self._record))
        except OutputError as error:
            self._fail("", error)
            raise
        if files:
            self._publish(self._record, self.outputs.output if self.outputs.combined else None, self.entries, files)

    def _make(self, outputs: Sequence[Output], record: Record) -> Steps[dict[Path, tuple[Path, str]]]:
        """Write those outputs that are not up to date, under temporary names."""
        stale = [own for output in outputs if (own := self._to_write(output, record))]
        staged = [[self._store.work / (uuid4().hex + own.path.suffix) for _ in own.parts] for own in stale]
        pairs = list(zip(stale, staged, strict=True))
        yield from each(
            [partial(write, path) for own, paths in pairs for write, path in zip(own.parts, paths, strict=True)]
        )
        return {own.path: (join_parts(paths), own.key) for own, paths in pairs}

    def _to_write(self, output: Output, record: Record) -> Output | None:
        ownership, is_current = record.ownership(output.path), record.key_of(output.path) == output.key
        if ownership not in ("edited", "foreign"):
            return None if is_current else output
        if not output.editable:
            if not self._request.overwrite:
                self.news.append(f"Kept {output.path}, which was edited: --overwrite would write it again")
            return output if self._request.overwrite else None
        beside = output._replace(path=output.path.with_suffix(f".new{output.path.suffix}"))
        if is_current or record.key_of(beside.path) == output.key:
            return None
        is_free = record.ownership(beside.path) not in ("edited", "foreign")
        self.news.append(f"Kept {output.path}, which was edited" + f". The new version is {beside.path}" * is_free)
        return beside if is_free else None

    def _publish(
        self, record: Record, table: Path | None, entries: Sequence[Entry], files: dict[Path, tuple[Path, str]]
    ) -> None:
        if table:
            options = self._request.options
            shown = {"format": options.format, "landmarks": options.landmarks, "inferred": options.inferred}
            record.tables[table.name] = {"settings": entries[-1].settings | shown, "inputs": list(map(asdict, entries))}
        record.publish(files, overwrite=self._request.overwrite)
        self.written += files

    def _index_path(self, entries: Sequence[Entry]) -> list[Path]:
        """The index's path as the only item, or no item if no index is wanted."""
        path = self.outputs.of_study("index.html")
        alone = self.outputs.combined and [entry.base for entry in entries] == [self.outputs.base.name]
        alone &= not (self.failures or self.found.faults)
        return [path] * ((self._request.extras.report and not alone) or self._record.knows(path))

    def _index(self, tables: Sequence[Path]) -> Index:
        named, home = {item.new.path for item in self.plan.named}, self.outputs.home
        faults, notes, listed = {failure.source: failure for failure in self.failures}, self.doubts(), []
        for entry in self.entries:
            outcome, report = entry.reported(), self.outputs.of_recording(entry, ".report.html")
            outcome.fault = faults.pop(entry.source, outcome).fault
            way = report.relative_to(home).as_posix() if report in self._files or report.exists() else ""
            is_there = entry.path in named or os.path.lexists(entry.path)
            people = ", ".join(filter(None, (row["person"] for row in entry.cells.values())))
            cells = entry.labels.shared() | ({"person": people} if entry.cells else {})
            listed.append(Listed(outcome, cells, way, "measured" if is_there else "kept; the file is gone"))
        return Index(
            listed + [Listed(failure) for failure in faults.values()],
            list(map(str, self.found.faults)),
            [*self.found.warnings, *notes],
            self.found.left_out,
            {path.name: path.relative_to(home).as_posix() for path in tables},
            methods_of(self.entries, inferred=self._request.options.inferred),
        )

    def doubts(self) -> list[str]:
        """After `run`: why the study's rows cannot all be compared with each other."""
        doubts, keys = [], dict[str, set[str]]()
        if len(ways := {entry.measured_with: None for entry in self.entries}) > 1:
            listed = "; ".join(ways)
            doubts.append(f"the recordings were not all measured alike ({listed}): see the column measured_with")
        for entry in self.entries:
            for role in set(entry.roles.values()) & entry.baselines.keys():
                kind, _, key = entry.baselines[role]
                if kind in ("person", "recording") and (person := entry.cells.get(role, {}).get("person")):
                    keys.setdefault(person, set()).add(key)
        if split := [person for person, own in keys.items() if len(own) > 1]:
            doubts.append(
                f"not all recordings could be read again, so these have several baselines: {', '.join(split)}"
            )
        return doubts


def _keep_rows(rows: Rows, measured: Measured) -> Entry:
    """Move a recording's rows into the store, with landmarks only as far as they were asked for."""
    survey, holds, plain = measured.survey, rows.entry.holds, len(number_columns(measured.units))
    entry = replace(rows.entry, units=measured.units, size=measured.size, rate=survey.rate, offset=survey.offset)
    entry.roles, entry.given_neutral, entry.delivered = measured.roles, bool(measured.given_neutral), False
    entry.outcome = Outcome(entry.source, measured.fault, measured.warnings)
    extra = list(table_columns(measured.units, landmarks="landmarks" in holds).numbers)[plain:]
    blocks: Iterator[tuple[Floats, Floats]] = measured.blocks(landmarks=bool(holds))
    if "openface" in holds:
        openface = OpenFace(measured.units, measured.size, ())
        names = list(openface.columns(()).numbers)
        places = [place for place, name in enumerate(names) if not name.startswith("AU")]
        extra = [OPENFACE_PREFIX + names[place] for place in places]
        blocks = ((np.hstack([own[:, :plain], openface.convert(own)[:, places]]), steps) for own, steps in blocks)
    faces = {number for piece in measured.pieces for number in piece.numbers.values()}
    known: dict[int, FaceSummary] = {face: {"neutral_given": int(face in measured.given_neutral)} for face in faces}
    return Rows(rows.folder, entry).write(extra, blocks, known)


def _write_index(index: Index, path: Path) -> None:
    with writing(path):
        write_index(path, index)
