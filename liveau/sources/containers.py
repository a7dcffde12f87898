"""Damage that shows in a video file's structure. FFmpeg steps over most holes, and takes most early ends for true ones.

A container is a chain of parts that state their own lengths. Each function here follows one kind of chain, and returns
the byte at which it breaks, which is the file's length or more if the file is cut short, or None if it is whole.
Data that follows a whole chain is no damage: phones append their own.
"""

import mmap
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

Data = mmap.mmap

_MP4_PARTS = b"mdat", b"moov", b"moof"
_MATROSKA, _SEGMENT, _CLUSTER = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_MATROSKA_PARTS = _MATROSKA, _SEGMENT, _CLUSTER, b"\xa3", b"\xa0"  # down to single frames
_START_CODE, _MPEG_PACK, _MPEG_END, _MPEG_VIDEO = b"\0\0\1", 0xBA, 0xB9, b"\0\0\1\xe0"
_MPEG_PADDING = 32  # bytes between packs, as on a Video CD
_OGG_PAGE, _OGG_HEADER, _OGG_LAST_PAGE = b"OggS\0", 27, 4
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_FLV_TAGS, _FLV_TRAILER = (8, 9, 18), 4096
_ASF, _ASF_PROPERTIES = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MXF_KEY = b"\x06\x0e\x2b\x34"


class Damage(NamedTuple):
    place: int  # in bytes
    cut_short: bool

    def __str__(self) -> str:
        return "it is shorter than its header says" if self.cut_short else f"its data breaks off at byte {self.place}"


