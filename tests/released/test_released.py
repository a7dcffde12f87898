"""A model, a profile and a study that 0.1.0 wrote still open, and give their values."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import liveau
from liveau.pipeline.calibration import load_profile
from liveau.records import track_of_points
from liveau.sources.files import read_frames
from tests.conftest import run_liveau

RELEASED = Path(__file__).parent
MODEL, PROFILE = RELEASED / "model.liveau", RELEASED / "rest.neutral"


@pytest.fixture(scope="module")
def stored():
    return dict(np.load(RELEASED / "values.npz"))


def estimates(stored, **options):
    model = liveau.load_model(MODEL)
    assert model.units == tuple(stored["units"])
    return [model.estimate(*face, **options).values for face in zip(stored["points"], stored["visible"], strict=True)]


@pytest.mark.parametrize("method", ["fused", "cor", "lt"])
def test_the_model_gives_its_values(stored, method):
    np.testing.assert_allclose(estimates(stored, method=method), stored[method], atol=1e-3)


def test_the_model_gives_its_values_against_a_neutral_face(stored):
    np.testing.assert_allclose(estimates(stored, neutral=stored["points"][0]), stored["given_points"], atol=1e-3)


def test_the_profile_gives_its_values(stored):
    model = liveau.load_model(MODEL)
    views, neutral = (
        model.transform.view(track_of_points(stored["points"], stored["visible"])),
        model.given_neutral(load_profile(PROFILE)),
    )
    values = model.infer(model.transform.evidence(views, neutral), "fused")
    np.testing.assert_allclose(values, stored["given_profile"], atol=1e-3)


def assert_close_through_video(values, expected):
    """Which landmarks count as covered is not part of a model file, and decoders differ in their last bits."""
    assert np.abs(values - expected).mean() < 0.02
    assert np.abs(values - expected).max() < 0.3


def test_the_model_and_the_profile_read_a_video_as_they_did(stored):
    analyzer, frames = liveau.Analyzer(model=MODEL, neutral=PROFILE), read_frames(RELEASED / "study/p1/a.mp4")
    values = np.array([analyzer.process(frame.image, frame.time).faces[0].values[0] for frame in frames])
    assert_close_through_video(values, stored["live"])


def test_the_profile_serves_the_present_model():
    table = liveau.annotate(RELEASED / "study/p1/a.mp4", neutral=PROFILE)
    assert table.AU12[0] < 1 < 2 < table.AU12[27]


@pytest.mark.parametrize("name", ["p1/a", "p2/b"])
def test_a_recording_gives_the_released_table(stored, name):
    released = pd.read_csv(RELEASED / f"results/{name}.csv")
    table, units = liveau.annotate(RELEASED / f"study/{name}.mp4", model=MODEL), list(stored["units"])
    assert [column for column in table if column in released] == list(released.drop(columns="person"))
    place = ["frame", "time", "face", "x", "y", "width", "height", "pitch", "yaw", "roll"]
    np.testing.assert_allclose(table[place].to_numpy(float), released[place], atol=1.5)
    assert_close_through_video(table[units].to_numpy(float), released[units].to_numpy(float))


def test_a_run_into_the_released_study_folder_keeps_everyone_once(tmp_path):
    for folder in "study", "results":
        shutil.copytree(RELEASED / folder, tmp_path / folder)
    options = "--people", "study/people.csv", "-o", "results", "--summary", "--events", "--report", "--model", MODEL
    run = run_liveau("annotate", "study", *options, "--jobs", 1, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    summary, released = (pd.read_csv(folder / "results/summary.csv") for folder in (tmp_path, RELEASED))
    assert summary[["source", "person", "frames"]].equals(released[["source", "person", "frames"]])
    np.testing.assert_allclose(summary.AU12_mean, released.AU12_mean, atol=0.05)
