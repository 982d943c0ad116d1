"""Learning the tables in closed form: a ridge regression among the busiest destinations, and counts for all."""

from collections.abc import Collection

import numpy as np
import torch
from scipy import sparse

from linkcast.arrays import Floats, Ints, by_falling_count, inverse_of
from linkcast.jit.decorators import kernel
from linkcast.jit.heap import heapify, pop
from linkcast.jit.score_table import ScoreTable, clear, get_or_insert
from linkcast.models.hybrid.sequences import Sequences
from linkcast.nn.devices import single_threaded
from linkcast.retrieval import evidence
from linkcast.retrieval.tables import FOLLOWS, NEARBY, RECENT_REGRESSION, REGRESSION, TABLES, Tables

_MOST_REGRESSED = 4096  # The regression takes the cube of this in time.
_REGRESSED_FOR_ROOT_OF_PAIRS = 12  # So a small log's takes no longer than the rest of its fit.
_RIDGE = 15  # In mean audiences
_REGRESSION_ENTRIES, _RECENT_ENTRIES, _ENTRIES = 288, 96, 64  # In a row
_RECENT_POWER = 8  # The recent regression's targets fade so many times as fast.
_REACH = 20  # Places of a sequence that count as near
_MOST_OCCURRENCES = 2048  # The latest of each destination
_PRIOR_OCCURRENCES = 3.0

Rows = tuple[Ints, Ints, Floats]  # A table's row lengths, entries and weights


def fit_tables(past: Sequences, half_life: float, parts: Collection[str]) -> Tables:
    """The tables that serve none of the `parts` stay empty."""
    if not len(past.tokens):
        return Tables.none()
    freshness = 0.5 ** ((past.times.max() - past.times) / half_life) + 1e-6
    pairs, lasts, repeats = np.unique((past.owners << 32 | past.tokens)[::-1], return_index=True, return_counts=True)
    owners, tokens, weights = pairs >> 32, pairs & 0xFFFFFFFF, freshness[::-1][lasts]
    sources, audiences, returning = (np.bincount(tokens, one, len(past.nodes)) for one in (None, weights, repeats > 1))
    order = by_falling_count(np.ceil(16 * audiences).astype(np.int64) * (sources > 1))
    count, rows = int((sources > 1).sum()), inverse_of(order)
    kept, empty = order[:count], (np.zeros(count, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))

    tables: list[Rows] = [empty] * len(TABLES)
    in_rows = rows[past.tokens]
    around = in_rows, np.lexsort((-past.times, in_rows)), count, freshness
    if count and evidence.GOES_WITH in parts:
        busiest = min(count, _MOST_REGRESSED, int(_REGRESSED_FOR_ROOT_OF_PAIRS * len(pairs) ** 0.5))
        is_busy = rows[tokens] < busiest
        cells = weights[is_busy].astype(np.float32), (owners[is_busy], rows[tokens[is_busy]])
        tables[REGRESSION], tables[RECENT_REGRESSION] = _regressions(
            sparse.csr_array(cells, (len(past.starts), busiest)), count
        )
        tables[NEARBY] = _counted(past, *around, False)
    if count and evidence.FOLLOWS in parts:
        tables[FOLLOWS] = _counted(past, *around, True)
    lengths, entries, values = (np.concatenate(column) for column in zip(*tables, strict=True))
    starts = np.append(0, np.cumsum(lengths))[np.array(TABLES)[:, None] * count + np.arange(count + 1)]
    facts = np.column_stack([audiences[kept], returning[kept] / (sources[kept] + 2)]).astype(np.float32)
    return Tables(past.nodes[kept].astype(np.int32), starts, entries.astype(np.int32), values, facts)


