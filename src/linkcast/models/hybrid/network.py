"""The small networks that turn statistics into log-odds."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from linkcast.arrays import Floats, Ints
from linkcast.nn.blocks import in_blocks
from linkcast.nn.standardised import Standardised

SOURCE_BLOCK, PAIR_BLOCK = 64, 384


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
        return self.head.forward(self.pair(pairs).add_(source_part))[..., 0]

    def logits(self, sources: Floats, owners: Ints, pairs: Floats) -> Floats:
        return in_blocks(self, PAIR_BLOCK, in_blocks(self.source, SOURCE_BLOCK, sources)[owners], pairs)


class OfNode(nn.Module):
    """Two hidden layers over one row for each node."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.source, self.head = Standardised(inputs, hidden), Head(hidden, outputs)

    def forward(self, sources: Tensor) -> Tensor:
        return self.head.forward(self.source(sources))

    def outputs(self, sources: Floats) -> Floats:
        return in_blocks(self, SOURCE_BLOCK, sources)


class Activity(OfNode):
    """With a horizon, its first output is the log-odds that a source does anything at all in the window.

    Without one, its two outputs say how far to lower the scores of a source that is unlikely to act now.
    """

    longest_silence: Tensor  # Of any source in training, in ticks

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, 32, 2)
        self.register_buffer("longest_silence", torch.ones(1, dtype=torch.float64))


def discounted(logits: Tensor, activity: Tensor) -> Tensor:
    """Rises with the logit at a slope of at least 0.1, so one source's destinations keep their order."""
    return logits - functional.softplus(activity[..., 0] + 0.9 * activity[..., 1].sigmoid() * logits)
