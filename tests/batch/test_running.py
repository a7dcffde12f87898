"""A batch as a whole: names, reruns, and what is never lost or overwritten."""

import hashlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import liveau
from liveau.batch import measuring, progress, workers
from tests.batch.conftest import listing, visible
from tests.batch.media import write_photo, write_video
from tests.batch.test_measuring import READERS


@pytest.fixture
def measured(monkeypatch):
    """The sources that were measured since it was last emptied."""
    sources, plan = [], measuring.plan
    monkeypatch.setattr(measuring, "plan", lambda job: sources.append(job.source) or plan(job))
    return sources


@pytest.fixture
def photo(tmp_path, woman):
    """Each name gets a content of its own."""

    def write(name, frame=0):
        image = woman[frame].copy()
        image[:2, :16] = np.frombuffer(hashlib.md5(name.encode()).digest(), np.uint8)[:, None]
        return write_photo(tmp_path / name, image)

    return write


def test_a_default_run_writes_the_table_its_record_and_the_methods(annotate, clip, tmp_path):
    assert annotate(clip().name) == (0, [f"Wrote {Path('liveau-output/clip.csv')}"])
    assert visible("liveau-output") == ["clip.csv", "clip.liveau.json", "methods.txt", "summary.liveau.json"]
    assert sum(path.stat().st_size for path in Path("liveau-output").rglob("*")) < 45 * 478 * 3 * 2  # no landmarks
    methods = Path("liveau-output/methods.txt").read_text()
    for fact in liveau.__version__, liveau.load_model().digest, "45 frames of 1 recording", "from the recording itself":
        assert fact in methods
    settings = json.loads(Path("liveau-output/clip.liveau.json").read_text())["tables"]["clip.csv"]["settings"]
    expected = {"liveau": liveau.__version__, "model_sha256": liveau.load_model().digest, "method": "fused"}
    assert expected.items() <= settings.items()


def test_outputs_mirror_the_folders_and_never_share_a_name(annotate, photo):
    names = ["a/x.jpg", "a/x.png", "b/x.png", "b/x.events.png", "summary.png", "被験者 1/顔 .png"]
    for name in names:
        photo(f"study/{name}")
    Path("study/a/._x.jpg").write_bytes(b"macOS leaves these")
    Path("study/a/scan.pdf").write_bytes(b"unsupported")
    status, lines = annotate("study", "study/b/x.png", "-o", "結果 out", "--events", "--summary")
    assert (status, lines[0]) == (0, "Warning: left out, as neither video nor photo: 1 file (.pdf)")
    tables = ["a/x", "a/x.png", "b/x", "b/x.events.png", "summary.png", "被験者 1/顔 "]
    sources = [pd.read_csv(f"結果 out/{table}.csv").source[0] for table in tables]
    assert sources == [str(Path("study", name)) for name in names]
    assert sorted(pd.read_csv("結果 out/summary.csv").source) == sorted(sources)


def test_a_later_run_does_not_take_another_inputs_name(annotate, photo):
    for _ in range(2):
        for name in "a/x.png", "b/x.png":
            annotate(photo(name), "-o", "out")
    assert [Path(pd.read_csv(path).source[0]).parent.name for path in sorted(Path("out").glob("*.csv"))] == ["a", "b"]


def test_one_bad_file_among_many_stops_nothing(annotate, photo):
    for number in range(40):
        photo(f"study/{number}.png")
    Path("study/7.png").write_bytes(b"damaged")
    status, lines = annotate("study", "-o", "all.csv")
    assert (status, lines[-2], "7.png" in lines[-1]) == (1, "1 of 40 inputs failed:", True)
    assert [Path(source).stem for source in pd.read_csv("all.csv").source] == [str(n) for n in range(40) if n != 7]


def test_a_rerun_measures_only_what_changed(annotate, photo, measured):
    rest = photo("rest.png")
    photo("study/a.png")

    def rerun(*options):
        measured.clear()
        assert annotate("study", *options).status == 0
        return [Path(source).stem for source in measured]

    photo("study/b.png")
    assert rerun() == ["a", "b"]
    assert rerun() == rerun("--report") == rerun("--summary", "--events", "--inferred", "--format", "jsonl") == []
    photo("study/b.png", 42)
    assert rerun("--overwrite") == ["b"]
    Path("liveau-output/a.csv").unlink()
    assert (rerun(), Path("liveau-output/a.csv").exists()) == ([], True)
    assert rerun("--landmarks") == rerun("--method", "lt") == rerun("--neutral", rest) == ["a", "b"]
    photo("rest.png", 1)
    assert rerun("--neutral", rest) == ["a", "b"]


