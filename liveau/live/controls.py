"""What can be changed while the loop runs: the neutral face, and the recording of results into a table."""

import logging
import os
from contextlib import ExitStack, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock, RLock, Thread
from time import perf_counter
from typing import Any

from liveau.errors import OutputError
from liveau.files import state_of
from liveau.live.sinks import FRESH, LiveResult
from liveau.outputs.schema import table_columns
from liveau.outputs.table import open_rows, open_table
from liveau.pipeline.analyzer import Analyzer
from liveau.records import Face, Image, Result
from liveau.sources.feed import Feed

_log = logging.getLogger("liveau")

_RECORDINGS = Path("liveau-output")
_WRITE_PERIOD = 0.25  # seconds between writes, and so about the most that a killed process loses
_ROWS_AT_ONCE = 10_000  # when a recording becomes Parquet


class Controls:
    """Stands between the loop and those who steer it, from any thread. It is also the sink that records."""

    def __init__(self, analyzer: Analyzer, record: Path | None, *, inferred: bool = False) -> None:
        self.feed: Feed | None = None
        self._analyzer, self._inferred = analyzer, inferred
        self._recorder = self._required = Recorder(record, analyzer.units, inferred) if record else None
        self._analyzer_lock, self._recorder_lock = RLock(), Lock()
        self._in_view: list[int] = []
        self._measured_at = -float("inf")
        self._notice = {"number": 0, "text": "", "failed": False}
        self._recording_failure: str | None = None

    def measure(self, image: Image, time: float) -> list[Face]:
        with self._analyzer_lock:
            faces = self._analyzer.process(image, time).faces
            self._in_view, self._measured_at = [face.landmarks.track for face in faces], perf_counter()
        return faces

    def set_neutral(self, face: int | None = None) -> list[int]:
        """Take the last second as the neutral face of this track, or of everyone in view. Returns those who got one."""
        with self._analyzer_lock:
            in_view = self._in_view if self._has_picture() else []
            tracks = self._analyzer.set_neutral(track=face) if in_view else []
        if tracks:
            self._tell(f"Neutral set for face {', '.join(map(str, tracks))}")
        else:
            cause = "no face was in clear view" if face is None else f"face {face} is not in clear view"
            self._tell(f"Neutral not set: {cause}", failed=True)
        return tracks

    def clear_neutral(self, face: int | None = None) -> None:
        with self._analyzer_lock:
            self._analyzer.clear_neutral(face)
        self._tell("Neutral cleared" + ("" if face is None else f" for face {face}"))

    def record(self, on: bool) -> None:
        """Start a table named for this moment, or end the one in progress. A failure does not end the run."""
        try:
            if on:
                self._start_recording()
            else:
                self.close()
        except (OutputError, OSError) as error:
            self._fail_recording(f"The recording failed: {error}")

    def status(self) -> dict[str, Any]:
        feed, recorder = self.feed, self._recorder
        return {
            "source": feed and feed.name,
            "trouble": feed and feed.trouble,
            "neutral": self._analyzer.neutral_tracks,
            "recorded": recorder and perf_counter() - recorder.began,
            "failure": self._recording_failure,
            "notice": self._notice,
        }

    def write(self, result: LiveResult) -> None:
        with self._recorder_lock:
            try:
                if self._recorder:
                    self._recorder.write(result)
            except OutputError as error:
                failed, self._recorder = self._recorder, None
                if failed is self._required:
                    raise
                self._fail_recording(f"The recording has stopped: {error}")

    def close(self) -> None:
        with self._recorder_lock:
            recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.close()
            if recorder.path.exists():
                self._tell(f"Wrote {recorder.path}")
            elif self.feed:  # otherwise the start has failed, and says why
                self._tell("Nothing was recorded: there was no picture", failed=True)

    def _has_picture(self) -> bool:
        return perf_counter() - self._measured_at < FRESH and not (self.feed and self.feed.trouble)

    def _start_recording(self) -> None:
        with self._recorder_lock:
            if self._recorder is not None:
                return
            stem = f"live-{datetime.now():%Y%m%d-%H%M%S}"
            names = (_RECORDINGS / f"{stem}{f'-{number}' if number > 1 else ''}.csv" for number in count(1))
            path = next(name for name in names if not name.exists())
            self._recorder, self._recording_failure = Recorder(path, self._analyzer.units, self._inferred), None
        self._tell(f"Recording to {path}" + ("" if self._has_picture() else ", once there is a picture again"))

    def _fail_recording(self, reason: str) -> None:
        """Note why recording failed. The page shows the reason until another recording starts."""
        _log.warning("%s", reason)
        self._recording_failure = reason

    def _tell(self, news: str, *, failed: bool = False) -> None:
        _log.log(logging.WARNING if failed else logging.INFO, "%s", news)
        self._notice = {"number": perf_counter(), "text": news, "failed": failed}


class Recorder:
    """Writes results as batch mode's table, on its own thread, so that a slow disk costs no frames. It drops nothing.

    Parquet cannot be read until it is closed, so its rows go to NAME.parquet.csv, which outlives a killed process and
    is converted at the end. A recording without a frame leaves no file.
    """

    def __init__(self, path: Path, units: tuple[str, ...], inferred: bool) -> None:
        self.path, self.began, self._units = path, perf_counter(), units
        self._lines = path.with_name(f"{path.name}.csv") if path.suffix.lower() == ".parquet" else path
        if self._lines != path and os.path.lexists(path):
            raise OutputError(f"{path} exists: name another file")
        self._open = ExitStack()
        self._table = self._open.enter_context(open_table(self._lines, units, inferred=inferred))
        self._waiting: SimpleQueue[Result] = SimpleQueue()
        self._source: str | None = None
        self._errors: list[OutputError] = []
        self._closing = Event()
        self._thread = Thread(target=self._run, name="liveau recorder", daemon=True)
        self._thread.start()

    def write(self, result: LiveResult) -> None:
        self._raise_failure()
        self._source = result.source
        self._waiting.put(Result(result.frame, result.time, result.faces))  # without the picture

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._raise_failure()
        if self._source is not None and self._lines != self.path:
            self._convert(self._source)
        if self._source is None or self._lines != self.path:
            with suppress(OSError):
                self._lines.unlink()

    def _raise_failure(self) -> None:
        if self._errors:
            raise self._errors.pop()

    def _run(self) -> None:
        whole = 0  # bytes of the file that are known to be whole rows
        try:
            with self._open:
                last = False
                while not last:
                    last = self._closing.wait(_WRITE_PERIOD)
                    results = [self._waiting.get() for _ in range(self._waiting.qsize())]
                    self._table.write(self._source or "", results)
                    whole = state_of(self._lines)[0] or whole
        except OutputError as error:
            with suppress(OSError):
                os.truncate(self._lines, whole)  # a full disk takes a part of a row
            self._errors.append(OutputError(f"{error}; the rows so far are in {self._lines}") if whole else error)

    def _convert(self, source: str) -> None:
        import pandas

        columns = table_columns(self._units)
        try:
            with (
                open_rows(self.path, columns) as table,
                pandas.read_csv(
                    self._lines, usecols=list(columns.numbers), dtype=float, chunksize=_ROWS_AT_ONCE
                ) as blocks,
            ):
                for block in blocks:
                    table.write_rows([(source,)] * len(block), block.to_numpy())
        except OutputError as error:
            raise OutputError(f"{error}; the rows are in {self._lines}") from error
