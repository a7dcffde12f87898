"""A study over months: whatever happens between runs, no row and no edit is lost unasked, and none counts twice."""

import hashlib
import io
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import liveau
from liveau.batch import store
from tests.batch.conftest import LIVEAU, visible
from tests.batch.media import scene, write_video
from tests.batch.test_measuring import READERS
from tests.conftest import require

RELEASED = Path(__file__).parents[1] / "released"
EVERYTHING = "--summary", "--events", "--report"
STEP = 14  # pixels between the places of two recordings' faces, which tell them apart in any table


@pytest.fixture
def record(tmp_path, woman):
    """Makes a short video whose face is in a place of its own."""
    numbers = count()

    def write(name, frames=8):
        left = STEP * next(numbers)
        return write_video(tmp_path / name, [scene((480, 192), (image, left, 0)) for image in woman[30 : 30 + frames]])

    return write


@pytest.fixture
def study(annotate, record):
    """Two recordings, measured into all.csv. Returns the command, which gives what is on disk afterwards."""
    record("study/p1/a.mp4"), record("study/p2/b.mp4")

    def run(*arguments):
        ran = annotate(*arguments, "-o", "all.csv", *EVERYTHING)
        return ran, [Path(f"all{kind}.csv").read_bytes() for kind in ("", ".summary", ".events")]

    run.first = run("study")[1]
    return run


PEOPLE, NEUTRAL = ("--people", "people.csv"), ("--neutral", "a.mp4")


@pytest.mark.parametrize(("option", "kept"), [(PEOPLE, ()), (NEUTRAL, ()), (PEOPLE, NEUTRAL), (NEUTRAL, PEOPLE)])
def test_a_rerun_that_forgets_the_people_or_the_neutral_face_loses_neither(annotate, record, option, kept):
    record("a.mp4"), Path("people.csv").write_text("source,person\na.mp4,Ann\n")
    assert annotate("a.mp4", "-o", "all.csv", *option, *kept).status == 0
    before = Path("all.csv").read_bytes()
    ran = annotate("a.mp4", "-o", "all.csv", "--summary", *kept)
    assert (ran.status, f"pass {option[0]} again" in ran.said, Path("all.csv").read_bytes()) == (1, True, before)
    assert annotate("a.mp4", "-o", "all.csv", "--overwrite", *kept).status == 0
    assert Path("all.csv").read_bytes() != before


def test_a_stored_baseline_is_read_whole_or_not_at_all(annotate, record):
    record("a.mp4"), Path("people.csv").write_text("source,person\na.mp4,Ann\n")
    annotate("a.mp4", "-o", "out", *PEOPLE)
    blank = liveau.load_model().transform.unknown_neutral()
    database = Path("out/.liveau-store", store._CATALOGUE)
    with closing(sqlite3.connect(database)) as catalogue:
        ((key, content),) = catalogue.execute("SELECT key, neutral FROM baselines")
    arrays = dict(np.load(io.BytesIO(content)), resting=np.arange(3.0))
    parts = {
        f"{name}.{at}": part for name in ("pools", "totals") for at, part in enumerate(np.array_split(arrays[name], 4))
    }

    def read(**stored):
        np.savez(file := io.BytesIO(), **stored)
        with closing(sqlite3.connect(database)) as catalogue, catalogue:
            catalogue.execute("UPDATE baselines SET neutral = ?", [file.getvalue()])
        with closing(store.Store(database.parent, Path("out"))) as opened:
            return opened.baseline(key, blank)

    for neutral in read(**arrays), read(**parts, resting=arrays["resting"]):
        assert neutral.pools.any()
        assert all(np.array_equal(getattr(neutral, name), values) for name, values in arrays.items())
    assert read(pools=arrays["pools"]) is read(pools=arrays["pools"][1:], totals=arrays["totals"]) is None


