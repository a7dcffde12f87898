"""Whether a video file is shorter than its own structure says. FFmpeg takes most such ends for the true one."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_MATROSKA = b"\x1a\x45\xdf\xa3"
_MATROSKA_PARTS = {_MATROSKA, b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75", b"\xa3", b"\xa0"}  # down to single frames
_MP4_PARTS = {b"mdat", b"moov", b"moof"}
_MPEG_PACK, _LONGEST_PACK = b"\0\0\1\xba", 1 << 17
_MPEG_PACKET = re.compile(rb"\x00\x00\x01[\xbb-\xff](..)", re.DOTALL)  # with its length
_TRANSPORT_PACKET = 188


def ends_early(path: Path) -> bool:
    """Only parts that hold pictures count: some phones append data of their own."""
    with suppress(OSError), path.open("rb") as file:
        head, size = file.read(_TRANSPORT_PACKET + 1), file.seek(0, os.SEEK_END)
        if head[4:8] in (b"ftyp", b"wide", *_MP4_PARTS):
            return _mp4_length(file, size) > size
        if head.startswith(_MATROSKA):
            return _matroska_length(file, size) > size
        if head.startswith(b"RIFF"):
            return _avi_length(file) > size
        if head.startswith(_MPEG_PACK):
            return _mpeg_ends_early(_read(file, max(size - _LONGEST_PACK, 0), _LONGEST_PACK))
        if head.startswith(b"GIF8"):
            return not _read(file, max(size - 64, 0), 64).rstrip(b"\0\r\n ").endswith(b";")
        if head[::_TRANSPORT_PACKET] == b"GG":
            return size % _TRANSPORT_PACKET > 0
    return False


def _read(file: BinaryIO, place: int, count: int) -> bytes:
    file.seek(place)
    return file.read(count)


def _mp4_length(file: BinaryIO, size: int) -> int:
    place = 0
    while len(header := _read(file, place, 16)) >= 8:
        length = int.from_bytes(header[:4])
        length = int.from_bytes(header[8:]) if length == 1 else length
        if length < 8 or place + length > size:
            return place + length * (header[4:8] in _MP4_PARTS)
        place += length
    return place


def _mpeg_ends_early(tail: bytes) -> bool:
    place = tail.rfind(_MPEG_PACK)
    while place >= 0 and (packet := _MPEG_PACKET.search(tail, place)):
        place = packet.end() + int.from_bytes(packet[1])
    return place > len(tail) or 0 < len(tail) - place < len(_MPEG_PACK)


def _avi_length(file: BinaryIO) -> int:
    place = 0
    while (header := _read(file, place, 8)).startswith(b"RIFF") and header[4:] != b"\xff" * 4:  # which means unknown
        place += 8 + int.from_bytes(header[4:], "little")
    return place


def _matroska_length(file: BinaryIO, size: int) -> int:
    """A browser's recorder leaves the outer lengths unknown, so those elements are entered."""
    place = 0
    while len(header := _read(file, place, 12)) > 1:
        # Both the name and the length tell their own width by their leading zeros.
        name_width = 9 - header[0].bit_length()
        if name_width > 4 or len(header) <= name_width or not header[name_width]:
            break
        width = 9 - header[name_width].bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(header[name_width : name_width + width]) & unknown
        end = place + name_width + width + (length if length != unknown else 0)
        if end > size:
            return end if header[:name_width] in _MATROSKA_PARTS else place
        place = end
    return place