@single_threaded()
def _regressions(met: sparse.csr_array, rows: int) -> tuple[Rows, Rows]:
    """EASE (Steck, 2019), in which no destination predicts itself; and the same with recent meetings as the targets."""
    turned, lately = met.T.tocsr(), met.power(_RECENT_POWER)
    lately.data[lately.data < 0.01] = 0
    lately.eliminate_zeros()
    gram = torch.from_numpy((turned @ met).toarray())
    gram.diagonal().add_(_RIDGE * gram.diagonal().mean() + 1e-6)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram)).mT.contiguous()  # It is symmetric.
    recent = inverse @ torch.from_numpy((turned @ lately).toarray())
    recent.addcmul_(inverse, recent.diagonal() / inverse.diagonal(), value=-1)
    weights = inverse.div_(-inverse.diagonal().clone())
    return _largest(weights, _REGRESSION_ENTRIES, rows), _largest(recent, _RECENT_ENTRIES, rows)


def _largest(weights: torch.Tensor, count: int, rows: int) -> Rows:
    """Of either sign. Rows beyond those of `weights` are empty."""
    sizes, entries = weights.fill_diagonal_(0).abs().topk(min(count, len(weights)), sorted=False)
    values, is_kept = weights.gather(1, entries).numpy(), sizes.numpy() > 1e-6
    return np.pad(is_kept.sum(axis=1), (0, rows - len(values))), entries.numpy()[is_kept], values[is_kept]


def _counted(past: Sequences, tokens: Ints, by_row: Ints, rows: int, freshness: Floats, is_ordered: bool) -> Rows:
    """How often one destination came soon after another, or near it, over the root of both their totals."""
    occasion_starts, occasions = past.occasions()
    places = np.arange(len(tokens))
    low = occasion_starts[occasions + 1] if is_ordered else np.maximum(places - _REACH, past.starts[past.owners])
    high = np.minimum((low if is_ordered else places + 1) + _REACH, past.starts[past.owners + 1])
    starts = np.searchsorted(tokens[by_row], np.arange(rows + 1))
    scales = (np.bincount(tokens, freshness) + _PRIOR_OCCURRENCES) ** -0.5
    steps = np.arange(2 * _REACH + 1)
    decays = steps.clip(1) ** -0.75 if is_ordered else 0.97**steps
    room = np.minimum(np.diff(starts) * 4, _ENTRIES)
    lengths, entries, weights = (
        np.zeros(rows, np.int64),
        np.empty(room.sum(), np.int32),
        np.empty(room.sum(), np.float32),
    )
    table = ScoreTable.allocate(min(rows, 2 * (_REACH + 1) * _MOST_OCCURRENCES), 1)
    around = tokens, occasions, low, high, freshness, decays, scales
    _count(by_row, starts, room, around, table, np.empty(len(table.keys), np.int64), lengths, entries, weights)
    return lengths, entries[: lengths.sum()], weights[: lengths.sum()]


@kernel
def _count(
    by_row: Ints,
    starts: Ints,
    room: Ints,
    around: tuple[Ints, Ints, Ints, Ints, Floats, Floats, Floats],
    table: ScoreTable,
    heap: Ints,
    lengths: Ints,
    entries: Ints,
    weights: Floats,
) -> None:
    (tokens, occasions, low, high, freshness, decays, scales), filled = around, 0
    for row in range(len(lengths)):
        clear(table)
        for place in by_row[starts[row] : min(starts[row + 1], starts[row] + _MOST_OCCURRENCES)]:
            for other in range(low[place], high[place]):
                if tokens[other] < len(lengths) and tokens[other] != row:
                    weight = freshness[place] * decays[abs(occasions[other] - occasions[place])]
                    table.values[get_or_insert(table, tokens[other]), 0] += weight * scales[tokens[other]]
        waiting = heapify(table, 0, heap)
        lengths[row] = min(waiting, room[row])
        for taken in range(lengths[row]):
            best = pop(heap, waiting - taken)
            entries[filled], weights[filled] = table.keys[best], table.values[best, 0] * scales[row]
            filled += 1
