"""What the search for evidence finds about nodes, apart from any destination."""

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.graph.evidence import gather
from linkcast.graph.history import History
from linkcast.graph.kernels import kernel, scatter
from linkcast.graph.lists import as_int64
from linkcast.graph.lookups import Graph
from linkcast.graph.vectors import Vectors
from linkcast.graph.votes import HABIT, PEER_PARTNERS, Evidence, Reach, Used, rarity

WIDTH = 128
_PLACES = 4  # Of the vector, that each partner adds to with a random sign


def used_demonstrations(history: History, vectors: Vectors, reach: Reach, src: int, time: int) -> Used:
    evidence = Evidence.allocate(history.graph, vectors, reach)
    _profiles(
        history.graph, vectors, reach, np.array([src]), np.array([time]), evidence, np.zeros((1, 2, WIDTH), np.float32)
    )
    count, places, likeness = evidence.used
    return Used(count, places[: count[0]], likeness[: count[0]])


def partner_profiles(history: History, vectors: Vectors, reach: Reach, nodes: Ints, times: Ints) -> Floats:
    """For each node, sketches of its partners and of its peers' partners. Sketching keeps cosines, roughly."""
    sketches = np.zeros((len(nodes), 2, WIDTH), np.float32)
    evidence = Evidence.allocate(history.graph, vectors, reach)
    _profiles(history.graph, vectors, reach, as_int64(nodes), as_int64(times), evidence, sketches)
    return sketches


@kernel
def _profiles(
    graph: Graph, vectors: Vectors, reach: Reach, nodes: Ints, times: Ints, evidence: Evidence, sketches: Floats
) -> None:
    votes = evidence.votes
    for query in range(len(nodes)):
        gather(graph, vectors, reach, nodes[query], times[query], evidence)
        for row in range(1, votes.size[0]):
            own, of_peers = np.sqrt(votes.values[row, HABIT]), votes.values[row, PEER_PARTNERS]
            if own or of_peers:
                weight = rarity(graph.segments, votes.keys[row], times[query])
                for number in range(_PLACES):
                    place = scatter(graph.hashes[votes.keys[row]] + number, 2 * WIDTH)
                    signed = weight if place & 1 else -weight
                    sketches[query, 0, place >> 1] += signed * own
                    sketches[query, 1, place >> 1] += signed * of_peers
