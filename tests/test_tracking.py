"""Faces that arrive, leave, cross and are cut between, pasted together from real portraits."""

import threading
import time
from itertools import combinations, groupby, product

import cv2
import numpy as np
import pytest

import liveau
from liveau.pipeline.tracking import track_whole
from liveau.records import NO_FACE, Frame
from liveau.sources.files import read_frames
from liveau.vision.convnet import ConvNet
from liveau.vision.detector import Detector
from liveau.vision.landmarker import MeshLandmarker
from liveau.vision.mesh import Mesh
from liveau.vision.tracker import Tracker

PAIRS = [("002", "043"), ("004", "017"), ("010", "013")]


@pytest.fixture(scope="module")
def head(data):
    def load(number, kind="neutral"):
        return cv2.imread(str(data / "portraits" / kind / f"london_{number}.jpg"))[130:770, 210:690]

    return load


def stage(*placed):
    """Heads at (x, height), later ones in front."""
    image = np.full((360, 800, 3), 215, np.uint8)
    for photo, x, height in placed:
        width = height * 3 // 4
        image[20 : 20 + height, int(x) : int(x) + width] = cv2.resize(
            photo, (width, height), interpolation=cv2.INTER_AREA
        )
    return image


def tracks_from_left(tracker, image, time):
    return [face.track for face in sorted(tracker.update(image, time), key=lambda face: face.box.x)]


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_numbers_stay_with_people_who_cross(head, first, second):
    tracker, a, b = Tracker(4), head(first), head(second)
    places = [*np.linspace(60, 560, 70), *[560] * 5]
    seen = [tracks_from_left(tracker, stage((a, x, 200), (b, 620 - x, 220)), i / 30) for i, x in enumerate(places)]
    assert seen[0] == [0, 1]
    assert seen[-1] == [1, 0]
    assert {track for tracks in seen for track in tracks} == {0, 1}


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_a_cut_to_someone_else_in_the_same_place_changes_the_number(head, first, second):
    tracker = Tracker(4)
    people = [head(first)] * 5 + [head(second)] * 5 + [head(first, "smiling")] * 5
    faces = [tracker.update(stage((photo, 300, 300)), i / 30)[0] for i, photo in enumerate(people)]
    assert [face.track for face in faces] == [0] * 5 + [1] * 5 + [0] * 5
    assert [i for i, face in enumerate(faces) if not face.continuous] == [0, 5, 10]


def test_someone_who_leaves_returns_elsewhere_with_their_number(head):
    tracker = Tracker(4)
    images = [stage((head("002"), 50, 260))] * 5 + [stage()] * 30 + [stage((head("002", "smiling"), 500, 200))] * 5
    assert [tracks_from_left(tracker, image, i / 15) for i, image in enumerate(images)] == [[0]] * 5 + [[]] * 30 + [
        [0]
    ] * 5


def test_a_larger_newcomer_takes_neither_number_nor_place(head):
    first, second = (head("002"), 500, 140), (head("043"), 50, 320)
    for limit, expected in (4, [1, 0]), (1, [0]):
        tracker = Tracker(limit)
        for i in range(30):
            faces = sorted(tracker.update(stage(first, *[second] * (i >= 5)), i / 30), key=lambda face: face.box.x)
        assert [face.track for face in faces] == expected
        assert faces[-1].box.x > 500
        assert (tracker.crowded_at is not None) == (limit == 1)


def test_each_portrait_has_exactly_one_face(data):
    """Seen in a tile of its own, an eye can pass for a face."""
    tracker = Tracker(8)
    for path in sorted((data / "portraits").glob("*/london_*.jpg"))[::3]:
        tracker.reset()
        assert len(tracker.update(cv2.imread(str(path)), 0.0)) == 1, path.name


def test_no_face_is_found_once_the_person_has_gone(data):
    tracker = Tracker(8)
    frames = read_frames(data / "clips" / "pyfeat_face_then_none.mov")
    seen = [tracks_from_left(tracker, frame.image, frame.time) for frame in frames]
    present = seen.index([])
    assert present > 20
    assert seen == [[0]] * present + [[]] * (len(seen) - present)


def test_a_repeated_still_gives_the_same_numbers(demo_frames):
    analyzer = liveau.Analyzer()
    values = np.array([analyzer.process(demo_frames[42], i / 30).faces[0].values for i in range(40)])
    np.testing.assert_allclose(values, np.broadcast_to(values[0], values.shape), atol=1e-4)


