"""What every model must do. A model joins by being in the registry."""

import functools
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logs import frame, friends, two_groups, updated
from pandas.testing import assert_frame_equal

import linkcast
from linkcast.models import ranking
from linkcast.models.contract import NEXT_EVENT, WINDOW
from linkcast.models.registry import MODELS, RULES, model_type
from linkcast.models.shortlists import Shortlisting

CASES = [
    pytest.param((name, horizon), id=f"{name}-{'window' if horizon else 'event'}")
    for name in MODELS
    for horizon, ability in ((10, WINDOW), (None, NEXT_EVENT))
    if ability in model_type(name).abilities
]
NAMES = [f"n{number}" for number in range(30)]
FEATURES = pd.DataFrame({"node": NAMES, "size": np.arange(30) % 7, "team": [f"t{n // 5}" for n in range(30)]})


@pytest.fixture(params=CASES)
def case(request):
    return request.param


def fit(case, events, **options):
    return linkcast.fit(events, model=case[0], horizon=case[1], **options)


@functools.cache
def fitted(case, undirected=False):
    return fit(case, friends(), node_features=FEATURES, undirected=undirected)


def every_pair(time, names=NAMES):
    return frame([(a, b, time) for a in names for b in names])


def assert_same_answers(one, other):
    assert_frame_equal(one, other, rtol=1e-4, atol=1e-5)


def test_lists_are_ranked_distinct_and_full(case):
    result = fitted(case).predict(k=7)
    has_chances = bool(case[1]) or case[0] == "hybrid"
    assert list(result) == ["src", "rank", "dst", "score", *["probability"] * has_chances, "known"]
    assert set(result.src) == set(NAMES)
    assert (result.src != result.dst).all()
    for _, top in result.groupby("src"):
        assert top["rank"].tolist() == list(range(1, 8))
        assert top.dst.is_unique
        assert top.score.is_monotonic_decreasing
    if has_chances:
        assert result.probability.between(0, 1, inclusive="neither").all()


def test_predict_lists_the_best_of_what_score_gives(case):
    scores = fitted(case).score(every_pair(100)).query("src != dst")
    top = fitted(case).predict(k=5)
    both = top.merge(scores, on=["src", "dst"])
    np.testing.assert_array_equal(both.score_x, both.score_y)
    np.testing.assert_array_equal(
        top.groupby("src").score.min(), scores.groupby("src").score.agg(lambda s: s.nlargest(5).min())
    )


def test_the_likeliest_set_starts_with_the_best_and_has_the_lists_scores(case):
    chosen, everything = fitted(case).predict(k="auto"), fitted(case).predict(k=100)
    assert set(chosen.src) == set(NAMES)
    assert not chosen.duplicated(["src", "dst"]).any()
    assert_frame_equal(chosen[chosen["rank"] == 1].reset_index(drop=True), fitted(case).predict(k=1))
    assert_frame_equal(chosen.drop(columns="rank"), chosen[["src", "dst"]].merge(everything.drop(columns="rank")))
    if issubclass(model_type(case[0]), Shortlisting):
        assert_frame_equal(chosen, everything.merge(chosen[["src", "rank"]]))


later_names = st.sampled_from([*NAMES[:8], "new1", "new2"])
later_rows = st.lists(st.tuples(later_names, later_names, st.integers(100, 125)), min_size=1, max_size=30)


@settings(max_examples=15)
@given(shared=later_rows, future=later_rows, time=st.integers(100, 115), undirected=st.booleans())
def test_nothing_at_or_after_a_time_moves_an_answer_at_that_time(case, shared, future, time, undirected):
    past = [row for row in shared if row[2] < time]
    rewritten = [(a, b, time + (at - 100) // 2) for a, b, at in future]
    blind = updated(fitted(case, undirected), frame(past))
    pairs, asked = every_pair(time, [*NAMES[:8], "new1", "new2"]), {"at": time, "nodes": [*NAMES[:8], "new1"]}
    for other in (shared, past + rewritten):
        sighted = updated(fitted(case, undirected), frame(other))
        assert_same_answers(blind.score(pairs), sighted.score(pairs))
        assert_same_answers(blind.predict(40, at=time), sighted.predict(40, at=time))
        assert_same_answers(blind.predict("auto", **asked), sighted.predict("auto", **asked))


def test_events_from_until_on_play_no_part_in_fitting(case):
    future = frame([("n1", "later", 100), ("later", "n2", 130)])
    cut = fit(case, pd.concat([friends(), future]), until=100, node_features=FEATURES)
    assert_frame_equal(cut.predict(), fitted(case).predict(), check_exact=True)


def test_row_order_and_node_numbers_change_nothing(case):
    shuffled = fit(case, friends().sample(frac=1, random_state=1), node_features=FEATURES[::-1])
    assert_frame_equal(shuffled.predict(), fitted(case).predict(), check_exact=True)


def test_the_direction_of_undirected_events_changes_nothing(case):
    events = friends()
    events.loc[::2, ["src", "dst"]] = events.loc[::2, ["dst", "src"]].to_numpy()
    turned = fit(case, events, node_features=FEATURES, undirected=True)
    assert_frame_equal(turned.predict(), fitted(case, True).predict(), check_exact=True)


def test_other_rows_piece_size_and_cores_change_no_score(case, monkeypatch):
    pairs = pd.concat([every_pair(100), every_pair(117)]).sample(frac=1, random_state=0, ignore_index=True)
    together = fitted(case).score(pairs)
    assert_frame_equal(together[["src", "dst", "time"]], pairs)
    for row in (0, 5, 1799):
        assert fitted(case).score(pairs.iloc[[row]]).score.item() == together.score[row]
    monkeypatch.setattr(ranking, "_PAIRS_AT_ONCE", 37)
    monkeypatch.setenv("LINKCAST_THREADS", "3")
    assert_frame_equal(fitted(case).score(pairs), together, check_exact=True)


def test_events_added_at_once_singly_or_late_give_the_same_answers(case):
    rows = [("a", "b", 101), ("c", "a", 102), ("a", "c", 103), ("a", "a", 104), ("n1", "a", 50)]
    at_once = updated(fitted(case), frame(rows))
    for order in (rows, rows[::-1]):
        assert_same_answers(updated(fitted(case), *(frame([row]) for row in order)).predict(), at_once.predict())


def test_an_unseen_id_gets_a_marked_answer_and_then_a_known_one(case):
    before = fitted(case).predict(5, nodes=["stranger", "n1"])
    assert before.known.tolist() == [False] * 5 + [True] * 5
    assert np.isfinite(before.score).all()
    assert fitted(case).info()["nodes"] == 30
    model, pair = updated(fitted(case), frame([("stranger", "n20", 100)])), frame([("stranger", "n20", 101)])
    assert model.predict(5, nodes=["stranger"]).known.all()
    assert model.score(pair).score.item() != fitted(case).score(pair).score.item()


def test_a_saved_model_answers_the_same_in_a_new_process(case, tmp_path):
    fitted(case).save(tmp_path / "model")
    loaded = linkcast.load(tmp_path / "model")
    for _ in range(2):
        assert_frame_equal(loaded.predict(), fitted(case).predict(), check_exact=True)
    subprocess.run(
        [sys.executable, "-m", "linkcast", "predict", "model", "-o", "out.parquet"], cwd=tmp_path, check=True
    )
    assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), loaded.predict(), check_exact=True)


