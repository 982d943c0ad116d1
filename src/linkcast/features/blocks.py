"""The table of compiled blocks, and where their inputs lie in a row."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.errors import ModelFolderError, require_known
from linkcast.features import timelines
from linkcast.features.destination_partners import DESTINATION_PARTNERS
from linkcast.features.protocol import Block, Input
from linkcast.features.related import RELATED_SCORES
from linkcast.features.rhythm import LOOP, RHYTHM
from linkcast.features.similarity import CLOSE_PARTNERS, SIMILARITY
from linkcast.features.source_habits import SOURCE_HABITS
from linkcast.features.votes import LIKENESS, RETRIEVERS_VOTES
from linkcast.retrieval.protocol import Retriever

SOURCE_BLOCKS = (timelines.SOURCE_SENT, timelines.SOURCE_RECEIVED, SOURCE_HABITS)
PAIR_BLOCKS = (
    timelines.PAIR,
    RHYTHM,
    timelines.REVERSE,
    timelines.DESTINATION_RECEIVED,
    timelines.DESTINATION_SENT,
    DESTINATION_PARTNERS,
    RETRIEVERS_VOTES,
    SIMILARITY,
    LIKENESS,
    LOOP,
    CLOSE_PARTNERS,
    RELATED_SCORES,
)


@dataclass(frozen=True)
class Layout:
    """Some blocks side by side."""

    blocks: tuple[Block, ...]
    retrievers: tuple[Retriever, ...]  # That must run first

    @classmethod
    def of(cls, blocks: Sequence[Block], used: Collection[str] | None = None) -> "Layout":
        """All the blocks, or those with an input that is `used`."""
        inputs = {one.name: one for block in blocks for one in block.inputs}
        require_known("input", used or (), inputs)
        wanted = inputs.keys() if used is None else set(used)
        return cls(
            tuple(block for block in blocks if any(one.name in wanted for one in block.inputs)),
            tuple({one.retriever: None for one in inputs.values() if one.name in wanted and one.retriever}),
        )

    @cached_property
    def inputs(self) -> list[Input]:
        return [one for block in self.blocks for one in block.inputs]

    @property
    def names(self) -> list[str]:
        return [one.name for one in self.inputs]

    def slices(self) -> Iterator[tuple[Block, slice]]:
        start = 0
        for block in self.blocks:
            yield block, slice(start, start + len(block.inputs))
            start += len(block.inputs)

    def offsets_of(self, table: Sequence[Block]) -> Ints:
        """For each block of a table, its first column here, or -1."""
        starts = {block: columns.start for block, columns in self.slices()}
        return np.array([starts.get(block, -1) for block in table], np.int64)


def rearranged(values: Floats, stored: Sequence[str], names: Sequence[str]) -> Floats:
    """From a column for each `stored` name to one for each of `names`, with zeros where none is stored."""
    require_width(values, stored)
    places = {name: place for place, name in enumerate(stored)}
    padded = np.concatenate([values, np.zeros_like(values, shape=(*values.shape[:-1], 1))], axis=-1)
    return padded[..., [places.get(name, -1) for name in names]]


def require_width(values: Floats, names: Sequence[str]) -> None:
    if values.shape[-1] != len(names):
        raise ModelFolderError(
            f"The model's weights read {values.shape[-1]} inputs, but name {len(names)}. Restore it, or fit it again."
        )
