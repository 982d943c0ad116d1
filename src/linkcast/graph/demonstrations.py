"""Demonstrations: past moments at which some node's history looked like the source's, and what it met next.

A history is a profile of partners by age, which is counted in windows, or without a horizon in instants.
"""

import numpy as np

from linkcast.graph.board import Board, clear, enter, find, heapify, pop
from linkcast.graph.kernels import helper, inlined
from linkcast.graph.lookups import ALWAYS, BOTH, NEWEST, OLDEST, SENDING, Graph, expect_node, is_large, span, walk
from linkcast.graph.segment import SENT, node_key
from linkcast.graph.vectors import Vectors
from linkcast.graph.votes import (
    ALIGNED,
    CLOSE_ALIGNED,
    CLOSE_DEMONSTRATIONS,
    DEMONSTRATIONS,
    FOLLOWED,
    LAST_BALLOT,
    Evidence,
    Reach,
    count_before,
    rarity,
    vote_for_trail,
)

# A profile's columns: a partner's weight at each of the ages 0, 1 and older; over all ages; and working values.
_AGES = 3
_OVERALL, _RARITY, _LAST_AGE = range(_AGES, _AGES + 3)
_SCORE, _LAST_SEED = range(2)  # Of an anchor
_NEVER_SEEN = 1e-30


@inlined
def _aligned_weight(age: int) -> float:
    return 1.0 if age == 0 else 0.7 if age == 1 else 0.35 * np.exp(np.float32(-0.22 * (age - 2)))


@helper
def _fill_profile(
    graph: Graph, reach: Reach, node: int, cut: int, time: int, profile: Board, evidence: Evidence
) -> None:
    trail, rarities, age = evidence.trail, evidence.rarities, 0
    clear(profile)
    events = walk(graph, node, BOTH, ALWAYS, cut, NEWEST, reach.profile, trail)
    for event in range(events if is_large(graph.segments) and rarities.size[0] < len(rarities.keys) else 0):
        expect_node(graph.segments, trail.others[event])
    for event in range(events):
        if reach.horizon:
            age = (cut - 1 - trail.times[event]) // reach.horizon
        else:
            age += event > 0 and trail.times[event] != trail.times[event - 1]
        row = enter(profile, trail.others[event])
        if profile.values[row, _LAST_AGE] == 0:
            known = find(rarities, trail.others[event])
            if known == 0 and rarities.size[0] < len(rarities.keys):
                known = enter(rarities, trail.others[event])
                rarities.values[known, 0] = rarity(graph.segments, trail.others[event], time)
            # Once the board is full, a node that the source lacks affects only a norm, so any rarity will do.
            profile.values[row, _RARITY] = rarities.values[known or 1 + row % (rarities.size[0] - 1), 0]
        if profile.values[row, _LAST_AGE] != age + 1:
            profile.values[row, _LAST_AGE] = age + 1
            profile.values[row, min(age, _AGES - 1)] += _aligned_weight(age) * profile.values[row, _RARITY]
            profile.values[row, _OVERALL] += np.exp(np.float32(-0.17 * age)) * profile.values[row, _RARITY]


@helper
def _products(one: Board, other: Board) -> tuple[float, float, float]:
    """Of two profiles: over all ages, age by age, and at the latest age alone."""
    overall = aligned = latest = _NEVER_SEEN
    for row in range(1, one.size[0]):
        theirs = find(other, one.keys[row])
        overall += one.values[row, _OVERALL] * other.values[theirs, _OVERALL]
        latest += one.values[row, 0] * other.values[theirs, 0]
        for age in range(_AGES):
            aligned += one.values[row, age] * other.values[theirs, age]
    return overall, aligned, latest


@inlined
def _credit(graph: Graph, node: int, cut: int, seed: int, weight: float, evidence: Evidence) -> None:
    anchors = evidence.anchors
    row = enter(anchors, graph.hashes[node] + cut)
    if anchors.values[row, _LAST_SEED] != seed:
        evidence.anchor_places[row, 0], evidence.anchor_places[row, 1] = node, cut
        anchors.values[row, _SCORE] += weight
        anchors.values[row, _LAST_SEED] = seed


