"""The only code that finds timelines. Every look-up takes a time and sees strictly earlier events, in all segments."""

from typing import Any, NamedTuple

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.index.segment import EMPTY, OTHERS, RECEIVED, SCALES, SENT, SLOTS, SUMS, TABLE, TIMES, node_key, pair_key
from linkcast.jit.decorators import helper, inlined, kernel
from linkcast.jit.primitives import float32_at, int32_at, int64_at, prefetch, scatter

NEVER = 2**62  # Later than every time.
ALWAYS = -NEVER
SENDING, RECEIVING, BOTH = 1, 2, 3  # Which of a node's timelines to walk.
NEWEST, OLDEST = -1, 1  # The end to walk from.
_SLOTS_IN_CACHE = 200_000  # A smaller index stays in the processor's cache.


class Graph(NamedTuple):
    """A history as kernels see it. Addresses let one compiled kernel serve any number of segments, mapped or not."""

    segments: Ints
    hashes: Ints
    rates: Floats  # Decay per tick, for each half-life.
    undirected: bool


class EventBuffer(NamedTuple):
    """Room for the events of one walk."""

    others: Ints
    times: Ints
    roles: Ints
    cursors: Ints

    @classmethod
    def allocate(cls, graph: Graph, length: int) -> "EventBuffer":
        others, times, roles = np.empty((3, max(length, 1)), np.int64)
        return cls(others, times, roles, np.empty((2 * len(graph.segments), 4), np.int64))


@inlined
def first_from(times: Any, start: int, stop: int, time: int) -> int:
    """The first entry of `[start, stop)` at or after `time`, or `stop`."""
    if start == stop or times[stop - 1] < time:
        return stop
    size = stop - start
    while size > 1:  # No branch in the loop: its outcome cannot be predicted.
        half = size >> 1
        start += half * (times[start + half - 1] < time)
        size -= half
    return start


@inlined
def _whole(segments: Ints, segment: int, key: int) -> tuple[int, int]:
    table, slots = int64_at(segments[segment, TABLE]), segments[segment, SLOTS]
    slot = scatter(key, slots)
    while table[2 * slot] != key:
        if table[2 * slot] == EMPTY:
            return 0, 0
        slot = slot + 1 if slot + 1 < slots else 0
    return table[2 * slot + 1], table[2 * slot + 3]


@inlined
def _entries(segments: Ints, segment: int, key: int, before: int) -> tuple[int, int]:
    start, stop = _whole(segments, segment, key)
    return start, first_from(int64_at(segments[segment, TIMES]), start, stop, before)


@inlined
def timeline_times(segments: Ints, segment: int, key: int, before: int) -> tuple[int, int, int]:
    """The address of a segment's times, and where a timeline's start and stop there."""
    start, stop = _entries(segments, segment, key, before)
    return segments[segment, TIMES], start, stop


# A look-up in a large index waits for memory twice. Asked for ahead, the waits of several overlap. The first segment
# is the large one.


@inlined
def is_large(segments: Ints) -> bool:
    return segments[0, SLOTS] > _SLOTS_IN_CACHE  # type: ignore[no-any-return]


@inlined
def prefetch_key(segments: Ints, key: int) -> None:
    prefetch(segments[0, TABLE] + 16 * scatter(key, segments[0, SLOTS]))


@inlined
def prefetch_node(segments: Ints, node: int) -> None:
    prefetch_key(segments, node_key(node, SENT))
    prefetch_key(segments, node_key(node, RECEIVED))


@inlined
def prefetch_ends(segments: Ints, key: int) -> None:
    """Some time after `prefetch_key`."""
    start, stop = _whole(segments, 0, key)
    prefetch(segments[0, TIMES] + 8 * start)
    prefetch(segments[0, TIMES] + 8 * (stop - 1))


@inlined
def prefetch_latest(segments: Ints, key: int) -> None:
    """The same for all that `decayed_counts` and a short `walk` read."""
    start, stop = _whole(segments, 0, key)
    if stop > start:
        prefetch(segments[0, TIMES] + 8 * start)
        prefetch(segments[0, SUMS] + 4 * SCALES * stop - 4)
        prefetch(segments[0, TIMES] + 8 * stop - 8)
        prefetch(segments[0, OTHERS] + 4 * stop - 4)
        prefetch(segments[0, TIMES] + 8 * max(stop - 9, start))


@inlined
def span(segments: Ints, key: int, before: int) -> tuple[int, int, int]:
    """A timeline's number of events, and the times of its first and last. NEVER and ALWAYS if there are none."""
    count, first, last = 0, NEVER, ALWAYS
    for segment in range(len(segments)):
        start, stop = _entries(segments, segment, key, before)
        if stop > start:
            times = int64_at(segments[segment, TIMES])
            count, first, last = count + stop - start, min(first, times[start]), max(last, times[stop - 1])
    return count, first, last


@inlined
def degree(segments: Ints, node: int, before: int) -> int:
    """The events that a node has sent or received."""
    return span(segments, node_key(node, SENT), before)[0] + span(segments, node_key(node, RECEIVED), before)[0]


@inlined
def decayed_counts(segments: Ints, rates: Floats, key: int, before: int, out: Floats) -> tuple[int, int, int]:
    """Add a timeline's decayed counts to the start of `out`, and return its `span`."""
    count, first, last = 0, NEVER, ALWAYS
    for segment in range(len(segments)):
        start, stop = _entries(segments, segment, key, before)
        if stop > start:
            times, sums = int64_at(segments[segment, TIMES]), float32_at(segments[segment, SUMS])
            count, first, last = count + stop - start, min(first, times[start]), max(last, times[stop - 1])
            for scale in range(SCALES):
                exponent = np.float32(rates[scale] * (before - times[stop - 1]))
                if exponent < 40:
                    out[scale] += sums[(stop - 1) * SCALES + scale] * np.exp(-exponent)
    return count, first, last


