"""Candidates, their statistics, or both from one search for evidence. One kernel serves all, so it compiles once."""

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.graph.candidates import Allowed, Chooser, choose
from linkcast.graph.evidence import gather
from linkcast.graph.history import History
from linkcast.graph.kernels import kernel
from linkcast.graph.lists import Lists
from linkcast.graph.lookups import Graph
from linkcast.graph.statistics import PAIR_STATISTICS, SOURCE_STATISTICS, describe_pairs, describe_source
from linkcast.graph.vectors import Vectors
from linkcast.graph.votes import Evidence, Reach


def retrieve(
    history: History, vectors: Vectors, reach: Reach, asked: Lists, popular: Ints, allowed: Allowed, width: int
) -> Lists:
    """Up to `width` destinations for each source, the most promising first."""
    return _survey(history, vectors, reach, asked, (popular, allowed, width), describes=False)[0]


def describe(history: History, vectors: Vectors, reach: Reach, lists: Lists) -> tuple[Floats, Floats]:
    """A row of `SOURCE_STATISTICS` for each list and of `PAIR_STATISTICS` for each destination, on a log scale."""
    return _survey(history, vectors, reach, lists, None, describes=True)[1:]


def retrieve_and_describe(
    history: History, vectors: Vectors, reach: Reach, asked: Lists, popular: Ints, allowed: Allowed, width: int
) -> tuple[Lists, Floats, Floats]:
    return _survey(history, vectors, reach, asked, (popular, allowed, width), describes=True)


def _survey(
    history: History,
    vectors: Vectors,
    reach: Reach,
    lists: Lists,
    choice: tuple[Ints, Allowed, int] | None,
    describes: bool,
) -> tuple[Lists, Floats, Floats]:
    evidence = Evidence.allocate(history.graph, vectors, reach)
    chooser = Chooser.allocate(history, evidence, *choice) if choice else Chooser.idle()
    starts = np.zeros(len(lists) + 1, np.int64) if choice else lists.starts
    dst = np.empty(len(lists) * chooser.width, np.int64) if choice else lists.dst
    sources = np.zeros((len(lists) * describes, len(SOURCE_STATISTICS)), np.float32)
    pairs = np.zeros((len(dst) * describes, len(PAIR_STATISTICS)), np.float32)
    _for_each(history.graph, vectors, reach, lists.src, lists.time, evidence, chooser, starts, dst, sources, pairs)
    lists, pairs = Lists(lists.src, lists.time, starts, dst[: starts[-1]]), pairs[: starts[-1]]
    return lists, np.log1p(sources, out=sources), np.log1p(pairs, out=pairs)


@kernel
def _for_each(
    graph: Graph,
    vectors: Vectors,
    reach: Reach,
    sources: Ints,
    times: Ints,
    evidence: Evidence,
    chooser: Chooser,
    starts: Ints,
    dst: Ints,
    source_rows: Floats,
    pair_rows: Floats,
) -> None:
    for query in range(len(sources)):
        src, time, start = sources[query], times[query], starts[query]
        if len(source_rows):
            describe_source(graph, vectors, reach, src, time, evidence, source_rows[query])
        if chooser.width or start < starts[query + 1]:
            gather(graph, vectors, reach, src, time, evidence)
        if chooser.width:
            starts[query + 1] = start + choose(graph, vectors, reach, src, time, evidence, chooser, dst[start:])
        if len(source_rows):
            stop = starts[query + 1]
            describe_pairs(graph, vectors, reach, src, time, dst[start:stop], evidence, pair_rows[start:stop])
