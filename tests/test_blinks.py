"""Blinks and winks in made-up courses of the two lids, as a table's events and live."""

import numpy as np
import pytest

from liveau.outputs.events import EventFinder, Eyes, event_names
from liveau.outputs.schema import number_columns

SIDED, PLAIN = ("AU12", "AU43", "AU12_left", "AU12_right", "AU43_left", "AU43_right"), ("AU12", "AU43")
HIDDEN = [(0, np.nan)]


def closure(at, *, rest=0.0, peak=5.0, held=0.03, end=None):
    """The corners of a lid's course: it closes in 80 ms and opens in 180."""
    return [(at, rest), (at + 0.08, peak), (at + 0.08 + held, peak), (at + 0.26 + held, rest if end is None else end)]


def table(left, right, rate, units=SIDED, seed=0):
    random = np.random.default_rng(seed)
    times = (np.arange(round(4 * rate)) + random.random()) / rate
    lids = [np.interp(times, *np.transpose(corners)) + random.normal(0, 0.1, len(times)) for corners in (left, right)]
    values = {"AU43_left": lids[0], "AU43_right": lids[1], "AU43": np.minimum(*lids), "AU12_left": 3 + 0 * times}
    columns = {"frame": np.arange(len(times)), "time": times}
    for unit, course in values.items():
        columns |= {unit: np.nan_to_num(course, nan=4).clip(0, 5), f"{unit}_seen": ~np.isnan(course)}
    return np.column_stack([columns.get(name, 0 * times) for name in number_columns(units)])


def eye_events(rows, units=SIDED, block=1000):
    finder = EventFinder(units)
    for start in range(0, len(rows), block):
        finder.add(rows[start : start + block], np.full(block, rows[1, 1] - rows[0, 1]))
    return [event for event in finder.finish() if event.name != "AU43"]


def live_states(rows, units=SIDED):
    eyes = Eyes(units)
    return [eyes.update(row[-4 * len(units) :].reshape(4, -1), row[1]) for row in rows]


BOTH_EYES = {
    "a blink": (closure(1), 1),
    "two in quick succession": (closure(1) + closure(1.33), 2),
    "from half-shut lids": (closure(1, rest=2.8), 1),
    "lids that hover at half": ([(t / 4, 2 + 0.5 * (-1) ** t) for t in range(16)], 0),
    "laughing eyes": ([(0.5, 0), (1, 3), (1.3, 2.2), (1.6, 3.2), (1.9, 2.3), (2.2, 3.1), (3, 0)], 0),
    "a glance down": (closure(1, peak=2.6, held=1), 0),
    "a blink during a glance down": ([(1, 0), (1.1, 2.6), *closure(2, rest=2.6), (3, 2.6), (3.1, 0)], 1),
    "a blink into a glance down": ([*closure(1, end=2.3), (3, 2.3), (3.1, 0)], 1),
    "eyes shut for a second": (closure(1, held=1), 0),
    "drowsy lids": ([(1, 0), (2, 5), (3, 0)], 0),
    "eyes that open at the start and shut at the end": ([(0.1, 5), (0.3, 0), (3.8, 0), (3.9, 5)], 0),
}
EACH_EYE = {
    "a left wink": (closure(1, held=0.3), [(0, 0)], ["wink_left"]),
    "a quick right wink": ([(0, 0)], closure(1, held=0.08), ["wink_right"]),
    "a wink that the other eye joins": (closure(1, held=0.25), closure(1, peak=2.1, held=0.25), ["wink_left"]),
    "a wink from narrow eyes": (closure(1, rest=2, held=0.4), [(0, 2)], ["wink_left"]),
    "a wink, then a blink": (closure(1, held=0.3) + closure(2), closure(2), ["wink_left", "blink"]),
    "a blink during a wink": (closure(1, held=1.4), closure(1.7), ["wink_left", "blink"]),
    "a lopsided blink": (closure(1), closure(1.01, peak=3.8), ["blink"]),
    "a blink beside an eye that stays shut": ([(0, 5)], closure(1), ["blink"]),
    "a blink beside a hidden eye": (HIDDEN, closure(1), ["blink"]),
    "one eye shut for long": (closure(0.5, held=2.8), [(0, 0)], []),
    "hidden eyes": (HIDDEN, HIDDEN, []),
}


@pytest.mark.parametrize("rate", [15, 24, 30, 60, 120])
@pytest.mark.parametrize("units", [SIDED, PLAIN], ids=["sides", "no sides"])
@pytest.mark.parametrize("case", BOTH_EYES)
def test_blinks_at_any_frame_rate(case, units, rate):
    corners, count = BOTH_EYES[case]
    for seed in range(4):
        assert [e.name for e in eye_events(table(corners, corners, rate, units, seed), units)] == ["blink"] * count


@pytest.mark.parametrize("rate", [15, 24, 30, 60, 120])
@pytest.mark.parametrize("case", EACH_EYE)
def test_winks_and_blinks_of_one_eye(case, rate):
    left, right, expected = EACH_EYE[case]
    for seed in range(4):
        assert [event.name for event in eye_events(table(left, right, rate, seed=seed))] == expected


def test_an_event_spans_the_closure_however_the_rows_arrive():
    rows = table(closure(1) + closure(2, held=0.5), closure(1), 60)
    blink, wink = eye_events(rows)
    assert (blink.onset, blink.apex, blink.offset) == pytest.approx((1.04, 1.095, 1.19), abs=0.025)
    assert (wink.onset, wink.offset, wink.level) == pytest.approx((2.04, 2.66, 5), abs=0.025)
    assert (rows[wink.first_frame, 1], rows[wink.last_frame + 1, 1]) == (wink.onset, wink.offset)
    assert eye_events(rows, block=7) == [blink, wink]


def test_lids_are_not_followed_across_missing_frames():
    rows = table(closure(1), closure(1), 30)
    assert eye_events(np.delete(rows, [33], axis=0)) == []


def test_the_sides_of_a_unit_have_no_events_and_a_model_without_sides_has_no_winks():
    assert event_names(SIDED) == ("AU12", "AU43", "blink", "wink_left", "wink_right")
    assert event_names(PLAIN) == ("AU12", "AU43", "blink")
    assert event_names(("AU12",)) == ("AU12",)
    assert eye_events(table(closure(1, held=0.3), [(0, 0)], 30, PLAIN), PLAIN) == []
    assert set(live_states(table(closure(1), closure(1), 30, ("AU12",)), ("AU12",))) == {None}


@pytest.mark.parametrize("rate", [15, 30, 60])
def test_live_a_wink_holds_and_shut_eyes_stop_being_a_blink(rate):
    rows = table(closure(0.2, held=2.2) + closure(3, held=2), closure(3, held=2), rate)
    states = dict(zip(rows[:, 1], live_states(rows), strict=True))

    def between(start, end):
        return {state for time, state in states.items() if start <= time < end}

    assert between(0.45, 2.5) == {"wink_left"}
    assert "blink" not in between(0, 3)
    assert between(3.1, 3.5) == {"blink"}
    assert between(0, 0.2) == between(2.7, 3) == between(3.7, 4) == {None}