def test_an_unchanged_room_is_hardly_searched_and_a_newcomer_is_found_in_three_frames(demo_frames, monkeypatch):
    looks, detect = [], Detector.detect
    monkeypatch.setattr(Detector, "detect", lambda *call: looks.append(call) or detect(*call))
    tracker, random = Tracker(4), np.random.default_rng(0)
    room = cv2.resize(random.integers(60, 200, (4, 5, 3), np.uint8), (640, 480))
    assert not tracker.update(room, 0)
    looks.clear()
    for frame in range(1, 42):
        assert not tracker.update(room + random.integers(0, 8, room.shape, np.uint8), frame / 30)
    assert len(looks) < 6  # the whole picture once more, upside down
    room[300:420, 400:560] = cv2.resize(demo_frames[0], (160, 120), interpolation=cv2.INTER_AREA)
    assert [len(tracker.update(room, frame / 30)) for frame in (42, 43, 44)][-1] == 1


def test_a_newcomer_is_found_on_another_thread_in_a_frame_that_does_not_depend_on_timing(demo_frames, monkeypatch):
    def arrivals():
        tracker, counts = Tracker(4), []
        for frame, image in enumerate(demo_frames[:50]):
            image = image.copy()
            if frame >= 10:
                image[:150, :200] = cv2.resize(demo_frames[0], (200, 150), interpolation=cv2.INTER_AREA)
            counts.append(len(tracker.update(image, frame / 30)))
        return counts

    usual, run, aside = arrivals(), ConvNet.run, []

    def slowly(network, *stage):
        if threading.current_thread() is not threading.main_thread():
            aside.append(network)
            time.sleep(0.1)
        run(network, *stage)

    monkeypatch.setattr(ConvNet, "run", slowly)
    assert arrivals() == usual
    assert aside
    assert (usual[9], usual[-1]) == (1, 2)


