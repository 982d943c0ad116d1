"""Large jobs for any model, in pieces and on all cores."""

from collections.abc import Callable

import numpy as np

from linkcast.arrays import Floats, Ints, in_pieces
from linkcast.graph.candidates import Allowed
from linkcast.graph.history import History
from linkcast.graph.lists import Lists
from linkcast.models.contract import Model, Ranking, Scores
from linkcast.parallel import in_parallel
from linkcast.progress import Advance

_PAIRS_AT_ONCE = 1 << 14
_MOMENTS_AT_ONCE = 2048


def top_lists(
    model: Model,
    history: History,
    sources: Ints,
    time: int,
    k: int | None,
    allowed: Allowed,
    advance: Advance = lambda _: None,
) -> Ranking:
    """`Model.top` for any number of sources, in bounded memory."""

    def rank(some: Ints) -> Ranking:
        ranking = model.top(history, some, time, k, allowed)
        advance(len(some))
        return ranking

    at_once = max(model.sources_at_once * 128 // max(k or 0, 128), 1)
    return Ranking.joined(list(in_parallel(rank, in_pieces(sources, at_once))))


def pair_scores(model: Model, history: History, lists: Lists, advance: Advance = lambda _: None) -> Scores:
    """Score any number of pairs in bounded memory."""

    def score(piece: Lists) -> Scores:
        scores = model.score(history, piece)
        advance(len(piece.dst))
        return scores

    return Scores.joined(list(in_parallel(score, lists.pieces(_PAIRS_AT_ONCE))))


def for_moments(
    answer: Callable[[History, Ints, Ints], Floats],
    history: History,
    nodes: Ints,
    times: Ints,
    advance: Advance = lambda _: None,
) -> Floats:
    """`Model.embed` or `Model.classify` for any number of (node, time), with bounded working memory."""

    def some(rows: Ints) -> Floats:
        values = answer(history, nodes[rows], times[rows])
        advance(len(rows))
        return values

    return np.concatenate(list(in_parallel(some, in_pieces(np.arange(len(nodes)), _MOMENTS_AT_ONCE))))
