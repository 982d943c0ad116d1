"""What the learned tables put beside, or after, the source's partners."""

from typing import NamedTuple

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.jit.decorators import helper, inlined
from linkcast.jit.score_table import get_or_insert
from linkcast.retrieval.past_partners import PAST_PARTNERS, partner_count
from linkcast.retrieval.protocol import Retriever, Search, SearchLimits
from linkcast.retrieval.tables import NEARBY, TableArrays
from linkcast.retrieval.vectors import Vectors

# Each table is read twice: from all the source's partners, and mostly from the latest.
_TABLE_NAMES = ("regression", "recent_regression", "nearby", "follows")
READINGS = tuple(name + suffix for name in _TABLE_NAMES for suffix in ("", "_latest"))
_COUNT = len(READINGS)
_RANKED = tuple(map(READINGS.index, ("regression", "recent_regression", "nearby", "follows_latest")))
_STATE, _UNREACHED, _REACHED, _PARTNER = _COUNT, 0, 1, 2

_REGRESSION_SEEDS, _SEEDS = 512, 48
_NOMINATED = 128  # By each ranking, at most
_BINS = 128


class Related(NamedTuple):
    """A row for each row of the tables. An array is several times as quick as a hash table here."""

    scores: Floats
    reached: Ints  # The rows with a score, after their number
    best: Floats  # In each reading, of the destinations that are no partner; then the share of partners with a row
    histogram: Ints

    @classmethod
    def allocate(cls, vectors: Vectors, limits: SearchLimits) -> "Related":
        rows = len(vectors.tables.nodes)
        scores, best = np.zeros((rows, _COUNT + 1), np.float32), np.zeros(_COUNT + 1, np.float32)
        return cls(scores, np.zeros(rows + 2, np.int32), best, np.zeros(_BINS + 1, np.int64))


@inlined
def row_of(tables: TableArrays, node: int) -> int:
    row: int = tables.rows[min(node, len(tables.rows) - 1)] + 0
    return row


@inlined
def _add_row(tables: TableArrays, table: int, row: int, weight: float, latest: float, related: Related) -> None:
    scores, reached, count = related.scores, related.reached, related.reached[0] + 0
    for entry in range(tables.starts[table, row], tables.starts[table, row + 1]):
        other = np.uint32(tables.entries[np.uint64(entry)])
        reached[np.uint64(count + 1)] = other
        count += scores[other, _STATE] == _UNREACHED
        scores[other, _STATE] = _REACHED
        scores[other, np.uint64(2 * table)] += np.float32(weight) * tables.weights[np.uint64(entry)]
        scores[other, np.uint64(2 * table + 1)] += np.float32(latest) * tables.weights[np.uint64(entry)]
    reached[0] = count


@helper
def _vote(search: Search, src: int, time: int) -> None:
    tables, related, votes, column = search.vectors.tables, search.memory.related, search.votes, search.columns
    scores, reached, best, partners = related.scores, related.reached, related.best, partner_count(search)
    for place in range(1, reached[0] + 1):
        for reading in range(scores.shape[1]):
            scores[reached[place], reading] = 0
    reached[0] = seeds = 0
    for seed in range(1, min(partners, _REGRESSION_SEEDS) + 1):
        row = row_of(tables, votes.keys[seed])
        if row >= 0:
            seeds += 1
            fresh, place = votes.values[seed, column.partner_freshness], votes.values[seed, column.partner_place]
            for table in range(len(tables.starts) if seeds <= _SEEDS else NEARBY):
                _add_row(tables, table, row, fresh if table < NEARBY else fresh * place**0.25, place, related)
    for seed in range(1, partners + 1):
        row = row_of(tables, votes.keys[seed])
        if row >= 0 and scores[row, _STATE] == _REACHED:
            scores[row, _STATE] = _PARTNER
    for reading in range(_COUNT):
        best[reading] = 1e-12
    for place in range(1, reached[0] + 1):
        if scores[reached[place], _STATE] == _REACHED:
            for reading in range(_COUNT):
                best[reading] = max(best[reading], scores[reached[place], reading])
    best[_COUNT] = seeds / max(min(partners, _REGRESSION_SEEDS), 1)
    for number in range(len(_RANKED)):
        _nominate(search, _RANKED[number], column.goes_with + number)


@helper
def _nominate(search: Search, reading: int, column: int) -> None:
    """Vote for about the best that are no partner yet. A histogram finds the bar without sorting."""
    related, nodes = search.memory.related, search.vectors.tables.nodes
    scores, reached, histogram = related.scores, related.reached, related.histogram
    scale = _BINS / related.best[reading]
    for level in range(_BINS + 1):
        histogram[level] = 0
    for place in range(1, reached[0] + 1):
        if scores[reached[place], _STATE] == _REACHED:
            histogram[int(max(scores[reached[place], reading], 0) * scale)] += 1
    bar, room = _BINS, _NOMINATED
    while bar and histogram[bar] <= room:
        bar, room = bar - 1, room - histogram[bar]
    for place in range(1, reached[0] + 1):
        score = scores[reached[place], reading]
        if score > 0 and int(score * scale) >= bar and scores[reached[place], _STATE] == _REACHED:
            room -= int(score * scale) == bar
            if room >= 0 or int(score * scale) > bar:
                search.votes.values[get_or_insert(search.votes, nodes[reached[place]] + 0), column] = score


RELATED = Retriever(
    "related",
    rankings=("goes_with", "goes_with_lately", "met_nearby", "follows"),
    working_columns=("goes_with", "goes_with_lately", "met_nearby", "follows"),
    vote=_vote,
    needs=(PAST_PARTNERS,),
    most_nodes=lambda limits: len(_RANKED) * _NOMINATED,
    allocate=Related.allocate,
)
