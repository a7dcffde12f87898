"""Python gives what the command gives."""

import pydoc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import liveau
from liveau.outputs.schema import table_columns
from liveau.outputs.table import data_frame
from tests.batch.made_up import UNITS, blank_rows
from tests.batch.media import write_photo, write_video


def assert_same(ours, file):
    theirs = pd.read_csv(file)
    assert list(ours) == list(theirs)
    numbers = list(theirs.select_dtypes("number"))
    np.testing.assert_allclose(ours[numbers].astype(float), theirs[numbers], atol=1e-3)
    assert ours.drop(columns=numbers).to_numpy().tolist() == theirs.drop(columns=numbers).to_numpy().tolist()


def test_events_summary_and_epochs_are_the_commands(annotate, tmp_path, woman, clip):
    (
        write_video(tmp_path / "study/acted.mp4", [*woman[20:60], *[woman[0] * 0] * 3, *woman[163:185]]),
        clip("study/b.mp4"),
    )
    Path("people.csv").write_text("source,person,group\nacted,Ann,x\nb,Bo,y\n")
    Path("markers.csv").write_text("source,label,onset,offset\nstudy,early,0,0.7\nacted,late,0.7,9\nacted,none,8,9\n")
    annotate("study", "-o", "all.csv", "--people", "people.csv", "--markers", "markers.csv", "--events", "--summary")
    table = liveau.annotate("study", people="people.csv")
    assert_same(table, "all.csv")
    assert_same(liveau.events(table), "all.events.csv")
    assert_same(liveau.events("all.csv"), "all.events.csv")
    assert_same(liveau.summary(table), "all.summary.csv")
    assert_same(epochs := liveau.summary(table, "markers.csv"), "all.epochs.csv")
    assert list(zip(epochs.label, epochs.frames, strict=True)) == [
        ("early", 21),
        ("late", 41),
        ("none", 0),
        ("early", 21),
    ]
    assert epochs.AU12_mean[0] == pytest.approx(table.AU12[:21].mean(), abs=1e-3)
    assert list(epochs.blinks[:2]) == [0, 1]


@pytest.fixture
def made_up():
    """Twenty seconds of a swaying AU12 that is hidden for one, and of eyes that are seen for fifteen."""
    rows, values = blank_rows(600)
    smile, left, right = (UNITS.index(name) for name in ("AU12", "AU43_left", "AU43_right"))
    values[:, 0, smile] = 2 + np.sin(np.arange(600) / 30 * 2 * np.pi)
    values[300:330, 3, smile] = values[450:, 3, left] = values[450:, 3, right] = 0.2
    values[100:104, 0, left] = values[100:104, 0, right] = values[200:212, 0, left] = 5
    return data_frame(table_columns(UNITS), [("a.mp4",)] * 600, rows)


def test_variability_speed_blink_rate_and_winks(made_up):
    (face,) = liveau.summary(made_up).to_dict("records")
    seen = made_up.AU12.where(made_up.AU12_seen > 0.5)
    assert face["AU12_variability"] == pytest.approx(seen.std(ddof=0), abs=1e-3) == pytest.approx(0.5**0.5, abs=2e-3)
    assert face["AU12_speed"] == pytest.approx(30 * seen.diff().abs().mean(), abs=1e-3) == pytest.approx(4, abs=0.05)
    assert [face[name] for name in ("blinks", "blinks_per_minute", "wink_left", "wink_right")] == [1, 4, 1, 0]
    assert (face["usable"], "AU12_left_mean" in face, "AU12_left_events" in face) == (0.95, True, False)
    assert set(liveau.events(made_up).event) == {"AU12", "blink", "wink_left"}


