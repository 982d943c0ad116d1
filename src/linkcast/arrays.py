"""Array types and small array helpers that every layer uses."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

_ROWS_AT_ONCE = 1 << 22


def run_starts(*columns: NDArray[Any]) -> Ints:
    """Where each run of equal rows begins, followed by the number of rows."""
    is_start = np.zeros(len(columns[0]) + 1, bool)
    is_start[[0, -1]] = True
    for column in columns:
        is_start[1:-1] |= column[1:] != column[:-1]
    return np.flatnonzero(is_start)


def runs_of(values: NDArray[Any]) -> list[Ints]:
    """The positions in each run of equal values."""
    return [np.arange(start, stop) for start, stop in pairwise(run_starts(values))]


def in_pieces(values: Ints, size: int) -> list[Ints]:
    """Consecutive pieces of at most `size` values; one empty piece if there are none."""
    return np.split(values, range(size, len(values), size))


def places_in_runs(starts: Ints) -> Ints:
    """The place of each row within its run, from 0."""
    return np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts))


def largest(values: Floats, count: int, priority: Callable[[Ints, Ints], Ints] | None = None) -> Ints:
    """The columns of each row's `count` largest values, largest first.

    Ties go by the priority of their rows and columns, or to the earlier.
    """
    count = min(count, values.shape[1])
    least = values.max(axis=1) if count == 1 else np.partition(values, -count, axis=1)[:, -count]
    rows, columns = np.divmod(np.flatnonzero(values >= least[:, None]), values.shape[1])
    order = np.lexsort((columns if priority is None else ~priority(rows, columns), -values[rows, columns], rows))
    return columns[order[places_in_runs(run_starts(rows)) < count]].reshape(len(values), count)


def inverse_of(order: Ints) -> Ints:
    """The order that puts sorted rows back."""
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def by_falling_count(counts: Ints) -> Ints:
    """A stable order. Sorting values with their places packed in is far quicker than a stable `argsort`."""
    packed = np.arange(len(counts)) - (counts << 32)
    packed.sort()
    return packed & 0xFFFFFFFF


def sorted_with_ties(values: Ints, keys_of: Callable[[Ints], Sequence[NDArray[Any]]]) -> Ints:
    """The order of `np.lexsort((*keys, values))`, with keys worked out only for the positions whose values tie."""
    is_sorted = (values[1:] >= values[:-1]).all()
    order = np.arange(len(values)) if is_sorted else np.argsort(values)
    values = values if is_sorted else values[order]
    for start, stop in pairwise([*np.unique(np.searchsorted(values, values[::_ROWS_AT_ONCE])), len(values)]):
        same = values[start + 1 : stop] == values[start : stop - 1]
        places = start + np.flatnonzero(np.append(same, False) | np.append(False, same))
        order[places] = order[places][np.lexsort((*keys_of(order[places]), values[places]))]
    return order


def sampled_by_hash(hashes: Ints, nodes: Ints, share: float, salt: int = 0) -> Ints | slice:
    """The positions that hold about `share` of the distinct nodes, and at least one of them."""
    if share >= 1:
        return slice(None)

    def draws(some: Ints) -> Ints:
        return ((hashes[some] ^ salt) * np.int64(0x2545F4914F6CDD1D) >> 32).astype(np.int32)

    drawn = np.concatenate([draws(some) for some in in_pieces(nodes, _ROWS_AT_ONCE)])
    return np.flatnonzero(drawn <= max(int((share - 0.5) * 2**32), int(drawn.min())))


def sample_in_order(count: int, most: int, rng: np.random.Generator) -> Ints:
    """Up to `most` of the positions below `count`, ascending."""
    return np.arange(count) if count <= most else np.sort(rng.choice(count, most, replace=False))


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    """As a mapped array is, so that one compiled kernel serves both."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view
