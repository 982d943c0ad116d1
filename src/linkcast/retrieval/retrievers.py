"""The table of retrievers, and the search that runs them."""

from collections import namedtuple
from collections.abc import Callable, Iterable

import numpy as np

from linkcast.index.history import History
from linkcast.index.lookups import EventBuffer
from linkcast.jit.decorators import helper, spliced
from linkcast.jit.lanes import LANES, larger, load, store
from linkcast.jit.score_table import ScoreTable, clear
from linkcast.retrieval.demonstrations import DEMONSTRATIONS
from linkcast.retrieval.past_partners import PAST_PARTNERS
from linkcast.retrieval.peer_partners import PEER_PARTNERS
from linkcast.retrieval.popular import POPULAR
from linkcast.retrieval.protocol import Retriever, Search, SearchLimits
from linkcast.retrieval.related import RELATED
from linkcast.retrieval.shared_partners import SHARED_PARTNERS
from linkcast.retrieval.similar_nodes import SIMILAR_DESTINATIONS, SIMILAR_SOURCES
from linkcast.retrieval.vectors import Vectors

# In the order in which they run: each comes after those that it needs.
RETRIEVERS = (
    PAST_PARTNERS,
    SHARED_PARTNERS,
    PEER_PARTNERS,
    DEMONSTRATIONS,
    SIMILAR_SOURCES,
    SIMILAR_DESTINATIONS,
    RELATED,
    POPULAR,
)

VOTES = tuple(name for retriever in RETRIEVERS for name in retriever.votes)  # They lie side by side, from column 1.
_NAMES = ("last_ballot", *VOTES, *(name for retriever in RETRIEVERS for name in retriever.working_columns))
Columns = namedtuple("Columns", _NAMES)  # type: ignore[misc]
Memory = namedtuple("Memory", [retriever.name for retriever in RETRIEVERS])  # type: ignore[misc]
COLUMNS = Columns(*range(len(_NAMES)))
_UNUSED = {retriever: retriever.allocate(Vectors.none(), SearchLimits(0, 0)) for retriever in RETRIEVERS}  # Memory


def new_search(history: History, vectors: Vectors, limits: SearchLimits, wanted: Iterable[Retriever]) -> Search:
    """Room for one thread to run the wanted retrievers, and those that they need."""
    running = set(wanted)
    for retriever in reversed(RETRIEVERS):
        running.update(retriever.needs if retriever in running else ())
    rows = min(max(sum(retriever.most_nodes(limits) for retriever in running), limits.depth), len(history.nodes))
    return Search(
        history.graph,
        vectors,
        limits,
        ScoreTable.allocate(rows, len(COLUMNS)),
        COLUMNS,
        Memory(*(one.allocate(vectors, limits) if one in running else _UNUSED[one] for one in RETRIEVERS)),
        np.array([retriever in running for retriever in RETRIEVERS], np.int64),
        np.zeros(1, np.int64),
        np.zeros(len(COLUMNS), np.float32),
        np.empty(rows + 1, np.int64),
        EventBuffer.allocate(history.graph, max(limits[1:])),
    )


def _chained(retrievers: tuple[Retriever, ...]) -> Callable[[Search, int, int], None]:
    """One compiled function that lets each of them vote in turn, as kernels cannot loop over functions."""
    if not retrievers:
        return spliced(lambda search, src, time: None)
    earlier, vote, number = _chained(retrievers[:-1]), retrievers[-1].vote, len(retrievers) - 1
    if vote is None:
        return earlier

    @spliced
    def vote_in_turn(search: Search, src: int, time: int) -> None:
        earlier(search, src, time)
        if search.runs[number]:
            vote(search, src, time)

    return vote_in_turn


_vote_in_turn = _chained(RETRIEVERS)


@helper
def gather_votes(search: Search, src: int, time: int) -> None:
    """Once for each (source, time), for all its candidates."""
    votes = search.votes
    clear(votes)
    search.ballots[0] = 0
    _vote_in_turn(search, src, time)
    for start in range(0, votes.values.shape[1], LANES):
        column = min(start, votes.values.shape[1] - LANES)  # The last two stretches may overlap.
        best = load(votes.values, 0, column)
        for row in range(1, votes.size[0]):
            best = larger(best, load(votes.values, row, column))
        store(search.best_votes[None], 0, column, best)
