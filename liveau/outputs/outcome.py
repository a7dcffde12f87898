"""How one recording of a batch turned out, and why it may need a look."""

from dataclasses import dataclass, field

from liveau.outputs.pages import percent
from liveau.outputs.summary import FaceSummary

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
