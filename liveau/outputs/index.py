"""A batch's index page, which points to the recordings that need a look."""

from collections.abc import Sequence
from pathlib import Path

from liveau.outputs.outcome import Outcome
from liveau.outputs.pages import Html, figures, link, percent, table, tag, write_page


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