def test_a_failure_on_the_detectors_thread_reaches_the_caller(demo_frames, monkeypatch):
    run, tracker = ConvNet.run, Tracker(1)
    main = threading.current_thread()
    monkeypatch.setattr(ConvNet, "run", lambda *given: run(*given) if threading.current_thread() is main else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        [tracker.update(image, frame / 30) for frame, image in enumerate(demo_frames)]


def test_a_small_face_in_front_of_someones_chest_is_found_within_one_round_of_tiles(demo_frames):
    tracker, room = Tracker(4), np.full((720, 1280, 3), 120, np.uint8)
    room[:400, 400:760] = demo_frames[0][40:440, 140:500]
    assert len(tracker.update(room, 0)) == 1
    room[520:616, 540:620] = cv2.resize(demo_frames[0][60:420, 170:470], (80, 96), interpolation=cv2.INTER_AREA)
    assert any(len(tracker.update(room, step / 2)) == 2 for step in range(1, 90))


SIZES = (640, 480), (1280, 720), (1920, 1080), (3840, 2160)


# At 4K, a face that is both this small and on its side is at the edge of what the detector sees.
@pytest.mark.parametrize(
    ("size", "place"), [*product(SIZES, ["corner", "chest", "walking"]), *product(SIZES[:3], ["sideways"])], ids=str
)
def test_a_newcomer_of_60_pixels_is_found_within_a_second(demo_frames, size, place):
    (width, height), tracker = size, Tracker(4)
    room = np.full((height, width, 3), 120, np.uint8)
    small = cv2.resize(demo_frames[0][60:420, 170:470], (82, 98), interpolation=cv2.INTER_AREA)
    small = np.rot90(small, place == "sideways")
    for frame in range(33):  # it comes just after every part of the picture has had a look
        room[: height // 2, : height // 3] = cv2.resize(demo_frames[frame][:, 160:480], (height // 3, height // 2))
        left, top = (height // 6 - 40, height // 2) if place == "chest" else (width - 100, height - 100)
        left -= 8 * frame * (place == "walking")
        if frame >= 3:
            room[top : top + 100, left : left + 120] = 120
            room[top : top + len(small), left : left + small.shape[1]] = small
        if len(faces := tracker.update(room, frame / 30)) == 2:
            break
    assert 54 < min(max(face.box[2:]) for face in faces) < 80


@pytest.mark.parametrize("rate", [10, 15, 30])
def test_a_small_face_is_found_though_the_whole_picture_never_stops_changing(demo_frames, rate):
    tracker, small = Tracker(4), cv2.resize(demo_frames[0][60:420, 170:470], (56, 67), interpolation=cv2.INTER_AREA)
    for frame in range(8 * rate):
        image = np.full((1080, 1920, 3), 110, np.uint8)
        for top, left in product(range(20, 1000, 200), range(frame * 37 % 150, 1800, 250)):
            image[top : top + 50, left : left + 50] = 20
        if frame >= 2 * rate:
            image[810:877, 1630:1686] = small
        if faces := tracker.update(image, frame / rate):
            break
    assert [max(face.box[2:]) < 50 for face in faces] == [True]


@pytest.mark.parametrize("event", ["cut", "nobody"])
def test_no_live_frame_does_much_more_work_than_following_a_face(demo_frames, monkeypatch, event):
    work, fit, detect = [], Mesh.fit, Detector.detect
    monkeypatch.setattr(Mesh, "fit", lambda *call: work.append(1) or fit(*call))
    monkeypatch.setattr(Detector, "detect", lambda *call: work.append(len(call[0]._crop) // 64 - 1) or detect(*call))
    tracker, random, counts, most = Tracker(4), np.random.default_rng(0), [], 0
    for frame in range(80):
        shot = frame // 20
        image = np.full((1080, 1920, 3), 60 + 50 * shot, np.uint8)
        if event == "cut":
            image[300:780, 400 * shot : 400 * shot + 640] = demo_frames[frame]
        else:
            image[:400] = cv2.resize(random.integers(0, 255, (4, 16, 3), np.uint8), (1920, 400))
        work.clear()
        counts.append(len(tracker.update(image, frame / 30)))
        most = max(most, sum(work) * (frame > 0))
    assert 0 < most <= 3
    assert counts[4::20] == counts[19::20] == [event == "cut"] * 4


def test_a_series_of_photos_is_searched_at_once_however_quickly_it_comes(demo_frames):
    tracker = Tracker(4)
    for number in range(6):
        image = np.full((720, 1280, 3), 250 * (number % 2), np.uint8)
        image[:120, 180 * number : 180 * number + 160] = cv2.resize(demo_frames[0], (160, 120))
        assert len(tracker.update(image, number / 1000)) == 1


def turned(image, degrees):
    """Clockwise, on a square that holds it at any angle."""
    turn = cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), -degrees, 1)
    turn[:, 2] += (max(image.shape) - np.array(image.shape[1::-1])) / 2
    return cv2.warpAffine(image, turn, (max(image.shape),) * 2, borderValue=(128, 128, 128))


@pytest.mark.parametrize("name", ["intel_smile.mp4", "grid_lbbc2a.mpg"])
def test_a_clip_at_any_roll_gives_its_intensities_and_its_roll(data, name):
    images = [frame.image for frame in read_frames(data / "clips" / name)][:60:4]

    def measure(degrees):
        analyzer = liveau.Analyzer()
        faces = [analyzer.process(turned(image, degrees), n / 8).faces for n, image in enumerate(images)]
        assert [len(found) for found in faces] == [1] * len(images), degrees
        return np.array([face.values[0] for (face,) in faces]), np.array(
            [face.landmarks.pose.roll for (face,) in faces]
        )

    upright, upright_roll = measure(0)
    for degrees in range(30, 360, 30):
        intensities, roll = measure(degrees)
        assert np.abs(intensities - upright).mean() < 0.15, degrees
        assert np.abs((roll - upright_roll - degrees + 180) % 360 - 180).max() < 3, degrees


@pytest.mark.parametrize("step", [30, 90, 180])
def test_a_picture_that_turns_suddenly_leaves_no_phantom(demo_frames, step):
    tracker = Tracker(4)
    for frame in range(60):
        degrees = step * (frame // 10)
        faces = tracker.update(turned(demo_frames[frame], degrees), frame / 30)
        assert len(faces) == 1 or (not faces and frame % 10 < 8), frame
        assert all(abs((face.pose.roll - degrees + 180) % 360 - 180) < 12 for face in faces), frame
        assert all(face.track == 0 for face in faces)


def test_someone_who_jumps_in_a_fixed_shot_leaves_no_ghost_and_keeps_their_number(data, monkeypatch):
    monkeypatch.setattr(
        "liveau.vision.landmarker.LEAST_CONFIDENCE", 0
    )  # the mesh clings, as it may in compressed video
    images, tracker = [frame.image for frame in read_frames(data / "clips" / "intel_three_faces.mp4")], Tracker(8)
    seen = [[face.track for face in tracker.update(image, frame / 12)] for frame, image in enumerate(2 * images)]
    assert {number for numbers in seen for number in numbers} == {0, 1, 2}


def test_nobody_is_looked_for_where_they_were_before_a_cut(demo_frames, monkeypatch):
    tracker, other_shot = Tracker(4), np.full_like(demo_frames[0], 250)
    other_shot[:180, :240] = cv2.resize(demo_frames[0], (240, 180), interpolation=cv2.INTER_AREA)
    two = np.hstack([demo_frames[0][:, 160:480], demo_frames[0][:, 160:480]])
    assert len(tracker.update(two, 0)) == 2
    assert len(tracker.update(other_shot, 1 / 30)) == 1
    monkeypatch.setattr(Detector, "detect", lambda *_: pytest.fail("a detector ran"))
    assert len(tracker.update(other_shot, 2 / 30)) == 1


def test_faces_beyond_the_limit_are_logged_once(head, caplog):
    analyzer, both = liveau.Analyzer(max_faces=1), stage((head("002"), 50, 260), (head("043"), 500, 260))
    assert [len(analyzer.process(both, frame / 2).faces) for frame in range(4)] == [1] * 4
    assert [message.partition(" are")[0] for message in caplog.messages] == ["Faces beyond the limit of 1"]


@pytest.mark.parametrize("shift", range(4))
def test_a_print_of_lips_is_no_face(data, shift):
    image = next(read_frames(data / "clips" / "intel_sign_brother.mkv")).image
    assert len(Tracker(4).update(np.roll(image, 3 * shift, 1), 0.0)) == 1


@pytest.fixture(scope="module")
def speakers(data):
    return [[frame.image for frame in read_frames(path)] for path in sorted((data / "clips").glob("grid_*"))]


def test_speakers_who_take_turns_in_one_place_keep_their_own_numbers(speakers):
    tracker = Tracker(4)
    for first, second in combinations(speakers, 2):
        tracker.reset()
        seen = [tracks_from_left(tracker, image, n / 25) for n, image in enumerate(first[:9] + second[:9] + first[60:])]
        assert [numbers for numbers, _ in groupby(filter(None, seen))] == [[0], [1], [0]]


def test_a_dissolve_to_someone_else_changes_the_number(head):
    tracker, (first, second) = Tracker(4), (stage((head(name), 300, 300)) for name in PAIRS[0])
    shares = np.r_[np.zeros(30), np.linspace(0, 1, 20), np.ones(10)]
    seen = [
        tracks_from_left(tracker, cv2.addWeighted(first, 1 - s, second, s, 0), n / 25) for n, s in enumerate(shares)
    ]
    assert (seen[0], seen[-1]) == ([0], [1])


def test_someone_who_is_away_for_minutes_keeps_their_number(speakers):
    tracker = Tracker(4)
    assert tracks_from_left(tracker, speakers[0][0], 0) == [0]
    assert tracks_from_left(tracker, speakers[1][0], 100) == [1]
    assert tracks_from_left(tracker, speakers[0][70], 300) == [0]


def test_a_new_number_is_taken_back_when_its_face_turns_out_to_be_known(speakers, monkeypatch):
    """The descriptor of the first frames after the return is spoilt, and then comes right, as in a turn."""
    observe, spoilt = MeshLandmarker.observe, [0.0]

    def spoiling(*call, **options):
        if face := observe(*call, **options):
            mixed = (1 - spoilt[0]) * face.descriptor + spoilt[0] * np.roll(face.descriptor, 7)
            face.descriptor = mixed / np.linalg.norm(mixed)
        return face

    def frames():
        yield from (Frame(image, n, n / 25) for n, image in enumerate(speakers[0][:10]))
        yield Frame(speakers[0][0] * 0, 10, 0.4)
        for n in range(11, 60):
            spoilt[0] = max(0.9 - 0.06 * (n - 11), 0)
            yield Frame(speakers[0][n], n, 20 + n / 25)

    monkeypatch.setattr(MeshLandmarker, "observe", spoiling)
    tracker = Tracker(4)
    live = [face.track for image, _, time in frames() for face in tracker.update(image, time)]
    assert [number for number, _ in groupby(live)] == [0, 1, 0]
    assert set(track_whole(frames(), Tracker(4))["track"]) == {NO_FACE, 0}


def test_an_analyzer_keeps_a_given_neutral_face_from_a_stranger_and_says_so(speakers, caplog):
    given, plain = liveau.Analyzer(neutral=speakers[0][0]), liveau.Analyzer()
    for n, image in enumerate(speakers[4][:20]):
        np.testing.assert_array_equal(*(analyzer.process(image, n / 25).faces[0].values for analyzer in (given, plain)))
    assert caplog.text.count("someone else's") == 1
    assert given.process(speakers[0][0], 9).faces[0].values[0].max() < 0.5