def test_a_plot_has_a_row_for_each_whole_unit_and_marks_what_was_hidden(made_up):
    figure = liveau.plot(made_up)
    assert [axes.get_ylabel()[:5].strip() for axes in figure.axes] == [unit for unit in UNITS if "_" not in unit]
    (axes,) = liveau.plot(made_up, "au12").axes
    _, hidden, course = axes.collections
    assert hidden.get_paths()[0].get_extents().intervalx == pytest.approx([10, 11])
    assert course.get_paths()[0].get_extents().y1 == pytest.approx(3, abs=0.01)
    with pytest.raises(liveau.InputError, match="no AU99"):
        liveau.plot(made_up, ["AU99"])


@pytest.mark.parametrize("function", ["events", "summary", "plot"])
def test_another_table_is_refused(function):
    with pytest.raises(liveau.InputError, match="needs a table of"):
        getattr(liveau, function)(pd.DataFrame({"frame": [0]}))


def test_arrays_are_photos(tmp_path, woman):
    smile, rest = write_photo(tmp_path / "smile.png", woman[42]), write_photo(tmp_path / "rest.png", woman[0])
    expected = liveau.annotate(smile, neutral=rest, landmarks=True).drop(columns="source")
    for source in woman[42], smile:
        table = liveau.annotate(source, neutral=woman[0], landmarks=True).drop(columns="source")
        np.testing.assert_allclose(table.astype(float), expected.astype(float), atol=0.011)
    table = liveau.annotate([woman[42][:, :, 1], woman[0] * 0])
    assert (list(table.source), table.AU12[0] > 1.5, table.face.isna()[1]) == (["array 0", "array 1"], True, True)
    with pytest.raises(liveau.InputError, match="uint8"):
        liveau.annotate(woman[0] / 255)


def test_an_array_tells_whether_the_neutral_face_was_used(woman, man):
    with pytest.warns(UserWarning, match="array 1: the neutral face is someone else's"):
        table = liveau.annotate([woman[42], man[0]], neutral=woman[0])
    assert list(liveau.summary(table).neutral_given) == [1, 0]


def test_a_hidden_unit_is_empty_unless_it_is_asked_for(annotate, tmp_path, woman):
    covered = woman[42].copy()
    covered[105:] = 200, 60, 30
    photo = write_photo(tmp_path / "covered.png", covered)
    for inferred in False, True:
        annotate(photo, "-o", "out.csv", *["--inferred"] * inferred)
        for row in pd.read_csv("out.csv").iloc[0], liveau.annotate(photo, inferred=inferred).iloc[0]:
            assert row.AU12_seen < 0.5 < row.AU01_seen
            assert list(row[["AU12", "AU12_level", "AU12_sd", "AU01"]].notna()) == [inferred, inferred, True, True]


def test_a_script_without_a_main_guard_may_use_processes(clip, tmp_path):
    clip("study/a.mp4"), clip("study/b.mp4")
    (tmp_path / "script.py").write_text("import liveau\nprint(liveau.annotate('study', jobs=2).AU12.sum())\n")
    ran = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == (f"{liveau.annotate(tmp_path / 'study', jobs=1).AU12.sum()}\n", "")


def test_dir_and_help_list_the_public_names():
    assert {"annotate", "Analyzer", "stream", "events", "summary", "plot"} <= set(dir(liveau))
    text = pydoc.render_doc(liveau, renderer=pydoc.plaintext)
    assert all(entry in text for entry in ("\n    annotate(", "\n    class Analyzer", "\n    stream"))


@pytest.mark.parametrize("module", ["typer", "numpy", "cv2"])
def test_ctrl_c_while_a_library_loads_gives_one_line(tmp_path, module):
    script = f"""if True:
        import signal, sys
        sys.addaudithook(lambda event, names: event == "import" and names[0] == {module!r} and signal.raise_signal(2))
        from liveau.cli import main
        main()"""
    ran = subprocess.run([sys.executable, "-c", script, "annotate", "a.mp4"], cwd=tmp_path, capture_output=True)
    assert (ran.returncode, ran.stderr.strip()) == (130, b"Stopped.")
