"""Users' ids and the integers that stand for them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from linkcast.arrays import Arrays, Bools, Ints
from linkcast.data.text_arrays import text_from_arrays, text_to_arrays
from linkcast.errors import require_choice

SOURCE, DESTINATION = 0, 1
SIDES = ("src", "dst")


def side_named(name: str) -> int:
    require_choice("side", name, SIDES)
    return SIDES.index(name)


def stable_hashes(text: pa.Array) -> Ints:
    """The same 64 bits for the same text on every machine. Ties and random draws use these, never a node's number."""
    return pd.util.hash_array(text.to_numpy(zero_copy_only=False), categorize=False).view(np.int64)


@dataclass(frozen=True)
class Nodes:
    """Ids in order of their numbers. A node keeps its number for good; new ones are appended."""

    two_spaces: bool
    ids: pa.Array = field(default_factory=lambda: pa.array([], pa.large_string()))
    sides: NDArray[np.int8] = field(default_factory=lambda: np.empty(0, np.int8))  # In one space: where first seen.
    hashes: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, distinct_ids: pa.Array, side: int) -> Ints:
        """The number of each id, or -1."""
        if len(distinct_ids) == 1:  # As in most requests to the service. Comparing hashes is quicker than a table.
            alike = np.flatnonzero(self.hashes == stable_hashes(distinct_ids)[0])
            same = [
                n for n in alike if self.ids[n] == distinct_ids[0] and (self.sides[n] == side or not self.two_spaces)
            ]
            return np.array([same[0] if same else -1], np.int32)
        # The ids asked for go into the hash table, as they are usually far fewer than the ids held.
        places = pc.index_in(self.ids, distinct_ids).fill_null(-1).to_numpy()
        found = np.flatnonzero((places >= 0) & ((self.sides == side) | (not self.two_spaces)))
        numbers = np.full(len(distinct_ids), -1, np.int32)
        numbers[places[found]] = found
        return numbers

    def including(self, distinct_ids: pa.Array, side: int) -> tuple["Nodes", Ints]:
        """These nodes and any new ones among the ids, and the number of each id."""
        numbers = self.find(distinct_ids, side)
        new = distinct_ids.filter(numbers < 0)
        if not len(new):
            return self, numbers
        numbers[numbers < 0] = np.arange(len(self), len(self) + len(new))
        sides = np.append(self.sides, np.full(len(new), side, np.int8))
        hashes = np.append(self.hashes, stable_hashes(new))
        return Nodes(self.two_spaces, pa.concat_arrays([self.ids, new]), sides, hashes), numbers

    def with_stranger(self) -> "Nodes":
        """These nodes and a last one that nobody has seen, for training. The ids are left out, to save copying them."""
        hashes = np.append(self.hashes, stable_hashes(pa.array([""])))  # No user's id is empty.
        return Nodes(self.two_spaces, pa.nulls(len(hashes)), np.append(self.sides, np.int8(DESTINATION)), hashes)

    def take(self, numbers: Ints) -> "Nodes":
        return Nodes(self.two_spaces, self.ids.take(numbers), self.sides[numbers], self.hashes[numbers])

    def blanking(self, gone: Bools) -> "Nodes":
        """These nodes with some ids erased. Their numbers stay taken, since weights may refer to later ones."""
        ids = pc.if_else(gone, pa.scalar("", pa.large_string()), self.ids)
        return Nodes(self.two_spaces, ids.take(np.arange(len(ids))), self.sides, np.where(gone, 0, self.hashes))

    def sorted_by_id(self, numbers: Ints) -> Ints:
        """Shorter ids first, so that 9 comes before 10."""
        ids = self.ids.take(numbers)
        keys = pa.table({"length": pc.binary_length(ids), "id": ids})
        order: Ints = pc.sort_indices(keys, [("length", "ascending"), ("id", "ascending")]).to_numpy()
        return numbers[order]

    def to_arrays(self, start: int) -> Arrays:
        text, ends = text_to_arrays(self.ids[start:])
        return {"id_text": text, "id_offsets": ends, "sides": self.sides[start:], "hashes": self.hashes[start:]}

    @classmethod
    def from_arrays(cls, two_spaces: bool, parts: list[Arrays]) -> "Nodes":
        ids = [text_from_arrays(part["id_text"], part["id_offsets"]) for part in parts]
        sides, hashes = (np.concatenate([part[name] for part in parts]) for name in ("sides", "hashes"))
        return cls(two_spaces, pa.concat_arrays(ids), sides, hashes)
