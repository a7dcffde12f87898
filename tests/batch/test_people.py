"""The table of source, person and neutral."""

from pathlib import Path

import pandas as pd
import pytest

import liveau
from liveau.sources.people import read_people
from tests.batch.media import scene, write_photo, write_video
from tests.garbling import garbled

RECORDINGS = [Path("study/p1/talk.mp4"), Path("study/p1/rest.mp4"), Path("study/p2/talk.mp4")]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ann.png", "bob.png":
        Path(name).write_bytes(b"a face")
    for path in RECORDINGS:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"a video")

    def parse(content):
        Path("people.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        people = read_people(Path("people.csv"), RECORDINGS, parse.warnings.append)
        return [
            (row.person, row.neutral and row.neutral.path.name) for path in RECORDINGS for row in people.get(path, ())
        ]

    parse.warnings = []
    return parse


@pytest.mark.parametrize(
    "content",
    [
        "source,person,neutral\nstudy/p1/talk.mp4,007,ann.png\nstudy/p1/rest.mp4,007,\nstudy/p2/talk.mp4,Zoë,\n",
        "source,person,neutral\np1,007,ann.png\np2/talk.mp4,Zoë\nnot-recorded-yet.mp4,Cy,\n",
        "source,person,neutral\nstudy,007,ann.png\nstudy/p2,Zoë,\n",
        "\ufeffMy study;;\r\n\r\nPerson; Source ;Neutral;Age\r\n007;study\\p1;ann.png;31\r\n;;;\r\nZoë;p2;;28\r\n",
        'source\tperson\tneutral\n"p1"\t"007"\tann.png\np2\tZoë\t\n',
        "File,Participant,neutral\np1/talk,007,ann.png\nrest,7,\np2/talk,Zoë,\n",
        "path,person_id,neutral face\np1,007,ann.png\np2,Zoë,NA\n".encode("cp1252"),
        "source\tperson\tneutral\r\np1\t007\tann.png\r\np2\tZoë\tnone\r\n".encode("utf-16"),
    ],
    ids=["paths", "folders and endings", "closest row", "spreadsheet", "tabs", "other words", "windows", "utf-16"],
)
def test_tables_as_people_write_them(read, content):
    assert read(content) == [("007", "ann.png"), ("007", "ann.png"), ("Zoë", None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("source,person,nuetral\np1,Ann,ann.png\n", "'nuetral' looks like neutral"),
        ("source,person,person\np1,Ann,Bob\n", "both mean person"),
        ('source,person\np1,"Ann\np2,Bob\n', "quotation mark is never closed"),
        ("file,who\np1,Ann\n", "needs a header row"),
        ("source,person\ntalk.mp4,Ann\n", "line 2: 2 inputs are called talk.mp4"),
        ("source,person\np1,Ann\np1,Bob\n", "line 3: p1 is listed before"),
        ("source,person,neutral\np1,Ann,gone.png\n", "line 2: the neutral face gone.png is missing"),
        ("source,person,neutral\np1,Ann,ann.png\nrest.mp4,Ann,bob.png\np2,Ann,\n", "line 4: Ann has several"),
        ("source,person\np1,Smith, Ann\n", "line 2: it has more cells"),
        ("source,person\n,Ann\n", "line 2: its source is empty"),
        ("source,person\nother.mp4,Ann\n", "names none of the inputs"),
        ("source,person\np1,Ann\np2,\n", "line 3: its person is empty"),
        ("source,person,face\np1,Ann,middle\n", "line 2: its face is 'middle'"),
        ("source,person,neutral_start,neutral_end\np1,Ann,0,2\n", "line 2: p1 holds several recordings"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(read, content, cause):
    with pytest.raises(liveau.InputError, match=cause):
        read(content)


def test_rows_that_name_nothing_are_pointed_out(read):
    assert read("source,person,age\np1,Ann,31\np1/rset.mp4,Bob,40\n") == [("Ann", None)] * 2
    assert read.warnings == ["people.csv, line 3: there is no recording p1/rset.mp4 of Bob"]


def test_openface_tables_leave_the_person_in_the_summary(annotate, clip):
    Path("people.csv").write_text(f"source,person\n{clip().name},Ann\n")
    annotate("clip.mp4", "--people", "people.csv", "--format", "openface", "--summary", "--events", "-o", "out")
    assert set(pd.read_csv("out/summary.csv").person) == set(pd.read_csv("out/clip.events.csv").person) == {"Ann"}


def test_a_neutral_photo_in_the_studys_folder_is_no_recording(clip, tmp_path, woman):
    clip("study/talk.mp4"), write_photo(tmp_path / "study" / "rest.png", woman[0])
    (tmp_path / "people.csv").write_text("source,person,neutral\ntalk.mp4,Ann,study/rest.png\n")
    assert set(liveau.annotate(tmp_path / "study", people=tmp_path / "people.csv").person) == {"Ann"}


def test_each_recording_gets_its_person_and_neutral_face(annotate, tmp_path, woman, man):
    for name, image in {"study/=a.png": woman[42], "study/b.png": man[0], "study/c.png": man[9]}.items():
        write_photo(tmp_path / name, image)
    rest = write_photo(tmp_path / "lists" / "rest.png", woman[0])
    Path("lists/people.csv").write_text("source,person,neutral\n=a.png,=Ann,rest.png\nb.png,Bob,\n")
    status, lines = annotate("study", "--people", "lists/people.csv", "-o", "all.csv", "--summary")
    assert (status, "c.png: not listed in" in lines[0]) == (0, True)
    table, summary = pd.read_csv("all.csv"), pd.read_csv("all.summary.csv")
    assert list(table.person.fillna("")) == list(summary.person.fillna("")) == ["'=Ann", "Bob", ""]
    assert list(summary.neutral_given) == [1, 0, 0]
    given, alone = (liveau.annotate("study/=a.png", neutral=neutral).filter(regex="^AU") for neutral in (rest, None))
    assert list(table[given.columns].iloc[0]) == list(given.iloc[0]) != list(alone.iloc[0])


def test_a_garbled_table_is_refused_or_read(read):
    outcomes = set()
    for version in garbled("source,person,neutral\nstudy/p1,Ann,ann.png\np2/talk.mp4,Bob,bob.png\n"):
        try:
            assert {neutral for _, neutral in read(version)} <= {"ann.png", "bob.png", None}, version
            outcomes.add("read")
        except liveau.InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@pytest.fixture
def acting(tmp_path, woman):
    """She rests in study/rest.mp4, and frowns all through study/frown.mp4. Gives AU4 when both are one recording."""
    rest, frown = woman[:20], woman[136:152]
    write_video(tmp_path / "study/rest.mp4", rest), write_video(tmp_path / "study/frown.mp4", frown)
    (tmp_path / "people.csv").write_text("source,person,condition,time\nrest.mp4,Ann,calm,-1\nfrown.mp4,Ann,=cross,2\n")
    return liveau.annotate(write_video(tmp_path / "both.mp4", rest + frown)).AU04[24:].mean()


def measured(annotate, *inputs):
    ran = annotate(*inputs, "--people", "people.csv", "-o", "all.csv", "--summary", "--events")
    assert ran.status == 0, ran.said
    summary = pd.read_csv("all.summary.csv")
    return summary.set_index(summary.source.map(lambda source: Path(source).stem))


def test_one_person_has_one_baseline_and_a_later_recording_updates_it(annotate, acting):
    alone = measured(annotate, "study/frown.mp4").AU04_mean["frown"]
    together = measured(annotate, "study/rest.mp4").AU04_mean
    assert together["frown"] == pytest.approx(acting, abs=0.15)
    assert together["frown"] > max(alone, together["rest"] + 2)
    table = liveau.annotate("study", people="people.csv")
    assert list(table.AU04) == list(pd.read_csv("all.csv").AU04)
    assert "one neutral face per person" in Path("all.methods.txt").read_text()


def test_the_baseline_stays_once_a_video_is_gone(annotate, acting, woman):
    first = measured(annotate, "study")
    Path("study/rest.mp4").unlink()
    Path("study/again.mp4").write_bytes(Path("study/frown.mp4").read_bytes() + b"\0\0\0\10free")
    Path("people.csv").write_text(Path("people.csv").read_text().replace("calm", "quiet") + "again.mp4,ann,cross,3\n")
    later = measured(annotate, "study")
    assert later.filter(like="AU").loc[first.index].equals(first.filter(like="AU"))
    assert later.AU04_mean["again"] == later.AU04_mean["frown"]
    assert later.condition["rest"] == "quiet"


def test_other_columns_reach_every_table(annotate, acting):
    Path("markers.csv").write_text("source,label,onset,offset\nfrown,all,0,9\n")
    measured(annotate, "study", "--markers", "markers.csv")
    for kind in "", ".summary", ".events", ".epochs":
        table = pd.read_csv(f"all{kind}.csv")
        assert list(table.iloc[0, 1:4].items()) == [("person", "Ann"), ("condition", "'=cross"), ("time_people", 2)]
    assert list(pd.read_csv("all.summary.csv").time_people) == [2, -1]


def test_a_stretch_at_rest_serves_the_person_even_when_its_video_is_gone(annotate, acting):
    Path("both.mp4").rename("study/both.mp4")
    table = "source,person,neutral_start,neutral_end\nboth.mp4,Ann,0,0:00.5\nfrown.mp4,Ann,,\n"
    Path("people.csv").write_text(table)
    measured(annotate, "study/both.mp4")
    given = liveau.annotate("study/frown.mp4", neutral="study/rest.mp4").AU04.mean()
    Path("study/both.mp4").unlink()
    summary = measured(annotate, "study/frown.mp4")
    assert (list(summary.neutral_given), summary.AU04_mean["frown"]) == ([1, 1], pytest.approx(given, abs=0.15))


@pytest.fixture
def dyad(tmp_path, woman, man):
    """He is on the right, and is there first."""
    frames = [scene((400, 192), (man[n], 220, 0), *[(woman[n], 20, 0)] * (n > 1)) for n in range(20)]
    write_photo(tmp_path / "ann.png", woman[0]), write_photo(tmp_path / "bob.png", man[0])
    return write_video(tmp_path / "dyad.mp4", frames).name


@pytest.mark.parametrize(
    "rows",
    [
        "face,neutral\ndyad,Ann,left,ann.png\ndyad,Bob,Right,bob.png",
        "face,neutral\ndyad,Ann,1,ann.png\ndyad,Bob,0,bob.png",
        "face,neutral_start,neutral_end\ndyad,Ann,left,0.2,0.6\ndyad,Bob,0,0.2,0.6",
    ],
)
def test_each_face_of_a_dyad_has_its_name_and_neutral_face(annotate, dyad, rows):
    Path("people.csv").write_text(f"source,person,{rows}\n")
    summary = measured(annotate, dyad)
    assert (list(summary.person), list(summary.neutral_given)) == (["Bob", "Ann"], [1, 1])
    table = pd.read_csv("all.csv")
    assert list(table.person) == ["Ann" if x < 200 else "Bob" for x in table.x]


@pytest.mark.parametrize(
    ("rows", "people", "flag"),
    [
        ("person\ndyad,Ann", ["", ""], "no face is clearly Ann"),
        ("person,neutral\ndyad,Ann,ann.png", ["", "Ann"], "it shows 2 people, and the table names 1"),
        ("person,face\ndyad,Ann,left\ndyad,Bob,5", ["", "Ann"], "no face is clearly Bob (face 5)"),
    ],
)
def test_faces_that_do_not_match_their_rows_are_flagged(annotate, dyad, rows, people, flag):
    Path("people.csv").write_text(f"source,{rows}\n")
    assert flag in annotate(dyad, "--people", "people.csv", "-o", "out", "--summary", "--report").said
    assert list(pd.read_csv("out/summary.csv", keep_default_na=False).person) == people
    assert flag in Path("out/index.html").read_text("utf-8")


def test_a_recording_of_someone_else_under_a_persons_name_is_flagged(annotate, tmp_path, woman, man):
    for name, image in {"a": woman[0], "b": woman[42], "c": woman[95], "d": man[0]}.items():
        write_photo(tmp_path / f"study/{name}.png", image)
    Path("people.csv").write_text("source,person\nstudy,Ann\n")
    flagged = [line for line in annotate("study", "--people", "people.csv").lines if "is unlike" in line]
    assert [line.split(": ")[1] for line in flagged] == [str(Path("study/d.png"))]
