"""Votes for a source's next partners, gathered once for each (source, time) and shared by all its candidates.

Every step reads a bounded number of events, so a hub costs no more than any busy node. Choices rest on whole counts
and on the order of walks, never on stored decayed sums, whose rounding depends on how events fell into segments.
"""

from typing import NamedTuple

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.graph.board import Board, clear, enter, find, heapify, pop
from linkcast.graph.kernels import helper, inlined
from linkcast.graph.lookups import ALWAYS, BOTH, NEWEST, OLDEST, SENDING, Graph, Trail, degree, span, walk
from linkcast.graph.segment import SENT, node_key
from linkcast.graph.vectors import Vectors

VOTES = (
    "partner_place",  # 1 / place among the source's partners, latest first
    "partner_habit",  # The occasions on which they met, recent ones counting more
    "peer_partners",  # Met lately by nodes that share the source's partners
    "demonstrations",  # What came next in similar histories
    "shared_partners",  # Partners of partners
    "similar_sources",  # Met by the sources with the most similar features
    "similar_features",  # Features like the source's own and its partners'
    "partner_latest",  # Like `partner_habit`, but only the last few occasions count
    "shared_latest_partners",
    "close_demonstrations",
    "followed_latest",  # What came next after the source's last partners, for anyone
    "own_sequence",  # The same, for the source itself
    "met_together",  # Met at the same instant as the source's last partners
    "most_similar_sources",
    "recent_attendance",  # The share of the source's last few active windows, or instants, that had this partner
    "attendance",  # The same over some twenty of them
)
(
    PLACE,
    HABIT,
    PEER_PARTNERS,
    DEMONSTRATIONS,
    SHARED,
    SIMILAR_SOURCES,
    SIMILAR_FEATURES,
    LATEST,
    SHARED_LATEST,
    CLOSE_DEMONSTRATIONS,
    FOLLOWED,
    OWN_SEQUENCE,
    TOGETHER,
    MOST_SIMILAR_SOURCES,
    RECENT_ATTENDANCE,
    ATTENDANCE,
) = range(len(VOTES))
VOTE_COUNT = len(VOTES)
RETRIEVING = SIMILAR_FEATURES + 1  # The votes up to here each nominate candidates.
_RARITY, _LAST_PERIOD = VOTE_COUNT, VOTE_COUNT + 1  # Working columns, for the source's own partners
_MOST_COMPARED = 16_384  # Feature search looks at an even sample of the nodes beyond this many.
_PROFILE = 32  # Events of a demonstration's history that are compared with the source's.


class Reach(NamedTuple):
    """How far the search goes."""

    horizon: int  # 0 for the next event
    depth: int  # The source's own events
    seeds: int = 0  # Its latest partners, from which the search starts
    fanout: int = 0  # Events of each seed
    peers: int = 0  # Nodes that share partners, or features, with the source
    peer_depth: int = 0  # Events of each peer
    demonstrations: int = 0
    outcome: int = 0  # Events that count as what came next in a demonstration
    lookback: int = 0  # Events of each candidate


def reach_for(horizon: int | None) -> Reach:
    """A window is asked about once for each source, and the next event once for each event, so it searches less."""
    if horizon:
        return Reach(
            horizon, 2048, seeds=24, fanout=160, peers=32, peer_depth=32, demonstrations=160, outcome=32, lookback=12
        )
    return Reach(0, 256, seeds=32, fanout=64, peers=48, peer_depth=48, demonstrations=24, outcome=3, lookback=24)


class Evidence(NamedTuple):
    """One thread's working memory."""

    votes: Board  # By node
    anchors: Board  # By (node, cut): possible demonstrations
    anchor_places: Ints
    profile: Board
    most: Floats  # The largest vote of each kind
    taste: Floats  # The mean vector of the source's partners; that plus its own
    heap: Ints
    trail: Trail

    @classmethod
    def allocate(cls, graph: Graph, vectors: Vectors, reach: Reach) -> "Evidence":
        postings = reach.seeds * reach.fanout
        rows = reach.depth + postings + reach.peers * (2 * reach.peer_depth + 2) + reach.demonstrations * reach.outcome
        rows = min(rows, len(graph.hashes))
        anchors = max(postings, 2 * _MOST_COMPARED if vectors.values.size else 0)
        return cls(
            Board.allocate(rows, VOTE_COUNT + 2),
            Board.allocate(anchors, 2),
            np.empty((anchors + 1, 2), np.int64),
            Board.allocate(_PROFILE, 1),
            np.zeros(VOTE_COUNT, np.float32),
            np.zeros((2, vectors.values.shape[1]), np.float32),
            np.empty(max(rows, anchors) + 1, np.int64),
            Trail.allocate(graph, max(_PROFILE, *reach[1:])),
        )


