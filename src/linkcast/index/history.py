"""Everything that has happened, and what was true of it strictly before any time."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from linkcast.arrays import Bools, Floats, Ints, by_falling_count, in_pieces, sampled_by_hash, sorted_with_ties
from linkcast.data.events import Events
from linkcast.data.node_features import NodeFeatures
from linkcast.data.nodes import Nodes
from linkcast.index.lists import Lists, as_int64
from linkcast.index.lookups import ALWAYS, NEVER, NEWEST, OLDEST, EventBuffer, Graph, node_spans, pair_spans, walks
from linkcast.index.segment import RECEIVED, SCALES, SENT, Segment
from linkcast.parallel import in_parallel

Cached = TypeVar("Cached")

_NODES_AT_ONCE = 1 << 17
_GAP_EVENTS = 4_000_000  # Beyond this many, the gaps of a sample of the sources set the half-lives.
MERGE_RATIO = 4  # Each segment is at least this many times the size of the next, so there are few of them.


class Spans(NamedTuple):
    events: Ints
    first: Ints  # NEVER where there are no events
    last: Ints  # ALWAYS where there are no events


class Walks(NamedTuple):
    """A row for each node, and a column for each of its events."""

    others: Ints  # -1 where there are too few
    times: Ints
    sent: Bools


def choose_half_lives(events: Events, hashes: Ints, horizon: int | None) -> tuple[float, ...]:
    """From a quarter of the horizon, or a short gap between one source's events, up to half the log's span."""
    span = max(float(events.time[-1] - events.time[len(events) // 200]), 1.0)  # A few stray early times do not count.
    if horizon:
        shortest = horizon / 4
    else:
        events = events[sampled_by_hash(hashes, events.src, _GAP_EVENTS / len(events))]
        order = np.argsort(events.src, kind="stable")
        gaps = np.diff(events.time[order])[np.diff(events.src[order]) == 0]
        shortest = float(np.quantile(gaps[gaps > 0], 0.25)) if gaps.any() else span / len(events)
    return tuple(np.geomspace(shortest, max(span / 2, 64 * shortest), SCALES).tolist())


def _of_each(nodes: Ints, values: Callable[[Ints], Ints]) -> Ints:
    return np.concatenate(list(in_parallel(values, in_pieces(nodes, _NODES_AT_ONCE))), axis=-1)


@dataclass(frozen=True, eq=False)
class History:
    """Immutable: adding events makes a new history that shares the old segments."""

    nodes: Nodes
    half_lives: tuple[float, ...]
    undirected: bool = False
    features: NodeFeatures = field(default_factory=NodeFeatures)
    segments: tuple[Segment, ...] = ()

    def __len__(self) -> int:
        return sum(len(segment.events) for segment in self.segments)

    def __getstate__(self) -> dict[str, object]:
        """A copy must not inherit the cached addresses of this history's arrays."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def adding(self, events: Events) -> "History":
        """This history with more events, of any time. They must be `in_order`."""
        if not len(events):
            return self
        kept, merged = list(self.segments), [events]
        while kept and len(kept[-1].events) < MERGE_RATIO * sum(map(len, merged)):
            kept[-1].part.require_sound()
            merged.append(kept.pop().events)
        return replace(self, segments=(*kept, Segment.build(self._merge(merged), self.rates, self.undirected)))

    def with_nodes(self, nodes: Nodes) -> "History":
        """This history with more nodes, which have no events."""
        if nodes is self.nodes:
            return self
        extended = replace(self, nodes=nodes)
        vars(extended)["_cache"] = self._cache
        return extended

    @cached_property
    def _cache(self) -> dict[Hashable, tuple[Hashable, Any]]:
        return {}

    def cached(self, name: Hashable, work: Callable[[], Cached], version: Hashable = None) -> Cached:
        """Work something out once for this history and for those that only add nodes. The last version is kept."""
        held = self._cache.get(name)
        if held is None or held[0] != version:
            held = self._cache[name] = version, work()
        value: Cached = held[1]
        return value

    def for_each_node(self, name: Hashable, work: Callable[[], Any], blank: float) -> Any:
        """The same for an array with a row for each node, which is `blank` for a node without events or features."""
        rows, count = self.cached(name, work), len(self.nodes)
        if len(rows) >= count:
            return rows[:count]
        longer = np.concatenate([rows, np.full((count - len(rows), *rows.shape[1:]), blank, rows.dtype)])
        self._cache[name] = None, longer
        return longer

    def forgetting(self, gone: Bools) -> "History":
        """This history without some nodes' ids, features and events. Other nodes keep their numbers."""
        events, features = self.events(), self.features.renumbered(np.where(gone, -1, np.arange(len(gone))))
        emptied = replace(self, nodes=self.nodes.blanking(gone), features=features, segments=())
        return emptied.adding(events[~(gone[events.src] | gone[events.dst])])

    def without_blanks(self) -> tuple[Nodes, NodeFeatures, Events]:
        """Everything in it, numbered without the gaps that `forgetting` left."""
        is_kept = self.nodes.hashes != 0
        numbers, events = np.where(is_kept, np.cumsum(is_kept) - 1, -1).astype(np.int32), self.events()
        renumbered = replace(events, src=numbers[events.src], dst=numbers[events.dst])
        return self.nodes.take(np.flatnonzero(is_kept)), self.features.renumbered(numbers), renumbered

    def walk(self, nodes: Ints, roles: int, before: Ints | int, most: int, since: Ints | None = None) -> Walks:
        """Each node's last events, latest first; or, from `since` on, its first."""
        out = np.full((3, len(nodes), most), -1, np.int64)
        start, end = (np.full(len(nodes), time, np.int64) for time in (ALWAYS if since is None else since, before))
        step = NEWEST if since is None else OLDEST
        walks(self.graph, as_int64(nodes), roles, start, end, step, EventBuffer.allocate(self.graph, most), out)
        return Walks(out[0], out[1], out[2] == SENT)

    def events(self, start: int = ALWAYS, end: int = NEVER) -> Events:
        return self._merge([segment.events.between(start, end) for segment in self.segments])

    def count(self, before: Ints) -> Ints:
        """The number of events before each time."""
        counts: Ints = np.sum([np.searchsorted(segment.events.time, before) for segment in self.segments], axis=0)
        return counts

    def _merge(self, parts: list[Events]) -> Events:
        if len(parts) == 1:
            return parts[0]
        parts = sorted((part for part in parts if len(part)), key=lambda part: part.time[0]) or parts
        if all(len(one) and one.time[-1] < other.time[0] for one, other in pairwise(parts)):
            return Events.joined(parts)
        return Events.joined(parts).in_order(self.nodes.hashes)

    @property
    def start(self) -> int:
        return min(int(segment.events.time[0]) for segment in self.segments)

    @property
    def end(self) -> int:
        return self.last_before(NEVER)

    def last_before(self, time: int) -> int:
        earlier = (segment.events.between(ALWAYS, time).time for segment in self.segments)
        return max((int(times[-1]) for times in earlier if len(times)), default=ALWAYS)

    @property
    def rates(self) -> Floats:
        return np.array([math.log(2) / half_life for half_life in self.half_lives])

    @cached_property
    def graph(self) -> Graph:
        addresses = np.array([segment.addresses() for segment in self.segments], np.int64)
        return Graph(addresses, as_int64(self.nodes.hashes), self.rates, self.undirected)

    def sent(self, nodes: Ints, before: Ints | int) -> Spans:
        return self._node_spans(nodes, SENT, before)

    def received(self, nodes: Ints, before: Ints | int) -> Spans:
        return self._node_spans(nodes, SENT if self.undirected else RECEIVED, before)

    def _node_spans(self, nodes: Ints, role: int, before: Ints | int) -> Spans:
        out = np.empty((3, len(nodes)), np.int64)
        node_spans(self.graph, as_int64(nodes), role, np.full(len(nodes), before, np.int64), out)
        return Spans(*out)

    def met(self, src: Ints, dst: Ints, before: Ints | int) -> Spans:
        out = np.empty((3, len(src)), np.int64)
        pair_spans(self.graph, as_int64(src), as_int64(dst), np.full(len(src), before, np.int64), out)
        return Spans(*out)

    def known(self, nodes: Ints, before: Ints | int) -> Bools:
        if len(nodes) >= len(self.nodes):
            return np.minimum(self.first_sent, self.first_received)[nodes] < before
        return self.sent(nodes, before).events + self.received(nodes, before).events > 0

    def last_active(self, nodes: Ints, before: Ints | int) -> Ints:
        """The time of each node's latest event on either side, or ALWAYS."""
        return np.maximum(self.sent(nodes, before).last, self.received(nodes, before).last)

    # Each of the times below is only ever compared with `< t`, so a later event cannot show through it.

    @cached_property
    def first_sent(self) -> Ints:
        return self._first("sent", lambda nodes: self.sent(nodes, NEVER))

    @cached_property
    def first_received(self) -> Ints:
        return self._first("received", lambda nodes: self.received(nodes, NEVER))

    def _first(self, name: str, spans: Callable[[Ints], Spans]) -> Ints:
        everyone = len(self.nodes)
        times: Ints = self.for_each_node(name, lambda: _of_each(np.arange(everyone), lambda n: spans(n).first), NEVER)
        return times

    @property
    def mixed_since(self) -> int:
        """When an id was first on both sides."""
        if self.undirected:
            return ALWAYS
        return self.cached("mixed", lambda: int(np.maximum(self.first_sent, self.first_received).min()))

    @property
    def loops_since(self) -> int:
        """When a node first met itself."""

        def firsts() -> Ints:
            return _of_each(np.arange(len(self.nodes)), lambda nodes: self.met(nodes, nodes, NEVER).first)

        return self.cached("loops", lambda: int(firsts().min()))

    @property
    def suggestible_since(self) -> Ints:
        """From when each node may be suggested: once it was a destination, or, if the sides mix, exists at all."""

        def work() -> Ints:
            exists = self.first_sent.copy()
            exists[self.features.rows] = ALWAYS
            since = np.minimum(self.first_received, np.maximum(exists, self.mixed_since))
            since[self.features.rows[self.features.offered]] = ALWAYS
            return since

        times: Ints = self.for_each_node("suggestible", work, NEVER)
        return times

    @cached_property
    def source_since(self) -> Ints:
        """From when each node is a known node that might send."""
        return np.minimum(self.first_sent, np.maximum(self.first_received, self.mixed_since))

    def in_order_of(self, since: Ints) -> tuple[Ints, Ints]:
        """The nodes that have a time in `since`, earliest first, and those times. The nodes as of `t` are a prefix."""
        nodes = np.flatnonzero(since < NEVER)
        nodes = nodes[sorted_with_ties(since[nodes], lambda tied: (self.nodes.hashes[nodes[tied]],))]
        return nodes, since[nodes]

    def recent_and_total(self, nodes: Ints, before: Ints | int, period: int) -> tuple[Ints, Ints]:
        """How often each node was a destination in the last `period`, and ever."""
        total = self.received(nodes, before).events
        return total - self.received(nodes, np.maximum(before - period, ALWAYS)).events, total

    def by_popularity(self, nodes: Ints, before: int, period: int) -> Ints:
        """Two rankings of the nodes: by events in the last `period`, and by events ever."""
        nodes = self.by_hash(nodes)
        recent, total = _of_each(nodes, lambda some: np.stack(self.recent_and_total(some, before, period)))
        by_total = by_falling_count(total)
        rankings: Ints = nodes[np.stack([by_total[by_falling_count(recent[by_total])], by_total])]
        return rankings

    def popular(self, before: int, period: int) -> Ints:
        """All suggestible nodes `by_popularity`."""
        return self.cached(
            "popular",
            lambda: self.by_popularity(np.flatnonzero(self.suggestible_since < before), before, period),
            (before, period),
        )

    def by_hash(self, nodes: Ints) -> Ints:
        """In the order that breaks ties: the larger hash first."""
        return nodes[np.argsort(~self.nodes.hashes[nodes])]

    def partners(self, start: int, end: int, most_events: int = NEVER) -> Lists:
        """For each source that is active in `[start, end)`, its distinct partners there, as of `start`.

        Beyond `most_events`, it is a sample of the sources, and another in each window.
        """
        events = self.events(start, end)
        src, dst = self.from_each_end(events.src, events.dst)
        kept = sampled_by_hash(self.nodes.hashes, src, most_events / max(len(events), 1), start)
        return self._lists(src[kept], dst[kept], np.full(len(src[kept]), start))

    def meets(self, src: Ints, dst: Ints, start: Ints | int, *, end: Ints | int) -> Bools:
        """Whether each pair meets in `[start, end)`: the outcome that a forecast is judged by."""
        return self.met(src, dst, end).last >= start

    def acts(self, src: Ints, start: Ints | int, *, end: Ints | int) -> Bools:
        return self.sent(src, end).last >= start

    def grouped(self, src: Ints, dst: Ints, time: Ints) -> Lists:
        """Meetings as lists of distinct partners, in an order that owes nothing to node numbers."""
        return self._lists(*self.from_each_end(src, dst), np.tile(time, 1 + self.undirected))

    def from_each_end(self, src: Ints, dst: Ints) -> tuple[Ints, Ints]:
        return (np.append(src, dst), np.append(dst, src)) if self.undirected else (src, dst)

    def _lists(self, src: Ints, dst: Ints, time: Ints) -> Lists:
        order = np.lexsort((self.nodes.hashes[dst], self.nodes.hashes[src], time))
        lists = Lists.from_rows(src[order], time[order], dst[order])
        return lists.where((lists.places == 0) | (lists.dst != np.roll(lists.dst, 1)))
