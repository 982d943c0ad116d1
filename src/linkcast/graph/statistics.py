"""Temporal statistics of sources and pairs: the inputs of the default model."""

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.graph.board import clear, enter, find
from linkcast.graph.history import History
from linkcast.graph.kernels import helper, inlined, kernel
from linkcast.graph.lists import as_int64
from linkcast.graph.lookups import (
    ALWAYS,
    BOTH,
    NEWEST,
    SENDING,
    Graph,
    decayed_counts,
    expect_key,
    expect_latest,
    expect_node,
    is_large,
    span,
    walk,
)
from linkcast.graph.segment import RECEIVED, SCALES, SENT, node_key, pair_key
from linkcast.graph.vectors import Vectors
from linkcast.graph.votes import (
    HABIT,
    PEER_PARTNERS,
    SHARED,
    SIMILAR_SOURCES,
    VOTE_COUNT,
    VOTES,
    Evidence,
    Reach,
    dot,
)

_TIMELINE = (*(f"decayed_{scale}" for scale in range(SCALES)), "count", "since_last", "since_first")
_RHYTHM = ("last_gap", "last_window", "window_before")


def _named(prefix: str, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{prefix}.{name}" for name in names)


NODE_STATISTICS = (*_named("sent", _TIMELINE), *_named("received", _TIMELINE))
SOURCE_STATISTICS = (
    *_named("source_sent", _TIMELINE + _RHYTHM),
    *_named("source_received", _TIMELINE),
    *_named("source", ("partners", "repeat_share", "events_per_occasion", "has_features")),
)
PAIR_STATISTICS = (
    *_named("pair", _TIMELINE + _RHYTHM),
    *_named("reverse", _TIMELINE),
    *_named("destination_received", _TIMELINE + _RHYTHM),
    *_named("destination_sent", _TIMELINE),
    *_named("votes", VOTES),
    *_named("share_of_best_vote", VOTES),
    *_named("destination_partners", ("habit", "shared", "peer_partners", "similar_sources", "repeat_share")),
    *_named("similarity", ("source", "source_partners", "destination_partners", "closest_destination_partner")),
    *_named(
        "rhythm",
        ("source_events_since", "share_of_source", "share_of_destination", "occasions", "gap", "spread", "overdue"),
    ),
    *_named("demonstrations", ("best", "best_aligned", "mean", "mean_aligned")),
    "pair.is_loop",
)
_SHORT, _LONG = len(_TIMELINE), len(_TIMELINE) + len(_RHYTHM)
_VOTES_AT = PAIR_STATISTICS.index(f"votes.{VOTES[0]}")
_PARTNERS_AT = PAIR_STATISTICS.index("destination_partners.habit")
_SIMILARITY_AT = PAIR_STATISTICS.index("similarity.source")
_RHYTHM_AT = PAIR_STATISTICS.index("rhythm.source_events_since")
_LIKENESS_AT = PAIR_STATISTICS.index("demonstrations.best")
RHYTHM_GAPS = 8  # Between a pair's latest occasions
_NO_RHYTHM = -1
_RESOLUTION = 50.0  # The logarithm tells values apart down to about one over this.


def describe_nodes(history: History, nodes: Ints, times: Ints) -> Floats:
    """A row of `NODE_STATISTICS` for each node at its time, on a log scale."""
    rows = np.zeros((len(nodes), len(NODE_STATISTICS)), np.float32)
    _describe_nodes(history.graph, as_int64(nodes), as_int64(times), rows)
    return np.log1p(rows, out=rows)


@inlined
def _closeness(rates: Floats, age: int) -> float:
    """Falls with age, so that 0 can stand for "never"."""
    closeness: float = 64 / rates[SCALES - 1] / (age + 1 / (16 * rates[0]))
    return closeness


@helper
def _timeline(segments: Ints, rates: Floats, key: int, time: int, window: int, out: Floats, at: int) -> None:
    """Write `_TIMELINE` at `out[at:]`, and `_RHYTHM` after it unless `window` is `_NO_RHYTHM`."""
    count, first, last = decayed_counts(segments, rates, key, time, out, at)
    if not count:
        return
    for scale in range(SCALES):
        out[at + scale] *= _RESOLUTION
    out[at + SCALES] = count
    out[at + SCALES + 1] = _closeness(rates, time - last)
    out[at + SCALES + 2] = _closeness(rates, time - first)
    if window >= 0 and first < last:
        out[at + _SHORT] = _closeness(rates, last - span(segments, key, last)[2])
    if window > 0 and last >= time - 2 * window:
        earlier = span(segments, key, time - window)[0]
        out[at + _SHORT + 1] = count - earlier
        out[at + _SHORT + 2] = earlier - span(segments, key, time - 2 * window)[0]


@kernel
def _describe_nodes(graph: Graph, nodes: Ints, times: Ints, rows: Floats) -> None:
    for row in range(len(nodes)):
        expect_node(graph.segments, nodes[min(row + 4, len(nodes) - 1)])
        for role in range(0 if times[row] == ALWAYS else 2):
            key = node_key(nodes[row], role)
            _timeline(graph.segments, graph.rates, key, times[row], _NO_RHYTHM, rows[row], role * _SHORT)


@helper
def describe_source(
    graph: Graph, vectors: Vectors, reach: Reach, src: int, time: int, evidence: Evidence, out: Floats
) -> None:
    segments, rates, votes, trail = graph.segments, graph.rates, evidence.votes, evidence.trail
    _timeline(segments, rates, node_key(src, SENT), time, reach.horizon, out, 0)
    _timeline(segments, rates, node_key(src, RECEIVED), time, _NO_RHYTHM, out, _LONG)
    clear(votes)
    events, occasions = walk(graph, src, SENDING, ALWAYS, time, NEWEST, reach.depth, trail), 0
    for event in range(events):
        enter(votes, trail.others[event])
        occasions += event == 0 or trail.times[event] != trail.times[event - 1]
    at = _LONG + _SHORT
    if events:
        out[at], out[at + 1], out[at + 2] = votes.size[0] - 1, 1 - (votes.size[0] - 1) / events, events / occasions
    out[at + 3] = dot(vectors.values[src], vectors.values[src])


@helper
def _rhythm(graph: Graph, src: int, dst: int, time: int, out: Floats) -> None:
    """How regularly a pair meets, by the clock and by its two ends' other events."""
    segments, key = graph.segments, pair_key(src, dst, graph.undirected)
    count, first, last = span(segments, key, time)
    sent, chosen = node_key(src, SENT), node_key(dst, SENT if graph.undirected else RECEIVED)
    events = span(segments, sent, time)[0]
    out[0] = events - span(segments, sent, last + 1)[0]
    out[1] = _RESOLUTION * count / (1 + events - span(segments, sent, first)[0])
    out[2] = _RESOLUTION * count / (1 + span(segments, chosen, time)[0])
    gaps, earliest, total, squares = 0, last, 0.0, 0.0
    while gaps < RHYTHM_GAPS and earliest > first:
        previous = span(segments, key, earliest)[2]
        size = np.log1p(16 * graph.rates[0] * (earliest - previous))
        gaps, earliest, total, squares = gaps + 1, previous, total + size, squares + size * size
    out[3] = gaps + 1
    if gaps:
        out[4], out[5] = np.expm1(total / gaps), np.expm1(np.sqrt(max(squares / gaps - (total / gaps) ** 2, 0.0)))
        out[6] = 4 * gaps * ((time - last) / (last - earliest))


@helper
def _likeness(evidence: Evidence, out: Floats) -> None:
    count, likeness = evidence.used.size[0], evidence.used.likeness
    for row in range(count):
        for kind in range(2):
            out[kind] = max(out[kind], 8 * likeness[row, kind])
            out[2 + kind] += 8 * likeness[row, kind] / count


@helper
def _destination_partners(
    graph: Graph, vectors: Vectors, reach: Reach, src: int, dst: int, time: int, evidence: Evidence, out: Floats
) -> None:
    """Meet the source's search half-way: look up the destination's latest partners among its votes."""
    votes, trail = evidence.votes, evidence.trail
    events = walk(graph, dst, BOTH, ALWAYS, time, NEWEST, reach.lookback, trail)
    habit = shared = peers = similar = repeats = mean = closest = 0.0
    seen = 0  # One bit for each partner, by its hash: enough to estimate how many come back.
    for event in range(events):
        other = trail.others[event]
        bit = 1 << (graph.hashes[other] & 63)
        repeats += (seen & bit) != 0
        seen |= bit
        if other == src or (event and other == trail.others[event - 1]):
            continue
        row = find(votes, other)
        habit += votes.values[row, HABIT]
        shared += votes.values[row, SHARED]
        peers += votes.values[row, PEER_PARTNERS]
        similar += votes.values[row, SIMILAR_SOURCES]
        if vectors.values.shape[1]:
            similarity = dot(vectors.values[src], vectors.values[other])
            mean, closest = mean + similarity, max(closest, similarity)
    if events:
        scale = _RESOLUTION / events
        out[_PARTNERS_AT] = scale * habit
        out[_PARTNERS_AT + 1] = scale * shared / (evidence.most[SHARED] + 1e-12)
        out[_PARTNERS_AT + 2] = scale * peers / (evidence.most[PEER_PARTNERS] + 1e-12)
        out[_PARTNERS_AT + 3] = scale * similar / (evidence.most[SIMILAR_SOURCES] + 1e-12)
        out[_PARTNERS_AT + 4] = repeats / events
        out[_SIMILARITY_AT + 2], out[_SIMILARITY_AT + 3] = mean / events / 2, closest / 2


@helper
def _expect(graph: Graph, src: int, next_up: int, after_next: int) -> None:
    expect_key(graph.segments, pair_key(src, after_next, graph.undirected))
    expect_key(graph.segments, node_key(after_next, SENT))
    expect_latest(graph.segments, node_key(next_up, SENT))
    if not graph.undirected:
        expect_key(graph.segments, pair_key(after_next, src, graph.undirected))
        expect_key(graph.segments, node_key(after_next, RECEIVED))
        expect_latest(graph.segments, node_key(next_up, RECEIVED))


@helper
def describe_pairs(
    graph: Graph,
    vectors: Vectors,
    reach: Reach,
    src: int,
    time: int,
    destinations: Ints,
    evidence: Evidence,
    pair_rows: Floats,
) -> None:
    """From the source's gathered evidence."""
    segments, rates, votes = graph.segments, graph.rates, evidence.votes
    if len(destinations):
        _likeness(evidence, pair_rows[0, _LIKENESS_AT:])
    for row in range(len(destinations)):
        dst, out, last = destinations[row], pair_rows[row], len(destinations) - 1
        if is_large(segments):
            _expect(graph, src, destinations[min(row + 2, last)], destinations[min(row + 4, last)])
        _timeline(segments, rates, pair_key(src, dst, graph.undirected), time, reach.horizon, out, 0)
        if out[SCALES]:
            _rhythm(graph, src, dst, time, out[_RHYTHM_AT:])
        for column in range(_LIKENESS_AT, _LIKENESS_AT + 4):
            out[column] = pair_rows[0, column]
        chosen = node_key(dst, SENT if graph.undirected else RECEIVED)
        _timeline(segments, rates, chosen, time, reach.horizon, out, _LONG + _SHORT)
        if not graph.undirected:
            _timeline(segments, rates, pair_key(dst, src, graph.undirected), time, _NO_RHYTHM, out, _LONG)
            _timeline(segments, rates, node_key(dst, SENT), time, _NO_RHYTHM, out, 2 * _LONG + _SHORT)
        place = find(votes, dst)
        if place:
            for column in range(VOTE_COUNT):
                vote = _RESOLUTION * votes.values[place, column]
                out[_VOTES_AT + column] = vote
                out[_VOTES_AT + VOTE_COUNT + column] = vote / (evidence.most[column] + 1e-12)
        _destination_partners(graph, vectors, reach, src, dst, time, evidence, out)
        if vectors.values.shape[1]:
            # Halved, so that the logarithm of one more is defined and nearly straight.
            out[_SIMILARITY_AT] = dot(vectors.values[src], vectors.values[dst]) / 2
            out[_SIMILARITY_AT + 1] = dot(evidence.taste[0], vectors.values[dst]) / 2
        out[len(out) - 1] = src == dst
