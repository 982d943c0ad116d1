"""How much sequences overlap, by sparse products: Jaccard, BM25, and the pairs that train a retriever."""

from typing import Any

import numpy as np
import scipy.sparse

from linkcast.arrays import Floats, Ints, places_in_runs, run_starts

Bags = Any  # A SciPy sparse array: how often each line has each node

_BM25_SATURATION, _BM25_LENGTH_WEIGHT = 1.5, 0.75
_LINES_AT_ONCE = 1024


def bags(nodes: Ints, node_count: int) -> Bags:
    """From a matrix of node numbers in which negative entries are ignored."""
    rows, columns = np.nonzero(nodes >= 0)
    return scipy.sparse.csr_array((np.ones(len(rows)), (rows, nodes[rows, columns])), (len(nodes), node_count))


def jaccard(queries: Bags, pool: Bags) -> Bags:
    queries, pool = queries.sign(), pool.sign()
    shared = (queries @ pool.T).tocoo()
    shared.data /= queries.sum(axis=1)[shared.row] + pool.sum(axis=1)[shared.col] - shared.data
    return shared


def bm25(queries: Bags, pool: Bags) -> Bags:
    """Okapi BM25, with the IDF that Lucene uses, which is never negative."""
    lengths, weights = pool.sum(axis=1), pool.tocoo(copy=True)
    lines_with = np.bincount(weights.col, minlength=pool.shape[1])[weights.col]
    damping = _BM25_SATURATION * (1 + _BM25_LENGTH_WEIGHT * (lengths[weights.row] / lengths.mean() - 1))
    weights.data *= np.log1p((len(lengths) - lines_with + 0.5) / (lines_with + 0.5)) / (weights.data + damping)
    return queries @ weights.T


def similar_pairs(outcomes: Bags, threshold: float, most_each: int | None, rng: np.random.Generator) -> Ints:
    """Ordered pairs of different lines whose Jaccard is above the threshold (Eq. 11), up to `most_each` for a line."""
    pairs = [np.empty((0, 2), np.int64)]
    for start in range(0, outcomes.shape[0], _LINES_AT_ONCE):
        overlap = jaccard(outcomes[start : start + _LINES_AT_ONCE], outcomes)
        keep = (overlap.data > threshold) & (overlap.row + start != overlap.col)
        keys = np.sort((overlap.row[keep].astype(np.int64) + start) << 32 | overlap.col[keep])
        if most_each and len(keys):
            keys = keys[np.argsort((keys >> 32) + rng.random(len(keys)))]
            keys = keys[places_in_runs(run_starts(keys >> 32)) < most_each]
        pairs.append(np.column_stack([keys >> 32, keys & 0xFFFFFFFF]))
    return np.concatenate(pairs)


def summary_weights(lines: Ints, centres: Ints) -> Floats:
    """One GCN layer and a mean over a summary graph (Eq. 9), as a weight for each token's embedding.

    `lines` is (query, demonstration, token), with 0 for padding. A query's graph joins each demonstration's centre to
    its tokens. With self-loops and symmetric normalisation, the layer is linear, so the mean of its outputs is the
    layer applied to this weighted sum. A token that occurs several times has its weight at the first.
    """
    weights, present = np.zeros(lines.shape, np.float32), np.nonzero(lines)
    query = present[0].astype(np.int64) << 32
    vertices, first, tokens = np.unique(query | lines[present], return_index=True, return_inverse=True)
    hubs = np.searchsorted(vertices, query | centres[present[:2]])
    edges = np.unique((np.minimum(hubs, tokens) << 32 | np.maximum(hubs, tokens))[hubs != tokens])
    own = np.arange(len(vertices))
    one, other = (
        np.concatenate([a, b, own]) for a, b in ((edges >> 32, edges & 0xFFFFFFFF), (edges & 0xFFFFFFFF, edges >> 32))
    )
    scale = np.bincount(one) ** -0.5
    sums = scale * np.bincount(one, scale[other]) / np.bincount(vertices >> 32)[vertices >> 32]
    weights[tuple(axis[first] for axis in present)] = sums
    return weights
