"""Events, summaries, OpenFace, ELAN, overlays and reports."""

from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import pandas as pd
import pytest

import liveau
from liveau.outputs.drawing import draw_faces
from liveau.outputs.events import EventFinder
from liveau.outputs.schema import number_rows
from liveau.outputs.summary import Summary
from liveau.outputs.table import open_table
from liveau.records import Box, Face, Observation, Pose, Result
from liveau.sources import footage
from liveau.sources.files import read_frames
from tests.batch import media
from tests.batch.media import beep_time, scene, write_photo, write_video
from tests.batch.test_measuring import READERS
from tests.conftest import require

UNITS = ("AU12", "AU43")
_ = None  # no face in this frame; a negative intensity is one that was inferred


def face_with(values, units=UNITS, track=0, box=(0, 0, 100, 100), pose=(0, 0, 0)):
    values = np.array(values, float)
    points = np.zeros((478, 3), np.float32) + np.float32([box[0], box[1], 0])
    found = Observation(track, 1.0, Box(*box), Pose(*pose), points, np.ones(478, bool), True)
    return Face(units, np.array([abs(values), abs(values).round(), 0 * values, np.where(values < 0, 0.4, 1)]), found)


def rows_of(unit, course):
    """One unit's course at ten frames a second; the other rests."""
    faces = [[] if value is None else [face_with([value * (unit == name) for name in UNITS])] for value in course]
    return number_rows([Result(frame, frame / 10, own) for frame, own in enumerate(faces)], UNITS)


def events_in(rows, block=100):
    finder = EventFinder(UNITS)
    for start in range(0, len(rows), block):
        finder.add(rows[start : start + block], np.full(block, 0.1))
    return finder.finish()


@pytest.mark.parametrize("block", [1, 2, 3, 100])
@pytest.mark.parametrize(
    ("unit", "course", "expected"),
    [
        ("AU12", [0, 0.6, 2, 3.2, 0.7, 2, 0.2, 0], [("AU12", 0.1, 0.3, 0.6, 3, True)]),
        ("AU12", [0, 0.6, 0.9, 0.6, 0], []),
        ("AU12", [2, 2, 0, 1, 4], [("AU12", 0.0, 0.0, 0.2, 2, False), ("AU12", 0.3, 0.4, 0.5, 4, False)]),
        ("AU12", [0, 2, _, 3, 0], [("AU12", 0.1, 0.1, 0.2, 2, False), ("AU12", 0.3, 0.3, 0.4, 3, False)]),
        ("AU12", [0, 2, -5, -5, 0, -4, -4, 0], [("AU12", 0.1, 0.1, 0.2, 2, False)]),
        ("AU43", [0, 5, 4, 0, 0, 3, 0], [("blink", 0.1, 0.1, 0.3, 5, True), ("blink", 0.5, 0.5, 0.6, 3, True)]),
        ("AU43", [0, 4, 5, 5, 5, 5, 5, 0], [("AU43", 0.1, 0.2, 0.7, 5, True)]),
        ("AU43", [0, -5, 0, 5, _, 0], []),
    ],
    ids=["one event", "too faint", "at the ends", "face lost", "inferred", "blinks", "eyes closed", "unseen blinks"],
)
def test_events(unit, course, expected, block):
    found = events_in(rows_of(unit, course), block)
    assert [(e.name, e.onset, e.apex, round(e.offset, 6), e.level, e.whole) for e in found] == expected


def test_the_summary_weighs_by_time_and_leaves_out_what_was_inferred():
    rows, summary = rows_of("AU12", [0, 3, -5, _, 0]), Summary(UNITS)
    summary.add(rows[:2], np.array([0.1, 0.3]))
    summary.add(rows[2:], np.full(3, 0.1))
    (face,) = summary.faces(events_in(rows))
    expected = {"found": 0.8, "usable": 0.6, "AU12_mean": 1.8, "AU12_active": 0.6, "AU12_events": 1, "blinks": 0}
    assert (expected | {"AU12_usable": 0.6, "AU43_usable": 0.8}).items() <= face.items()
    assert summary.coverage() == (5, 0.2, 0.25, 1)


def test_a_unit_that_was_never_seen_has_empty_cells_in_the_summary():
    summary = Summary(UNITS)
    summary.add(rows_of("AU43", [-1, -1]), np.full(2, 0.1))
    (face,) = summary.faces([])
    assert [face[name] for name in ("AU43_mean", "AU43_active", "AU43_events", "blinks")] == [None] * 4


