"""Retrieval: a short list of destinations for each source, taken in turn from each kind of evidence."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linkcast.arrays import Bools, Ints
from linkcast.graph.board import Board, clear, enter, find, heapify, pop
from linkcast.graph.evidence import gather, nominate_similar
from linkcast.graph.history import History
from linkcast.graph.kernels import helper, kernel
from linkcast.graph.lists import Lists, as_int64
from linkcast.graph.lookups import ALWAYS, NEVER, Graph, span
from linkcast.graph.segment import pair_key
from linkcast.graph.vectors import Vectors
from linkcast.graph.votes import RETRIEVING, SIMILAR_FEATURES, Evidence, Reach

ANY_PAIR, NEW_PAIRS, REPEATED_PAIRS = range(3)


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
        since = history.suggestible_since.copy()
        if among is not None:
            since[:] = NEVER
            since[among] = ALWAYS
        if excluding is not None:
            since[excluding] = NEVER
        return cls(since, pairs, among)

    def matrix(self, history: History, sources: Ints, time: int) -> Bools:
        """For each source and each node, whether the node may be suggested. For a few sources at a time."""
        allowed = np.tile(self.since < time, (len(sources), 1))
        allowed[np.arange(len(sources)), sources] &= history.loops_since < time
        if self.pairs != ANY_PAIR:
            rows, nodes = np.nonzero(allowed)
            allowed[rows, nodes] = (history.met(sources[rows], nodes, time).events > 0) == (
                self.pairs == REPEATED_PAIRS
            )
        return allowed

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
        return cls(as_int64(popular), allowed.since, history.loops_since, allowed.pairs, width, chosen, heaps, left)


def retrieve(
    history: History, vectors: Vectors, reach: Reach, asked: Lists, popular: Ints, allowed: Allowed, width: int
) -> Lists:
    """Up to `width` destinations for each source, the most promising first."""
    found = np.full((len(asked), width), -1, np.int64)
    evidence = Evidence.allocate(history.graph, vectors, reach)
    chooser = Chooser.allocate(history, evidence, popular, allowed, width)
    _retrieve(history.graph, vectors, reach, asked.src, asked.time, evidence, chooser, found)
    return Lists.from_matrix(asked.src, asked.time, found)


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


@kernel
def _retrieve(
    graph: Graph,
    vectors: Vectors,
    reach: Reach,
    sources: Ints,
    times: Ints,
    evidence: Evidence,
    chooser: Chooser,
    found: Ints,
) -> None:
    for query in range(len(sources)):
        gather(graph, vectors, reach, sources[query], times[query], evidence)
        choose(graph, vectors, reach, sources[query], times[query], evidence, chooser, found[query])
