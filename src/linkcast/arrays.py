"""Array types and small array helpers that every layer uses."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]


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


def largest(values: Floats, count: int, priority: Ints | None = None) -> Ints:
    """The columns of each row's `count` largest values, largest first. Ties go by priority, or to the earlier."""
    count = min(count, values.shape[1])
    least = np.partition(values, -count, axis=1)[:, [-count]]
    rows, columns = np.nonzero(values >= least)
    order = np.lexsort((columns if priority is None else ~priority[columns], -values[rows, columns], rows))
    return columns[order[places_in_runs(run_starts(rows)) < count]].reshape(len(values), count)


def sample_in_order(count: int, most: int, rng: np.random.Generator) -> Ints:
    """Up to `most` of the positions below `count`, ascending."""
    return np.arange(count) if count <= most else np.sort(rng.choice(count, most, replace=False))
