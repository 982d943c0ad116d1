"""Retrieval: a short list of destinations for each source, taken in turn from each kind of evidence."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linkcast.arrays import Bools, Ints
from linkcast.graph.board import Board, clear, enter, find, heapify, pop
from linkcast.graph.evidence import nominate_similar
from linkcast.graph.history import History
from linkcast.graph.kernels import helper
from linkcast.graph.lists import as_int64
from linkcast.graph.lookups import ALWAYS, NEVER, Graph, span
from linkcast.graph.segment import pair_key
from linkcast.graph.vectors import Vectors
from linkcast.graph.votes import RETRIEVING, SIMILAR_FEATURES, Evidence, Reach

ANY_PAIR, NEW_PAIRS, REPEATED_PAIRS = range(3)
_POPULAR_REPEATS = 2048


@dataclass(frozen=True)
class Allowed:
    """Which destinations may be suggested."""

    since: Ints  # For each node, the time after which it may be
    pairs: int = ANY_PAIR
    among: Ints | None = None  # The nodes that the user offers, if not all

    @classmethod
    def of(
        cls, history: History, pairs: int = ANY_PAIR, among: Ints | None = None, excluding: Ints | None = None
    ) -> "Allowed":
        since = history.suggestible_since
        since = since if among is None and excluding is None else since.copy()
        if among is not None:
            since[:] = NEVER
            since[among] = ALWAYS
        if excluding is not None:
            since[excluding] = NEVER
        return cls(since, pairs, among)

    def matrix(self, history: History, sources: Ints, time: int, nodes: Ints) -> Bools:
        """Whether each of the nodes may be suggested to each source. They are one row for all, or a row for each."""
        allowed = (self.since[nodes] < time) & ((nodes != sources[:, None]) | (history.loops_since < time))
        if self.pairs != ANY_PAIR:
            src, dst = (np.broadcast_to(ends, allowed.shape)[allowed] for ends in (sources[:, None], nodes))
            allowed[allowed] = (history.met(src, dst, time).events > 0) == (self.pairs == REPEATED_PAIRS)
        result: Bools = allowed
        return result

    def popular(self, history: History, time: int, period: int) -> Ints:
        if self.among is None:
            return history.popular(time, period)
        return history.by_popularity(self.among, time, period)


class Chooser(NamedTuple):
    """What may be chosen, and one thread's memory for choosing."""

    popular: Ints  # Rankings to draw on beside the votes
    since: Ints
    loops_since: int
    pairs: int
    width: int
    chosen: Board
    heaps: Ints
    left: Ints

    @classmethod
    def allocate(cls, history: History, evidence: Evidence, popular: Ints, allowed: Allowed, width: int) -> "Chooser":
        heaps, left = (
            np.empty((RETRIEVING, len(evidence.votes.keys)), np.int64),
            np.empty(RETRIEVING + len(popular), np.int64),
        )
        chosen = Board.allocate(width, 0)
        if allowed.pairs == REPEATED_PAIRS:  # Few of them are, so the whole ranking would be read for every source.
            popular = popular[:, :_POPULAR_REPEATS]
        return cls(as_int64(popular), allowed.since, history.loops_since, allowed.pairs, width, chosen, heaps, left)

    @classmethod
    def idle(cls) -> "Chooser":
        row, rows = np.empty(0, np.int64), np.empty((0, 0), np.int64)
        return cls(rows, row, NEVER, ANY_PAIR, 0, Board.allocate(0, 0), rows, row)


@helper
def choose(
    graph: Graph, vectors: Vectors, reach: Reach, src: int, time: int, evidence: Evidence, chooser: Chooser, found: Ints
) -> int:
    """Put candidates from gathered evidence into `found`, and return how many."""
    votes, popular, heaps, left = evidence.votes, chooser.popular, chooser.heaps, chooser.left
    if vectors.values.shape[1]:
        nominate_similar(vectors, reach, time, evidence)
    for kind in range(len(left)):
        left[kind] = heapify(votes, kind, heaps[kind]) if kind < RETRIEVING else popular.shape[1]
    for row in range(1, votes.size[0] if vectors.values.shape[1] else 0):
        votes.values[row, SIMILAR_FEATURES] = 0  # As it is when pairs are scored without retrieval

    clear(chooser.chosen)
    count, before_round = 0, -1
    while count > before_round:
        before_round = count
        for kind in range(len(left)):
            while left[kind] and count < chooser.width:
                if kind < RETRIEVING:
                    dst = votes.keys[pop(heaps[kind], left[kind])]
                else:
                    dst = popular[kind - RETRIEVING, popular.shape[1] - left[kind]]
                left[kind] -= 1
                if chooser.since[dst] >= time or (dst == src and chooser.loops_since >= time):
                    continue
                if find(chooser.chosen, dst):
                    continue
                if chooser.pairs != ANY_PAIR:
                    has_met = span(graph.segments, pair_key(src, dst, graph.undirected), time)[0] > 0
                    if has_met != (chooser.pairs == REPEATED_PAIRS):
                        continue
                enter(chooser.chosen, dst)
                found[count] = dst
                count += 1
                break
    return count