@pytest.fixture
def acted(tmp_path, woman):
    """A smile from about 0.8 to 2 s, and a blink at 2.7 s."""
    return write_video(tmp_path / "acted #1.mp4", [*woman[:72], *woman[163:185]]).name


def test_elan_tiers_hold_the_events_of_the_table(annotate, acted):
    require(find_spec("pympi"), "pympi-ling is not installed")
    from pympi import Eaf

    annotate(acted, "-o", "out/x.csv", "--events", "--summary")
    events, eaf = pd.read_csv("out/x.events.csv"), Eaf("out/x.eaf")
    assert {"AU12", "blink"} <= set(events.event)
    assert pd.read_csv("out/x.summary.csv").blinks[0] == 1
    assert set(eaf.get_tier_names()) == {f"face 0 {name}" for name in events.event}
    for name, own in events.groupby("event"):
        labels = ["blink" if name == "blink" else " ABCDE"[level] for level in own.level]
        spans = zip((1000 * own.onset).round(), (1000 * own.offset).round(), labels, strict=True)
        assert sorted(eaf.get_annotation_data_for_tier(f"face 0 {name}")) == list(spans)
    assert eaf.get_linked_files()[0]["RELATIVE_MEDIA_URL"] == "../acted #1.mp4"
    assert eaf.get_linked_files()[0]["MEDIA_URL"] == f"file://{Path(acted).resolve()}"


@pytest.mark.parametrize(
    ("name", "sound", "start"),
    [("a.mp4", "aac", 0), ("a.mp4", "aac", 0.4), ("a.mkv", "libopus", 0.4), ("a.ts", "aac", 0), ("a.avi", "mp3", 0)],
)
def test_the_overlay_keeps_the_sound_in_step(annotate, tmp_path, woman, name, sound, start):
    images = [scene((320, 192), (image, 0, 0)) for image in woman[:36]]
    path = write_video(tmp_path / name, images, beep=(sound, 0.8), options={"bf": "0"})
    assert annotate(name, "-o", "out.csv", "--overlay", "--start", start).status == 0
    with av.open("out.overlay.mp4") as overlay, av.open(str(path)) as original:
        assert [stream.codec_context.name for stream in overlay.streams] == ["h264", "aac"]
        assert (overlay.streams.video[0].format.name, overlay.streams.video[0].start_time) == ("yuv420p", 0)
        assert overlay.duration / av.time_base == pytest.approx(1.2 - start, abs=0.08)
        begins = start + (0 if name == "a.avi" else next(original.decode(video=0)).time)  # AVI stores no times
    assert beep_time("out.overlay.mp4") == pytest.approx(beep_time(path) - begins, abs=0.005)
    frames = list(read_frames(Path("out.overlay.mp4")))
    assert len(frames) == 36 - 30 * start
    assert cv2.absdiff(frames[-1].image, images[-1]).max() > 80


def test_an_overlay_made_in_parts_has_every_frame_once_with_its_own_face(annotate, tmp_path, woman, short_pieces):
    images = [scene((400, 192), (image, frame, 0)) for frame, image in enumerate(woman[:100])]
    path = write_video(tmp_path / "a.mp4", images, beep=("aac", 2.5), options={"g": "10"})
    assert len(footage.survey(footage.Footage(path)).pieces) > 3
    assert annotate(path, "-o", "out.csv", "--overlay").status == 0
    frames, table = list(read_frames(Path("out.overlay.mp4"))), pd.read_csv("out.csv")
    assert [frame.time for frame in frames] == pytest.approx(list(table.time), abs=1e-4)
    assert beep_time("out.overlay.mp4") == pytest.approx(beep_time(path), abs=0.005)
    for frame, image, left in zip(frames, images, table.x, strict=True):
        drawn = cv2.absdiff(frame.image, image).max(2) > 60
        assert np.flatnonzero(drawn.any(0))[0] == pytest.approx(left, abs=3)


