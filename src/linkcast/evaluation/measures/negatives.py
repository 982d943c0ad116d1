"""Pairs that did not meet, to set against those that did. The kinds are those of Poursafaei et al. (2022)."""

from collections.abc import Callable

import numpy as np

from linkcast.arrays import Bools, Ints
from linkcast.data.events import Events
from linkcast.index.history import History
from linkcast.index.lookups import ALWAYS
from linkcast.index.splits import first_meetings

SAMPLED_NEGATIVES = ("random", "historical", "inductive")

_TRIES = 32


def destinations(history: History) -> Ints:
    """Every node that is ever a destination in the log."""
    everyone = np.arange(len(history.nodes))
    return history.by_hash(everyone[history.received(everyone, history.end + 1).events > 0])


def draw_negatives(
    kind: str, history: History, test: Events, trained_until: int, rng: np.random.Generator
) -> tuple[Ints, Ints, Bools]:
    """A pair for each test event that does not meet at that instant, and whether there is one.

    Random: the same source with any destination. Historical: a pair that has met before. Inductive: a pair that has
    met before, but not in the training period.
    """
    if kind == "random":
        pool = destinations(history)
        return _not_meeting(
            history, test, lambda rows: (test.src[rows], rng.choice(pool, len(rows))), np.arange(len(test))
        )

    events = history.events(ALWAYS if kind == "historical" else trained_until)
    firsts = first_meetings(events[history.met(events.src, events.dst, events.time).events == 0])
    choices = np.searchsorted(firsts.time, test.time)

    def draw(rows: Ints) -> tuple[Ints, Ints]:
        picks = rng.integers(choices[rows])
        return firsts.src[picks], firsts.dst[picks]

    return _not_meeting(history, test, draw, np.flatnonzero(choices))


def _not_meeting(
    history: History, test: Events, draw: Callable[[Ints], tuple[Ints, Ints]], wanted: Ints
) -> tuple[Ints, Ints, Bools]:
    src, dst, found = test.src.copy(), test.dst.copy(), np.zeros(len(test), bool)
    for _ in range(_TRIES):
        src[wanted], dst[wanted] = draw(wanted)
        found[wanted] = ~history.meets(src[wanted], dst[wanted], test.time[wanted], end=test.time[wanted] + 1)
        wanted = wanted[~found[wanted]]
    return src, dst, found
