"""Votes for a source's next partners, gathered once for each (source, time) and shared by all its candidates.

Every step reads a bounded number of events, so a hub costs no more than any busy node. Choices rest on whole counts
and on the order of walks, never on stored decayed sums, whose rounding depends on how events fell into segments.
"""

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.graph.board import clear, enter, find, heapify, pop
from linkcast.graph.demonstrations import vote_by_demonstrations, vote_by_newcomers
from linkcast.graph.kernels import helper, inlined
from linkcast.graph.lanes import LANES, larger, load, store
from linkcast.graph.lookups import ALWAYS, BOTH, NEWEST, SENDING, Graph, walk
from linkcast.graph.vectors import Vectors
from linkcast.graph.votes import (
    ATTENDANCE,
    HABIT,
    LAST_PERIOD,
    LATEST,
    MOST_COMPARED,
    MOST_SIMILAR_SOURCES,
    OWN_SEQUENCE,
    PEER_PARTNERS,
    PLACE,
    RECENT_ATTENDANCE,
    SHARED,
    SHARED_LATEST,
    SIMILAR_FEATURES,
    SIMILAR_SOURCES,
    TOGETHER,
    VOTE_COUNT,
    Evidence,
    Reach,
    count_before,
    dot,
    rarity,
    vote_for_trail,
)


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
        if votes.values[row, LAST_PERIOD] != periods:
            votes.values[row, LAST_PERIOD] = periods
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
        rare = rarity(graph.segments, votes.keys[seed], time)
        habit, latest = np.sqrt(votes.values[seed, HABIT]) * rare**2, votes.values[seed, LATEST] * rare
        for event in range(walk(graph, votes.keys[seed], BOTH, ALWAYS, time, NEWEST, reach.fanout, trail)):
            if trail.others[event] != src and (event == 0 or trail.others[event] != trail.others[event - 1]):
                row = enter(votes, trail.others[event])
                votes.values[row, SHARED] += habit / np.sqrt(4.0 + event)
                votes.values[row, SHARED_LATEST] += latest / (2.0 + event)


@helper
def _peer_partners(graph: Graph, reach: Reach, time: int, evidence: Evidence) -> None:
    votes = evidence.votes
    waiting = heapify(votes, SHARED, evidence.heap)
    for taken in range(min(waiting, reach.peers)):
        peer = pop(evidence.heap, waiting - taken)
        events = walk(graph, votes.keys[peer], BOTH, ALWAYS, time, NEWEST, reach.peer_depth, evidence.trail)
        vote_for_trail(events, (PEER_PARTNERS,), (votes.values[peer, SHARED] / np.sqrt(1.0 + events),), evidence)


@helper
def _nearest(values: Floats, nodes: Ints, count: int, target: Floats, evidence: Evidence) -> int:
    """Heap the first `count` nodes by similarity to the target, on the anchors' board."""
    anchors = evidence.anchors
    clear(anchors)
    for place in range(count - 1, -1, -1 - count // MOST_COMPARED):
        similarity = dot(values[nodes[place]], target)
        if similarity > 0.1:
            anchors.values[enter(anchors, nodes[place]), 0] = similarity
    return heapify(anchors, 0, evidence.heap)


@helper
def _similar_sources(graph: Graph, vectors: Vectors, reach: Reach, src: int, time: int, evidence: Evidence) -> None:
    count = count_before(vectors.featured_senders_since, time)
    waiting = _nearest(vectors.values, vectors.featured_senders, count, vectors.values[src], evidence)
    for taken in range(min(waiting, reach.peers)):
        row = pop(evidence.heap, waiting - taken)
        peer, similarity = evidence.anchors.keys[row], evidence.anchors.values[row, 0] + 0.0
        if peer != src:
            events = walk(graph, peer, SENDING, ALWAYS, time, NEWEST, reach.peer_depth, evidence.trail)
            weights = (similarity**2, similarity**4 / (3 + taken))
            vote_for_trail(events, (SIMILAR_SOURCES, MOST_SIMILAR_SOURCES), weights, evidence)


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
    count = count_before(vectors.featured_destinations_since, time)
    waiting = _nearest(vectors.values, vectors.featured_destinations, count, evidence.taste[1], evidence)
    for taken in range(min(waiting, 2 * reach.peers)):
        row = pop(evidence.heap, waiting - taken)
        place = enter(evidence.votes, evidence.anchors.keys[row])
        evidence.votes.values[place, SIMILAR_FEATURES] = evidence.anchors.values[row, 0]


@helper
def gather(graph: Graph, vectors: Vectors, reach: Reach, src: int, time: int, evidence: Evidence) -> None:
    votes = evidence.votes
    clear(votes)
    evidence.ballots[0] = evidence.used.size[0] = 0
    partners = _own_partners(graph, reach, src, time, evidence)
    if partners:
        seeds = min(partners, reach.seeds)
        _shared_partners(graph, reach, src, time, seeds, evidence)
        _peer_partners(graph, reach, time, evidence)
        vote_by_demonstrations(graph, reach, src, time, evidence)
    else:
        vote_by_newcomers(graph, vectors, reach, time, evidence)
    if vectors.values.shape[1]:
        _taste(vectors, src, partners, evidence)
        if dot(vectors.values[src], vectors.values[src]) > 0:
            _similar_sources(graph, vectors, reach, src, time, evidence)
    for column in (0, VOTE_COUNT - LANES):  # The two stretches overlap.
        most = load(votes.values, 0, column)
        for row in range(1, votes.size[0]):
            most = larger(most, load(votes.values, row, column))
        store(evidence.most[None], 0, column, most)
