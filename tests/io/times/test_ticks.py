import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import linkcast

MOMENTS = ["2024-01-13T00:00:00+00:00", "2024-02-01T15:30:00+00:00"]


def events(times):
    return pd.DataFrame({"src": "a", "dst": "b", "time": times})


def span(times, **options):
    summary = linkcast.info(events(times), **options)
    return [summary["start"], summary["end"]]


@pytest.mark.parametrize(
    "times",
    [
        ["2024-01-13", "2024-02-01 15:30"],
        ["2024-01-13T01:00:00+01:00", "2024-02-01T15:30:00Z"],
        ["2024/01/13 00:00:00", "2024/02/01 15:30:00"],
        ["2024-01-13 00:00:00 UTC", "2024-02-01 15:30:00 UTC"],
        ["13/01/2024", "01/02/2024 15:30"],
        ["13.01.2024 00:00:00", "01.02.2024 15:30:00"],
        ["1/13/24 12:00 AM", "2/1/24 3:30 PM"],
        ["13 Jan 2024", "1 Feb 2024 15:30"],
        ["January 13, 2024", "February 1, 2024 3:30 PM"],
        *([1705104000 * scale, 1706801400 * scale] for scale in (1, 10**3, 10**6, 10**9)),
        ["1705104000.0", "1.7068014e9"],
        pd.to_datetime(MOMENTS).tz_convert("Asia/Tokyo"),
        pd.to_datetime(MOMENTS).tz_localize(None),
    ],
)
def test_spellings_of_the_same_moments(times):
    assert span(times, timezone="UTC") == MOMENTS


def test_digits_and_frame_types_that_are_times():
    assert span([202401130000, 202402011530]) == span([20240113000000, 20240201153000]) == MOMENTS
    assert span(pd.period_range("2024-01-13", periods=2))[0] == MOMENTS[0]
    elapsed = events(pd.to_timedelta(range(30), "D"))
    assert linkcast.fit(elapsed, horizon="7d", model="recency").info()["horizon"] == "7d"


def test_short_years_are_asked_about_only_when_year_first_is_the_likelier_reading():
    assert span(["13/01/24", "01/02/24 15:30"]) == MOMENTS
    with pytest.raises(linkcast.InputError, match="start with the year"):
        span(["24/01/13", "24/02/15"])


@pytest.mark.parametrize("odd", [170000000, 17000000000, 1700000009000])
def test_a_number_unlike_the_other_unix_times_is_named(odd):
    with pytest.raises(linkcast.InputError, match=f"row 3.*'{odd}' is unlike"):
        span([1700000000, 1700000001, odd, 1700000002])


def test_a_mistyped_year_does_not_move_the_forecast():
    days, slip = events(pd.date_range("2024", periods=60).astype(str)), events(["2042-03-01"])
    with pytest.raises(linkcast.InputError, match=r"row 61.*2042.*until="):
        linkcast.fit(pd.concat([days, slip]), model="recency")
    model = linkcast.fit(pd.concat([days, slip]), model="recency", until="2024-03-01")
    with pytest.raises(linkcast.InputError, match=r"row 1.*2042.*allow_gap=True"):
        model.update(slip)
    assert model.update(events(["2024-11-01"])).events == 1
    assert model.update(slip, allow_gap=True).events == 1
    assert model.update(events(["2042-03-02"])).events == 1


@pytest.mark.parametrize("column", [{"Order Date": 7}, {"placed": "2024-06-01"}])
def test_score_never_ignores_a_column_that_may_be_the_time(column):
    model = linkcast.fit(events([1, 2]), model="recency")
    with pytest.raises(linkcast.InputError, match="time="):
        model.score(events([0]).drop(columns="time").assign(**column))
    assert model.score(model.predict()).time.item() == 3


def test_days_as_numbers_and_old_dates():
    assert span([20240113, 20240201])[1] == "2024-02-01T00:00:00+00:00"
    assert span([datetime.date(1515, 3, 1), datetime.date(1999, 1, 1)])[0] == "1515-03-01T00:00:00+00:00"
    assert span([1999, 2024]) == [1999, 2024]
    assert span([-2, -1, 0]) == [-2, 0]


def test_dates_that_fit_both_orders_are_never_guessed():
    times = ["01/01/2024", "01/02/2024"]
    with pytest.raises(linkcast.InputError, match=r"row 2.*day-first or month-first.*%d/%m/%Y.*%m/%d/%Y"):
        span(times)
    assert span(times, time_format="%m/%d/%Y")[1].startswith("2024-01-02")


@pytest.mark.parametrize("times", [["13/01/2024", "01/13/2024"], ["2024-01-01", "2024-02-30"], ["2024-01-01", "now"]])
def test_a_date_unlike_the_rest_is_named(times):
    with pytest.raises(linkcast.InputError, match=f"row 2.*{times[1]}"):
        span(times)


