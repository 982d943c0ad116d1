import numpy as np
import pandas as pd
import pytest
from logs import frame, friends, history_of, updated

import linkcast
from linkcast.evaluation.negatives import SAMPLED_NEGATIVES, draw_negatives


def figure(figures, model, metric, subset="all", negatives="all"):
    return figures.set_index(["model", "metric", "subset", "negatives"]).loc[model, metric, subset, negatives]


def test_window_figures_equal_a_replay_through_predict():
    events = friends()
    figures = linkcast.evaluate(events, horizon=10, k=3, split=2)
    model = updated(linkcast.fit(events, horizon=10, until=80), events[events.time >= 80])
    recalls, first_time = [], []
    for start in (80, 90):
        top, fresh = model.predict(3, at=start), model.predict(3, at=start, new_only=True)
        for src, met in events[events.time.between(start, start + 9)].groupby("src").dst:
            recalls.append(len(set(met) & set(top.dst[top.src == src])) / met.nunique())
            if new := set(met) - set(events.dst[(events.src == src) & (events.time < start)]):
                first_time.append(len(new & set(fresh.dst[fresh.src == src])) / len(new))
    for subset, expected in (("all", recalls), ("first-time", first_time)):
        found = figure(figures, "hybrid", "recall@3", subset)
        assert (found.value, found.cases) == pytest.approx((np.mean(expected), len(expected)))
        assert found.low <= found.value <= found.high
    assert figures.model.unique().tolist() == ["hybrid", "recency", "popularity", "edgebank"]
    assert set(figures.metric) == {"recall@3", "ndcg@3", "jaccard", "calibration_error", "lead"}
    gains = {model: figure(figures, model, "ndcg@3").value for model in figures.model.unique()}
    assert figure(figures, "hybrid", "lead").value == pytest.approx(gains.pop("hybrid") - max(gains.values()))


def test_mrr_equals_a_replay_through_score():
    events = friends()
    figures = linkcast.evaluate(events, models="recency", negatives="all")
    cuts = figures.attrs["protocol"]
    assert (cuts["trained_until"], cuts["start"]) == (events.time[420], events.time[510])
    model, reciprocals = linkcast.fit(events, model="recency", until=cuts["trained_until"]), []
    model.update(events, overlap="skip")
    for src, dst, time in events[events.time >= cuts["start"]].itertuples(index=False):
        rivals = set(events.dst) - set(events.dst[(events.src == src) & (events.time == time)])
        true, *others = model.score(frame([(src, other, time) for other in [dst, *rivals]])).score
        reciprocals.append(1 / (1 + sum((other > true) + (other == true) / 2 for other in others)))
    assert figure(figures, "recency", "mrr").value == pytest.approx(np.mean(reciprocals))


def test_on_noise_the_default_model_is_at_chance():
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"user": rng.integers(60, size=6000), "item": rng.integers(60, size=6000), "t": range(6000)})
    figures = linkcast.evaluate(events)
    assert figure(figures, "hybrid", "auc", negatives="random").value == pytest.approx(0.5, abs=0.04)
    assert set(figures.negatives) == {"all", *SAMPLED_NEGATIVES}
    windows = linkcast.evaluate(events, horizon=200)
    assert figure(windows, "hybrid", "recall@10").value == pytest.approx(1 / 6, abs=0.05)


@pytest.mark.parametrize("horizon", [None, 10])
def test_validation_figures_do_not_depend_on_the_test_part(horizon):
    events, options = friends(), {"models": "recency", "horizon": horizon, "validation": True}
    figures = linkcast.evaluate(events, **options)
    later = events.time >= figures.attrs["protocol"]["end"]
    assert later.any()
    events.loc[later, "dst"] = "n0"
    pd.testing.assert_frame_equal(linkcast.evaluate(events, **options), figures)


@pytest.mark.parametrize("horizon", [None, 10])
def test_a_forecast_of_new_pairs_is_backtested_on_new_pairs(horizon):
    shown = pd.DataFrame(
        linkcast.forecast(friends(), model="recency", horizon=horizon, new_only=True).attrs["backtest"]
    )
    full = linkcast.evaluate(friends(), models="recency", horizon=horizon, split=1 if horizon else "85/0/15")
    assert set(shown.subset) == {"first-time"}
    ours, among_all = (figure(f, "edgebank", "ndcg@10" if horizon else "mrr", "first-time") for f in (shown, full))
    assert ours.cases == among_all.cases
    assert ours.value == among_all.value if horizon else ours.value > among_all.value


def test_new_nodes_are_those_absent_from_training():
    events = pd.concat([friends(), frame([("fresh", "n1", 98), ("fresh", "n1", 99)])])
    figures = linkcast.evaluate(events, models="edgebank", negatives="random")
    assert figure(figures, "edgebank", "ap", "new nodes", "random").cases == 2


def test_each_kind_of_negatives_is_what_it_says_and_never_a_true_pair():
    rng = np.random.default_rng(0)
    rows = [(rng.integers(30), 30 + rng.integers(3), time // 20) for time in range(1000)]
    history, first_met = history_of([rows], nodes=33), {(a, b): time for a, b, time in rows[::-1]}
    test, drawn = history.events(10), {}
    for kind in SAMPLED_NEGATIVES:
        src, dst, found = draw_negatives(kind, history, test, 5, rng)
        drawn[kind] = list(zip(src[found], dst[found], test.time[found], strict=True))
        assert found.mean() > 0.95
        assert not set(drawn[kind]) & set(rows)
    assert all(first_met[a, b] < time for a, b, time in drawn["historical"])
    assert all(5 <= first_met[a, b] < time for a, b, time in drawn["inductive"])
    assert len({tuple(pairs) for pairs in drawn.values()}) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"negatives": "historic"}, "historical"),
        ({"negatives": "random", "horizon": 5}, "next events"),
        ({"split": "80/20"}, "three shares"),
        ({"split": "70/15/15", "horizon": 5}, "number of test windows"),
        ({"split": 30, "horizon": 5}, "too little history"),
        ({"horizon": 60}, "too little history"),
        ({"models": "hybird"}, "Choose from"),
        ({"settings": {"nope": 1}}, "nope"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(linkcast.InputError, match=message):
        linkcast.evaluate(friends(), **options)
