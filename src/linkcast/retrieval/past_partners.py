"""The source's own partners: the latest, the most habitual, and what it tends to meet after its latest."""

import numpy as np

from linkcast.index.lookups import ALWAYS, BOTH, NEWEST, walk
from linkcast.jit.decorators import helper, inlined
from linkcast.jit.score_table import find, get_or_insert
from linkcast.retrieval.evidence import PAST_MEETINGS
from linkcast.retrieval.protocol import Retriever, Search

_FRESHNESS = np.float32(1.5)


@helper
def _vote(search: Search, src: int, time: int) -> None:
    """Fill the first rows of the votes with the source's partners, latest first."""
    votes, events, column = search.votes, search.events, search.columns
    count = walk(search.graph, src, BOTH, ALWAYS, time, NEWEST, search.limits.depth, events)
    occasion, place = 0, 1
    for event in range(count):
        if event and events.times[event] != events.times[event - 1]:
            occasion, place = occasion + 1, votes.size[0]
        elif event and events.others[event] == events.others[event - 1]:
            continue
        row = get_or_insert(votes, events.others[event])
        if votes.values[row, column.partner_place] == 0:
            votes.values[row, column.partner_place] = 1 / place
            age = np.float32(search.graph.rates[-1] * (events.times[0] - events.times[event]))
            votes.values[row, column.partner_freshness] = np.exp(-_FRESHNESS * age)
        votes.values[row, column.partner_latest] += 1 / (1 + occasion) ** 2
        votes.values[row, column.partner_habit] += 1 / np.sqrt(4.0 + occasion)
    search.memory.past_partners[0] = votes.size[0] - 1
    if search.limits.seeds:
        _own_sequence(search, count)
        _attendance(search, time, count)


@inlined
def partner_count(search: Search) -> int:
    count: int = search.memory.past_partners[0]
    return count


@inlined
def _attendance(search: Search, time: int, count: int) -> None:
    votes, events, column, length = search.votes, search.events, search.columns, max(search.limits.horizon, 1)
    periods, period, recent, slow = 0, -1, 1.0, 1.0
    recent_total = slow_total = 1.0  # One imagined period without any partner, so a short history proves less.
    for event in range(count):
        if (time - 1 - events.times[event]) // length != period:
            periods, period = periods + 1, (time - 1 - events.times[event]) // length
            recent, slow = recent * 0.8, slow * 0.95
            recent_total, slow_total = recent_total + recent, slow_total + slow
        row = find(votes, events.others[event])
        if votes.values[row, column.last_period] != periods:
            votes.values[row, column.last_period] = periods
            votes.values[row, column.recent_attendance] += recent
            votes.values[row, column.attendance] += slow
    for row in range(1, votes.size[0]):
        votes.values[row, column.recent_attendance] /= recent_total
        votes.values[row, column.attendance] /= slow_total


@inlined
def _own_sequence(search: Search, count: int) -> None:
    """Credit each occasion's partners with how like the latest the occasion before it was."""
    votes, events, column = search.votes, search.events, search.columns
    later, start = 0, 0
    while start < count:
        stop, likeness = start, 0.0
        while stop < count and events.times[stop] == events.times[start]:
            likeness = max(likeness, votes.values[find(votes, events.others[stop]), column.partner_place] ** 3)
            stop += 1
        for event in range(later, stop):
            if start and (event == later or events.others[event] != events.others[event - 1]):
                credited = column.own_sequence if event < start else column.met_together
                votes.values[find(votes, events.others[event]), credited] += likeness
        later, start = start, stop


PAST_PARTNERS = Retriever(
    "past_partners",
    rankings=("partner_place", "partner_habit"),
    votes={
        "partner_place": PAST_MEETINGS,  # 1 / place among the source's partners, latest first
        "partner_habit": PAST_MEETINGS,  # The occasions on which they met, recent ones counting more
        "partner_latest": PAST_MEETINGS,  # The same, but only the last few occasions count
        "own_sequence": PAST_MEETINGS,  # What came next after the source's last partners, for the source itself
        "met_together": PAST_MEETINGS,  # Met at the same instant as the source's last partners
        "recent_attendance": PAST_MEETINGS,  # The share of its last few active windows, or instants, with this partner
        "attendance": PAST_MEETINGS,  # The same over some twenty of them
    },
    vote=_vote,
    working_columns=("last_period", "partner_freshness"),  # The second halves with a third of the log's span.
    most_nodes=lambda limits: limits.depth,
    allocate=lambda vectors, limits: np.zeros(1, np.int64),
)
