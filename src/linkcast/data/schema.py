"""The record of how a log was read."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from linkcast.arrays import Ints
from linkcast.data.clock import Clock
from linkcast.data.nodes import DESTINATION, SOURCE, Nodes
from linkcast.errors import InputError

Period = list[int]  # The first and the last tick that are near enough to a log to be part of it


@dataclass(frozen=True)
class Schema:
    """How a log was read. A model keeps it, to read later files in the same way."""

    names: list[str]  # Of the source, destination and time columns.
    positions: list[int]
    clock: Clock
    bipartite: bool | None  # None while neither the user, the names nor an overlap has settled it.
    integer_ids: list[bool]  # For each side, whether the ids came from a column of integers.
    edge_features: list[str] = field(default_factory=list)
    label: str | None = None
    classes: list[str] = field(default_factory=list)
    where: str | None = None
    split_on: str | None = None  # The mark between a cell's destinations; "" if the user said that there is none.
    period: Period | None = None  # Outside it, 1970-01-01 and the like are placeholders.
    has_offsets: bool = False  # Whether the times were text with offsets from UTC, and no zone was named

    def event_frame(
        self, nodes: Nodes, src: Ints, dst: Ints, time: Ints, more: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        """`src`, `dst` and `time` in the user's ids and times, and then `more` columns."""
        ends = {"src": self.ids(nodes, src, SOURCE), "dst": self.ids(nodes, dst, DESTINATION)}
        columns, more = {**ends, "time": self.clock.values(time)}, more or {}
        if taken := [name for name in more if name in columns]:
            raise InputError(
                f"The column {taken[0]!r} is a feature or the label, but a table of events needs that name for its "
                "own src, dst and time. Rename the column."
            )
        return pd.DataFrame(columns | more)

    def ids(self, nodes: Nodes, numbers: Ints, side: int | None) -> "pd.Series[Any]":
        """Nodes under the user's ids: integers if they came as integers and all still are, and otherwise text."""
        text = nodes.ids.take(numbers)
        if all(self.integer_ids) if side is None or self.bipartite is False else self.integer_ids[side]:
            with suppress(pa.ArrowInvalid):
                if (integers := text.cast(pa.int64())).cast(text.type).equals(text):
                    return pd.Series(integers.to_numpy())
        return pd.Series(text, dtype="str")
