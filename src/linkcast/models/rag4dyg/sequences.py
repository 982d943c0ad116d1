"""A node's history and what came next, as sequences of tokens (Eq. 1 and 2 of RAG4DyG).

x = HISTORY, node, step, partners..., step, partners..., END_HISTORY, PREDICT, step
y = partners...
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from linkcast.arrays import Bools, Ints
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.index.lookups import ALWAYS, BOTH, NEWEST, EventBuffer, Graph, walk
from linkcast.jit.decorators import inlined, kernel

PAD, HISTORY, END_HISTORY, PREDICT, END, MASK, UNKNOWN, FIRST_STEP = range(8)
STEPS = 32  # Steps further off share the last token.
FIRST_RECEIVED_STEP = FIRST_STEP + STEPS  # In a directed log, those who wrote to the node follow a token of their own.
SPECIALS = FIRST_RECEIVED_STEP + STEPS  # Node n has the code SPECIALS + n.
BARE_LENGTH = 5  # Of an x with no events


class Shape(NamedTuple):
    horizon: int
    history: int  # Tokens in x
    outcome: int  # Nodes in y
    origin: int  # ALWAYS to count steps back from the line's own time; otherwise, the start of step 0


@dataclass(frozen=True)
class Lines:
    """`x` is padded on the left and `y` on the right, so every line turns from one to the other at the same column."""

    src: Ints
    time: Ints
    last_seen: Ints  # The time of the last event in x; with none, the line's own
    x: Ints
    y: Ints

    def __len__(self) -> int:
        return len(self.src)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Lines":
        return Lines(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: list["Lines"]) -> "Lines":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @classmethod
    def of(cls, history: History, shape: Shape, outcomes: Lists, end: int = ALWAYS) -> "Lines":
        """A line for each list, whose destinations are what came next, before `end`. A query has none."""
        x, last_seen = np.zeros((len(outcomes), shape.history), np.int64), outcomes.time.copy()
        buffer = EventBuffer.allocate(history.graph, 8 * shape.history)
        _write_histories(history.graph, shape, outcomes.src, outcomes.time, buffer, x, last_seen)

        src, dst, time = outcomes.rows()
        # A long outcome is cut by a draw that differs from line to line, so that no node is always the one left out.
        hashes, owners = history.nodes.hashes, outcomes.owners
        draw = (hashes[dst] ^ hashes[src] ^ time) * np.int64(0x2545F4914F6CDD1D)
        drawn = np.lexsort((draw, owners))[outcomes.places < shape.outcome]
        met = history.met(src[drawn], dst[drawn], end).last
        y = np.zeros((len(outcomes), shape.outcome), np.int64)
        y[np.arange(shape.outcome) < outcomes.sizes[:, None]] = SPECIALS + dst[drawn[np.lexsort((met, owners[drawn]))]]
        return cls(outcomes.src, outcomes.time, last_seen, x, y)

    @property
    def lengths(self) -> Ints:
        lengths: Ints = (self.x != PAD).sum(axis=1)
        return lengths


def partners_of(x: Ints) -> tuple[Bools, Bools]:
    """Which tokens of x are partners, and which of those wrote to the centre."""
    is_node, is_step = x >= SPECIALS, (x >= FIRST_STEP) & (x < SPECIALS)
    steps = np.take_along_axis(x, np.maximum.accumulate(is_step * np.arange(x.shape[1]), axis=1), axis=1)
    return is_node & (np.cumsum(is_node, axis=1) > 1), is_node & (steps >= FIRST_RECEIVED_STEP) & (steps < SPECIALS)


@inlined
def _step_token(shape: Shape, time: int, steps_back: int) -> int:
    step = steps_back if shape.origin == ALWAYS else (time - shape.origin) // shape.horizon - steps_back
    return FIRST_STEP + min(max(step, 0), STEPS - 1)


@inlined
def _holds(tokens: Ints, start: int, stop: int, code: int) -> bool:
    found = False
    for place in range(start, stop):
        found |= tokens[place] == code
    return found


@kernel
def _write_histories(
    graph: Graph, shape: Shape, sources: Ints, times: Ints, buffer: EventBuffer, x: Ints, last: Ints
) -> None:
    """Write each x from its end, so that the oldest events are the ones cut. A step lists a partner once."""
    for line in range(len(sources)):
        out, time = x[line], times[line]
        free = len(out) - 3
        out[free], out[free + 1], out[free + 2] = END_HISTORY, PREDICT, _step_token(shape, time, 0)
        events = walk(graph, sources[line], BOTH, ALWAYS, time, NEWEST, len(buffer.times), buffer)
        if events:
            last[line] = buffer.times[0]
        event = 0
        while event < events and free > 3:
            steps_back, first = (time - 1 - buffer.times[event]) // shape.horizon + 1, event
            while event < events and time - buffer.times[event] <= steps_back * shape.horizon:
                event += 1
            for role in range(2):
                group_end = free
                for member in range(first, event):
                    code = SPECIALS + buffer.others[member]
                    if free > 3 and buffer.roles[member] == role and not _holds(out, free, group_end, code):
                        free -= 1
                        out[free] = code
                if free < group_end:
                    free -= 1
                    out[free] = _step_token(shape, time, steps_back) + role * STEPS
        out[free - 2], out[free - 1] = HISTORY, SPECIALS + sources[line]
