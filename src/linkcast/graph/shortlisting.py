"""Candidates together with their statistics, so that a source's evidence is gathered only once."""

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


def retrieve_and_describe(
    history: History, vectors: Vectors, reach: Reach, asked: Lists, popular: Ints, allowed: Allowed, width: int
) -> tuple[Lists, Floats, Floats]:
    """What `retrieve` gives, and what `describe` gives for that."""
    evidence = Evidence.allocate(history.graph, vectors, reach)
    chooser = Chooser.allocate(history, evidence, popular, allowed, width)
    starts, found = np.zeros(len(asked) + 1, np.int64), np.empty(len(asked) * width, np.int64)
    sources = np.zeros((len(asked), len(SOURCE_STATISTICS)), np.float32)
    pairs = np.zeros((len(found), len(PAIR_STATISTICS)), np.float32)
    _both(history.graph, vectors, reach, asked.src, asked.time, evidence, chooser, starts, found, sources, pairs)
    lists, pairs = Lists(asked.src, asked.time, starts, found[: starts[-1]]), pairs[: starts[-1]]
    return lists, np.log1p(sources, out=sources), np.log1p(pairs, out=pairs)


@kernel
def _both(
    graph: Graph,
    vectors: Vectors,
    reach: Reach,
    sources: Ints,
    times: Ints,
    evidence: Evidence,
    chooser: Chooser,
    starts: Ints,
    found: Ints,
    source_rows: Floats,
    pair_rows: Floats,
) -> None:
    for query in range(len(sources)):
        src, time, start = sources[query], times[query], starts[query]
        describe_source(graph, vectors, reach, src, time, evidence, source_rows[query])
        gather(graph, vectors, reach, src, time, evidence)
        stop = starts[query + 1] = start + choose(graph, vectors, reach, src, time, evidence, chooser, found[start:])
        describe_pairs(graph, vectors, reach, src, time, found[start:stop], evidence, pair_rows[start:stop])
