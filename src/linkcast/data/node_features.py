"""What the user says of nodes, apart from their events."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from linkcast.arrays import Arrays, Bools, Floats, Ints
from linkcast.data.terms import LISTS, WORDS, Terms

_ARRAYS = ("rows", "numbers", "categories", "offered")


@dataclass(frozen=True)
class NodeFeatures:
    """Features as the user gave them, a row for each node in `rows`. They have no time: they hold at every `t`."""

    number_names: list[str] = field(default_factory=list)
    category_names: list[str] = field(default_factory=list)
    rows: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    numbers: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))  # NaN where absent
    categories: Ints = field(default_factory=lambda: np.empty((0, 0), np.int64))  # Hashes of the values; 0 where absent
    offered: Bools = field(default_factory=lambda: np.empty(0, bool))  # Whether it was listed as a destination
    terms: Terms = field(default_factory=Terms)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return self.number_names + self.category_names + list(self.terms.splits)

    def kinds(self) -> dict[str, list[str]]:
        """The columns that were read in each way, for people to check."""
        kinds = {"numbers": list(self.number_names), "categories": list(self.category_names)}
        for name, split in self.terms.splits.items():
            kinds.setdefault({WORDS: "words", LISTS: "tags"}.get(split, f"tags by {split!r}"), []).append(name)
        return {kind: names for kind, names in kinds.items() if names}

    def description(self) -> dict[str, Any]:
        """What a folder keeps beside `to_arrays`."""
        terms = list(map(list, self.terms.splits.items()))
        return {"numbers": self.number_names, "categories": self.category_names, "terms": terms}

    def to_arrays(self) -> Arrays:
        return {name: getattr(self, name) for name in _ARRAYS} | self.terms.to_arrays()

    @classmethod
    def from_stored(cls, description: dict[str, Any], arrays: Arrays) -> "NodeFeatures":
        terms = Terms.from_arrays(dict(description.get("terms", [])), arrays)
        rows, numbers, categories, offered = (arrays[name] for name in _ARRAYS)
        return cls(description["numbers"], description["categories"], rows, numbers, categories, offered, terms)

    def renumbered(self, numbers: Ints) -> "NodeFeatures":
        """With each node's new number, and without the nodes whose number is -1."""
        kept = numbers[self.rows] >= 0
        columns = self.numbers[kept], self.categories[kept], self.offered[kept], self.terms.renumbered(numbers)
        return NodeFeatures(self.number_names, self.category_names, numbers[self.rows[kept]].astype(np.int32), *columns)

    def overlaid(self, newer: "NodeFeatures") -> "NodeFeatures":
        """These features with `newer` written over them, cell by cell."""
        number_names = list(dict.fromkeys(self.number_names + newer.number_names))
        category_names = list(dict.fromkeys(self.category_names + newer.category_names))
        rows = np.union1d(self.rows, newer.rows)
        numbers = np.full((len(rows), len(number_names)), np.nan, np.float32)
        categories = np.zeros((len(rows), len(category_names)), np.int64)
        offered = np.isin(rows, np.append(self.rows[self.offered], newer.rows[newer.offered]))
        for part in (self, newer):
            places = np.searchsorted(rows, part.rows)[:, None]
            numbers[places, [number_names.index(name) for name in part.number_names]] = part.numbers
            categories[places, [category_names.index(name) for name in part.category_names]] = part.categories
        terms = self.terms.overlaid(newer.terms, newer.rows)
        return NodeFeatures(number_names, category_names, rows, numbers, categories, offered, terms)
