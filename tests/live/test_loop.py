"""The feed's promises, and `liveau.stream`."""

import subprocess
import sys
import threading
from contextlib import closing
from itertools import islice

import cv2
import numpy as np
import pandas as pd
import pytest

import liveau
from liveau.live.controls import Recorder
from liveau.live.following import Subject
from liveau.sources.feed import DroppedError, Feed, Shot
from liveau.text import masked
from tests.live.conftest import UNITS, made_face, made_result, write_clip
from tests.live.counterparts import eventually


class Scripted:
    name, can_wait = "scripted", False

    def __init__(self, shots):
        self.shots = shots


class Collector:
    def __init__(self):
        self.frames, self.closed = [], False

    def write(self, result):
        self.frames.append(result.frame)

    def close(self):
        self.closed = True


def shot(time):
    return Shot(np.zeros((2, 2, 3), np.uint8), time, 0.0)


def test_only_the_newest_frame_waits():
    done = threading.Event()

    def shots(stop):
        yield from map(shot, range(10, 110))
        done.set()

    with closing(Feed(Scripted(shots))) as feed:
        done.wait(60)
        assert [(frame.number, frame.time) for frame, _ in feed.frames()] == [(99, 99)]


def test_pauses_between_attempts_grow_to_a_limit_and_start_afresh():
    pauses, works = [], iter([True, *[False] * 6, True, False])

    def shots(stop):
        stop.wait = pauses.append
        if (working := next(works, None)) is not None:
            yield from [shot(0)] * working
            raise DroppedError("gone")

    with closing(Feed(Scripted(shots))) as feed:
        list(feed.frames())
    assert pauses == [0.25, 0.5, 1, 2, 4, 4, 4, 0.25, 0.5]


def test_duration_ends_a_source_that_has_gone_quiet():
    def shots(stop):
        yield shot(0)
        stop.wait()

    with closing(Feed(Scripted(shots))) as feed:
        feed.wait(60)
        assert len(list(feed.frames(0.2))) == 1


def test_a_file_plays_to_its_end_into_every_sink(clip, tmp_path, analyzer):
    collector = Collector()
    results = list(liveau.stream(clip, sinks=[collector], record=tmp_path / "live.csv", inferred=True))
    assert (results[0].frame, results[-1].frame) == (0, 59)
    assert [result.time for result in results] == pytest.approx([result.frame / 30 for result in results], abs=1e-5)
    assert max(result.faces[0].intensities["AU12"] for result in results) > results[0].faces[0].intensities["AU12"] + 1
    assert (collector.frames[-1], collector.closed) == (59, True)
    table, batch = pd.read_csv(tmp_path / "live.csv"), liveau.annotate(clip)
    assert list(table.columns) == list(batch.columns)
    assert table.frame.tolist() == [result.frame for result in results]
    (published,) = results[-1].message["faces"]
    assert table.iloc[-1][list(published)].replace({np.nan: None}).to_dict() == published
    assert list(published) == list(table.columns[3:])


def test_time_runs_on_through_a_loop_until_the_duration(tmp_path, demo_frames, analyzer):
    results = list(liveau.stream(write_clip(tmp_path / "short.mp4", demo_frames[:4]), loop=True, duration=0.85))
    assert 8 <= results[-1].frame < 26
    assert [result.time for result in results] == pytest.approx([result.frame / 30 for result in results], abs=1e-4)


def test_leaving_the_loop_closes_everything(clip, tmp_path, analyzer):
    threads, collector = set(threading.enumerate()), Collector()
    everything = {"sinks": [collector], "record": tmp_path / "live.parquet", "dashboard": True, "port": 0}
    for count, _ in enumerate(liveau.stream(clip, loop=True, publish="ws://127.0.0.1:0", **everything), 1):
        if count == 3:
            break
    assert len(pd.read_parquet(tmp_path / "live.parquet")) == 3
    assert collector.closed
    eventually(lambda: set(threading.enumerate()) <= threads)


def test_a_stalled_sink_holds_up_nothing_and_a_failing_one_is_heard(clip, analyzer):
    released = threading.Event()

    class Stalled(Collector):
        def write(self, result):
            released.wait()
            raise KeyError("my bug")

    stream = liveau.stream(clip, loop=True, sinks=[stalled := Stalled()])
    assert len(list(islice(stream, 10))) == 10
    released.set()
    with pytest.raises(KeyError, match="my bug"):
        list(islice(stream, 300))
    assert stalled.closed


