"""How often and how lately a pair has met, or a node has sent or received."""

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.features.protocol import RESOLUTION, Block, named
from linkcast.index.history import History
from linkcast.index.lists import as_int64
from linkcast.index.lookups import (
    ALWAYS,
    Graph,
    decayed_counts,
    is_large,
    prefetch_key,
    prefetch_latest,
    prefetch_node,
    span,
)
from linkcast.index.segment import RECEIVED, SCALES, SENT, node_key, pair_key
from linkcast.jit.decorators import helper, inlined, kernel
from linkcast.retrieval.evidence import DESTINATION, PAST_MEETINGS, SOURCE_ACTIVITY
from linkcast.retrieval.protocol import Search

_TIMELINE = (*(f"decayed_{scale}" for scale in range(SCALES)), "count", "since_last", "since_first")
_WITH_WINDOWS = (*_TIMELINE, "last_gap", "last_window", "window_before")
_COUNT, _SINCE_LAST, _SINCE_FIRST, _LAST_GAP, _LAST_WINDOW, _WINDOW_BEFORE = range(SCALES, len(_WITH_WINDOWS))
OF_PAIR, OF_REVERSE, OF_DESTINATION_RECEIVED, OF_DESTINATION_SENT = range(4)

NODE_STATISTICS = tuple(f"{role}.{name}" for role in ("sent", "received") for name in _TIMELINE)


@inlined
def _closeness(rates: Floats, age: int) -> float:
    """Falls with age, so that 0 can stand for "never"."""
    closeness: float = 64 / rates[SCALES - 1] / (age + 1 / (16 * rates[0]))
    return closeness


@inlined
def _write_timeline(segments: Ints, rates: Floats, key: int, time: int, window: int, out: Floats) -> None:
    """`_TIMELINE`, or `_WITH_WINDOWS` if `out` has room for that."""
    count, first, last = decayed_counts(segments, rates, key, time, out)
    if not count:
        return
    for scale in range(SCALES):
        out[scale] *= RESOLUTION
    out[_COUNT], out[_SINCE_LAST] = count, _closeness(rates, time - last)
    out[_SINCE_FIRST] = _closeness(rates, time - first)
    if len(out) > _LAST_GAP and first < last:
        out[_LAST_GAP] = _closeness(rates, last - span(segments, key, last)[2])
    if len(out) > _LAST_GAP and window > 0 and last >= time - 2 * window:
        earlier = span(segments, key, time - window)[0]
        out[_LAST_WINDOW], out[_WINDOW_BEFORE] = count - earlier, earlier - span(segments, key, time - 2 * window)[0]


@inlined
def timeline_key(timeline: int, src: int, dst: int, undirected: bool) -> int:
    if timeline == OF_PAIR:
        return pair_key(src, dst, undirected)
    if timeline == OF_REVERSE:
        return pair_key(dst, src, undirected)
    return node_key(dst, SENT if undirected or timeline == OF_DESTINATION_SENT else RECEIVED)


@helper
def _write_timelines(graph: Graph, timeline: int, src: int, time: int, window: int, dst: Ints, out: Floats) -> None:
    segments, last = graph.segments, len(dst) - 1
    if graph.undirected and timeline in (OF_REVERSE, OF_DESTINATION_SENT):  # They would repeat the other two.
        return
    for row in range(len(dst)):
        if is_large(segments):
            prefetch_key(segments, timeline_key(timeline, src, dst[min(row + 12, last)], graph.undirected))
            prefetch_latest(segments, timeline_key(timeline, src, dst[min(row + 6, last)], graph.undirected))
        _write_timeline(
            segments, graph.rates, timeline_key(timeline, src, dst[row], graph.undirected), time, window, out[row]
        )


@helper
def _pair(search: Search, src: int, time: int, destinations: Ints, out: Floats) -> None:
    _write_timelines(search.graph, OF_PAIR, src, time, search.limits.horizon, destinations, out)


@helper
def _reverse(search: Search, src: int, time: int, destinations: Ints, out: Floats) -> None:
    _write_timelines(search.graph, OF_REVERSE, src, time, search.limits.horizon, destinations, out)


@helper
def _destination_received(search: Search, src: int, time: int, destinations: Ints, out: Floats) -> None:
    _write_timelines(search.graph, OF_DESTINATION_RECEIVED, src, time, search.limits.horizon, destinations, out)


@helper
def _destination_sent(search: Search, src: int, time: int, destinations: Ints, out: Floats) -> None:
    _write_timelines(search.graph, OF_DESTINATION_SENT, src, time, search.limits.horizon, destinations, out)


@helper
def _source_sent(search: Search, src: int, time: int, destinations: Ints, out: Floats) -> None:
    _write_timeline(search.graph.segments, search.graph.rates, node_key(src, SENT), time, search.limits.horizon, out[0])


@helper
def _source_received(search: Search, src: int, time: int, destinations: Ints, out: Floats) -> None:
    _write_timeline(search.graph.segments, search.graph.rates, node_key(src, RECEIVED), time, 0, out[0])


PAIR = Block(named("pair", _WITH_WINDOWS, PAST_MEETINGS), _pair)
REVERSE = Block(named("reverse", _TIMELINE, PAST_MEETINGS), _reverse)
DESTINATION_RECEIVED = Block(named("destination_received", _WITH_WINDOWS, DESTINATION), _destination_received)
DESTINATION_SENT = Block(named("destination_sent", _TIMELINE, DESTINATION), _destination_sent)
SOURCE_SENT = Block(named("source_sent", _WITH_WINDOWS, SOURCE_ACTIVITY), _source_sent)
SOURCE_RECEIVED = Block(named("source_received", _TIMELINE, SOURCE_ACTIVITY), _source_received)


def describe_nodes(history: History, nodes: Ints, times: Ints) -> Floats:
    """A row of `NODE_STATISTICS` for each node at its time, on a log scale."""
    rows = np.zeros((len(nodes), 2, len(_TIMELINE)), np.float32)
    _describe_nodes(history.graph, as_int64(nodes), as_int64(times), rows)
    return np.log1p(rows, out=rows).reshape(len(nodes), len(NODE_STATISTICS))


@kernel
def _describe_nodes(graph: Graph, nodes: Ints, times: Ints, rows: Floats) -> None:
    for row in range(len(nodes)):
        prefetch_node(graph.segments, nodes[min(row + 4, len(nodes) - 1)])
        for role in range(0 if times[row] == ALWAYS else 2):
            _write_timeline(graph.segments, graph.rates, node_key(nodes[row], role), times[row], 0, rows[row, role])
