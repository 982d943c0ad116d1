"""The words and tags of nodes. Either is called a term."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linkcast.arrays import Arrays, Ints, inverse_of, run_starts
from linkcast.data.nodes import stable_hashes
from linkcast.data.text_arrays import text_from_arrays, text_to_arrays

WORDS, LISTS = "words", "lists"


@dataclass(frozen=True)
class Terms:
    """An entry for each term in each cell, in order of node, column and term."""

    splits: dict[str, str] = field(default_factory=dict)  # For each column: WORDS, LISTS, or the mark between its tags
    vocabulary: pa.Array = field(default_factory=lambda: pa.array([], pa.large_string()))  # In order of their hashes
    nodes: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    columns: Ints = field(default_factory=lambda: np.empty(0, np.int16))  # Places in `splits`
    codes: Ints = field(default_factory=lambda: np.empty(0, np.int32))  # Places in `vocabulary`

    @classmethod
    def of(cls, splits: dict[str, str], text: pa.Array, nodes: Ints, columns: Ints, codes: Ints) -> "Terms":
        """From entries in any order, which may repeat. Text that none of them uses is dropped, and so never stored."""
        used = np.flatnonzero(np.bincount(codes, minlength=len(text)))
        distinct = pc.dictionary_encode(text.take(used))
        by_hash = np.argsort(stable_hashes(distinct.dictionary))
        new_codes = np.zeros(len(text), np.int32)
        new_codes[used] = inverse_of(by_hash)[distinct.indices.to_numpy()]
        entries = nodes.astype(np.int32), columns.astype(np.int16), new_codes[codes]
        order = np.lexsort(entries[::-1])
        order = order[run_starts(*(part[order] for part in entries))[:-1]]
        return cls(splits, distinct.dictionary.take(by_hash), *(part[order] for part in entries))

    @classmethod
    def joined(cls, parts: list["Terms"]) -> "Terms":
        """All their entries. Columns of one name are one."""
        splits = {name: split for part in parts for name, split in part.splits.items()}
        places = {name: place for place, name in enumerate(splits)}
        starts = np.cumsum([0, *(len(part.vocabulary) for part in parts[:-1])])
        return cls.of(
            splits,
            pa.concat_arrays([part.vocabulary for part in parts]),
            np.concatenate([part.nodes for part in parts]),
            np.concatenate([np.array([places[name] for name in part.splits], int)[part.columns] for part in parts]),
            np.concatenate([part.codes + start for part, start in zip(parts, starts, strict=True)]),
        )

    def to_arrays(self) -> Arrays:
        if not self.splits:
            return {}
        text, offsets = text_to_arrays(self.vocabulary)
        entries = {"term_nodes": self.nodes, "term_columns": self.columns, "term_codes": self.codes}
        return {"term_text": text, "term_offsets": offsets} | entries

    @classmethod
    def from_arrays(cls, splits: dict[str, str], arrays: Arrays) -> "Terms":
        if not splits:
            return cls()
        vocabulary = text_from_arrays(arrays["term_text"], arrays["term_offsets"])
        return cls(splits, vocabulary, arrays["term_nodes"], arrays["term_columns"], arrays["term_codes"])

    @cached_property
    def hashes(self) -> Ints:
        return stable_hashes(self.vocabulary)

    def renumbered(self, numbers: Ints) -> "Terms":
        """With each node's new number, and without the nodes whose number is -1."""
        nodes = numbers[self.nodes]
        kept = nodes >= 0
        return Terms.of(self.splits, self.vocabulary, nodes[kept], self.columns[kept], self.codes[kept])

    def overlaid(self, newer: "Terms", listed: Ints) -> "Terms":
        """With `newer` written over the cells of the `listed` nodes, even where it leaves one empty."""
        is_given = np.array([name in newer.splits for name in self.splits], bool)
        kept = ~(is_given[self.columns] & np.isin(self.nodes, listed))
        older = replace(self, nodes=self.nodes[kept], columns=self.columns[kept], codes=self.codes[kept])
        return Terms.joined([older, newer])

    def shared(self, one: int, other: int) -> list[str]:
        """The terms that both nodes have, in any column, rarest first."""
        both = np.intersect1d(self.codes[self.nodes == one], self.codes[self.nodes == other])
        terms: list[str] = self.vocabulary.take(both[np.argsort(self._cell_counts[both], kind="stable")]).to_pylist()
        return terms

    @cached_property
    def _cell_counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.vocabulary))
