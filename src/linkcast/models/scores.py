"""What a model says of destinations."""

from typing import NamedTuple

import numpy as np

from linkcast.arrays import Floats, Ints
from linkcast.index.lists import Lists


class Scores(NamedTuple):
    """One value for each destination of some lists. Without a horizon, only the default model has a `probability`."""

    score: Floats
    probability: Floats | None = None
    if_active: Floats | None = None  # The probability, given that the source does anything in the window

    def columns(self) -> dict[str, Floats]:
        """As users get them."""
        return {"score": self.score} | ({} if self.probability is None else {"probability": self.probability})

    def take(self, rows: Ints) -> "Scores":
        chances = (None if column is None else column[rows] for column in (self.probability, self.if_active))
        return Scores(self.score[rows], *chances)

    @classmethod
    def joined(cls, parts: list["Scores"]) -> "Scores":
        scores, *chances = zip(*parts, strict=True)
        return cls(np.concatenate(scores), *(None if same[0] is None else np.concatenate(same) for same in chances))


class Ranking(NamedTuple):
    lists: Lists
    scores: Scores

    def take(self, chosen: Ints) -> "Ranking":
        """Some of the lists, in the order given."""
        rows = self.lists.positions().take(chosen).dst
        return Ranking(self.lists.take(chosen), self.scores.take(rows))

    def reordered(self, rows: Ints) -> "Ranking":
        """`rows` is a matrix: for each list, the positions of the destinations to keep, and then -1."""
        kept = Lists.from_matrix(self.lists.src, self.lists.time, rows)
        return Ranking(Lists(kept.src, kept.time, kept.starts, self.lists.dst[kept.dst]), self.scores.take(kept.dst))

    @classmethod
    def joined(cls, parts: list["Ranking"]) -> "Ranking":
        return cls(Lists.joined([part.lists for part in parts]), Scores.joined([part.scores for part in parts]))
