"""Pieces that were tracked apart become one recording, with one number and one neutral face for each person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from liveau.batch.tracking import Presence, TrackedPiece
from liveau.engine.features import Neutral
from liveau.pipeline.estimation import Neutrals
from liveau.pipeline.settings import Settings
from liveau.pipeline.tracking import read_track
from liveau.records import NO_FACE, Track, likeness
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
    last_number: int
    shift: int  # added to its frame numbers
    numbers: dict[int, int]  # its own track numbers to the recording's
    carried: frozenset[int]  # its tracks that were followed in from the piece before

    def blocks(self, place: int = 0) -> Iterator[Track]:
        """Its track, with the recording's frame and face numbers. It may run on beyond its `count` frames."""
        for block in read_track(self.spool, place):
            own = block["track"].copy()
            block["continuous"] &= (block["frame"] != self.first_number) | np.isin(own, list(self.carried))
            block["track"] = [self.numbers.get(number, NO_FACE) for number in own.tolist()]
            block["frame"] += self.shift
            yield block.take(np.lexsort((block["track"], block["frame"])))

    def own_blocks(self) -> Iterator[Track]:
        """The blocks of its `count` frames."""
        return (own for block in self.blocks() if len(own := block[: self.own_rows(block)]))

    def own_rows(self, block: Track) -> int:
        """How many of a block's rows lie within its `count` frames."""
        return int(np.searchsorted(block["frame"], self.last_number + self.shift, "right"))


def stitch(
    pieces: Sequence[TrackedPiece], settings: Settings, *, count_frames: bool
) -> tuple[list[Stitched], dict[int, Neutral]]:
    """Join a recording's pieces, and give their faces the recording's numbers.

    With `count_frames`, each piece's numbers go on from the last one's, as if the video were decoded in one go.
    """
    neutrals = Neutrals(settings.model.transform, settings.neutral)
    people: list[Presence] = []  # by number: each one's latest presence
    leaving: dict[int, Window] = {}
    stitched, next_number = [], None
    for index, piece in enumerate(pieces):
        if not piece.frames:
            leaving, next_number = {}, None
            continue
        carried = _followed_in(piece, leaving)
        numbers = carried | _returned(piece, people, carried)
        for own, presence in sorted(piece.people.items()):
            number = numbers.setdefault(own, len(people))
            neutrals.learned(number).merge(piece.neutrals[own])
            people[number : number + 1] = [presence._replace(descriptors=neutrals.learned(number).descriptors)]
        for group in piece.together:
            neutrals.seen_together([numbers[own] for own in group])
        shift = next_number - piece.first_number if count_frames and next_number is not None else 0
        place = index, piece.spool, piece.tail, piece.frames, piece.first_number, piece.last_number
        stitched.append(Stitched(*place, shift, numbers, frozenset(carried)))
        leaving = {numbers[own]: window for own, window in piece.leaving.items()}
        next_number = piece.first_number + shift + piece.frames
    return stitched, {number: neutrals.of(number) for number in range(len(people))}


def _followed_in(piece: TrackedPiece, leaving: dict[int, Window]) -> dict[int, int]:
    """Match the faces that were in view at the seam.

    Both pieces saw the frame at the seam, so faces in one place there are one face.
    """
    entering = ((own, window) for own, window in piece.entering.items() if own in piece.people)
    return _pair([(SAME_FACE - a.offset(b), own, number) for own, a in entering for number, b in leaving.items()])


def _returned(piece: TrackedPiece, people: list[Presence], carried: dict[int, int]) -> dict[int, int]:
    """Match the faces that were away at the seam, by the tracker's own rule for someone who comes back."""
    away = [(number, presence) for number, presence in enumerate(people) if number not in carried.values()]
    return _pair([(_margin(old, new, len(away)), own, number) for own, new in piece.people.items() if own not in carried
                  for number, old in away])  # fmt: skip


def _margin(old: Presence, new: Presence, rivals: int) -> float:
    alike = likeness(old.descriptors, new.descriptors)
    left, came = old.last, new.first
    emerges = left.beside and came.beside
    return return_margin(alike, came.time - left.time, left.window, came.window, rivals, emerges=emerges)


def _pair(margins: list[tuple[float, int, int]]) -> dict[int, int]:
    """Match faces one to one, the surest pair first."""
    pairs: dict[int, int] = {}
    for margin, own, number in sorted(margins, reverse=True):
        if margin >= 0 and own not in pairs and number not in pairs.values():
            pairs[own] = number
    return pairs
