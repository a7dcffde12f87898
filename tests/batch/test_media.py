"""Videos and photos as phones, webcams and recorders make them."""

import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import cv2
import numpy as np
import pandas as pd
import pytest

import liveau
from liveau.sources.files import read_frames
from liveau.sources.footage import Footage, read_piece, survey
from tests.batch.conftest import listing
from tests.batch.media import cut_short, mark_rotated, restamp, write_photo, write_video

KINDS = {
    "h264.mp4": {"muxer": {"movflags": "faststart"}},
    "fragmented.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "open-gop.mkv": {"options": {"x264-params": "open-gop=1"}},
    "intra-refresh.mkv": {"options": {"x264-params": "intra-refresh=1"}},
    "hevc10.mov": {"codec": "libx265", "pixels": "yuv420p10le", "muxer": {"movflags": "faststart"}},
    "av1.mkv": {"codec": "libsvtav1", "options": {"b": "0"}},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "browser.webm": {"codec": "libvpx-vp9", "muxer": {"live": "1"}},
    "h264.avi": {},
    "xvid.avi": {"codec": "mpeg4", "max_b_frames": 2},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "mpeg2.mpg": {"codec": "mpeg2video", "max_b_frames": 2},
    "h264.ts": {},
    "raw.h264": {},
    "moving.gif": {"codec": "gif", "pixels": "rgb8"},
}
UNSEEKABLE = {"raw.h264", "moving.gif"}


@pytest.fixture(scope="module", params=KINDS)
def video(request, tmp_path_factory, woman):
    path = tmp_path_factory.mktemp("kinds") / request.param
    # As root, the AV1 encoder gives its caller's thread real-time priority, which every later process would inherit.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(write_video, path, woman[:100], rate=25, **KINDS[request.param]).result()


def difference(image, other):
    return cv2.absdiff(image, other).mean()


def test_every_frame_comes_with_its_time(video, woman):
    frames = list(read_frames(video))
    assert [frame.number for frame in frames] == list(range(100))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(100) / 25)
    assert difference(frames[42].image, woman[42]) < min(difference(frames[42].image, woman[i]) for i in (0, 95))


@pytest.mark.parametrize(("start", "end"), [(-np.inf, np.inf), (1.9, 3.5)])
def test_pieces_hold_the_same_frames_as_one_reading(video, short_pieces, start, end):
    expected = [frame for frame in read_frames(video) if start <= frame.time < end]
    pieces = survey(Footage(video), start, end).pieces
    frames = [frame for piece in pieces for frame in read_piece(Footage(video), piece) if frame.number >= 0]
    assert [frame[1:] for frame in frames] == [frame[1:] for frame in expected]
    assert all(np.array_equal(a.converted().image, b.image) for a, b in zip(frames, expected, strict=True))
    assert len(pieces) > 1 or video.name in UNSEEKABLE or start > 0


@pytest.mark.parametrize("video", [name for name in KINDS if name != "raw.h264"], indirect=True)  # which has no length
def test_a_file_cut_short_gives_its_good_frames_and_the_cause(video, tmp_path):
    cut = tmp_path / video.name
    cut.write_bytes(video.read_bytes())
    frames = []
    with pytest.raises(liveau.InputError, match="cut short"):
        frames.extend(read_frames(cut_short(cut, 0.85)))
    assert 40 < len(frames) < 100


def test_a_damaged_input_is_written_and_listed_as_failed(annotate, tmp_path, woman):
    cut_short(write_video(tmp_path / "cut.mkv", woman[:60]))
    for _ in range(2):  # a rerun must not pass it off as finished
        status, lines = annotate("cut.mkv", "-o", "out.csv")
        table = pd.read_csv("out.csv")
        assert status == 1
        assert lines[-1].startswith("liveau: cut.mkv is damaged or cut short")
        assert f"{len(table)} frames" in lines[-1]
        assert table.face.notna().sum() > 20


