"""The one merge: candidates are taken from each ranking in turn, until there are enough."""

from typing import NamedTuple

import numpy as np

from linkcast.arrays import Ints
from linkcast.index.lookups import NEVER, span
from linkcast.index.segment import pair_key
from linkcast.jit.decorators import helper
from linkcast.jit.heap import heapify, pop
from linkcast.jit.score_table import ScoreTable, clear, find, get_or_insert
from linkcast.retrieval.allowed import ANY_PAIR, REPEATED_PAIRS
from linkcast.retrieval.protocol import Search


class Merge(NamedTuple):
    """What to merge, what may be chosen, and one thread's memory for it."""

    columns: Ints  # Of the votes that rank
    own: Ints  # Source, ranking, place: nominated outside the search. Any may be -1.
    shared: Ints  # Rankings that are the same for all sources
    since: Ints  # As in `Allowed`
    loops_since: int
    pairs: int
    width: int
    chosen: ScoreTable
    heaps: Ints
    left: Ints  # In each ranking

    @classmethod
    def idle(cls) -> "Merge":
        row, rows = np.empty(0, np.int64), np.empty((0, 0), np.int64)
        return cls(
            row, np.empty((0, 0, 0), np.int64), rows, row, NEVER, ANY_PAIR, 0, ScoreTable.allocate(0, 0), rows, row
        )


@helper
def choose(search: Search, merge: Merge, query: int, src: int, time: int, found: Ints) -> int:
    """Put candidates from the gathered votes into `found`, and return how many."""
    graph, votes, shared, heaps, left = search.graph, search.votes, merge.shared, merge.heaps, merge.left
    own, first_shared = merge.own, len(heaps) + merge.own.shape[1]
    for ranking in range(len(left)):
        if ranking < len(heaps):
            left[ranking] = heapify(votes, merge.columns[ranking], heaps[ranking])
        else:
            left[ranking] = own.shape[2] if ranking < first_shared else shared.shape[1]

    clear(merge.chosen)
    count, before_round = 0, -1
    while count > before_round:
        before_round = count
        for ranking in range(len(left)):
            while left[ranking] and count < merge.width:
                if ranking < len(heaps):
                    dst = votes.keys[pop(heaps[ranking], left[ranking])]
                elif ranking < first_shared:
                    dst = own[query, ranking - len(heaps), own.shape[2] - left[ranking]]
                else:
                    dst = shared[ranking - first_shared, shared.shape[1] - left[ranking]]
                left[ranking] -= 1
                if dst < 0:
                    continue
                if merge.since[dst] >= time or (dst == src and merge.loops_since >= time) or find(merge.chosen, dst):
                    continue
                if merge.pairs != ANY_PAIR:
                    has_met = span(graph.segments, pair_key(src, dst, graph.undirected), time)[0] > 0
                    if has_met != (merge.pairs == REPEATED_PAIRS):
                        continue
                get_or_insert(merge.chosen, dst)
                found[count] = dst
                count += 1
                break
    return count
