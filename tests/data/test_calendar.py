"""Calendars and their lengths, against zoneinfo and pandas."""

import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from linkcast.data.clock import Clock
from linkcast.models.contract import Task

# With changes at midnight, of half an hour, of a whole day, and none
ZONES = ["Europe/Berlin", "America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe", "Pacific/Apia", "Asia/Kolkata"]
EVERY_HALF_HOUR = pd.date_range("2011-09-25", "2012-04-05", freq="30min", tz="UTC", unit="ns")


def clock_of(zone):
    return Clock("date", 9, "s", zone=zone)


def tick(text, zone):
    return pd.Timestamp(text, tz=zone).as_unit("ns").value


@pytest.mark.parametrize("zone", ZONES)
def test_local_times_and_weekdays_are_zoneinfos_for_few_times_and_for_many(zone):
    calendar = clock_of(zone).calendar
    moments = EVERY_HALF_HOUR[::7].append(pd.date_range("1860", "2099", periods=200, tz="UTC", unit="ns").floor("s"))
    shown = [one.astimezone(ZoneInfo(zone)) for one in moments.to_pydatetime()]
    local = np.array([one.replace(tzinfo=None) for one in shown], "datetime64[ns]").view(np.int64)
    assert (calendar.local(moments.asi8) == local).all()
    assert (np.concatenate([calendar.local(few) for few in np.array_split(moments.asi8, 100)]) == local).all()
    assert calendar.weekday(moments.asi8).tolist() == [one.weekday() for one in shown]


@pytest.mark.parametrize("zone", ZONES)
def test_a_repeated_time_is_its_first_pass_and_a_skipped_one_moves_on(zone):
    calendar, local = clock_of(zone).calendar, EVERY_HALF_HOUR.tz_localize(None)
    first, second = (
        np.array([one.replace(tzinfo=ZoneInfo(zone), fold=fold).timestamp() for one in local.to_pydatetime()])
        for fold in (0, 1)
    )
    assert (calendar.instant(local.asi8) // 10**9 == first).all()
    assert (calendar.is_repeated(calendar.instant(local.asi8)) == (first < second)).all()


@pytest.mark.parametrize(
    ("horizon", "offset"),
    [
        ("1d", pd.DateOffset(days=1)),
        ("2 weeks", pd.DateOffset(weeks=2)),
        (datetime.timedelta(days=7), pd.DateOffset(days=7)),
        ("1mo", pd.DateOffset(months=1)),
        ("3 months", pd.DateOffset(months=3)),
        ("1y", pd.DateOffset(years=1)),
        ("24h", pd.Timedelta(hours=24)),
        ("1.5d", pd.Timedelta(hours=36)),
    ],
)
def test_windows_end_where_pandas_says(horizon, offset):
    clock, starts = clock_of("Europe/Berlin"), pd.date_range("2024-01-01 09:00", periods=400, tz="Europe/Berlin")
    length = clock.length("--horizon", horizon)
    task = Task(0, length.ticks, calendar=clock.calendar, days=length.days, months=length.months)
    assert (task.window_ends(starts.as_unit("ns").asi8) == (starts + offset).as_unit("ns").asi8).all()
    assert clock.length("--horizon", clock.show_length(length)) == length


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("horizon", ["1d", "1w", "1mo", "2mo"])
def test_each_time_is_in_the_window_that_is_counted_for_it(zone, horizon):
    length, times = clock_of(zone).length("--horizon", horizon), EVERY_HALF_HOUR.asi8[::3]
    for origin in (tick("2012-03-31", zone), tick("2011-10-30 01:30", "UTC"), tick("2011-06-01", zone)):
        numbers = length.count(origin, times)
        assert (length.after(origin, numbers) <= times).all()
        assert (length.after(origin, numbers + 1) > times).all()
        assert (length.count(origin, origin), length.after(origin, 0)) == (0, origin)


def test_a_day_whose_midnight_is_skipped_ends_at_the_next_midnight():
    zone = "America/Sao_Paulo"
    clock, start, end = clock_of(zone), tick("2017-10-15 01:00", zone), tick("2017-10-16", zone)
    day = clock.length("--horizon", "1d")
    assert (day.after(end, -1), day.after(start)) == (start, end)
    assert clock.just_after(start, clock.grain(np.array([tick("2017-10-14", zone), start]), day)) == end
