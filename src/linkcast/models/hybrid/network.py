"""The small network that turns statistics into log-odds."""

import math

import torch
from torch import Tensor, nn

from linkcast.arrays import Floats, Ints
from linkcast.nn.blocks import in_blocks
from linkcast.nn.standardised import Standardised

_SOURCE_BLOCK, _PAIR_BLOCK = 256, 1024


class Head(nn.Module):
    """The layers after the first."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.middle, self.last = nn.Linear(hidden, hidden // 2), nn.Linear(hidden // 2, 1)

    def start_at(self, odds: float) -> None:
        nn.init.constant_(self.last.bias, math.log(odds))

    def forward(self, first: Tensor) -> Tensor:
        logits: Tensor = self.last(self.middle(first.relu_()).relu_())
        return logits.squeeze(-1)


class Ranker(nn.Module):
    """Two hidden layers over a pair's statistics and its source's. The source's part is computed once for its list."""

    def __init__(self, source_inputs: int, pair_inputs: int, hidden: int) -> None:
        super().__init__()
        self.source, self.pair = Standardised(source_inputs, hidden), Standardised(pair_inputs, hidden)
        self.head = Head(hidden)

    def forward(self, source_part: Tensor, pairs: Tensor) -> Tensor:
        return self.head.forward(self.pair(pairs).add_(source_part))

    def logits(self, sources: Floats, owners: Ints, pairs: Floats) -> Floats:
        return in_blocks(self, _PAIR_BLOCK, in_blocks(self.source, _SOURCE_BLOCK, sources)[owners], pairs)


class Activity(nn.Module):
    """The log-odds that a source does anything at all in the window."""

    longest_silence: Tensor  # Of any source in training, in ticks

    def __init__(self, source_inputs: int, hidden: int) -> None:
        super().__init__()
        self.source, self.head = Standardised(source_inputs, hidden), Head(hidden)
        self.register_buffer("longest_silence", torch.ones(1, dtype=torch.float64))

    def forward(self, sources: Tensor) -> Tensor:
        return self.head.forward(self.source(sources))

    def logits(self, sources: Floats) -> Floats:
        return in_blocks(self, _SOURCE_BLOCK, sources)