@inlined
def _merge_two(segments: Ints, step: int, count: int, most: int, events: EventBuffer) -> int:
    """The usual case of `walk`, without branches that cannot be predicted. It stops before a tie or a last event."""
    cursors, one, other = events.cursors, segments[events.cursors[0, 2]], segments[events.cursors[1, 2]]
    times, others = (int64_at(one[TIMES]), int64_at(other[TIMES])), (int32_at(one[OTHERS]), int32_at(other[OTHERS]))
    a, b, left_a, left_b = cursors[0, 0], cursors[1, 0], cursors[0, 1], cursors[1, 1]
    role_a, role_b = cursors[0, 3], cursors[1, 3]
    while count < most and left_a > 1 and left_b > 1 and times[0][a] != times[1][b]:
        mask = ((times[0][a] - times[1][b]) * step) >> 63  # All ones if the first comes first
        events.times[count] = (times[0][a] & mask) | (times[1][b] & ~mask)
        events.others[count] = (others[0][a] & mask) | (others[1][b] & ~mask)
        events.roles[count] = (role_a & mask) | (role_b & ~mask)
        a, b, left_a, left_b, count = a + (step & mask), b + (step & ~mask), left_a + mask, left_b + ~mask, count + 1
    cursors[0, 0], cursors[1, 0], cursors[0, 1], cursors[1, 1] = a, b, left_a, left_b
    return count


@helper
def walk(
    graph: Graph, node: int, roles: int, since: int, before: int, step: int, most: int, events: EventBuffer
) -> int:
    """Put up to `most` of a node's events of `[since, before)` in the buffer, and return how many.

    Events of one instant are ordered by the other end's hash, so the result is the same however they are stored.
    """
    segments, cursors, live = graph.segments, events.cursors, 0
    for segment in range(len(segments)):
        for role in range(2):
            if roles & (1 << role):
                start, stop = _entries(segments, segment, node_key(node, role), before)
                if since != ALWAYS:
                    start = first_from(int64_at(segments[segment, TIMES]), start, stop, since)
                if stop > start:
                    cursors[live, 0], cursors[live, 1] = start if step == OLDEST else stop - 1, stop - start
                    cursors[live, 2], cursors[live, 3] = segment, role
                    live += 1

    count = 0
    while live and count < most:
        if live == 2:
            count = _merge_two(segments, step, count, most, events)
            if count == most:
                break
        best, best_time, best_other = -1, 0, 0
        for cursor in range(live):
            time = int64_at(segments[cursors[cursor, 2], TIMES])[cursors[cursor, 0]]
            other = int32_at(segments[cursors[cursor, 2], OTHERS])[cursors[cursor, 0]]
            if best < 0:
                comes_first = True
            elif time != best_time:
                comes_first = (time < best_time) == (step == OLDEST)
            elif other != best_other:
                comes_first = (graph.hashes[other] < graph.hashes[best_other]) == (step == OLDEST)
            else:
                comes_first = cursors[cursor, 3] < cursors[best, 3]
            if comes_first:
                best, best_time, best_other = cursor, time, other

        entry, left, segment, role = cursors[best, 0], cursors[best, 1], cursors[best, 2], cursors[best, 3]
        times, others = int64_at(segments[segment, TIMES]), int32_at(segments[segment, OTHERS])
        taken = min(left, most - count) if live == 1 else 1
        for _ in range(taken):
            events.others[count], events.times[count], events.roles[count] = others[entry], times[entry], role
            count, entry = count + 1, entry + step
        cursors[best, 0], cursors[best, 1] = entry, left - taken
        if left == taken:
            live -= 1
            for field in range(4):
                cursors[best, field] = cursors[live, field]
    return count


@kernel
def node_spans(graph: Graph, nodes: Ints, role: int, before: Ints, out: Ints) -> None:
    for row in range(len(nodes)):
        prefetch_key(graph.segments, node_key(nodes[min(row + 16, len(nodes) - 1)], role))
        prefetch_ends(graph.segments, node_key(nodes[min(row + 8, len(nodes) - 1)], role))
        out[0, row], out[1, row], out[2, row] = span(graph.segments, node_key(nodes[row], role), before[row])


@kernel
def pair_spans(graph: Graph, src: Ints, dst: Ints, before: Ints, out: Ints) -> None:
    for row in range(len(src)):
        later = min(row + 12, len(src) - 1)
        prefetch_key(graph.segments, pair_key(src[later], dst[later], graph.undirected))
        key = pair_key(src[row], dst[row], graph.undirected)
        out[0, row], out[1, row], out[2, row] = span(graph.segments, key, before[row])


@kernel
def walks(
    graph: Graph, nodes: Ints, roles: int, since: Ints, before: Ints, step: int, events: EventBuffer, out: Ints
) -> None:
    """`out` is (other end, time or role; node; event), and is left as it is after a node's last event."""
    for row in range(len(nodes)):
        for event in range(walk(graph, nodes[row], roles, since[row], before[row], step, out.shape[2], events)):
            out[0, row, event], out[1, row, event] = events.others[event], events.times[event]
            out[2, row, event] = events.roles[event]
