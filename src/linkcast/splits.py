"""Where a history is cut in time, and which sources are asked about, in training and in backtests."""

import numpy as np

from linkcast.arrays import Ints, sample_in_order
from linkcast.graph.history import History


def busy_windows(history: History, until: int, horizon: int, most: int) -> list[int]:
    """The starts of the last `most` windows, counted back from `until`, that have events both in and before them."""
    starts: list[int] = []
    end = until
    while len(starts) < most:
        end -= (end - 1 - history.last_before(end)) // horizon * horizon
        if end - horizon <= history.start:
            break
        end -= horizon
        starts.append(end)
    return starts[::-1]


def known_sources(history: History, time: int, most: int, rng: np.random.Generator) -> Ints:
    """A sample of the sources known at `time`, whether or not they go on to do anything."""
    sources = history.by_hash(np.flatnonzero(history.source_since < time))
    return sources[sample_in_order(len(sources), most, rng)]
