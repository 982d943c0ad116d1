"""Each optional part is kept on a log that needs it, finds the pattern there, and can tell it."""

import functools
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from logs import frame, friends, updated
from pandas.testing import assert_frame_equal

import linkcast
from linkcast.lifecycle.problem import Problem
from linkcast.models.hybrid import examples
from linkcast.models.hybrid.folds import Folds
from linkcast.models.hybrid.inputs import Inputs
from linkcast.models.hybrid.settings import HybridSettings

QUICK = {"members": 1, "hidden": 32, "effort": 0.5}
START = pd.Timestamp("2024-01-01")  # A Monday


def reason(model, evidence, *pair, **asked):
    table = model.explain(*pair, **asked)
    assert table.effect.sum() == pytest.approx(table.score[0], abs=1e-4)
    return table.set_index("evidence").loc[evidence]


def mornings_and_evenings():
    rng, habits = np.random.default_rng(0), (("A", 8), ("B", 19))
    rows = [
        (f"u{user}", item, START + pd.Timedelta(days=day, hours=hour, minutes=int(rng.integers(60))))
        for user in range(20)
        for day in range(60)
        for item, hour in habits
        if rng.random() < 0.5
    ]
    return frame(rows)


@pytest.mark.parametrize("horizon", [None, "3h"])
def test_the_hour_decides(horizon):
    log = mornings_and_evenings()
    model = linkcast.fit(log, horizon=horizon, timezone="America/New_York", settings=QUICK)
    assert "calendar" in model.info()["parts"]
    assert set(model.predict(1, at="2024-03-01T08:00").dst) == {"A"}
    assert set(model.predict(1, at="2024-03-01T19:00").dst) == {"B"}
    told, count = (
        reason(model, "calendar", "u1", "B", at="2024-03-01T19:00"),
        len(log.query("src == 'u1' and dst == 'B'")),
    )
    hours, hits = ("18:00 and 23:00" if horizon else "17:30 and 20:30"), f"{count} of their last {count} occasions"
    assert told.reason == f"usually between {hours}: {hits}"
    against = reason(model, "calendar", "u1", "A", at="2024-03-01T19:00")
    assert told.effect > 0 > against.effect
    assert re.fullmatch(rf"none of their last \d+ occasions was between {hours}", against.reason)
    if not horizon:  # Nobody ever acts at this hour, but one of the two must come next.
        assert model.predict(2, at="2024-03-01T13:00").groupby("src").probability.sum().between(0.6, 1.4).all()


