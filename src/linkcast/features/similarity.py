"""The cosine of a destination's features to those of the source, and of the source's partners."""

from linkcast.arrays import Floats, Ints
from linkcast.features.protocol import Block, named
from linkcast.jit.decorators import helper
from linkcast.jit.primitives import dot
from linkcast.retrieval.evidence import NODE_FEATURES
from linkcast.retrieval.past_partners import PAST_PARTNERS, partner_count
from linkcast.retrieval.protocol import Search
from linkcast.retrieval.similar_nodes import SIMILAR_SOURCES

_PARTNERS = 64  # The latest


@helper
def _write(search: Search, src: int, time: int, destinations: Ints, out: Floats) -> None:
    vectors, taste = search.vectors.values, search.memory.similar_sources.taste
    for row in range(len(destinations) if vectors.shape[1] else 0):
        # Halved, so that the logarithm of one more is defined and nearly straight.
        out[row, 0] = dot(vectors[src], vectors[destinations[row]]) / 2
        out[row, 1] = dot(taste[0], vectors[destinations[row]]) / 2


SIMILARITY = Block(named("similarity", ("source", "source_partners"), NODE_FEATURES, SIMILAR_SOURCES), _write)


@helper
def _write_close_partners(search: Search, src: int, time: int, destinations: Ints, out: Floats) -> None:
    """Cubed, a few close partners count for more than many that are vaguely alike."""
    vectors, partners = search.vectors.values, search.votes.keys
    for row in range(len(destinations) if vectors.shape[1] else 0):
        for place in range(1, min(partner_count(search), _PARTNERS) + 1):
            if partners[place] != destinations[row]:
                out[row, 0] += 8 * max(dot(vectors[partners[place]], vectors[destinations[row]]), 0) ** 3


CLOSE_PARTNERS = Block(named("similarity", ("close_partners",), NODE_FEATURES, PAST_PARTNERS), _write_close_partners)
