import numpy as np
import pytest

from liveau.engine.features import Evidence
from liveau.engine.smoothing import LiveSmoother, smooth_both_ways


def smoothed_live(values, times, continuous):
    features, smoother = np.array(values, float)[:, None], LiveSmoother(1, times[0])
    for row, time, follows in zip(features, times, continuous, strict=True):
        smoother.smooth(Evidence(row[None], None, None), time, follows)
    return features[:, 0]


def smoothed_batch(values, times, continuous):
    features = np.array(values, float)[:, None]
    smooth_both_ways(Evidence(features, None, None), times, continuous)
    return features[:, 0]


@pytest.fixture(params=[smoothed_live, smoothed_batch])
def smooth(request):
    return lambda values, times, breaks=(): request.param(values, times, ~np.isin(np.arange(len(times)), [0, *breaks]))


@pytest.mark.parametrize("rate", [15, 30, 120])
def test_a_100_ms_blink_survives(smooth, rate):
    times = np.arange(rate) / rate
    blink = 5 * np.clip(1.6 - np.abs(times - 8 / 15) / 0.05 * 1.6, 0, 1)
    assert smooth(blink, times).max() > 4.3


def test_jitter_is_reduced(smooth):
    jitter = np.random.default_rng(0).normal(1, 0.1, 300)
    assert smooth(jitter, np.arange(300) / 30).std() < 0.5 * jitter.std()


def test_the_response_depends_on_time_not_on_frames(smooth):
    def at_a_tenth_of_a_second(rate):
        times = np.arange(rate) / rate
        return np.interp(0.6, times + 0.5 / rate, smooth(0.2 * (times >= 0.5), times))

    assert at_a_tenth_of_a_second(30) == pytest.approx(at_a_tenth_of_a_second(120), abs=0.015)


@pytest.mark.parametrize("kind", ["cut", "gap", "backwards", "hidden"])
def test_nothing_crosses_a_break(smooth, kind):
    values, times = np.repeat([1.0, 1.3], 10), np.arange(20) / 30
    times[10:] += {"gap": 0.6, "backwards": -5}.get(kind, 0)
    if kind == "hidden":
        values[10] = np.nan
    np.testing.assert_allclose(smooth(values, times, [10] if kind == "cut" else []), values)
