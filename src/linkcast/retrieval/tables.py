"""Sparse tables from destinations to destinations, learned from the whole log."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linkcast.arrays import Arrays, Bools, Floats, Ints, read_only

# What a destination predicts in a regression on a source's other partners; the same for what sources have met lately;
# what is met near it; and what is met after it.
TABLES = REGRESSION, RECENT_REGRESSION, NEARBY, FOLLOWS = range(4)


class TableArrays(NamedTuple):
    """`Tables` as kernels see them."""

    rows: Ints  # Of each node, or -1. Later nodes have none.
    nodes: Ints
    starts: Ints
    entries: Ints
    weights: Floats
    audiences: Floats


@dataclass(frozen=True, eq=False)
class Tables:
    """All have the same rows, the busiest first. Table `t`'s row `r` is `entries[starts[t, r] : starts[t, r + 1]]`."""

    nodes: Ints  # int32, or -1 for a forgotten one
    starts: Ints
    entries: Ints  # int32 rows
    weights: Floats
    audiences: Floats  # For each row: its sources, recent ones counting more; and the share of them that came back

    @classmethod
    def none(cls) -> "Tables":
        rows, starts = np.empty(0, np.int32), np.zeros((len(TABLES), 1), np.int64)
        return cls(rows, starts, rows, np.empty(0, np.float32), np.empty((0, 2), np.float32))

    def to_arrays(self) -> Arrays:
        return {f"tables.{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Tables":
        return (
            cls(*(arrays[f"tables.{field.name}"] for field in fields(cls))) if "tables.nodes" in arrays else cls.none()
        )

    @cached_property
    def arrays(self) -> TableArrays:
        return TableArrays(*map(read_only, (rows_of(self.nodes), *self.to_arrays().values())))

    def weight(self, table: int, node: int, other: int) -> float:
        """Of `other` in the row of `node`."""
        row = self.arrays.rows[node] if node < len(self.arrays.rows) else -1
        held = slice(*self.starts[table, row : row + 2]) if row >= 0 else slice(0)
        return float(self.weights[held][self.nodes[self.entries[held]] == other].sum())

    def without(self, gone: Bools) -> "Tables":
        """With empty rows for some nodes, and no entry for them in any other."""
        is_gone = np.append(gone, False)[self.nodes]
        owners = np.repeat(np.tile(np.arange(len(self.nodes)), len(TABLES)), np.diff(self.starts).ravel())
        is_kept = ~(is_gone[owners] | is_gone[self.entries])
        return replace(
            self,
            nodes=np.where(is_gone, -1, self.nodes),
            starts=np.append(0, np.cumsum(is_kept))[self.starts],
            entries=self.entries[is_kept],
            weights=self.weights[is_kept],
            audiences=np.where(is_gone[:, None], 0, self.audiences),
        )


def rows_of(nodes: Ints) -> Ints:
    """From node numbers to places in `nodes`, or -1. The last is always -1, so later nodes can be clipped to it."""
    rows = np.full(int(nodes.max(initial=-1)) + 2, -1, np.int32)
    rows[nodes[nodes >= 0]] = np.flatnonzero(nodes >= 0)
    return rows