@pytest.mark.parametrize(
    ("times", "gap"),
    [
        ([1700000000000, 1700000000001, 1700000000002], 10**6),
        ([1700000000000000001, 1700000000000000002, 1700000000000000003], 1),
        ([f"1700000000.00000000{n}" for n in (1, 2, 3)], 1),
        ([f"2024-01-01T00:00:00.00000000{n}" for n in (1, 2, 3)], 1),
    ],
)
def test_the_smallest_gaps_are_kept(times, gap):
    assert np.diff(linkcast.read(events(times)).events.time).tolist() == [gap, gap]


@given(st.lists(st.integers(-(10**13), 10**13), min_size=2, unique=True), st.integers(0, 16))
def test_numbers_keep_their_order_and_come_back(integers, decimals):
    times = [float(f"{integer}e-{decimals}") for integer in sorted(integers)]
    log = linkcast.read(events(times), time_unit="d")
    assert (np.diff(log.events.time) > 0).all()
    np.testing.assert_allclose(log.to_frame().time, times, rtol=0, atol=min(np.diff(times)))


@pytest.mark.parametrize(
    ("times", "options", "horizon", "shown"),
    [
        (pd.date_range("2024", periods=50), {}, "2w", "14d"),
        (pd.date_range("2024", periods=50), {}, "1.5 days", "36h"),
        (pd.date_range("2024", periods=50), {}, datetime.timedelta(minutes=90), "90m"),
        (1700000000 + 3600 * np.arange(50), {}, 7200, "2h"),
        (range(50), {"time_unit": "d"}, "1w", "7d"),
        (range(50), {}, 2.5, "2.5"),
    ],
)
def test_horizons(times, options, horizon, shown):
    assert linkcast.fit(events(times), horizon=horizon, model="recency", **options).info()["horizon"] == shown


@pytest.mark.parametrize(
    ("times", "horizon", "message"),
    [
        (range(50), "7d", "time_unit="),
        (range(50), 0, "too short"),
        (range(50), -1, "not a duration"),
        (range(50), 50, "too little history"),
        (pd.date_range("2024", periods=50), 7, "needs a unit"),
        (pd.date_range("2024", periods=50), "1M", "3mo or 1y"),
    ],
)
def test_bad_horizons(times, horizon, message):
    with pytest.raises(linkcast.InputError, match=message):
        linkcast.fit(events(times), horizon=horizon, model="recency")


def test_a_log_of_days_is_forecast_from_the_next_midnight():
    assert (
        linkcast.fit(events(["2024-01-01", "2024-01-03"]), model="recency").info()["until"].startswith("2024-01-04T00")
    )


def test_a_later_file_in_another_unit_is_refused_until_the_unit_is_given():
    model = linkcast.fit(events([1700000000000, 1700000001000]), model="recency")
    with pytest.raises(linkcast.InputError, match="Unix times in ms"):
        model.update(events([1705104000]))
    model.update(events([1705104000]), time_unit="s")
    assert model.info()["end"] == MOMENTS[0]


DAYS = pd.date_range("2023-10-01", periods=40)


@pytest.mark.parametrize("row", [0, 7])
@pytest.mark.parametrize(
    ("pattern", "odd"),
    [
        *(("%Y%m%d", odd) for odd in (20231131, 20231301, 2023113, 202311011, 12345, 20231101.5)),
        ("%Y%m%d%H", 2023110125),
        ("%Y%m%d%H%M", 20231101),
        ("%Y%m%d%H%M%S", 20231131000000),
    ],
)
def test_one_bad_value_does_not_turn_dates_into_numbers(pattern, odd, row):
    times = DAYS.strftime(pattern).tolist()
    model = linkcast.fit(events(times), model="recency")
    times[row] = str(odd)
    for read in (linkcast.read, model.update, model.score):
        with pytest.raises(
            linkcast.InputError, match=f"^the data frame, row {row + 1}, column 'time': '{odd}' is not a"
        ):
            read(events(times))
    with pytest.raises(linkcast.InputError, match=f"at: '{odd}' is not a"):
        model.predict(at=odd, in_sample=True)


def test_digits_are_dates_in_old_logs_and_in_columns_that_had_a_gap():
    assert span([18500101, 18500302])[1].startswith("1850-03-02")
    assert span(["20240113.0", "20240201.0"])[0] == MOMENTS[0]


def test_a_unit_does_not_turn_dates_into_numbers():
    with pytest.raises(linkcast.InputError, match="time_unit= is for numbers"):
        span(DAYS.strftime("%Y%m%d"), time_unit="d")


def test_a_number_among_dates_is_named_even_in_the_first_row():
    with pytest.raises(linkcast.InputError, match="row 1, column 'time': '45304'"):
        span(["45304", "2024-01-14", "2024-01-15"])


@pytest.mark.parametrize("top", [10**3, 2 * 10**9, 4 * 10**9, 3 * 10**12, 4 * 10**7])
def test_a_count_from_zero_stays_plain_numbers(top):
    times = np.append(np.random.default_rng(0).integers(0, top, 500), 0)
    assert span(times) == [0, times.max()]


