"""Inputs that 0.1.0 misread, each with its right result."""

import numpy as np
import pandas as pd
import pytest

import liveau
from liveau.vision.window import Window


@pytest.fixture(scope="module")
def read(data):
    return lambda name, **options: liveau.annotate(data / "faults" / f"{name}.mp4", **options).set_index("frame")


def test_a_sad_face_that_is_held_does_not_become_neutral(read):
    """It is rendered at level 3 without creases, so it may be someone's resting face. The deviation must say so."""
    means = read("held_sad").mean(numeric_only=True)
    for unit in "AU01", "AU04", "AU15", "AU17":
        assert means[unit] >= 1.5 or (means[unit] > 0.8 and means[f"{unit}_sd"] > 1), unit


def test_a_frown_without_creases_is_read_after_a_rest(read):
    assert read("rest_then_frown").AU04.loc[33:].mean() > 2


@pytest.mark.xfail(reason="without creases or a rest, a frown looks like low brows: see the model card")
def test_a_frown_without_creases_reads_the_same_without_the_rest(read):
    whole, part = read("rest_then_frown").AU04, read("rest_then_frown", start=2.2).AU04
    assert np.abs(whole.loc[part.index] - part).mean() < 0.5


def test_units_that_hardly_move_the_landmarks_are_read(read):
    """Both are rendered at level 4, without creases."""
    table = read("weak_units")
    assert table.AU10.loc[15:22].mean() > 2.5
    assert table.AU24.loc[38:45].mean() > 1.4


@pytest.mark.parametrize("name", ["glare_none", "glare_half", "glare_full"])
def test_glare_on_glasses_is_not_shut_eyes(read, name):
    shut = read(name).AU43 >= 2
    assert not shut.drop(range(18, 26)).any()
    assert shut.any() or name != "glare_none"


def test_a_smile_in_the_dark_is_read_or_unseen(read, monkeypatch):
    """In such noise, moving the crop by a fiftieth of a pixel moves a frame's reading by 0.2. So this takes a mean."""
    to_picture, readings = Window.to_picture, []
    for x, y in np.random.default_rng(0).normal(0, 0.02, (24, 2)):
        monkeypatch.setattr(
            Window, "to_picture", lambda w, size, x=x, y=y: to_picture(w._replace(x=w.x + x, y=w.y + y), size)
        )
        readings.append(read("dim_smile").AU12.loc[11:])
    assert not (pd.concat(readings, axis=1).mean(axis=1) < 2).any()


def test_yaw_rises_into_a_profile_which_is_unseen(read):
    table = read("profile").dropna(subset="face")
    turn = table.yaw.abs()
    assert (turn.cummax() - turn).loc[:25].max() < 6
    assert turn.loc[25:].min() > 55
    assert turn.loc[25] == pytest.approx(75, abs=10)
    assert table.AU12.loc[26:].isna().all()
    assert table.AU12.loc[:15].notna().all()


def test_half_a_smile_is_on_the_persons_right_and_mirroring_swaps_it(read):
    plain, swapped = read("half_smile").loc[12:], read("half_smile", mirrored=True).loc[12:]
    assert plain.AU12_right.mean() > 2.5 > 1.5 > plain.AU12_left.mean()
    assert plain.AU12.equals(plain[["AU12_left", "AU12_right"]].max(axis=1))
    assert swapped.AU12_left.equals(plain.AU12_right)


def test_one_shut_eye_is_not_shut_eyes(read):
    table = read("one_eye_shut").loc[5:18]
    assert (table.AU43_right > 3).all()
    assert (table.AU43 < 1.5).all()
