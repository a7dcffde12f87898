"""Python runs this as it starts. It stands in for a decoder that crashes or hangs, which no small file makes it do."""

import os
import signal
import time
from pathlib import Path

from liveau.sources.video import VideoFile

_read = VideoFile.read


def _sabotaged(self, piece):
    for frame in _read(self, piece):
        if self._path.name == "crash.mp4" and frame.number == 10:
            os.kill(os.getpid(), signal.SIGKILL)
        marker = Path(os.environ["STALLED_PID_FILE"])
        if self._path.name == "stall.mp4" and frame.number == 10 and not marker.exists():
            marker.with_suffix(".new").write_text(str(os.getpid()))
            marker.with_suffix(".new").rename(marker)
            time.sleep(300)
        yield frame


VideoFile.read = _sabotaged