def test_unix_times_before_1979_are_asked_about_and_stay_unix_times():
    times = [10**8, *range(10**9, 10**9 + 50)]
    with pytest.raises(linkcast.InputError, match=r"row 1.*time_unit="):
        span(times)
    assert span(times, time_unit="s")[0].startswith("1973-03-03")


def test_a_zero_does_not_hide_a_spreadsheets_day_numbers():
    log = events([0, *range(45304, 45320)]).rename(columns={"time": "date"})
    with pytest.raises(linkcast.InputError, match=r"row 2.*time_format=.excel"):
        linkcast.read(log)
    assert linkcast.info(log, time_format="excel", drop_invalid=True)["start"] == MOMENTS[0]


@pytest.mark.parametrize(
    ("times", "pattern", "message"),
    [
        (["Dec 31 09:00:00", "Jan 01 09:00:00"], "%b %d %H:%M:%S", "no year.*Add the year"),
        (["Dec 31 09:00:00", "Jan 01 09:00:00"], None, "row 1.*no year.*Add the year"),
        (["31/12", "01/01"], "%d/%m", "no year"),
        (["13/01/2024"], "%d/%M/%Y", "no month"),
        (["13/01/2024"], "mixed", "not a pattern"),
        (["13/01/75", "13/01/65", "28/11/10"], None, "row 2.*1965 or in 2065.*four digits"),
        (["13-Jan-55", "13-Feb-55"], "%d-%b-%y", "1955 or in 2055"),
        (["2024-01-13T10:00Z", "2024-01-13T11:00", "2024-01-13T12:00+01:00"], None, "row 2.*has no time zone"),
        (["2024-01-13 10:00", "2024-01-13 11:00 UTC", "2024-01-14"], None, "row 2.*has a time zone"),
        (["13 Jan 2024 10:00 -0800", "14 Jan 2024 10:00"], None, "row 2.*has no time zone"),
    ],
)
def test_times_that_leave_something_open_are_refused(times, pattern, message):
    with pytest.raises(linkcast.InputError, match=message):
        span(times, time_format=pattern)


def test_short_years_may_cross_a_century():
    assert [time[:4] for time in span(["13/01/75", "28/11/10"])] == ["1975", "2010"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_zoned_and_unzoned_files_are_not_mixed(tmp_path, suffix):
    hours = pd.date_range("2024", periods=3, freq="h")
    for name, times in (("a", hours.tz_localize("Europe/Berlin")), ("b", hours[1:])):
        getattr(events(times), f"to_{suffix}")(tmp_path / f"{name}.{suffix}", index=False)
    with pytest.raises(linkcast.InputError, match=rf"b\.{suffix}, row.*has no time zone"):
        linkcast.read(tmp_path / f"*.{suffix}")


def test_a_log_with_offsets_takes_no_update_without_one():
    def kind(times):
        return times.astype(str)

    local = linkcast.fit(events(kind(DAYS[:20].tz_localize("America/Denver"))), model="recency")
    with pytest.raises(linkcast.InputError, match=r"row 1.*has no time zone, unlike the model's log"):
        local.update(events(kind(DAYS[20:])))
    assert local.update(events(kind(DAYS[20:].tz_localize("UTC")))).events == 20
    universal = linkcast.fit(events(kind(DAYS[:20].tz_localize("UTC"))), model="recency")
    assert universal.update(events(kind(DAYS[20:]))).events == 20


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (DAYS, {"time_unit": "s"}),
        (DAYS, {"time_format": "%d/%m/%Y"}),
        (DAYS.astype(str), {"time_unit": "d"}),
        (DAYS - DAYS[0], {"time_unit": "d"}),
        (DAYS.strftime("%Y%m%d"), {"time_format": "%Y%m%d", "time_unit": "d"}),
    ],
)
def test_an_option_that_cannot_apply_to_the_times_is_refused(times, options):
    model = linkcast.fit(events(times[:20]), model="recency")
    for read in (linkcast.read, model.update):
        with pytest.raises(linkcast.InputError, match=r"Leave|only one"):
            read(events(times[20:]), **options)


def test_a_models_time_format_applies_inside_a_condition():
    log = events(["13/01/2024", "14/01/2024", "15/01/2024"])
    model = linkcast.fit(log, where="time < '2024-03-01'", model="recency")
    assert model.update(events(["01/02/2024", "02/03/2024"])).events == 1


@pytest.mark.parametrize(("partial", "lacks"), [("2024", "month"), ("2024-05", "day"), ("2024/5", "day")])
@pytest.mark.parametrize("whole", ["2024-05-0{}", "2024-05-0{}T10:00:00"])
def test_a_year_or_month_among_whole_dates_is_refused(whole, partial, lacks):
    log = pd.DataFrame({"src": "a", "dst": "b", "time": [whole.format(1), partial, whole.format(2)]})
    with pytest.raises(linkcast.InputError, match=f"row 2.*'{partial}' has no {lacks}"):
        linkcast.read(log)


def test_a_log_may_be_in_months_throughout():
    log = linkcast.read(pd.DataFrame({"src": "a", "dst": "b", "time": ["2024-05", "2024-6"]}))
    assert list(log.to_frame().time.dt.month) == [5, 6]