@inlined
def dot(a: Floats, b: Floats) -> float:
    total = np.float32(0)
    for place in range(len(a)):
        total += a[place] * b[place]
    return total  # type: ignore[return-value]


@inlined
def _rarity(segments: Ints, node: int, time: int) -> float:
    rarity: float = 1 / np.log(2.0 + degree(segments, node, time))
    return rarity


@inlined
def _weights(occasion: int) -> tuple[float, float]:
    """What an event counts for `LATEST` and for `HABIT`, by the number of later instants in its timeline."""
    return 1 / (1 + occasion) ** 2, 1 / np.sqrt(4.0 + occasion)


@helper
def _own_partners(graph: Graph, reach: Reach, src: int, time: int, evidence: Evidence) -> int:
    """Fill the first rows of the board with the source's partners, latest first, and return how many."""
    votes, trail = evidence.votes, evidence.trail
    events = walk(graph, src, BOTH, ALWAYS, time, NEWEST, reach.depth, trail)
    occasion, place = 0, 1
    for event in range(events):
        if event and trail.times[event] != trail.times[event - 1]:
            occasion, place = occasion + 1, votes.size[0]
        elif event and trail.others[event] == trail.others[event - 1]:
            continue
        row = enter(votes, trail.others[event])
        if votes.values[row, PLACE] == 0:
            votes.values[row, PLACE] = 1 / place
        latest, habit = _weights(occasion)
        votes.values[row, LATEST] += latest
        votes.values[row, HABIT] += habit
    partners: int = votes.size[0] - 1
    if reach.seeds:
        _own_sequence(events, evidence)
        _attendance(reach, time, events, evidence)
    return partners


@helper
def _attendance(reach: Reach, time: int, events: int, evidence: Evidence) -> None:
    votes, trail, length = evidence.votes, evidence.trail, max(reach.horizon, 1)
    periods, period, recent, slow = 0, -1, 1.0, 1.0
    recent_total = slow_total = 1.0  # One imagined period without any partner, so a short history proves less.
    for event in range(events):
        if (time - 1 - trail.times[event]) // length != period:
            periods, period = periods + 1, (time - 1 - trail.times[event]) // length
            recent, slow = recent * 0.8, slow * 0.95
            recent_total, slow_total = recent_total + recent, slow_total + slow
        row = find(votes, trail.others[event])
        if votes.values[row, _LAST_PERIOD] != periods:
            votes.values[row, _LAST_PERIOD] = periods
            votes.values[row, RECENT_ATTENDANCE] += recent
            votes.values[row, ATTENDANCE] += slow
    for row in range(1, votes.size[0]):
        votes.values[row, RECENT_ATTENDANCE] /= recent_total
        votes.values[row, ATTENDANCE] /= slow_total


@helper
def _own_sequence(events: int, evidence: Evidence) -> None:
    """Over the source's trail, credit each occasion's partners with how like the latest the occasion before it was."""
    votes, trail = evidence.votes, evidence.trail
    later, start = 0, 0
    while start < events:
        stop, likeness = start, 0.0
        while stop < events and trail.times[stop] == trail.times[start]:
            row = find(votes, trail.others[stop])
            likeness = max(likeness, votes.values[row, PLACE] ** 3)
            stop += 1
        for event in range(later, stop):
            if start and (event == later or trail.others[event] != trail.others[event - 1]):
                column = OWN_SEQUENCE if event < start else TOGETHER
                votes.values[find(votes, trail.others[event]), column] += likeness
        later, start = start, stop


@helper
def _shared_partners(graph: Graph, reach: Reach, src: int, time: int, seeds: int, evidence: Evidence) -> None:
    votes, trail = evidence.votes, evidence.trail
    for seed in range(1, seeds + 1):
        rarity = _rarity(graph.segments, votes.keys[seed], time)
        votes.values[seed, _RARITY] = rarity
        habit, latest = np.sqrt(votes.values[seed, HABIT]) * rarity**2, votes.values[seed, LATEST] * rarity
        for event in range(walk(graph, votes.keys[seed], BOTH, ALWAYS, time, NEWEST, reach.fanout, trail)):
            if trail.others[event] != src and (event == 0 or trail.others[event] != trail.others[event - 1]):
                row = enter(votes, trail.others[event])
                votes.values[row, SHARED] += habit / np.sqrt(4.0 + event)
                votes.values[row, SHARED_LATEST] += latest / (2.0 + event)


