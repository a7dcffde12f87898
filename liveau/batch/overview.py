"""What is written once for a whole batch: the summary table and the reports' index."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from liveau.batch.delivery import work_folder
from liveau.batch.job import Job
from liveau.batch.naming import SUMMARY
from liveau.batch.record import Record, suffixed
from liveau.files import writing
from liveau.outputs.formats import SUFFIXES
from liveau.outputs.index import write_index
from liveau.outputs.outcome import Outcome
from liveau.outputs.summary import summary_columns
from liveau.outputs.table import open_rows


class Overview:
    """`output` is the batch's folder, or its one table."""

    def __init__(self, jobs: Sequence[Job], output: Path, *, combined: bool) -> None:
        self._first, extras, suffix = jobs[0], jobs[0].extras, SUFFIXES[jobs[0].options.format]
        self.base = output.with_suffix("") if combined else output / SUMMARY
        summary = suffixed(self.base, f".{SUMMARY}{suffix}" if combined else suffix)
        index = suffixed(self.base, ".index.html") if combined else output / "index.html"
        self.unasked = [path for path, asked in ((summary, extras.summary), (index, extras.report)) if not asked]
        self.summary = summary if extras.summary else None
        self.index = index if extras.report and (len(jobs) > 1 or not combined) else None

    def targets(self) -> list[Path]:
        return [path for path in (self.summary, self.index) if path]

    def write(self, outcomes: Mapping[Job, Outcome], units: tuple[str, ...], *, overwrite: bool) -> None:
        if not self.targets():
            return
        work, labels = work_folder(self.base), self._first.labels
        try:
            with writing(self.targets()[0]):
                work.mkdir(parents=True, exist_ok=True)
                if self.summary:
                    columns = summary_columns(units, labels)
                    with open_rows(work / self.summary.name, columns) as table:
                        for job, outcome in outcomes.items():
                            rows = [[face[name] for name in columns.numbers] for face in outcome.faces]
                            numbers = np.array(rows, float).reshape(-1, len(columns.numbers))
                            table.write_rows([job.cells(labels)] * len(rows), numbers)
                if self.index:
                    linked = [(outcome, self._report(job, outcome)) for job, outcome in outcomes.items()]
                    write_index(work / self.index.name, linked, self._first.about())
            Record(self.base).publish({path: (work / path.name, "") for path in self.targets()}, overwrite=overwrite)
        finally:
            shutil.rmtree(work, ignore_errors=True)

    def _report(self, job: Job, outcome: Outcome) -> str | None:
        return suffixed(job.base, ".report.html").relative_to(self.base.parent).as_posix() if outcome.frames else None
