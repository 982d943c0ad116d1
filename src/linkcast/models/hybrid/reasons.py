"""Why a pair has its score: Shapley values of groups of inputs, each with the facts behind it in words."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.graph.edge_features import EdgeScale
from linkcast.graph.history import History
from linkcast.graph.lookups import BOTH, RECEIVING
from linkcast.graph.statistics import RHYTHM_GAPS
from linkcast.graph.vectors import Vectors
from linkcast.models.explanations import Demonstrations, EdgeValues, Node, Ticks
from linkcast.progress import counted

Words = tuple[str, tuple[object, ...]]

# By the names of the inputs. The first group that matches takes an input.
GROUPS = {
    "event features": r"edges\.",
    "similar histories": r"demonstrations|followed",
    "node features": r"similar",
    "shared partners": r"shared|peer_partners|destination_partners\.habit",
    "destination": r"destination_",
    "past meetings": r"",  # In both directions, which several inputs do not tell apart
}
_EVENTS_READ = 256


def group_of(names: tuple[str, ...]) -> Ints:
    return np.array(
        [next(n for n, pattern in enumerate(GROUPS.values()) if re.search(pattern, name)) for name in names]
    )


def shapley_values(score: Callable[[Floats], Floats], row: Floats, usual: Floats, groups: Ints) -> tuple[float, Floats]:
    """The score of the usual row, and each group's exact share of the way from there to this row's score."""
    count = len(GROUPS)
    subsets = np.arange(1 << count)
    holds = (subsets[:, None] >> np.arange(count) & 1).astype(bool)
    scores = score(np.where(holds[:, groups], row, usual))
    weights = np.array([1 / (count * math.comb(count - 1, min(size, count - 1))) for size in holds.sum(axis=1)])
    gains = [(scores[subsets | 1 << group] - scores) @ weights for group in range(count)]
    return float(scores[0]), np.array(gains)


@dataclass(frozen=True)
class Facts:
    """Read from the history that the inputs were, at the same time."""

    history: History
    vectors: Vectors
    edges: EdgeScale
    demonstrations: Demonstrations
    period: int
    src: int
    dst: int
    time: int

    def words(self) -> Iterator[Words]:
        """In the order of `GROUPS`."""
        yield self._event_features()
        yield self._similar_histories()
        yield self._node_features()
        yield self._shared_partners()
        yield self._destination()
        yield self._both_directions()

    def _met(self, src: int, dst: int, before: int) -> list[int]:
        """The count, and the first and last time."""
        return [int(column[0]) for column in self.history.met(np.array([src]), np.array([dst]), before)]

    def _event_features(self) -> Words:
        def features(src: int, dst: int, time: int) -> EdgeValues:
            [row] = self.edges.logarithms(self.history, np.array([src]), np.array([dst]), np.array([time]))
            return EdgeValues(np.sinh(row).tolist())

        for src, dst in ((self.src, self.dst), (self.dst, self.src)) if len(self.edges.mean) else ():
            if (met := self._met(src, dst, self.time))[0]:
                return "their last meeting had {}", (features(src, dst, met[2]),)
        roles = BOTH if self.history.undirected else RECEIVING
        [[other]], [[time]], _ = self.history.walk(np.array([self.dst]), roles, self.time, 1)
        if other < 0 or not len(self.edges.mean):
            return "it has received no event to take features from", ()
        return "never met; the last event that it received had {}", (features(other, self.dst, time),)

    def _both_directions(self) -> Words:
        text, values = self._meetings(self.src, self.dst)
        if self.history.undirected or self.src == self.dst or not self._met(self.dst, self.src, self.time)[0]:
            return text, values
        reverse, more = self._meetings(self.dst, self.src)
        return (
            f"{text}; the other way round, {reverse}" if values else f"only the other way round: {reverse}"
        ), values + more

    def _meetings(self, src: int, dst: int) -> Words:
        count, first, last = self._met(src, dst, self.time)
        if not count:
            return "never met", ()
        ago, gaps, earliest = Ticks(self.time - last), 0, last
        while gaps < RHYTHM_GAPS and earliest > first:
            gaps, earliest = gaps + 1, self._met(src, dst, earliest)[2]
        if count == 1:
            return "met once, {} ago", (ago,)
        if gaps < 2 or ago > last - earliest:  # Too few gaps, or a burst that is over, make no rhythm.
            return "met {:,} times, last {} ago", (count, ago)
        return "met {:,} times, about every {}, last {} ago", (count, Ticks((last - earliest) // gaps), ago)

    def _destination(self) -> Words:
        [recent], [total] = self.history.recent_and_total(np.array([self.dst]), self.time, self.period)
        if not total:
            return "it has received no event yet, so it counts as newcomers usually do", ()
        ago = Ticks(self.time - int(self.history.received(np.array([self.dst]), self.time).last[0]))
        text = (
            f"it {'had' if self.history.undirected else 'received'} " + "{} in the last {} and {:,} in all, last {} ago"
        )
        return text, (counted(recent, "event"), Ticks(self.period), total, ago)

    def _similar_histories(self) -> Words:
        after = self.demonstrations.after
        if not len(after):
            return "no similar history was found", ()
        who = "similar histories went on to" if self.demonstrations.similarity.any() else "recent newcomers began with"
        return "{} of {} " + who + " it", (int(after.dst.tolist().count(self.dst)), len(after))

    def _shared_partners(self) -> Words:
        mine, theirs = (self._partners(np.array([node])) for node in (self.src, self.dst))
        if len(shared := mine[np.isin(mine, theirs) & (mine != self.src) & (mine != self.dst)]):
            return "{} in common lately, such as {}", (counted(len(shared), "partner"), Node(shared[0]))
        peers = theirs[theirs != self.src][:32]
        alike = np.isin(self.history.walk(peers, BOTH, self.time, _EVENTS_READ).others, mine[mine != self.dst]).any(
            axis=1
        )
        if not alike.any():
            return "no recent partner in common, directly or through another", ()
        return "{} of its latest {} share a partner with the source", (
            int(alike.sum()),
            counted(len(peers), "partner"),
        )

    def _node_features(self) -> Words:
        values = self.vectors.values
        if not values[self.dst].any():
            return "it has no features", ()
        partners = self._partners(np.array([self.src]))
        likeness = np.where(partners != self.dst, values[partners] @ values[self.dst], 0)
        if likeness.max(initial=0) > (own := float(values[self.src] @ values[self.dst])):
            return "its features are like those of the source's partner {} (cosine {:.2f})", (
                Node(partners[likeness.argmax()]),
                likeness.max(),
            )
        return "its features have a cosine of {:.2f} with the source's", (own,)

    def _partners(self, nodes: Ints) -> Ints:
        """Latest first."""
        others = self.history.walk(nodes, BOTH, self.time, _EVENTS_READ).others
        return np.array(list(dict.fromkeys(others[others >= 0].tolist())), np.int64)