def test_a_pickled_copy_stands_on_its_own(case):
    original = fit(case, friends())
    expected, pickled = original.predict(), pickle.dumps(original)
    for segment in original._fitted.history.segments:
        segment.part.arrays["index_times"][:] = 0
    assert_frame_equal(pickle.loads(pickled).predict(), expected, check_exact=True)


def test_filters(case):
    model = fitted(case)
    met = set(zip(friends().src, friends().dst, strict=True))
    fresh = model.predict(50, new_only=True)
    assert set(zip(fresh.src, fresh.dst, strict=True)) == {(a, b) for a in NAMES for b in NAMES if a != b} - met
    assert set(model.predict(50, exclude=["n1", "absent"]).dst) == set(NAMES) - {"n1"}
    assert set(model.predict(5, candidates=["n1", "n2", "unseen"], exclude=["n2"]).dst) == {"n1", "unseen"}
    assert set(model.predict("auto", candidates=["n1", "n2"], exclude=["n2"]).dst) == {"n1"}
    assert model.predict(5, candidates=[]).empty
    assert model.predict(5, nodes=[]).empty


def test_the_training_period_is_refused_unless_asked_for(case):
    with pytest.raises(linkcast.InputError, match="in_sample=True"):
        fitted(case).predict(at=99)
    with pytest.raises(linkcast.InputError, match=r"row 2.*in_sample=True"):
        fitted(case).score(frame([("n1", "n2", 100), ("n1", "n2", 99)]))
    first = fitted(case).score(frame([("n1", "n2", 0), ("n3", "n9", 0)]), in_sample=True)
    assert np.isfinite(first.score).all()
    assert not first.known.any()


def test_two_sides_stay_apart_even_with_the_same_ids(case):
    events = two_groups()
    result = fit(case, events).predict(5)
    assert set(result.dst) <= set(events.item)
    if case[0] != "popularity":
        assert (result.src.str[0] == result.dst.str[0].str.lower()).all()
    numbered = pd.DataFrame({"user": events.user.factorize()[0], "item": events.item.factorize()[0], "t": events.time})
    result = fit(case, numbered).predict(100)
    assert set(result.dst) == set(range(24))
    assert (result.src == result.dst).any()


def test_direction_counts_and_a_long_silence_is_not_promising(case):
    if case[0] in RULES:
        pytest.skip("A rule weighs neither.")
    rng = np.random.default_rng(0)
    src = rng.integers(200, size=2000)
    model = fit(case, pd.DataFrame({"src": src, "dst": (src + 1) % 200, "time": rng.integers(100, size=2000)}))
    top = model.predict(1)
    assert (top.dst == (top.src + 1) % 200).mean() > 0.97
    if case[1]:
        assert model.predict(1, at=5000).probability.mean() < top.probability.mean()


def test_a_node_is_suggested_to_itself_only_once_that_happens(case):
    looped = updated(fitted(case), frame([("n1", "n1", 105)]))
    assert looped.predict(30, at=105).query("src == dst").empty
    assert len(looped.predict(30, at=106).query("src == dst")) == 30


@pytest.mark.parametrize(
    "rows",
    [
        [("a", "b", 0), ("a", "b", 30)],
        [("a", "a", 0), ("a", "a", 15), ("a", "a", 30)],
        [(f"s{n}", f"d{n}", 3 * n) for n in range(20)],
    ],
    ids=["two events", "one node", "strangers"],
)
def test_tiny_logs_get_finite_answers(case, rows):
    result = fit(
        case, frame(rows), node_features=pd.DataFrame({"node": [rows[0][0], "isolated"], "x": [1, 2]})
    ).predict()
    assert len(result)
    assert np.isfinite(result.score).all()