def find_damage(path: Path) -> Damage | None:
    """The first break in a file's structure, if its container is one that shows any."""
    with (
        suppress(OSError, ValueError),
        path.open("rb") as file,
        Data(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        follow = _follower(data[:400])
        try:
            place = follow(data) if follow else None
        except (IndexError, struct.error):  # it ends within a header
            place = len(data)
        return None if place is None else Damage(min(place, len(data)), place >= len(data))
    return None


def _follower(head: bytes) -> Callable[[Data], int | None] | None:
    if head[4:8] in (b"ftyp", b"wide", *_MP4_PARTS):
        return _mp4
    by_start = {
        _MATROSKA: _matroska, b"RIFF": _avi, b"\0\0\1\xba": _program_stream, b"GIF8": _gif, _OGG_PAGE: _ogg,
        b"FLV\1": _flv, _ASF: _asf, _MXF_KEY: _mxf,
    }  # fmt: skip
    for start, follow in by_start.items():
        if head.startswith(start):
            return follow
    return _transport_stream if b"GGG" in (head[::188], head[4::192]) else None


def _ending(data: Data, place: int, marker: bytes) -> int | None:
    """Judge a chain that stops at `place`: it is broken if that is beyond the end, or if another part comes later."""
    return place if place > len(data) or data.find(marker, place) >= 0 else None


def _mp4(data: Data) -> int | None:
    place, fragmented = 0, False
    while place + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, place)
        length = int.from_bytes(data[place + 8 : place + 16]) if length == 1 else length
        if length < 8 or place + length > len(data):
            if kind in _MP4_PARTS:
                return place + length if length >= 8 else None  # a length of 0 means all the rest
            break
        place, fragmented = place + length, kind == b"moof" or (fragmented and kind != b"mfra")
    return place if fragmented and place < len(data) else None  # fragments go on to their index, or to the end


def _matroska(data: Data) -> int | None:
    place = stated_end = 0
    while len(header := data[place : place + 12]) > 1:
        # Both the name and the length tell their own width by their leading zeros.
        name_width = 9 - header[0].bit_length()
        if name_width > 4 or len(header) <= name_width or not header[name_width]:
            break
        name, width = header[:name_width], 9 - header[name_width].bit_length()
        unknown = (1 << 7 * width) - 1  # as a browser's recorder leaves the outer lengths
        length, start = int.from_bytes(header[name_width : name_width + width]) & unknown, place + name_width + width
        end = start + (length if length != unknown else 0)
        if name == _SEGMENT:
            stated_end = end
        elif end > len(data):
            if name in _MATROSKA_PARTS:
                return end
            break
        place = start if name in (_SEGMENT, _CLUSTER) else end
    if stated_end > len(data):
        return stated_end
    return place if place < stated_end else _ending(data, place, _CLUSTER)


def _avi(data: Data) -> int | None:
    """Find an AVI file's early end. Its holes show against the index, as the frames are read."""
    place = 0
    while (header := data[place : place + 8]).startswith(b"RIFF") and header[4:] != b"\xff" * 4:  # which means unknown
        place += 8 + int.from_bytes(header[4:], "little")
    return place if place > len(data) else None


def _program_stream(data: Data) -> int | None:
    place = first_picture = max(data.find(_MPEG_VIDEO), 0)
    while place < len(data):
        if data[place : place + 3] != _START_CODE or data[place + 3] < _MPEG_END:
            if (following := data.find(_START_CODE, place + 1, place + _MPEG_PADDING)) < 0:
                return len(data) if len(data) - place < len(_START_CODE) else _ending(data, place, _MPEG_VIDEO)
            place = following
        elif data[place + 3] == _MPEG_END:
            place += 4
        elif data[place + 3] == _MPEG_PACK:
            place += 14 + (data[place + 13] & 7) if data[place + 4] >> 6 == 1 else 12  # MPEG-2's, or MPEG-1's
        else:
            place += 6 + struct.unpack_from(">H", data, place + 4)[0]
    return place if first_picture and place > len(data) else None


def _transport_stream(data: Data) -> int | None:
    """Find damage in an MPEG transport stream.

    Packets have 188 bytes, or 192 from a camcorder, and each has a G at its start.
    """
    first, step = (0, 188) if data[:377:188] == b"GGG" else (4, 192)
    marked = np.frombuffer(data[first::step], np.uint8) == ord("G")
    count = int(np.flatnonzero(marked)[-1]) + 1
    if not marked[:count].all():
        return int(marked.argmin()) * step
    return len(data) if len(data) % step and len(data) <= count * step + first else None


def _gif(data: Data) -> int | None:
    def palette(flags: int) -> int:
        return 3 << (flags & 7) + 1 if flags & 0x80 else 0

    place = 13 + palette(data[10])
    while (kind := data[place]) != ord(";"):
        if kind not in b"!,":
            return place
        place += 2 if kind == ord("!") else 11 + palette(data[place + 9])
        while length := data[place]:
            place += 1 + length
        place += 1
    return None


def _ogg(data: Data) -> int | None:
    place, ended = 0, False
    while data[place : place + len(_OGG_PAGE)] == _OGG_PAGE:
        table_end = place + _OGG_HEADER + data[place + _OGG_HEADER - 1]
        end = table_end + sum(data[place + _OGG_HEADER : table_end])
        if end > len(data):
            return end
        # Ogg's checksum is zlib's with the bits of every byte in the other order.
        page = data[place:end].translate(_REVERSED_BITS)
        if zlib.crc32(page[:22] + bytes(4) + page[26:], 0xFFFFFFFF) ^ 0xFFFFFFFF != int.from_bytes(page[22:26]):
            return place
        place, ended = end, bool(data[place + len(_OGG_PAGE)] & _OGG_LAST_PAGE)
    return _ending(data, place, _OGG_PAGE) if ended else place


def _flv(data: Data) -> int | None:
    place = int.from_bytes(data[5:9]) + 4
    while place < len(data) and data[place] & 0x1F in _FLV_TAGS:
        place += 15 + int.from_bytes(data[place + 1 : place + 4])
    return place if place > len(data) or len(data) - place > _FLV_TRAILER else None


def _asf(data: Data) -> int | None:
    """Find damage in an ASF file. Packets have one size, and none begins with zeros. A broadcast states no lengths."""
    (header_length,) = struct.unpack_from("<Q", data, 16)
    properties = data.find(_ASF_PROPERTIES, 0, header_length)
    count, flags, size = struct.unpack_from("<Q24xII", data, properties + 56)
    if properties < 0 or flags & 1 or not size:
        return None
    first = header_length + 50
    if first + count * size > len(data):
        return len(data)
    return next((place for place in range(first, first + count * size, size) if not any(data[place : place + 8])), None)


def _mxf(data: Data) -> int | None:
    place = 0
    while data[place : place + len(_MXF_KEY)] == _MXF_KEY:
        width = data[place + 16] & 0x7F if data[place + 16] & 0x80 else 0
        place += 17 + width + (int.from_bytes(data[place + 17 : place + 17 + width]) if width else data[place + 16])
    return _ending(data, place, _MXF_KEY)
