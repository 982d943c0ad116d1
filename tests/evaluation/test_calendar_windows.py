"""Windows of months, and of days on which the clocks change."""

import numpy as np
import pandas as pd
import pytest

import linkcast

BERLIN = "Europe/Berlin"
FIRSTS = pd.date_range("2022-01-01", "2024-07-01", freq="MS")
SOURCES = 30


def subscriptions(dates):
    """Each source meets its own partner on every date."""
    src = np.tile(np.arange(SOURCES), len(dates))
    return pd.DataFrame({"user": src, "item": src % 7, "time": dates.repeat(SOURCES)})


@pytest.mark.parametrize(
    ("dates", "horizon", "zone", "start"),
    [
        (FIRSTS, "1mo", None, "2024-08-01T00:00:00+00:00"),
        (FIRSTS - pd.Timedelta(days=1), "1mo", BERLIN, "2024-07-01T00:00:00+02:00"),
        (pd.date_range("2018", "2024-07", freq="QS"), "3mo", BERLIN, "2024-10-01T00:00:00+02:00"),
        (pd.date_range("2024-09-20", "2024-10-26"), "1d", BERLIN, "2024-10-27T00:00:00+02:00"),
        (pd.date_range("2024-09-20", "2024-10-27"), "1d", BERLIN, "2024-10-28T00:00:00+01:00"),
        (pd.date_range("2024-09-20", "2024-10-29"), "1d", BERLIN, "2024-10-30T00:00:00+01:00"),
        (pd.date_range("2024-02-20", "2024-04-01"), "1d", BERLIN, "2024-04-02T00:00:00+02:00"),
    ],
)
def test_every_window_holds_one_date(dates, horizon, zone, start):
    log, options = subscriptions(dates), {"horizon": horizon, "timezone": zone}
    model = linkcast.fit(log, model="recency", **options)
    assert (model.info()["until"], model.info()["horizon"]) == (start, horizon)
    assert model.predict(1).probability.min() > 0.9
    figures = linkcast.evaluate(log, models=["recency"], split=4, k=1, **options)
    own = figures.query("model == 'recency' and subset == 'all'").set_index("metric").value
    assert (figures.attrs["protocol"]["windows"], own["real_hits"]) == (4, 4 * SOURCES)
    assert own["expected_hits"] == pytest.approx(4 * SOURCES, rel=0.1)


def test_the_default_time_of_a_monthly_model_follows_updates_and_erasures(tmp_path):
    linkcast.fit(subscriptions(FIRSTS[:-1]), model="recency", horizon="1mo").save(folder := tmp_path / "model")
    stray = subscriptions(pd.DatetimeIndex(["2024-07-15"]))
    for change, until in (
        (lambda: linkcast.update(folder, subscriptions(FIRSTS[-1:])), "2024-08-01"),
        (lambda: linkcast.update(folder, stray), "2024-08-01"),
        (lambda: linkcast.forget(folder, events=pd.concat([stray, subscriptions(FIRSTS[-1:])])), "2024-07-01"),
        (lambda: linkcast.refit(folder), "2024-07-01"),
    ):
        change()
        assert (linkcast.info(folder)["until"][:10], linkcast.info(folder)["horizon"]) == (until, "1mo")


def test_windows_count_back_from_the_31st_without_drifting(tmp_path):
    log = subscriptions(pd.date_range("2023-06-01", "2024-06-01", freq="5D"))
    options = {"models": ["recency"], "horizon": "1mo", "until": "2024-05-31", "split": 4}
    linkcast.evaluate(log, cases=tmp_path / "cases.csv", report=tmp_path / "report.html", **options)
    starts = sorted(set(pd.read_csv(tmp_path / "cases.csv").time.str[:10]))
    assert starts == ["2024-01-31", "2024-02-29", "2024-03-31", "2024-04-30"]


def test_a_monthly_log_is_pointed_to_months(caplog):
    assert linkcast.info(subscriptions(FIRSTS))["suggested_horizon"] == "1mo"
    assert linkcast.info(subscriptions(FIRSTS[::3]))["suggested_horizon"] == "3mo"
    linkcast.fit(subscriptions(pd.date_range("2022", periods=30, freq="28D")), model="recency", horizon="30d")
    assert not caplog.text
    linkcast.fit(subscriptions(FIRSTS), model="recency", horizon="30d")
    assert "1mo" in caplog.text


@pytest.mark.parametrize(
    ("times", "horizon", "message"),
    [(pd.RangeIndex(400), "1mo", "needs a calendar"), (FIRSTS, "1.5mo", "whole number"), (FIRSTS, "999y", "too long")],
)
def test_months_that_cannot_be_counted_are_refused(times, horizon, message):
    with pytest.raises(linkcast.InputError, match=message):
        linkcast.fit(subscriptions(times), model="recency", horizon=horizon)


def test_a_path_steps_by_the_calendar():
    model = linkcast.fit(subscriptions(FIRSTS[-8:]), horizon="1mo", timezone=BERLIN, settings={"effort": 0.1})
    path = model.embed([0], every="1mo", at="2024-05-01", in_sample=True)
    assert path.time.tolist() == pd.date_range("2024-01-01", "2024-05-01", freq="MS", tz=BERLIN).tolist()
