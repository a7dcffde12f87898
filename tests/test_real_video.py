"""The whole pipeline on real recordings, and on the demo."""

import numpy as np
import pandas as pd
import pytest

import liveau
from liveau.choices import METHODS
from tests.conftest import run_liveau


@pytest.mark.parametrize("method", METHODS)
def test_a_real_smile_rises(data, method):
    smile = liveau.annotate(data / "clips" / "pyfeat_smile.mp4", method=method).AU12
    assert smile[:3].max() < 1
    assert smile.max() > 2


def test_real_speech_parts_the_lips_and_little_else(data):
    table = pd.concat(liveau.annotate(clip) for clip in sorted((data / "clips").glob("grid_*")))
    others = [f"AU{unit:02}" for unit in (1, 2, 4, 5, 6, 7, 9, 10, 12, 15, 17, 20)]
    assert (table.AU25 >= 1).mean() >= 0.15
    assert (table[others] >= 1).to_numpy().mean() <= 0.03


def test_a_man_talking_in_a_car(carphone):
    table = liveau.annotate(carphone)
    assert table.frame.tolist() == list(range(120))
    assert (table.face == 0).all()
    assert table.time.iloc[-1] == pytest.approx(119 * 1001 / 30000, abs=1e-3)
    assert table.AU25.min() < 1 < 2 < table.AU25.max()
    assert table.AU09.mean() < 0.5


def test_the_demo_shows_at_least_eight_units_and_says_that_it_is_synthetic(tmp_path):
    done = run_liveau("demo", "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "synthetic" in done.stdout
    assert "lip corner puller" in done.stdout
    table = pd.read_csv(tmp_path / "demo.csv")
    assert (table.filter(like="_level").max() >= 2).sum() >= 8
    gaps = table.filter(like="_level").to_numpy() - table.filter(regex=r"^AU\d+(_left|_right)?$").to_numpy()
    assert (np.abs(gaps) <= 1).mean() >= 0.99


@pytest.mark.parametrize(
    "frame", [None, np.zeros((9, 9, 4), np.uint8), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8)]
)
def test_what_is_no_bgr_frame_is_refused(frame):
    with pytest.raises(liveau.InputError, match=r"\(height, width, 3\)"):
        liveau.Analyzer().process(frame)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (480, 640)])
def test_a_frame_of_noise_has_no_face(shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert liveau.Analyzer().process(noise).faces == []


@pytest.mark.parametrize(
    "numbers",
    [
        pytest.param(set(range(44)) - {6, 7}, id="most units"),
        pytest.param(
            {6, 7}, id="AU6 and AU7", marks=pytest.mark.xfail(reason="rough in one picture: see the model card")
        ),
    ],
)
def test_a_mirrored_view_of_a_frame_reads_nearly_the_same(demo_frames, numbers):
    plain = liveau.Analyzer().process(demo_frames[42]).faces[0]
    mirrored = liveau.Analyzer(mirrored=True).process(demo_frames[42][:, ::-1]).faces[0]
    chosen = [int(unit[2:4]) in numbers for unit in plain.units]
    np.testing.assert_allclose(mirrored.values[0, chosen], plain.values[0, chosen], atol=0.7)
    assert mirrored.landmarks.pose.yaw == pytest.approx(-plain.landmarks.pose.yaw, abs=3)
