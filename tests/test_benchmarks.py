import importlib
import sys
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import linkcast

ROOT = Path(__file__).parents[1]
SCRIPTS = sorted(".".join(path.relative_to(ROOT).with_suffix("").parts) for path in ROOT.glob("benchmarks/**/*.py"))
PEERS = ("implicit", "implicit.als", "implicit.nearest_neighbours", "matplotlib", "matplotlib.figure")
PEERS += ("pytorch_lightning", "pytorch_lightning.callbacks", "rectools", "rectools.dataset", "rectools.models")
RECENCY = partial(linkcast.fit, model="recency")


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


@pytest.fixture
def protocols():
    return importlib.import_module("benchmarks.accuracy.protocols")


@pytest.fixture
def top_tens():
    return importlib.import_module("benchmarks.accuracy.top_tens")


def log_of(rows):
    return pd.DataFrame(rows, columns=["src", "dst", "time"]).astype({"src": str, "dst": str})


def loyal_log():
    """Each of 40 sources always meets its own destination. They take turns, and then only half of them do."""
    sources = [turn % 40 if turn < 1400 else turn % 20 for turn in range(2000)]
    return log_of([(f"s{source}", f"d{source}", turn) for turn, source in enumerate(sources)])


class Spy:
    """Keeps what a protocol hands to a model, and answers with a function of the rows."""

    def __init__(self, answer):
        self.answer = answer

    def fit(self, events, **options):
        self.training, self.options = events, options
        return self

    def update(self, events):
        self.added = events

    def score(self, pairs):
        return pairs.assign(score=self.answer(pairs))

    def classify(self, nodes):
        return nodes.assign(p_1=self.answer(nodes))


def test_every_benchmark_can_be_imported(monkeypatch):
    for name in PEERS:  # They are not among the packages for development.
        monkeypatch.setitem(sys.modules, name, MagicMock())
    assert len([importlib.import_module(name) for name in SCRIPTS]) > 20


def test_the_last_step_is_ranked_for_the_sources_that_are_active_in_it(protocols):
    habits = [("a", "x", 0.1), ("a", "y", 0.2), ("b", "y", 0.3), ("idle", "x", 0.4)]
    past = [(src, dst, step + time) for step in range(6) for src, dst, time in habits]
    last = [("a", "x", 6.1), ("b", "y", 6.2), ("b", "y", 6.3), ("b", "unseen", 6.4), ("idle", "idle", 6.5)]
    figures = protocols.next_window(log_of(past + last), RECENCY)
    second = 1 / np.log2(3)
    assert figures["queries"] == 2
    assert figures["ndcg"] == pytest.approx((second + 1 / (1 + second)) / 2)
    assert figures["recall"] == pytest.approx((1 + 1 / 2) / 2)
    assert figures["jaccard"] == pytest.approx((1 / 2 + 1 / 2) / 2)


def test_the_order_of_an_undirected_file_is_hidden_from_the_model(protocols):
    log, given = log_of([(turn % 10, 10 + turn % 10, turn / 40) for turn in range(240)]), []

    def fit(events, **options):
        given.append(events)
        return RECENCY(events, **options)

    assert protocols.next_window(log, fit, undirected=True)["ndcg"] == 1
    assert given[0].time.max() < 5
    assert 0.4 < (given[0].src.astype(int) < given[0].dst.astype(int)).mean() < 0.6


def test_the_latest_partner_is_the_next_one_in_a_loyal_log(protocols):
    figures = protocols.next_event(loyal_log(), RECENCY, queries=30)
    assert figures["mrr"] == figures["historical_ap"] == 1
    assert 0.9 < figures["ap"] < 1  # One random destination in 40 is the true one.


def test_a_model_that_knows_nothing_gets_the_figures_of_chance(protocols):
    log, spy = loyal_log(), Spy(lambda pairs: 0.0)
    figures = protocols.next_event(log, spy.fit, queries=30)
    halves = dict.fromkeys(["ap", "auc", "new_node_ap", "historical_ap"], 0.5)
    assert figures == pytest.approx(halves | {"mrr": 1 / 20.5})
    assert spy.training.time.max() < 1400
    assert sorted([*spy.training.time, *spy.added.time]) == log.time.tolist()


def test_a_tenth_of_the_nodes_is_kept_out_of_training(protocols):
    log = log_of([("hub", turn % 99, turn) for turn in range(990)] + [(0, turn % 99, turn) for turn in range(990)])
    split = protocols.Split.of(log, hidden_share=0.1)
    assert len({*log.src, *log.dst} - {*split.training.src, *split.training.dst}) == 10
    assert split.test.time.min() == 842


