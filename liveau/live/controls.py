"""What can be changed while the loop runs: the neutral face and the recording. Any thread may ask."""

import logging
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path
from threading import Lock
from time import perf_counter
from typing import Any

from liveau.errors import OutputError
from liveau.live.message import LiveResult
from liveau.live.recorder import Recorder
from liveau.pipeline.analyzer import AT_REST, Analyzer
from liveau.records import Face
from liveau.sources.feed import Feed

_log = logging.getLogger("liveau")

_RECORDINGS = Path("liveau-output")


@dataclass
class _Sitting:
    track: int | None
    end: float | None = None
    faces: list[Face] = field(default_factory=list)


class Controls:
    """A sink. It runs on the loop's thread, which alone touches the Analyzer."""

    def __init__(self, analyzer: Analyzer, record: Path | None) -> None:
        self.feed: Feed | None = None
        self._analyzer = analyzer
        self._sitting: _Sitting | None = None
        self._recorder = self._required = Recorder(record, analyzer.units) if record else None
        self._lock = Lock()
        self._notice = 0, ""

    def set_neutral(self, face: int | None = None) -> None:
        self._sitting = _Sitting(face)

    def record(self, on: bool) -> None:
        """Start a table named for this moment, or end the one in progress. A failure is only a notice."""
        try:
            if not on:
                self.close()
            elif self._recorder is None:
                stem = f"live-{datetime.now():%Y%m%d-%H%M%S}"
                names = (_RECORDINGS / f"{stem}{f'-{number}' if number > 1 else ''}.csv" for number in count(1))
                self._recorder = Recorder(next(name for name in names if not name.exists()), self._analyzer.units)
                self._tell(f"Recording to {self._recorder.path}")
        except (OutputError, OSError) as error:
            self._tell(f"Not recorded: {error}")

    def status(self) -> dict[str, Any]:
        feed, recorder = self.feed, self._recorder
        return {
            "source": feed and feed.name,
            "trouble": feed and feed.trouble,
            "sitting": self._sitting is not None,
            "recorded": recorder and perf_counter() - recorder.began,
            "notice": self._notice,
        }

    def write(self, result: LiveResult) -> None:
        if sitting := self._sitting:
            self._sit(sitting, result)
        with self._lock:
            try:
                if self._recorder:
                    self._recorder.write(result)
            except OutputError as error:
                failed, self._recorder = self._recorder, None
                if failed is self._required:
                    raise
                self._tell(f"The recording has stopped: {error}")

    def close(self) -> None:
        with self._lock:
            recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.close()
            if recorder.path.exists():
                self._tell(f"Wrote {recorder.path}")

    def _sit(self, sitting: _Sitting, result: LiveResult) -> None:
        sitting.end = sitting.end or result.time + AT_REST
        sitting.faces += [face for face in result.faces if sitting.track in (None, face.landmarks.track)]
        if result.time >= sitting.end:
            self._sitting = None
            tracks = ", ".join(map(str, self._analyzer.set_neutral(sitting.faces)))
            self._tell(f"Neutral set for face {tracks}" if tracks else "Neutral not set: no face was in clear view")

    def _tell(self, news: str) -> None:
        _log.info("%s", news)
        self._notice = self._notice[0] + 1, news
