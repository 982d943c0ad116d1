"""Rows of inputs for sources and their destinations, from one search for each source."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.features.blocks import PAIR_BLOCKS, SOURCE_BLOCKS, Layout
from linkcast.features.protocol import Block
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.jit.decorators import kernel, spliced
from linkcast.jit.references import by_reference
from linkcast.retrieval.merge import Merge, choose
from linkcast.retrieval.plan import RetrievalPlan, Wanted
from linkcast.retrieval.protocol import Search
from linkcast.retrieval.retrievers import gather_votes, new_search
from linkcast.retrieval.vectors import Vectors


class Described(NamedTuple):
    lists: Lists
    sources: Floats  # A row for each list
    pairs: Floats  # A row for each destination


@dataclass(frozen=True)
class Describer:
    """The inputs that some networks read, and the search behind them."""

    plan: RetrievalPlan
    source: Layout
    pair: Layout

    @cached_property
    def _offsets(self) -> tuple[Ints, Ints]:
        return self.source.offsets_of(SOURCE_BLOCKS), self.pair.offsets_of(PAIR_BLOCKS)

    def describe(self, history: History, vectors: Vectors, lists: Lists, wanted: Wanted | None = None) -> Described:
        """The lists' own destinations; or with `wanted`, the candidates that the same search finds."""
        retrievers = [*self.pair.retrievers, *(self.plan.retrievers if wanted else ())]
        search = new_search(history, vectors, self.plan.limits, retrievers)
        merge = self.plan.merge(history, search, wanted) if wanted else Merge.idle()
        starts = np.zeros(len(lists) + 1, np.int64) if wanted else lists.starts
        dst = np.empty(len(lists) * merge.width, np.int64) if wanted else lists.dst
        sources = np.zeros((len(lists), len(self.source.inputs)), np.float32)
        pairs = np.zeros((len(dst), len(self.pair.inputs)), np.float32)
        _describe(search, merge, lists.src, lists.time, starts, dst, *self._offsets, sources, pairs)
        lists, pairs = Lists(lists.src, lists.time, starts, dst[: starts[-1]]), pairs[: starts[-1]]
        for layout, rows in ((self.source, sources), (self.pair, pairs)):
            np.log1p(rows, out=rows)
            for block, columns in layout.slices():
                if block.compute and len(rows):
                    rows[:, columns] = block.compute(history, lists)
        return Described(lists, sources, pairs)


def _chained(blocks: tuple[Block, ...]) -> Callable[[Search, int, int, Ints, Ints, Floats], None]:
    """One compiled function in which each block with an offset writes its slice. Kernels cannot loop over them."""
    if not blocks:
        return spliced(lambda search, src, time, destinations, offsets, rows: None)
    earlier, write, number, width = _chained(blocks[:-1]), blocks[-1].write, len(blocks) - 1, len(blocks[-1].inputs)
    assert write

    @spliced
    def write_in_turn(search: Search, src: int, time: int, destinations: Ints, offsets: Ints, rows: Floats) -> None:
        earlier(search, src, time, destinations, offsets, rows)
        if offsets[number] >= 0:
            write(search, src, time, destinations, rows[:, offsets[number] : offsets[number] + width])

    return write_in_turn


_write_source, _write_pairs = _chained(SOURCE_BLOCKS), _chained(PAIR_BLOCKS)


@kernel
def _describe(
    whole: Search,
    merge: Merge,
    sources: Ints,
    times: Ints,
    starts: Ints,
    dst: Ints,
    source_offsets: Ints,
    pair_offsets: Ints,
    source_rows: Floats,
    pair_rows: Floats,
) -> None:
    search = by_reference(whole)
    for query in range(len(sources)):
        src, time, start = sources[query], times[query], starts[query]
        _write_source(search, src, time, dst[start:start], source_offsets, source_rows[query : query + 1])
        if merge.width or start < starts[query + 1]:
            gather_votes(search, src, time)
            if merge.width:
                starts[query + 1] = start + choose(search, merge, query, src, time, dst[start:])
            stop = starts[query + 1]
            _write_pairs(search, src, time, dst[start:stop], pair_offsets, pair_rows[start:stop])
