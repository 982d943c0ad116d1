"""The retrieval pool of one history: a line for each node in each past window, encoded when first needed."""

import threading
from collections.abc import Callable

import numpy as np

from linkcast.graph.history import History
from linkcast.graph.lists import Lists
from linkcast.graph.sequences import Lines, Shape
from linkcast.models.rag4dyg.retrieval import Keys, stacked
from linkcast.models.rag4dyg.stages import past_outcomes


class Pool:
    def __init__(self, history: History, shape: Shape, size: int, encode: Callable[[Lines], Keys]) -> None:
        self._history, self._shape, self._size, self._encode = history, shape, size, encode
        self._lock = threading.Lock()
        self._end: int | None = None
        self._lines = Lines.of(history, shape, Lists.empty(np.empty(0, int), np.empty(0, int)))
        self._keys = encode(self._lines)

    def until(self, end: int) -> tuple[Lines, Keys]:
        """The latest lines whose windows are over by `end`, latest first, and their keys."""
        with self._lock:
            if end != self._end:
                self._move_to(end)
            return self._lines, self._keys

    def _move_to(self, end: int) -> None:
        """Going forward in time, only the windows since the last move are encoded."""
        since = self._end if self._end is not None and self._end < end else None
        parts, room = [self._lines[:0]], self._size
        for outcomes in past_outcomes(self._history, end, self._shape.horizon):
            if not room or (since is not None and outcomes.time[0] < since):
                break
            parts.append(Lines.of(self._history, self._shape, outcomes.take(np.arange(min(len(outcomes), room)))))
            room -= len(parts[-1])
        new, kept = Lines.joined(parts), slice(0 if since is None else room)
        self._lines, self._keys = Lines.joined([new, self._lines[kept]]), stacked([self._encode(new), self._keys[kept]])
        self._end = end