@helper
def _vote_for_trail(events: int, column: int, weight: float, evidence: Evidence) -> None:
    votes, trail = evidence.votes, evidence.trail
    for event in range(events):
        if event == 0 or trail.others[event] != trail.others[event - 1]:
            votes.values[enter(votes, trail.others[event]), column] += weight


@helper
def _peer_partners(graph: Graph, reach: Reach, time: int, evidence: Evidence) -> None:
    votes = evidence.votes
    waiting = heapify(votes, SHARED, evidence.heap)
    for taken in range(min(waiting, reach.peers)):
        peer = pop(evidence.heap, waiting - taken)
        events = walk(graph, votes.keys[peer], BOTH, ALWAYS, time, NEWEST, reach.peer_depth, evidence.trail)
        _vote_for_trail(events, PEER_PARTNERS, votes.values[peer, SHARED] / np.sqrt(1.0 + events), evidence)


@helper
def _find_anchors(graph: Graph, reach: Reach, time: int, seeds: int, evidence: Evidence) -> None:
    """List the moments just after some node met one of the seeds, where what came next is already known."""
    votes, anchors, trail = evidence.votes, evidence.anchors, evidence.trail
    clear(anchors)
    for seed in range(1, seeds + 1):
        weight = np.sqrt(votes.values[seed, LATEST]) * votes.values[seed, _RARITY] ** 2
        events = walk(graph, votes.keys[seed], BOTH, ALWAYS, time - reach.horizon, NEWEST, reach.fanout, trail)
        for event in range(events):
            node, cut = trail.others[event], trail.times[event] + 1
            if reach.horizon:
                cut = time - (time - cut) // reach.horizon * reach.horizon
            row = enter(anchors, graph.hashes[node] + cut)
            evidence.anchor_places[row, 0], evidence.anchor_places[row, 1] = node, cut
            if anchors.values[row, 1] != seed:
                anchors.values[row, 0] += weight
                anchors.values[row, 1] = seed


@helper
def _likeness(graph: Graph, node: int, cut: int, evidence: Evidence) -> tuple[float, float]:
    """How like the source's history a node's was at `cut`: overall, and in its very last partners."""
    votes, profile, trail = evidence.votes, evidence.profile, evidence.trail
    clear(profile)
    occasion, latest = 0, 0.0
    for event in range(walk(graph, node, BOTH, ALWAYS, cut, NEWEST, _PROFILE, trail)):
        occasion += event > 0 and trail.times[event] != trail.times[event - 1]
        row = enter(profile, trail.others[event])
        profile.values[row, 0] = max(profile.values[row, 0], 1 / (1 + occasion))
    product, norm = 0.0, 1e-9
    for row in range(1, profile.size[0]):
        mine, weight = find(votes, profile.keys[row]), profile.values[row, 0]
        product += weight * np.sqrt(min(votes.values[mine, LATEST], 1.0)) * votes.values[mine, _RARITY]
        norm += weight**2
        if weight == 1 and votes.values[mine, PLACE] == 1:
            latest += votes.values[mine, _RARITY]
    return product / np.sqrt(norm), latest


@helper
def _demonstrations(graph: Graph, reach: Reach, time: int, seeds: int, evidence: Evidence) -> None:
    votes = evidence.votes
    norm = 1e-9
    for seed in range(1, seeds + 1):
        norm += min(votes.values[seed, LATEST], 1.0) * votes.values[seed, _RARITY] ** 2
    waiting = heapify(evidence.anchors, 0, evidence.heap)
    for taken in range(min(waiting, reach.demonstrations)):
        row = pop(evidence.heap, waiting - taken)
        node, cut = evidence.anchor_places[row, 0], evidence.anchor_places[row, 1]
        end = cut + reach.horizon if reach.horizon else time
        if span(graph.segments, node_key(node, SENT), end)[2] < cut:
            continue
        likeness, latest = _likeness(graph, node, cut, evidence)
        likeness /= np.sqrt(norm)
        events = walk(graph, node, SENDING, cut, end, OLDEST, reach.outcome, evidence.trail)
        _vote_for_trail(events, DEMONSTRATIONS, likeness**2 / np.sqrt(events), evidence)
        _vote_for_trail(events, CLOSE_DEMONSTRATIONS, likeness**8 / np.sqrt(events), evidence)
        _vote_for_trail(events if reach.horizon else 1, FOLLOWED, latest, evidence)


