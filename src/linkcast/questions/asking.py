"""Whom a question is about, and when. No column or option that would change the answer is passed over."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkcast.arrays import Ints
from linkcast.data.clock import Time
from linkcast.data.lengths import Length
from linkcast.data.nodes import SOURCE
from linkcast.data.schema import Schema
from linkcast.errors import InputError
from linkcast.index.history import History
from linkcast.io import columns
from linkcast.io.inputs import NodeList, is_plain_list, located, node_table, nodes_of_ids
from linkcast.io.node_tables import read_node_rows
from linkcast.io.reading import ReadOptions, asked_ticks
from linkcast.io.tables import Column
from linkcast.io.times.ticks import tick_of, ticks_of
from linkcast.lifecycle.fitted import Fitted
from linkcast.progress import logger

LATEST = "latest"

_most_rows: ContextVar[int | None] = ContextVar("most_rows", default=None)


@contextmanager
def rows_limited_to(count: int) -> Iterator[None]:
    token = _most_rows.set(count)
    try:
        yield
    finally:
        _most_rows.reset(token)


def require_few_rows(count: int, most: int, what: str, fix: str) -> None:
    """Before the work. The service has a lower limit than `most`."""
    if count > (limit := _most_rows.get() or most):
        raise InputError(f"{what} pass the limit of {limit:,} rows. {fix}")


class Moments(NamedTuple):
    """Nodes, each with the time that it is asked about."""

    history: History  # With the unknown ids as nodes without events
    nodes: Ints
    times: Ints
    have_own_times: bool


@dataclass(frozen=True)
class Asking:
    """A model's history, and the times that it may be asked about."""

    schema: Schema
    history: History
    window: Length | None
    latest: int  # The default time
    trained_until: int
    earliest: int | None  # Any time before it is inside the training period. None if that is allowed.

    @classmethod
    def of(cls, fitted: Fitted, in_sample: bool) -> "Asking":
        task, earliest = fitted.trained.task, None if in_sample else fitted.answers_from
        return cls(fitted.schema, fitted.history, task.window, fitted.until, task.until, earliest)

    def time(self, at: Time | None) -> int:
        time = self.latest if at is None or str(at) == LATEST else tick_of(self.schema.clock, "--at", at)
        if self.earliest is not None and time < self.earliest:
            raise InputError(f"--at {at} {self._in_sample_problem()}")
        self._note_silence(time)
        return time

    def times(self, column: Column, options: ReadOptions, other_fix: str = "") -> Ints:
        times = asked_ticks(column, options, self.schema)
        if self.earliest is not None and (early := times < self.earliest).any():
            raise column.error(int(column.codes[early.argmax()]), self._in_sample_problem() + other_fix)
        self._note_silence(int(times.max(initial=self.latest)))
        return times

    def _reads_as_times(self, column: Column) -> bool:
        try:
            return bool(len(ticks_of(self.schema.clock, column.without_placeholders())))
        except InputError:
            return False

    def _in_sample_problem(self) -> str:
        return (
            f"is inside the training period, which runs until {self.schema.clock.show(self.trained_until)}, "
            "so the weights have seen the answer. Ask about a later time, or give --in-sample."
        )

    def _note_silence(self, time: int) -> None:
        if self.window and time > self.latest and time > self.window.after(self.latest):
            ends = self.schema.clock.show(self.history.end)
            logger.warning(f"The history ends at {ends}. The answer assumes that nothing has happened since.")

    def moments(self, listed: NodeList, at: Time | None, options: ReadOptions, side: int | None) -> Moments:
        """Each row of a table of nodes as of its own time, unless there is an `at`. All must be on `side`, if given."""
        schema, nodes, column = self.schema, self.history.nodes, None
        if is_plain_list(listed) and options == ReadOptions():
            nodes, numbers = nodes_of_ids(listed, nodes, side or SOURCE)
        else:
            table = node_table(located(listed, options))
            key = None if options.src is None else columns.find_chosen(table, options.src, "--src")
            nodes, numbers, key = read_node_rows(table, schema, nodes, side, key)
            if at is not None and options.time is not None:
                raise InputError("--at gives all rows one time, and --time gives each its own. Leave one out.")
            if at is None:
                place = columns.find_row_times(table, options.time, schema.names[2], key, self._reads_as_times)
            if at is None and place is not None:
                column = columns.time_column(table, place).complete()
        if column is None:
            replace(options, src=None, encoding=None, sheet=None).refuse("no column of times is read")
        other_fix = " If the column is not the time to answer at, give --at latest."
        times = np.full(len(numbers), self.time(at)) if column is None else self.times(column, options, other_fix)
        return Moments(self.history.with_nodes(nodes), numbers, times, column is not None)


def distinct(moments: Moments) -> Moments:
    """A plain list of nodes may repeat one. A table with times is answered row by row."""
    if moments.have_own_times:
        return moments
    nodes = pd.unique(moments.nodes)
    return moments._replace(nodes=nodes, times=moments.times[: len(nodes)])
