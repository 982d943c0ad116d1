"""The kinds of evidence for a source's next partners, how far their search goes, and its working memory."""

from typing import NamedTuple

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.graph.board import Board, enter
from linkcast.graph.kernels import helper, inlined
from linkcast.graph.lookups import Graph, Trail, degree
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
    "aligned_demonstrations",  # Histories that had the same partners in the same order
    "close_aligned_demonstrations",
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
    ALIGNED,
    CLOSE_ALIGNED,
    FOLLOWED,
    OWN_SEQUENCE,
    TOGETHER,
    MOST_SIMILAR_SOURCES,
    RECENT_ATTENDANCE,
    ATTENDANCE,
) = range(len(VOTES))
VOTE_COUNT = len(VOTES)
RETRIEVING = SIMILAR_FEATURES + 1  # The votes up to here each nominate candidates.
LAST_PERIOD, LAST_BALLOT = VOTE_COUNT, VOTE_COUNT + 1  # Working columns
MOST_COMPARED = 16_384  # Feature search looks at an even sample of the nodes beyond this many.


class Reach(NamedTuple):
    """How far the search goes."""

    horizon: int  # 0 for the next event
    depth: int  # The source's own events
    seeds: int = 0  # Its latest partners, from which the search starts
    fanout: int = 0  # Events of each seed
    peers: int = 0  # Nodes that share partners, or features, with the source
    peer_depth: int = 0  # Events of each peer
    postings: int = 0  # Events of each seed, searched for demonstrations
    demonstrations: int = 0
    profile: int = 0  # Events of a history that are compared with another's
    outcome: int = 0  # Events that count as what came next in a demonstration
    lookback: int = 0  # Events of each candidate


def reach_for(horizon: int | None) -> Reach:
    """A window is asked about once for each source, and the next event once for each event, so it searches less."""
    if horizon:
        wide = {"depth": 2048, "seeds": 24, "fanout": 160, "peers": 32, "peer_depth": 32, "lookback": 12}
        return Reach(horizon, **wide, postings=400, demonstrations=96, profile=64, outcome=32)
    short = {"depth": 256, "seeds": 32, "fanout": 64, "peers": 48, "peer_depth": 48, "lookback": 24}
    return Reach(0, **short, postings=64, demonstrations=24, profile=16, outcome=3)


class Used(NamedTuple):
    """The demonstrations that voted."""

    size: Ints
    places: Ints  # Whose history, where it was cut, and where what came next ends
    likeness: Floats  # Its cosine to the source's: over all ages, and age by age


class Evidence(NamedTuple):
    """One thread's working memory."""

    votes: Board  # By node
    anchors: Board  # By (node, cut): possible demonstrations
    anchor_places: Ints
    own_profile: Board
    profile: Board
    rarities: Board
    used: Used
    ballots: Ints  # How many trails have voted
    most: Floats  # The largest vote of each kind
    taste: Floats  # The mean vector of the source's partners; that plus its own
    heap: Ints
    trail: Trail

    @classmethod
    def allocate(cls, graph: Graph, vectors: Vectors, reach: Reach) -> "Evidence":
        postings = reach.seeds * reach.fanout
        rows = reach.depth + postings + reach.peers * (2 * reach.peer_depth + 2) + reach.demonstrations * reach.outcome
        rows = min(rows, len(graph.hashes))
        anchors = max(2 * reach.seeds * reach.postings, 2 * MOST_COMPARED if vectors.values.size else 0)
        return cls(
            Board.allocate(rows, VOTE_COUNT + 2),
            Board.allocate(anchors, 2),
            np.empty((anchors + 1, 2), np.int64),
            Board.allocate(reach.profile, 6),
            Board.allocate(reach.profile, 6),
            Board.allocate(8 * reach.profile, 1),
            Used(
                np.zeros(1, np.int64),
                np.empty((reach.demonstrations, 3), np.int64),
                np.empty((reach.demonstrations, 2)),
            ),
            np.zeros(1, np.int64),
            np.zeros(VOTE_COUNT, np.float32),
            np.zeros((2, vectors.values.shape[1]), np.float32),
            np.empty(max(rows, anchors) + 1, np.int64),
            Trail.allocate(graph, max(reach[1:])),
        )


@inlined
def dot(a: Floats, b: Floats) -> float:
    total = np.float32(0)
    for place in range(len(a)):
        total += a[place] * b[place]
    return total  # type: ignore[return-value]


@inlined
def rarity(segments: Ints, node: int, time: int) -> float:
    weight: float = 1 / np.log(2.0 + degree(segments, node, time))
    return weight


@helper
def count_before(times: Ints, time: int) -> int:
    low, high = 0, len(times)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if times[middle] < time else (low, middle)
    return low


@inlined
def vote_for_trail(events: int, columns: tuple[int, ...], weights: tuple[float, ...], evidence: Evidence) -> None:
    """Once for each distinct node on the trail."""
    votes, ballot = evidence.votes, evidence.ballots[0] + 1
    evidence.ballots[0] = ballot
    for event in range(events):
        row = enter(votes, evidence.trail.others[event])
        if votes.values[row, LAST_BALLOT] != ballot:
            votes.values[row, LAST_BALLOT] = ballot
            for place in range(len(columns)):
                votes.values[row, columns[place]] += weights[place]