@helper
def _find_anchors(graph: Graph, reach: Reach, time: int, evidence: Evidence) -> None:
    """List the moments when some node had just met one of the source's partners, or as long ago as the source has.

    What came next must be known already.
    """
    own, trail, horizon = evidence.own_profile, evidence.trail, reach.horizon
    clear(evidence.anchors)
    for seed in range(1, min(own.size[0], reach.seeds + 1)):
        age = 0 if own.values[seed, 0] else 1 if own.values[seed, 1] else 2
        weight, is_aligned = own.values[seed, _OVERALL] * own.values[seed, _RARITY], horizon > 0 and age > 0
        aligned_weight = own.values[seed, age] * _aligned_weight(age) * own.values[seed, _RARITY]
        for event in range(walk(graph, own.keys[seed], BOTH, ALWAYS, time - horizon, NEWEST, reach.postings, trail)):
            node, cut = trail.others[event], trail.times[event] + 1
            back = (time - cut) // horizon if horizon else 0
            cut = time - back * horizon if horizon else cut
            _credit(graph, node, cut, seed, weight * 0.15 + aligned_weight * (not is_aligned), evidence)
            if is_aligned and back > age:
                _credit(graph, node, cut + age * horizon, seed, aligned_weight, evidence)


@helper
def _note(node: int, cut: int, end: int, overall: float, aligned: float, evidence: Evidence) -> None:
    used, row = evidence.used, evidence.used.size[0]
    used.places[row, 0], used.places[row, 1], used.places[row, 2] = node, cut, end
    used.likeness[row, 0], used.likeness[row, 1] = overall, aligned
    used.size[0] += 1


@helper
def vote_by_demonstrations(graph: Graph, reach: Reach, src: int, time: int, evidence: Evidence) -> None:
    """Each vote is the share of the demonstrations that met a node next, weighted by a power of their cosine."""
    own, profile, votes, totals = evidence.own_profile, evidence.profile, evidence.votes, evidence.most
    clear(evidence.rarities)
    _fill_profile(graph, reach, src, time, time, own, evidence)
    own_norms = _products(own, own)
    _find_anchors(graph, reach, time, evidence)
    columns = (DEMONSTRATIONS, CLOSE_DEMONSTRATIONS, ALIGNED, CLOSE_ALIGNED, FOLLOWED)
    for column in columns:
        totals[column] = _NEVER_SEEN
    waiting, ballots_before = heapify(evidence.anchors, _SCORE, evidence.heap), evidence.ballots[0]
    for taken in range(min(waiting, reach.demonstrations)):
        row = pop(evidence.heap, waiting - taken)
        node, cut = evidence.anchor_places[row, 0], evidence.anchor_places[row, 1]
        end = cut + reach.horizon if reach.horizon else time
        if span(graph.segments, node_key(node, SENT), end)[2] < cut:
            continue
        _fill_profile(graph, reach, node, cut, time, profile, evidence)
        shared, norms = _products(profile, own), _products(profile, profile)
        overall, aligned = shared[0] / np.sqrt(norms[0] * own_norms[0]), shared[1] / np.sqrt(norms[1] * own_norms[1])
        latest = shared[2] / np.sqrt(norms[2] * own_norms[2]) if shared[2] > _NEVER_SEEN else 0.0
        _note(node, cut, end, overall, aligned, evidence)
        events = walk(graph, node, SENDING, cut, end, OLDEST, reach.outcome, evidence.trail)
        weights = (overall**4, overall**14, aligned**4, aligned**14, latest**2)
        for place in range(len(columns)):
            totals[columns[place]] += weights[place]
        vote_for_trail(events, columns, weights, evidence)
    for row in range(1, votes.size[0]):
        if votes.values[row, LAST_BALLOT] > ballots_before:
            for column in columns:
                votes.values[row, column] /= totals[column]


@helper
def vote_by_newcomers(graph: Graph, vectors: Vectors, reach: Reach, time: int, evidence: Evidence) -> None:
    """For a source with no history, the demonstrations are the first events of the latest new sources."""
    arrived = count_before(vectors.senders_since, time)
    count = min(arrived, reach.demonstrations)
    for back in range(count):
        node, first = vectors.senders[arrived - 1 - back], vectors.senders_since[arrived - 1 - back]
        end = min(first + max(reach.horizon, 1), time)
        _note(node, first, end, 0.0, 0.0, evidence)
        events = walk(graph, node, SENDING, first, end, OLDEST, reach.outcome, evidence.trail)
        vote_for_trail(events, (DEMONSTRATIONS,), (1 / count,), evidence)
