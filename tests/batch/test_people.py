"""The table of source, person and neutral."""

from pathlib import Path

import pandas as pd
import pytest

import liveau
from liveau.sources.people import read_people
from tests.batch.media import write_photo
from tests.garbling import garbled

RECORDINGS = [Path("study/p1/talk.mp4"), Path("study/p1/rest.mp4"), Path("study/p2/talk.mp4")]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ann.png", "bob.png":
        Path(name).write_bytes(b"a face")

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