def test_damage_in_the_middle_keeps_the_frames_after_it(annotate, tmp_path, woman, short_pieces):
    path = write_video(tmp_path / "hole.mp4", woman[:120])
    content = bytearray(path.read_bytes())
    content[len(content) // 3 : len(content) // 3 + 1500] = bytes(1500)
    path.write_bytes(content)
    assert annotate(path, "-o", "out.csv", "--overlay").status == 1
    table = pd.read_csv("out.csv")
    assert table.time.iloc[-1] == pytest.approx(119 / 30, abs=1e-5)
    assert list(table.frame.unique()) == list(range(table.frame.nunique()))


def test_data_that_a_phone_appends_is_not_damage(clip):
    path = clip()
    path.write_bytes(path.read_bytes() + b"\0\x10\0\0SEFH" + bytes(40))
    assert len(list(read_frames(path))) == 45


@pytest.mark.parametrize("clockwise", [90, 180, 270])
def test_phone_video_is_read_upright(tmp_path, woman, clockwise):
    path = mark_rotated(write_video(tmp_path / "phone.mp4", [np.rot90(woman[0], clockwise // 90)] * 3), clockwise)
    assert difference(next(read_frames(path)).image, woman[0]) < 4
    assert liveau.annotate(path).roll.abs().max() < 5


@pytest.mark.parametrize(("orientation", "turns"), [(6, 1), (3, 2), (8, 3)])
def test_a_photo_is_read_upright(tmp_path, woman, orientation, turns):
    path = write_photo(tmp_path / "phone.jpg", np.rot90(woman[0], turns), orientation)
    assert difference(next(read_frames(path)).image, woman[0]) < 4


def test_non_square_pixels_are_made_square(tmp_path, woman):
    path = write_video(tmp_path / "wide.mp4", [cv2.resize(woman[0], (120, 192))], sample_aspect_ratio=Fraction(4, 3))
    assert difference(next(read_frames(path)).image, woman[0]) < 4


@pytest.mark.parametrize(
    "stamps",
    [[0, 33, 66, 400, 433, 1500], [0, 8, 17, 25, 33, 42], [-80, -40, 0, 40, 80, 120], [500, 540, 540, 540, 660, 700]],
    ids=["variable", "120 fps", "negative", "repeated"],
)
def test_every_frame_has_a_row_with_its_true_time(annotate, tmp_path, woman, stamps):
    plain = write_video(tmp_path / "plain.mkv", woman[:6], options={"bf": "0"})
    path = restamp(plain, tmp_path / ("odd.ts" if stamps[0] < 0 else "odd.mkv"), stamps)
    assert annotate(path, "-o", "out.csv", "--overlay", "--report", "--events").status == 0
    table = pd.read_csv("out.csv")
    assert list(table.time) == pytest.approx((np.array(stamps) - stamps[0]) / 1000)
    assert table.AU12.notna().all()
    shown = [frame.time for frame in read_frames(tmp_path / "out.overlay.mp4")]
    assert shown == pytest.approx(list(table.time), abs=1e-3)


@pytest.mark.parametrize("claimed", [3, 5000])
def test_a_wrong_frame_count_in_the_header_changes_nothing(tmp_path, woman, claimed):
    path = write_video(tmp_path / "lying.avi", woman[:12], codec="mpeg4")
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"avih") + 24, claimed)
    struct.pack_into("<I", content, content.index(b"strh") + 40, claimed)
    path.write_bytes(content)
    assert list(liveau.annotate(path).frame) == list(range(12))


def test_grey_deep_and_transparent_photos_come_in_natural_order(tmp_path, woman):
    write_photo(tmp_path / "10.png", cv2.cvtColor(woman[0], cv2.COLOR_BGR2BGRA))
    write_photo(tmp_path / "2.png", woman[0].astype(np.uint16) * 257)
    write_photo(tmp_path / "1.png", cv2.cvtColor(woman[0], cv2.COLOR_BGR2GRAY))
    table = liveau.annotate(tmp_path)
    assert list(table.source) == [str(tmp_path / name) for name in ("1.png", "2.png", "10.png")]
    assert list(table.face) == [0, 0, 0]
    assert table.iloc[1, 1:].equals(table.iloc[2, 1:])


def test_a_folder_of_frames_is_one_video(annotate, tmp_path, woman, short_pieces):
    for number, image in enumerate(woman[:60]):
        write_photo(tmp_path / "take" / f"{number}.png", image)
    (tmp_path / "take" / "44.png").write_bytes(b"lost")
    status, lines = annotate("take", "--fps", "25", "--overlay")
    table, kept = pd.read_csv("liveau-output/take.csv"), [number for number in range(60) if number != 44]
    assert (status, "44.png" in lines[-1]) == (1, True)
    assert list(table.file) == [f"{number}.png" for number in kept]
    assert list(table.time) == pytest.approx(np.array(kept) / 25)
    assert set(table.face) == {0}


def png_claiming(width, height):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(bytes(999))) + chunk(b"IEND")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.mp4", None, "cannot read missing.mp4"),
        ("empty.mp4", b"", "empty.mp4 is empty"),
        ("noise.mp4", bytes(range(256)) * 20, "cannot read noise.mp4 as a video"),
        ("notes.txt", b"Some notes.\n" * 200, "notes.txt holds no video"),
        ("noise.jpg", b"no picture", "cannot read noise.jpg as a photo"),
        ("large.png", png_claiming(40_000, 100), "40000 x 100 pixels: the limit for photos is 250 megapixels"),
        ("huge.png", png_claiming(16_000, 16_000), "the limit for photos is 250 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_an_unusable_input_gets_one_clear_line(annotate, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    status, (line,) = annotate(name)
    assert status == 1
    assert cause in line
    assert not (tmp_path / "liveau-output").exists()
    with pytest.raises(liveau.InputError, match=cause):
        liveau.annotate(name)


def test_a_video_beyond_the_size_limit_is_refused(annotate, tmp_path):
    write_video(tmp_path / "wide.mkv", [np.zeros((16, 8200, 3), np.uint8)], codec="ffv1")
    assert annotate("wide.mkv") == (1, ["liveau: wide.mkv is 8200 x 16 pixels: the limit for video is 8192 a side"])


def test_an_mp4_that_lost_its_index_says_so(annotate, clip, tmp_path):
    status, (line,) = annotate(cut_short(clip()), "-o", "out.csv")
    assert (status, "cut short" in line) == (1, True)
    assert listing(tmp_path) == ["clip.mp4"]
