import itertools
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from queues import InvalidInput
from queues.core.recurrence import Recurrence
from queues.core.times import HOUR, SECOND, to_datetime, to_instant

NEW_YORK = ZoneInfo("America/New_York")
SPRING, AUTUMN = datetime(2027, 3, 14, tzinfo=NEW_YORK), datetime(2027, 11, 7, tzinfo=NEW_YORK)


def ticks_of(day, line):
    ticks = Recurrence.checked(line, timezone=NEW_YORK).upcoming(to_instant(day) - 1, 60)
    return [tick for tick in ticks if tick < to_instant(day + timedelta(days=1))]


def clock(tick):
    return to_datetime(tick).astimezone(NEW_YORK).strftime("%H:%M:%S %Z")


@pytest.mark.parametrize("seconds", ["", "0 "], ids=["five fields", "six fields"])
@pytest.mark.parametrize(
    ("day", "line", "expected"),
    [
        (SPRING, "30 1 * * *", "01:30:00 EST"),
        (SPRING, "30 2 * * *", "03:00:00 EDT"),
        (SPRING, "0 12 * * *", "12:00:00 EDT"),
        (AUTUMN, "30 1 * * *", "01:30:00 EDT"),
        (AUTUMN, "30 2 * * *", "02:30:00 EST"),
        (AUTUMN, "0 12 * * *", "12:00:00 EST"),
    ],
)
def test_a_daily_schedule_ticks_once_on_the_day_that_the_clock_changes(
    seconds, day, line, expected
):
    assert list(map(clock, ticks_of(day, seconds + line))) == [expected]


def test_an_hourly_schedule_follows_real_time():
    ticks = ticks_of(AUTUMN, "@hourly")
    assert len(ticks) == 25
    assert {later - earlier for earlier, later in itertools.pairwise(ticks)} == {HOUR}


def test_a_restart_inside_the_repeated_hour_does_not_tick_again():
    second_time = to_instant(datetime(2027, 11, 7, 1, 10, fold=1, tzinfo=NEW_YORK))
    tick = Recurrence.checked("30 1 * * *", timezone=NEW_YORK).next_after(second_time)
    assert to_datetime(tick).astimezone(NEW_YORK) == datetime(2027, 11, 8, 1, 30, tzinfo=NEW_YORK)


@given(
    st.sampled_from(["*/20 * * * * *", "10,40 30 1,2 * * *", "*/7 * * * *", "0 6 * * MON"]),
    st.sampled_from([SPRING, AUTUMN]),
    st.integers(0, 5 * HOUR),
)
def test_ticks_do_not_depend_on_when_one_asks(line, day, offset):
    recurrence, start = Recurrence.checked(line, timezone=NEW_YORK), to_instant(day) + offset
    first, second = recurrence.upcoming(start, 2)
    assert start < first < second
    assert recurrence.next_after(first - 1) == first
    assert recurrence.next_after((first + second) // 2) == second


def test_intervals_are_aligned_and_put_in_words():
    every = Recurrence.checked(every=timedelta(minutes=5))
    assert (every.next_after(301 * SECOND), str(every)) == (600 * SECOND, "Every 5 min")
    assert "06:00 on Monday (Europe/Berlin)" in str(
        Recurrence.checked("0 6 * * MON", timezone="Europe/Berlin")
    )


def test_case_and_spaces_do_not_matter():
    typed = Recurrence.checked(" 0  6 ? * mon\n", timezone=" america/new york ")
    assert typed == Recurrence.checked("0 6 * * MON", timezone=NEW_YORK)
    assert Recurrence.checked("@DAILY ") == Recurrence.checked("0 0 * * *")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"cron": "* * *"}, "five fields"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 30 2 *"}, "bad day-of-month"),
        ({"cron": "0 0 * * FRI-MON"}, "FRI,SAT,SUN,MON"),
        ({"cron": "0 0 * * 1#2/2"}, "is wrong"),
        ({"cron": "@daily", "timezone": "Mars/Olympus"}, "not a time zone"),
        ({"cron": "@daily", "every": 5}, "either"),
        ({"every": 0.1}, "at least one second"),
    ],
)
def test_a_wrong_schedule_is_refused_with_the_reason(options, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        Recurrence.checked(**options)


def test_days_and_months_can_be_spelled_out():
    typed = Recurrence.checked("0 6 * january,July Monday-wednesday")
    assert typed == Recurrence.checked("0 6 * JAN,JUL MON-WED")


@pytest.mark.parametrize(("line", "has_range"), [("0 6 * * FRI-MON", True), ("61 * * * *", False)])
def test_only_a_line_with_a_range_is_told_about_ranges(line, has_range):
    with pytest.raises(InvalidInput, match="is wrong: bad") as refusal:
        Recurrence.checked(line)
    assert ("upwards" in str(refusal.value)) == has_range
