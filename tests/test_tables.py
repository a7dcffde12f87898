"""The reader that people, labels, markers and rules share."""

import datetime
from pathlib import Path

import openpyxl
import pytest

from liveau import InputError
from liveau.sources.markers import read_markers
from liveau.sources.people import AtRest, read_people
from liveau.sources.tables import read_text

A, B = Path("p1/a.mp4"), Path("p2/b.mp4")


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def markers(text, rate=30.0):
    Path("markers.csv").write_text(text, "utf-8")
    return read_markers(Path("markers.csv"), [A, B], lambda path: rate, pytest.fail)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Müller", "Søren", "João", "Åsa", "Noël", "Núñez", "Françoise"])
def test_names_keep_their_letters(name, encoding):
    Path("a.csv").write_bytes(f"source,person\r\na.mp4,{name}\r\n".encode(encoding))
    assert read_text(Path("a.csv")) == f"source,person\na.mp4,{name}\n"


def test_a_workbook_with_a_cover_sheet_merged_cells_numbers_and_times():
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet()
    sheet.append([]), sheet.append([None, "Participant", "File", "Age", "neutral start", "neutral end"])
    sheet.append([None, 7, "a.mp4", 31, 0.5, datetime.time(0, 1, 30)]), sheet.append([None, None, "b.mp4", 31.5])
    sheet.merge_cells("B3:B4")
    book.save("people.xlsx")
    people = read_people(Path("people.xlsx"), [A, B], pytest.fail)
    rest = AtRest(A, 0.5, 90)
    assert people == {A: (("7", rest, "", (("Age", "31"),)),), B: (("7", rest, "", (("Age", "31.5"),)),)}


def test_a_file_that_is_no_workbook_is_refused():
    Path("people.xlsx").write_text("source,person\n")
    with pytest.raises(InputError, match=r"cannot read people\.xlsx as a workbook"):
        read_people(Path("people.xlsx"), [A], pytest.fail)


@pytest.mark.parametrize(
    "text",
    [
        "source,label,onset,offset\na.mp4,film,1.5,90\n",
        "Video;Marker;Start;Stop\np1;film;1,5;1:30\n",
        "file\ttrial_type\tonset\tduration\na\tfilm\t1.5\t88.5\n",
        "source,label,Begin Time - msec,End Time - ss.msec\na,film,1500,90.000\n",
        "source,label,onset,offset\na,film,00:00:01:15,00:01:30:00\n",
    ],
)
def test_markers_as_people_write_them(text):
    assert markers(text) == {A: [("film", 1.5, 90)]}


@pytest.mark.parametrize(
    ("timecode", "frame"),
    [("00:01:00;02", 1800), ("00:10:00;00", 17982), ("01:00:00;00", 107892), ("00:01:00:02", 1802)],
)
def test_timecodes_count_frames_as_smpte_does(timecode, frame):
    (marker,) = markers(f"source,label,onset,offset\na,x,0,{timecode}\n", 30000 / 1001)[A]
    assert marker[2] * 30000 / 1001 == pytest.approx(frame)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,x,2,1", "before its start"),
        ("a,x,1,1", "no length"),
        ("a,,0,1", "label is empty"),
        ("a,x,0,0:00:01:45", "at 30"),
    ],
)
def test_a_wrong_marker_is_refused_with_its_line(row, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        markers(f"source,label,onset,offset\n{row}\n")