def test_a_damaged_file_keeps_its_good_frames(clip, tmp_path, analyzer):
    (tmp_path / "cut.mp4").write_bytes(clip.read_bytes()[: clip.stat().st_size // 4])
    with pytest.raises(liveau.InputError, match="cut short"):
        list(liveau.stream(tmp_path / "cut.mp4", record=tmp_path / "live.csv"))
    assert pd.read_csv(tmp_path / "live.csv").face.notna().all()


def test_a_recording_replaces_nothing_and_a_failed_start_leaves_none(clip, tmp_path, analyzer):
    (tmp_path / "old.csv").write_text("yesterday")
    with pytest.raises(liveau.OutputError, match="exists"):
        liveau.stream(clip, record=tmp_path / "old.csv")
    (tmp_path / "bad.mp4").write_text("no video")
    with pytest.raises(liveau.InputError, match=r"bad\.mp4"):
        liveau.stream(tmp_path / "bad.mp4", record=tmp_path / "new.csv")
    assert (tmp_path / "old.csv").read_text() == "yesterday"
    assert not (tmp_path / "new.csv").exists()


def test_a_failing_disk_leaves_whole_rows_and_says_where(clip, tmp_path, analyzer):
    script = """
import resource, sys, liveau
stream = liveau.stream(sys.argv[1], loop=True, record=sys.argv[2])
resource.setrlimit(resource.RLIMIT_FSIZE, (30_011, 30_011))
list(stream)
"""
    pytest.importorskip("resource")
    run = subprocess.run([sys.executable, "-c", script, clip, tmp_path / "x.csv"], capture_output=True, timeout=120)
    assert f"File too large; the rows so far are in {tmp_path / 'x.csv'}".encode() in run.stderr
    header, *rows, end = (tmp_path / "x.csv").read_text().split("\n")
    assert {row.count(",") for row in rows} == {header.count(",")}
    assert end == ""


def test_a_recording_is_the_same_in_parquet_and_leaves_out_what_is_hidden(tmp_path):
    for name, inferred in ("a.csv", False), ("a.parquet", False), ("b.parquet", True):
        recorder = Recorder(tmp_path / name, UNITS, inferred)
        recorder.write(made_result(0, made_face(3, gaze=(1, 2), AU12=3.125, AU04=2, hidden=["AU04"])))
        recorder.write(made_result(0.1))
        recorder.close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "a.parquet", "b.parquet"]
    table = pd.read_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(table, pd.read_csv(tmp_path / "a.csv"), check_dtype=False)
    assert (table.AU12[0], table.AU04.isna().all(), pd.read_parquet(tmp_path / "b.parquet").AU04[0]) == (3.125, True, 2)


def followed(subject, *frames):
    """Each frame is a time and the tracks in view."""
    found = [subject(list(map(made_face, tracks)), seconds) for seconds, *tracks in frames]
    return [face and face.landmarks.track for face in found]


def test_the_subject_is_not_lost_to_a_companion():
    subject = Subject().find_or_stand_in
    assert followed(subject, (0, 0), (1, 0, 1), (2, 1), (3.5, 0, 1)) == [0, 0, None, 0]
    assert followed(subject, (4, 1), (5, 1, 2), (6, 0, 1, 2)) == [None, 2, 0]  # 2 could be the subject, unrecognised
    assert followed(subject, (7, 1), (70, 1), (71, 1, 3), (72, 1), (73, 1, 3)) == [None, 1, 3, None, 3]
    assert Subject().find_or_stand_in([made_face(0, height=60), made_face(1)], 0).landmarks.track == 1


def test_a_numbered_subject_is_succeeded_only_after_a_minute_and_until_they_are_back():
    frames = (0, 0), (100, 0), (101, 0, 1), (102, 0, 2), (165, 0), (166, 0, 3), (167, 1, 3)
    assert followed(Subject(1).find, *frames) == [None, None, 1, None, None, 3, 1]


def test_set_neutral_does_what_the_same_picture_does_as_neutral(tmp_path, demo_frames, analyzer):
    cv2.imwrite(str(photo := tmp_path / "me.png"), demo_frames[42])
    given = liveau.Analyzer(neutral=photo).process(demo_frames[42]).faces[0].values[0]
    with liveau.stream(photo, loop=True) as stream:
        assert stream.set_neutral() == []  # nobody has been seen yet
        before = next(stream)
        assert stream.set_neutral(1) == []
        assert stream.set_neutral() == [0]
        after = next(result for result in stream if result.time > 0.5)
        stream.clear_neutral()
        cleared = next(result for result in stream if result.time > 1)
    assert abs(cleared.faces[0].values[0] - given).max() > abs(after.faces[0].values[0] - given).max() + 0.5
    assert abs(after.faces[0].values[0] - given).max() < abs(before.faces[0].values[0] - given).max() / 4


def test_a_mirrored_source_has_its_sides_swapped_back(data, analyzer):
    def lead_of_the_right(**options):
        with liveau.stream(data / "faults" / "half_smile.mp4", **options) as stream:
            (face,) = next(result for result in stream if result.frame >= 18).message["faces"]
        return face["AU12_right"] - face["AU12_left"]

    assert lead_of_the_right(mirrored=True) < -1 < 1 < lead_of_the_right()


def test_a_drawing_has_a_lane_for_each_side_and_a_line_for_the_gaze():
    def drawn(face, **options):
        face.landmarks.points[:] = 100, 100, 0
        liveau.draw_faces(picture := np.zeros((400, 600, 3), np.uint8), [face], **options)
        return picture

    def rows_of_bars(**units):
        return np.flatnonzero((drawn(made_face(**units), mesh=False) == (190, 230, 70)).all(2).any(1)).tolist()

    assert rows_of_bars(AU12_left=5) + rows_of_bars(AU12_right=5) == rows_of_bars(AU12=5) != []
    for mirror, tip in (False, 130), (True, 470):
        blue, _, red = cv2.split(drawn(made_face(gaze=(0, 30)), bars=False, mirror=mirror))
        columns = np.flatnonzero((cv2.subtract(red, blue) > 60).any(0))
        assert columns[0 if mirror else -1] == pytest.approx(tip, abs=2)


def test_a_covered_face_is_no_neutral_face(analyzer, make_result):
    (face,) = make_result(0).faces
    face.landmarks.visible = np.arange(478) < 200
    assert analyzer.set_neutral([face]) == []


def test_no_kernel_is_loaded_after_the_warm_up(analyzer):
    script = """
import liveau, numba.core.event
from liveau.files import DEMO_CLIP
from liveau.sources.files import read_frames
analyzer = liveau.Analyzer()
analyzer.warm_up()
with numba.core.event.install_recorder("numba:compiler_lock") as loads:
    for image, number, time in read_frames(DEMO_CLIP):
        if number % 10 == 0:
            image[300:] *= number < 200
            result = analyzer.process(image, time / 10)
            analyzer.set_neutral(result.faces * 2)
        if number == 0:
            assert (result.frame, result.faces[0].landmarks.track) == (0, 0)
assert not loads.buffer
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://ann:p@ss:rd@cam:554/Streaming/Channels/101", "rtsp://ann:***@cam:554/Streaming/Channels/101"),
        ("https://SECRET@[::1]:8443/hls/index.m3u8", "https://***@[::1]:8443/hls/index.m3u8"),
        ("http://host/x.cgi?loginpas=SECRET", "http://host/x.cgi?***"),
        ("http://host:81/?p=SECRET", "http://host:81/?***"),
        ("http://host:81/x?p=SEC@RET", "http://***"),
        ("rtsp://ann:SECRET", "rtsp://***"),
        ("rtmp://host/live/sesame", "rtmp://host/live/***"),
        ("rtsps://recorder:7441/aB3dEf9hIjK?enableSrtp", "rtsps://recorder:7441/***"),
        ("rtsp://cam/user=ann_password=SECRET_channel=1", "rtsp://cam/***"),
        ("http:/ann:SECRET@host/me.jpg", "http://ann:***@host/me.jpg"),
        (r"http:\ann:SECRET@host\me.jpg", "http://ann:***@host/me.jpg"),
        ("ann:SECRET@broker", "ann:***@broker"),
        ("host/x.cgi?p=SECRET", "host/x.cgi?***"),
        *((path, path) for path in (r"C:\ann@lab\key=1.mp4", "/data/a:b@c/why?.mp4", "rtsp://cam/cam_2")),
    ],
)
def test_secrets_are_masked(url, shown):
    assert masked(url) == shown


def test_no_part_of_a_secret_shows_whatever_its_characters():
    random = np.random.default_rng(0)
    places = "rtsp://ann:{}@cam:554/1", "http://cam:81/x.cgi?user=ann&p={}&size=2", "rtmp://cam:1935/live/{}"
    for _ in range(500):
        secret = "".join(random.choice(["zq", "ZQ", *"@:/\\?#&=%; \n"], 6))
        assert not any("zq" in masked(place.format(secret)).lower() for place in places), secret
