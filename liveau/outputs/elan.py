"""Events as tiers in ELAN's annotation format, EAF 3.0."""

import mimetypes
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from liveau.outputs.events import Event
from liveau.units import LEVEL_LETTERS

_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_TIER_TYPE = "action-unit"


def write_elan(path: Path, events: Sequence[Event], video: Path | None, home: Path, author: str, offset: float) -> None:
    """One tier per face and unit, each event labelled with its peak level.

    `home` is the folder that will hold it. ELAN follows the file's clock, on which the first picture is at `offset`.
    """
    made = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR=author, DATE=made, FORMAT="3.0")
    root.set("VERSION", "3.0")
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if video:
        kind = mimetypes.guess_type(video.name)[0] or "video/*"
        media = SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=_media_url(video), MIME_TYPE=kind)
        with suppress(ValueError):  # on another drive
            way = Path(os.path.relpath(video, home)).as_posix()
            media.set("RELATIVE_MEDIA_URL", _xml_text(way if way.startswith("../") else f"./{way}"))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(events))
    slots = SubElement(root, "TIME_ORDER")
    spans = [(round(1000 * (offset + event.onset)), round(1000 * (offset + event.offset))) for event in events]
    for time, number, side in sorted((span[side], n, side) for n, span in enumerate(spans) for side in (0, 1)):
        SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=f"ts{2 * number + side + 1}", TIME_VALUE=str(time))
    tiered = sorted(((event.face, event.name), number) for number, event in enumerate(events))
    for (face, name), members in groupby(tiered, lambda member: member[0]):
        tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF=_TIER_TYPE, PARTICIPANT=f"face {face}")
        tier.set("TIER_ID", f"face {face} {name}")
        for _, number in members:
            ends = {"TIME_SLOT_REF1": f"ts{2 * number + 1}", "TIME_SLOT_REF2": f"ts{2 * number + 2}"}
            span = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", ends)
            span.set("ANNOTATION_ID", f"a{number + 1}")
            SubElement(span, "ANNOTATION_VALUE").text = (
                LEVEL_LETTERS[events[number].level] if name[:2] == "AU" else name
            )
    SubElement(
        root, "LINGUISTIC_TYPE", GRAPHIC_REFERENCES="false", LINGUISTIC_TYPE_ID=_TIER_TYPE, TIME_ALIGNABLE="true"
    )
    indent(root)
    ElementTree(root).write(path, "UTF-8", xml_declaration=True)


def _media_url(video: Path) -> str:
    """A video's URL as ELAN writes it: without percent escapes, which it would take for letters of the name."""
    path = _xml_text(video.resolve().as_posix())
    return f"file:{path}" if path.startswith("//") else f"file:///{path.lstrip('/')}"


def _xml_text(name: str) -> str:
    """Text that XML can hold: without control characters, or the bytes of a name that is not Unicode."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "?", name)
