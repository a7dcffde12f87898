"""A whole batch: many recordings to a folder of tables, or to one table."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

from liveau.batch.cluster import ClusterError
from liveau.batch.delivery import WORK_SUFFIX, Delivery
from liveau.batch.exporting import digest, staged, write_table
from liveau.batch.inputs import Request, make_jobs
from liveau.batch.job import Job, StoredModel
from liveau.batch.measuring import crashed, given_neutral, measure, plan
from liveau.batch.meter import frames_done
from liveau.batch.naming import mirrored
from liveau.batch.overlaying import write_overlay
from liveau.batch.overview import Overview
from liveau.batch.record import Record, suffixed
from liveau.batch.scheduler import Steps, checked, one, run_all, run_one
from liveau.batch.workers import WorkerDiedError, Workers
from liveau.engine.model_file import load_model
from liveau.errors import InputError, LiveauError, OutputError
from liveau.files import state_of, writing
from liveau.outputs.formats import SUFFIXES, TABLE_SUFFIXES
from liveau.outputs.outcome import Outcome

_NEARLY_DONE = 0.98  # a recording's share of progress before its files are written


class Study:
    """Making one checks all that can be checked without decoding, so a refusal comes while the user still watches.

    `output` is one table if it has a table's suffix, and otherwise a folder.
    """

    def __init__(
        self, request: Request, output: Path, workers: Workers, *, model: Path | None = None, overwrite: bool = False
    ) -> None:
        self._request, self._workers, self._overwrite = request, workers, overwrite
        loaded = load_model(model)
        loaded.check_reads_video()
        self._units, output = loaded.units, output.absolute() if workers.remote else output
        stored = StoredModel(model and model.absolute(), loaded.digest)
        jobs, self.found = make_jobs(request, stored, absolute=workers.remote)
        if not jobs:
            raise self.found.faults[0]
        self._combined = output.suffix.lower() in TABLE_SUFFIXES
        self._deliveries = self._lay_out(jobs, output)
        self.jobs = [job for delivery in self._deliveries for job in delivery.jobs]
        self.overview = Overview(self.jobs, output, combined=self._combined)
        self._check_targets(output, [path for path in (model, request.people) if path])
        if self._combined and not overwrite:
            self._deliveries[0].check_nothing_is_lost([Path(os.path.realpath(path)) for path in self._missing_inputs()])
        self.outcomes = {job: outcome for delivery in self._deliveries for job, outcome in delivery.finished().items()}
        self.skipped = len(self.outcomes)
        self.tables: list[Path] = []
        # Bytes stand in for work: frames could be counted only by reading every file first.
        pending = (job for delivery in self._deliveries for job in delivery.pending)
        self._weights = {job: 1 + sum(state_of(path)[0] for path in job.files()) for job in pending}
        self._total, self._done = sum(self._weights.values()), 0
        self._active: dict[Job, tuple[Delivery, int]] = {}  # with the frames that each is expected to read

    def progress(self) -> float:
        """The share of this run's work that is done."""
        shares = ((job, frames_done(job.work) / frames) for job, (_, frames) in self._active.items())
        begun = sum(self._weights[job] * min(share, _NEARLY_DONE) for job, share in shares)
        return (self._done + begun) / (self._total or 1)

    def run(self, tick: Callable[[], None] = lambda: None) -> None:
        """Fill `outcomes`. An input's failure is noted there; only what ends the whole batch is raised."""
        try:
            if self._request.neutral and self._weights:
                self._check_neutral(replace(self.jobs[0], neutral=self._request.neutral.absolute()))
            for delivery in self._deliveries:
                self._deliver_if_ready(delivery)
            batch = (self._steps(job, delivery) for delivery in self._deliveries for job in list(delivery.pending))
            run_all(self._workers, batch, tick)
        finally:
            self._workers.close()
            for job, (delivery, _) in self._active.items():
                delivery.abandon(job)
        self.outcomes = {job: self.outcomes[job] for job in self.jobs}
        if self.tables:
            self.overview.write(self.outcomes, self._units, overwrite=self._overwrite)

    def outdated(self) -> list[Path]:
        """After `run`: what an earlier run wrote from other rows, and this one was not asked to write again."""
        written = set(self.tables if self.skipped < len(self.jobs) else ())
        renewed = [delivery for delivery in self._deliveries if delivery.table in written]
        overview = Record(self.overview.base).files().keys() & set(self.overview.unasked) if renewed else ()
        return [*(path for delivery in renewed for path in delivery.outdated()), *sorted(overview)]

    def _missing_inputs(self) -> list[Path]:
        there = {place for job in self.jobs if state_of(path := job.footage.path)[1] for place in _with_folders(path)}
        return [place for path in self._request.inputs if (place := _with_folders(path)[0]) not in there]

    def _lay_out(self, jobs: list[Job], output: Path) -> list[Delivery]:
        options, several = self._request.options, self._combined and len(jobs) > 1
        if self._combined and not several:
            bases = [output.with_suffix("")]
        else:
            folder = suffixed(output.with_suffix(""), "_files") if several else output
            bases = mirrored(jobs, self._request.inputs, folder)
        jobs = [replace(job, base=base) for job, base in zip(jobs, bases, strict=True)]
        if options.format == "openface" and not several:  # its readers expect `frame` to come first
            jobs = [replace(job, texts=()) for job in jobs]
        tables = [(suffixed(job.base, SUFFIXES[options.format]), [job]) for job in jobs]
        delivery = partial(Delivery, overwrite=self._overwrite)
        return [delivery(output, jobs)] if self._combined else [delivery(*table) for table in tables]

    def _check_targets(self, output: Path, read: list[Path]) -> None:
        read += [path for job in self.jobs for path in (job.footage.path, job.neutral) if path]
        inputs = set(map(os.path.realpath, read))
        planned = [(delivery.record, delivery.targets()) for delivery in self._deliveries]
        planned = [item for item in (*planned, (Record(self.overview.base), self.overview.targets())) if item[1]]
        for record, targets in planned:
            for target in targets:
                with writing(target):
                    if os.path.realpath(target) in inputs or target.is_dir():
                        what = "a folder" if target.is_dir() else "an input"
                        raise OutputError(f"{target} is {what}: name another output")
            if not self._overwrite:
                record.check_replaceable(targets)
        if planned:
            with writing(output):
                folder = (output.parent if self._combined else output).absolute()
                trial = next(path for path in (folder, *folder.parents) if path.exists()) / f".{uuid4().hex}"
                trial.mkdir()
                trial.rmdir()

    def _check_neutral(self, job: Job) -> None:
        try:
            run_one(self._workers, one(partial(given_neutral, job)))
        except WorkerDiedError as error:
            raise InputError(crashed(job.neutral)) from error

    def _steps(self, job: Job, delivery: Delivery) -> Steps[None]:
        self._active[job] = delivery, 1
        try:
            delivery.begin(job)
            self.outcomes[job] = yield from self._produce(job, delivery)
            delivery.accept(job, self.outcomes[job])
        except Exception as error:
            self._fail(job, delivery, error)
        del self._active[job], delivery.pending[job]
        self._done += self._weights[job]
        self._deliver_if_ready(delivery)

    def _deliver_if_ready(self, delivery: Delivery) -> None:
        try:
            if not delivery.pending and delivery.deliver():
                self.tables.append(delivery.table)
        except OutputError as error:
            self._fail(delivery.jobs[0], delivery, error)

    def _produce(self, job: Job, delivery: Delivery) -> Steps[Outcome]:
        planned = yield from one(partial(plan, job))
        self._active[job] = delivery, planned.survey.frames * (1 + job.extras.overlay)
        measured = yield from measure(job, planned)
        tables = [partial(write_table, job, measured)] if job.options.format != "openface" else []
        outcome: Outcome = checked((yield [*tables, partial(digest, job, measured)]))[-1]
        if job.extras.overlay:
            try:
                yield from write_overlay(job, measured)
            except LiveauError:
                raise
            except Exception as error:  # the measurements are good without it
                staged(job, job.side_suffixes()[0]).unlink(missing_ok=True)
                outcome.fault = outcome.fault or f"{job.source} has no overlay: {error}"
        return outcome

    def _fail(self, job: Job, delivery: Delivery, error: Exception) -> None:
        if isinstance(error, OutputError) and WORK_SUFFIX in str(error):  # the user knows the table's name only
            error = OutputError(f"cannot write {delivery.table}: {str(error).rpartition(': ')[2]}")
        # One table for all must not appear without an input just because the disk was full for a while.
        if isinstance(error, ClusterError) or (isinstance(error, OutputError) and self._combined):
            raise error
        delivery.abandon(job)
        cause = crashed(job.source) if isinstance(error, WorkerDiedError) else str(error) or type(error).__name__
        named = isinstance(error, LiveauError | WorkerDiedError) and job.source in cause
        self.outcomes[job] = Outcome(job.source, job.person, cause if named else f"{job.source}: {cause}")


def _with_folders(path: Path) -> list[Path]:
    whole = Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps its own name
    return [whole, *whole.parents]
