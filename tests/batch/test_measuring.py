"""The numbers in the table: people, gaps, pieces and parts."""

import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

import liveau
from liveau.outputs.schema import table_rows
from liveau.pipeline.estimation import Neutrals, estimate_blocks, estimate_track
from liveau.pipeline.settings import Settings
from liveau.pipeline.tracking import read_track, track_whole, write_track
from liveau.records import Frame, track_of_frames
from liveau.sources import footage
from liveau.sources.files import read_frames, read_raw_frames
from liveau.vision.detector import Detector
from liveau.vision.mesh import Mesh
from liveau.vision.tracker import Tracker
from tests.batch.media import scaled, scene, write_photo, write_video

READERS = {
    ".csv": pd.read_csv,
    ".parquet": pd.read_parquet,
    ".jsonl": lambda path: pd.read_json(path, lines=True, precise_float=True),
}


def assert_same_table(table, other):
    assert list(table.columns) == list(other.columns)
    assert list(table.source) == list(other.source)
    numbers = [frame.drop(columns="source").to_numpy(float, na_value=np.nan) for frame in (table, other)]
    np.testing.assert_allclose(*numbers, rtol=0, atol=1e-9)


@pytest.mark.parametrize("suffix", READERS)
def test_python_gives_what_the_command_writes(annotate, tmp_path, woman, suffix):
    write_video(tmp_path / "clip.mp4", [*woman[:8], woman[0] * 0])
    assert annotate("clip.mp4", "-o", f"out{suffix}", "--landmarks") == (0, [f"Wrote out{suffix}"])
    assert_same_table(liveau.annotate("clip.mp4", landmarks=True), READERS[suffix](f"out{suffix}"))


def test_the_columns_are_the_contract(clip, units):
    table = liveau.annotate(clip(), landmarks=True)
    first = ["source", "frame", "time", "face", "confidence", "x", "y", "width", "height", "pitch", "yaw", "roll"]
    first += ["gaze_pitch", "gaze_yaw"]
    first += [unit + suffix for suffix in ("", "_level", "_sd", "_seen") for unit in units]
    assert list(table.columns) == first + [f"{kind}_{i}" for kind in ("x", "y", "z", "visible") for i in range(478)]
    assert table.AU12[42] > table.AU12[0] + 1.5
    for axis in "xy":
        assert list(table.filter(regex=rf"^{axis}_\d").min(axis=1)) == pytest.approx(list(table[axis]), abs=0.06)
    assert (table.visible_1 == 1).all()


def test_frames_without_a_face_are_empty_and_nothing_is_smoothed_across(annotate, tmp_path, woman):
    write_video(tmp_path / "gap.mp4", [*woman[35:45], *[woman[0] * 0] * 5, *woman[:10]])
    annotate("gap.mp4", "-o", "out.csv")
    header, *lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[12] == "gap.mp4,12,0.400000" + "," * (header.count(",") - 2)
    table = pd.read_csv("out.csv")
    assert list(table.face.fillna(-1)) == [0] * 10 + [-1] * 5 + [0] * 10
    assert table.AU12[9] > table.AU12[15] + 1.5
    assert table.AU12[15] == pytest.approx(table.AU12[24], abs=0.2)


def test_a_video_without_a_face_is_no_failure_but_is_pointed_out(annotate, tmp_path, woman):
    write_video(tmp_path / "wall.mp4", [woman[0] * 0] * 3)
    status, lines = annotate("wall.mp4", "--summary", "--report", "--events", "--overlay", "--format", "parquet")
    assert (status, lines[0]) == (0, "Warning: wall.mp4: no face was found")
    assert list(pd.read_parquet("liveau-output/summary.parquet").usable) == [0]
    assert pd.read_parquet("liveau-output/wall.events.parquet").empty


def test_the_same_input_gives_the_same_numbers_alone_or_in_a_batch(clip, tmp_path, man):
    alone = liveau.annotate(clip())
    batch = liveau.annotate([write_video(tmp_path / "other.mp4", man[:10]), clip(), clip("copy.mp4")])
    assert_same_table(batch[10:55], alone)
    assert_same_table(batch[55:].assign(source=alone.source[0]), alone)


def test_a_repeated_still_does_not_drift(tmp_path, woman):
    table = liveau.annotate(write_video(tmp_path / "still.mkv", [woman[42]] * 40, codec="ffv1"))
    assert len(table.drop(columns=["frame", "time"]).drop_duplicates()) == 1


def test_an_error_in_the_landmarker_is_shown_as_that_error(annotate, clip, monkeypatch):
    def broken(*_):
        raise RuntimeError("the network is broken")

    monkeypatch.setattr(Mesh, "fit", broken)
    log = Path("liveau-output/errors.log")
    assert annotate(clip().name) == (1, [f"liveau: clip.mp4: the network is broken (for a bug report, see {log})"])
    assert "Traceback" in log.read_text()


