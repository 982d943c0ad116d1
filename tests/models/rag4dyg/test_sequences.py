import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import NODES, batches_of_rows, history_of

from linkcast.index.lists import Lists
from linkcast.index.lookups import ALWAYS
from linkcast.models.rag4dyg import overlap
from linkcast.models.rag4dyg.sequences import (
    END_HISTORY,
    FIRST_STEP,
    HISTORY,
    PAD,
    PREDICT,
    SPECIALS,
    STEPS,
    Lines,
    Shape,
)

seeds = st.integers(0, 10_000)


def tokens(row):
    return row[row != PAD].tolist()


def test_a_line_is_the_papers_with_steps_counted_either_way():
    history = history_of([[(0, 1, 0), (2, 0, 5), (0, 1, 9), (0, 3, 25), (0, 5, 31), (0, 4, 38), (0, 6, 40)]])
    n = SPECIALS + np.arange(NODES)
    for origin, steps in ((ALWAYS, [3, 1, 0]), (0, [0, 2, 3])):
        lines = Lines.of(history, Shape(10, 16, 4, origin), history.partners(30, 40), 40)
        first, second, own = FIRST_STEP + np.array(steps)
        assert tokens(lines.x[0]) == [
            HISTORY,
            n[0],
            first + STEPS,
            n[2],
            first,
            n[1],
            second,
            n[3],
            END_HISTORY,
            PREDICT,
            own,
        ]
        assert (tokens(lines.y[0]), lines.last_seen[0]) == ([n[5], n[4]], 25)


@given(batches_of_rows, st.integers(0, 22), st.integers(8, 14))
def test_a_short_line_keeps_its_centre_and_the_latest_of_the_whole(batches, time, length):
    history, asked = history_of(batches), Lists.empty(np.arange(NODES), np.full(NODES, time))
    short, whole = (Lines.of(history, Shape(3, size, 1, ALWAYS), asked) for size in (length, 600))
    for node in range(NODES):
        cut, full = tokens(short.x[node]), tokens(whole.x[node])
        assert cut[:2] == full[:2] == [HISTORY, SPECIALS + node]
        assert cut[3:] == full[len(full) - len(cut) + 3 :]
        met = {a + b - node for batch in batches for a, b, at in batch if node in (a, b) and at < time}
        assert {code - SPECIALS for code in full[2:] if code >= SPECIALS} == met


@given(seeds)
def test_annotation_and_bm25_equal_their_formulas(seed):
    rng = np.random.default_rng(seed)
    matrix = np.column_stack([rng.integers(5, size=20), rng.integers(-3, 5, size=(20, 3))])
    lines, bags = [[node for node in row if node >= 0] for row in matrix.tolist()], overlap.bags(matrix, 5)
    similar = {
        (a, b)
        for a, b in itertools.permutations(range(20), 2)
        if len(set(lines[a]) & set(lines[b])) / len(set(lines[a]) | set(lines[b])) > 0.5
    }
    assert set(map(tuple, overlap.similar_pairs(bags, 0.5, None, rng).tolist())) == similar
    capped = overlap.similar_pairs(bags, 0.5, 2, rng)
    assert set(map(tuple, capped.tolist())) <= similar
    assert np.bincount(capped[:, 0], minlength=20).tolist() == [
        min(sum(a == n for a, _ in similar), 2) for n in range(20)
    ]

    def term(node, line):
        having, length = sum(node in other for other in lines), len(line) / np.mean([len(other) for other in lines])
        return (
            math.log(1 + (20.5 - having) / (having + 0.5))
            * line.count(node)
            / (line.count(node) + 0.375 + 1.125 * length)
        )

    expected = [[sum(term(node, line) for node in query) for line in lines] for query in lines]
    np.testing.assert_allclose(overlap.bm25(bags, bags).toarray(), expected)


@given(seeds)
def test_summary_weights_equal_a_dense_gcn_and_a_mean(seed):
    rng = np.random.default_rng(seed)
    lines, inputs = rng.integers(12, size=(3, 4, 6)), rng.normal(size=12)
    lines[:, :, 1] = rng.integers(1, 12, size=(3, 4))
    lines[1, 2:] = PAD
    weights = overlap.summary_weights(lines, lines[:, :, 1])
    for query, demonstrations in enumerate(lines):
        graph = nx.Graph((line[1], token) for line in demonstrations for token in line if token != PAD)
        adjacency = np.maximum(nx.to_numpy_array(graph), np.eye(len(graph)))
        scale = adjacency.sum(axis=1) ** -0.5
        expected = ((scale[:, None] * adjacency * scale) @ inputs[list(graph)]).mean()
        assert (weights[query] * inputs[demonstrations]).sum() == pytest.approx(expected, abs=1e-5)
