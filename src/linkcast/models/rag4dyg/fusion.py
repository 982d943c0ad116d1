"""Three ways to turn retrieved demonstrations into vectors that stand in front of the query."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from linkcast.arrays import Floats, Ints
from linkcast.graph.overlap import summary_weights
from linkcast.graph.sequences import END, PAD, SPECIALS, Lines
from linkcast.models.rag4dyg.encoder import Encoder, Lexicon

_MLP_VECTORS = 15


class Retrieved(NamedTuple):
    """For each query, rows of a pool and their similarities, best first. -1 where there are too few."""

    pool: Lines
    rows: Ints
    similarity: Floats

    def of(self, queries: Ints) -> "Retrieved":
        return Retrieved(self.pool, self.rows[queries], self.similarity[queries])

    def column(self, values: Ints) -> Ints:
        """A column of the pool as (query, demonstration, ...), with padding for the missing."""
        found = np.zeros(self.rows.shape + values.shape[1:], np.int64)
        found[self.rows >= 0] = values[self.rows[self.rows >= 0]]
        return found

    def whole_lines(self) -> Ints:
        ends = np.where(self.rows >= 0, END, PAD)[..., None]
        return np.concatenate([self.column(self.pool.x), self.column(self.pool.y), ends], axis=2)


class GraphFusion(nn.Module):
    """Eq. 9: a GCN layer over the summary graph, then the mean."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = nn.Linear(width, width)

    def forward(self, encoder: Encoder, lexicon: Lexicon, retrieved: Retrieved) -> tuple[Tensor, Tensor]:
        lines = retrieved.whole_lines()
        weights = summary_weights(lines, SPECIALS + retrieved.column(retrieved.pool.src))
        places = np.nonzero(weights)
        weighted = encoder.embedded(lexicon, lexicon.tensor(lines[places])) * lexicon.tensor(weights[places])[:, None]
        sums = weighted.new_zeros(len(lines), encoder.width).index_add_(0, lexicon.tensor(places[0]), weighted)
        return self.layer(sums)[:, None], lexicon.tensor(retrieved.rows[:, :1]) >= 0


class Concatenation(nn.Module):
    """The demonstrations' own tokens, each line at the positions that it has as a query."""

    def forward(self, encoder: Encoder, lexicon: Lexicon, retrieved: Retrieved) -> tuple[Tensor, Tensor]:
        codes = lexicon.tensor(retrieved.whole_lines()[..., :-1])
        return (encoder.embedded(lexicon, codes) + encoder.positions).flatten(1, 2), codes.flatten(1) != PAD


class MlpFusion(nn.Module):
    """Two layers along the token axis, which shorten the concatenation to a few vectors."""

    def __init__(self, tokens: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(tokens, 4 * _MLP_VECTORS), nn.ReLU(), nn.Linear(4 * _MLP_VECTORS, _MLP_VECTORS)
        )

    def forward(self, encoder: Encoder, lexicon: Lexicon, retrieved: Retrieved) -> tuple[Tensor, Tensor]:
        inputs, present = Concatenation()(encoder, lexicon, retrieved)
        vectors = self.layers((inputs * present[..., None]).transpose(1, 2)).transpose(1, 2)
        return vectors, torch.any(present, 1, keepdim=True).expand(-1, _MLP_VECTORS)
