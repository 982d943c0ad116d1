"""The default model finds planted patterns, each of which needs one kind of evidence."""

import numpy as np
import pandas as pd
import pytest
import torch
from logs import frame, friends
from pandas.testing import assert_frame_equal

import linkcast
from linkcast.errors import TrainingError
from linkcast.graph.lists import Lists
from linkcast.models.hybrid.examples import _fill_slots

both_tasks = pytest.mark.parametrize("horizon", [None, 10])


def share_in_own_group(result):
    return (result.src.str[0] == result.dst.str[0].str.lower()).mean()


@both_tasks
def test_two_hundred_events_are_enough(horizon):
    top = linkcast.fit(friends(events=200, nodes=15), horizon=horizon).predict(2)
    steps = (top.dst.str[1:].astype(int) - top.src.str[1:].astype(int)) % 15
    assert (steps <= 3).mean() > 0.85  # Chance is 0.21.


@both_tasks
def test_where_no_pair_repeats_it_suggests_new_items_of_the_right_kind(horizon):
    rng = np.random.default_rng(0)
    rows = [
        (f"{group}{user}", f"{group.upper()}{item}", rng.integers(100))
        for group in "abcd"
        for user in range(30)
        for item in rng.permutation(40)[:14]
    ]
    top = linkcast.fit(frame(rows), horizon=horizon).predict(5)
    assert share_in_own_group(top) > 0.95
    assert len(top.merge(frame(rows), on=["src", "dst"])) < 0.02 * len(top)


@both_tasks
def test_it_learns_what_comes_next_from_demonstrations(horizon):
    rng = np.random.default_rng(0)
    path, starts = rng.permutation(60), rng.integers(60, size=150)
    rows = [
        (f"u{u}", f"i{path[(start + step) % 60]}", 10 * step + 5)
        for u, start in enumerate(starts)
        for step in range(10)
    ]
    top = linkcast.fit(frame(rows), horizon=horizon, until=100).predict(1)
    assert (top.dst == [f"i{path[(start + 10) % 60]}" for start in starts]).mean() > 0.9


@both_tasks
@pytest.mark.parametrize("kind", ["number", "category"])
def test_new_sources_are_forecast_from_their_features(horizon, kind):
    rng = np.random.default_rng(0)
    users = [f"{group}{number}" for number in range(200) for group in "abc"]
    rows = [(user, f"{user[0].upper()}{rng.integers(5)}", place // 5) for place, user in enumerate(users[:540])]
    angle = np.array(["abc".index(user[0]) for user in users]) * 2.1 + rng.normal(0, 0.1, 600)
    columns = {"x": np.cos(angle), "y": np.sin(angle)} if kind == "number" else {"team": [user[0] for user in users]}
    model = linkcast.fit(frame(rows), horizon=horizon, node_features=pd.DataFrame({"node": users, **columns}))
    top = model.predict(3, nodes=users[540:])
    assert share_in_own_group(top) > 0.95
    assert not top.known.any()


def test_an_item_with_features_and_no_events_can_be_suggested():
    events = pd.DataFrame({"user": np.arange(200) % 9, "item": np.arange(200) % 7, "time": np.arange(200)})
    items = pd.DataFrame({"item": range(8), "shelf": list("xyxyxyxy")})
    assert set(linkcast.fit(events, node_features=items).predict(8).dst) == set(range(8))


def test_probabilities_count_the_chance_of_an_idle_source():
    rng = np.random.default_rng(0)
    rates = np.repeat([0.1, 0.8], 200)
    rows = [(f"u{u}", f"i{u % 50}", week) for u, rate in enumerate(rates) for week in range(40) if rng.random() < rate]
    top = linkcast.fit(frame(rows), horizon=1).predict(1)
    by_rate = top.probability.groupby(rates[top.src.str[1:].astype(int)]).mean()
    assert by_rate.tolist() == pytest.approx([0.1, 0.8], abs=0.04)


def test_the_likeliest_set_has_the_size_of_each_sources_habit():
    rows = [(f"u{u}", f"i{(u + n) % 40}", week) for u in range(60) for n in range(1 + u % 4) for week in range(12)]
    sizes = linkcast.fit(frame(rows), horizon=1).predict("auto").groupby("src").size()
    assert (sizes == 1 + sizes.index.str[1:].astype(int) % 4).all()


def test_slot_weights_are_unbiased_counts_of_all_destinations():
    copies, zeros = 4000, np.zeros(4000, int)
    met = Lists.from_matrix(zeros, zeros, np.tile(np.arange(1, 13), (copies, 1)))
    rivals = Lists.from_matrix(zeros, zeros, np.tile(np.arange(10, 50), (copies, 1)))
    dst, met_weights, missed = _fill_slots(met, rivals, np.arange(80), zeros + 80, 80, 28, np.random.default_rng(0))
    was_met = np.isin(np.arange(80), np.arange(1, 13))
    for weights, expected in ((met_weights, was_met), (missed, ~was_met)):
        np.testing.assert_allclose(np.bincount(dst[dst >= 0], weights[dst >= 0])[:80] / copies, expected, atol=0.25)


def test_the_seed_alone_sets_the_model_and_torch_is_left_as_it_was(monkeypatch):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first = linkcast.fit(friends(), seed=1).predict()
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads
    monkeypatch.setenv("LINKCAST_THREADS", "1")
    with torch.no_grad():
        assert_frame_equal(linkcast.fit(friends(), seed=1).predict(), first, check_exact=True)
    assert not linkcast.fit(friends(), seed=2).predict().equals(first)


def test_unusual_settings_survive_saving(tmp_path):
    model = linkcast.fit(friends(), horizon=5, settings={"hidden": "10", "members": 3, "candidates": 8})
    model.save(tmp_path / "model")
    assert_frame_equal(linkcast.load(tmp_path / "model").predict(3), model.predict(3), check_exact=True)


@pytest.mark.parametrize(
    "settings", [{"hiden": 8}, {"hidden": "wide"}, {"hidden": 0}, {"hidden": 8.5}, {"effort": "nan"}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(linkcast.InputError, match=next(iter(settings))):
        linkcast.fit(friends(), settings=settings)


def test_divergence_is_a_named_error():
    with pytest.raises(TrainingError, match="learning_rate"):
        linkcast.fit(friends(), settings={"learning_rate": 1e6})