def test_a_copied_output_folder_is_still_finished(annotate, photo, measured):
    annotate(photo("a.png"), "-o", "first")
    shutil.copytree("first", "second", copy_function=shutil.copyfile)
    assert annotate(Path("a.png").absolute(), "-o", "second").status == 0
    assert len(measured) == 1


@pytest.mark.parametrize("suffix", READERS)
def test_a_rerun_into_one_table_takes_over_finished_rows(annotate, clip, photo, measured, suffix):
    clip("study/b.mp4"), photo("study/d.png"), photo("study/e.png")
    annotate("study", "-o", f"all{suffix}", "--events")
    photo("study/a.png"), photo("study/d.png", 42), Path("study/e.png").unlink()
    measured.clear()
    annotate("study", "-o", f"all{suffix}", "--events", "--prune")
    assert [Path(source).name for source in measured] == ["a.png", "d.png"]
    annotate("study", "-o", f"fresh{suffix}", "--events")
    for kind in "", ".events":
        table = READERS[suffix](f"all{kind}{suffix}")
        assert len(table)
        assert table.equals(READERS[suffix](f"fresh{kind}{suffix}"))
    assert annotate("study", "-o", f"all{suffix}").lines[-1] == f"Up to date: all{suffix}, all.events{suffix}"


def test_outputs_among_the_inputs_are_not_taken_for_inputs(annotate, photo, measured):
    photo("a.png")
    assert annotate(".", "--overlay").status == annotate(".", "--overlay").status == 0
    assert measured == ["a.png"]


@pytest.mark.parametrize("name", ["out.csv", "out.liveau.json", "out.overlay.jpg", "out.summary.csv"])
def test_a_foreign_file_is_not_overwritten_unasked(annotate, photo, measured, name):
    Path(name).write_text("source,frame,time,face,my own work\n")
    call = photo("a.png"), "-o", "out.csv", "--overlay", "--summary"
    status, (line,) = annotate(*call)
    assert (status, name in line, "--overwrite" in line, measured) == (1, True, True, [])
    assert Path(name).read_text().endswith("my own work\n")
    assert annotate(*call, "--overwrite").status == 0
    assert b"my own work" not in Path(name).read_bytes()


def test_an_edited_table_is_not_overwritten_unasked(annotate, photo):
    annotate(photo("a.png"), "-o", "out.csv")
    Path("out.csv").write_text(edited := Path("out.csv").read_text() + "my notes\n")
    status, (line,) = annotate(photo("b.png"), "-o", "out.csv")
    assert (status, "has changed since liveau wrote it" in line) == (1, True)
    assert Path("out.csv").read_text() == edited


def test_an_input_is_never_overwritten(annotate, photo):
    Path("people.csv").write_text("source,person\na.png,Ann\n")
    status, (line,) = annotate(photo("a.png"), "--people", "people.csv", "-o", "people.csv", "--overwrite")
    assert (status, line) == (1, "liveau: people.csv is an input: name another output")


def test_a_failed_rerun_keeps_the_earlier_table(annotate, photo):
    annotate(photo("a.png"), "-o", "out.csv")
    table = Path("out.csv").read_bytes()
    assert annotate("typo.png", "-o", "out.csv").status == 1
    assert Path("out.csv").read_bytes() == table


def test_a_run_that_ends_between_record_and_table_is_completed(annotate, photo, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    annotate(photo("a.png"), "-o", "out.csv")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "move", stop)
        assert annotate(photo("a.png", 42), "-o", "out.csv", "--overwrite").status == 130
    assert pd.read_csv("out.csv").AU12[0] < 1.5
    assert annotate(Path("a.png").absolute(), "-o", "out.csv").status == 0
    assert pd.read_csv("out.csv").AU12[0] > 1.5


def test_a_failed_overlay_does_not_cost_the_table(annotate, clip, monkeypatch):
    monkeypatch.setattr(measuring, "join_parts", lambda *_: 1 / 0)
    status, lines = annotate(clip().name, "-o", "out.csv", "--overlay")
    assert (status, lines[-1].startswith("liveau: clip.mp4 has no overlay: division by zero")) == (1, True)
    assert "out.errors.log" in lines[-1]
    assert "in _join" in Path("out.errors.log").read_text()
    assert len(pd.read_csv("out.csv")) == 45


@pytest.mark.parametrize(
    ("seen_by_worker", "cause"), [({"work": Path("not/mounted")}, "shared storage"), ({"version": "0"}, "install")]
)
def test_a_worker_that_is_set_up_wrongly_ends_the_batch(annotate, photo, monkeypatch, seen_by_worker, cause):
    plan = measuring.plan
    monkeypatch.setattr(measuring, "plan", lambda job: plan(replace(job, **seen_by_worker)))
    status, (line,) = annotate(photo("a.png"), photo("b.png"))
    assert (status, cause in line) == (1, True)


