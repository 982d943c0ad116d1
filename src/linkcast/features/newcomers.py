"""How much of a destination's latest traffic came from sources that were new to it."""

import numpy as np

from linkcast.arrays import Floats
from linkcast.features.protocol import Block, named
from linkcast.index.history import History
from linkcast.index.lists import Lists
from linkcast.index.lookups import RECEIVING, SENDING
from linkcast.retrieval.evidence import DESTINATION

_EVENTS = 32


def _compute(history: History, lists: Lists) -> Floats:
    times, places = np.unique(lists.time, return_inverse=True)
    moments, rows = np.unique(places[lists.owners] << 32 | lists.dst, return_inverse=True)
    dst, time = moments & 0xFFFFFFFF, times[moments >> 32]
    others, met, _ = history.walk(dst, SENDING if history.undirected else RECEIVING, time, _EVENTS)
    is_event, is_first = others >= 0, np.zeros(others.shape, bool)
    is_first[is_event] = history.met(others[is_event], np.repeat(dst, is_event.sum(1)), met[is_event]).events == 0
    share = np.log((is_first.sum(1) + 1) / (is_event.sum(1) + 1))
    fresh = [(is_first * np.exp(-rate * (time[:, None] - met).clip(0))).sum(1) for rate in history.rates[1:3]]
    return np.column_stack([share, *np.log1p(np.array(fresh) * 4)])[rows]


NEWCOMERS = Block(named("newcomers", ("share", "a", "b"), DESTINATION), compute=_compute)
