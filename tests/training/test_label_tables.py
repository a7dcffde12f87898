import numpy as np
import pytest

from liveau import InputError
from liveau.training.data.opening import open_dataset
from tests.garbling import garbled
from tests.training.drawn import write

N = np.nan
TIMES = np.arange(5) / 10
CLEAN = "source,subject,frame,AU1,AU12\na.mp4,P1,0,0,2\na.mp4,P1,1,1,\na.mp4,P1,2,5,3\n"


@pytest.fixture
def read(tmp_path, listener):
    """The levels that a table gives to the five frames of its first recording."""

    def read(text, **options):
        for name in "videos/a.mp4", "b.jpg":
            write(tmp_path / name, "never decoded")
        write(tmp_path / "labels.csv", text)
        dataset = read.dataset = open_dataset(tmp_path, listener.warn, **options)
        first = dataset.recordings[0]
        return first.coding.on_frames(TIMES, first.name, dataset.units, listener.warn)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffCoding, wave 1;;\r\n\r\nVideo;Participant;Frame;AU 12 (smile);au01;Notes\r\n"
        "videos\\a.mp4;p1;0;B;0;\r\n;;;;;\r\nA;;1,0;NA;a;look again\r\n a.MP4 ;P1;2;3,00;E\r\n",
        "file\tsubject\tframe\tAU01_level\tAU12_level\na.mp4\tP1\t2\t5.0\t3\na.mp4\tP1\t0\t0\t2\na.mp4\tP1\t1\t1\n",
        "source,subject,time (s),AU1,AU12\na,P1,0,0,2\na,P1,0.09,1,\na,P1,0:00.21,5,3\n",
        "source,subject,start,end,AU1,AU12\na,P1,0,0.1,0,2\na,P1,0.1,0.2,1,\na,P1,0.2,0.3,5,3\n",
        CLEAN.replace(",2\n", ",\n") + "a.mp4,P1,0,,2\n",
        "path,person_id,frame, AU01_r, AU12_r\na,P1,0,0.00,2.00\na,P1,1,1.00,\na,P1,2,5.00,3.00\n",
        "source,subject,onset_ms,stop (ms),AU1,AU12\na,P1,0,100,0,2\na,P1,100,200,1,\na,P1,200,300,5,3\n",
        "source,subject,start,duration,AU1,AU12\na,P1,0,0.1,0,2\na,P1,0.1,0.1,1,\na,P1,0.2,0.1,5,3\n",
        "File\tParticipant\tBegin Time - hh:mm:ss.ms\tBegin Time - ss.msec\tEnd Time - msec\tAU1\tAU12\n"
        "a\tP1\t00:00:00.000\t0\t100\t0\t2\na\tP1\t00:00:00.100\t.1\t200\t1\t\na\tP1\t00:00:00.200\t.2\t300\t5\t3\n",
        "source,subject,frame,FACS\na,P1,0,12B\na,P1,1,1A+12\na,P1,2,AU1e + au12 C\na,P1,3,\n",
    ],
    ids=[
        *("clean", "excel", "tabs", "times", "intervals", "two rows"),
        *("openface", "ms", "duration", "elan", "facs"),
    ],
)
def test_every_way_of_writing_the_labels_reads_the_same(read, text):
    np.testing.assert_array_equal(read(text), [[0, 2], [1, N], [5, 3], [N, N], [N, N]])
    assert read.dataset.units == ("AU01", "AU12")
    assert [recording.subject for recording in read.dataset.recordings] == ["P1"]


def test_between_events_every_unit_is_at_rest(read):
    levels = read("source,subject,start_frame,end_frame,au,level\na,1,1,2,AU12,C\na,1,2,3,4,1\na,1,4,4,12,\n")
    np.testing.assert_array_equal(levels, [[0, 0], [0, 3], [1, 3], [1, 0], [0, N]])


def test_units_listed_by_frame_say_nothing_of_other_frames(read):
    levels = read("source,subject,frame,au,level\na,007,1e+00,12,3\na,7,3,4,1\n")
    np.testing.assert_array_equal(levels, [[N, N], [0, 3], [N, N], [1, 0], [N, N]])


def test_a_duration_gives_an_event_its_length_and_a_video_may_have_no_events(read, tmp_path, listener):
    write(tmp_path / "z.mp4", "never decoded")
    assert read("source,time,duration,au,level\nvideos/a.mp4,0.1,0.3,12,C\nz,,,,\n").ravel().tolist() == [0, 3, 3, 3, 0]
    assert read.dataset.recordings[1].coding.on_frames(TIMES, "z", ("AU12",), listener.warn).tolist() == [[0]] * 5


def test_facs_strings_give_sides(read, listener):
    levels = read("source,frame,facs\na,0,R12C+25\na,1,12B+L43E\na,2,L12A+R12D+43?\na,3,0\na,4,U12B\n")
    assert read.dataset.units == ("AU12", "AU43", "AU12_left", "AU12_right", "AU43_left", "AU43_right")
    expected = [[3, 0, 0, 3, 0, 0], [2, 0, 2, 2, 5, 0], [4, N, 1, 4, N, N], [0] * 6, [2, 0, N, N, 0, 0]]
    np.testing.assert_array_equal(levels, expected)
    assert "leaving out AU 25" in listener.warnings[-1]


