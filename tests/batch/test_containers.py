"""Time, orientation, damage and unread parts, in files that FFmpeg's own command and the photo libraries write."""

import shutil
import struct
import subprocess
from itertools import product

import numpy as np
import PIL.Image
import pillow_heif
import pytest

import liveau
from liveau.files import DEMO_CLIP
from liveau.sources.files import read_frames, read_raw_frames
from liveau.sources.footage import Footage, read_piece, survey
from liveau.vision.window import Window
from tests.batch.media import restamp, write_video
from tests.conftest import require

CONTAINERS = {
    "plain.mp4": "-movflags faststart",
    "fragmented.mp4": "-movflags frag_keyframe+empty_moov",
    "h264.mkv": "",
    "mjpeg.mkv": "-c:v mjpeg",
    "vp8.webm": "-c:v libvpx -deadline realtime",
    "mpeg4.avi": "",
    "mjpeg.avi": "-c:v mjpeg",
    "mpeg1.mpg": "-q 4",
    "dvd.vob": "-q 4",
    "h264.ts": "-c:v libx264",
    "h264.m2ts": "-c:v libx264",
    "theora.ogv": "-q:v 7",
    "h264.flv": "-c:v libx264 -ar 44100",
    "wmv.wmv": "-q 4",
    "mpeg2.mxf": "-ar 48000 -q 4",
    "moving.gif": "",
}


def ffmpeg(*arguments):
    require(shutil.which("ffmpeg"), "the ffmpeg command is not installed")
    words = [word for item in arguments for word in (item.split() if isinstance(item, str) else [str(item)])]
    return subprocess.run(["ffmpeg", "-v", "error", *words], check=True, capture_output=True).stdout


def times_and_fault(path):
    times = []
    try:
        times.extend(frame.time for frame in read_raw_frames(path))
    except liveau.InputError as error:
        return times, str(error)
    return times, ""


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "small.mp4"
    ffmpeg("-i", DEMO_CLIP, "-f lavfi -i sine -t 3 -r 25 -s 192x144", path)
    return path


@pytest.mark.parametrize("name", CONTAINERS)
def test_no_frame_is_lost_to_a_hole_or_an_early_end_without_a_word(small, tmp_path, name):
    path, random = tmp_path / name, np.random.default_rng(0)
    ffmpeg("-i", small, "-g 15", CONTAINERS[name], path)
    content, (whole, fault) = path.read_bytes(), times_and_fault(path)
    assert (len(whole), fault) == (75, "")
    losses = 0
    for _ in range(4):
        start, length = (int(len(content) * random.uniform(*shares)) for shares in ((0.4, 0.75), (0.05, 0.15)))
        for damaged in content[: start | 1], content[:start] + bytes(length) + content[start + length :]:
            path.write_bytes(damaged)
            times, fault = times_and_fault(path)
            assert len(times) == 75 or "damaged" in fault, (start, length, len(damaged))
            assert (np.diff(times) >= 0).all()
            losses += len(times) < 75
    assert losses >= 4


def test_frames_after_a_hole_in_an_avi_keep_their_times(data):
    times, fault = times_and_fault(data / "faults" / "holed.avi")
    assert times == pytest.approx(np.r_[0:36, 43:72] / 30, abs=1e-5)
    assert "frames before 1.4 s are missing" in fault


