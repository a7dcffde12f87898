"""How one recording of a batch turned out, and the index page that points to those that need a look."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from liveau.sinks.pages import Html, figures, link, percent, table, tag, write_page
from liveau.sinks.summary import FaceSummary

_MUCH = 0.2  # of frames lost or occluded
_SMALL_FACE = 50  # pixels wide
_SPARE_NUMBERS = 3  # beyond twice the faces that were ever seen together


@dataclass
class Outcome:
    """`fault` says why it failed. A damaged recording has a fault and frames too."""

    source: str
    person: str = ""
    fault: str = ""
    warnings: list[str] = field(default_factory=list)
    frames: int = 0
    lost: float = 0.0
    occluded: float = 0.0
    most_faces: int = 0
    faces: list[FaceSummary] = field(default_factory=list)

    def concerns(self) -> list[str]:
        found = [face for face in self.faces if face["frames"]]
        widest = max((face["width"] or 0 for face in found), default=_SMALL_FACE)
        doubts = {
            self.fault: bool(self.fault),
            **dict.fromkeys(self.warnings, True),
            f"no face in {percent(self.lost)} of frames": bool(found) and self.lost > _MUCH,
            f"partly covered or turned away in {percent(self.occluded)} of frames": self.occluded > _MUCH,
            f"the largest face is only {widest:.0f} pixels wide": widest < _SMALL_FACE,
            f"{len(found)} face numbers, though at most {self.most_faces} at once: a person may have several": (
                len(found) >= 2 * self.most_faces + _SPARE_NUMBERS
            ),
        }
        return [doubt for doubt, holds in doubts.items() if holds]


def write_index(path: Path, outcomes: Sequence[tuple[Outcome, str | None]], about: str) -> None:
    """Each outcome comes with the way from this page to its report, if it has one."""
    doubtful = sorted((item for item in outcomes if item[0].concerns()), key=lambda item: not item[0].fault)
    failed = sum(bool(outcome.fault) for outcome, _ in outcomes)
    parts = [figures({"Recordings": len(outcomes), "Need a look": len(doubtful), "Failed": failed})]
    if doubtful:
        reasons = ((_name(outcome, report), "; ".join(outcome.concerns())) for outcome, report in doubtful)
        parts += [tag("h2", "Need a look"), table(("Recording", "Why"), reasons)]
    rows = [(_name(outcome, report), outcome.person, *_numbers(outcome)) for outcome, report in outcomes]
    header: tuple[str, ...] = ("Recording", "Person", "Frames", "Faces", "Lost", "Occluded")
    if not any(outcome.person for outcome, _ in outcomes):
        header, rows = (header[0], *header[2:]), [(row[0], *row[2:]) for row in rows]
    parts += [tag("h2", "All recordings"), table(header, rows), tag("p", about, class_="soft")]
    write_page(path, "liveau batch", *parts)


def _name(outcome: Outcome, report: str | None) -> Html:
    return tag("a", outcome.source, href=link(report)) if report else tag("span", outcome.source)


def _numbers(outcome: Outcome) -> tuple[object, ...]:
    if not outcome.frames:
        return "failed", "", "", ""
    faces = sum(bool(face["frames"]) for face in outcome.faces)
    return outcome.frames, faces, percent(outcome.lost), percent(outcome.occluded)
