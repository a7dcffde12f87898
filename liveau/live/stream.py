"""The live run loop: the newest frame of a source, through an Analyzer, to every sink."""

import weakref
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from time import perf_counter, time
from typing import Self

from liveau.choices import LIVE_FACES, Method
from liveau.engine.model import Model
from liveau.live.controls import Controls
from liveau.live.dashboard import Dashboard
from liveau.live.publishers import ReaderLeftError, open_publisher, parse_address
from liveau.live.sinks import LiveResult, Relay, Sink
from liveau.pipeline.analyzer import Analyzer
from liveau.pipeline.settings import FilePath
from liveau.sources.live import SourceName, find_sources, open_feed

_USERS_PATIENCE = 5.0  # seconds that a user's own sink gets to finish


class Stream:
    """Live results of a camera, a stream URL or a file played in real time. Iterate over it.

    `source` is a camera's index or name, a URL or a path; by default the first camera that delivers frames. `size` and
    `rate` are asked of a camera, and `loop` repeats a file. `duration` counts seconds from the first frame.

    Each result also goes to the `publish` URLs, the table `record` and your own `sinks`. The table holds the
    intensity of a hidden unit only with `inferred`. With `dashboard`, a page is served at `url`; `host`, `port` and
    `token` say where and to whom, and `invitation` is its address as it may be printed. The other arguments are the
    Analyzer's.

    Everything closes when the source ends, a `with` block ends, `close` is called or the last reference goes.
    """

    def __init__(
        self,
        source: SourceName = None,
        *,
        size: tuple[int, int] | None = None,
        rate: float | None = None,
        loop: bool = False,
        duration: float | None = None,
        publish: str | Iterable[str] = (),
        record: FilePath | None = None,
        inferred: bool = False,
        sinks: Iterable[Sink] = (),
        dashboard: bool = False,
        host: str = "127.0.0.1",
        port: int | None = None,
        token: str | None = None,
        model: Model | FilePath | None = None,
        method: Method = "fused",
        neutral: FilePath | None = None,
        max_faces: int = LIVE_FACES,
        landmarker: FilePath = "onnx",
        mirrored: bool = False,
    ) -> None:
        if duration is not None and not duration > 0:
            raise ValueError(f"duration must be a positive number of seconds, not {duration}")
        addresses = [parse_address(url) for url in dict.fromkeys([publish] if isinstance(publish, str) else publish)]
        own_sinks = list(sinks)
        for sink in own_sinks:
            if not (hasattr(sink, "write") and hasattr(sink, "close")):
                raise TypeError(f"a sink needs the methods write(result) and close(), which {sink!r} lacks")
        candidates = find_sources(source, size=size, rate=rate, loop=loop)
        analyzer = Analyzer(
            model=model, method=method, neutral=neutral, max_faces=max_faces, landmarker=landmarker, mirrored=mirrored
        )
        self.units = units = analyzer.units
        self.url: str | None = None
        self.invitation: str | None = None
        self._sinks: list[Sink] = []
        with ExitStack() as opened:

            def add(sink: Sink) -> None:
                self._sinks.append(opened.enter_context(closing(sink)))

            # Whatever can be refused opens before the slow warm-up, and the camera last, so that its frames are fresh.
            self._controls = Controls(analyzer, None if record is None else Path(record), inferred=inferred)
            opened.callback(self._controls.close)
            for address in addresses:
                add(open_publisher(address, units, alone=len(addresses) == 1 and record is None, mirrored=mirrored))
            for sink in own_sinks:
                add(Relay(sink, _USERS_PATIENCE))
            if dashboard:
                add(page := Dashboard(self._controls, units, host, port, token))
                self.url, self.invitation = page.url("http"), page.invitation("http")
            self._sinks.append(self._controls)
            analyzer.warm_up()
            self._feed = self._controls.feed = opened.enter_context(closing(open_feed(candidates)))
            self._close = weakref.finalize(self, opened.pop_all().close)
        self.name = self._feed.name
        self._frames = self._feed.frames(duration)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> LiveResult:
        try:
            return self._step()
        except ReaderLeftError:
            self.close()
            raise StopIteration from None
        except BaseException:
            self.close()
            raise

    def _step(self) -> LiveResult:
        (image, number, seconds), clock = next(self._frames)
        faces = self._controls.measure(image, seconds)
        delay = perf_counter() - clock
        result = LiveResult(number, seconds, faces, self.name, self.units, image, clock, time() - delay, delay)
        for sink in self._sinks:
            sink.write(result)
        return result

    def set_neutral(self, face: int | None = None) -> list[int]:
        """Take the last second as the neutral face of this track, or of everyone in view. Safe from any thread.

        Returns the tracks that have a new neutral face.
        """
        return self._controls.set_neutral(face)

    def clear_neutral(self, face: int | None = None) -> None:
        """Undo `set_neutral`, for one track or for all. Safe from any thread."""
        self._controls.clear_neutral(face)

    def stop(self) -> None:
        """End the iteration, even while it waits for a frame. Safe from any thread, and in a signal handler."""
        self._feed.stop()

    def close(self) -> None:
        """Release the source, and finish the recording and every other output."""
        with suppress(ReaderLeftError):
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


stream = Stream