def weekday_shop():
    rng, days = np.random.default_rng(0), np.repeat([day for day in range(138) if day % 7 < 5], 30)
    user = rng.integers(60, size=len(days))
    item = np.where(days % 7 == 4, 99, user // 2 + rng.integers(3, size=len(days)))
    return pd.DataFrame({"user": user, "item": item, "time": START + pd.to_timedelta(days, "D")})


@pytest.mark.parametrize("name", ["hybrid", "frequency"])
def test_a_shop_that_closes_at_weekends_expects_nobody_on_saturday(name):
    model = linkcast.fit(weekday_shop(), model=name, horizon="1d", settings=QUICK if name == "hybrid" else None)
    saturday, monday = (model.predict(5, at=at).probability.sum() for at in ("2024-05-18", "2024-05-20"))
    assert saturday < 2 < 12 < monday < 35
    if name == "hybrid":
        assert reason(model, "calendar", 3, 99, at="2024-05-24").reason.startswith("usually on Fridays: ")


def test_what_was_wanted_a_year_ago_leads_when_its_season_comes_again():
    rng, weeks = np.random.default_rng(0), np.repeat(np.arange(3 * 52 + 13), 25)
    time = START + pd.to_timedelta(7 * weeks, "D")
    log = pd.DataFrame({"user": rng.integers(30, size=len(time)), "item": time.month_name(), "time": time})
    model = linkcast.fit(
        log, horizon="1mo", until="2027-03-01", settings=QUICK | {"follows": "never", "goes_with": "never"}
    )
    assert "calendar" in model.info()["parts"]
    assert (model.predict(1).dst == "March").mean() > 0.9
    assert re.search("in March", reason(model, "calendar", 3, "March").reason)


def paths(users=400, steps=14):
    """The next item is set by the last two together, so that no table of pairs can know it."""
    rng, rows = np.random.default_rng(0), []
    table = np.array([rng.permutation(12) for _ in range(12)])
    for user in range(users):
        items = rng.integers(12, size=2).tolist()
        while len(items) < steps:
            items.append(table[items[-2], items[-1]] if rng.random() < 0.9 else rng.integers(12))
        rows += [(f"u{user}", f"i{item}", time) for time, item in enumerate(items)]
    return frame(rows)


@functools.cache
def with_encoder():
    log = paths()
    return log, linkcast.fit(
        log, until=13, settings=QUICK | {"encoder": "always", "effort": 4, "training_pairs": 20_000}
    )


def test_the_encoder_learns_order_and_answers_like_any_other_part(tmp_path):
    log, model = with_encoder()
    assert max(model.info()["parts"].items(), key=lambda part: part[1])[0] == "sequence"
    top = model.predict(1)
    assert len(top.merge(log.query("time == 13"), on=["src", "dst"])) > 0.7 * len(top)
    assert_frame_equal(model.predict(1, nodes=[top.src[77]]), top[77:78].reset_index(drop=True), check_exact=True)
    assert_frame_equal(updated(model, log.query("time == 13")).predict(1, at=13), top, rtol=1e-4)
    model.save(tmp_path / "model")
    assert_frame_equal(linkcast.load(tmp_path / "model").predict(1), top, check_exact=True)
    latest = log.query("time == 12").set_index("src").dst[top.src[0]]
    expected = rf"it is choice number [123] to continue the source's sequence, which ends with {latest}"
    assert re.fullmatch(expected, reason(model, "sequence", top.src[0], top.dst[0]).reason)
    assert np.isfinite(model.predict(3, nodes=["stranger"], candidates=["i1", "unseen"]).score).all()


def test_forget_clears_a_node_from_the_encoder(tmp_path):
    model = with_encoder()[1]
    model.save(tmp_path / "model")
    linkcast.forget(tmp_path / "model", nodes=["i3"])
    before, after = (one._fitted.trained.weights.arrays for one in (model, linkcast.load(tmp_path / "model")))
    [row] = np.flatnonzero(before["encoder.nodes"] != after["encoder.nodes"])
    assert before["encoder.tokens.weight"][row].any() and not after["encoder.tokens.weight"][row].any()
    assert "i3" not in set(linkcast.load(tmp_path / "model").predict(20).dst)


def companions():
    """Each user takes item a<n> among much else, and later b<n>."""
    rng, rows = np.random.default_rng(0), []
    for user in range(900):
        start, number = rng.integers(30), rng.integers(30)
        rows += [(f"u{user}", f"a{number}", start), (f"u{user}", f"b{number}", start + 1)]
        rows += [(f"u{user}", f"x{item}", start) for item in rng.integers(200, size=3)]
    return frame(rows).query("time < 30")


@pytest.mark.parametrize(
    ("off", "part", "verb"), [("follows", "goes with", "goes with"), ("goes_with", "follows", "follows")]
)
def test_a_table_is_kept_where_it_pays_and_names_the_partner_behind_it(off, part, verb, monkeypatch):
    usual = linkcast.retrieval.protocol.SearchLimits.usual  # Without these, nothing else knows the pattern.
    only_own = {"seeds": 0, "peers": 0, "demonstrations": 0, "lookback": 0}
    monkeypatch.setattr(
        "linkcast.retrieval.protocol.SearchLimits.usual", lambda horizon: usual(horizon)._replace(**only_own)
    )
    model = linkcast.fit(companions(), horizon=1, settings=QUICK | {off: "never"})
    assert {"goes with", "follows"} & model.info()["parts"].keys() == {part}
    model.update(frame([("new", "a7", 30), ("new", "x1", 30)]))
    assert model.predict(1, nodes=["new"]).dst.item() == "b7"
    assert reason(model, part, "new", "b7").reason == f"often {verb} a7, which the source met 1 time unit ago"


def test_where_nothing_can_be_learned_no_table_is_kept_or_stored():
    rng = np.random.default_rng(0)
    model = linkcast.fit(frame(rng.integers([0, 100, 0], [100, 200, 40], (3000, 3))), horizon=1, settings=QUICK)
    assert not {"goes with", "follows", "sequence"} & model.info()["parts"].keys()
    assert not model._fitted.trained.weights.arrays["tables.entries"].size


def test_no_fold_has_learned_from_the_examples_that_it_serves():
    """Rewriting everything from a fold's first example on leaves its tables as they were."""
    log, settings = friends(), HybridSettings(encoder="always", effort=0.2)
    problem = Problem.read(log, 10)
    outcomes = examples.training_outcomes(problem.history, problem.task, settings, np.random.default_rng(0))
    folds = Folds.fit(problem.history, Inputs.fit(problem.history, problem.task), outcomes, problem.task, settings)
    assert len(folds.cuts) > 3
    assert (folds.cuts[folds.numbers(outcomes.time)] <= outcomes.time).all()
    for number, cut in enumerate(folds.cuts):
        events = problem.events
        turned = replace(events, dst=np.where(events.time < cut, events.dst, (events.dst + 7) % 30).astype(np.int32))
        history = replace(problem.history, segments=()).adding(turned.in_order(problem.nodes.hashes))
        other = Folds.fit(history, folds.inputs[0], outcomes, problem.task, replace(settings, encoder="never"))
        for one, same in zip(folds.inputs[number].tables.arrays, other.inputs[number].tables.arrays, strict=True):
            np.testing.assert_array_equal(one, same)
    assert folds.inputs[0].encoder is None and folds.inputs[-1].encoder


def test_the_chances_of_the_next_event_add_up_and_come_true():
    log = friends(3000, span=3000)
    model, later = linkcast.fit(log, until=2400, settings=QUICK), log[log.time >= 2400]
    model.update(later)
    top = model.predict(3, nodes=later.rename(columns={"src": "node"})[["node", "time"]].drop_duplicates())
    assert top.probability.sum() == pytest.approx(len(top.merge(later.drop_duplicates())), rel=0.1)
    assert (top.groupby(["src", "time"]).probability.diff().dropna() <= 0).all()


def test_the_encoder_can_be_tried_where_no_source_comes_back():
    log = frame([("a", "x", 1), ("b", "y", 2), ("c", "x", 3)])
    assert np.isfinite(linkcast.fit(log, settings={"encoder": "always", "effort": 0.1}).predict().score).all()
