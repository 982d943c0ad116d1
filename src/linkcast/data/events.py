"""Events as parallel columns of integers."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import xxhash

from linkcast.arrays import Arrays, Bools, Floats, Ints, in_pieces, sorted_with_ties

_ROWS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Events:
    src: Ints  # int32 node numbers
    dst: Ints
    time: Ints  # int64 ticks
    labels: Ints  # int32, one column or none; -1 where an event has no label
    features: Floats  # float32, one column for each edge feature

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Events":
        return Events(**{name: column[rows] for name, column in self.to_arrays().items()})

    def to_arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Events":
        return cls(**{field.name: arrays[field.name] for field in fields(cls)})

    @classmethod
    def joined(cls, parts: Sequence["Events"]) -> "Events":
        return cls(
            **{field.name: np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)}
        )

    def between(self, start: int, end: int) -> "Events":
        """The events of `[start, end)`. They must be in order."""
        return self[slice(*np.searchsorted(self.time, [start, end]))]

    def in_order(self, hashes: Ints, undirected: bool = False) -> "Events":
        """Sorted by time, then by the ids' hashes, so that neither row order nor node numbers leave a trace."""
        events = self
        if undirected:
            turn = hashes[self.src] > hashes[self.dst]
            events = replace(self, src=np.where(turn, self.dst, self.src), dst=np.where(turn, self.src, self.dst))

        def keys_of(rows: Ints) -> Sequence[Ints | Floats]:
            tied = events[rows]
            return *tied.labels.T, *tied.features.T, hashes[tied.dst], hashes[tied.src]

        return events[sorted_with_ties(events.time, keys_of)]

    def fingerprint(self, hashes: Ints) -> bytes:
        """Equal for two ordered batches of the same meetings, with the same labels and features."""
        digest = xxhash.xxh3_128(np.ascontiguousarray(self.time).data)
        for nodes in (*in_pieces(self.src, _ROWS_AT_ONCE), *in_pieces(self.dst, _ROWS_AT_ONCE)):
            digest.update(hashes[nodes].data)
        for column in (self.labels, self.features):
            digest.update(np.ascontiguousarray(column).reshape(-1).data)
        return digest.digest()