def test_a_part_answers_for_a_hole_before_its_end_only(small, tmp_path):
    ffmpeg("-i", small, "-g 5 -c:v mjpeg", path := tmp_path / "holed.mkv")
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2] + bytes(9000) + content[len(content) // 2 + 9000 :])
    assert len(list(read_piece(Footage(path), *survey(Footage(path), end=1).pieces))) == 25
    with pytest.raises(liveau.InputError, match="damaged"):
        list(read_piece(Footage(path), *survey(Footage(path), end=2.8).pieces))


@pytest.mark.parametrize("seconds", [0.5, 3])
def test_time_goes_on_through_two_files_joined_end_to_end(small, tmp_path, short_pieces, seconds):
    ffmpeg("-i", small, "-c:v libx264 -g 5", first := tmp_path / "first.ts")
    ffmpeg("-i", small, f"-c:v libx264 -g 5 -output_ts_offset {3 - seconds}", second := tmp_path / "second.ts")
    (joined := tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    frames = [frame for piece in survey(Footage(joined)).pieces for frame in read_piece(Footage(joined), piece)]
    assert [frame.time for frame in frames if frame.number >= 0] == pytest.approx(np.arange(150) / 25)


def test_time_rises_where_the_first_frames_have_no_stamps(data):
    assert times_and_fault(data / "faults" / "negative_pts.mkv") == (pytest.approx(np.arange(72) / 30, abs=1e-3), "")


def test_one_stray_stamp_moves_no_other_frame(tmp_path, woman):
    plain = write_video(tmp_path / "plain.mkv", woman[:6], rate=25, options={"bf": "0"})
    path = restamp(plain, tmp_path / "stray.mkv", [0, 40, 80, 120, 160, 200])
    content = path.read_bytes()
    assert content.count(b"\x81\x00\x78\x00") == 1  # a block of track 1 at 120 ms
    path.write_bytes(content.replace(b"\x81\x00\x78\x00", b"\x81\x70\x00\x00"))
    assert times_and_fault(path) == (pytest.approx(np.arange(6) / 25), "")


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
@pytest.mark.parametrize("delay", [0, 1])
def test_the_pictures_offset_is_known(small, tmp_path, suffix, delay):
    path = tmp_path / f"late{suffix}"
    ffmpeg(f"-itsoffset {delay} -i", small, "-i", small, "-map 0:v -map 1:a -c copy", path)
    assert survey(Footage(path)).offset == pytest.approx(delay, abs=0.03)


@pytest.mark.parametrize(("degrees", "flip"), [*product([0, 90, 180, 270], [1, -1]), (30, 1)])
def test_the_display_matrix_is_applied_as_ffmpeg_applies_it(tmp_path, woman, degrees, flip):
    path = write_video(tmp_path / "turned.mp4", woman[40:43])
    content = bytearray(path.read_bytes())
    cos, sin = (round(65536 * f(np.radians(degrees))) for f in (np.cos, np.sin))
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, flip * cos, sin, 0, -flip * sin, cos)
    path.write_bytes(content)
    (tmp_path / "shown.png").write_bytes(ffmpeg("-i", path, "-frames:v 1 -c:v png -f image2pipe -"))
    shown, picture = next(read_frames(tmp_path / "shown.png")).image, next(read_raw_frames(path)).picture
    assert np.abs(picture.whole().astype(int) - shown).mean() < 4
    crops = np.zeros((2, 64, 64, 3), np.uint8)
    for source, crop in zip((picture, shown), crops, strict=True):
        Window(70, 90, 90, 0.2).cut(source, crop, on_black=True)
    assert np.abs(crops[0].astype(int) - crops[1]).mean() < 4


@pytest.mark.parametrize("name", ["tiled.heic", "turned.HEIC", "heic.jpg", "plain.avif", "turned.avif"])
def test_heic_and_avif_photos_are_read_whole_and_upright(tmp_path, demo_frames, monkeypatch, name):
    pillow_heif.register_heif_opener()
    monkeypatch.setattr(pillow_heif.options, "GRID_TILE_SIZE", 256)
    exif, turned = PIL.Image.Exif(), name.startswith("turned")
    exif[0x112] = 6 if turned else 1
    photo = PIL.Image.fromarray(np.rot90(demo_frames[42][..., ::-1], turned))
    photo.save(tmp_path / name, "AVIF" if name.endswith("avif") else "HEIF", exif=exif.tobytes())
    assert (b"grid" in (tmp_path / name).read_bytes()[:2000]) == (not name.endswith("avif"))
    assert np.abs(next(read_frames(tmp_path / name)).image.astype(int) - demo_frames[42]).mean() < 4
    assert liveau.annotate(tmp_path).AU12.item() > 2


@pytest.mark.parametrize("suffix", [".webp", ".png", ".tif", ".avif", ".heic"])
def test_a_photo_with_several_pictures_says_so(tmp_path, woman, suffix):
    pillow_heif.register_heif_opener()
    first, *others = (PIL.Image.fromarray(woman[frame][..., ::-1]) for frame in (0, 42, 95))
    first.save(path := tmp_path / f"pages{suffix}", save_all=True, append_images=others)
    with pytest.warns(UserWarning, match="only one of its 3 pictures is measured"):
        assert len(liveau.annotate(path).dropna(subset="face")) == 1


def test_a_cameras_preview_is_not_a_second_picture(tmp_path, woman):
    photo = PIL.Image.fromarray(woman[0])
    photo.save(tmp_path / "camera.jpg", "MPO", save_all=True, append_images=[photo.reduce(2)])
    assert survey(Footage(tmp_path / "camera.jpg")).warnings == ()


def test_a_second_video_stream_is_named_and_cover_art_is_no_video(small, tmp_path, caplog):
    ffmpeg("-i", small, "-map 0:v -map 0:v -c copy -t 0.2", two := tmp_path / "two.mkv")
    with pytest.warns(UserWarning, match="only one of its 2 video streams"):
        liveau.annotate(two)
    next(read_frames(two))
    assert "only one of its 2 video streams" in caplog.text
    ffmpeg("-i", small, "-frames:v 1", cover := tmp_path / "cover.png")
    ffmpeg("-i", small, "-i", cover, "-map 0 -map 1 -c copy -disposition:v:1 attached_pic", tmp_path / "film.mp4")
    assert survey(Footage(tmp_path / "film.mp4"))[1::4] == (75, ())
    ffmpeg("-i", small, "-i", cover, "-map 0:a -map 1 -c copy -disposition:v attached_pic", tmp_path / "song.m4a")
    with pytest.raises(liveau.InputError, match="holds no video, only cover art"):
        liveau.annotate(tmp_path / "song.m4a")
