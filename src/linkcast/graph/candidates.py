"""Retrieval: a short list of destinations for each source, taken in turn from each kind of evidence."""

from dataclasses import dataclass

import numpy as np

from linkcast.arrays import Bools, Ints
from linkcast.graph.board import Board, clear, enter, find, heapify, pop
from linkcast.graph.evidence import gather, nominate_similar
from linkcast.graph.history import History
from linkcast.graph.kernels import kernel
from linkcast.graph.lists import Lists, as_int64
from linkcast.graph.lookups import ALWAYS, NEVER, Graph, span
from linkcast.graph.segment import pair_key
from linkcast.graph.vectors import Vectors
from linkcast.graph.votes import RETRIEVING, Evidence, Reach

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


def retrieve(
    history: History, vectors: Vectors, reach: Reach, asked: Lists, popular: Ints, allowed: Allowed, width: int
) -> Lists:
    """Up to `width` destinations for each source, the most promising first. `popular` holds rankings to draw on too."""
    found = np.full((len(asked), width), -1, np.int64)
    evidence = Evidence.allocate(history.graph, vectors, reach)
    heaps = np.empty((RETRIEVING, len(evidence.votes.keys)), np.int64)
    left = np.empty(RETRIEVING + len(popular), np.int64)
    _retrieve(
        history.graph, vectors, reach, asked.src, asked.time, as_int64(popular), allowed.since, history.loops_since,
        allowed.pairs, evidence, Board.allocate(width, 0), heaps, left, found,
    )  # fmt: skip
    return Lists.from_matrix(asked.src, asked.time, found)


@kernel
def _retrieve(
    graph: Graph,
    vectors: Vectors,
    reach: Reach,
    sources: Ints,
    times: Ints,
    popular: Ints,
    since: Ints,
    loops_since: int,
    pairs: int,
    evidence: Evidence,
    chosen: Board,
    heaps: Ints,
    left: Ints,
    found: Ints,
) -> None:
    for query in range(len(sources)):
        src, time = sources[query], times[query]
        gather(graph, vectors, reach, src, time, evidence)
        if vectors.values.shape[1]:
            nominate_similar(vectors, reach, time, evidence)
        for kind in range(len(left)):
            left[kind] = heapify(evidence.votes, kind, heaps[kind]) if kind < RETRIEVING else popular.shape[1]

        clear(chosen)
        count, before_round = 0, -1
        while count > before_round:
            before_round = count
            for kind in range(len(left)):
                while left[kind] and count < found.shape[1]:
                    if kind < RETRIEVING:
                        dst = evidence.votes.keys[pop(heaps[kind], left[kind])]
                    else:
                        dst = popular[kind - RETRIEVING, popular.shape[1] - left[kind]]
                    left[kind] -= 1
                    if since[dst] >= time or (dst == src and loops_since >= time) or find(chosen, dst):
                        continue
                    if pairs != ANY_PAIR:
                        has_met = span(graph.segments, pair_key(src, dst, graph.undirected), time)[0] > 0
                        if has_met != (pairs == REPEATED_PAIRS):
                            continue
                    enter(chosen, dst)
                    found[query, count] = dst
                    count += 1
                    break
