"""The small networks that turn statistics into log-odds, as they are trained."""

import math

import torch
from torch import Tensor, nn

from linkcast.nn.standardised import Standardised


class Head(nn.Module):
    """The layers after the first."""

    def __init__(self, hidden: int, outputs: int = 1) -> None:
        super().__init__()
        self.middle, self.last = nn.Linear(hidden, hidden // 2), nn.Linear(hidden // 2, outputs)

    def start_at(self, odds: float) -> None:
        nn.init.constant_(self.last.bias, math.log(odds))

    def forward(self, first: Tensor) -> Tensor:
        logits: Tensor = self.last(self.middle(first.relu_()).relu_())
        return logits


class Ranker(nn.Module):
    """Two hidden layers over a pair's statistics and its source's. The source's part is computed once for its list."""

    def __init__(self, source_inputs: int, pair_inputs: int, hidden: int) -> None:
        super().__init__()
        self.source, self.pair = Standardised(source_inputs, hidden), Standardised(pair_inputs, hidden)
        self.head = Head(hidden)

    def forward(self, source_part: Tensor, pairs: Tensor) -> Tensor:
        return self.head.forward(self.pair(pairs).add_(source_part))[..., 0].float()


class OfNode(nn.Module):
    """Two hidden layers over one row for each node."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.source, self.head = Standardised(inputs, hidden), Head(hidden, outputs)

    def forward(self, sources: Tensor) -> Tensor:
        return self.head.forward(self.source(sources))


class Activity(OfNode):
    """With a horizon, its first output is the log-odds that a source does anything at all in the window.

    Without one, its two outputs say how far to lower the scores of a source that is unlikely to act now.
    """

    longest_silence: Tensor  # Of any source in training, in ticks

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, 32, 2)
        self.register_buffer("longest_silence", torch.ones(1, dtype=torch.float64))
