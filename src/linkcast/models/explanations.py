"""The forms that a model's evidence takes."""

from typing import TYPE_CHECKING, NamedTuple

from linkcast.arrays import Bools, Floats, Ints
from linkcast.graph.lists import Lists

if TYPE_CHECKING:
    from linkcast.models.contract import Scores


class Demonstrations(NamedTuple):
    """Past moments like a query's, most similar first: whose and when, their latest partners, and what came next."""

    before: Lists
    is_received: Bools  # For each of those partners, whether it was the one who wrote
    after: Lists
    similarity: Floats


class Attention(NamedTuple):
    """The tokens of a source's sequence, and how much it attends to each."""

    kinds: list[str]
    nodes: Ints  # -1 for a token that is not one node
    times: Ints  # Of the latest event that leads to a sampled node
    counts: Ints  # Of such events, or of a super-node's members
    strategies: list[str]  # The one that did most to draw the node
    attention: Floats
    holds_dst: Bools
    bandit: dict[str, float]


class Ticks(int):
    """A length of time, to be put in the user's units."""


class Node(int):
    """A node, to be given its user's id."""


class EdgeValues(tuple[float, ...]):
    """An event's features, to be given their names."""


class Reason(NamedTuple):
    row: int  # Of the destination
    evidence: str
    effect: float  # On the score
    text: str  # With a {} for each value
    values: tuple[object, ...]


class Reasons(NamedTuple):
    destinations: Ints
    ranks: Ints  # 0 for a destination that is not among the source's candidates
    scores: "Scores"
    reasons: list[Reason]
    demonstrations: Demonstrations


Explanation = Demonstrations | Attention | Reasons
