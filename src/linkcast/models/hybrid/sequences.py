"""The log as each source's sequence of partners, from which the tables and the encoder learn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkcast.arrays import Ints, by_falling_count, run_starts, sampled_by_hash
from linkcast.index.history import History
from linkcast.index.lookups import ALWAYS
from linkcast.index.splits import LATEST_EVENTS

_REACH_BACK = 8  # A large log gives the whole sequences of some sources, and not the last event or two of all.


@dataclass(frozen=True)
class Sequences:
    """Source `s` met `tokens[starts[s]:starts[s + 1]]`, oldest first. No order owes anything to node numbers."""

    starts: Ints
    tokens: Ints  # Places in `nodes`
    times: Ints
    nodes: Ints  # The destinations, the busiest first

    @classmethod
    def of(cls, history: History, until: int) -> "Sequences":
        """A partner counts once at an instant, where the order is as good as random."""
        events, hashes = history.events(ALWAYS, until)[-_REACH_BACK * LATEST_EVENTS :], history.nodes.hashes
        src, dst = history.from_each_end(events.src, events.dst)
        kept = sampled_by_hash(hashes, src, LATEST_EVENTS / max(len(src), 1))
        src, dst, time = src[kept], dst[kept], np.tile(events.time, 1 + history.undirected)[kept]
        mixed = (hashes[dst] ^ hashes[src] ^ time) * np.int64(0x2545F4914F6CDD1D)
        order = np.lexsort((mixed, time, hashes[src]))
        order = order[run_starts(src[order], time[order], dst[order])[:-1]]
        counts = np.bincount(dst[order], minlength=len(hashes))
        nodes = history.by_hash(np.flatnonzero(counts))
        nodes = nodes[by_falling_count(counts[nodes])]
        places = np.zeros(len(hashes), np.int64)
        places[nodes] = np.arange(len(nodes))
        return cls(run_starts(src[order]), places[dst[order]], time[order], nodes)

    @cached_property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def before(self, time: int) -> "Sequences":
        is_kept = self.times < time
        starts = np.append(0, np.cumsum(is_kept))[self.starts]
        return Sequences(starts, self.tokens[is_kept], self.times[is_kept], self.nodes)

    def occasions(self) -> tuple[Ints, Ints]:
        """Where each instant of each source starts, and for each token the number of its own."""
        starts = run_starts(self.owners, self.times)
        return starts, np.repeat(np.arange(len(starts) - 1), np.diff(starts))
