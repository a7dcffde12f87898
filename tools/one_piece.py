"""A recording measured as a batch measures it, but in one piece, so that its landmarks can be kept or changed."""

from collections.abc import Iterable, Iterator, Sequence

from liveau.pictures import RawFrame
from liveau.pipeline.neutrals import Neutrals
from liveau.pipeline.recording import estimate_frames, learning
from liveau.pipeline.settings import Settings
from liveau.pipeline.spool import Tracked
from liveau.records import Frame, Result
from liveau.vision.tracker import Tracker


def track(frames: Iterable[Frame | RawFrame], tracker: Tracker) -> Iterator[Tracked]:
    for picture, number, time in frames:
        yield Tracked(number, time, tracker.update(picture, time))


def estimate_recording(tracked: Sequence[Tracked], settings: Settings) -> Iterator[Result]:
    neutrals = Neutrals(settings.model.transform, settings.neutral)
    return estimate_frames(list(learning(tracked, neutrals, settings)), neutrals.of, settings)
