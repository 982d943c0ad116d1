"""`--timezone`, and the zone that a log has of its own."""

import pandas as pd
import pytest
from shops import sales, shop

import linkcast
from linkcast.io.export import write_result

BERLIN = "Europe/Berlin"
DAYS = pd.date_range("2024-10-10", "2024-11-05")
IN_BERLIN = DAYS.tz_localize(BERLIN)


def events(times):
    return pd.DataFrame({"src": "a", "dst": "b", "time": times})


def fitted(times=DAYS, **options):
    return linkcast.fit(events(times), model="recency", **options)


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (DAYS, {"timezone": "europe/berlin"}),
        (DAYS.strftime("%d %b %Y"), {"timezone": BERLIN}),
        (DAYS.strftime("%Y%m%d").astype(int), {"timezone": BERLIN}),
        (IN_BERLIN, {}),
        (IN_BERLIN.astype(str), {}),
        (IN_BERLIN.strftime("%a, %d %b %Y %H:%M:%S %z"), {}),
        (IN_BERLIN.strftime("%b %d %H:%M %z %Y"), {"timezone": BERLIN, "time_format": "%b %d %H:%M %z %Y"}),
        (IN_BERLIN.tz_convert("Asia/Tokyo"), {"timezone": BERLIN}),
        (IN_BERLIN.as_unit("s").asi8, {"timezone": BERLIN}),
    ],
)
def test_spellings_of_berlins_midnights(times, options):
    summary = linkcast.info(events(times), **options)
    assert (summary["start"], summary["end"]) == ("2024-10-10T00:00:00+02:00", "2024-11-05T00:00:00+01:00")
    assert (summary["timezone"], summary["suggested_horizon"]) == (BERLIN, "1d")
    late = linkcast.read(events(times), where="time::timestamp >= '2024-11-01'", **options)
    assert len(late) == 5


@pytest.mark.parametrize(
    ("times", "zone"),
    [
        (DAYS, "UTC"),
        (range(30), None),
        (DAYS.tz_localize("Asia/Kolkata").astype(str), "+05:30"),
        (DAYS.tz_localize("-03:30"), "-03:30"),
        (DAYS.tz_localize("America/New_York").astype(str), "America/New_York"),
        ([*IN_BERLIN.astype(str), "2024-11-01 00:00:00+09:00"], "UTC"),
    ],
)
def test_the_logs_own_zone(times, zone):
    assert linkcast.info(events(times))["timezone"] == zone


def test_a_saved_model_reads_later_times_in_its_zone(tmp_path):
    fitted(timezone=BERLIN, until="2024-11-04").save(tmp_path / "model")
    model, noon = linkcast.load(tmp_path / "model"), "2024-11-08T12:00:00+01:00"
    assert model.info()["until"] == "2024-11-04T00:00:00+01:00"
    model.update(events(["2024-11-04 08:00"]))
    model.update(linkcast.read(events(["2024-11-05 08:00"])))
    model.update(events(["2024-11-06 07:00Z"]), timezone=BERLIN)
    assert model.history("a", limit=3).time.dt.hour.tolist() == [8, 8, 8]
    assert model.score(events(["2024-11-08 12:00"])).time[0].isoformat() == noon
    assert model.predict(nodes=pd.DataFrame({"node": ["a"], "time": ["2024-11-08 12:00"]})).time[0].isoformat() == noon
    with pytest.raises(linkcast.InputError, match=r"until 2024-11-04T00:00:00\+01:00"):
        model.predict(at="2024-11-03 23:30")
    with pytest.raises(linkcast.InputError, match="differs from the model's zone, Europe/Berlin"):
        model.update(events(["2024-11-07"]), timezone="Asia/Tokyo")
    assert len(model.predict(at="2024-11-08", timezone=BERLIN))
    with pytest.raises(linkcast.InputError, match="differs from the model's zone"):
        model.predict(at="2024-11-08", timezone="UTC")


def test_times_without_offsets_join_a_log_with_them_once_their_zone_is_named():
    model = fitted(IN_BERLIN.astype(str))
    with pytest.raises(linkcast.InputError, match='timezone="Europe/Berlin" if they are in that one'):
        model.update(events(["2024-11-06"]))
    model.update(events(["2024-11-06"]), timezone=BERLIN)
    assert model.info()["until"] == "2024-11-07T00:00:00+01:00"


@pytest.mark.parametrize(
    ("times", "zone", "message"),
    [
        (DAYS, "Berlin", "Did you mean Europe/Berlin"),
        (DAYS, "UTC+2", "or an offset"),
        (DAYS, "localtime", "is not a time zone"),
        (range(30), BERLIN, "holds plain numbers"),
        (["2024-03-30 02:30", "2024-03-31 02:30"], BERLIN, "row 2.*never happened in Europe/Berlin"),
    ],
)
def test_a_zone_that_cannot_be_used_is_refused(times, zone, message):
    with pytest.raises(linkcast.InputError, match=message):
        linkcast.read(events(times), timezone=zone)


def test_a_repeated_time_is_the_first_and_a_date_is_the_start_of_its_day(caplog):
    assert linkcast.info(events(["2017-10-15"]), timezone="America/Sao_Paulo")["end"] == "2017-10-15T01:00:00-02:00"
    assert not caplog.text
    summary = linkcast.info(events(["2024-10-27 01:30", "2024-10-27 02:30"]), timezone=BERLIN)
    assert summary["end"] == "2024-10-27T02:30:00+02:00"
    assert "row 2, column 'time': the clocks of Europe/Berlin showed this time twice" in caplog.text


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_result_files_keep_the_zone_and_both_passes_of_an_hour(tmp_path, suffix):
    times = pd.date_range("2024-10-27", periods=5, freq="h", tz=BERLIN)
    write_result(events(times), tmp_path / f"out.{suffix}")
    again = linkcast.read(tmp_path / f"out.{suffix}").to_frame().time
    assert [time.isoformat() for time in again] == [time.isoformat() for time in times]


def test_an_export_that_is_cut_to_the_zones_days_is_known_as_stored_rows():
    log = shop(30, seconds=True)
    model = linkcast.fit(log, model="recency", timezone="America/Los_Angeles")
    with pytest.raises(linkcast.InputError, match="is the stored event"):
        model.update(log.assign(date=log.date.dt.floor("D"))[-400:])
    assert model.update(sales(("C1", "P1", "2024-01-31"))).events == 1