def test_progress_rises_within_a_recording(annotate, tmp_path, woman, short_pieces, monkeypatch):
    shares, share = [], progress.Progress.share
    monkeypatch.setattr(progress.Progress, "share", lambda self: shares.append(share(self)) or shares[-1])
    monkeypatch.setattr(progress, "_LOG_EVERY", 0)
    monkeypatch.setattr(workers, "_TICK", 0)
    said = annotate(write_video(tmp_path / "clip.mp4", woman[:100])).said
    assert (shares == sorted(shares), len(set(shares)) > 3, shares[-1]) == (True, True, 1)
    assert " left" in said


@pytest.mark.skipif(os.name != "posix", reason="Windows allows neither such names nor links without privileges")
def test_odd_names_and_circular_links_do_no_harm(annotate, photo):
    photo('study/a,"b"\n100%d.png')
    Path("study/loop").symlink_to(Path("study").absolute())
    assert annotate("study", "--report", "--overlay").status == 0
    Path("study/knot").symlink_to("knot")
    status, lines = annotate("study")
    assert (status, lines[-2], lines[-1].startswith("liveau: cannot read study/knot")) == (
        1,
        "1 of 2 inputs failed:",
        True,
    )
    (table,) = Path("liveau-output").glob("*.csv")
    assert list(pd.read_csv(table).source) == ['study/a,"b"\n100%d.png']


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--start", "5", "--end", "2"], "end must come after start"),
        (["--start", "soon"], "not a time"),
        (["--end", "nan"], "is not a time"),
        (["--fps", "0"], "above 0"),
        (["--fps", "30"], "no input is a folder of frames"),
        (["--max-faces", "65"], "64"),
        (["-o", "out.xlsx"], ".csv, .parquet or .jsonl"),
        (["-o", "out.csv", "--format", "parquet"], "must end in .parquet"),
        (["--format", "openface", "--landmarks"], "68 landmarks"),
        (["--cluster", "tcp://127.0.0.1:1", "--jobs", "2"], "leave it out"),
    ],
)
def test_a_wrong_call_has_status_2(annotate, clip, tmp_path, arguments, cause):
    ran = annotate(clip(), *arguments)
    assert (ran.status, cause in ran.lines[-1]) == (2, True)
    assert listing(tmp_path) == ["clip.mp4"]


def test_an_empty_folder_or_a_useless_neutral_face_is_one_line(annotate, photo, tmp_path, woman):
    Path("empty").mkdir()
    assert annotate("empty") == (1, ["liveau: empty holds no videos or photos"])
    wall = write_photo(tmp_path / "wall.png", woman[0] * 0)
    status, (line,) = annotate(photo("a.png"), photo("b.png"), "--neutral", wall)
    assert (status, "wall.png shows no face" in line) == (1, True)


@pytest.mark.parametrize("gone", ["b.png", "drive"])
def test_an_input_that_has_gone_missing_does_not_cost_its_rows(annotate, photo, gone):
    command = photo("a.png"), photo("b.png"), photo("drive/c.png").parent, "-o", "all.csv"
    assert annotate(*command).status == 0
    table = Path("all.csv").read_bytes()
    Path(gone).rename("away")
    for options in [], ["--overwrite"], ["--prune"]:
        status, lines = annotate(*command, *options)
        assert (status, gone in lines[-1], Path("all.csv").read_bytes()) == (1, True, table)


def test_a_rerun_keeps_earlier_outputs_up_to_date_or_names_them(annotate, photo):
    annotate(photo("a.png", 42), "-o", "a.csv", "--summary", "--report", "--overlay")
    assert (
        annotate("a.png", "-o", "a.csv", "--method", "lt").lines[-1]
        == "Out of date, from an earlier run: a.overlay.jpg"
    )
    assert pd.read_csv("a.summary.csv").AU12_mean[0] == pd.read_csv("a.csv").AU12[0]
    assert "a.overlay.jpg" not in Path("a.report.html").read_text("utf-8")


def test_a_stream_among_the_inputs_is_refused_without_its_password(annotate, photo):
    status, lines = annotate(photo("a.png"), "rtsp://ann:secret@127.0.0.1/1", "--report")
    assert (status, lines[-1]) == (
        1,
        "liveau: rtsp://ann:***@127.0.0.1/1 is not a file: use `liveau live` for a stream",
    )
    assert not any(b"secret" in path.read_bytes() for path in Path("liveau-output").rglob("*") if path.is_file())