def test_negatives_are_never_pairs_that_meet_just_then(protocols):
    log = log_of([("a", "x", 0), ("b", "y", 1), ("a", "z", 2), ("a", "x", 3), ("a", "y", 3), ("c", "z", 4)])
    idle = protocols.idle_pairs(log, log[3:], np.random.default_rng(0))
    assert set(idle.src + idle.dst) == {"by", "az"}
    assert idle.time.tolist() == [3, 3, 4]
    rivals = protocols.rivals_of(log, log[4:])
    assert rivals[["case", "src", "dst"]].to_numpy().tolist() == [[0, "a", "z"], [1, "c", "x"], [1, "c", "y"]]


def test_states_are_measured_on_the_last_events_and_their_labels_are_withheld(protocols):
    log = loyal_log().assign(label=lambda log: (log.time % 7 == 0).astype(int))
    spy = Spy(lambda nodes: -(nodes.time % 14))
    figures, test = protocols.states(log, spy.fit), log[1700:]
    assert figures == pytest.approx({"auc": roc_auc_score(test.label, -(test.time % 14)), "positives": 43})
    assert len(spy.training) == 1400
    assert "label" not in spy.added


def random_log():
    """30 sources over 12 steps. Later steps bring new sources."""
    rng = np.random.default_rng(0)
    times = np.sort(rng.integers(12, size=2400))
    return log_of([(f"s{rng.integers(19 + time)}", f"d{int(150 * rng.random() ** 2)}", time) for time in times])


def drawn(sources, most):
    return np.random.default_rng(0).permutation(sorted(set(sources)))[:most].tolist()


def partners(events, source):
    return set(events.dst[events.src == source])


def slow_ndcg(top, source, met):
    gained = sum(1 / np.log2(place + 2) for place, dst in enumerate(top.dst[top.src == source]) if dst in met)
    return gained / sum(1 / np.log2(place + 2) for place in range(min(len(met), 10)))


@pytest.mark.parametrize(("validation", "starts"), [(False, (8, 10)), (True, (4, 6))])
def test_lists_over_windows_agree_with_a_count_source_by_source(top_tens, validation, starts):
    log, gains, firsts, expected, real = random_log(), [], [], [], []
    model = RECENCY(log[log.time < starts[0]], horizon=1, until=starts[0], bipartite=False)
    model.update(log[log.time >= starts[0]])
    for start in starts:
        past, now = log[log.time < start], log[log.time == start]
        top, new = (model.predict(nodes=sorted(set(past.src)), at=start, new_only=only) for only in (False, True))
        for source in drawn(set(now.src) & set(past.src), 18):
            gains.append(slow_ndcg(top, source, partners(now, source)))
            if unmet := partners(now, source) - partners(past, source):
                firsts.append(slow_ndcg(new, source, unmet))
        expected.append(top.probability[top.src.isin(drawn(past.src, 18))].sum())
        real.append(sum(len(partners(top, source) & partners(now, source)) for source in drawn(past.src, 18)))
    assert top_tens.over_windows(log, RECENCY, top_tens.Windows(1, 2, 2), validation, 18) == pytest.approx(
        {
            "cases": 36,
            "ndcg": np.mean(gains),
            "first_time_ndcg": np.mean(firsts),
            "expected_over_real": sum(expected) / sum(real),
            "level_error": np.abs(np.subtract(expected, real)).sum() / sum(real),
        }
    )


@pytest.mark.parametrize(("horizon", "step", "repeats"), [(1, 11, True), (None, 10, False)])
def test_the_last_step_agrees_with_a_count_source_by_source(top_tens, horizon, step, repeats):
    log = random_log() if repeats else random_log().drop_duplicates(["src", "dst"])
    now = log[log.time == step]
    met = {source: partners(now, source) for source in drawn(log.src, 18) if partners(now, source)}
    top = RECENCY(log[log.time < step], horizon=horizon, until=step).predict(nodes=list(met), new_only=not repeats)
    assert top_tens.last_step(top_tens.LeftOut.of(log, step == 10, 18), RECENCY, horizon) == pytest.approx(
        {
            "cases": len(met),
            "ndcg": np.mean([slow_ndcg(top, source, own) for source, own in met.items()]),
            "recall": np.mean([len(partners(top, source) & own) / len(own) for source, own in met.items()]),
        }
    )
