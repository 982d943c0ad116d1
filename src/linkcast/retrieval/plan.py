"""A plan of retrieval, which weights store so that later retrievers and limits never change their answers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linkcast.arrays import Arrays, Ints
from linkcast.errors import require_known
from linkcast.index.history import History
from linkcast.index.lists import Lists, as_int64
from linkcast.jit.decorators import kernel
from linkcast.jit.references import by_reference
from linkcast.jit.score_table import ScoreTable
from linkcast.retrieval.allowed import REPEATED_PAIRS, Allowed
from linkcast.retrieval.merge import Merge, choose
from linkcast.retrieval.past_partners import PAST_PARTNERS
from linkcast.retrieval.protocol import Retriever, Search, SearchLimits
from linkcast.retrieval.related import RELATED
from linkcast.retrieval.retrievers import COLUMNS, RETRIEVERS, gather_votes, new_search
from linkcast.retrieval.vectors import Vectors

RANKINGS = {name: retriever for retriever in RETRIEVERS for name in retriever.rankings}

_UNLEARNED = tuple(name for name, retriever in RANKINGS.items() if retriever is not RELATED)
_SHARED_REPEATS = 2048  # Few nodes of a shared ranking are a source's partners, so it would be read to its end.


class Wanted(NamedTuple):
    """Up to `width` allowed destinations for each source."""

    shared: Ints  # From `RetrievalPlan.shared_rankings`
    allowed: Allowed
    width: int
    own: Ints = np.empty((0, 0, 0), np.int64)  # As in `Merge`


@dataclass(frozen=True)
class RetrievalPlan:
    limits: SearchLimits
    rankings: tuple[str, ...] = _UNLEARNED  # In their turns, though shared ones always come last

    def to_arrays(self, prefix: str) -> Arrays:
        arrays = {"limit_names": self.limits._fields, "limits": self.limits, "rankings": self.rankings}
        return {f"{prefix}.{name}": np.array(values) for name, values in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> "RetrievalPlan":
        names, limits, rankings = (
            arrays[f"{prefix}.{name}"].tolist() for name in ("limit_names", "limits", "rankings")
        )
        require_known("search limit", names, SearchLimits._fields)
        require_known("ranking", rankings, RANKINGS)
        return cls(SearchLimits(**dict(zip(names, limits, strict=True))), tuple(rankings))

    @property
    def retrievers(self) -> list[Retriever]:
        return list(dict.fromkeys(RANKINGS[name] for name in self.rankings))

    def shared_rankings(self, history: History, allowed: Allowed, time: int, period: int) -> Ints:
        """A row for each ranking that is the same for all sources. `period` is what "lately" means."""
        parts = [
            _rows_among(retriever.rank(history, allowed, time, period), retriever.rankings, self.rankings)
            for retriever in self.retrievers
            if retriever.rank
        ]
        return parts[0] if len(parts) == 1 else np.vstack(parts or [np.empty((0, 0), np.int64)])

    def merge(self, history: History, search: Search, wanted: Wanted) -> Merge:
        shared, allowed, width, own = wanted
        columns = np.array([getattr(COLUMNS, name) for name in self.rankings if RANKINGS[name].vote], np.int64)
        return Merge(
            columns,
            as_int64(own),
            as_int64(shared[:, :_SHARED_REPEATS] if allowed.pairs == REPEATED_PAIRS else shared),
            allowed.since,
            history.loops_since,
            allowed.pairs,
            width,
            ScoreTable.allocate(width, 0),
            np.empty((len(columns), len(search.votes.keys)), np.int64),
            np.empty(len(columns) + own.shape[1] + len(shared), np.int64),
        )

    def retrieve(self, history: History, vectors: Vectors, asked: Lists, wanted: Wanted) -> Lists:
        """Each source's candidates, the most promising first."""
        search = new_search(history, vectors, self.limits, self.retrievers)
        starts, dst = np.zeros(len(asked) + 1, np.int64), np.empty(len(asked) * wanted.width, np.int64)
        _retrieve(search, self.merge(history, search, wanted), asked.src, asked.time, starts, dst)
        return Lists(asked.src, asked.time, starts, dst[: starts[-1]])


def partners_and(history: History, asked: Lists, wanted: Wanted, depth: int) -> Lists:
    """The plainest candidates: the partners in each source's last `depth` events, and the shared rankings."""
    return RetrievalPlan(SearchLimits(0, depth), PAST_PARTNERS.rankings).retrieve(
        history, Vectors.none(len(history.nodes)), asked, wanted
    )


def _rows_among(rows: Ints, names: tuple[str, ...], wanted: tuple[str, ...]) -> Ints:
    """A ranking is as long as the list of nodes, so it is copied only if some must go."""
    kept = [name in wanted for name in names]
    return rows if all(kept) else rows[kept]


@kernel
def _retrieve(whole: Search, merge: Merge, sources: Ints, times: Ints, starts: Ints, dst: Ints) -> None:
    search = by_reference(whole)
    for query in range(len(sources)):
        gather_votes(search, sources[query], times[query])
        found = dst[starts[query] :]
        starts[query + 1] = starts[query] + choose(search, merge, query, sources[query], times[query], found)
