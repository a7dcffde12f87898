"""Pieces that were tracked apart become one recording, with one number and one neutral face for each person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from liveau.batch.tracking import Stay, TrackedPiece
from liveau.engine.features import Neutral
from liveau.pipeline.neutrals import Neutrals
from liveau.pipeline.settings import Settings
from liveau.pipeline.spool import Tracked, read_spool
from liveau.vision.identity import return_margin
from liveau.vision.window import SAME_FACE, Window


@dataclass(frozen=True)
class Stitched:
    """A piece's spool, and how to read it as part of the whole."""

    index: int  # among the survey's pieces
    spool: Path
    tail: int
    count: int  # of frames
    first_number: int
    shift: int  # added to its frame numbers
    numbers: dict[int, int]  # its own track numbers to the recording's
    carried: frozenset[int]  # its tracks that were followed in from the piece before

    def frames(self, place: int = 0) -> Iterator[Tracked]:
        with self.spool.open("rb") as file:
            file.seek(place)
            for frame, time, faces in read_spool(file):
                for face in faces:
                    face.continuous &= frame != self.first_number or face.track in self.carried
                    face.track = self.numbers[face.track]
                yield Tracked(frame + self.shift, time, sorted(faces, key=lambda face: face.track))


def stitch(
    pieces: Sequence[TrackedPiece], settings: Settings, *, count_frames: bool
) -> tuple[list[Stitched], dict[int, Neutral]]:
    """With `count_frames`, each piece's numbers go on from the last one's, as if the video were decoded in one go."""
    neutrals = Neutrals(settings.model.transform, settings.neutral)
    people: list[Stay] = []  # by number: each one's latest stay
    leaving: dict[int, Window] = {}
    stitched, next_number = [], None
    for index, piece in enumerate(pieces):
        if not piece.frames:
            leaving, next_number = {}, None
            continue
        carried = _followed_in(piece, leaving)
        numbers = carried | _returned(piece, people, carried)
        for own, stay in sorted(piece.stays.items()):
            number = numbers.setdefault(own, len(people))
            people[number : number + 1] = [stay]
            neutrals.learned(number).merge(piece.neutrals[own])
        for company in piece.companies:
            neutrals.seen_together([numbers[own] for own in company])
        shift = next_number - piece.first_number if count_frames and next_number is not None else 0
        place = index, piece.spool, piece.tail, piece.frames, piece.first_number
        stitched.append(Stitched(*place, shift, numbers, frozenset(carried)))
        leaving = {numbers[own]: window for own, window in piece.leaving.items()}
        next_number = piece.first_number + shift + piece.frames
    return stitched, {number: neutrals.of(number) for number in range(len(people))}


def _followed_in(piece: TrackedPiece, leaving: dict[int, Window]) -> dict[int, int]:
    """Both pieces saw the frame at the seam, so faces in one place there are one face."""
    entering = ((own, window) for own, window in piece.entering.items() if own in piece.stays)
    return _pair([(SAME_FACE - a.offset(b), own, number) for own, a in entering for number, b in leaving.items()])


def _returned(piece: TrackedPiece, people: list[Stay], carried: dict[int, int]) -> dict[int, int]:
    """Those who were away at the seam, by the tracker's own rule for someone who comes back."""
    away = [(number, stay) for number, stay in enumerate(people) if number not in carried.values()]
    return _pair([(_margin(old, new), own, number) for own, new in piece.stays.items() if own not in carried
                  for number, old in away])  # fmt: skip


def _margin(old: Stay, new: Stay) -> float:
    likeness = float(old.descriptor @ new.descriptor)
    return return_margin(likeness, new.first.time - old.last.time, old.last.window, new.first.window)


def _pair(margins: list[tuple[float, int, int]]) -> dict[int, int]:
    """One to one, the surest first."""
    pairs: dict[int, int] = {}
    for margin, own, number in sorted(margins, reverse=True):
        if margin >= 0 and own not in pairs and number not in pairs.values():
            pairs[own] = number
    return pairs
