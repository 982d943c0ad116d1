from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import HALF_LIVES, NODES, all_pairs, batches_of_rows, history_of, inputs_of

from linkcast.data.node_features import NodeFeatures
from linkcast.features.blocks import PAIR_BLOCKS
from linkcast.features.related import RELATED_SCORES


def statistics(history, time, horizon=None, used=None):
    """Each input as a source by destination matrix, off the log scale."""
    _, pairs = inputs_of(history, all_pairs(time), horizon, used)
    return {name: column.reshape(NODES, NODES) for name, column in pairs.items()}


@given(batches_of_rows, st.integers(0, 22))
def test_counts_equal_a_scan(batches, time):
    found = statistics(history_of(batches), time, horizon=4)
    weights = {f"decayed_{n}": lambda age, life=life: 50 * 0.5 ** (age / life) for n, life in enumerate(HALF_LIVES)}
    weights |= {"count": lambda age: 1, "last_window": lambda age: age <= 4, "window_before": lambda age: 4 < age <= 8}
    for name, weight in weights.items():
        expected = np.zeros((NODES, NODES))
        for src, dst, at in (row for batch in batches for row in batch if row[2] < time):
            expected[src, dst] += weight(time - at)
        close = {"rtol": 1e-4, "atol": 1e-5}
        np.testing.assert_allclose(found[f"pair.{name}"], expected, **close)
        np.testing.assert_allclose(found[f"destination_received.{name}"][0], expected.sum(axis=0), **close)
        if "window" not in name:
            np.testing.assert_allclose(found[f"reverse.{name}"], expected.T, **close)
            np.testing.assert_allclose(found[f"destination_sent.{name}"][0], expected.sum(axis=1), **close)


@given(batches_of_rows, st.integers(0, 22), st.sampled_from([None, 3]), st.booleans())
def test_statistics_depend_on_neither_segments_nor_the_future(batches, time, horizon, undirected):
    past = [row for batch in batches for row in batch if row[2] < time]
    whole = statistics(history_of(batches, undirected), time, horizon)
    merged = statistics(history_of([[*past, (0, 0, 99)]], undirected), time, horizon)
    for name in whole:
        np.testing.assert_allclose(whole[name], merged[name], rtol=1e-4, atol=1e-6, err_msg=name)


@given(batches_of_rows, st.integers(0, 22))
def test_neighbourhood_votes_reach_exactly_the_nodes_one_and_two_steps_away(batches, time):
    met = np.zeros((NODES, NODES), int)
    for src, dst, at in (row for batch in batches for row in batch):
        met[src, dst] = met[dst, src] = met[src, dst] | (at < time)
    found = statistics(history_of(batches), time, horizon=4)
    np.testing.assert_array_equal(found["votes.partner_place"] > 0, met > 0)
    np.testing.assert_array_equal(found["votes.shared_partners"] > 0, (met @ met > 0) & ~np.eye(NODES, dtype=bool))


@pytest.mark.parametrize("horizon", [None, 10])
def test_a_demonstration_votes_for_what_came_next_once_that_is_known(horizon):
    history = history_of([[(0, 1, 5), (0, 2, 15), (3, 1, 6), (4, 5, 15)]])
    assert np.flatnonzero(statistics(history, 20, horizon)["votes.demonstrations"][3]).tolist() == [2]
    assert not statistics(history, 15, horizon)["votes.demonstrations"][3].any()


@given(batches_of_rows, st.integers(0, 22))
def test_rhythm_equals_a_scan(batches, time):
    found, rows = statistics(history_of(batches), time), [row for batch in batches for row in batch if row[2] < time]
    for src, dst in {row[:2] for row in rows}:
        times = np.unique([at for a, b, at in rows if (a, b) == (src, dst)])[-9:]
        since = sum(a == src and at > times[-1] for a, _, at in rows)
        overdue = 4 * (time - times[-1]) / np.diff(times).mean() if len(times) > 1 else 0
        values = [found[f"rhythm.{name}"][src, dst] for name in ("occasions", "source_events_since", "overdue")]
        assert values == pytest.approx([len(times), since, overdue], rel=1e-4)


def test_aligned_demonstrations_mind_the_order_of_partners():
    history = history_of(
        [[(0, 1, 5), (0, 2, 15), (0, 3, 25), (4, 2, 5), (4, 1, 15), (4, 5, 25), (6, 1, 35), (6, 2, 45)]]
    )
    found = statistics(history, 50, horizon=10)
    assert found["votes.close_aligned_demonstrations"][6, 3] > 100 * found["votes.close_aligned_demonstrations"][6, 5]
    assert found["votes.demonstrations"][6, 3] < 1.2 * found["votes.demonstrations"][6, 5]


def test_similar_sources_vote_for_their_partners():
    numbers = np.array([[1, 1], [-1, -1], [1, 0.9]], np.float32)
    features = NodeFeatures(["x", "y"], [], np.array([0, 1, 2]), numbers, np.empty((3, 0), np.int64), np.zeros(3, bool))
    history = replace(history_of([[(0, 5, 1), (1, 6, 1)]]), features=features)
    assert np.flatnonzero(statistics(history, 2)["votes.similar_sources"][2]).tolist() == [5]


def test_each_input_is_the_same_when_it_alone_is_asked_for():
    numbers = np.random.default_rng(0).normal(size=(NODES, 2)).astype(np.float32)
    features = NodeFeatures(["x", "y"], [], np.arange(NODES), numbers, np.empty((NODES, 0), int), np.zeros(NODES, bool))
    history = replace(
        history_of([np.random.default_rng(1).integers((NODES, NODES, 20), size=(40, 3))]), features=features
    )
    together = statistics(history, 20, 3)
    for name in (one.name for block in PAIR_BLOCKS for one in block.inputs if block is not RELATED_SCORES):
        alone = statistics(history, 20, 3, [name])
        assert len(alone) < len(together) / 2
        assert alone[name].any(), name
        np.testing.assert_array_equal(alone[name], together[name], name)
