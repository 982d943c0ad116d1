"""From any model's candidates and scores to each source's top list."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.graph.candidates import Allowed
from linkcast.graph.history import History
from linkcast.graph.lists import Lists
from linkcast.models.contract import Model, Scores
from linkcast.parallel import in_parallel
from linkcast.progress import Advance

_LONGEST_SET = 100
_MOST_OFFERED = 5000  # A list of candidates up to this long is scored whole.
_PAIRS_AT_ONCE = 1 << 14


class Ranking(NamedTuple):
    lists: Lists
    scores: Scores

    @classmethod
    def joined(cls, parts: list["Ranking"]) -> "Ranking":
        return cls(Lists.joined([part.lists for part in parts]), Scores.joined([part.scores for part in parts]))


def top_lists(
    model: Model,
    history: History,
    sources: Ints,
    time: int,
    k: int | None,
    allowed: Allowed,
    advance: Advance = lambda _: None,
) -> Ranking:
    """The best `k` destinations of each source, or with no `k` the likeliest set, given that the source is active."""
    longest = k or (_LONGEST_SET if model.task.horizon else 1)
    considered = max(longest, 0 if allowed.among is None else min(len(allowed.among), _MOST_OFFERED))

    def rank(some: Ints) -> Ranking:
        lists = model.candidates(history, Lists.empty(some, np.full(len(some), time)), allowed, considered)
        scores = pair_scores(model, history, lists)
        order = _best_first(lists, scores.score, history.nodes.hashes)
        lengths: Ints = np.full(len(lists), longest)
        if k is None and scores.if_active is not None:
            lengths = _best_set_sizes(lists, scores.if_active[order], longest)
        keep = lists.places < lengths[lists.owners]
        advance(len(some))
        return Ranking(replace(lists, dst=lists.dst[order]).where(keep), scores.take(order[keep]))

    at_once = max(_PAIRS_AT_ONCE // max(2 * considered, 256), 1)
    return Ranking.joined(list(in_parallel(rank, np.split(sources, range(at_once, len(sources), at_once)))))


def pair_scores(model: Model, history: History, lists: Lists, advance: Advance = lambda _: None) -> Scores:
    """Score any number of pairs in bounded memory."""

    def score(piece: Lists) -> Scores:
        scores = model.score(history, piece)
        advance(len(piece.dst))
        return scores

    return Scores.joined(list(in_parallel(score, lists.pieces(_PAIRS_AT_ONCE))))


def _best_first(lists: Lists, score: Floats, hashes: Ints) -> Ints:
    """Positions that sort each list by falling score."""
    keys = (lists.padded(~hashes[lists.dst], 0), lists.padded(-score, np.inf))
    order = np.lexsort(keys) + lists.starts[:-1, None]
    positions: Ints = order[np.arange(order.shape[1]) < lists.sizes[:, None]]
    return positions


def _best_set_sizes(lists: Lists, chances: Floats, longest: int) -> Ints:
    """The length at which each sorted list has the best expected overlap (Jaccard) with the true partners."""
    hits = np.cumsum(lists.padded(chances, 0), axis=1)
    expected = np.maximum(hits[:, -1:], 1)
    hits = hits[:, :longest]
    sizes: Ints = np.argmax(hits / (np.arange(1, hits.shape[1] + 1) + expected - hits), axis=1) + 1
    return sizes
