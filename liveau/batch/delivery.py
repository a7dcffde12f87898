"""One table with its side files, from the work folder to their final names: whole, or not at all."""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from liveau.batch.exporting import staged, table_suffixes
from liveau.batch.job import Job
from liveau.batch.record import Entry, Record, suffixed
from liveau.errors import OutputError
from liveau.files import writing, written_whole
from liveau.outputs.joining import Part, join_tables, whole
from liveau.outputs.outcome import Outcome

WORK_SUFFIX = ".liveau-work"
_RECEIPT = "receipt.json"


def work_folder(base: Path) -> Path:
    """Beside the outputs, so that a cluster's workers reach it and a finished file only changes its name."""
    return base.with_name(f".{base.name}{WORK_SUFFIX}")


class Delivery:
    """Finished inputs are taken over from the table of an earlier run, or from the work folder of one that stopped."""

    def __init__(self, table: Path, jobs: Sequence[Job], *, overwrite: bool) -> None:
        self.table, self._base, self._overwrite = table, table.with_suffix(""), overwrite
        self._work = work_folder(self._base)
        self.jobs = [replace(job, work=self._work / job.key()) for job in jobs]
        self.record = Record(self._base)
        main, *others = table_suffixes(jobs[0])
        self._tables = {main: table} | {suffix: suffixed(self._base, suffix) for suffix in others}
        self._new_folders: list[Path] = []
        earlier = {entry.key: entry for entry in self.record.entries.get(table.name, [])}
        intact = all(map(self.record.is_current, self._tables.values()))
        self._kept = {job: earlier[job.work.name] for job in self.jobs if intact and self._is_kept(job, earlier)}
        self._made = {job: entry for job in self.jobs if job not in self._kept and (entry := _receipt(job))}
        self._unchanged = len(self._kept) == len(self.jobs) and list(earlier) == [job.work.name for job in self.jobs]
        self.pending = dict.fromkeys(job for job in self.jobs if job not in self._kept and job not in self._made)

    def finished(self) -> dict[Job, Outcome]:
        return {job: entry.outcome for job, entry in (self._kept | self._made).items()}

    def targets(self) -> list[Path]:
        """What this run may write."""
        sides = (path for job in self.jobs if job not in self._kept for path in _side_files(job).values())
        return [] if self._unchanged else [*self._tables.values(), *sides]

    def check_nothing_is_lost(self, gone: Sequence[Path]) -> None:
        """An unmounted drive must not cost the table the rows of what is on it."""
        for entry in self.record.entries.get(self.table.name, []) if self.table.exists() else ():
            if any(Path(entry.path).is_relative_to(place) for place in gone):
                advice = "bring it back, leave it out of the inputs, or pass --overwrite"
                raise OutputError(f"{self.table} holds the rows of {entry.outcome.source}, which is missing: {advice}")

    def outdated(self) -> list[Path]:
        """Earlier outputs beside the table that no longer go with it."""
        keys = {"", *(entry.key for entries in self.record.entries.values() for entry in entries)}
        with_rows = {suffix for entry in self.record.entries[self.table.name] for suffix in entry.spans}
        events = f".events{self.table.suffix.lower()}"
        stale = None if events in with_rows else suffixed(self._base, events)
        return [path for path, key in self.record.files().items() if key not in keys or path == stale]

    def begin(self, job: Job) -> None:
        shutil.rmtree(job.work, ignore_errors=True)
        with writing(self.table):
            self._new_folders += [folder for folder in self._work.parents if not folder.exists()]
            job.work.mkdir(parents=True, exist_ok=True)

    def accept(self, job: Job, outcome: Outcome) -> None:
        """The job's files are in its work folder."""
        neutral = os.path.realpath(job.neutral) if job.neutral else None
        self._made[job] = entry = Entry(job.work.name, os.path.realpath(job.footage.path), neutral, outcome)
        with written_whole(job.work / _RECEIPT) as partial:
            for spool in job.work.glob("[0-9]*"):
                spool.unlink()
            partial.write_text(json.dumps(asdict(entry)), "utf-8")

    def abandon(self, job: Job) -> None:
        """Remove what the job left unfinished."""
        self._made.pop(job, None)
        shutil.rmtree(job.work, ignore_errors=True)
        for folder in (self._work, *self._new_folders):
            with suppress(OSError):
                folder.rmdir()

    def deliver(self) -> bool:
        """Whether there is a table. If no input gave a frame, whatever was there stays."""
        jobs = [job for job in self.jobs if job in self._kept or job in self._made]
        if jobs and not self._unchanged:
            entries = [replace(self._kept.get(job) or self._made[job], spans={}) for job in jobs]
            files = {}
            with writing(self.table):
                self._work.mkdir(exist_ok=True)
                for suffix, path in self._tables.items():
                    made, spans = self._join(jobs, suffix)
                    files[path] = made, ""
                    for entry, span in zip(entries, spans, strict=True):
                        entry.spans[suffix] = list(span)
            for job in self._made:
                sides = {path: staged(job, suffix) for suffix, path in _side_files(job).items()}
                files |= {path: (made, job.work.name) for path, made in sides.items() if made.exists()}
            self.record.settings[self.table.name] = jobs[0].described()
            self.record.entries[self.table.name] = entries
            self.record.publish(files, overwrite=self._overwrite)
        if jobs:
            shutil.rmtree(self._work, ignore_errors=True)
        return bool(jobs)

    def _join(self, jobs: list[Job], suffix: str) -> tuple[Path, list[tuple[int, int]]]:
        parts = []
        for job in jobs:
            if job in self._kept:
                start, stop = self._kept[job].spans[suffix]
                parts.append(Part(self._tables[suffix], (start, stop)))
            else:
                parts.append(whole(staged(job, suffix)))
        if len(jobs) == 1 and jobs[0] in self._made:
            return parts[0].path, [parts[0].span]
        joined = self._work / f"joined{suffix}"
        try:
            return joined, join_tables(parts, joined)
        except OSError:
            joined.unlink(missing_ok=True)  # or it would keep a full disk full
            raise

    def _is_kept(self, job: Job, earlier: dict[str, Entry]) -> bool:
        """A failed input is tried again: its cause may have passed."""
        entry = earlier.get(job.work.name)
        if entry is None or entry.outcome.fault or not self._tables.keys() <= entry.spans.keys():
            return False
        return all(self.record.is_current(path, entry.key) for path in _side_files(job).values())


def _side_files(job: Job) -> dict[str, Path]:
    return {suffix: suffixed(job.base, suffix) for suffix in job.side_suffixes()}


def _receipt(job: Job) -> Entry | None:
    with suppress(OSError, ValueError):
        entry = Entry.parse(json.loads((job.work / _RECEIPT).read_bytes()))
        made = all(staged(job, suffix).exists() for suffix in (*table_suffixes(job), *job.side_suffixes()))
        return entry if made and not entry.outcome.fault else None
    return None