def test_pieces_join_without_a_seam(tmp_path, woman, units, monkeypatch):
    path = write_video(tmp_path / "clip.mp4", woman[:150])
    whole = liveau.annotate(path)
    settings = Settings.load(None, "fused", None, 4)
    track = track_whole(read_raw_frames(path), Tracker(4))
    in_one_go = table_rows(track, estimate_track(track, settings), units)
    np.testing.assert_array_equal(whole.drop(columns="source").to_numpy(float), in_one_go)
    monkeypatch.setattr(footage, "PIECE_FRAMES", 30)
    assert len(footage.survey(footage.Footage(path)).pieces) > 2
    pieced = liveau.annotate(path)
    assert pieced[["frame", "time", "face"]].equals(whole[["frame", "time", "face"]])
    assert (pieced[list(units)] - whole[list(units)]).abs().max().max() < 0.1


def test_people_keep_their_numbers_across_seams(tmp_path, woman, man, short_pieces):
    """She is first and stays. He joins on her left, is away over a seam, and comes back on her right."""
    him = [[]] * 10 + [[(man[i], 0, 0)] for i in range(50)] + [[]] * 50 + [[(man[i], 320, 0)] for i in range(50)]
    images = [scene((480, 192), (woman[i], 160, 0), *others) for i, others in enumerate(him)]
    table = liveau.annotate(write_video(tmp_path / "two.mp4", images))
    hers = table.x.between(160, 320)
    assert (set(table.face[hers]), set(table.face[~hers])) == ({0}, {1})
    assert (hers.sum(), (table.x > 320).any()) == (160, True)


def test_a_stranger_after_a_seam_gets_a_new_number(tmp_path, woman, man, short_pieces):
    table = liveau.annotate(write_video(tmp_path / "two.mp4", [*woman[:15], *[woman[0] * 0] * 25, *man[:20]]))
    assert list(table.face.dropna()) == [0] * 15 + [1] * 20


@pytest.mark.parametrize("seed", range(8))
def test_numbers_stay_with_people_who_cross(tmp_path, woman, man, monkeypatch, seed):
    """The seed varies the encoder's quality, the noise, the man's frames, who is in front, and where the seams lie."""
    random = np.random.default_rng(seed)
    monkeypatch.setattr(footage, "PIECE_FRAMES", [30, 24, 40, 1000][seed % 4])
    start, order = 5 * seed, 1 if seed < 6 else -1
    images = [scene((480, 192), *[(man[start + i], 320 - 4 * i, 0), (woman[0], 4 * i, 0)][::order]) for i in range(81)]
    images = [cv2.add(image, random.integers(0, 1 + seed, image.shape, np.uint8)) for image in images]
    table = liveau.annotate(write_video(tmp_path / "cross.mp4", images, options={"crf": str(16 + seed)}))
    assert [list(table[table.frame == frame].sort_values("x").face) for frame in (0, 80)] == [[0, 1], [1, 0]]
    assert set(table.face) == {0, 1}


def test_a_speaker_who_takes_anothers_place_gets_a_number_of_their_own(data):
    assert list(liveau.annotate(data / "faults" / "two_speakers.mp4").face) == [0] * 50 + [1] * 50


def test_a_face_keeps_its_number_into_a_profile(data):
    assert set(liveau.annotate(data / "faults" / "profile.mp4").face.dropna()) == {0}


def test_a_given_neutral_face_is_not_applied_to_a_stranger(tmp_path, woman, man):
    clip = write_video(tmp_path / "him.mp4", man[:15])
    with pytest.warns(UserWarning, match="someone else"):
        assert liveau.annotate(clip, neutral=write_photo(tmp_path / "her.png", woman[0])).equals(liveau.annotate(clip))


def test_a_given_neutral_face_goes_to_the_person_it_shows(annotate, tmp_path, woman, man, short_pieces):
    write_video(tmp_path / "two.mp4", [scene((320, 192), (man[i], 0, 0), (woman[i], 160, 0)) for i in range(50)])
    annotate("two.mp4", "-o", "out.csv", "--summary", "--neutral", write_photo(tmp_path / "her.png", woman[0]))
    assert list(pd.read_csv("out.summary.csv").neutral_given) == [0, 1]


def test_a_given_neutral_face_does_not_go_to_someone_who_appears_before(annotate, tmp_path, woman, man):
    write_video(tmp_path / "turns.mp4", [*man[:15], *[woman[0] * 0] * 20, *woman[:15]])
    annotate("turns.mp4", "-o", "out.csv", "--summary", "--neutral", write_photo(tmp_path / "her.png", woman[0]))
    assert list(pd.read_csv("out.summary.csv").neutral_given) == [0, 1]


@pytest.mark.parametrize("given", [False, True])
def test_a_part_has_the_values_of_the_whole(annotate, tmp_path, woman, units, given):
    write_video(tmp_path / "clip.mp4", woman[:180])
    neutral = ["--neutral", write_photo(tmp_path / "rest.png", woman[0])] * given
    annotate("clip.mp4", "-o", "whole.csv", *neutral)
    annotate("clip.mp4", "-o", "part.csv", "--start", "0:02", "--end", "5", *neutral)
    whole, part = (pd.read_csv(f"{name}.csv", index_col="frame") for name in ("whole", "part"))
    assert part.time.equals(whole.time.loc[60:149])
    part, whole = part[list(units)].to_numpy(), whole.loc[part.index, list(units)].to_numpy()
    gaps = np.abs(part - whole)
    assert gaps[np.maximum(part, whole) >= 1].mean() < 0.4
    assert gaps.max() < (0.1 if given else 1)