@pytest.mark.parametrize(
    "text",
    [
        "source,frame,AU12_left,AU12_right\na,0,1,0\na,1,1,3\n",
        "source,frame,AU12_l,AU12_r\na,0,1,0\na,1,1,3\n",
        "source,frame,AU 12 (left),AU12R\na,0,1,0\na,1,1,3\n",
        "source,start,end,au,level\na,0,0.2,L12,A\na,0.1,0.2,R12,C\n",
    ],
)
def test_a_unit_is_the_stronger_of_its_sides(read, text):
    assert read(text)[:2].tolist() == [[1, 1, 0], [3, 1, 3]]
    assert read.dataset.units == ("AU12", "AU12_left", "AU12_right")


def test_in_a_mirror_image_the_coded_right_is_what_a_model_calls_left(read):
    levels = read("source,frame,facs\na,0,R12C\n", mirrored=True)[0]
    assert dict(zip(read.dataset.units, levels, strict=True)) == {"AU12": 3, "AU12_left": 3, "AU12_right": 0}


def test_frames_may_count_from_one(read):
    table = "source,subject,frame,AU1\n" + "".join(f"a,1,{frame},{frame}\n" for frame in range(1, 6))
    assert read(table, first_frame=1).ravel().tolist() == [1, 2, 3, 4, 5]
    with pytest.raises(
        InputError, match=r"line 6: the labels end after 6 frames, but .*a.mp4 has 5: .*--first-frame 1"
    ):
        read(table)


def test_doubtful_tables_are_read_with_a_warning(read, listener):
    read("source,frame,AU1,smile\na,0,1,1\na,1,1,1\n")
    ignored, no_subject, short = listener.warnings
    assert "ignoring the columns smile" in ignored
    assert "no subject column" in no_subject
    assert "line 3: the labels end after 2 frames" in short


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (CLEAN + "a.mp4,P1,3,6,0", "line 5: AU01 is '6', but a level is 0 to 5 or A to E"),
        (CLEAN + "a.mp4,P1,3,0,2.5", "line 5: AU12 is '2.5'"),
        (CLEAN + "a.mp4,P1,3,0,-", "line 5: AU12 is '-'"),
        (CLEAN + "a.mp4,P1,1.000,0,0", "line 5: the frame '1.000' is not a plain whole number"),
        (CLEAN + "a.mp4,P1,70,0,0", "line 5: the labels end after 71 frames"),
        (CLEAN + "a.mp4,P1,2,4,3", "line 5: AU01 of .* is 4 here, but 5 in line 4"),
        (CLEAN + "a.mp4,P2,3,0,0", "line 5: a.mp4 shows P2 here, but P1"),
        (CLEAN + "c.mp4,P2,3,0,0", "line 5: there is no video or photo c.mp4"),
        (CLEAN + "b.jpg,,0,0,0", "line 5: b.jpg has no subject"),
        (CLEAN + "videos,P2,0,0,0", "line 5: videos is a folder: pass --fps"),
        (CLEAN + "a.mp4,P1,3,0,0,0", "line 5: it has more cells"),
        ("source,start,end,AU1\na,0,60,1", "line 2: it reaches 60 s, but .* lasts 0.50 s"),
        ("source,start,end,AU1\na,0.3,0.1,1", "line 2: it ends at 0.1, before its start"),
        ("source,start,end,AU1\na,0,soon,1", "line 2: 'soon' is not a time"),
        ("source,frame,facs\na,0,smile", "line 2: 'smile' is not a FACS code"),
        ("source,frame,facs\na,0,1+2", "gives no level"),
        ("source,start (min),end (min),AU1\na,0,0.001,1", "'start .min.' must be in seconds"),
        ("source,Onset [frame],offset [frame],AU1\na,0,0,1", "must be in seconds"),
        ("source,when,AU1\na,100,1", "line 2: a is not a photo, so the table needs frame"),
        ('source,frame,AU1,note\na,0,1,"look\na,1,2,', "after line 1: a quotation mark is never closed"),
        ("source,start,AU1\na,0,1", "both of the columns start and end"),
        ("source,frame,AU1,AU01\na,0,1,1", "'AU1' and 'AU01' both mean AU01"),
        ("source,frame,au,level\na,0,1+2,1", "line 2: '1\\+2' is not one Action Unit"),
        ("source,frame,AU1\n", "no rows"),
        ("clip,frame,smile\na,0,1", "needs a header row with a source column"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, text, complaint):
    with pytest.raises(InputError, match=rf"labels\.csv.*{complaint}"):
        read(text)


@pytest.mark.parametrize("text", [CLEAN, "source,start,end,au,level\na.mp4,0:00.1,0.3,12,C\na.mp4,0,0.2,AU1,2\n"])
def test_a_garbled_table_is_refused_or_gives_levels(read, text):
    outcomes = set()
    for version in garbled(text):
        try:
            assert set(np.nan_to_num(read(version)).flat) <= set(range(6)), version
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