def test_rows_stay_when_a_video_is_archived_or_not_named(study):
    assert study("study/p1")[1] == study.first
    Path("study/p2/b.mp4").unlink()
    ran, tables = study("study")
    assert (ran.status, tables, "Keeping 1 earlier recording" in ran.said) == (0, study.first, True)
    assert "kept; the file is gone" in Path("all.index.html").read_text("utf-8")

    assert study("study", "--prune")[0].status == 0
    assert list(pd.read_csv("all.summary.csv").source) == [str(Path("study/p1/a.mp4"))]
    assert visible("all_files") == ["p1/a.eaf", "p1/a.report.html"]
    assert not any(b"b.mp4" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize("options", [["--end", "0.1"], ["--start", "0.1"]])
def test_measuring_a_part_does_not_replace_the_whole(study, options):
    ran, tables = study("study", *options)
    assert (ran.status, tables, "which would be lost" in ran.said) == (1, study.first, True)
    assert study("study", *options, "--overwrite")[0].status == 0
    assert len(pd.read_csv("all.csv")) < 16


@pytest.mark.parametrize(("change", "cause"), [("empty", "is empty"), ("another", "is not the recording")])
def test_what_takes_a_recordings_path_does_not_replace_its_rows(study, record, change, cause):
    Path("study/p2/b.mp4").write_bytes(b"" if change == "empty" else record("other.mp4").read_bytes())
    record("study/p3/c.mp4")
    ran, (table, *_) = study("study")
    assert (ran.status, cause in ran.lines[-1]) == (1, True)
    assert set(table.splitlines()) > set(study.first[0].splitlines())
    assert len(pd.read_csv("all.csv")) == 24


def test_a_recording_that_was_still_being_copied_is_completed(annotate, record):
    whole = record("whole.ts", 30).read_bytes()
    Path("a.ts").write_bytes(whole[: len(whole) * 3 // 4])
    annotate("a.ts", "-o", "out.csv")
    assert 0 < len(pd.read_csv("out.csv")) < 30
    Path("a.ts").write_bytes(whole)
    assert (annotate("a.ts", "-o", "out.csv").status, len(pd.read_csv("out.csv"))) == (0, 30)


def test_moved_renamed_swapped_and_copied_recordings_are_recognised(annotate, record):
    record("study/a.mp4", 5), record("study/b.mp4", 6), record("study/c.mp4", 7)
    annotate("study", "-o", "out", "--summary")
    files = visible("out")
    Path("study").rename("new")
    for old, new in ("a", "x"), ("b", "a"), ("x", "b"), ("c", "d"):
        Path(f"new/{old}.mp4").rename(f"new/{new}.mp4")
    shutil.copytree("new", "backup")
    for folder in "new", "backup":
        ran = annotate(folder, "-o", "out")
        assert ran.lines[:2] == [
            "Skipping 3 inputs that an earlier run finished",
            "Recognised 3 recordings that moved or changed name",
        ]
        summary = pd.read_csv("out/summary.csv")
        assert list(summary.source) == [str(Path(folder, f"{name}.mp4")) for name in "abd"]
        assert (list(summary.frames), visible("out")) == ([6, 5, 7], files)


def test_a_copy_beside_its_original_is_pointed_out(annotate, record):
    shutil.copy(record("study/a.mp4"), "study/b.mp4")
    assert f"it is a copy of {Path('study/a.mp4')}" in annotate("study").said


def test_a_second_run_waits_for_the_first(study, record):
    record("study/p3/c.mp4")
    first = store.Store(Path(".all.csv.liveau-store"), Path("all.csv"))
    command = [*LIVEAU, "annotate", "study", "-o", "all.csv", "-j", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as second:
        try:
            assert second.stderr.readline() == "Waiting for another run that writes to all.csv\n"
            assert Path("all.csv").read_bytes() == study.first[0]
        finally:
            first.close()
        assert second.wait(200) == 0
    assert len(pd.read_csv("all.csv")) == 24


def test_coding_in_elan_is_kept_and_the_run_goes_on(study, record):
    elan = Path("all_files/p1/a.eaf")
    elan.write_text(
        coded := elan.read_text("utf-8").replace("<LINGUISTIC_TYPE ", '<TIER TIER_ID="me"/><LINGUISTIC_TYPE ')
    )
    record("study/p3/c.mp4")
    assert (study("study")[0].status, len(pd.read_csv("all.summary.csv"))) == (0, 3)
    assert not elan.with_suffix(".new.eaf").exists()
    ran, _ = study("study", "--method", "lt", "--overwrite")
    assert (ran.status, "a.new.eaf" in ran.said, "method lt" in elan.with_suffix(".new.eaf").read_text()) == (
        0,
        True,
        True,
    )
    assert study("study/p2", "--method", "lt", "--prune")[0].status == 0
    assert elan.read_text("utf-8") == coded


def test_a_table_that_is_open_in_excel_costs_nothing(study, record, monkeypatch):
    def refuse(source, target, replace=os.replace):
        if Path(target).name == "all.csv":
            raise PermissionError(13, "Access is denied", str(source), None, str(target))
        replace(source, target)

    record("study/p3/c.mp4")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refuse)
        ran, tables = study("study")
    assert (ran.status, "close it and run again" in ran.lines[-1], tables) == (1, True, study.first)
    assert study("study")[0].lines[0] == "Skipping 3 inputs that an earlier run finished"
    assert len(pd.read_csv("all.csv")) == 24


def test_rows_that_were_measured_in_another_way_are_marked(study):
    ran, _ = study("study/p1", "--method", "lt")
    assert "not all measured alike" in ran.said
    for name in "all.csv", "all.summary.csv":
        assert [way.split()[-1] for way in pd.read_csv(name).measured_with.unique()] == ["lt", "fused"]
    assert Path("all.methods.txt").read_text().count("of 1 recording") == 2


def test_deleting_a_table_with_its_record_starts_afresh(study):
    for path in Path().glob("all.*"):
        path.unlink()
    shutil.rmtree("all_files")
    study("study/p1", "--end", "0.1")
    assert len(pd.read_csv("all.csv")) == 3


@pytest.mark.parametrize("options", [["--format", name] for name in ("csv", "parquet", "jsonl", "openface")])
@pytest.mark.parametrize("combined", [True, False])
def test_outputs_that_were_copied_without_their_store_are_taken_over(annotate, record, options, combined):
    suffix = f".{options[1]}".replace("openface", "csv")
    output, table = (f"out/all{suffix}",) * 2 if combined else ("out", f"out/b{suffix}")
    record("study/a.mp4"), record("study/b.mp4")
    annotate("study", "-o", output, *options, *["--landmarks"] * (options[1] == "parquet"))
    before = READERS[suffix](table)
    shutil.rmtree(next(Path("out").glob(".*")))
    Path("study/b.mp4").unlink()
    ran = annotate("study", "-o", output, *options, "--summary", "--inferred", *["--landmarks"] * ("z_0" in before))
    assert (ran.status, ran.lines[0]) == (0, "Skipping 1 input that an earlier run finished")
    pd.testing.assert_frame_equal(READERS[suffix](table), before)
    assert list(READERS[suffix](next(Path("out").glob(f"*summary{suffix}"))).frames) == [8, 8]


@pytest.mark.parametrize("damage", ["catalogue", "rows", "version"])
def test_a_damaged_store_is_named_and_costs_no_table(study, damage):
    folder = Path(".all.csv.liveau-store")
    if damage == "version":
        sqlite3.connect(folder / "catalogue.sqlite").execute("PRAGMA user_version = 99").connection.close()
    for path in folder.glob(f"*{damage}*"):
        path.write_bytes(b"damaged" * 999)
    ran, tables = study("study", "--inferred")
    assert (ran.status, tables) == (1, study.first)
    assert ("a later liveau" if damage == "version" else "move it away") in ran.lines[-1]
    shutil.rmtree(folder)
    assert study("study/p1")[1] == study.first


@pytest.mark.parametrize("folder", ["study", "renamed"])
@pytest.mark.parametrize(
    ("output", "table"), [("combined/all.csv", "combined/all.csv"), ("results", "results/p2/b.csv")]
)
def test_outputs_of_0_1_0_are_taken_over_whole(annotate, record, folder, output, table):
    shutil.copytree(RELEASED / "study", folder)
    shutil.copytree(RELEASED / Path(output).parts[0], Path(output).parts[0])
    Path(folder, "p2/b.mp4").unlink()
    record(f"{folder}/p3/b.mp4")
    people = ["--people", f"{folder}/people.csv"] * (output == "results")  # as 0.1.0 was run
    assert annotate(folder, "-o", output, *EVERYTHING, *people, "--inferred").status == 0
    old, new = (pd.read_csv(home / table).query("source == 'study/p2/b.mp4'") for home in (RELEASED, Path()))
    pd.testing.assert_frame_equal(new[old.columns].reset_index(drop=True), old.reset_index(drop=True))
    name = "combined/all.summary.csv" if output != "results" else "results/summary.csv"
    old, new = pd.read_csv(RELEASED / name), pd.read_csv(name).set_index("source")
    assert sorted(new.frames) == [8, 45, 50]
    kept = old.set_index("source").loc["study/p2/b.mp4"]
    assert list(new.loc["study/p2/b.mp4", kept.index]) == list(kept)
    assert sum(name.endswith("a.report.html") or "a.mp4" in name for name in visible(Path(output).parts[0])) == 1


def test_a_table_of_two_models_is_read_back_with_each_recording_s_own_units(annotate):
    for folder in "study", "combined":
        shutil.copytree(RELEASED / folder, folder)
    Path("study/p2/b.mp4").unlink()
    assert "not all measured alike" in annotate("study", "-o", "combined/all.csv").said
    events = pd.read_csv("combined/all.events.csv")
    assert "blink" in set(events.event[events.source == "study/p2/b.mp4"])
    assert list(liveau.events("combined/all.csv").event) == list(events.event)
    assert list(liveau.summary("combined/all.csv").loc[1, ["usable", "blinks"]]) == [1, 1]

    shutil.rmtree("combined/.all.csv.liveau-store")
    for name in "events", "summary":
        Path(f"combined/all.{name}.csv").unlink()
    assert annotate("study", "-o", "combined/all.csv", "--events", "--summary").status == 0
    assert list(pd.read_csv("combined/all.events.csv").event) == list(events.event)
    assert list(pd.read_csv("combined/all.summary.csv").loc[1, ["usable", "blinks"]]) == [1, 1]


def test_a_summary_can_be_added_when_the_folder_of_videos_is_empty(annotate, record):
    record("study/a.mp4")
    annotate("study", "-o", "results")
    Path("study/a.mp4").unlink()
    ran = annotate("study", "-o", "results", "--summary", "--prune")
    assert (ran.status, ran.lines[-1]) == (1, "liveau: study holds no videos or photos")
    assert list(pd.read_csv("results/summary.csv").frames) == [8]
    assert (annotate("study", "-o", "new").status, Path("new").exists()) == (1, False)


def test_a_participant_s_folder_can_be_archived_with_their_neutral_face(annotate, record):
    record("study/p1/a.mp4"), record("study/p1/rest.mp4"), record("study/p2/b.mp4")
    Path("study/people.csv").write_text("source,person,neutral\np1/a.mp4,P1,p1/rest.mp4\np2,P2,\n")
    command = "study", "--people", "study/people.csv", "-o", "all.csv"
    assert annotate(*command).status == 0
    before = Path("all.csv").read_bytes()
    Path("study/p1/rest.mp4").unlink()
    assert "the neutral face p1/rest.mp4 is missing" in annotate(*command).said
    shutil.rmtree("study/p1")
    assert (annotate(*command).status, Path("all.csv").read_bytes()) == (0, before)


def test_an_unchanged_file_is_recognised_though_0_1_0_misplaced_its_face(annotate, record):
    shutil.copytree(RELEASED / "results", "results")
    shutil.copytree(RELEASED / "study", "study")
    record("study/p1/a.mp4", 50)  # its face is not where the table has it
    for name, person in ("p1/a", "P1"), ("p2/b", "P2"):
        video, path = Path(f"study/{name}.mp4"), Path(f"results/{name}.liveau.json")
        (table,) = (stored := json.loads(path.read_text()))["tables"].values()
        state = video.stat().st_size, video.stat().st_mtime_ns
        facts = table["settings"], str(video), person, ("source", "person"), (), (), [state]  # as in 0.1.0's Job.key
        key = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]
        table["inputs"][0] |= {"key": key, "path": str(video.absolute())}
        path.write_text(json.dumps(stored))
    Path("people.csv").write_text("source,person\nstudy,P1\n")
    ran = annotate("study/p1", "--people", "people.csv", "-o", "results")
    assert (ran.status, "Measuring 1 earlier recording again" in ran.said) == (0, True)
    assert list(pd.read_csv("results/summary.csv").frames) == [50, 50]


def test_a_run_says_why_it_replaces_rows(annotate):
    for folder in "study", "results":
        shutil.copytree(RELEASED / folder, folder)
    first = annotate("study/p1", "-o", "results", "--mirrored", "--neutral", RELEASED / "rest.neutral", "--overwrite")
    assert "rows of 1 recording, after a change of liveau's version, the model, --mirrored" in first.said
    assert (
        "rows of 1 recording, after a change of --mirrored, neutral face"
        in annotate("study/p1", "-o", "results", "--overwrite").said
    )
    assert "Replacing" not in annotate("study/p1", "-o", "results").said


def test_another_recording_at_a_path_of_0_1_0_does_not_replace_its_rows(annotate, record):
    shutil.copytree(RELEASED / "combined", "combined")
    record("study/p1/a.mp4", 50)
    ran = annotate("study", "-o", "combined/all.csv", "--inferred")
    assert (ran.status, "is not the recording" in ran.lines[-1]) == (1, True)
    assert list(pd.read_csv("combined/all.csv").x) == list(pd.read_csv(RELEASED / "combined/all.csv").x)


def test_a_large_file_is_known_by_samples_from_end_to_end(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_SAMPLES", 4)
    footage, content = store.Footage(tmp_path / "a.mp4"), random.Random(0).randbytes(1 << 21)
    prints = []
    for version in content, b"x" + content[1:], content[:-1] + b"x", content + b"x":
        footage.path.write_bytes(version)
        prints.append(store.fingerprint(footage))
    assert (len(set(prints)), store.fingerprint(footage, len(content))) == (4, prints[0])


def killed(run, steps):
    """Run in a copy of this process that ends without any cleaning up, as it begins its so-manieth change of a file."""
    if not (child := os.fork()):
        left = count(steps, -1)
        changes = "os.rename", "os.remove", "os.mkdir", "os.rmdir"
        sys.addaudithook(lambda event, _: event in changes and not next(left) and os._exit(9))
        try:
            run()
        finally:
            os._exit(0)
    os.waitpid(child, 0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("LIVEAU_STUDY_SEEDS", "4"))))
def test_no_delivered_row_is_ever_lost_unasked_or_counted_twice(annotate, record, seed):
    require(hasattr(os, "fork"), "a run is killed in a forked process")
    chance, names, output = random.Random(seed), (f"v{n}.mp4" for n in count()), ("out/all.csv", "out")[seed % 2]
    home, delivered, made, left = Path("study"), set(), {}, None

    def add(path):
        made[record(path, 4).read_bytes()] = len(made)

    def rows():
        """Each row as its recording's number and its frame."""
        nonlocal left
        tables = [path for path in Path("out").rglob("*.csv") if not any(w in str(path) for w in ("summary", "events"))]
        found = pd.concat(pd.read_csv(path) for path in tables if ".liveau-store" not in str(path))
        left = found.x.min() if left is None else left
        return Counter(zip(((found.x - left) / STEP).round(), found.frame, strict=True))

    add(home / "p0" / next(names))
    annotate(home, "-o", output, "--summary")
    for _ in range(14):
        delivered |= set(rows())
        there = sorted(home.rglob("*.mp4"))
        change, path = (
            chance.choice(["add", "add", "remove", "rename", "move", "damage", "replace"]),
            chance.choice(there),
        )
        if change == "add" or (change == "remove" and len(there) == 1):
            add(home / f"p{chance.randrange(3)}" / next(names))
        elif change == "remove":
            path.unlink()
        elif change == "rename":
            path.rename(path.with_name(next(names)))
        elif change == "move":
            home = home.rename(f"{home}x")
        elif change == "damage":
            path.write_bytes(path.read_bytes()[: chance.choice([0, 900])])
        else:
            add(path)
        there = sorted(home.rglob("*.mp4"))
        Path("people.csv").write_text("source,person\n" + "".join(f"{p},{p.parent.name}\n" for p in there))
        named = chance.choice([home, home, chance.choice(there).parent])
        offered = ["--method", "lt"], ["--end", "0.05"], ["--events"], ["--landmarks"], ["--people", "people.csv"]
        options = [word for option in (*offered, ["--prune"]) if chance.random() < 0.25 for word in option]
        if "--prune" in options:
            asked = {made.get(path.read_bytes()) for path in named.rglob("*.mp4")}
            delivered = {row for row in delivered if row[0] in asked}
        command = named, "-o", output, *options
        if chance.random() < 0.5:
            killed(lambda: annotate(*command), chance.randrange(40))  # noqa: B023
            command = home, "-o", output
        annotate(*command)
        now = rows()
        assert (delivered - set(now), max(now.values())) == (set(), 1), (change, command)
    annotate(home, "-o", output)
    summary = pd.read_csv(next(Path("out").glob("*summary.csv")))
    assert summary.frames.sum() == sum(rows().values())