def test_a_start_past_the_end_is_a_failure(annotate, clip):
    status, (line,) = annotate(clip().name, "--start", "60")
    assert (status, "has no frames between" in line) == (1, True)


def test_small_faces_in_a_meeting_grid_are_found_or_reported(annotate, tmp_path, woman):
    tiles = [(scaled(woman[0], 0.3), 100 + 270 * x, 70 + 210 * y) for x in range(7) for y in range(5)]
    write_video(tmp_path / "grid.mp4", [scene((1920, 1080), *tiles)] * 2)
    assert annotate("grid.mp4", "-o", "all.csv") == (0, ["Wrote all.csv"])
    assert list(pd.read_csv("all.csv").groupby("frame").face.nunique()) == [35, 35]
    status, lines = annotate("grid.mp4", "-o", "few.csv", "--max-faces", "4")
    assert (status, lines[0]) == (0, "Warning: grid.mp4: faces beyond the limit of 4 were left out, first at 0.0 s")
    with pytest.warns(UserWarning, match="beyond the limit of 4"):
        assert len(liveau.annotate("grid.mp4", max_faces=4)) == 8


@pytest.mark.parametrize("kind", ["video", "pieces", "folder"])
def test_a_newcomer_has_rows_from_its_first_frame(tmp_path, woman, man, monkeypatch, kind):
    """It comes just after the first search, and is too small for any but the finest tiles, which are the slowest."""
    first, small = (woman[0], 300, 400), (scaled(man[0], 0.25), 1800, 950)
    images = [scene((1920, 1080), first)] * 5 + [scene((1920, 1080), first, small)] * 35
    if kind == "folder":
        for number, image in enumerate(images):
            write_photo(tmp_path / "take" / f"{number}.jpg", image)
        table = liveau.annotate(tmp_path / "take", fps=10)
    else:
        monkeypatch.setattr(footage, "PIECE_FRAMES", 20 if kind == "pieces" else 1000)
        table = liveau.annotate(write_video(tmp_path / "wide.mp4", images, rate=10, options={"g": "4"}))
    assert table.groupby("face").frame.agg(list).tolist() == [list(range(40)), list(range(5, 40))]


def test_the_ninth_face_of_a_gallery_has_rows_from_when_it_joins(data):
    frames = liveau.annotate(data / "faults" / "gallery_join.mp4").groupby("face").frame
    assert frames.agg(["min", "count"]).to_numpy().tolist() == [[0, 225]] * 8 + [[25, 200]]


def test_pictures_are_read_again_from_the_middle_of_a_video(tmp_path, woman):
    clip = footage.Footage(write_video(tmp_path / "long.mp4", woman[:300]))
    again = footage.read_again(clip, footage.survey(clip).pieces[0], 8.0)
    frames = [frame for frame in read_frames(clip.path) if 6 <= frame.time <= 8]
    assert list(again) == [frame.time for frame in frames]
    assert all(np.array_equal(again[frame.time].whole(), frame.image) for frame in frames)


@pytest.mark.parametrize(("large", "zoom"), [(0, 0.25), (1, 0.6), (2, 0.25)])
def test_small_faces_in_a_photo_are_found_beside_large_ones(tmp_path, woman, large, zoom):
    front = [(scaled(woman[0], 3), 100 + 500 * place, 300) for place in range(large)]
    back = [(scaled(woman[0], zoom), 1250 + 200 * place, 100 + 300 * place) for place in range(3)]
    assert (
        liveau.annotate(write_photo(tmp_path / "group.png", scene((1920, 1080), *front, *back))).face.count()
        == large + 3
    )


def test_the_thorough_search_costs_nothing_at_480p(woman, monkeypatch):
    looks, show = [], Detector._show
    monkeypatch.setattr(Detector, "_show", lambda *call: looks.append(call[2]) or show(*call))
    for thorough in False, True:
        frames = (Frame(scene((854, 480), (woman[number], 300, 100)), number, number / 10) for number in range(30))
        track_whole(frames, Tracker(4, thorough=thorough))
    assert looks[: len(looks) // 2] == looks[len(looks) // 2 :]


def test_memory_does_not_grow_with_length(woman, tmp_path):
    settings, (face,) = Settings.load(None, "lt", None, 1), Tracker(1).update(woman[0], 0.0)

    def peak(count):
        tracemalloc.start()
        neutrals = Neutrals(settings.model.transform, None)
        with (tmp_path / "spool").open("wb") as spool:
            for first in range(0, count, 500):
                block = track_of_frames([(n, n / 30, [face]) for n in range(first, first + 500)])
                neutrals.learn(block)
                write_track(spool, block)
        estimated = estimate_blocks(read_track(tmp_path / "spool"), settings, {0: neutrals.of(0)})
        rows = sum(len(values) for _, values in estimated)
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert rows == count
        return highest

    peak(500)
    assert peak(5000) < 1.2 * peak(2000)