def test_an_overlay_plays_on_where_the_times_start_again(annotate, tmp_path, woman):
    half = write_video(tmp_path / "half.ts", woman[:45], beep=("aac", 0.8), muxer={"output_ts_offset": "100"})
    Path("twice.ts").write_bytes(2 * half.read_bytes())
    annotate("twice.ts", "-o", "out.csv", "--overlay")
    assert [frame.time for frame in read_frames(Path("out.overlay.mp4"))] == pytest.approx(np.arange(90) / 30, abs=1e-3)
    assert beep_time("out.overlay.mp4") == pytest.approx(0.8, abs=0.04)


def test_an_overlay_takes_slow_mp3_and_leaves_out_damaged_sound(annotate, tmp_path, woman, monkeypatch):
    content = bytearray(write_video(tmp_path / "hole.mp4", woman[:60], beep=("aac", 0)).read_bytes())
    content[len(content) // 3 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 3)
    Path("hole.mp4").write_bytes(content)
    monkeypatch.setattr(media, "SOUND_RATE", 11025)
    write_video(tmp_path / "slow.mkv", woman[:30], beep=("mp3", 0.5))
    for name, status in ("hole.mp4", 1), ("slow.mkv", 0):
        assert annotate(name, "-o", "out.csv", "--overlay").status == status
        with av.open("out.overlay.mp4") as overlay:
            assert sum(frame.samples for frame in overlay.decode(audio=0)) > 40_000


def test_the_overlay_keeps_colours_and_takes_odd_sizes(annotate, tmp_path):
    write_video(tmp_path / "odd.mkv", [np.full((51, 75, 3), (30, 200, 90), np.uint8)] * 2, codec="ffv1", pixels="bgr0")
    annotate("odd.mkv", "-o", "out.csv", "--overlay")
    assert next(read_frames(Path("out.overlay.mp4"))).image[20, 20] == pytest.approx((30, 200, 90), abs=4)


@pytest.mark.parametrize("spacing", [(110, 110), (110, 200), (260, 300)])
def test_bars_cover_no_face(units, spacing):
    boxes = [(5 + spacing[0] * x, 30 + spacing[1] * y, 100, 100) for x in range(3) for y in range(2)]
    faces = [face_with([3] * len(units), units, track, box) for track, box in enumerate(boxes)]
    plain, barred = np.zeros((2, 480, 800, 3), np.uint8)
    draw_faces(plain, faces, bars=False)
    draw_faces(barred, faces)
    bars = (plain != barred).any(2)
    assert bars.any()
    assert not any(bars[y : y + height, x : x + width].any() for x, y, width, height in boxes)


@pytest.mark.parametrize("suffix", READERS)
def test_a_table_is_readable_however_its_writing_ends(tmp_path, suffix):
    path = tmp_path / f"live{suffix}"

    def interrupted():
        with open_table(path, UNITS) as table:
            table.write("=nan", [Result(0, 0.0, [face_with([2, 0])]), Result(1, 0.1, [])])
            assert path.exists() == (suffix != ".parquet")
            assert suffix == ".parquet" or len(READERS[suffix](path)) == 2
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    table = READERS[suffix](path)
    assert (table.source[0], list(table.AU12.fillna(-1))) == ("./=nan" if suffix == ".csv" else "=nan", [2, -1])
    with pytest.raises(liveau.OutputError, match="exists"):
        interrupted()


def test_elan_follows_the_files_clock_where_the_picture_begins_late(annotate, data):
    annotate(data / "faults/late_video.mp4", "-o", "x.csv", "--events", "--summary")
    first = min(int(slot.get("TIME_VALUE")) for slot in ElementTree.parse("x.eaf").iter("TIME_SLOT"))
    assert pd.read_csv("x.summary.csv").picture_offset[0] == pytest.approx(1, abs=0.03)
    assert first / 1000 == pytest.approx(pd.read_csv("x.events.csv").onset.min() + 1, abs=0.03)


def test_mirrored_swaps_the_sides_and_nothing_else(annotate, tmp_path, woman):
    photo = write_photo(tmp_path / "a.png", woman[42])
    annotate(photo, "-o", "out.csv", "--mirrored")
    plain = liveau.annotate(photo).iloc[0]
    for row in pd.read_csv("out.csv").iloc[0], liveau.annotate(photo, mirrored=True).iloc[0]:
        assert list(row[["AU12_left", "AU12_right", "AU12", "yaw"]]) == list(
            plain[["AU12_right", "AU12_left", "AU12", "yaw"]]
        )
    assert plain.AU12_left != plain.AU12_right
