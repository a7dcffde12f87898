"""Reports and the index, in real browsers with no network."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.batch.conftest import ROOT
from tests.batch.made_up import UNITS, blank_rows, lively_blocks, write_report_of
from tests.batch.media import scene, write_photo, write_video
from tests.conftest import require


def numbered(image, frame):
    """The picture above seven stripes that spell its number."""
    picture = scene((320, 224), (image, 0, 0))
    picture[208:, :112] = np.repeat([255 * (frame >> bit & 1) for bit in range(7)], 16)[:, None]
    return picture


def write_long_report():
    """Ten minutes with many smiles, 62 faint frowns, and gaps that are far shorter than a pixel."""
    rows, values = blank_rows(18_000)
    smile, frown = UNITS.index("AU12"), UNITS.index("AU04")
    values[:, 0, smile] = 4 * (np.arange(18_000) % 24 < 12)
    for number in range(62):
        values[290 * number + 5 : 290 * number + 15, 0, frown] = 1.1 + number * 37 % 62 / 100
    values[100::290, 3, smile] = 0
    rows[245::580, 2:] = np.nan
    events = write_report_of(Path("long.html").absolute(), np.array_split(rows, 9), [("<b>film", 10, 200)])
    return {"events": len(events), "hands": len(rows[100::290]), "lost": len(rows[245::580])}


@pytest.mark.parametrize("browser", ["chromium", "firefox-esr"])
def test_the_pages_in_a_browser(annotate, tmp_path, woman, isolated, browser):
    program = shutil.which(browser)
    require(program and find_spec("playwright"), f"{browser} or playwright is not installed")
    hostile, acted = "study/<img src=x onerror=alert(1)>&.mp4", [*woman[:72], *woman[163:185]]
    write_video(tmp_path / "study/acted #1.mp4", [numbered(image, frame) for frame, image in enumerate(acted)])
    write_video(tmp_path / hostile, [*woman[:5], *[woman[0] * 0] * 15], beep=("libopus", 0))
    write_photo(tmp_path / "study/photo.png", woman[0])
    Path("study/notes.docx").touch(), Path("study/empty").mkdir()
    Path("people.csv").write_text("source,person\nphoto.png,</script>\nacted #1,</script>\nabsent.mp4,Di\n")
    inputs = "study/empty", "study", "study/gone.mp4", "--people", "people.csv", "-o", "out"
    assert annotate(*inputs, "--overlay").status == annotate(*inputs, "--report", "--events").status == 1

    events, table = pd.read_csv("out/acted #1.events.csv"), pd.read_csv("out/acted #1.csv")
    assert {"AU12", "blink"} <= set(events.event)
    frames = np.column_stack([(30 * events.apex).round(), events.first_frame]).ravel().tolist()
    facts = {"hostile": hostile, "event_frames": frames, "smile": table.AU12[40]}
    Path("facts.json").write_text(json.dumps(facts | write_long_report()))
    command = *isolated, sys.executable, "-m", "tests.batch.in_browser", program
    ran = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)}, timeout=400
    )
    assert ran.returncode == 0, ran.stderr[-2000:]


def test_a_report_grows_by_less_than_ten_megabytes_an_hour_of_four_faces(tmp_path):
    write_report_of(tmp_path / "a.html", lively_blocks(18_000, 4))
    assert 6 * (tmp_path / "a.html").stat().st_size < 10e6