@helper
def _newcomers(graph: Graph, vectors: Vectors, reach: Reach, time: int, evidence: Evidence) -> None:
    """For a source with no history, the demonstrations are the first events of the latest new sources."""
    arrived = _count_before(vectors.senders_since, time)
    for back in range(min(arrived, reach.demonstrations)):
        node, first = vectors.senders[arrived - 1 - back], vectors.senders_since[arrived - 1 - back]
        end = min(first + max(reach.horizon, 1), time)
        events = walk(graph, node, SENDING, first, end, OLDEST, reach.outcome, evidence.trail)
        _vote_for_trail(events, DEMONSTRATIONS, 1 / np.sqrt(events), evidence)


@helper
def _count_before(times: Ints, time: int) -> int:
    low, high = 0, len(times)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if times[middle] < time else (low, middle)
    return low


@helper
def _nearest(values: Floats, nodes: Ints, count: int, target: Floats, evidence: Evidence) -> int:
    """Heap the first `count` nodes by similarity to the target, on the anchors' board."""
    anchors = evidence.anchors
    clear(anchors)
    for place in range(count - 1, -1, -1 - count // _MOST_COMPARED):
        similarity = dot(values[nodes[place]], target)
        if similarity > 0.1:
            anchors.values[enter(anchors, nodes[place]), 0] = similarity
    return heapify(anchors, 0, evidence.heap)


@helper
def _similar_sources(graph: Graph, vectors: Vectors, reach: Reach, src: int, time: int, evidence: Evidence) -> None:
    count = _count_before(vectors.featured_senders_since, time)
    waiting = _nearest(vectors.values, vectors.featured_senders, count, vectors.values[src], evidence)
    for taken in range(min(waiting, reach.peers)):
        row = pop(evidence.heap, waiting - taken)
        peer, similarity = evidence.anchors.keys[row], evidence.anchors.values[row, 0] + 0.0
        if peer != src:
            events = walk(graph, peer, SENDING, ALWAYS, time, NEWEST, reach.peer_depth, evidence.trail)
            _vote_for_trail(events, SIMILAR_SOURCES, similarity**2, evidence)
            _vote_for_trail(events, MOST_SIMILAR_SOURCES, similarity**4 / (3 + taken), evidence)


@helper
def _taste(vectors: Vectors, src: int, partners: int, evidence: Evidence) -> None:
    taste, votes, total = evidence.taste, evidence.votes, 1e-9
    for place in range(taste.shape[1]):
        taste[0, place] = 0
    for row in range(1, partners + 1):
        total += votes.values[row, HABIT]
        for place in range(taste.shape[1]):
            taste[0, place] += votes.values[row, HABIT] * vectors.values[votes.keys[row], place]
    for place in range(taste.shape[1]):
        taste[0, place] /= total
        taste[1, place] = taste[0, place] + vectors.values[src, place]


@helper
def nominate_similar(vectors: Vectors, reach: Reach, time: int, evidence: Evidence) -> None:
    """Vote for destinations by their features alone. Only retrieval needs this: ranking compares vectors directly."""
    count = _count_before(vectors.featured_destinations_since, time)
    waiting = _nearest(vectors.values, vectors.featured_destinations, count, evidence.taste[1], evidence)
    for taken in range(min(waiting, 2 * reach.peers)):
        row = pop(evidence.heap, waiting - taken)
        place = enter(evidence.votes, evidence.anchors.keys[row])
        evidence.votes.values[place, SIMILAR_FEATURES] = evidence.anchors.values[row, 0]


@helper
def gather(graph: Graph, vectors: Vectors, reach: Reach, src: int, time: int, evidence: Evidence) -> None:
    votes = evidence.votes
    clear(votes)
    partners = _own_partners(graph, reach, src, time, evidence)
    if partners:
        seeds = min(partners, reach.seeds)
        _shared_partners(graph, reach, src, time, seeds, evidence)
        _peer_partners(graph, reach, time, evidence)
        _find_anchors(graph, reach, time, seeds, evidence)
        _demonstrations(graph, reach, time, seeds, evidence)
    else:
        _newcomers(graph, vectors, reach, time, evidence)
    if vectors.values.shape[1]:
        _taste(vectors, src, partners, evidence)
        if dot(vectors.values[src], vectors.values[src]) > 0:
            _similar_sources(graph, vectors, reach, src, time, evidence)
    for column in range(VOTE_COUNT):
        evidence.most[column] = 0
    for row in range(1, votes.size[0]):
        for column in range(VOTE_COUNT):
            evidence.most[column] = max(evidence.most[column], votes.values[row, column])
