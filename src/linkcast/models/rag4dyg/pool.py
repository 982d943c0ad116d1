"""The retrieval pool of one history: a line for each node in each past window, encoded when first needed."""

import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.models.contract import Task
from linkcast.models.rag4dyg.retrieval import Index, Keys, stacked
from linkcast.models.rag4dyg.sequences import Lines, Shape
from linkcast.models.rag4dyg.settings import RagSettings
from linkcast.models.rag4dyg.stages import past_outcomes


class Pool:
    def __init__(
        self, history: History, task: Task, shape: Shape, settings: RagSettings, encode: Callable[[Lines], Keys]
    ) -> None:
        self._task, self._shape, self._settings, self._encode = task, shape, settings, encode
        self._lock = threading.Lock()
        self._end: int | None = None
        lines = Lines.of(history, shape, Lists.empty(np.empty(0, int), np.empty(0, int)))
        self._index = Index(lines, encode(lines), settings.exact_search)

    def until(self, history: History, end: int) -> Index:
        """The latest lines whose windows are over by `end`, latest first."""
        with self._lock:
            if end != self._end:
                self._move_to(history, end)
            return self._index

    def _move_to(self, history: History, end: int) -> None:
        """Going forward in time, only the windows since the last move are encoded."""
        held = self._index
        since = self._end if self._end is not None and self._end < end else None
        parts, room = [held.lines[:0]], self._settings.pool
        for outcomes, own_end in past_outcomes(history, end, self._task):
            if not room or (since is not None and outcomes.time[0] < since):
                break
            parts.append(Lines.of(history, self._shape, outcomes.take(np.arange(min(len(outcomes), room))), own_end))
            room -= len(parts[-1])
        new, kept = Lines.joined(parts), slice(0 if since is None else room)
        lines, keys = Lines.joined([new, held.lines[kept]]), stacked([self._encode(new), held.keys[kept]])
        self._index, self._end = replace(held, lines=lines, keys=keys), end
